{{/* A role and its binding to the controller. Takes `root`, `name`, `rules`, and `namespace` unless it is cluster-wide. */}}
{{- define "tenon.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "tenon.metadata" . | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "tenon.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote .name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .root.Release.Namespace }}, name: {{ include "tenon.serviceAccount" .root | quote }}}
{{- end }}

{{- if include "tenon.createsServiceAccount" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $name := include "tenon.serviceAccount" . }}
  {{- include "tenon.metadata" (dict "root" . "name" $name "namespace" .Release.Namespace "annotations" .Values.serviceAccount.annotations) | nindent 2 }}
automountServiceAccountToken: false
{{- end }}

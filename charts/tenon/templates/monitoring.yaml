{{- $dashboard := .Values.grafanaDashboard | default dict }}
{{- if $dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $name := print (include "tenon.fullname" .) "-dashboard" }}
  {{- $namespace := $dashboard.namespace | default .Release.Namespace }}
  {{- include "tenon.metadata" (dict "root" . "name" $name "namespace" $namespace "labels" $dashboard.labels "annotations" $dashboard.annotations) | nindent 2 }}
data:
  tenon.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- $rule := .Values.prometheusRule | default dict }}
{{- if and $rule.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "tenon.metadata" (dict "root" . "namespace" .Release.Namespace "labels" $rule.additionalLabels) | nindent 2 }}
spec:
  groups:
    {{- range (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
    {{- if eq .name (empty $.Values.shadow | ternary "tenon" "tenon-shadow") }}
    - {{ toJson . }}
    {{- end }}
    {{- end }}
{{- end }}

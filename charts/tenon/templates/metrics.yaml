apiVersion: v1
kind: Service
metadata:
  {{- include "tenon.metadata" (dict "root" . "namespace" .Release.Namespace "annotations" .Values.service.annotations) | nindent 2 }}
spec:
  selector:
    {{- include "tenon.selector" . | nindent 4 }}
  ports:
    - {name: http-metrics, protocol: TCP, port: {{ include "tenon.metricsPort" . }}, targetPort: http-metrics}
{{- $monitor := .Values.serviceMonitor }}
{{- if and $monitor.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "tenon.metadata" (dict "root" . "namespace" .Release.Namespace "labels" $monitor.additionalLabels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "tenon.selector" . | nindent 6 }}
  namespaceSelector:
    matchNames: [{{ quote .Release.Namespace }}]
  {{- with $monitor.sampleLimit }}
  sampleLimit: {{ int . }}
  {{- end }}
  {{- $relabelings := include "tenon.unlessEmpty" (pick $monitor "relabelings" "metricRelabelings") | fromYaml }}
  {{- $endpoint := merge dict ($monitor.endpointConfig | default dict) $relabelings (dict "port" "http-metrics" "path" "/metrics") }}
  {{- if .Values.shadow }}
    {{- /* Relabelings written for Karpenter may name its job, by which its dashboards and alerts select. */}}
    {{- $job := dict "targetLabel" "job" "replacement" (include "tenon.fullname" .) }}
    {{- $_ := set $endpoint "relabelings" (append ($endpoint.relabelings | default list) $job) }}
  {{- end }}
  endpoints:
    - {{ toJson $endpoint }}
{{- end }}

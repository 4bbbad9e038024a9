{{- if not .Values.shadow }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tenon.metadata" (dict "root" . "name" .Values.podDisruptionBudget.name "namespace" .Release.Namespace) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "tenon.selector" . | nindent 6 }}
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
{{- end }}

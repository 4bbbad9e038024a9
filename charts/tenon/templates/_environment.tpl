{{/* The keys of `settings` that become one variable each. */}}
{{- define "tenon.settingVariables" -}}
amiRefreshInterval: AMI_REFRESH_INTERVAL
batchIdleDuration: BATCH_IDLE_DURATION
batchMaxDuration: BATCH_MAX_DURATION
clusterCABundle: CLUSTER_CA_BUNDLE
clusterEndpoint: CLUSTER_ENDPOINT
clusterName: CLUSTER_NAME
disableClusterStateObservability: DISABLE_CLUSTER_STATE_OBSERVABILITY
disableDryRun: DISABLE_DRY_RUN
eksControlPlane: EKS_CONTROL_PLANE
enableZonalShift: ENABLE_ZONAL_SHIFT
ignoreDRARequests: IGNORE_DRA_REQUESTS
ignoredNodeSelectorRequirements: IGNORED_NODE_SELECTOR_REQUIREMENTS
ignoredResourceRequests: IGNORED_RESOURCE_REQUESTS
interruptionQueue: INTERRUPTION_QUEUE
isolatedVPC: ISOLATED_VPC
lateItemTimeout: TENON_LATE_ITEM_TIMEOUT
minValuesPolicy: MIN_VALUES_POLICY
planningDeadline: TENON_PLANNING_DEADLINE
preferencePolicy: PREFERENCE_POLICY
reservedENIs: RESERVED_ENIS
schedulerHints: TENON_SCHEDULER_HINTS
settleTime: TENON_SETTLE_TIME
subnetRefreshInterval: SUBNET_REFRESH_INTERVAL
vmMemoryOverheadPercent: VM_MEMORY_OVERHEAD_PERCENT
{{- end }}

{{/* The container's `env`. One that is empty, or false as by default, is left out, so that `envFrom` can set it. */}}
{{- define "tenon.environment" -}}
{{- $values := .Values }}
{{- $own := dict
      "TENON_CLOUD" $values.cloud
      "LOG_LEVEL" $values.logLevel
      "LOG_OUTPUT_PATHS" $values.logOutputPaths
      "LOG_ERROR_OUTPUT_PATHS" $values.logErrorOutputPaths
      "METRICS_PORT" $values.controller.metrics.port
      "HEALTH_PROBE_PORT" $values.controller.healthProbe.port }}
{{- range $key, $variable := include "tenon.settingVariables" . | fromYaml }}
  {{- $_ := set $own $variable (index $values.settings $key) }}
{{- end }}
{{- $gates := list }}
{{- range $gate, $on := $values.settings.featureGates }}
  {{- $gates = append $gates (printf "%s=%v" (title $gate) $on) }}
{{- end }}
{{- $_ := set $own "FEATURE_GATES" $gates }}
{{- range $actor, $tuning := $values.actors }}
  {{- with $tuning.mailboxCapacity }}
    {{- /* Numbers of a values file are floats, and a million would print as 1e+06. */}}
    {{- $_ := set $own (printf "TENON_%s_MAILBOX_CAPACITY" (upper $actor)) (int64 .) }}
  {{- end }}
{{- end }}

{{- $given := $values.controller.env | default list }}
{{- range $given }}
  {{- $_ := unset $own .name }}
{{- end }}
{{- $environment := list }}
{{- range $variable, $value := $own }}
  {{- $text := tpl (join "," $value) $ }}
  {{- if and $text (or (ne $text "false") (eq $variable "TENON_SCHEDULER_HINTS")) }}
    {{- $environment = append $environment (dict "name" $variable "value" $text) }}
  {{- else if eq $variable "CLUSTER_NAME" }}
    {{- fail "settings.clusterName is required: use the EKS cluster's name" }}
  {{- end }}
{{- end }}
{{- concat $environment $given | toYaml }}
{{- end }}

{{/* Takes the root and a variable's name, and gives its value in `controller.env`, if it is written out there. */}}
{{- define "tenon.givenVariable" -}}
{{- $name := last . }}
{{- range (first .).Values.controller.env }}
  {{- if eq .name $name }}{{ .value | default "" }}{{ end }}
{{- end }}
{{- end }}

{{- define "tenon.metricsPort" -}}
{{ include "tenon.givenVariable" (list . "METRICS_PORT") | default .Values.controller.metrics.port | int }}
{{- end }}

{{- define "tenon.healthPort" -}}
{{ include "tenon.givenVariable" (list . "HEALTH_PROBE_PORT") | default .Values.controller.healthProbe.port | int }}
{{- end }}

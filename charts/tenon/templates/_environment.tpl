{{/* The keys of `settings` that become one variable each: Karpenter's, then Tenon's own. */}}
{{- define "tenon.karpenterSettings" -}}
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
interruptionQueue: INTERRUPTION_QUEUE
isolatedVPC: ISOLATED_VPC
minValuesPolicy: MIN_VALUES_POLICY
preferencePolicy: PREFERENCE_POLICY
reservedENIs: RESERVED_ENIS
subnetRefreshInterval: SUBNET_REFRESH_INTERVAL
vmMemoryOverheadPercent: VM_MEMORY_OVERHEAD_PERCENT
{{- end }}

{{- define "tenon.ownSettings" -}}
ignoredNodeSelectorRequirements: IGNORED_NODE_SELECTOR_REQUIREMENTS
ignoredResourceRequests: IGNORED_RESOURCE_REQUESTS
lateItemTimeout: TENON_LATE_ITEM_TIMEOUT
planningDeadline: TENON_PLANNING_DEADLINE
schedulerHints: TENON_SCHEDULER_HINTS
settleTime: TENON_SETTLE_TIME
{{- end }}

{{- define "tenon.gates" -}}
[capacityBuffer, nodeOverlay, nodeRepair, reservedCapacity, spotToSpotConsolidation, staticCapacity]
{{- end }}

{{/*
Each variable that the values ask for, with its entry for `env`, as a JSON object.
Karpenter's chart sets SYSTEM_NAMESPACE too. Neither controller reads it, but a user's entry may refer to it.
*/}}
{{- define "tenon.variables" -}}
{{- $values := .Values }}
{{- $own := dict
      "TENON_CLOUD" $values.cloud
      "TENON_SHADOW" ($values.shadow | default "")
      "SYSTEM_NAMESPACE" .Release.Namespace
      "LOG_LEVEL" $values.logLevel
      "LOG_OUTPUT_PATHS" $values.logOutputPaths
      "LOG_ERROR_OUTPUT_PATHS" $values.logErrorOutputPaths
      "METRICS_PORT" $values.controller.metrics.port
      "HEALTH_PROBE_PORT" $values.controller.healthProbe.port }}
{{- range $key, $variable := include "tenon.karpenterSettings" . | fromYaml }}
  {{- /* Karpenter's chart passes on neither a false nor a 0, so a file that has one has always meant the default. */}}
  {{- $_ := set $own $variable (index $values.settings $key | default "") }}
{{- end }}
{{- range $key, $variable := include "tenon.ownSettings" . | fromYaml }}
  {{- $_ := set $own $variable (index $values.settings $key) }}
{{- end }}
{{- $gates := list }}
{{- range $gate, $on := $values.settings.featureGates }}
  {{- if and (has $gate (include "tenon.gates" $ | fromYamlArray)) (not (kindIs "invalid" $on)) }}
    {{- $gates = append $gates (printf "%s=%v" (title $gate) $on) }}
  {{- end }}
{{- end }}
{{- $_ := set $own "FEATURE_GATES" $gates }}
{{- range $actor, $tuning := $values.actors }}
  {{- with $tuning.mailboxCapacity }}
    {{- /* Numbers of a values file are floats, and a million would print as 1e+06. */}}
    {{- $_ := set $own (printf "TENON_%s_MAILBOX_CAPACITY" (upper $actor)) (int64 .) }}
  {{- end }}
{{- end }}

{{- $entries := dict }}
{{- range $variable, $value := $own }}
  {{- /* One that is empty is left out, so that `envFrom` can set it. */}}
  {{- with tpl (join "," $value) $ }}
    {{- $_ := set $entries $variable (dict "name" $variable "value" .) }}
  {{- end }}
{{- end }}
{{- range $values.controller.env }}
  {{- $_ := set $entries .name . }}
{{- end }}
{{- toJson $entries }}
{{- end }}

{{/* The variables whose text cannot be parsed, each with what it should have been, as a JSON object. */}}
{{- define "tenon.unreadableVariables" -}}
{{- $variables := include "tenon.variables" . | fromJson }}
{{- $unreadable := dict }}
{{- range include "tenon.forms" . | fromYamlArray }}
  {{- $form := . }}
  {{- range .variables }}
    {{- $text := dig . "value" "" $variables | default "" | toString }}
    {{- /* The kubelet fills in $(NAME). */}}
    {{- if and $text (not (contains "$(" $text)) (not (regexMatch $form.pattern $text)) }}
      {{- $_ := set $unreadable . $form.name }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson $unreadable }}
{{- end }}

{{- define "tenon.forms" -}}
- name: a duration such as 10s
  pattern: '^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$'
  variables: [AMI_REFRESH_INTERVAL, BATCH_IDLE_DURATION, BATCH_MAX_DURATION, SUBNET_REFRESH_INTERVAL,
    TENON_LATE_ITEM_TIMEOUT, TENON_PLANNING_DEADLINE, TENON_SETTLE_TIME]
- name: true or false
  pattern: '^([01tfTF]|[tT]rue|TRUE|[fF]alse|FALSE)$'
  variables: [DISABLE_CLUSTER_STATE_OBSERVABILITY, DISABLE_CONTROLLER_WARMUP, DISABLE_DRY_RUN, DISABLE_LEADER_ELECTION,
    EKS_CONTROL_PLANE, ENABLE_PROFILING, ENABLE_ZONAL_SHIFT, IGNORE_DRA_REQUESTS, ISOLATED_VPC, TENON_SCHEDULER_HINTS]
- name: a whole number
  pattern: '^[-+]?[0-9]+$'
  variables: [KUBE_CLIENT_BURST, KUBE_CLIENT_QPS, RESERVED_ENIS]
- name: a number such as 0.075
  pattern: '^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$'
  variables: [VM_MEMORY_OVERHEAD_PERCENT]
{{- end }}

{{/*
The container's `env`. The user's entries come last and in their order, as one may refer to those before it.
Karpenter takes the default for text that it cannot parse, where the controller would stop, so that is left out.
*/}}
{{- define "tenon.environment" -}}
{{- $variables := include "tenon.variables" . | fromJson }}
{{- $given := list }}
{{- range .Values.controller.env }}
  {{- $given = append (without $given .name) .name }}
{{- end }}
{{- $unreadable := include "tenon.unreadableVariables" . | fromJson }}
{{- $environment := list }}
{{- range $name := keys $variables | sortAlpha }}
  {{- if not (or (has $name $given) (hasKey $unreadable $name)) }}
    {{- $environment = append $environment (get $variables $name) }}
  {{- end }}
{{- end }}
{{- range $name := $given }}
  {{- if not (hasKey $unreadable $name) }}
    {{- $environment = append $environment (get $variables $name) }}
  {{- end }}
{{- end }}
{{- toYaml $environment }}
{{- end }}

{{/* Takes the root and a variable's name, and gives its text if the values spell it out. */}}
{{- define "tenon.variable" -}}
{{- $text := include "tenon.variables" (first .) | fromJson | dig (last .) "value" "" | default "" | toString }}
{{- if not (contains "$(" $text) }}{{ $text }}{{ end }}
{{- end }}

{{/* Takes the same, and gives some text if the variable is a switch that is off. */}}
{{- define "tenon.isOff" -}}
{{ if has (include "tenon.variable" . | lower) (list "false" "f" "0") }}off{{ end }}
{{- end }}

{{- define "tenon.metricsPort" -}}
{{ include "tenon.variable" (list . "METRICS_PORT") | default .Values.controller.metrics.port | int }}
{{- end }}

{{- define "tenon.healthPort" -}}
{{ include "tenon.variable" (list . "HEALTH_PROBE_PORT") | default .Values.controller.healthProbe.port | int }}
{{- end }}

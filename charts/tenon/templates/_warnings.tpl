{{/* The maps of the values that have a fixed set of keys. A parent chart adds `global`, and often `enabled`. */}}
{{- define "tenon.knownKeys" -}}
"": [actors, additionalAnnotations, additionalClusterRoleRules, additionalLabels, affinity, cloud, controller, dnsConfig,
  dnsPolicy, enabled, extraVolumes, fullnameOverride, global, grafanaDashboard, hostNetwork, imagePullPolicy,
  imagePullSecrets, initContainers, logErrorOutputPaths, logLevel, logOutputPaths, nameOverride, nodeSelector,
  podAnnotations, podDisruptionBudget, podLabels, podSecurityContext, priorityClassName, prometheusRule, replicas,
  revisionHistoryLimit, schedulerName, service, serviceAccount, serviceMonitor, settings, shadow, strategy,
  terminationGracePeriodSeconds, tolerations, topologySpreadConstraints]
controller.: [containerName, env, envFrom, extraVolumeMounts, healthProbe, image, metrics, resources, securityContext,
  sidecarContainer, sidecarVolumeMounts]
controller.healthProbe.: [port]
controller.image.: [digest, repository, tag]
controller.metrics.: [port]
controller.securityContext.: [appArmorProfile, seLinuxOptions, seccompProfile]
grafanaDashboard.: [annotations, enabled, labels, namespace]
podDisruptionBudget.: [maxUnavailable, name]
prometheusRule.: [additionalLabels, enabled]
service.: [annotations]
serviceAccount.: [annotations, create, name]
serviceMonitor.: [additionalLabels, enabled, endpointConfig, metricRelabelings, relabelings, sampleLimit]
settings.: {{ keys (include "tenon.karpenterSettings" . | fromYaml) (include "tenon.ownSettings" . | fromYaml) | concat (list "featureGates") | toJson }}
settings.featureGates.: {{ include "tenon.gates" . }}
{{- end }}

{{/* What the values ask for and do not get, a sentence a line. */}}
{{- define "tenon.warningLines" -}}
{{- $values := .Values }}
{{- $image := $values.controller.image }}
{{- $repository := toString $image.repository | lower }}
{{- if and (contains "karpenter" $repository) (not (contains "tenon" $repository)) }}
controller.image pins Karpenter's image ({{ include "tenon.image" . }}), so this release does not run Tenon. Remove controller.image from the values.
{{- else if or $image.digest (and $image.tag (ne (toString $image.tag) .Chart.AppVersion)) }}
controller.image pins {{ include "tenon.image" . }}, and this chart is for Tenon {{ .Chart.AppVersion }}. If the tag or digest is that of Karpenter's image, remove it from the values.
{{- end }}

{{- range $path, $known := include "tenon.knownKeys" . | fromYaml }}
  {{- $map := $values }}
  {{- range splitList "." $path | compact }}
    {{- $map = index $map . | default dict }}
  {{- end }}
  {{- range $key, $_ := $map }}
    {{- /* A template under `settings` can read any key. */}}
    {{- if not (or (has $key $known) (contains (print ".Values." $path $key) (toJson $values.settings))) }}
{{ print $path $key | quote | trimAll "\"" }} has no effect. Neither this chart nor that of Karpenter v1.14 reads it.
      {{- range $known }}{{ if eq (lower .) (lower $key) }} Did you mean {{ $path }}{{ . }}?{{ end }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- if eq (toJson $values.settings.ignoreDRARequests) "false" }}
settings.ignoreDRARequests: false has no effect, as in Karpenter's chart. Pods with resource claims get no node.
{{- end }}
{{- range $key := list "amiRefreshInterval" "batchIdleDuration" "batchMaxDuration" "subnetRefreshInterval" "vmMemoryOverheadPercent" }}
  {{- if eq (index $values.settings $key | toJson) "0" }}
settings.{{ $key }}: 0 gives the default, as in Karpenter's chart. To mean zero, write "0".
  {{- end }}
{{- end }}
{{- if eq (toJson $values.terminationGracePeriodSeconds) "0" }}
terminationGracePeriodSeconds: 0 gives the default, as in Karpenter's chart. To mean zero, write "0".
{{- end }}
{{- range $variable, $form := include "tenon.unreadableVariables" . | fromJson }}
{{ $variable }}={{ include "tenon.variable" (list $ $variable) | quote }} is not {{ $form }}, so it is left out and the default holds, as under Karpenter.
{{- end }}

{{- range $key := list "serviceMonitor" "prometheusRule" }}
  {{- if and (index $values $key | default dict).enabled (not ($.Capabilities.APIVersions.Has "monitoring.coreos.com/v1")) }}
{{ $key }}.enabled has no effect. The cluster does not serve monitoring.coreos.com/v1.
  {{- end }}
{{- end }}

{{- if $values.shadow }}
  {{- range $key, $name := dict "nameOverride" $values.nameOverride "fullnameOverride" $values.fullnameOverride "serviceAccount.name" $values.serviceAccount.name }}
    {{- if and $name (not (include "tenon.override" (list $ $name))) }}
{{ $key }} has no effect. A shadow takes only a name that has "shadow" in it, so that it shares nothing with Karpenter.
    {{- end }}
  {{- end }}
  {{- if $values.additionalClusterRoleRules }}
additionalClusterRoleRules has no effect. A shadow's rights are fixed, and read-only.
  {{- end }}
{{- end }}
{{- end }}

{{/* The same as a JSON list. */}}
{{- define "tenon.warnings" -}}
{{ include "tenon.warningLines" . | splitList "\n" | compact | toJson }}
{{- end }}

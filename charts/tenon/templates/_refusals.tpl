{{/* What the controller would refuse at start-up is refused here, before a working release is replaced. */}}
{{- define "tenon.refusals" -}}
{{- $variables := include "tenon.variables" . | fromJson }}
{{- if not (hasKey $variables "CLUSTER_NAME") }}
  {{- fail "settings.clusterName is required: use the EKS cluster's name" }}
{{- end }}

{{- $actors := list "ledger" "provisioner" "disruption" "lifecycle" "interruption" "collector" "pools" "classes" "prices" }}
{{- range $actor, $_ := .Values.actors }}
  {{- if not (has $actor $actors) }}
    {{- fail (printf "actors.%s names no actor: use one of %s" $actor (join ", " $actors)) }}
  {{- end }}
{{- end }}

{{- if include "tenon.isOff" (list . "IGNORE_DRA_REQUESTS") }}
  {{- fail "settings.ignoreDRARequests (IGNORE_DRA_REQUESTS) must be true, as Tenon does not have DRA simulation" }}
{{- end }}
{{- range $key, $choices := dict "preferencePolicy" (list "Respect" "Ignore") "minValuesPolicy" (list "Strict" "BestEffort") }}
  {{- $variable := get (include "tenon.karpenterSettings" $ | fromYaml) $key }}
  {{- $text := include "tenon.variable" (list $ $variable) }}
  {{- if and $text (not (has $text $choices)) }}
    {{- fail (printf "settings.%s (%s) must be %s" $key $variable (join " or " $choices)) }}
  {{- end }}
{{- end }}
{{- range $gate := include "tenon.gates" . | fromYamlArray }}
  {{- $on := index ($.Values.settings.featureGates | default dict) $gate }}
  {{- if not (or (kindIs "invalid" $on) (has (toString $on | lower) (list "true" "t" "1" "false" "f" "0"))) }}
    {{- fail (printf "settings.featureGates.%s must be true or false" $gate) }}
  {{- end }}
{{- end }}
{{- $unreadable := include "tenon.unreadableVariables" . | fromJson }}
{{- range $key, $variable := include "tenon.ownSettings" . | fromYaml }}
  {{- with get $unreadable $variable }}
    {{- fail (printf "settings.%s (%s) must be %s" $key $variable .) }}
  {{- end }}
{{- end }}

{{- include "tenon.shadowRefusals" . }}
{{- end }}

{{/* A shadow in a controller's place leaves the cluster with no autoscaler, and the reverse gives it two. */}}
{{- define "tenon.shadowRefusals" -}}
{{- range .Values.controller.env }}
  {{- if eq .name "TENON_SHADOW" }}
    {{- fail "set the value shadow, not TENON_SHADOW in controller.env: the release's names and rights depend on it" }}
  {{- end }}
{{- end }}
{{- $release := .Release.Name }}
{{- $replaces := printf "shadow=true would replace the controller of the release %q. Use a release name of its own, such as tenon-shadow" $release }}
{{- /* `helm template` cannot look at the cluster, so the name has to tell. */}}
{{- if and .Values.shadow (contains "karpenter" $release) (not (regexMatch "shadow|tenon" $release)) }}
  {{- fail $replaces }}
{{- end }}
{{- if .Release.IsUpgrade }}
  {{- range (lookup "apps/v1" "Deployment" .Release.Namespace "").items }}
    {{- $container := first .spec.template.spec.containers }}
    {{- $isController := and (eq (dig "annotations" "meta.helm.sh/release-name" "" .metadata) $release) (contains "CLUSTER_NAME" (toJson $container.env)) }}
    {{- $isShadow := has (dict "name" "TENON_SHADOW" "value" "true") ($container.env | default list) }}
    {{- if and $isController $.Values.shadow (not $isShadow) }}
      {{- fail $replaces }}
    {{- else if and $isController $isShadow (not $.Values.shadow) }}
      {{- fail (printf "the release %q is a shadow, and without shadow=true it would act beside Karpenter. To switch, uninstall it and upgrade Karpenter's release" $release) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* What the controller would refuse at start-up is refused here, before a working release is replaced. */}}
{{- define "tenon.refusals" -}}
{{- $actors := list "ledger" "provisioner" "disruption" "lifecycle" "interruption" "collector" "pools" "classes" "prices" }}
{{- range $actor, $_ := .Values.actors }}
  {{- if not (has $actor $actors) }}
    {{- fail (printf "actors.%s names no actor: use one of %s" $actor (join ", " $actors)) }}
  {{- end }}
{{- end }}

{{- $settings := .Values.settings }}
{{- range $key, $only := dict "enableZonalShift" "false" "ignoreDRARequests" "true" "minValuesPolicy" "Strict" }}
  {{- if ne (tpl (join "," (index $settings $key)) $ | default $only) $only }}
    {{- fail (printf "settings.%s must be %s, as Tenon does not have this feature" $key $only) }}
  {{- end }}
{{- end }}
{{- if not (has (tpl (join "," $settings.preferencePolicy) $) (list "" "Respect" "Ignore")) }}
  {{- fail "settings.preferencePolicy must be Respect or Ignore" }}
{{- end }}
{{- range list "capacityBuffer" "nodeOverlay" "nodeRepair" "spotToSpotConsolidation" "staticCapacity" }}
  {{- if get ($settings.featureGates | default dict) . | toString | eq "true" }}
    {{- fail (printf "settings.featureGates.%s must be false, as Tenon does not have this feature" .) }}
  {{- end }}
{{- end }}
{{- end }}

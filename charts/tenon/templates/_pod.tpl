{{/* A published chart knows its image's digest, which holds only while the values name that very image. */}}
{{- define "tenon.image" -}}
{{- $image := .Values.controller.image }}
{{- $tagged := print $image.repository ":" ($image.tag | default .Chart.AppVersion) }}
{{- $published := index .Chart.Annotations "tenon/image" }}
{{- if $image.digest }}
  {{- $tagged }}@{{ $image.digest }}
{{- else }}
  {{- hasPrefix (print $tagged "@") $published | ternary $published $tagged }}
{{- end }}
{{- end }}

{{/* `affinity` and `topologySpreadConstraints`, in which a term with no selector selects this release's pods. */}}
{{- define "tenon.placement" -}}
{{- $affinity := .Values.affinity | default dict | deepCopy }}
{{- $spread := .Values.topologySpreadConstraints | default list | deepCopy }}
{{- $terms := $spread }}
{{- range list $affinity.podAffinity $affinity.podAntiAffinity | compact }}
  {{- $terms = concat $terms (.requiredDuringSchedulingIgnoredDuringExecution | default list) }}
  {{- range .preferredDuringSchedulingIgnoredDuringExecution }}
    {{- $terms = append $terms .podAffinityTerm }}
  {{- end }}
{{- end }}
{{- range $terms }}
  {{- if not (hasKey . "labelSelector") }}
    {{- $_ := set . "labelSelector" (dict "matchLabels" (include "tenon.selector" $ | fromYaml)) }}
  {{- end }}
{{- end }}
{{- include "tenon.unlessEmpty" (dict "affinity" $affinity "topologySpreadConstraints" $spread) }}
{{- end }}

{{/* The sidecars, each with its own mounts, the controller's and those meant for all sidecars. */}}
{{- define "tenon.sidecars" -}}
{{- $controller := .Values.controller }}
{{- $shared := concat ($controller.extraVolumeMounts | default list) ($controller.sidecarVolumeMounts | default list) }}
{{- range deepCopy ($controller.sidecarContainer | default list) }}
  {{- $sidecar := . }}
  {{- with concat (.volumeMounts | default list) $shared }}
    {{- $_ := set $sidecar "volumeMounts" (uniq .) }}
  {{- end }}
- {{ toJson $sidecar }}
{{- end }}
{{- end }}

{{/* The entries of a dict that have a value, as YAML fields. */}}
{{- define "tenon.unlessEmpty" -}}
{{- range $field, $value := . }}
  {{- if $value }}
{{ dict $field $value | toYaml }}
  {{- end }}
{{- end }}
{{- end }}

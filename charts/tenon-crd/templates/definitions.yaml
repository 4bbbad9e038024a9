{{- /* `definitions` links to the main chart's generated CRDs. Packaging puts the files themselves there. */}}
{{- $files := .Files.Glob "definitions/*.yaml" }}
{{- if not $files }}
  {{- /* An upgrade to an empty release would delete the CRDs, and with them every node. */}}
  {{- fail "the chart has no definitions/*.yaml: check it out with symbolic links, or use the packaged chart" }}
{{- end }}
{{- range $path, $_ := $files }}
{{- $definition := $.Files.Get $path | fromYaml }}
{{- $annotations := merge dict ($.Values.additionalAnnotations | default dict) (dict "helm.sh/resource-policy" "keep") }}
{{- $_ := set $definition.metadata "annotations" (merge $annotations ($definition.metadata.annotations | default dict)) }}
---
{{ toYaml $definition }}
{{- end }}

{{/* Karpenter's naming, for any release name: selectors are immutable, and IAM bindings name the ServiceAccount. */}}

{{/* Takes the root and a name from the values. A shadow may be given Karpenter's values, and must not take its names. */}}
{{- define "tenon.override" -}}
{{- $name := last . | default "" | toString }}
{{- if or (not (first .).Values.shadow) (contains "shadow" $name) }}{{ $name }}{{ end }}
{{- end }}

{{- define "tenon.untruncatedName" -}}
{{- /* Under a parent chart's alias, Karpenter's objects are named after the alias. */}}
{{- $usual := eq .Chart.Name "tenon" | ternary "karpenter" .Chart.Name }}
{{- include "tenon.override" (list . .Values.nameOverride) | default (empty .Values.shadow | ternary $usual "tenon-shadow") }}
{{- end }}

{{- define "tenon.name" -}}
{{ include "tenon.untruncatedName" . | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "tenon.fullname" -}}
{{- $name := include "tenon.untruncatedName" . }}
{{- $derived := contains $name .Release.Name | ternary .Release.Name (print .Release.Name "-" $name) }}
{{- include "tenon.override" (list . .Values.fullnameOverride) | default $derived | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Some text if the chart makes the ServiceAccount. A shadow borrows only one that is meant for it. */}}
{{- define "tenon.createsServiceAccount" -}}
{{- $account := .Values.serviceAccount }}
{{- if or $account.create (and .Values.shadow (not (include "tenon.override" (list . $account.name)))) }}creates{{ end }}
{{- end }}

{{- define "tenon.serviceAccount" -}}
{{- $usual := include "tenon.createsServiceAccount" . | empty | ternary "default" (include "tenon.fullname" .) }}
{{- include "tenon.override" (list . .Values.serviceAccount.name) | default $usual }}
{{- end }}

{{- define "tenon.selector" -}}
{{ dict "app.kubernetes.io/name" (include "tenon.name" .) "app.kubernetes.io/instance" .Release.Name | toYaml }}
{{- end }}

{{/* An object's metadata. Takes `root`, and optionally `name`, `namespace`, `labels` and `annotations`. */}}
{{- define "tenon.metadata" -}}
{{- $root := .root }}
{{- $labels := include "tenon.selector" $root | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/version" $root.Chart.AppVersion }}
{{- $_ = set $labels "app.kubernetes.io/managed-by" $root.Release.Service }}
{{- $_ = set $labels "helm.sh/chart" (print $root.Chart.Name "-" $root.Chart.Version | replace "+" "_" | trunc 63) -}}
name: {{ .name | default (include "tenon.fullname" $root) | quote }}
{{- with .namespace }}
namespace: {{ quote . }}
{{- end }}
{{- $fixed := empty $root.Values.shadow | ternary dict (include "tenon.selector" $root | fromYaml) }}
labels: {{ merge $fixed (.labels | default dict) ($root.Values.additionalLabels | default dict) $labels | toJson }}
{{- with merge dict (.annotations | default dict) ($root.Values.additionalAnnotations | default dict) }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

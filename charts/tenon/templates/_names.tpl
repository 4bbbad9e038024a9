{{/* Karpenter's naming, for any release name: selectors are immutable, and IAM bindings name the ServiceAccount. */}}

{{- define "tenon.name" -}}
{{ .Values.nameOverride | default "karpenter" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "tenon.fullname" -}}
{{- $name := .Values.nameOverride | default "karpenter" }}
{{- $derived := contains $name .Release.Name | ternary .Release.Name (print .Release.Name "-" $name) }}
{{- .Values.fullnameOverride | default $derived | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "tenon.serviceAccount" -}}
{{- $account := .Values.serviceAccount }}
{{- $account.name | default ($account.create | ternary (include "tenon.fullname" .) "default") }}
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
labels: {{ merge dict (.labels | default dict) ($root.Values.additionalLabels | default dict) $labels | toJson }}
{{- with merge dict (.annotations | default dict) ($root.Values.additionalAnnotations | default dict) }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

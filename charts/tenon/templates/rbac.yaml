{{/* The rights of gated features are always there, because `envFrom` can open a gate unseen by the chart. */}}
{{- define "tenon.readingRules" -}}
- {apiGroups: [""], resources: [pods, namespaces, limitranges, persistentvolumes, persistentvolumeclaims], verbs: [list, watch]}
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
- {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
- {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses, volumeattachments], verbs: [list, watch]}
- {apiGroups: [karpenter.sh], resources: [nodepools, nodeclaims, nodeoverlays], verbs: [get, list, watch]}
- {apiGroups: [karpenter.k8s.aws], resources: [ec2nodeclasses], verbs: [get, list, watch]}
- {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [get, list, watch]}
# What capacity buffers refer to.
- {apiGroups: [""], resources: [podtemplates], verbs: [list, watch]}
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list, watch]}
{{- end }}

{{- define "tenon.writingRules" -}}
# Only at a node's termination deadline.
- {apiGroups: [""], resources: [pods], verbs: [delete]}
- {apiGroups: [""], resources: [nodes], verbs: [patch, delete]}
- {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
- {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [create, patch, delete]}
- {apiGroups: [karpenter.sh], resources: [nodepools, nodepools/status, nodeclaims/status, nodeoverlays/status], verbs: [patch]}
# OwnerReferencesPermissionEnforcement asks for this of whoever sets blockOwnerDeletion.
- {apiGroups: [karpenter.sh], resources: [nodepools/finalizers, nodeclaims/finalizers], verbs: [update]}
- {apiGroups: [karpenter.k8s.aws], resources: [ec2nodeclasses, ec2nodeclasses/status], verbs: [patch]}
- {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers/status], verbs: [patch]}
{{- if not (include "tenon.isOff" (list . "TENON_SCHEDULER_HINTS")) }}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
{{- end }}
{{- end }}

{{- define "tenon.kubeletRules" -}}
- {apiGroups: [""], resources: [nodes], verbs: [create]}
- {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [create]}
- {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [patch]}
{{- end }}

{{- define "tenon.leaseRules" -}}
{{- $lease := include "tenon.variable" (list . "LEADER_ELECTION_NAME") | default "karpenter-leader-election" -}}
# RBAC cannot limit a creation by name.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ quote $lease }}], verbs: [get, patch]}
{{- end }}

{{- define "tenon.dnsRules" -}}
- {apiGroups: [""], resources: [services], resourceNames: [kube-dns], verbs: [get]}
{{- end }}

{{- $name := include "tenon.fullname" . }}
{{- $rules := include "tenon.dnsRules" . | fromYamlArray }}
{{- include "tenon.grant" (dict "root" . "name" (print $name "-dns") "namespace" "kube-system" "rules" $rules) }}

{{- $rules = include "tenon.readingRules" . | fromYamlArray }}
{{- if .Values.shadow }}
{{- include "tenon.grant" (dict "root" . "name" $name "rules" $rules) }}
{{- else }}
{{- $rules = concat $rules (include "tenon.writingRules" . | fromYamlArray) (.Values.additionalClusterRoleRules | default list) }}
{{- include "tenon.grant" (dict "root" . "name" $name "rules" $rules) }}

{{- $rules = include "tenon.leaseRules" . | fromYamlArray }}
{{- $leaseNamespace := include "tenon.variable" (list . "LEADER_ELECTION_NAMESPACE") | default .Release.Namespace }}
{{- include "tenon.grant" (dict "root" . "name" $name "namespace" $leaseNamespace "rules" $rules) }}

{{- if eq (toString .Values.cloud) "simulated" }}
{{- $rules = include "tenon.kubeletRules" . | fromYamlArray }}
{{- include "tenon.grant" (dict "root" . "name" (print $name "-simulated-kubelets") "rules" $rules) }}
{{- end }}
---
# For people, not for the controller: holders of the built-in admin role may manage the three kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- $aggregated := dict "rbac.authorization.k8s.io/aggregate-to-admin" "true" }}
  {{- include "tenon.metadata" (dict "root" . "name" (print $name "-admin") "labels" $aggregated) | nindent 2 }}
rules:
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodepools/status, nodeclaims, nodeclaims/status]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [get, list, watch, create, patch, delete]
{{- end }}

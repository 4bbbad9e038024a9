{{- include "tenon.refusals" . }}
{{- $values := .Values }}
{{- $controller := $values.controller }}
{{- $selector := include "tenon.selector" . | fromYaml }}
{{- /* `helm template` prints no notes. */}}
{{- range include "tenon.warnings" . | fromJsonArray }}
# WARNING: {{ . }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tenon.metadata" (dict "root" . "namespace" .Release.Namespace) | nindent 2 }}
spec:
  selector:
    matchLabels: {{ toJson $selector }}
  revisionHistoryLimit: {{ $values.revisionHistoryLimit }}
  {{- if or $values.shadow (eq (toString $values.cloud) "simulated") }}
  {{- /* A second shadow would say everything twice. A second simulated cloud would be another cloud. */}}
  replicas: {{ min 1 $values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- else }}
  {{- if not (kindIs "invalid" $values.replicas) }}
  replicas: {{ int $values.replicas }}
  {{- end }}
  {{- include "tenon.unlessEmpty" (dict "strategy" $values.strategy) | trim | nindent 2 }}
  {{- end }}
  template:
    metadata:
      labels: {{ merge dict $selector ($values.podLabels | default dict) | toJson }}
      {{- include "tenon.unlessEmpty" (dict "annotations" $values.podAnnotations) | trim | nindent 6 }}
    spec:
      serviceAccountName: {{ include "tenon.serviceAccount" . | quote }}
      automountServiceAccountToken: true
      {{- with $values.terminationGracePeriodSeconds }}
      terminationGracePeriodSeconds: {{ int . }}
      {{- end }}
      {{- $asGiven := pick $values "priorityClassName" "schedulerName" "nodeSelector" "tolerations" "dnsPolicy"
            "dnsConfig" "imagePullSecrets" "initContainers" }}
      {{- if and $values.shadow (hasPrefix "system-" (toString $values.priorityClassName)) }}
        {{- /* A trial must not preempt the cluster's own pods. */}}
        {{- $_ := unset $asGiven "priorityClassName" }}
      {{- end }}
      {{- $renamed := dict "securityContext" $values.podSecurityContext "volumes" $values.extraVolumes
            "hostNetwork" (not (empty $values.hostNetwork)) }}
      {{- include "tenon.unlessEmpty" $asGiven | trim | nindent 6 }}
      {{- include "tenon.unlessEmpty" $renamed | trim | nindent 6 }}
      {{- include "tenon.placement" . | trim | nindent 6 }}
      containers:
        - name: {{ $controller.containerName | default "controller" | quote }}
          image: {{ include "tenon.image" . | quote }}
          env:
            {{- include "tenon.environment" . | nindent 12 }}
          {{- $optional := dict "imagePullPolicy" $values.imagePullPolicy "envFrom" $controller.envFrom
                "resources" $controller.resources "volumeMounts" $controller.extraVolumeMounts }}
          {{- include "tenon.unlessEmpty" $optional | trim | nindent 10 }}
          ports:
            - {name: http-metrics, protocol: TCP, containerPort: {{ include "tenon.metricsPort" . }}}
            - {name: http, protocol: TCP, containerPort: {{ include "tenon.healthPort" . }}}
          readinessProbe:
            httpGet: {port: http, path: /readyz}
            initialDelaySeconds: 5
            timeoutSeconds: 30
          livenessProbe:
            httpGet: {port: http, path: /healthz}
            initialDelaySeconds: 30
            timeoutSeconds: 30
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            privileged: false
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            {{- $profiles := pick ($controller.securityContext | default dict) "appArmorProfile" "seLinuxOptions" "seccompProfile" }}
            {{- include "tenon.unlessEmpty" $profiles | trim | nindent 12 }}
        {{- include "tenon.sidecars" . | trim | nindent 8 }}

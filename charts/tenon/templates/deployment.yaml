{{- include "tenon.refusals" . }}
{{- $values := .Values }}
{{- $controller := $values.controller }}
{{- $selector := include "tenon.selector" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tenon.metadata" (dict "root" . "namespace" .Release.Namespace) | nindent 2 }}
spec:
  selector:
    matchLabels: {{ toJson $selector }}
  revisionHistoryLimit: {{ toJson $values.revisionHistoryLimit }}
  {{- if eq (toString $values.cloud) "simulated" }}
  {{- /* The simulated cloud lives in the process, so a second one would be a second cloud. */}}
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
      {{- if not (kindIs "invalid" $values.terminationGracePeriodSeconds) }}
      terminationGracePeriodSeconds: {{ int $values.terminationGracePeriodSeconds }}
      {{- end }}
      {{- $asGiven := pick $values "priorityClassName" "schedulerName" "nodeSelector" "tolerations" "hostNetwork"
            "dnsPolicy" "dnsConfig" "imagePullSecrets" "initContainers" }}
      {{- $renamed := dict "securityContext" $values.podSecurityContext "volumes" $values.extraVolumes }}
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

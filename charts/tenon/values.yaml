# Karpenter's values, under the same names, and Tenon's own: `cloud`, `shadow`, `actors`, `grafanaDashboard`,
# `prometheusRule` and the last six of `settings`. docs/configuration.md describes each of them.

# `simulated` makes nodes that exist only as API objects, and always runs one replica.
cloud: aws

# Run beside Karpenter, under a release name of its own: one replica that only reads, and says what it would do.
shadow: false

# Strings may hold templates, such as "{{ .Release.Name }}".
settings:
  clusterName: ""  # required
  clusterEndpoint: ""
  clusterCABundle: ""
  eksControlPlane: false
  isolatedVPC: false
  interruptionQueue: ""
  batchIdleDuration: 1s
  batchMaxDuration: 10s
  vmMemoryOverheadPercent: 0.075
  reservedENIs: "0"
  amiRefreshInterval: 1m
  subnetRefreshInterval: 1m
  preferencePolicy: Respect
  minValuesPolicy: Strict
  ignoreDRARequests: true
  enableZonalShift: false
  disableDryRun: false
  disableClusterStateObservability: false
  featureGates:
    capacityBuffer: false
    nodeOverlay: false
    nodeRepair: false
    reservedCapacity: true
    spotToSpotConsolidation: false
    staticCapacity: false
  # Globs of what nodes gain after they boot, as a list or separated by commas.
  ignoredResourceRequests: []
  ignoredNodeSelectorRequirements: []
  lateItemTimeout: 5m
  settleTime: 5s
  planningDeadline: 10s
  # Needs the right to patch the status of pods, which the chart grants only while this is on.
  schedulerHints: true

# For example `ledger: {mailboxCapacity: 4096}`. The actors are ledger, provisioner, disruption, lifecycle,
# interruption, collector, pools, classes and prices.
actors: {}

logLevel: info
logOutputPaths: [stdout]
logErrorOutputPaths: [stderr]

controller:
  containerName: controller
  image:
    repository: tenon
    tag: ""  # the chart's appVersion
    digest: ""
  resources: {}
  # A variable named here replaces the chart's own.
  env: []
  envFrom: []
  metrics:
    port: 8080
  healthProbe:
    port: 8081
  securityContext:
    appArmorProfile: {}
    seLinuxOptions: {}
    seccompProfile: {}
  extraVolumeMounts: []
  sidecarContainer: []
  sidecarVolumeMounts: []

# Names and metadata. The name is `karpenter` unless overridden, so that an upgrade keeps the Deployment's selector.
nameOverride: ""
fullnameOverride: ""
additionalLabels: {}
additionalAnnotations: {}
podLabels: {}
podAnnotations: {}

# Rollout.
replicas: 2
revisionHistoryLimit: 10
strategy:
  rollingUpdate:
    maxUnavailable: 1
podDisruptionBudget:
  name: karpenter
  maxUnavailable: 1

# Placement. A term with no labelSelector selects this release's pods.
priorityClassName: system-cluster-critical
schedulerName: default-scheduler
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
affinity:
  # Never on a node that the controller itself could remove.
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: karpenter.sh/nodepool, operator: DoesNotExist}
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: kubernetes.io/hostname}
topologySpreadConstraints:
  - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}

# The rest of the pod.
imagePullPolicy: IfNotPresent
imagePullSecrets: []
podSecurityContext:
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
terminationGracePeriodSeconds: null
hostNetwork: false
dnsPolicy: ClusterFirst
dnsConfig: {}
initContainers: null  # a list
extraVolumes: []

# Access.
serviceAccount:
  create: true
  name: ""
  annotations: {}
additionalClusterRoleRules: []

# Metrics.
service:
  annotations: {}
serviceMonitor:
  enabled: false
  additionalLabels: {}
  endpointConfig: {}
  relabelings: []
  metricRelabelings: []
  sampleLimit: null
# A ConfigMap with Tenon's dashboard, for Grafana's sidecar.
grafanaDashboard:
  enabled: false
  namespace: ""  # the release's
  labels:
    grafana_dashboard: "1"
  annotations: {}
# Alerts on Tenon's own metrics.
prometheusRule:
  enabled: false
  additionalLabels: {}

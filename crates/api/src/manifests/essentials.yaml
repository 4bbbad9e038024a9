# The fields that Tenon keeps of each kind. Every other field is dropped as an object is read, and is in no snapshot.
# A name alone keeps its whole value. A name that ends in a slash keeps every key with that prefix.

.identity: &identity
  name:
  namespace:
  uid:
  resourceVersion:
  generation:
  creationTimestamp:
  deletionTimestamp:
  ownerReferences: {apiVersion, kind, name, uid, controller, blockOwnerDeletion}

.managed: &managed
  <<: *identity
  labels:
  finalizers:
  annotations: {karpenter.sh/, karpenter.k8s.aws/, compatibility.karpenter.k8s.aws/, tenon/}

.container: &container
  name:
  restartPolicy:
  resources: {requests, limits}
  ports: {containerPort, hostPort, hostIP, protocol}

.claim: &claim
  metadata:
    <<: *identity
    annotations:
      volume.kubernetes.io/selected-node:
      pv.kubernetes.io/bind-completed:
      volume.beta.kubernetes.io/storage-class:
  spec: {volumeName, storageClassName}
  status: {phase}

.pod: &pod
  metadata: &pod-metadata
    <<: *identity
    labels:
    annotations: {karpenter.sh/do-not-disrupt, controller.kubernetes.io/pod-deletion-cost}
  spec:
    containers: *container
    initContainers: *container
    resources: {requests, limits}
    overhead:
    hostNetwork:
    nodeName:
    nodeSelector:
    affinity:
    tolerations: {key, operator, value, effect}
    topologySpreadConstraints:
    priority:
    priorityClassName:
    runtimeClassName:
    schedulingGates: {name}
    terminationGracePeriodSeconds:
    resourceClaims: {name}
    volumes:
      name:
      persistentVolumeClaim: {claimName}
      ephemeral: {volumeClaimTemplate: *claim}
  status:
    phase:
    nominatedNodeName:
    startTime:
    conditions: {type, status, reason}
    containerStatuses: &container-status {name, allocatedResources, resources: {requests}}
    initContainerStatuses: *container-status

# For the few pods that have a nominated node: who set it tells Tenon's own hint from a preemption.
.nominated-pod:
  <<: *pod
  metadata:
    <<: *pod-metadata
    managedFields: {manager, fieldsV1: {"f:status": {"f:nominatedNodeName"}}}

.replicated: &replicated
  metadata: *identity
  spec: {replicas, template: *pod}

Pod: *pod
PodTemplate: {metadata: *identity, template: *pod}
Deployment: *replicated
ReplicaSet: *replicated
ReplicationController: *replicated
DaemonSet: *replicated
StatefulSet:
  metadata: *identity
  spec: {replicas, ordinals: {start}, template: *pod, volumeClaimTemplates: *claim}
Job:
  metadata: *identity
  spec: &job {parallelism, completions, suspend, template: *pod}
  status: {succeeded, conditions: {type, status}}
CronJob:
  metadata: *identity
  spec: {suspend, jobTemplate: {spec: *job}}

Node:
  metadata: *managed
  spec: {taints, providerID, unschedulable}
  status: {capacity, allocatable, conditions: {type, status, reason, lastTransitionTime}}
Namespace:
  metadata: *managed
PodDisruptionBudget:
  metadata: *identity
  spec: {selector, minAvailable, maxUnavailable, unhealthyPodEvictionPolicy}
  status: {disruptionsAllowed, currentHealthy, expectedPods, disruptedPods}
LimitRange:
  metadata: *identity
  spec: {limits: {type, min, max, default, defaultRequest}}
PriorityClass: {metadata: *identity, value, globalDefault}
RuntimeClass: {metadata: *identity, overhead: {podFixed}, scheduling: {nodeSelector, tolerations}}

PersistentVolumeClaim: *claim
PersistentVolume:
  metadata: *identity
  spec:
    csi: {driver, volumeHandle}
    awsElasticBlockStore: {volumeID}
    local: {}
    hostPath: {}
    nodeAffinity:
    claimRef: {namespace, name}
StorageClass:
  metadata: {<<: *identity, annotations: {storageclass.kubernetes.io/is-default-class}}
  provisioner:
  volumeBindingMode:
  allowedTopologies:
VolumeAttachment:
  metadata: *identity
  spec: {nodeName, source: {persistentVolumeName}}
CSINode:
  metadata: *identity
  spec: {drivers: {name, allocatable: {count}}}

# Every field of these specs decides something, an unknown one included. A snapshot veils part of a class's.
NodePool: &own {metadata: *managed, spec, status}
NodeClaim: *own
EC2NodeClass: *own
NodeOverlay: *own
CapacityBuffer: *own

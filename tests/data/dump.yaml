# A small cluster as `kubectl get -o yaml` prints it. The word canary marks all that a snapshot must leave out.
apiVersion: v1
items:
- apiVersion: karpenter.k8s.aws/v1
  kind: EC2NodeClass
  metadata:
    annotations:
      karpenter.k8s.aws/ec2nodeclass-hash: "1234"
      karpenter.k8s.aws/ec2nodeclass-hash-version: v5
      kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"userData":"canary"}}'
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 3
    name: default
    resourceVersion: "10"
    uid: class-uid
  spec:
    amiSelectorTerms:
    - alias: al2023@latest
    context: canary
    role: node
    securityGroupSelectorTerms:
    - id: sg-1
    subnetSelectorTerms:
    - id: subnet-1
    tags:
      token: canary
    userData: |
      #!/bin/bash
      export PASSWORD=canary
  status:
    amis:
    - id: ami-1
      requirements:
      - {key: kubernetes.io/arch, operator: In, values: [amd64]}
    conditions:
    - {lastTransitionTime: "2026-01-01T00:00:00Z", message: canary, observedGeneration: 3, reason: Ready, status: "True", type: Ready}
    instanceProfile: profile
    securityGroups:
    - id: sg-1
    subnets:
    - {id: subnet-1, zone: us-east-1a, zoneID: use1-az1}
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata:
    annotations:
      note: canary
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    name: default
    resourceVersion: "11"
    uid: pool-uid
  spec:
    disruption:
      budgets:
      - nodes: "1"
      consolidateAfter: 1m
    template:
      spec:
        expireAfter: Never
        nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
        requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large, m5.4xlarge]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
- apiVersion: karpenter.sh/v1
  kind: NodeClaim
  metadata:
    annotations:
      karpenter.k8s.aws/ec2nodeclass-hash: "1234"
      karpenter.k8s.aws/ec2nodeclass-hash-version: v5
      kubectl.kubernetes.io/last-applied-configuration: canary
    creationTimestamp: "2026-01-01T00:00:00Z"
    finalizers: [karpenter.sh/termination]
    generation: 1
    labels: &machine
      karpenter.k8s.aws/ec2nodeclass: default
      karpenter.sh/capacity-type: on-demand
      karpenter.sh/nodepool: default
      kubernetes.io/arch: amd64
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m5.4xlarge
      topology.kubernetes.io/region: us-east-1
      topology.kubernetes.io/zone: us-east-1a
    name: default-a
    resourceVersion: "12"
    uid: claim-uid
  spec:
    expireAfter: Never
    nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
    requirements: []
  status:
    allocatable: &allocatable {cpu: 15890m, memory: 57Gi, pods: "234"}
    capacity: &capacity {cpu: "16", memory: 60Gi, pods: "234"}
    conditions:
    - &true {lastTransitionTime: "2026-01-01T00:01:00Z", message: "", observedGeneration: 1, reason: Done, status: "True", type: Launched}
    - {<<: *true, type: Registered}
    - {<<: *true, type: Initialized}
    - {<<: *true, type: Consolidatable}
    - {<<: *true, type: Ready}
    imageID: ami-1
    nodeName: node-a
    providerID: aws:///us-east-1a/i-1
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      csi.volume.kubernetes.io/nodeid: canary
      karpenter.sh/do-not-disrupt: "false"
    creationTimestamp: "2026-01-01T00:00:30Z"
    finalizers: [karpenter.sh/termination]
    labels:
      <<: *machine
      karpenter.sh/initialized: "true"
      karpenter.sh/registered: "true"
      kubernetes.io/hostname: node-a
    name: node-a
    resourceVersion: "13"
    uid: node-uid
  spec:
    providerID: aws:///us-east-1a/i-1
  status:
    addresses:
    - {address: canary, type: InternalDNS}
    allocatable: *allocatable
    capacity: *capacity
    conditions:
    - {lastTransitionTime: "2026-01-01T00:01:00Z", message: canary, reason: KubeletReady, status: "True", type: Ready}
    declaredFeatures: [canary]
    images:
    - names: [canary]
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations: {owner: canary, tenon/pause-disruption: "false"}
    name: shop
    resourceVersion: "14"
    uid: namespace-uid
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: canary
    generation: 2
    name: web
    namespace: shop
    resourceVersion: "15"
    uid: web-uid
  spec:
    replicas: 2
    selector:
      matchLabels: {app: web}
    template:
      metadata:
        annotations: {checksum/secret: canary}
        labels: {app: web}
      spec:
        containers:
        - &main
          args: [--token=canary]
          command: [canary]
          env:
          - {name: PASSWORD, value: canary}
          envFrom:
          - secretRef: {name: canary}
          image: canary.example/web
          livenessProbe:
            httpGet: {httpHeaders: [{name: Authorization, value: canary}], port: 80}
          name: main
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          restartPolicyRules: [{action: canary}]
- apiVersion: v1
  kind: Pod
  metadata: &web
    annotations: {checksum/secret: canary, controller.kubernetes.io/pod-deletion-cost: "5"}
    creationTimestamp: "2026-01-01T00:02:00Z"
    labels: {app: web, pod-template-hash: 6c9f7d8b54}
    managedFields:
    - fieldsV1: {"f:spec": {"f:containers": {'k:{"name":"canary"}': {}}}}
      manager: kubelet
    name: web-6c9f7d8b54-aaaaa
    namespace: shop
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: web-6c9f7d8b54, uid: set-uid}
    resourceVersion: "16"
    uid: a-uid
  spec: &running
    containers:
    - *main
    - image: canary.example/proxy
      name: proxy
      resources:
        requests: {cpu: 100m}
    ephemeralContainers:
    - {name: debug, command: [canary]}
    imagePullSecrets:
    - name: canary
    nodeName: node-a
    serviceAccountName: canary
    volumes:
    - {name: keys, secret: {secretName: canary}}
  status: &ready
    conditions:
    - {message: canary, status: "True", type: Ready}
    containerStatuses:
    - lastState:
        terminated: {exitCode: 1, message: canary}
      name: main
    phase: Running
    startTime: "2026-01-01T00:02:00Z"
- apiVersion: v1
  kind: Pod
  metadata:
    <<: *web
    annotations: {karpenter.sh/do-not-disrupt: 1h}
    name: web-6c9f7d8b54-bbbbb
    uid: b-uid
  spec: *running
  status: *ready
- apiVersion: v1
  kind: Pod
  metadata:
    managedFields:
    - fieldsV1: {"f:status": {"f:nominatedNodeName": {}, "f:canary": {}}}
      manager: tenon
    name: hinted
    namespace: shop
    resourceVersion: "17"
    uid: hinted-uid
  spec:
    containers:
    - *main
  status:
    conditions:
    - {message: canary, reason: Unschedulable, status: "False", type: PodScheduled}
    nominatedNodeName: node-a
    phase: Pending
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: web, namespace: shop, resourceVersion: "18", uid: budget-uid}
  spec:
    minAvailable: 1
    selector:
      matchLabels: {app: web}
  status: {currentHealthy: 2, desiredHealthy: 1, disruptionsAllowed: 1, expectedPods: 2}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    annotations: {storageclass.kubernetes.io/is-default-class: "true"}
    name: gp3
    resourceVersion: "19"
    uid: storage-uid
  parameters: {kmsKeyId: canary}
  provisioner: ebs.csi.aws.com
  volumeBindingMode: WaitForFirstConsumer
- apiVersion: v1
  data: {password: canary}
  kind: Secret
  metadata: {name: canary, namespace: shop, resourceVersion: "20", uid: secret-uid}
- apiVersion: v1
  data: {settings: canary}
  kind: ConfigMap
  metadata: {name: canary, namespace: shop, resourceVersion: "21", uid: map-uid}
kind: List
metadata:
  resourceVersion: ""

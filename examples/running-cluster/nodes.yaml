# Six nodes that Karpenter launched, cut down to the fields that Tenon reads.
---
apiVersion: v1
kind: List
items:
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    metadata:
      name: general-4xk2p
      creationTimestamp: &created "2026-09-01T08:00:00Z"
      labels: &labels
        karpenter.sh/nodepool: general
        karpenter.sh/capacity-type: on-demand
        karpenter.k8s.aws/instance-family: m6i
        karpenter.k8s.aws/instance-cpu: "8"
        kubernetes.io/arch: amd64
        node.kubernetes.io/instance-type: m6i.2xlarge
        topology.kubernetes.io/zone: eu-west-1a
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: []
      expireAfter: Never
    status:
      providerID: &id aws:///eu-west-1a/i-01
      imageID: ami-01
      conditions: [{type: Initialized, status: "True", reason: Initialized, lastTransitionTime: *created}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-1-11
      labels: {<<: *labels, karpenter.sh/registered: "true", karpenter.sh/initialized: "true"}
    spec: {providerID: *id}
    status:
      capacity: {cpu: "8", memory: 32Gi, pods: "58"}
      allocatable: {cpu: 7910m, memory: 28Gi, pods: "58"}
      conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: List
items:
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    metadata:
      name: general-8wq5d
      creationTimestamp: &created "2026-09-02T08:00:00Z"
      labels: &labels
        karpenter.sh/nodepool: general
        karpenter.sh/capacity-type: on-demand
        karpenter.k8s.aws/instance-family: m6i
        karpenter.k8s.aws/instance-cpu: "8"
        kubernetes.io/arch: amd64
        node.kubernetes.io/instance-type: m6i.2xlarge
        topology.kubernetes.io/zone: eu-west-1b
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: []
      expireAfter: Never
    status:
      providerID: &id aws:///eu-west-1b/i-02
      imageID: ami-01
      conditions: [{type: Initialized, status: "True", reason: Initialized, lastTransitionTime: *created}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-2-12
      labels: {<<: *labels, karpenter.sh/registered: "true", karpenter.sh/initialized: "true"}
    spec: {providerID: *id}
    status:
      capacity: {cpu: "8", memory: 32Gi, pods: "58"}
      allocatable: {cpu: 7910m, memory: 28Gi, pods: "58"}
      conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: List
items:
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    metadata:
      name: general-b7n9c
      creationTimestamp: &created "2026-09-03T08:00:00Z"
      labels: &labels
        karpenter.sh/nodepool: general
        karpenter.sh/capacity-type: on-demand
        karpenter.k8s.aws/instance-family: m6i
        karpenter.k8s.aws/instance-cpu: "16"
        kubernetes.io/arch: amd64
        node.kubernetes.io/instance-type: m6i.4xlarge
        topology.kubernetes.io/zone: eu-west-1a
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: []
      expireAfter: Never
    status:
      providerID: &id aws:///eu-west-1a/i-03
      imageID: ami-01
      conditions: [{type: Initialized, status: "True", reason: Initialized, lastTransitionTime: *created}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-1-13
      labels: {<<: *labels, karpenter.sh/registered: "true", karpenter.sh/initialized: "true"}
    spec: {providerID: *id}
    status:
      capacity: {cpu: "16", memory: 64Gi, pods: "58"}
      allocatable: {cpu: 15890m, memory: 57Gi, pods: "58"}
      conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: List
items:
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    metadata:
      name: general-h2z6m
      creationTimestamp: &created "2026-09-04T08:00:00Z"
      labels: &labels
        karpenter.sh/nodepool: general
        karpenter.sh/capacity-type: on-demand
        karpenter.k8s.aws/instance-family: r6i
        karpenter.k8s.aws/instance-cpu: "8"
        kubernetes.io/arch: amd64
        node.kubernetes.io/instance-type: r6i.2xlarge
        topology.kubernetes.io/zone: eu-west-1b
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: []
      expireAfter: Never
    status:
      providerID: &id aws:///eu-west-1b/i-04
      imageID: ami-01
      conditions: [{type: Initialized, status: "True", reason: Initialized, lastTransitionTime: *created}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-2-14
      labels: {<<: *labels, karpenter.sh/registered: "true", karpenter.sh/initialized: "true"}
    spec: {providerID: *id}
    status:
      capacity: {cpu: "8", memory: 64Gi, pods: "58"}
      allocatable: {cpu: 7910m, memory: 57Gi, pods: "58"}
      conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: List
items:
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    metadata:
      name: general-t5v8j
      creationTimestamp: &created "2026-09-05T08:00:00Z"
      labels: &labels
        karpenter.sh/nodepool: general
        karpenter.sh/capacity-type: on-demand
        karpenter.k8s.aws/instance-family: c6i
        karpenter.k8s.aws/instance-cpu: "4"
        kubernetes.io/arch: amd64
        node.kubernetes.io/instance-type: c6i.xlarge
        topology.kubernetes.io/zone: eu-west-1a
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: []
      expireAfter: Never
    status:
      providerID: &id aws:///eu-west-1a/i-05
      imageID: ami-01
      conditions: [{type: Initialized, status: "True", reason: Initialized, lastTransitionTime: *created}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-1-15
      labels: {<<: *labels, karpenter.sh/registered: "true", karpenter.sh/initialized: "true"}
    spec: {providerID: *id}
    status:
      capacity: {cpu: "4", memory: 8Gi, pods: "58"}
      allocatable: {cpu: 3920m, memory: 6Gi, pods: "58"}
      conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: List
items:
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    metadata:
      name: batch-q9r4s
      creationTimestamp: &created "2026-09-06T08:00:00Z"
      labels: &labels
        karpenter.sh/nodepool: batch
        karpenter.sh/capacity-type: on-demand
        karpenter.k8s.aws/instance-family: c6i
        karpenter.k8s.aws/instance-cpu: "16"
        kubernetes.io/arch: amd64
        node.kubernetes.io/instance-type: c6i.4xlarge
        topology.kubernetes.io/zone: eu-west-1b
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: []
      expireAfter: Never
      taints: [{key: batch, effect: NoSchedule}]
    status:
      providerID: &id aws:///eu-west-1b/i-06
      imageID: ami-01
      conditions: [{type: Initialized, status: "True", reason: Initialized, lastTransitionTime: *created}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-2-16
      labels: {<<: *labels, karpenter.sh/registered: "true", karpenter.sh/initialized: "true"}
    spec: {providerID: *id, taints: [{key: batch, effect: NoSchedule}]}
    status:
      capacity: {cpu: "16", memory: 32Gi, pods: "58"}
      allocatable: {cpu: 15890m, memory: 28Gi, pods: "58"}
      conditions: [{type: Ready, status: "True"}]

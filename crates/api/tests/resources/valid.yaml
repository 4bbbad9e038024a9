# The least that each kind needs. Tests patch these.
NodePool:
  apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: default}
  spec:
    template:
      spec:
        nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
        requirements: []
NodeClaim:
  apiVersion: karpenter.sh/v1
  kind: NodeClaim
  metadata: {name: by-hand}
  spec:
    nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
    requirements: []
EC2NodeClass:
  apiVersion: karpenter.k8s.aws/v1
  kind: EC2NodeClass
  metadata: {name: default}
  spec:
    role: nodes
    amiSelectorTerms: [{alias: al2023@latest}]
    subnetSelectorTerms: [{id: subnet-1}]
    securityGroupSelectorTerms: [{id: sg-1}]
NodeOverlay:
  apiVersion: karpenter.sh/v1alpha1
  kind: NodeOverlay
  metadata: {name: default}
  spec:
    requirements: []
CapacityBuffer:
  apiVersion: autoscaling.x-k8s.io/v1beta1
  kind: CapacityBuffer
  metadata: {name: spare, namespace: shop, uid: u-1}
  spec:
    scalableRef: {kind: Deployment, name: web}

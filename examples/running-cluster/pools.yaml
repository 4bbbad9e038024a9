apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      expireAfter: Never
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i, m6i, r6i]}
        - {key: karpenter.k8s.aws/instance-cpu, operator: Lt, values: ["33"]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  disruption:
    consolidateAfter: 5m
    budgets:
      - nodes: "2"
      - {nodes: "0", reasons: [Drifted], schedule: 0 9 * * mon-fri, duration: 8h}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: batch}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      expireAfter: Never
      taints: [{key: batch, effect: NoSchedule}]
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 5m}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  role: KarpenterNodeRole-shop
  amiSelectorTerms: [{alias: al2023@v20260801}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: shop}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: shop}}]
status:
  subnets:
    - {id: subnet-0a, zone: eu-west-1a, zoneID: euw1-az1}
    - {id: subnet-0b, zone: eu-west-1b, zoneID: euw1-az2}
  securityGroups: [{id: sg-01}]
  amis:
    - id: ami-01
      name: amazon-eks-node-al2023-x86_64-standard-1.34-v20260801
      requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]
    - id: ami-02
      name: amazon-eks-node-al2023-arm64-standard-1.34-v20260801
      requirements: [{key: kubernetes.io/arch, operator: In, values: [arm64]}]

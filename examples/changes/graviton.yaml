# The pool `general` of ../running-cluster, moved to Graviton.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      expireAfter: Never
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c7g, m7g, r7g]}
        - {key: karpenter.k8s.aws/instance-cpu, operator: Lt, values: ["33"]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  disruption:
    consolidateAfter: 5m
    budgets:
      - nodes: "2"
      - {nodes: "0", reasons: [Drifted], schedule: 0 9 * * mon-fri, duration: 8h}

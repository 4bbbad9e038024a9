# Generated from crates/api by `UPDATE_CRDS=1 cargo test -p tenon-api crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodePool
    plural: nodepools
    singular: nodepool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.spec.nodeClassRef.name
      name: NodeClass
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.weight
      name: Weight
      priority: 1
      type: integer
    - jsonPath: .status.resources.cpu
      name: CPU
      priority: 1
      type: string
    - jsonPath: .status.resources.memory
      name: Memory
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A set of nodes that grows for pending pods and shrinks when they go.
        properties:
          spec:
            description: Which nodes may be launched, how many, and when they may be taken away.
            properties:
              disruption:
                default:
                  budgets:
                  - nodes: 10%
                  consolidateAfter: 0s
                  consolidationPolicy: WhenEmptyOrUnderutilized
                description: When nodes may be taken away by choice.
                properties:
                  budgets:
                    default:
                    - nodes: 10%
                    description: Caps on how many nodes are disrupted at once. The smallest that applies wins.
                    items:
                      properties:
                        duration:
                          description: How long it applies from each start, in hours and minutes.
                          pattern: ^([0-9]+h|[0-9]+m|[0-9]+h[0-9]+m)(0s)?$
                          type: string
                        nodes:
                          default: 10%
                          description: A count, or a percentage of the pool's nodes that is rounded up.
                          pattern: ^([0-9]+|[0-9]{1,2}%|100%)$
                          type: string
                        reasons:
                          description: The kinds of disruption that the budget applies to. Unset is all.
                          items:
                            enum:
                            - Underutilized
                            - Empty
                            - Drifted
                            type: string
                          maxItems: 50
                          type: array
                          x-kubernetes-list-type: set
                        schedule:
                          description: "When the budget starts to apply: five cron fields in UTC, or a shorthand such as @daily."
                          pattern: ^@(annually|yearly|monthly|weekly|daily|midnight|hourly)|.(\s.+){4}$
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: schedule and duration must be set together
                        rule: has(self.duration) == has(self.schedule)
                    maxItems: 50
                    type: array
                  consolidateAfter:
                    description: How long a node's pods must stay unchanged before it may be consolidated, or Never.
                    pattern: ^(Never|([0-9]+[hms])+)$
                    type: string
                  consolidationPolicy:
                    default: WhenEmptyOrUnderutilized
                    description: Which nodes consolidation may take.
                    enum:
                    - WhenEmpty
                    - WhenEmptyOrUnderutilized
                    - Balanced
                    type: string
                required:
                - consolidateAfter
                type: object
              limits:
                additionalProperties:
                  pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+\.?[0-9]*|\.[0-9]+))?$
                  x-kubernetes-int-or-string: true
                description: The most capacity that the pool's nodes may have together. The key nodes limits their number.
                type: object
              replicas:
                description: "Makes the pool static: it keeps this many nodes whatever pods there are."
                format: int64
                minimum: 0.0
                type: integer
              template:
                description: What each NodeClaim of the pool is made from.
                properties:
                  metadata:
                    description: Copied to claims and their nodes.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?)?$
                          type: string
                        maxProperties: 100
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-validations:
                        - message: "the label is restricted: kubernetes.io/hostname cannot be used, and under karpenter.sh and karpenter.k8s.aws only well-known labels can"
                          rule: self.all(key, key != 'kubernetes.io/hostname' && (!key.matches('^[^/]*(karpenter[.]sh|karpenter[.]k8s[.]aws)(/|$)') || key in ['karpenter.sh/nodepool', 'karpenter.k8s.aws/ec2nodeclass', 'karpenter.sh/capacity-type', 'karpenter.k8s.aws/capacity-reservation-id', 'karpenter.k8s.aws/capacity-reservation-interruptible', 'karpenter.k8s.aws/capacity-reservation-type', 'karpenter.k8s.aws/instance-accelerator-count', 'karpenter.k8s.aws/instance-accelerator-manufacturer', 'karpenter.k8s.aws/instance-accelerator-name', 'karpenter.k8s.aws/instance-capability-flex', 'karpenter.k8s.aws/instance-category', 'karpenter.k8s.aws/instance-cpu', 'karpenter.k8s.aws/instance-cpu-manufacturer', 'karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz', 'karpenter.k8s.aws/instance-ebs-bandwidth', 'karpenter.k8s.aws/instance-encryption-in-transit-supported', 'karpenter.k8s.aws/instance-family', 'karpenter.k8s.aws/instance-generation', 'karpenter.k8s.aws/instance-gpu-count', 'karpenter.k8s.aws/instance-gpu-manufacturer', 'karpenter.k8s.aws/instance-gpu-memory', 'karpenter.k8s.aws/instance-gpu-name', 'karpenter.k8s.aws/instance-hypervisor', 'karpenter.k8s.aws/instance-local-nvme', 'karpenter.k8s.aws/instance-memory', 'karpenter.k8s.aws/instance-network-bandwidth', 'karpenter.k8s.aws/instance-size', 'karpenter.k8s.aws/instance-tenancy', 'karpenter.k8s.aws/placement-group-id', 'karpenter.k8s.aws/placement-group-partition']))
                        - message: "the label karpenter.sh/nodepool is restricted: it always holds the pool's name"
                          rule: "!('karpenter.sh/nodepool' in self)"
                    type: object
                  spec:
                    properties:
                      expireAfter:
                        default: 720h
                        description: The age at which a node is replaced, or Never.
                        pattern: ^(Never|([0-9]+[hms])+)$
                        type: string
                      nodeClassRef:
                        description: The node class that says how the instance is launched.
                        properties:
                          group:
                            description: The API group with no version, such as karpenter.k8s.aws.
                            pattern: ^[^/]+$
                            type: string
                          kind:
                            minLength: 1
                            type: string
                          name:
                            minLength: 1
                            type: string
                        required:
                        - group
                        - kind
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: the group and kind of a pool's node class cannot change
                          rule: oldSelf.group == self.group && oldSelf.kind == self.kind
                      requirements:
                        description: Conditions that every node meets. Pods narrow them further.
                        items:
                          description: A condition on one label of the node.
                          properties:
                            key:
                              maxLength: 316
                              pattern: ^([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*/)?[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$
                              type: string
                              x-kubernetes-validations:
                              - message: "the label is restricted: kubernetes.io/hostname cannot be used, and under karpenter.sh and karpenter.k8s.aws only well-known labels can"
                                rule: self != 'kubernetes.io/hostname' && (!self.matches('^[^/]*(karpenter[.]sh|karpenter[.]k8s[.]aws)(/|$)') || self in ['karpenter.sh/nodepool', 'karpenter.k8s.aws/ec2nodeclass', 'karpenter.sh/capacity-type', 'karpenter.k8s.aws/capacity-reservation-id', 'karpenter.k8s.aws/capacity-reservation-interruptible', 'karpenter.k8s.aws/capacity-reservation-type', 'karpenter.k8s.aws/instance-accelerator-count', 'karpenter.k8s.aws/instance-accelerator-manufacturer', 'karpenter.k8s.aws/instance-accelerator-name', 'karpenter.k8s.aws/instance-capability-flex', 'karpenter.k8s.aws/instance-category', 'karpenter.k8s.aws/instance-cpu', 'karpenter.k8s.aws/instance-cpu-manufacturer', 'karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz', 'karpenter.k8s.aws/instance-ebs-bandwidth', 'karpenter.k8s.aws/instance-encryption-in-transit-supported', 'karpenter.k8s.aws/instance-family', 'karpenter.k8s.aws/instance-generation', 'karpenter.k8s.aws/instance-gpu-count', 'karpenter.k8s.aws/instance-gpu-manufacturer', 'karpenter.k8s.aws/instance-gpu-memory', 'karpenter.k8s.aws/instance-gpu-name', 'karpenter.k8s.aws/instance-hypervisor', 'karpenter.k8s.aws/instance-local-nvme', 'karpenter.k8s.aws/instance-memory', 'karpenter.k8s.aws/instance-network-bandwidth', 'karpenter.k8s.aws/instance-size', 'karpenter.k8s.aws/instance-tenancy', 'karpenter.k8s.aws/placement-group-id', 'karpenter.k8s.aws/placement-group-partition'])
                            minValues:
                              description: The fewest distinct values that a launch must be able to choose from.
                              format: int64
                              maximum: 50.0
                              minimum: 1.0
                              type: integer
                            operator:
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              - Gte
                              - Lte
                              type: string
                            values:
                              description: A list for In and NotIn, and one whole number for a comparison.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In needs at least one value
                            rule: self.operator != 'In' || has(self.values) && self.values.size() > 0
                          - message: "a comparison needs exactly one value: a whole number, zero or more"
                            rule: "!(self.operator in ['Gt', 'Lt', 'Gte', 'Lte']) || has(self.values) && self.values.size() == 1 && int(self.values[0]) >= 0"
                          - message: minValues cannot be more than the number of values
                            rule: self.operator != 'In' || !has(self.minValues) || has(self.values) && self.minValues <= self.values.size()
                        maxItems: 100
                        type: array
                        x-kubernetes-validations:
                        - message: "the label karpenter.sh/nodepool is restricted: it always holds the pool's name"
                          rule: self.all(one, one.key != 'karpenter.sh/nodepool')
                      startupTaints:
                        description: Taints that something else removes once a node is prepared. Pods need not tolerate them.
                        items:
                          properties:
                            effect:
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              pattern: ^([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*/)?[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$
                              type: string
                            timeAdded:
                              format: date-time
                              type: string
                            value:
                              pattern: ^([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*/)?[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        type: array
                      taints:
                        description: Only pods that tolerate these get nodes from the pool.
                        items:
                          properties:
                            effect:
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              pattern: ^([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*/)?[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$
                              type: string
                            timeAdded:
                              format: date-time
                              type: string
                            value:
                              pattern: ^([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*/)?[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        type: array
                      terminationGracePeriod:
                        description: How long a drain may take before the remaining pods are deleted. Unset is no limit.
                        pattern: ^([0-9]+[hms])+$
                        type: string
                    required:
                    - nodeClassRef
                    - requirements
                    type: object
                required:
                - spec
                type: object
              weight:
                description: Pools with a higher weight are tried first. Unset ranks lowest.
                format: int32
                maximum: 100.0
                minimum: 1.0
                type: integer
            required:
            - template
            type: object
            x-kubernetes-validations:
            - message: replicas cannot be added to or removed from a pool
              rule: has(oldSelf.replicas) == has(self.replicas)
            - message: a pool with replicas cannot have a weight
              rule: "!(has(self.replicas) && has(self.weight))"
            - message: a pool with replicas can have no limits but nodes
              rule: "!(has(self.replicas) && has(self.limits)) || self.limits.all(name, name == 'nodes')"
          status:
            description: What the pool holds, and whether it can launch.
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      maxLength: 1024
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      pattern: ^([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*/)?[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodeClassObservedGeneration:
                description: The generation of the node class that the conditions describe.
                format: int64
                type: integer
              nodes:
                default: 0
                description: How many nodes the pool has.
                format: int64
                type: integer
              resources:
                additionalProperties:
                  pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+\.?[0-9]*|\.[0-9]+))?$
                  x-kubernetes-int-or-string: true
                description: The capacity of the pool's nodes, added up.
                type: object
            type: object
        required:
        - spec
        title: NodePool
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.nodes
      status: {}

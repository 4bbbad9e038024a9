# Generated from crates/api by `UPDATE_CRDS=1 cargo test -p tenon-api crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeclaims.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodeClaim
    plural: nodeclaims
    singular: nodeclaim
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.node\.kubernetes\.io/instance-type
      name: Type
      type: string
    - jsonPath: .metadata.labels.karpenter\.sh/capacity-type
      name: Capacity
      type: string
    - jsonPath: .metadata.labels.topology\.kubernetes\.io/zone
      name: Zone
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.imageID
      name: ImageID
      priority: 1
      type: string
    - jsonPath: .status.providerID
      name: ID
      priority: 1
      type: string
    - jsonPath: .metadata.labels.karpenter\.sh/nodepool
      name: NodePool
      priority: 1
      type: string
    - jsonPath: .spec.nodeClassRef.name
      name: NodeClass
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: The request for one node, and the record of what became of it.
        properties:
          spec:
            description: What the node must be. It cannot change after the claim is created.
            properties:
              expireAfter:
                default: 720h
                description: The age at which the node is replaced, or Never.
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
              requirements:
                description: Conditions that the node meets. The launch chooses among the instance types and zones that they leave.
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
              resources:
                properties:
                  requests:
                    additionalProperties:
                      pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+\.?[0-9]*|\.[0-9]+))?$
                      x-kubernetes-int-or-string: true
                    description: The room that the node must have, for the pods planned for it and for DaemonSets.
                    type: object
                type: object
              startupTaints:
                description: Put on the node, which is not initialized until something else has removed them.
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
                description: Put on the node.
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
            x-kubernetes-validations:
            - message: a claim's spec cannot change
              rule: oldSelf == self
          status:
            description: The instance and node that the claim got, and how far they have come.
            properties:
              allocatable:
                additionalProperties:
                  pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+\.?[0-9]*|\.[0-9]+))?$
                  x-kubernetes-int-or-string: true
                description: The part of them that pods can use, as predicted at launch.
                type: object
              capacity:
                additionalProperties:
                  pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+\.?[0-9]*|\.[0-9]+))?$
                  x-kubernetes-int-or-string: true
                description: The node's resources, as predicted at launch.
                type: object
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
                      pattern: ^([A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?)?$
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
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              imageID:
                description: The image that the instance was launched from.
                type: string
              lastPodEventTime:
                description: When a pod last came to the node or left it.
                format: date-time
                type: string
              nodeName:
                type: string
              providerID:
                description: Identifies the instance, as the Node's field of this name does.
                type: string
            type: object
        required:
        - spec
        title: NodeClaim
        type: object
    served: true
    storage: true
    subresources:
      status: {}

# Generated from crates/api by `UPDATE_CRDS=1 cargo test -p tenon-api crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeoverlays.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodeOverlay
    plural: nodeoverlays
    shortNames:
    - overlays
    singular: nodeoverlay
  scope: Cluster
  versions:
  - additionalPrinterColumns:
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
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Other prices or extra resources for some instance types, which plans then count on.
        properties:
          spec:
            description: Which offerings the overlay selects, and what it says about them.
            properties:
              capacity:
                additionalProperties:
                  pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+\.?[0-9]*|\.[0-9]+))?$
                  x-kubernetes-int-or-string: true
                description: Extended resources that the nodes have.
                type: object
                x-kubernetes-validations:
                - message: an overlay cannot set cpu, memory, ephemeral-storage or pods
                  rule: "!['cpu', 'memory', 'ephemeral-storage', 'pods'].exists(name, name in self)"
              price:
                description: Dollars an hour, in place of the offering's own price.
                pattern: ^[0-9]+(\.[0-9]+)?$
                type: string
              priceAdjustment:
                description: "A change to the price, with its sign: dollars an hour such as -0.5, or a percentage such as +10%."
                pattern: ^([+-][0-9]*\.?[0-9]+|\+[0-9]*\.?[0-9]+%|-[0-9]{1,2}(\.[0-9]+)?%|-100%)$
                type: string
              requirements:
                description: Conditions on the labels of an offering, and on the labels in its pool's template. An empty list selects all.
                items:
                  description: A condition on one label.
                  properties:
                    key:
                      maxLength: 316
                      pattern: ^([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*/)?[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: "the label is restricted: an overlay cannot select by hostname, tenancy, reservation or placement group, and under karpenter.sh and karpenter.k8s.aws only by well-known labels"
                        rule: self != 'kubernetes.io/hostname' && (!self.matches('^[^/]*(karpenter[.]sh|karpenter[.]k8s[.]aws)(/|$)') || self in ['karpenter.sh/nodepool', 'karpenter.k8s.aws/ec2nodeclass', 'karpenter.sh/capacity-type', 'karpenter.k8s.aws/instance-accelerator-count', 'karpenter.k8s.aws/instance-accelerator-manufacturer', 'karpenter.k8s.aws/instance-accelerator-name', 'karpenter.k8s.aws/instance-capability-flex', 'karpenter.k8s.aws/instance-category', 'karpenter.k8s.aws/instance-cpu', 'karpenter.k8s.aws/instance-cpu-manufacturer', 'karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz', 'karpenter.k8s.aws/instance-ebs-bandwidth', 'karpenter.k8s.aws/instance-encryption-in-transit-supported', 'karpenter.k8s.aws/instance-family', 'karpenter.k8s.aws/instance-generation', 'karpenter.k8s.aws/instance-gpu-count', 'karpenter.k8s.aws/instance-gpu-manufacturer', 'karpenter.k8s.aws/instance-gpu-memory', 'karpenter.k8s.aws/instance-gpu-name', 'karpenter.k8s.aws/instance-hypervisor', 'karpenter.k8s.aws/instance-local-nvme', 'karpenter.k8s.aws/instance-memory', 'karpenter.k8s.aws/instance-network-bandwidth', 'karpenter.k8s.aws/instance-size'])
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
                      x-kubernetes-list-type: atomic
                  required:
                  - key
                  - operator
                  type: object
                  x-kubernetes-validations:
                  - message: In needs at least one value
                    rule: self.operator != 'In' || has(self.values) && self.values.size() > 0
                  - message: "a comparison needs exactly one value: a whole number, zero or more"
                    rule: "!(self.operator in ['Gt', 'Lt', 'Gte', 'Lte']) || has(self.values) && self.values.size() == 1 && int(self.values[0]) >= 0"
                  - message: NotIn needs at least one value
                    rule: self.operator != 'NotIn' || has(self.values) && self.values.size() > 0
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              weight:
                description: Where overlays set the same thing, the highest weight wins. Unset ranks lowest.
                format: int32
                maximum: 10000.0
                minimum: 1.0
                type: integer
            required:
            - requirements
            type: object
            x-kubernetes-validations:
            - message: price and priceAdjustment cannot be set together
              rule: "!(has(self.price) && has(self.priceAdjustment))"
          status:
            description: Whether the overlay is applied.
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
            type: object
        required:
        - spec
        title: NodeOverlay
        type: object
    served: true
    storage: true
    subresources:
      status: {}

# Generated from crates/api by `UPDATE_CRDS=1 cargo test -p tenon-api crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capacitybuffers.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  names:
    categories:
    - autoscaling
    kind: CapacityBuffer
    plural: capacitybuffers
    shortNames:
    - cb
    singular: capacitybuffer
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.provisioningStrategy
      name: Strategy
      type: string
    - jsonPath: .status.podTemplateRef.name
      name: PodTemplate
      type: string
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.conditions[*].type
      name: ConditionsType
      type: string
    - jsonPath: .status.conditions[*].status
      name: ConditionsStatus
      type: string
    - jsonPath: .status.conditions[*].reason
      name: ConditionsReason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Spare room in the cluster, described as pods that are planned for and never created.
        properties:
          spec:
            description: What the spare room is for, and how much of it to keep.
            properties:
              limits:
                additionalProperties:
                  pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+\.?[0-9]*|\.[0-9]+))?$
                  x-kubernetes-int-or-string: true
                description: The most that the pods may request together. With no replicas or percentage, there are as many as this allows.
                type: object
              percentage:
                description: How many pods to keep room for, as a share of the workload's replicas that is rounded up.
                format: int32
                minimum: 0.0
                type: integer
              podTemplateRef:
                description: The PodTemplate that the pods are made from.
                properties:
                  name:
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              provisioningStrategy:
                default: buffer.x-k8s.io/active-capacity
                description: How the room is kept.
                type: string
              replicas:
                description: How many pods to keep room for. With a percentage too, the larger count holds.
                format: int32
                minimum: 0.0
                type: integer
              scalableRef:
                description: The workload whose template the pods are made from.
                properties:
                  apiGroup:
                    description: Unset means apps.
                    type: string
                  kind:
                    minLength: 1
                    type: string
                  name:
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
            type: object
            x-kubernetes-validations:
            - message: podTemplateRef and scalableRef cannot be set together
              rule: "!(has(self.scalableRef) && has(self.podTemplateRef))"
            - message: podTemplateRef needs replicas or limits
              rule: has(self.replicas) || has(self.limits) || !has(self.podTemplateRef)
          status:
            description: What the buffer comes to, and whether the room is there.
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
              podTemplateGeneration:
                description: The generation of that PodTemplate.
                format: int64
                type: integer
              podTemplateRef:
                description: The PodTemplate that was read.
                properties:
                  name:
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              provisioningStrategy:
                description: The strategy in the spec, when that was last read.
                type: string
              replicas:
                description: How many pods it keeps room for.
                format: int32
                type: integer
            type: object
        required:
        - spec
        title: CapacityBuffer
        type: object
    served: true
    storage: true
    subresources:
      status: {}

# Generated from crates/api by `UPDATE_CRDS=1 cargo test -p tenon-api crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ec2nodeclasses.karpenter.k8s.aws
spec:
  group: karpenter.k8s.aws
  names:
    categories:
    - karpenter
    kind: EC2NodeClass
    plural: ec2nodeclasses
    shortNames:
    - ec2nc
    - ec2ncs
    singular: ec2nodeclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.role
      name: Role
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: The AWS side of the nodes that pools launch.
        properties:
          spec:
            description: "How instances are launched: their network, image, identity, disks and kubelet settings."
            properties:
              amiFamily:
                description: Decides the form of the user data and the default disks. An alias implies it.
                enum:
                - AL2
                - AL2023
                - Bottlerocket
                - Custom
                - Windows2019
                - Windows2022
                - Windows2025
                type: string
              amiSelectorTerms:
                description: The images to choose from. An instance gets the newest one that suits its type.
                items:
                  description: Matches the images that have all its fields.
                  properties:
                    alias:
                      description: A family of EKS images and a release, such as al2023@v20260801 or al2023@latest.
                      maxLength: 30
                      type: string
                      x-kubernetes-validations:
                      - message: an alias is al2, al2023, bottlerocket, windows2019, windows2022 or windows2025, then @ and a version or latest
                        rule: self.matches('^(al2|al2023|bottlerocket|windows20(19|22|25))@.+$')
                      - message: the version of a Windows alias must be latest
                        rule: "!self.startsWith('windows') || self.matches('^[^@]*@latest(@|$)')"
                    id:
                      pattern: ami-[0-9a-z]+
                      type: string
                    name:
                      description: The image's name, in which * matches anything.
                      type: string
                    owner:
                      description: An account's id, self or amazon. A term with a name and no owner searches self and amazon.
                      type: string
                    ssmParameter:
                      description: An SSM parameter whose value is an image's id.
                      type: string
                    tags:
                      additionalProperties:
                        minLength: 1
                        type: string
                      description: Tags that must all be present. The value * matches any.
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag's key cannot be empty
                        rule: "!('' in self)"
                  type: object
                  x-kubernetes-validations:
                  - message: a term needs alias, id, name, tags or ssmParameter
                    rule: has(self.alias) || has(self.id) || has(self.name) || has(self.tags) || has(self.ssmParameter)
                  - message: a term cannot have both alias and id
                    rule: "!has(self.alias) || !has(self.id)"
                  - message: a term with alias or id cannot also have name, owner or tags
                    rule: "!(has(self.alias) || has(self.id)) || !(has(self.name) || has(self.owner) || has(self.tags))"
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: a term with an alias must be the only term
                  rule: self.size() == 1 || self.all(term, !has(term.alias))
              associatePublicIPAddress:
                description: Whether instances get a public address. When unset, the subnet decides.
                type: boolean
              blockDeviceMappings:
                description: The instance's disks, in place of the family's defaults.
                items:
                  description: One disk of an instance.
                  properties:
                    deviceName:
                      description: Such as /dev/xvda.
                      type: string
                    ebs:
                      description: The EBS volume that is created with the instance.
                      properties:
                        deleteOnTermination:
                          type: boolean
                        encrypted:
                          type: boolean
                        iops:
                          description: Provisioned operations a second.
                          format: int64
                          type: integer
                        kmsKeyID:
                          description: "The KMS key to encrypt with: its id, alias or ARN."
                          type: string
                        snapshotID:
                          description: The snapshot that the volume starts from.
                          type: string
                        throughput:
                          description: Provisioned MiB a second.
                          format: int64
                          type: integer
                        volumeInitializationRate:
                          description: How many MiB a second are loaded from the snapshot.
                          format: int32
                          maximum: 300.0
                          minimum: 100.0
                          type: integer
                        volumeSize:
                          description: A whole number of Gi, G, Ti or T.
                          pattern: ^(([1-9][0-9]{0,3}|([1-4][0-9]|5[0-8])[0-9]{3}|59000)Gi|([1-9][0-9]{0,3}|([1-5][0-9]|6[0-3])[0-9]{3}|64000)G|([1-9]|[1-4][0-9]|5[0-8])Ti|([1-9]|[1-5][0-9]|6[0-4])T)$
                          type: string
                        volumeType:
                          enum:
                          - gp2
                          - gp3
                          - io1
                          - io2
                          - sc1
                          - st1
                          - standard
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: a volume needs volumeSize or snapshotID
                        rule: has(self.volumeSize) || has(self.snapshotID)
                      - message: volumeInitializationRate needs snapshotID
                        rule: "!has(self.volumeInitializationRate) || has(self.snapshotID) && self.snapshotID.size() > 0"
                    rootVolume:
                      description: Whether this disk holds the kubelet's folder, and so the node's ephemeral storage.
                      type: boolean
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-validations:
                - message: at most one mapping can be the rootVolume
                  rule: self.filter(disk, has(disk.rootVolume) && disk.rootVolume).size() < 2
              capacityReservationSelectorTerms:
                description: The capacity reservations that instances may use.
                items:
                  description: Matches the capacity reservations that have all its fields.
                  properties:
                    id:
                      pattern: ^cr-[0-9a-z]+$
                      type: string
                    instanceMatchCriteria:
                      enum:
                      - open
                      - targeted
                      type: string
                    ownerID:
                      description: The account that holds the reservation.
                      pattern: ^[0-9]{12}$
                      type: string
                    tags:
                      additionalProperties:
                        minLength: 1
                        type: string
                      description: Tags that must all be present. The value * matches any.
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag's key cannot be empty
                        rule: "!('' in self)"
                  type: object
                  x-kubernetes-validations:
                  - message: a term needs tags, id or instanceMatchCriteria
                    rule: has(self.tags) || has(self.id) || has(self.instanceMatchCriteria)
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: a term with id cannot also have tags or ownerID or instanceMatchCriteria
                  rule: self.size() == 0 || self.exists(term, !has(term.id) || !(has(term.tags) || has(term.ownerID) || has(term.instanceMatchCriteria)))
              connectionTracking:
                description: The seconds for which security groups remember an idle connection.
                properties:
                  tcpEstablishedTimeout:
                    format: int32
                    maximum: 432000.0
                    minimum: 60.0
                    type: integer
                  udpStreamTimeout:
                    format: int32
                    maximum: 180.0
                    minimum: 60.0
                    type: integer
                  udpTimeout:
                    format: int32
                    maximum: 60.0
                    minimum: 30.0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: set at least one timeout
                  rule: has(self.tcpEstablishedTimeout) || has(self.udpStreamTimeout) || has(self.udpTimeout)
              context:
                description: Handed to CreateFleet unchanged.
                type: string
              cpuOptions:
                description: Processor features of the instance.
                properties:
                  nestedVirtualization:
                    description: Whether the instance can run virtual machines of its own.
                    enum:
                    - enabled
                    - disabled
                    type: string
                type: object
              detailedMonitoring:
                description: Whether CloudWatch samples the instance every minute.
                type: boolean
              instanceProfile:
                description: An instance profile that you manage, in place of a role.
                minLength: 1
                type: string
              instanceStorePolicy:
                description: RAID0 joins the instance's local disks into the node's ephemeral storage.
                enum:
                - RAID0
                type: string
              ipPrefixCount:
                description: How many address prefixes the primary network interface starts with.
                format: int32
                minimum: 0.0
                type: integer
              kubelet:
                description: Settings for the kubelet. Several also change how much of a node is planned as free for pods.
                properties:
                  clusterDNS:
                    description: The addresses of the DNS servers that pods use.
                    items:
                      type: string
                    type: array
                  cpuCFSQuota:
                    description: Whether containers are throttled at their CPU limits.
                    type: boolean
                  evictionHard:
                    additionalProperties:
                      pattern: ^(([0-9]{1,2}(\.[0-9]{1,2})?|100(\.00?)?)%|[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+\.?[0-9]*|\.[0-9]+))?)?$
                      type: string
                    description: For each signal, the quantity or percentage below which pods are evicted at once.
                    type: object
                    x-kubernetes-validations:
                    - message: the keys may be memory.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree, pid.available
                      rule: self.all(key, key in ['memory.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree', 'pid.available'])
                  evictionMaxPodGracePeriod:
                    description: The most seconds that a pod gets to stop in a soft eviction.
                    format: int32
                    type: integer
                  evictionSoft:
                    additionalProperties:
                      pattern: ^(([0-9]{1,2}(\.[0-9]{1,2})?|100(\.00?)?)%|[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+\.?[0-9]*|\.[0-9]+))?)?$
                      type: string
                    description: For each signal, the quantity or percentage below which pods are evicted after a grace period.
                    type: object
                    x-kubernetes-validations:
                    - message: the keys may be memory.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree, pid.available
                      rule: self.all(key, key in ['memory.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree', 'pid.available'])
                  evictionSoftGracePeriod:
                    additionalProperties:
                      type: string
                    description: For each signal of evictionSoft, how long it may stay below its threshold.
                    type: object
                    x-kubernetes-validations:
                    - message: the keys may be memory.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree, pid.available
                      rule: self.all(key, key in ['memory.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree', 'pid.available'])
                  imageGCHighThresholdPercent:
                    description: The disk usage at which unused images start to be removed.
                    format: int32
                    maximum: 100.0
                    minimum: 0.0
                    type: integer
                  imageGCLowThresholdPercent:
                    description: The disk usage at which their removal stops.
                    format: int32
                    maximum: 100.0
                    minimum: 0.0
                    type: integer
                  kubeReserved:
                    additionalProperties:
                      pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+\.?[0-9]*|\.[0-9]+))?$
                      type: string
                    description: Resources kept back for the kubelet and the container runtime.
                    type: object
                    x-kubernetes-validations:
                    - message: the keys may be cpu, memory, ephemeral-storage, pid
                      rule: self.all(key, key in ['cpu', 'memory', 'ephemeral-storage', 'pid'])
                  maxPods:
                    description: The most pods on a node, in place of the number that its network interfaces allow.
                    format: int32
                    minimum: 0.0
                    type: integer
                  podsPerCore:
                    description: The most pods for each vCPU. Zero is no limit.
                    format: int32
                    minimum: 0.0
                    type: integer
                  systemReserved:
                    additionalProperties:
                      pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+\.?[0-9]*|\.[0-9]+))?$
                      type: string
                    description: Resources kept back for the operating system.
                    type: object
                    x-kubernetes-validations:
                    - message: the keys may be cpu, memory, ephemeral-storage, pid
                      rule: self.all(key, key in ['cpu', 'memory', 'ephemeral-storage', 'pid'])
                type: object
                x-kubernetes-validations:
                - message: imageGCLowThresholdPercent must be below imageGCHighThresholdPercent
                  rule: "!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent) || self.imageGCLowThresholdPercent < self.imageGCHighThresholdPercent"
                - message: every signal in evictionSoft must also be in evictionSoftGracePeriod
                  rule: "!has(self.evictionSoft) || self.evictionSoft.all(signal, has(self.evictionSoftGracePeriod) && signal in self.evictionSoftGracePeriod)"
                - message: every signal in evictionSoftGracePeriod must also be in evictionSoft
                  rule: "!has(self.evictionSoftGracePeriod) || self.evictionSoftGracePeriod.all(signal, has(self.evictionSoft) && signal in self.evictionSoft)"
              metadataOptions:
                default:
                  httpEndpoint: enabled
                  httpProtocolIPv6: disabled
                  httpPutResponseHopLimit: 1
                  httpTokens: required
                description: Access to the instance metadata service. The defaults keep it from pods that are off the host's network.
                properties:
                  httpEndpoint:
                    default: enabled
                    enum:
                    - enabled
                    - disabled
                    type: string
                  httpProtocolIPv6:
                    default: disabled
                    enum:
                    - enabled
                    - disabled
                    type: string
                  httpPutResponseHopLimit:
                    default: 1
                    description: How many network hops a session token may travel.
                    format: int64
                    maximum: 64.0
                    minimum: 1.0
                    type: integer
                  httpTokens:
                    default: required
                    description: Whether requests need a session token (IMDSv2).
                    enum:
                    - required
                    - optional
                    type: string
                type: object
              networkInterfaces:
                description: The interfaces that an instance starts with.
                items:
                  description: One network interface of an instance.
                  properties:
                    deviceIndex:
                      format: int32
                      minimum: 0.0
                      type: integer
                    interfaceType:
                      enum:
                      - interface
                      - efa-only
                      type: string
                    networkCardIndex:
                      format: int32
                      minimum: 0.0
                      type: integer
                  required:
                  - deviceIndex
                  - interfaceType
                  - networkCardIndex
                  type: object
                maxItems: 150
                type: array
                x-kubernetes-validations:
                - message: device 0 of network card 0 must be listed, with the type interface
                  rule: self.size() == 0 || self.exists(a, a.networkCardIndex == 0 && a.deviceIndex == 0 && a.interfaceType == 'interface')
                - message: two interfaces have the same networkCardIndex and deviceIndex
                  rule: self.all(a, self.exists_one(b, b.networkCardIndex == a.networkCardIndex && b.deviceIndex == a.deviceIndex))
                - message: a network card can have only one efa-only interface
                  rule: self.all(a, a.interfaceType != 'efa-only' || self.exists_one(b, b.networkCardIndex == a.networkCardIndex && b.interfaceType == 'efa-only'))
              placementGroupSelector:
                description: The placement group to launch in.
                properties:
                  id:
                    pattern: ^pg-[0-9a-z]+$
                    type: string
                  name:
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of name and id
                  rule: has(self.name) != has(self.id)
              role:
                description: The IAM role of the nodes, for which the controller keeps an instance profile.
                minLength: 1
                type: string
              securityGroupSelectorTerms:
                description: "The security groups that every instance joins: all that match any term."
                items:
                  description: Matches the security groups that have all its fields.
                  properties:
                    id:
                      pattern: sg-[0-9a-z]+
                      type: string
                    name:
                      description: The group's own name, which may differ from its Name tag.
                      type: string
                    tags:
                      additionalProperties:
                        minLength: 1
                        type: string
                      description: Tags that must all be present. The value * matches any.
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag's key cannot be empty
                        rule: "!('' in self)"
                  type: object
                  x-kubernetes-validations:
                  - message: a term needs tags, id or name
                    rule: has(self.tags) || has(self.id) || has(self.name)
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: a term with id cannot also have tags or name
                  rule: self.size() == 0 || self.exists(term, !has(term.id) || !(has(term.tags) || has(term.name)))
                - message: a term with name cannot also have tags or id
                  rule: self.size() == 0 || self.exists(term, !has(term.name) || !(has(term.tags) || has(term.id)))
              subnetSelectorTerms:
                description: "The subnets to launch in: all that match any term."
                items:
                  description: Matches the subnets that have all its fields.
                  properties:
                    id:
                      pattern: subnet-[0-9a-z]+
                      type: string
                    tags:
                      additionalProperties:
                        minLength: 1
                        type: string
                      description: Tags that must all be present. The value * matches any.
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag's key cannot be empty
                        rule: "!('' in self)"
                  type: object
                  x-kubernetes-validations:
                  - message: a term needs tags or id
                    rule: has(self.tags) || has(self.id)
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: a term with id cannot also have tags
                  rule: self.size() == 0 || self.exists(term, !has(term.id) || !(has(term.tags)))
              tags:
                additionalProperties:
                  type: string
                description: Put on instances and on the AWS resources made for them.
                type: object
                x-kubernetes-validations:
                - message: a tag's key cannot be empty
                  rule: "!('' in self)"
                - message: "the controller sets these tags itself: eks:eks-cluster-name, karpenter.sh/nodepool, karpenter.sh/nodeclaim, karpenter.k8s.aws/ec2nodeclass"
                  rule: "['eks:eks-cluster-name', 'karpenter.sh/nodepool', 'karpenter.sh/nodeclaim', 'karpenter.k8s.aws/ec2nodeclass'].all(key, !(key in self))"
                - message: the controller sets the kubernetes.io/cluster tag itself
                  rule: "!self.exists(key, key.startsWith('kubernetes.io/cluster'))"
              userData:
                description: Merged with the generated bootstrap data. The Custom family uses it as it is.
                type: string
            required:
            - amiSelectorTerms
            - securityGroupSelectorTerms
            - subnetSelectorTerms
            type: object
            x-kubernetes-validations:
            - message: set exactly one of role and instanceProfile
              rule: has(self.role) != has(self.instanceProfile)
            - message: amiFamily is required unless amiSelectorTerms has an alias
              rule: has(self.amiFamily) || self.amiSelectorTerms.exists(term, has(term.alias))
            - message: amiFamily must be Custom or the family of the alias in amiSelectorTerms
              rule: "!has(self.amiFamily) || self.amiFamily == 'Custom' || self.amiSelectorTerms.all(term, !has(term.alias) || term.alias.startsWith(self.amiFamily.lowerAscii() + '@'))"
          status:
            description: What the selectors match in AWS, and whether instances can be launched.
            properties:
              amis:
                items:
                  properties:
                    deprecated:
                      type: boolean
                    id:
                      type: string
                    name:
                      type: string
                    requirements:
                      description: The instance types that the image suits, as conditions on their labels.
                      items:
                        properties:
                          key:
                            type: string
                          operator:
                            type: string
                          values:
                            items:
                              type: string
                            type: array
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                  required:
                  - id
                  - requirements
                  type: object
                type: array
              capacityReservations:
                items:
                  properties:
                    availabilityZone:
                      type: string
                    endTime:
                      format: date-time
                      type: string
                    id:
                      pattern: ^cr-[0-9a-z]+$
                      type: string
                    instanceMatchCriteria:
                      enum:
                      - open
                      - targeted
                      type: string
                    instanceType:
                      type: string
                    interruptible:
                      type: boolean
                    ownerID:
                      pattern: ^[0-9]{12}$
                      type: string
                    reservationType:
                      default: default
                      enum:
                      - default
                      - capacity-block
                      type: string
                    state:
                      default: active
                      enum:
                      - active
                      - expiring
                      type: string
                  required:
                  - availabilityZone
                  - id
                  - instanceMatchCriteria
                  - instanceType
                  - ownerID
                  type: object
                type: array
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
              instanceProfile:
                description: The profile that new instances get.
                type: string
              securityGroups:
                items:
                  properties:
                    id:
                      type: string
                    name:
                      type: string
                  required:
                  - id
                  type: object
                type: array
              subnets:
                description: Those with the most free addresses come first.
                items:
                  properties:
                    id:
                      type: string
                    zone:
                      type: string
                    zoneID:
                      type: string
                  required:
                  - id
                  - zone
                  type: object
                type: array
            type: object
        title: EC2NodeClass
        type: object
    served: true
    storage: true
    subresources:
      status: {}

# Each case is a merge patch, applied at a path of the valid object. A refused one comes with part of its error.
- kind: NodePool
  at: spec
  accepted:
    - {weight: 1}
    - {weight: 100}
    - {limits: {cpu: 1000, memory: 1.5Ti, nodes: "10", nvidia.com/gpu: "1e3"}}
    - {replicas: 0}
    - {replicas: 3, limits: {nodes: 5}}
    - {replicas: 3, limits: {}}
  refused:
    - [{template: null}, "spec.template: the field is required"]
    - [{weight: 0}, spec.weight]
    - [{weight: 101}, spec.weight]
    - [{wieght: 1}, "spec.wieght: unknown field"]
    - [{limits: {cpu: 10 cores}}, spec.limits.cpu]
    - [{limits: {memory: 1GB}}, spec.limits.memory]
    - [{limits: {cpu: 0.5}}, spec.limits.cpu]
    - [{replicas: -1}, spec.replicas]
    - [{replicas: 1, weight: 1}, cannot have a weight]
    - [{replicas: 1, limits: {nodes: 1, cpu: 1}}, no limits but nodes]
- kind: NodePool
  at: spec.disruption
  accepted:
    - {consolidateAfter: Never, consolidationPolicy: WhenEmpty}
    - {consolidateAfter: 1h30m5s, consolidationPolicy: Balanced}
    - {consolidateAfter: 0s, budgets: []}
    - {consolidateAfter: 0s, budgets: [{nodes: "0"}, {nodes: 100%}, {nodes: "250"}, {reasons: [Empty, Drifted]}]}
    - {consolidateAfter: 0s, budgets: [{schedule: "0 9 * * mon-fri", duration: 8h}]}
    - {consolidateAfter: 0s, budgets: [{schedule: "@daily", duration: 1h30m0s}, {schedule: "@hourly", duration: 5m}]}
  refused:
    - [{consolidationPolicy: WhenEmpty}, "consolidateAfter: the field is required"]
    - [{consolidateAfter: 1d}, disruption.consolidateAfter]
    - [{consolidateAfter: never}, disruption.consolidateAfter]
    - [{consolidateAfter: 1.5h}, disruption.consolidateAfter]
    - [{consolidateAfter: 0s, consolidationPolicy: WhenUnderutilized}, disruption.consolidationPolicy]
    - [{consolidateAfter: 0s, budgets: [{nodes: 101%}]}, "budgets[0].nodes"]
    - [{consolidateAfter: 0s, budgets: [{nodes: "-1"}]}, "budgets[0].nodes"]
    - [{consolidateAfter: 0s, budgets: [{nodes: 5}]}, inside quotes]
    - [{consolidateAfter: 0s, budgets: [{reasons: [Expired]}]}, "budgets[0].reasons[0]"]
    - [{consolidateAfter: 0s, budgets: [{reasons: [Empty, Empty]}]}, "budgets[0].reasons"]
    - [{consolidateAfter: 0s, budgets: [{schedule: "@daily"}]}, set together]
    - [{consolidateAfter: 0s, budgets: [{duration: 1h}]}, set together]
    - [{consolidateAfter: 0s, budgets: [{schedule: "* * * *", duration: 1h}]}, "budgets[0].schedule"]
    - [{consolidateAfter: 0s, budgets: [{schedule: "@reboot", duration: 1h}]}, "budgets[0].schedule"]
    - [{consolidateAfter: 0s, budgets: [{schedule: "@daily", duration: 30s}]}, "budgets[0].duration"]
    - [{consolidateAfter: 0s, budgets: [{schedule: "@daily", duration: 5m1h}]}, "budgets[0].duration"]
- kind: NodePool
  at: spec.template.metadata
  accepted:
    - {labels: {team: a, empty: "", node-role.kubernetes.io/worker: "true"}, annotations: {any: "thing at all"}}
    - {labels: {karpenter.sh/capacity-type: spot, karpenter.k8s.aws/instance-family: m5}}
    - {labels: {karpenter.k8s.aws/ec2nodeclass: x}}
  refused:
    - [{labels: {team: two words}}, labels.team]
    - [{labels: {team: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}}, labels.team]
    - [{labels: {kubernetes.io/hostname: a}}, restricted]
    - [{labels: {karpenter.sh/nodepool: a}}, restricted]
    - [{labels: {karpenter.sh/mine: a}}, restricted]
    - [{labels: {sub.karpenter.k8s.aws/mine: a}}, restricted]
    - [{labels: {mykarpenter.sh: a}}, restricted]
    - [{name: a}, "metadata.name: unknown field"]
- kind: NodePool
  at: spec.template.spec
  accepted: &accepted-nodes
    - {expireAfter: Never, terminationGracePeriod: 48h}
    - {expireAfter: 90m10s}
    - {nodeClassRef: {group: example.com, kind: OtherClass}}
    - {taints: [{key: a.io/b, value: c, effect: NoExecute, timeAdded: "2026-01-01T00:00:00Z"}]}
    - {startupTaints: [{key: a, effect: PreferNoSchedule}]}
    - {requirements: [{key: a, operator: Exists}, {key: b, operator: DoesNotExist}, {key: c, operator: NotIn}]}
    - {requirements: [{key: a, operator: Gt, values: ["0"]}, {key: a, operator: Lte, values: ["9"]}]}
    - {requirements: [{key: a, operator: In, values: [p, q], minValues: 2}, {key: b, operator: Exists, minValues: 50}]}
    - {requirements: [{key: karpenter.k8s.aws/placement-group-id, operator: Exists}]}
    - {requirements: [{key: a, operator: In, values: [only checked later]}]}
  refused: &refused-nodes
    - [{nodeClassRef: null}, "nodeClassRef: the field is required"]
    - [{nodeClassRef: {group: karpenter.k8s.aws/v1}}, nodeClassRef.group]
    - [{nodeClassRef: {group: ""}}, nodeClassRef.group]
    - [{nodeClassRef: {kind: ""}}, nodeClassRef.kind]
    - [{nodeClassRef: {name: ""}}, nodeClassRef.name]
    - [{nodeClassRef: {name: null}}, nodeClassRef.name]
    - [{expireAfter: 30d}, spec.expireAfter]
    - [{terminationGracePeriod: Never}, spec.terminationGracePeriod]
    - [{taints: [{key: a}]}, "taints[0].effect"]
    - [{taints: [{key: "", effect: NoSchedule}]}, "taints[0].key"]
    - [{taints: [{key: a, effect: Sometimes}]}, "taints[0].effect"]
    - [{taints: [{key: a, effect: NoSchedule, timeAdded: yesterday}]}, "taints[0].timeAdded"]
    - [{startupTaints: [{key: a, value: "", effect: NoSchedule}]}, "startupTaints[0].value"]
    - [{requirements: null}, "requirements: the field is required"]
    - [{requirements: [{key: a}]}, "requirements[0].operator"]
    - [{requirements: [{key: a, operator: Equals}]}, "requirements[0].operator"]
    - [{requirements: [{key: a/b/c, operator: Exists}]}, "requirements[0].key"]
    - [{requirements: [{key: a, operator: In}]}, at least one value]
    - [{requirements: [{key: a, operator: In, values: []}]}, at least one value]
    - [{requirements: [{key: a, operator: Gt}]}, exactly one value]
    - [{requirements: [{key: a, operator: Lt, values: ["1", "2"]}]}, exactly one value]
    - [{requirements: [{key: a, operator: Gte, values: ["-1"]}]}, exactly one value]
    - [{requirements: [{key: a, operator: Lte, values: [many]}]}, exactly one value]
    - [{requirements: [{key: a, operator: Gt, values: [2]}]}, inside quotes]
    - [{requirements: [{key: a, operator: In, values: [p], minValues: 2}]}, minValues cannot]
    - [{requirements: [{key: a, operator: Exists, minValues: 0}]}, "requirements[0].minValues"]
    - [{requirements: [{key: a, operator: Exists, minValues: 51}]}, "requirements[0].minValues"]
    - [{requirements: [{key: kubernetes.io/hostname, operator: Exists}]}, restricted]
    - [{requirements: [{key: karpenter.sh/initialized, operator: Exists}]}, restricted]
    - [{requirements: [{key: karpenter.k8s.aws/instance-colour, operator: Exists}]}, restricted]
- kind: NodePool
  at: spec.template.spec
  refused:
    - [{requirements: [{key: karpenter.sh/nodepool, operator: Exists}]}, restricted]
    - [{resources: {}}, "resources: unknown field"]
- {kind: NodeClaim, at: spec, accepted: *accepted-nodes, refused: *refused-nodes}
- kind: NodeClaim
  at: spec
  accepted:
    - {requirements: [{key: karpenter.sh/nodepool, operator: In, values: [a]}]}
    - {resources: {requests: {cpu: 1500m, pods: 3}}}
  refused:
    - [{resources: {requests: {cpu: lots}}}, requests.cpu]
- kind: EC2NodeClass
  at: spec
  accepted:
    - {role: null, instanceProfile: mine}
    - {subnetSelectorTerms: [{tags: {a: "*"}}, {id: subnet-1, tags: {a: b}}]}
    - {securityGroupSelectorTerms: [{name: a}, {id: sg-1, name: b}, {tags: {a: b}}]}
    - {amiFamily: AL2023}
    - {amiFamily: Custom}
    - {amiFamily: AL2, amiSelectorTerms: [{alias: al2@v20240807}]}
    - {amiFamily: Bottlerocket, amiSelectorTerms: [{alias: bottlerocket@v1.20.4}]}
    - {amiFamily: Windows2025, amiSelectorTerms: [{alias: windows2025@latest}]}
    - {amiFamily: AL2, amiSelectorTerms: [{id: ami-1}, {name: a, owner: self, tags: {a: b}}, {ssmParameter: /a}]}
    - {capacityReservationSelectorTerms: [{id: cr-1}, {tags: {a: b}, ownerID: "012345678901"}]}
    - {capacityReservationSelectorTerms: [{instanceMatchCriteria: open}]}
    - {placementGroupSelector: {name: a}}
    - {placementGroupSelector: {id: pg-1}}
    - {tags: {team: "", karpenter.sh/discovery: demo}}
    - {ipPrefixCount: 0, associatePublicIPAddress: false, userData: "", context: a, detailedMonitoring: true}
    - {instanceStorePolicy: RAID0, cpuOptions: {nestedVirtualization: enabled}}
    - {metadataOptions: {httpPutResponseHopLimit: 64, httpTokens: optional, httpProtocolIPv6: enabled}}
    - {connectionTracking: {tcpEstablishedTimeout: 432000, udpStreamTimeout: 60, udpTimeout: 30}}
    - {networkInterfaces: []}
    - networkInterfaces:
        - &primary {networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}
        - &efa {networkCardIndex: 0, deviceIndex: 1, interfaceType: efa-only}
        - {networkCardIndex: 1, deviceIndex: 1, interfaceType: efa-only}
    - {blockDeviceMappings: [{rootVolume: true}, {rootVolume: false}, {ebs: {volumeSize: 59000Gi}}]}
    - {blockDeviceMappings: [{ebs: {volumeSize: 64000G}}, {ebs: {volumeSize: 58Ti}}, {ebs: {volumeSize: 64T}}]}
    - {blockDeviceMappings: [{ebs: {snapshotID: snap-1, volumeInitializationRate: 100, volumeType: gp3}}]}
  refused:
    - [{role: null}, exactly one of role]
    - [{instanceProfile: mine}, exactly one of role]
    - [{role: ""}, spec.role]
    - [{role: null, instanceProfile: ""}, spec.instanceProfile]
    - [{subnetSelectorTerms: null}, "subnetSelectorTerms: the field is required"]
    - [{subnetSelectorTerms: []}, spec.subnetSelectorTerms]
    - [{subnetSelectorTerms: [{}]}, needs tags or id]
    - [{subnetSelectorTerms: [{id: sg-1}]}, "subnetSelectorTerms[0].id"]
    - [{subnetSelectorTerms: [{id: subnet-1, tags: {a: b}}]}, cannot also have]
    - [{subnetSelectorTerms: [{tags: {a: ""}}]}, "subnetSelectorTerms[0].tags"]
    - [{subnetSelectorTerms: [{tags: {"": a}}]}, cannot be empty]
    - [{securityGroupSelectorTerms: null}, "securityGroupSelectorTerms: the field is required"]
    - [{securityGroupSelectorTerms: []}, spec.securityGroupSelectorTerms]
    - [{securityGroupSelectorTerms: [{}]}, a term needs]
    - [{securityGroupSelectorTerms: [{id: nodes}]}, "securityGroupSelectorTerms[0].id"]
    - [{securityGroupSelectorTerms: [{id: sg-1, tags: {a: b}}]}, with id cannot]
    - [{securityGroupSelectorTerms: [{name: a, tags: {a: b}}]}, with name cannot]
    - [{amiSelectorTerms: null}, "amiSelectorTerms: the field is required"]
    - [{amiFamily: AL2, amiSelectorTerms: []}, spec.amiSelectorTerms]
    - [{amiSelectorTerms: [{id: ami-1}]}, amiFamily is required]
    - [{amiFamily: AL2}, must be Custom or]
    - [{amiFamily: AL2023, amiSelectorTerms: [{alias: al2@latest}]}, must be Custom or]
    - [{amiFamily: Ubuntu}, spec.amiFamily]
    - [{amiFamily: AL2, amiSelectorTerms: [{owner: self}]}, a term needs]
    - [{amiFamily: AL2, amiSelectorTerms: [{id: image}]}, "amiSelectorTerms[0].id"]
    - [{amiFamily: AL2, amiSelectorTerms: [{id: ami-1, owner: self}]}, cannot also have]
    - [{amiSelectorTerms: [{alias: al2@latest, name: a}]}, cannot also have]
    - [{amiSelectorTerms: [{alias: al2@latest, id: ami-1}]}, both alias and id]
    - [{amiSelectorTerms: [{alias: al2@latest}, {id: ami-1}]}, the only term]
    - [{amiSelectorTerms: [{alias: al2023}]}, an alias is]
    - [{amiSelectorTerms: [{alias: ubuntu@latest}]}, an alias is]
    - [{amiSelectorTerms: [{alias: windows2022@v1}]}, must be latest]
    - [{amiSelectorTerms: [{alias: al2023@v12345678901234567890123}]}, "amiSelectorTerms[0].alias"]
    - [{capacityReservationSelectorTerms: []}, spec.capacityReservationSelectorTerms]
    - [{capacityReservationSelectorTerms: [{ownerID: "012345678901"}]}, a term needs]
    - [{capacityReservationSelectorTerms: [{id: cr-1, ownerID: "012345678901"}]}, cannot also have]
    - [{capacityReservationSelectorTerms: [{id: xcr-1}]}, "[0].id"]
    - [{capacityReservationSelectorTerms: [{tags: {a: b}, ownerID: "1"}]}, "[0].ownerID"]
    - [{capacityReservationSelectorTerms: [{instanceMatchCriteria: any}]}, "[0].instanceMatchCriteria"]
    - [{placementGroupSelector: {}}, exactly one of name]
    - [{placementGroupSelector: {name: a, id: pg-1}}, exactly one of name]
    - [{placementGroupSelector: {name: ""}}, placementGroupSelector.name]
    - [{placementGroupSelector: {id: a}}, placementGroupSelector.id]
    - [{tags: {"": a}}, cannot be empty]
    - [{tags: {"eks:eks-cluster-name": a}}, sets these tags]
    - [{tags: {karpenter.sh/nodepool: a}}, sets these tags]
    - [{tags: {karpenter.sh/nodeclaim: a}}, sets these tags]
    - [{tags: {karpenter.k8s.aws/ec2nodeclass: a}}, sets these tags]
    - [{tags: {kubernetes.io/cluster/demo: owned}}, kubernetes.io/cluster]
    - [{ipPrefixCount: -1}, spec.ipPrefixCount]
    - [{instanceStorePolicy: RAID1}, spec.instanceStorePolicy]
    - [{cpuOptions: {nestedVirtualization: "on"}}, cpuOptions.nestedVirtualization]
    - [{metadataOptions: {httpEndpoint: "on"}}, metadataOptions.httpEndpoint]
    - [{metadataOptions: {httpProtocolIPv6: "on"}}, metadataOptions.httpProtocolIPv6]
    - [{metadataOptions: {httpTokens: enabled}}, metadataOptions.httpTokens]
    - [{metadataOptions: {httpPutResponseHopLimit: 0}}, metadataOptions.httpPutResponseHopLimit]
    - [{metadataOptions: {httpPutResponseHopLimit: 65}}, metadataOptions.httpPutResponseHopLimit]
    - [{connectionTracking: {}}, at least one timeout]
    - [{connectionTracking: {tcpEstablishedTimeout: 59}}, connectionTracking.tcpEstablishedTimeout]
    - [{connectionTracking: {udpStreamTimeout: 181}}, connectionTracking.udpStreamTimeout]
    - [{connectionTracking: {udpTimeout: 61}}, connectionTracking.udpTimeout]
    - [{networkInterfaces: [*efa]}, must be listed]
    - [{networkInterfaces: [*primary, *primary]}, the same networkCardIndex]
    - [{networkInterfaces: [*primary, *efa, {<<: *efa, deviceIndex: 2}]}, only one efa-only]
    - [{networkInterfaces: [*primary, {<<: *efa, deviceIndex: -1}]}, "[1].deviceIndex"]
    - [{networkInterfaces: [*primary, {<<: *efa, interfaceType: efa}]}, "[1].interfaceType"]
    - [{networkInterfaces: [{deviceIndex: 0, interfaceType: interface}]}, "[0].networkCardIndex"]
    - [{blockDeviceMappings: [{rootVolume: true}, {rootVolume: true}]}, at most one]
    - [{blockDeviceMappings: [{ebs: {encrypted: true}}]}, needs volumeSize or]
    - [{blockDeviceMappings: [{ebs: {volumeSize: 59001Gi}}]}, ebs.volumeSize]
    - [{blockDeviceMappings: [{ebs: {volumeSize: 64001G}}]}, ebs.volumeSize]
    - [{blockDeviceMappings: [{ebs: {volumeSize: 59Ti}}]}, ebs.volumeSize]
    - [{blockDeviceMappings: [{ebs: {volumeSize: 65T}}]}, ebs.volumeSize]
    - [{blockDeviceMappings: [{ebs: {volumeSize: 500Mi}}]}, ebs.volumeSize]
    - [{blockDeviceMappings: [{ebs: {volumeSize: 1Gi, volumeType: gp4}}]}, ebs.volumeType]
    - [{blockDeviceMappings: [{ebs: {volumeSize: 1Gi, volumeInitializationRate: 100}}]}, needs snapshotID]
    - [{blockDeviceMappings: [{ebs: {snapshotID: "", volumeInitializationRate: 100}}]}, needs snapshotID]
    - [{blockDeviceMappings: [{ebs: {snapshotID: a, volumeInitializationRate: 301}}]}, ebs.volumeInitializationRate]
- kind: EC2NodeClass
  at: spec.kubelet
  accepted:
    - {clusterDNS: [10.0.0.10], maxPods: 0, podsPerCore: 2, cpuCFSQuota: false, evictionMaxPodGracePeriod: -1}
    - {systemReserved: {cpu: 100m, pid: "1000"}, kubeReserved: {memory: +1Gi, ephemeral-storage: 1G}}
    - {evictionHard: {memory.available: 5.25%, nodefs.inodesFree: 100%, pid.available: 1k, nodefs.available: ""}}
    - {evictionSoft: {imagefs.available: 1Gi}, evictionSoftGracePeriod: {imagefs.available: 1m30s}}
    - {evictionSoft: {}}
    - {imageGCHighThresholdPercent: 100, imageGCLowThresholdPercent: 0}
    - {imageGCLowThresholdPercent: 90}
  refused:
    - [{maxPods: -1}, kubelet.maxPods]
    - [{maxPods: 3000000000}, kubelet.maxPods]
    - [{podsPerCore: -1}, kubelet.podsPerCore]
    - [{systemReserved: {gpu: "1"}}, the keys may be]
    - [{systemReserved: {cpu: 1}}, inside quotes]
    - [{kubeReserved: {cpu: "-1"}}, kubeReserved.cpu]
    - [{kubeReserved: {memory: 5%}}, kubeReserved.memory]
    - [{evictionHard: {memory: 1Gi}}, the keys may be]
    - [{evictionHard: {memory.available: 101%}}, evictionHard.memory.available]
    - [{evictionSoft: {memory.available: 1Gi}}, must also be in evictionSoftGracePeriod]
    - [{evictionSoftGracePeriod: {memory.available: 1m}}, must also be in evictionSoft]
    - [{evictionSoft: {memory: 1Gi}, evictionSoftGracePeriod: {memory: 1m}}, the keys may be]
    - [{imageGCHighThresholdPercent: 50, imageGCLowThresholdPercent: 50}, must be below]
    - [{imageGCHighThresholdPercent: 101}, kubelet.imageGCHighThresholdPercent]
    - [{imageGCLowThresholdPercent: -1}, kubelet.imageGCLowThresholdPercent]
- kind: NodeOverlay
  at: spec
  accepted:
    - {price: "0", weight: 10000}
    - {price: "1.25", capacity: {nvidia.com/gpu: 4, hugepages-2Mi: 1Gi}}
    - {priceAdjustment: "+.5"}
    - {priceAdjustment: "-1.5"}
    - {priceAdjustment: +250%}
    - {priceAdjustment: -99.9%}
    - {priceAdjustment: -100%}
    - {requirements: [{key: karpenter.sh/nodepool, operator: NotIn, values: [a]}, {key: team, operator: Exists}]}
    - {requirements: [{key: karpenter.k8s.aws/instance-cpu, operator: Gte, values: ["4"]}]}
  refused:
    - [{requirements: null}, "spec.requirements: the field is required"]
    - [{price: "1", priceAdjustment: "+1"}, cannot be set together]
    - [{price: "-1"}, spec.price]
    - [{price: 1}, spec.price]
    - [{priceAdjustment: 10%}, spec.priceAdjustment]
    - [{priceAdjustment: -101%}, spec.priceAdjustment]
    - [{weight: 0}, spec.weight]
    - [{weight: 10001}, spec.weight]
    - [{capacity: {memory: 1Gi}}, cannot set cpu]
    - [{requirements: [{key: a, operator: NotIn}]}, NotIn needs at least one value]
    - [{requirements: [{key: a, operator: In, values: []}]}, In needs at least one value]
    - [{requirements: [{key: a, operator: Gt, values: ["-1"]}]}, a comparison needs]
    - [{requirements: [{key: a, operator: Exists, minValues: 1}]}, "minValues: unknown field"]
    - [{requirements: [{key: kubernetes.io/hostname, operator: Exists}]}, restricted]
    - [{requirements: [{key: karpenter.k8s.aws/instance-tenancy, operator: Exists}]}, restricted]
    - [{requirements: [{key: karpenter.k8s.aws/capacity-reservation-id, operator: Exists}]}, restricted]
    - [{requirements: [{key: karpenter.k8s.aws/placement-group-id, operator: Exists}]}, restricted]
- kind: CapacityBuffer
  at: spec
  accepted:
    - {percentage: 0, replicas: 0}
    - {scalableRef: null, podTemplateRef: {name: a}, replicas: 1}
    - {scalableRef: null, podTemplateRef: {name: a}, limits: {cpu: 4}}
  refused:
    - [{podTemplateRef: {name: a}, replicas: 1}, cannot be set together]
    - [{scalableRef: null, podTemplateRef: {name: a}, percentage: 10}, needs replicas or limits]
    - [{scalableRef: {kind: ""}}, spec.scalableRef.kind]
    - [{scalableRef: {name: null}}, "spec.scalableRef.name: the field is required"]
    - [{replicas: -1}, spec.replicas]
    - [{percentage: -1}, spec.percentage]
    - [{limits: {memory: 1GB}}, spec.limits.memory]

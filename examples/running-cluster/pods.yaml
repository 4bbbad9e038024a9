# ip-10-0-1-15 is empty, and train-1 is too large for any node that it may have.
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  namespace: shop
  labels: {app: web}
spec:
  nodeName: ip-10-0-1-11
  containers: [{name: main, image: web, resources: {requests: {cpu: "2", memory: 4Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-2
  namespace: shop
  labels: {app: web}
spec:
  nodeName: ip-10-0-1-11
  containers: [{name: main, image: web, resources: {requests: {cpu: "2", memory: 4Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-3
  namespace: shop
  labels: {app: web}
spec:
  nodeName: ip-10-0-2-12
  containers: [{name: main, image: web, resources: {requests: {cpu: "2", memory: 4Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: postgres-0
  namespace: data
  labels: {app: postgres}
spec:
  nodeName: ip-10-0-1-13
  containers: [{name: main, image: postgres, resources: {requests: {cpu: "2", memory: 8Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: export-1
  namespace: data
  labels: {app: export}
  annotations: {karpenter.sh/do-not-disrupt: "true"}
spec:
  nodeName: ip-10-0-2-14
  containers: [{name: main, image: export, resources: {requests: {cpu: "1", memory: 6Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: report-1
  namespace: data
  labels: {app: report}
spec:
  nodeName: ip-10-0-2-16
  tolerations: [{key: batch, operator: Exists}]
  nodeSelector: {karpenter.sh/nodepool: batch}
  containers: [{name: main, image: report, resources: {requests: {cpu: "3", memory: 4Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: train-1
  namespace: data
  labels: {app: train}
spec:
  containers: [{name: main, image: train, resources: {requests: {cpu: "40", memory: 64Gi}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: postgres, namespace: data}
spec: {minAvailable: 1, selector: {matchLabels: {app: postgres}}}
status: {currentHealthy: 1, desiredHealthy: 1, expectedPods: 1, disruptionsAllowed: 0}

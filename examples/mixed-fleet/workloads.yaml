# A database on demand with one member a zone, a batch job on whatever is cheapest, and a model server on GPUs.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: gp3
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: database
spec:
  replicas: 3
  serviceName: database
  selector:
    matchLabels: {app: database}
  template:
    metadata:
      labels: {app: database}
    spec:
      nodeSelector: {karpenter.sh/capacity-type: on-demand}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: topology.kubernetes.io/zone
              labelSelector:
                matchLabels: {app: database}
      containers:
        - name: database
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "1", memory: 12Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        storageClassName: gp3
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 200Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: render
spec:
  parallelism: 20
  completions: 400
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {karpenter.sh/capacity-type: spot}
      containers:
        - name: render
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 1500m, memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: model-server
spec:
  replicas: 2
  selector:
    matchLabels: {app: model-server}
  template:
    metadata:
      labels: {app: model-server}
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: server
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {nvidia.com/gpu: 1}

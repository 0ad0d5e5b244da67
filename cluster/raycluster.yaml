# A standing cluster, for KubeRay 1.6 or later. Fill in MY-REGISTRY and MY-BUCKET. See docs/cluster.md.
# First apply service-account.yaml.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ifckt
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 600}
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        serviceAccountName: ifckt
        restartPolicy: Never
        containers:
          - name: head
            image: &image MY-REGISTRY/ifckt-ray:0.2.0
            env:
              - {name: IFCKT_CONFIG, value: "s3://MY-BUCKET/job.yaml"}
              - {name: RAY_JOB_STOP_WAIT_TIME_S, value: "60"}
            envFrom: &storage [{secretRef: {name: ifckt-s3, optional: true}}]
            resources:
              limits: {cpu: "4", memory: 24Gi}  # about 2 GB for each running trial
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          serviceAccountName: ifckt
          restartPolicy: Never
          # Add a nodeSelector and a toleration for your spot pool.
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          containers:
            - name: worker
              image: *image
              envFrom: *storage
              resources:
                limits: {cpu: "7", memory: 24Gi, nvidia.com/gpu: "1"}

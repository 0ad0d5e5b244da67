# An on-demand CPU head, and up to eight spot GPU workers. See docs/cluster.md.
# Fill in MY-PROJECT, MY-BUCKET and the region, and in the clone run: ray up cluster/gcp.yaml
#
# Cloud Storage is reached by its S3 interface. First make these:
# - the secret ifckt-s3, with an HMAC key for the bucket:
#     AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=... AWS_ENDPOINT_URL=https://storage.googleapis.com
#     AWS_REQUEST_CHECKSUM_CALCULATION=when_required AWS_RESPONSE_CHECKSUM_VALIDATION=when_required
# - the service accounts ifckt-head and ifckt-worker, both with roles/secretmanager.secretAccessor on that secret;
#   the head also with roles/compute.instanceAdmin.v1, and with roles/iam.serviceAccountUser on the worker;
# - the service account ray-autoscaler-sa-v1, DISABLED. The launcher always grants that name the whole project's compute and
#   storage admin roles, and creates it if it is missing. No node here uses it:
#     gcloud iam service-accounts create ray-autoscaler-sa-v1 --project MY-PROJECT
#     gcloud iam service-accounts disable ray-autoscaler-sa-v1@MY-PROJECT.iam.gserviceaccount.com
cluster_name: ifckt
max_workers: 8
idle_timeout_minutes: 10
auth_mode: token

provider:
  type: gcp
  project_id: MY-PROJECT
  region: us-central1
  availability_zone: us-central1-a
  # Ray opens no port, and takes the region's first subnet. The default network admits none of Ray's from outside.
auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it runs the driver, and about 2 GB of processes for each running trial
    node_config:
      machineType: n2-highmem-8
      serviceAccounts:
        - email: ifckt-head@MY-PROJECT.iam.gserviceaccount.com
          scopes: &scopes [https://www.googleapis.com/auth/cloud-platform]
      disks: &disk
        - boot: true
          autoDelete: true
          initializeParams:
            diskSizeGb: "100"
            sourceImage: projects/ubuntu-os-accelerator-images/global/images/family/ubuntu-accelerator-2404-amd64-with-nvidia-580
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    node_config:
      machineType: g2-standard-8  # has an L4
      scheduling: {provisioningModel: SPOT, instanceTerminationAction: DELETE, onHostMaintenance: TERMINATE}
      serviceAccounts:
        - email: ifckt-worker@MY-PROJECT.iam.gserviceaccount.com
          scopes: *scopes
      disks: *disk

file_mounts:
  ~/ifckt-ray/cluster: ./cluster
  ~/ifckt-ray/ifckt_ray: ./ifckt_ray
  ~/ifckt-ray/constraints.txt: ./constraints.txt
  ~/ifckt-ray/pyproject.toml: ./pyproject.toml
  ~/ifckt-ray/README.md: ./README.md
setup_commands: []  # the default installs a nightly Ray
head_setup_commands: [bash ~/ifckt-ray/cluster/setup.sh google-api-python-client]
worker_setup_commands: [bash ~/ifckt-ray/cluster/setup.sh]

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; keys=$(gcloud secrets versions access latest --secret=ifckt-s3) && export $keys &&
    IFCKT_CONFIG=s3://MY-BUCKET/job.yaml RAY_JOB_STOP_WAIT_TIME_S=60
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; keys=$(gcloud secrets versions access latest --secret=ifckt-s3) && export $keys &&
    ray start --address=$RAY_HEAD_IP:6379

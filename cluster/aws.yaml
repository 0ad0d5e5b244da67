# An on-demand CPU head, and up to eight spot GPU workers. See docs/cluster.md.
# Fill in MY-BUCKET and the region, create the roles of aws-roles.yaml, and in the clone run: ray up cluster/aws.yaml
cluster_name: ifckt
max_workers: 8
idle_timeout_minutes: 10
auth_mode: token

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false
  # Ray makes a security group that admits SSH, and the cluster's own nodes.
auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it runs the driver, and about 2 GB of processes for each running trial
    node_config:
      InstanceType: r6i.2xlarge
      IamInstanceProfile: {Name: ifckt-head}
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3}}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g5.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: ifckt-worker}
      ImageId: *image
      BlockDeviceMappings: *disk

file_mounts:
  ~/ifckt-ray/cluster: ./cluster
  ~/ifckt-ray/ifckt_ray: ./ifckt_ray
  ~/ifckt-ray/constraints.txt: ./constraints.txt
  ~/ifckt-ray/pyproject.toml: ./pyproject.toml
  ~/ifckt-ray/README.md: ./README.md
setup_commands: []  # the default installs a nightly Ray
head_setup_commands: [bash ~/ifckt-ray/cluster/setup.sh boto3]
worker_setup_commands: [bash ~/ifckt-ray/cluster/setup.sh]

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; IFCKT_CONFIG=s3://MY-BUCKET/job.yaml RAY_JOB_STOP_WAIT_TIME_S=60
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379

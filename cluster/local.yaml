# Machines of your own, with the same Python (3.11 or later) and NVIDIA's driver 580 or later. See docs/cluster.md.
# Fill in the addresses, MY-USER and MY-BUCKET, and in the clone run: ray up cluster/local.yaml
#
# The launcher copies its SSH key to the head, so give it one that opens these machines alone:
#     ssh-keygen -t ed25519 -N '' -f ~/.ssh/ifckt-cluster; and for each machine, ssh-copy-id -i ~/.ssh/ifckt-cluster MY-USER@ADDRESS
#
# Ray listens on each machine's address: keep them on a private network, or let a firewall admit only SSH and each other.
# Each machine reaches S3 by its own AWS profile. With a disk that all share, use paths on it instead.
cluster_name: ifckt
auth_mode: token

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]
auth:
  ssh_user: MY-USER
  ssh_private_key: ~/.ssh/ifckt-cluster

file_mounts:
  ~/ifckt-ray/cluster: ./cluster
  ~/ifckt-ray/ifckt_ray: ./ifckt_ray
  ~/ifckt-ray/constraints.txt: ./constraints.txt
  ~/ifckt-ray/pyproject.toml: ./pyproject.toml
  ~/ifckt-ray/README.md: ./README.md
head_setup_commands: [bash ~/ifckt-ray/cluster/setup.sh]
worker_setup_commands: [bash ~/ifckt-ray/cluster/setup.sh]

# Keep RAY_enable_autoscaler_v2=0. Version 2 counts the head as one of the workers, and leaves one address out.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_enable_autoscaler_v2=0 IFCKT_CONFIG=s3://MY-BUCKET/job.yaml RAY_JOB_STOP_WAIT_TIME_S=60
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379

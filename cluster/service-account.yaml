# The identity of the head and the workers. Give it the bucket's role, as in aws-roles.yaml's Storage policy, or leave it
# without one and put AWS_* keys in a secret named ifckt-s3. KubeRay binds the rights that its autoscaler needs to it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ifckt
  # annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::MY-ACCOUNT:role/MY-ROLE"}

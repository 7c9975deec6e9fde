# yaml-language-server: $schema=../config.schema.json
# An EKS cluster. EKS upgrades the control plane, the managed node groups and the add-ons. refit replaces the instances
# of the self-managed groups; leave autoScaling out if there are none.
clusters:
  prod:
    kubeconfig: ~/.kube/config
    context: arn:aws:eks:us-east-1:123456789012:cluster/prod
    aws:
      region: us-east-1
      clusterName: prod
    provider:
      eks:
        launchTemplates: # only for managed groups with a custom AMI
          - {nodeGroup: gpu, kubernetes: "1.34", version: 7}
      autoScaling:
        image:
          parameter: /aws/service/eks/optimized-ami/{{minor}}/amazon-linux-2023/x86_64/standard/recommended/image_id
    policy:
      maxUnavailable: 20%

# yaml-language-server: $schema=../config.schema.json
# A cluster of Auto Scaling groups. refit gives each group the image that the SSM parameter names, replaces its
# instances, and then retags the cluster's resources.
clusters:
  prod:
    kubeconfig: ~/.kube/config
    context: prod.example.com
    aws:
      region: us-east-1
      clusterName: prod.example.com   # as in the tags that mark the groups as its own
      tags:
        kubernetes-version: "{{version}}"
    provider:
      autoScaling:
        image:
          parameter: /images/kubernetes/{{minor}}/id
    policy:
      maxSurge: 25%                   # extra machines, which start before old ones are drained

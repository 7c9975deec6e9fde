# yaml-language-server: $schema=../config.schema.json
# A cluster that Cluster API manages, without a ClusterClass. Each version has machine templates that pin its image.
clusters:
  prod:
    kubeconfig: ~/.kube/prod             # the cluster to upgrade
    provider:
      clusterAPI:
        kubeconfig: ~/.kube/management   # the cluster that holds its Machines
        namespace: clusters
        templates:
          controlPlane: prod-control-plane-{{version}}
          deployments:
            prod-md-0: prod-md-0-{{version}}
    policy:
      maxSurge: 25%                      # extra Machines, which start before old ones are drained

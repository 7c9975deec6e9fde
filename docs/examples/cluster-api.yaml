# A cluster that Cluster API manages, without a ClusterClass. Each version has machine templates that pin its image.
clusters:
  prod:
    kubeconfig: ~/.kube/prod
    provider:
      clusterAPI:
        kubeconfig: ~/.kube/management
        namespace: clusters
        templates:
          controlPlane: prod-control-plane-{{version}}
          deployments:
            prod-md-0: prod-md-0-{{version}}
    policy:
      maxSurge: 25%

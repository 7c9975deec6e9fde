# An OpenShift 4 cluster, which rolls its own nodes at refit's pace.
clusters:
  prod:
    kubeconfig: ~/.kube/config
    provider:
      openShift:
        channel: stable
    policy:
      maxUnavailable: 2
      spareWorkers: 1
      readyTimeout: 30m
      drain:
        timeout: 45m

# yaml-language-server: $schema=../config.schema.json
# An OpenShift 4 cluster, which rolls its own nodes at refit's pace.
clusters:
  prod:
    kubeconfig: ~/.kube/config
    provider:
      openShift:
        channel: stable    # stable-4.19 for --to 4.19.3
    policy:
      maxUnavailable: 2
      spareWorkers: 1      # added for the length of the roll
      readyTimeout: 30m
      drain:
        timeout: 45m

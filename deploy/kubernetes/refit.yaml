# With no kubeconfig, the worker uses its service account. Add a provider to do more than plan.
clusters:
  prod:
    policy:
      maxUnavailable: 10%

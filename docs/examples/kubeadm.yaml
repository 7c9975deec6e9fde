# A cluster that kubeadm set up, upgraded in place over SSH.
clusters:
  prod:
    kubeconfig: ~/.kube/config
    provider:
      kubeadm:
        ssh:
          user: ops
          keyFile: ~/.ssh/id_ed25519
    policy:
      maxUnavailable: 25%

# yaml-language-server: $schema=../config.schema.json
# A cluster that kubeadm set up, upgraded in place over SSH.
clusters:
  prod:
    kubeconfig: ~/.kube/config
    provider:
      kubeadm:
        ssh:
          user: ops                  # needs sudo without a password
          keyFile: ~/.ssh/id_ed25519 # the hosts must be in ~/.ssh/known_hosts
    policy:
      maxUnavailable: 25%            # of the workers; control-plane nodes go one at a time

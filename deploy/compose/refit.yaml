# The worker's config under docker-compose.yml. Paths are the container's.
notify:
  temporalUI: http://127.0.0.1:8233 # as the host reaches it
clusters:
  prod:
    kubeconfig: /etc/refit/kubeconfig
    provider:
      command:
        run: [/etc/refit/scripts/upgrade-node.sh]

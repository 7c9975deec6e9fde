notify:
  webhooks:
    - url: {env: WEBHOOK_URL}
      signingSecret: {file: webhook.secret}
  slack:
    - url: {env: SLACK_URL}
  temporalUI: https://temporal.example.com
clusters:
  prod:
    kubeconfig: /etc/refit/kubeconfig
    context: admin@prod
    provider:
      command:
        run: [./upgrade-node.sh, --channel, 1.30, yes]
        timeout: 20m
        reboots: true
    policy:
      maxUnavailable: 25%
      maxFailures: 2
      onFailure: pause
      failOnValidateError: false
      pools:
        gpu:
          maxUnavailable: 1
      drain:
        timeout: 1h30m
        gracePeriod: 30
        scratchVolumes: ["ci/*"]
        waitFor:
          selectors: [app=backup]
      waivers:
        - check: pdb-impossible
          objects: [poddisruptionbudget/db/*]
          reason: déjà vu
  staging:
    context: admin@staging

# yaml-language-server: $schema=../config.schema.json
# An upgrade to schedule on Friday and read about on Monday.
notify:
  slack:
    - url: {env: SLACK_WEBHOOK_URL}

clusters:
  prod:
    provider:
      command:
        run: [./upgrade-node.sh]
    policy:
      startDeadline: 2h          # wait out blockers for this long, and then give up
    calendar:
      timeZone: Europe/Berlin
      margin: 30m                # about as long as a node takes
      windows:
        - {days: [fri, sat], from: "22:00", to: "04:00"}
      freezes:
        - {from: 2026-12-21, to: 2027-01-03, reason: the holidays}
    monitoring:
      alertmanager: {url: "https://alertmanager.example.com"}
      prometheus: {url: "https://prometheus.example.com"}
      health:
        ignoreNamespaces: [dev-*]
      silences: {}
    dependencies:
      - {name: registry, url: "https://registry.example.com/healthz"}
    hooks:
      afterUpgrade:
        - {name: smoke-test, run: [curl, --fail, --silent, --show-error, "https://shop.example.com/healthz"]}
    gates:
      - name: kafka
        pools: [kafka]
        query: sum(kafka_topic_partition_under_replicated_partition) == bool 0

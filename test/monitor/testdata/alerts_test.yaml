rule_files: [../../../deploy/alerts.yaml]
tests:
  - name: a healthy installation raises nothing
    interval: 1m
    input_series:
      - {series: 'lastrites_store_up{job="l"}', values: 1+0x120}
      - {series: 'lastrites_dead_letters{job="l",reason="Refused"}', values: 0+0x5 1+0x5 0+0x110}
      - {series: 'lastrites_tasks_over_budget{job="l"}', values: 0+0x120}
      - {series: 'lastrites_stuck_oldest_age_seconds{job="l",kind="Pod",finalizer="f"}', values: 0+60x120}
      - {series: 'lastrites_orphans{job="l"}', values: 0+0x120}
      - {series: 'lastrites_policy_valid{job="l",policy="p"}', values: 1+0x120}
      - {series: 'lastrites_watch_errors_total{job="l",resource="pods"}', values: 0+0x10 3+0x110}
      - {series: 'lastrites_notifications_total{job="l",sink="slack",outcome="failed"}', values: 0+0x10 1+0x110}
    promql_expr_test:
      - expr: count(max_over_time(ALERTS{alertstate="firing"}[2h])) or vector(0)
        eval_time: 2h
        exp_samples: [{labels: "{}", value: 0}]

  - name: each trouble raises one alert, however many replicas report it
    interval: 1m
    input_series:
      - {series: 'lastrites_store_up{job="l"}', values: 0+0x120}
      - {series: 'lastrites_dead_letters{job="l",instance="a",reason="Refused"}', values: 2+0x120}
      - {series: 'lastrites_dead_letters{job="l",instance="b",reason="Refused"}', values: 2+0x120}
      - {series: 'lastrites_tasks_over_budget{job="l"}', values: 1+0x120}
      - {series: 'lastrites_stuck_oldest_age_seconds{job="l",kind="Pod",finalizer="f"}', values: 86000+60x120}
      - {series: 'lastrites_orphans{job="l"}', values: 1+0x120}
      - {series: 'lastrites_policy_valid{job="l",policy="p"}', values: 0+0x120}
      - {series: 'lastrites_watch_errors_total{job="l",resource="pods"}', values: 0+1x120}
      - {series: 'lastrites_notifications_total{job="l",sink="slack",outcome="failed"}', values: 0+1x120}
    alert_rule_test:
      - eval_time: 20m
        alertname: LastritesDeadLetters
        exp_alerts:
          - exp_labels: {job: l, reason: Refused, severity: warning}
            exp_annotations: {summary: "Dead letters (Refused): 2. Run: lastrites dlq list --reason Refused"}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="LastritesDown"}', value: 1}
          - {labels: '{alertname="LastritesDeadLetters"}', value: 1}
          - {labels: '{alertname="LastritesOverBudget"}', value: 1}
          - {labels: '{alertname="LastritesStuckForADay"}', value: 1}
          - {labels: '{alertname="LastritesOrphans"}', value: 1}
          - {labels: '{alertname="LastritesPolicyInvalid"}', value: 1}
          - {labels: '{alertname="LastritesWatchFailing"}', value: 1}
          - {labels: '{alertname="LastritesNotificationsFailing"}', value: 1}

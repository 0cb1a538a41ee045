# Prometheus rules. Every replica reports the same gauges, hence the max.
groups:
  - name: lastrites
    rules:
      - alert: LastritesDown
        expr: absent(lastrites_store_up == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: lastrites is not running, or cannot read its store. No deletion is being finished or reported.
      - alert: LastritesNoWorker
        expr: max by (job) (lastrites_tasks_unattended) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Deletions that no worker has taken up: {{ $value }}. See that the workers role is running, and keeps up."
      - alert: LastritesLedgerLoss
        expr: max by (job) (lastrites_ledger_lost_records) > 0
        labels: {severity: critical}
        annotations:
          summary: "The ledger has lost records, and any orphans among them. Restore the store, or run: lastrites ledger accept-loss"
      - alert: LastritesDeadLetters
        expr: max by (job, reason) (lastrites_dead_letters) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Dead letters ({{ $labels.reason }}): {{ $value }}. Run: lastrites dlq list --reason {{ $labels.reason }}"
      - alert: LastritesOverBudget
        expr: max by (job) (lastrites_tasks_over_budget) > 0
        labels: {severity: critical}
        annotations:
          summary: "More was deleted than a policy's budget allows. Make sure that it was meant before the window moves on. Run: lastrites tasks list"
      - alert: LastritesStuckForADay
        expr: max by (job, kind, finalizer) (lastrites_stuck_oldest_age_seconds) > 86400
        labels: {severity: info}
        annotations:
          summary: "A deletion has been stuck for over a day. Run: lastrites scan -A"
      - alert: LastritesOrphans
        expr: max by (job) (lastrites_orphans) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Strips that may have left resources behind: {{ $value }}. Run: lastrites orphans list"
      - alert: LastritesPolicyInvalid
        expr: min by (job, policy) (lastrites_policy_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Policy {{ $labels.policy }} is invalid, so its rules only escalate.
      - alert: LastritesWatchFailing
        expr: sum by (job, resource) (increase(lastrites_watch_errors_total[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: lastrites cannot watch {{ $labels.resource }}, and does not see their deletions.
      - alert: LastritesNotificationsFailing
        expr: sum by (job, sink) (increase(lastrites_notifications_total{outcome="failed"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Escalations are not reaching the {{ $labels.sink }} sink.

# For /metrics on the admin listener, and for --metrics-file under the node exporter.
# docs/operations.md says what to do about each.
groups:
  - name: catchup
    rules:
      - alert: CatchupMetricsAbsent
        expr: absent(catchup_database_up)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No metrics from catchup, so none of its other alerts can fire.

      - alert: CatchupSourceAbsent
        expr: group by (source) (max_over_time(catchup_events_total[1d])) unless group by (source) (catchup_events_total)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.source }} has gone from catchup's metrics."

      - alert: CatchupDatabaseDown
        expr: catchup_database_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: catchup can't read its database. Run catchup status.

      - alert: CatchupSyncStale
        expr: time() - max by (source) (catchup_last_success_timestamp_seconds) > 1800
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No sync of {{ $labels.source }} has succeeded for 30 minutes. Run catchup status.

      - alert: CatchupPossibleGap
        expr: max by (source) (catchup_possible_gaps) > 0
        labels: {severity: critical}
        annotations:
          summary: Events of {{ $labels.source }} may have left the provider's log unread. Run catchup status.

      - alert: CatchupEntriesQuarantined
        expr: max by (source) (catchup_quarantined_entries) > 0
        labels: {severity: warning}
        annotations:
          summary: Entries of {{ $labels.source }} couldn't be stored. Run catchup quarantine.

      - alert: CatchupEventsDead
        expr: max by (source) (catchup_dead_events) > 0
        labels: {severity: critical}
        annotations:
          summary: The application never accepted some events of {{ $labels.source }}. Run catchup events --dead.

      # Recovered events are old from the start, so the wait lets a backfill drain.
      - alert: CatchupBacklogOld
        expr: max by (source) (catchup_backlog_age_seconds) > 900
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The application is behind on {{ $labels.source }}. Run catchup status.

      # Any stranger can cause the causes that are left out.
      - alert: CatchupWebhooksRefused
        expr: sum by (source, cause) (increase(catchup_webhooks_refused_total{cause=~"storage|overload|clock_skew|no_event_id"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Webhooks of {{ $labels.source }} were refused ({{ $labels.cause }}). See the log of catchup serve.

      - alert: CatchupWrongSecret
        expr: |
          sum by (source) (increase(catchup_webhooks_refused_total{cause="wrong_secret"}[15m])) > 0
          unless sum by (source) (increase(catchup_webhooks_accepted_total[15m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Webhooks of {{ $labels.source }} match no secret, and none is accepted. Check the secret file.

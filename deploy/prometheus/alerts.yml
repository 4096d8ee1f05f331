# For /metrics on the admin listener, and for --metrics-file under the node exporter.
# An alert with the label kind stands for that notice of catchup status. docs/operations.md says what to do about each.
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

      # A metrics file stops changing when its timer stops, so the second half works out the age afresh.
      - alert: CatchupSyncStale
        expr: |
          max by (source) (catchup_notice{kind="stale"}) == 1
          or time() - max by (source) (catchup_last_success_timestamp_seconds) > max by (source) (catchup_max_age_seconds)
        for: 5m
        labels: {severity: critical, kind: stale}
        annotations:
          summary: No sync of {{ $labels.source }} has succeeded for too long. Run catchup status.

      - alert: CatchupSyncFailing
        expr: max by (source, kind) (catchup_notice{kind="failing"}) == 1
        labels: {severity: critical}
        annotations:
          summary: Syncing {{ $labels.source }} fails in a way that won't heal. Run catchup status.

      - alert: CatchupAllWebhooksRefused
        expr: max by (source, kind) (catchup_notice{kind="refused"}) == 1
        labels: {severity: critical}
        annotations:
          summary: Every webhook of {{ $labels.source }} is refused. Run catchup status.

      - alert: CatchupWebhooksSilent
        expr: max by (source, kind) (catchup_notice{kind="silent"}) == 1
        labels: {severity: warning}
        annotations:
          summary: The events of {{ $labels.source }} come from the log alone. Run catchup status.

      - alert: CatchupPossibleGap
        expr: max by (source, kind) (catchup_notice{kind="possible_gap"}) == 1
        labels: {severity: critical}
        annotations:
          summary: Events of {{ $labels.source }} may have left the provider's log unread. Run catchup status.

      - alert: CatchupEventsMissing
        expr: max by (source, kind) (catchup_notice{kind="missing"}) == 1
        labels: {severity: critical}
        annotations:
          summary: The log of {{ $labels.source }} has events that catchup has not stored. Run catchup verify --repair.

      - alert: CatchupEntriesQuarantined
        expr: max by (source, kind) (catchup_notice{kind="quarantined"}) == 1
        labels: {severity: warning}
        annotations:
          summary: Entries of {{ $labels.source }} couldn't be stored. Run catchup quarantine.

      - alert: CatchupBacklogOld
        expr: max by (source, kind) (catchup_notice{kind="backlog"}) == 1
        labels: {severity: warning}
        annotations:
          summary: A destination is down or behind on {{ $labels.source }}. Run catchup status.

      - alert: CatchupEventsDead
        expr: max by (source, kind) (catchup_notice{kind="dead"}) == 1
        labels: {severity: critical}
        annotations:
          summary: A destination never accepted some events of {{ $labels.source }}. Run catchup events --dead.

      - alert: CatchupEventsLacking
        expr: max by (source, kind) (catchup_notice{kind="lacking"}) == 1
        labels: {severity: critical}
        annotations:
          summary: An application lacks events of {{ $labels.source }}. Run catchup events --lacking.

      - alert: CatchupDestinationRefusing
        expr: max by (source, kind) (catchup_notice{kind="refusing"}) == 1
        labels: {severity: critical}
        annotations:
          summary: A destination refuses every event of {{ $labels.source }}. Run catchup status.

      - alert: CatchupEventsHeld
        expr: max by (source, kind) (catchup_notice{kind="held"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Events of {{ $labels.source }} are held until a person decides. Run catchup status.

      - alert: CatchupApplicationUnchecked
        expr: max by (source, kind) (catchup_notice{kind="unchecked"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Nothing shows whether an application has the events of {{ $labels.source }}. Run catchup status.

      # This one is no notice, and holds whatever the cause.
      - alert: CatchupApplicationIncomplete
        expr: time() - min by (source, destination) (catchup_destination_complete_until_timestamp_seconds) > 2 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.destination }} is not confirmed to have every event of {{ $labels.source }} from over two hours ago. Run catchup status."

      # This one is no notice: it warns of some refusals among webhooks that get through. Any stranger can cause the causes that are left out.
      - alert: CatchupWebhooksRefused
        expr: sum by (source, cause) (increase(catchup_webhooks_refused_total{cause=~"storage|overload|clock_skew|no_event_id"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Webhooks of {{ $labels.source }} were refused ({{ $labels.cause }}). See the log of catchup serve.

# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: the metrics stop
    interval: 1m
    input_series:
      - {series: 'catchup_database_up', values: '1x10 stale'}
      - {series: 'catchup_events_total{source="watcher",origin="log"}', values: '5x10 stale'}
    alert_rule_test:
      - {eval_time: 10m, alertname: CatchupMetricsAbsent}
      - {eval_time: 10m, alertname: CatchupSourceAbsent}
      - eval_time: 25m
        alertname: CatchupMetricsAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No metrics from catchup, so none of its other alerts can fire."}
      - eval_time: 25m
        alertname: CatchupSourceAbsent
        exp_alerts:
          - exp_labels: {severity: critical, source: watcher}
            exp_annotations: {summary: "watcher has gone from catchup's metrics."}

  - name: the volume is lost
    interval: 1m
    input_series:
      - {series: 'catchup_database_up', values: '1x5 0x20'}
    alert_rule_test:
      - {eval_time: 5m, alertname: CatchupDatabaseDown}
      - eval_time: 15m
        alertname: CatchupDatabaseDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "catchup can't read its database. Run catchup status."}

  - name: one source stops succeeding
    interval: 1m
    input_series:
      - {series: 'catchup_last_success_timestamp_seconds{source="watcher"}', values: '0x60'}
      - {series: 'catchup_last_success_timestamp_seconds{source="stripe"}', values: '0+60x60'}
    alert_rule_test:
      - {eval_time: 30m, alertname: CatchupSyncStale}
      - eval_time: 40m
        alertname: CatchupSyncStale
        exp_alerts:
          - exp_labels: {severity: critical, source: watcher}
            exp_annotations: {summary: "No sync of watcher has succeeded for 30 minutes. Run catchup status."}

  - name: things await a person, and are dealt with
    interval: 1m
    input_series:
      - {series: 'catchup_possible_gaps{source="watcher"}', values: '0 1 1 0'}
      - {series: 'catchup_quarantined_entries{source="watcher"}', values: '0 1 1 0'}
      - {series: 'catchup_dead_events{source="watcher"}', values: '0 1 1 0'}
    alert_rule_test:
      - eval_time: 2m
        alertname: CatchupPossibleGap
        exp_alerts:
          - exp_labels: {severity: critical, source: watcher}
            exp_annotations: {summary: "Events of watcher may have left the provider's log unread. Run catchup status."}
      - eval_time: 2m
        alertname: CatchupEntriesQuarantined
        exp_alerts:
          - exp_labels: {severity: warning, source: watcher}
            exp_annotations: {summary: "Entries of watcher couldn't be stored. Run catchup quarantine."}
      - eval_time: 2m
        alertname: CatchupEventsDead
        exp_alerts:
          - exp_labels: {severity: critical, source: watcher}
            exp_annotations: {summary: "The application never accepted some events of watcher. Run catchup events --dead."}
      - {eval_time: 3m, alertname: CatchupPossibleGap}
      - {eval_time: 3m, alertname: CatchupEntriesQuarantined}
      - {eval_time: 3m, alertname: CatchupEventsDead}

  - name: a backfill drains, and a backlog does not
    interval: 1m
    input_series:
      - {series: 'catchup_backlog_age_seconds{source="stripe"}', values: '259200x10 0x50'}
      - {series: 'catchup_backlog_age_seconds{source="watcher"}', values: '0+60x60'}
    alert_rule_test:
      - {eval_time: 10m, alertname: CatchupBacklogOld}
      - eval_time: 50m
        alertname: CatchupBacklogOld
        exp_alerts:
          - exp_labels: {severity: warning, source: watcher}
            exp_annotations: {summary: "The application is behind on watcher. Run catchup status."}

  - name: strangers knock, and then the secret changes and the disk fills
    interval: 1m
    input_series:
      - {series: 'catchup_webhooks_refused_total{source="watcher",cause="unsigned"}', values: '0+9x60'}
      - {series: 'catchup_webhooks_refused_total{source="watcher",cause="wrong_secret"}', values: '0+1x60'}
      - {series: 'catchup_webhooks_refused_total{source="watcher",cause="storage"}', values: '0x45 1x15'}
      - {series: 'catchup_webhooks_accepted_total{source="watcher",secret="newest"}', values: '0+1x20 20x40'}
    alert_rule_test:
      - {eval_time: 20m, alertname: CatchupWebhooksRefused}
      - {eval_time: 20m, alertname: CatchupWrongSecret}
      - eval_time: 45m
        alertname: CatchupWrongSecret
        exp_alerts:
          - exp_labels: {severity: critical, source: watcher}
            exp_annotations: {summary: "Webhooks of watcher match no secret, and none is accepted. Check the secret file."}
      - eval_time: 50m
        alertname: CatchupWebhooksRefused
        exp_alerts:
          - exp_labels: {severity: warning, source: watcher, cause: storage}
            exp_annotations: {summary: "Webhooks of watcher were refused (storage). See the log of catchup serve."}

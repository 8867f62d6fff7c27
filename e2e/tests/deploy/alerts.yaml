# Unit tests of deploy/monitoring/alerts.yaml, in promtool's format.
# The tests compare all firing alerts, so an unexpected alert fails them too.
rule_files: [rules.json]
tests:
  - name: no alert fires for a leader failover or transient errors
    interval: 1m
    input_series:
      - &up {series: 'up{namespace="k", job="karmada-scheduler", pod="b"}', values: 1x90}
      - {series: 'up{namespace="k", job="karmada-scheduler", pod="a"}', values: 1x10 0x80}
      - {series: 'leader_election_master_status{namespace="k", job="karmada-scheduler", name="l", pod="a"}', values: 1x10 stale}
      - {series: 'leader_election_master_status{namespace="k", job="karmada-scheduler", name="l", pod="b"}', values: 0x11 1x79}
      - {series: 'scheduler_pending_bindings{namespace="k", job="karmada-scheduler", queue="active"}', values: 9x90}
      - {series: 'karmada_scheduler_schedule_attempts_total{namespace="k"}', values: 0+9x90}
      - {series: 'berth_unplaced_bindings{namespace="k", reason="Pending"}', values: 9x90}
      - {series: 'berth_unplaced_bindings{namespace="k", reason="Unschedulable"}', values: 1x10 0x80}
      - {series: 'berth_write_errors_total{namespace="k", write="spec"}', values: 0 5 50x88}
      - {series: 'berth_spread_unmet_bindings{namespace="k"}', values: 1x20 0x70}
      - {series: 'berth_estimator_state{namespace="k", cluster="restarted", state="down"}', values: 1x5 stale}
      - {series: 'berth_estimator_state{namespace="k", cluster="never", state="absent"}', values: 1x90}
      - {series: 'berth_estimator_state{namespace="k", cluster="left", state="up"}', values: 1x5 stale}
      - {series: 'berth_descheduler_moves_total{namespace="k", result="completed"}', values: 0+1x90}
      - {series: 'berth_descheduler_moves_total{namespace="k", result="rolled_back"}', values: 0x30 2x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: []}

  - name: no scheduler target exists
    interval: 1m
    promql_expr_test:
      - expr: &firing sum without (alertstate, namespace, job) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: [{labels: '{alertname="BerthSchedulerDown", severity="critical"}', value: 1}]

  - name: every scrape fails
    interval: 1m
    input_series:
      - {series: 'up{namespace="k", job="karmada-scheduler"}', values: 0x20}
      - {series: 'up{namespace="k", job="karmada-descheduler"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="BerthSchedulerDown", severity="critical"}', value: 1}
          - {labels: '{alertname="BerthDeschedulerHasNoLeader", severity="warning"}', value: 1}

  - name: the leader of a second Lease does not mask a missing leader
    interval: 1m
    input_series:
      - *up
      - {series: 'leader_election_master_status{namespace="k", job="karmada-scheduler", name="main"}', values: 0x20}
      - {series: 'leader_election_master_status{namespace="k", job="karmada-scheduler", name="trial"}', values: 1x20}
      - {series: 'leader_election_master_status{namespace="k", job="karmada-descheduler", name="d"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="BerthSchedulerHasNoLeader", name="main", severity="critical"}', value: 1}
          - {labels: '{alertname="BerthDeschedulerHasNoLeader", severity="warning"}', value: 1}

  - name: the queue stalls, even before the first scheduling attempt
    interval: 1m
    input_series:
      - *up
      - {series: 'scheduler_pending_bindings{namespace="k", job="karmada-scheduler", queue="active"}', values: 9x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: [{labels: '{alertname="BerthQueueStalled", severity="critical"}', value: 1}]

  - name: unscheduled bindings are counted once across leader and standby
    interval: 1m
    input_series:
      - *up
      - {series: 'berth_unplaced_bindings{namespace="k", reason="NoClusterFit", pod="a"}', values: 3x20}
      - {series: 'berth_unplaced_bindings{namespace="k", reason="NoClusterFit", pod="b"}', values: 3x20}
    alert_rule_test:
      - alertname: BerthBindingsStuck
        eval_time: 16m
        exp_alerts:
          - exp_labels: {namespace: k, reason: NoClusterFit, severity: warning}
            exp_annotations:
              summary: "3 bindings are not scheduled: NoClusterFit."
              action: Run `berth explain` on the workloads that have ScheduleBindingFailed events.

  - name: writes keep failing
    interval: 1m
    input_series:
      - *up
      - {series: 'berth_write_errors_total{namespace="k", write="spec"}', values: 0+6x20}
      - {series: 'berth_write_errors_total{namespace="k", write="status"}', values: 4x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples: [{labels: '{alertname="BerthWriteErrors", write="spec", severity="critical"}', value: 1}]

  - name: one estimator fails, one stops reporting, and one is deleted
    interval: 1m
    input_series:
      - *up
      - {series: 'berth_estimator_state{namespace="k", cluster="push", state="up"}', values: 1x4 stale}
      - {series: 'berth_estimator_state{namespace="k", cluster="push", state="down"}', values: _x5 1x20}
      - {series: 'berth_estimator_state{namespace="k", cluster="pull", state="reporting"}', values: 1x4 stale}
      - {series: 'berth_estimator_state{namespace="k", cluster="pull", state="unasked"}', values: _x5 1x20}
      - {series: 'berth_estimator_state{namespace="k", cluster="deleted", state="up", job="karmada-descheduler"}', values: 1x25}
      - {series: 'berth_estimator_state{namespace="k", cluster="deleted", state="absent", job="karmada-scheduler"}', values: _x5 1x20}
      - {series: 'berth_estimator_state{namespace="k", cluster="served", state="reporting"}', values: 1x4 stale}
      - {series: 'berth_estimator_state{namespace="k", cluster="served", state="unasked", job="karmada-descheduler"}', values: _x5 1x20}
      - {series: 'berth_estimator_state{namespace="k", cluster="served", state="up", job="karmada-scheduler"}', values: _x5 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="BerthEstimatorDown", cluster="push", severity="warning"}', value: 1}
          - {labels: '{alertname="BerthEstimatorGone", cluster="pull", severity="warning"}', value: 1}
          - {labels: '{alertname="BerthEstimatorGone", cluster="deleted", severity="warning"}', value: 1}

  - name: a spread constraint stays unmet, and moves fail
    interval: 1m
    input_series:
      - *up
      - {series: 'berth_spread_unmet_bindings{namespace="k"}', values: 2x60}
      - {series: 'berth_descheduler_moves_total{namespace="k", result="failed"}', values: 0x30 1x30}
      - {series: 'berth_descheduler_moves_total{namespace="k", result="rolled_back"}', values: 0x30 2x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="BerthSpreadUnmet", severity="warning"}', value: 1}
          - {labels: '{alertname="BerthMovesFailing", severity="warning"}', value: 1}

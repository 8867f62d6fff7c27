# Standbys export the same gauges as the leader, so these rules take the maximum over pods.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: berth
spec:
  groups:
    - name: berth
      rules:
        - alert: BerthSchedulerDown
          expr: |
            max by (namespace, job) (up{job="karmada-scheduler"}) == 0
            or absent(up{job="karmada-scheduler"})
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No scheduler pod can be scraped; scheduling and failover have probably stopped.
            action: Run `kubectl describe` on the scheduler's pods; the termination message has any startup error.

        - alert: BerthSchedulerHasNoLeader
          expr: max by (namespace, name) (leader_election_master_status{job="karmada-scheduler"}) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No scheduler holds the Lease {{ $labels.name }}, so scheduling and failover have stopped.
            action: Check the Lease's holderIdentity on the Karmada API server, and the pods' logs for leader election errors.

        - alert: BerthDeschedulerHasNoLeader
          expr: |
            max by (namespace) (leader_election_master_status{job="karmada-descheduler"}) == 0
            or max by (namespace) (up{job="karmada-descheduler"}) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The descheduler has no leader, so unschedulable replicas are not moved.
            action: Run `kubectl describe` on the descheduler's pods, and check their logs.

        - alert: BerthQueueStalled
          expr: |
            max by (namespace) (scheduler_pending_bindings{job="karmada-scheduler", queue="active"}) > 0
            unless sum by (namespace) (rate(karmada_scheduler_schedule_attempts_total[5m])) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $value }} bindings are queued; no scheduling attempt finished in 5m."
            action: Check that the Karmada API server accepts writes; if it does, delete the leader's pod.

        - alert: BerthBindingsStuck
          expr: max by (namespace, reason) (berth_unplaced_bindings{reason!="Pending"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} bindings are not scheduled: {{ $labels.reason }}."
            action: Run `berth explain` on the workloads that have ScheduleBindingFailed events.

        - alert: BerthWriteErrors
          expr: sum by (namespace, write) (rate(berth_write_errors_total[5m])) > 0
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: Patches of binding {{ $labels.write }} have been failing for 10m.
            action: The leader's log has the API server's error; check karmada-webhook first, then the scheduler's RBAC.

        - alert: BerthEstimatorDown
          expr: max by (namespace, cluster) (berth_estimator_state{state="down"}) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The estimator of {{ $labels.cluster }} is failing, so that cluster's capacity is estimated without node-level data.
            action: Run `berth estimator status {{ $labels.cluster }}`.

        # Does not fire for a cluster that never had an estimator or that has been unregistered.
        # The descheduler rarely calls estimators, so its `up` state may be stale.
        - alert: BerthEstimatorGone
          expr: |
            (
              max by (namespace, cluster) (max_over_time(berth_estimator_state{state=~"up|reporting"}[6h]))
              and max by (namespace, cluster) (berth_estimator_state{state="absent"})
              or max by (namespace, cluster) (max_over_time(berth_estimator_state{state="reporting"}[6h]))
              and max by (namespace, cluster) (berth_estimator_state{state="unasked"})
            )
            unless max by (namespace, cluster) (berth_estimator_state{state=~"reporting|down"})
            unless max by (namespace, cluster) (berth_estimator_state{state="up", job="karmada-scheduler"})
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The estimator of {{ $labels.cluster }} has lost its Service or stopped reporting.
            action: Run `berth estimator status {{ $labels.cluster }}`. If you uninstalled the estimator, this alert resolves within 6h.

        - alert: BerthSpreadUnmet
          expr: max by (namespace) (berth_spread_unmet_bindings) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} workloads run in fewer groups than the minGroups of their spread constraints."
            action: "`berth diff` lists them; add capacity in the missing groups, then reschedule them."

        - alert: BerthMovesFailing
          expr: sum by (namespace) (increase(berth_descheduler_moves_total{result=~"failed|rolled_back"}[1h])) > 2.5
          labels: {severity: warning}
          annotations:
            summary: At least 3 descheduler moves failed or were rolled back in the last hour.
            action: Check the DescheduleBindingFailed events.

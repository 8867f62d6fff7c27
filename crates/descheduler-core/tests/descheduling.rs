//! Which bindings are descheduled or rebalanced, and the skip reasons of the others.
#![cfg(test)]

use std::time::Duration;

use berth_api::{
    TargetCluster,
    annotations::{DESCHEDULE_STUCK, REBALANCE_AFTER, REBALANCED_AT, STUCK_ON},
};
use berth_descheduler_core::*;
use berth_engine::SchedulingSnapshot;
use berth_fixtures::*;
use jiff::Timestamp;
use serde_json::{Value, from_value, json};

fn with_context<T>(
    clusters: &[Value],
    binding: &Value,
    policy_annotations: Value,
    evaluate: impl FnOnce(DeschedulingContext) -> T,
) -> T {
    let TestScheduler { engine, fleet, affinity_groups, .. } = &TestScheduler::new(clusters);
    evaluate(DeschedulingContext {
        binding: &decode_binding(binding),
        policy_options: &from_value(policy_annotations).unwrap(),
        engine,
        snapshot: SchedulingSnapshot { fleet, affinity_groups, estimates: &() },
        now: NOW,
    })
}

fn format_lists(first: &[TargetCluster], second: &[TargetCluster]) -> String {
    [first, second].map(TargetCluster::format_list).join(" ")
}

/// The reduced and the expected clusters, or the skip reason.
fn plan_reduction(clusters: &[Value], binding: &Value, policy: Value, pods: Option<u32>) -> String {
    let evaluate = |context: DeschedulingContext| context.evaluate_unschedulable(|_| pods);
    match with_context(clusters, binding, policy, evaluate) {
        Some(Ok(reduction)) => format_lists(&reduction.clusters, &reduction.expected),
        Some(Err(reason)) => reason.label().into(),
        None => String::new(),
    }
}

/// The violation, then either the evicted and the expected clusters or the skip reason.
fn plan_rebalance(clusters: &[Value], binding: &Value, delay: Option<&str>) -> String {
    let policy = json!({REBALANCE_AFTER: delay});
    match with_context(clusters, binding, policy, |context| context.evaluate_rebalance()) {
        Some((violation, Ok(plan))) => {
            format!("{violation:?} {}", format_lists(&plan.evicted, &plan.expected))
        }
        Some((violation, Err(reason))) => format!("{violation:?} {}", reason.label()),
        None => String::new(),
    }
}

fn two_of_six_ready(placement: Value) -> Value {
    binding("web", 6, placement).scheduled_on("a:6").with_ready(&[("a", 6, 2)])
}

/// Four replicas on `clusters`, scheduled by the affinity term `term`.
fn on_term(placement: Value, term: &str, clusters: &str) -> Value {
    binding("web", 4, placement).scheduled_on(clusters).with_observed_term(term)
}

/// A binding that prefers `a` and overflows to `b`.
fn with_overflow_tier(clusters: &str) -> Value {
    on_term(aggregated().with_overflow("a", "b"), "private", clusters)
}

fn own_eviction_task(replicas: u32) -> Value {
    json!({"fromCluster": "b", "replicas": replicas, "producer": EVICTION_PRODUCER, "suppressDeletion": true})
}

#[test]
fn reduction_is_limited_by_free_capacity_and_spares_ready_replicas() {
    for web in [dynamic_weights(), aggregated()].map(two_of_six_ready) {
        for (cores_in_a, cores_in_b, pods, expected) in [
            (50, 9, Some(3), "{a:3} {a:3, b:3}"),
            (0, 9, Some(3), "{a:3} {a:3, b:3}"),
            (0, 9, Some(50), "{a:2} {a:2, b:4}"),
            (0, 3, Some(4), "{a:3} {a:3, b:3}"),
            (0, 0, Some(4), "NowhereElse"),
            (0, 9, Some(0), ""),
            (0, 9, None, "NoEstimator"),
        ] {
            let clusters = [cluster("a", cores_in_a), cluster("b", cores_in_b)];
            assert_eq!(plan_reduction(&clusters, &web, json!({}), pods), expected);
        }
    }
    let web = two_of_six_ready(dynamic_weights());
    assert_eq!(plan_reduction(&[cluster("a", 9)], &web, json!({}), Some(4)), "NowhereElse");
}

#[test]
fn each_descheduling_rule_returns_its_skip_reason() {
    let web = two_of_six_ready(dynamic_weights());
    let database = web.clone().with_spec(json!({"resource": {"kind": "StatefulSet"}}));
    let apis = json!({"apiEnablements": [{"groupVersion": "apps/v1", "resources": [{"kind": "Deployment"}, {"kind": "StatefulSet"}]}]});
    let clusters = [cluster("a", 0).with_status(apis.clone()), cluster("b", 9).with_status(apis)];
    let stuck_on = |entry| web.clone().with_annotations(json!({STUCK_ON: entry}));
    let scaling_down = stuck_on("a=2026-12-31T23:59:00Z").with_ready(&[("a", 8, 2)]);
    let single_cluster = two_of_six_ready(dynamic_weights().with_spread("cluster", 1, 1));
    for (binding, policy, expected) in [
        (&database, json!({}), "NoStuckConsent"),
        (&database, json!({DESCHEDULE_STUCK: " True"}), "{a:2} {a:2, b:4}"),
        (&database, json!({DESCHEDULE_STUCK: "yes"}), "BadAnnotation"),
        (&web, json!({DESCHEDULE_STUCK: "false"}), "NoStuckConsent"),
        (&two_of_six_ready(equal_weights()), json!({}), "FixedStrategy"),
        (&single_cluster, json!({}), "WouldDisrupt"),
        (&web.clone().evicted_from("c"), json!({}), "Evicting"),
        (&web.clone().with_spec(json!({"replicas": 7})), json!({}), "NotSettled"),
        (&scaling_down, json!({}), "NotSettled"),
        (&stuck_on("b=2026-12-31T00:00:00Z"), json!({}), "WouldBounce"),
    ] {
        assert_eq!(plan_reduction(&clusters, binding, policy, Some(4)), expected);
    }
}

#[test]
fn stuck_on_is_cleared_when_all_replicas_are_ready_unless_a_rebalancing_caused_it() {
    let unready = two_of_six_ready(dynamic_weights())
        .with_annotations(json!({STUCK_ON: "b=2026-12-31T12:00:00Z"}));
    let ready = unready.clone().with_ready(&[("a", 6, 6)]);
    for (binding, expected) in [
        (unready, false),
        (ready.clone(), true),
        (ready.clone().with_annotations(json!({REBALANCED_AT: "2026-12-30T00:00:00Z"})), true),
        (ready.with_annotations(json!({REBALANCED_AT: "2026-12-31T11:50:00Z"})), false),
    ] {
        with_context(&[cluster("a", 0)], &binding, json!({}), |context| {
            assert_eq!(context.can_clear_stuck_on(Duration::from_mins(5)), expected);
        });
    }
}

#[test]
fn violation_is_rebalanced_only_if_a_reschedule_resolves_it() {
    let in_zone = |name, cores, zone| cluster(name, cores).with_spec(json!({"zones": [zone]}));
    let on_b = |placement| binding("web", 4, placement).scheduled_on("b:4");
    let on_backup = on_term(dynamic_weights().with_backup_term(), "backup", "b:4");
    let weighted = on_b(static_weights(&[("a", 3), ("b", 1)]));
    let two_zones = on_b(dynamic_weights().with_spread("zone", 2, 0));
    let only_a = on_b(dynamic_weights().with(cluster_names(&["a"])));
    let healthy = [in_zone("a", 4, "1"), in_zone("b", 0, "2")];
    let tainted = [in_zone("a", 4, "1").tainted(), in_zone("b", 0, "2")];
    for (binding, when_healthy, when_tainted) in [
        (on_backup, "OnFallbackClusters {b:4} {a:4}", ""),
        (with_overflow_tier("b:4"), "OnFallbackClusters {b:4} {a:4}", ""),
        (weighted, "StaticWeightMismatch {} {a:3, b:1}", ""),
        (two_zones, "TooFewSpreadGroups {} {a:2, b:2}", "TooFewSpreadGroups NoBetterPlacement"),
        (only_a, "AffinityMismatch {b:4} {a:4}", "AffinityMismatch NoBetterPlacement"),
    ] {
        assert_eq!(plan_rebalance(&healthy, &binding, Some("10m")), when_healthy);
        assert_eq!(plan_rebalance(&tainted, &binding, Some("10m")), when_tainted);
        assert!(plan_rebalance(&healthy, &binding, None).ends_with(" NoRebalanceConsent"));
    }
    let (clusters, web) = ([cluster("a", 1), cluster("b", 0)], with_overflow_tier("a:1 b:3"));
    assert_eq!(plan_rebalance(&clusters, &web, Some("0")), "OnFallbackClusters {} {a:2, b:2}");
}

#[test]
fn weight_drift_and_ties_are_not_violations() {
    let clusters = [cluster("a", 999), cluster("b", 0), cluster("c", 5)];
    let scheduled_in_future = json!({"lastScheduledTime": format!("{:.0}", Timestamp::MAX)});
    for binding in [
        dynamic_binding("web", 4).scheduled_on("b:4"),
        binding("web", 4, aggregated()).scheduled_on("b:2 c:2"),
        binding("web", 1, equal_weights()).scheduled_on("b:1"),
        binding("web", 1, static_weights(&[("a", 9), ("b", 1)])).scheduled_on("a:1 b:0"),
        with_overflow_tier("a:4"),
        with_overflow_tier("b:4").with_status(scheduled_in_future),
    ] {
        assert_eq!(plan_rebalance(&clusters, &binding, Some("10m")), "");
    }
}

#[test]
fn each_rebalancing_rule_returns_its_skip_reason() {
    let (clusters, web) = ([cluster("a", 9), cluster("b", 9)], with_overflow_tier("b:4"));
    let check = |binding: &Value, delay, reason| {
        let expected = format!("OnFallbackClusters {reason}");
        assert_eq!(plan_rebalance(&clusters, binding, Some(delay)), expected);
    };
    for delay in ["soon", "-1m", "", "10"] {
        check(&web, delay, "BadAnnotation");
    }
    check(&web.clone().evicted_from("c"), "1m", "Evicting");
    check(&web.with_annotations(json!({STUCK_ON: "a=2026-01-01T00:00:00Z"})), "1m", "WouldBounce");
    let waiting = SkipReason::Waiting { remaining: Duration::from_millis(89_200) };
    let hint = "lower the policy's berth/rebalance-after to start sooner";
    assert_eq!(waiting.to_string(), format!("Rebalancing starts in 1m 30s; {hint}"));
}

#[test]
fn progress_is_derived_from_the_binding() {
    use RebalanceProgress::{InProgress, Overdue, Ready};
    let (recent, old) = ("2026-12-31T23:59:59Z", "2026-12-31T21:00:00Z");
    let tasks = json!([{"fromCluster": "c", "suppressDeletion": true}, own_eviction_task(3)]);
    let spec =
        json!({"gracefulEvictionTasks": tasks, "rescheduleTriggeredAt": "2026-12-31T20:00:00Z"});
    let evicting = with_overflow_tier("a:1").with_spec(spec);
    let started = |time| evicting.clone().with_annotations(json!({REBALANCED_AT: time}));
    let processed = |time| started(time).with_status(json!({"lastScheduledTime": time}));
    let scheduled =
        |time| processed(time).with_spec(json!({"clusters": [{"name": "a", "replicas": 4}]}));
    let retrigger = |binding: Value| binding.with_spec(json!({"rescheduleTriggeredAt": recent}));
    let fail = |binding: Value| {
        binding.with_status(json!({"conditions": [{"type": "Scheduled", "status": "False", "reason": "Unschedulable", "message": "full"}]}))
    };
    let failure =
        RollbackCause::SchedulingFailed { reason: "Unschedulable".into(), message: "full".into() };
    let rollback = |cause: &RollbackCause, removes_trigger| {
        let clusters = decode_binding(&with_overflow_tier("a:1 b:3")).spec.clusters;
        let rollback =
            Rollback { task_indexes: vec![1], clusters, removes_trigger, cause: cause.clone() };
        Some(RebalanceProgress::Rollback(rollback))
    };
    let ready = Some(Ready { task_indexes: vec![1] });
    for (binding, expected) in [
        (started(recent).with_ready(&[("a", 1, 1)]), Some(InProgress)),
        (fail(started(recent)), rollback(&failure, true)),
        (fail(retrigger(started(old))), rollback(&failure, false)),
        (fail(processed(recent)), rollback(&failure, false)),
        (processed(recent).with_spec(json!({"replicas": 0, "clusters": null})), ready.clone()),
        (started(old), rollback(&RollbackCause::SchedulerTimeout, true)),
        (scheduled(recent).with_ready(&[("a", 1, 1)]), Some(InProgress)),
        (scheduled(old).with_ready(&[("a", 4, 3)]), Some(Overdue)),
        (scheduled(old).with_ready(&[("a", 4, 4)]), ready),
        (fail(retrigger(with_overflow_tier("a:4"))), None),
    ] {
        assert_eq!(rebalance_progress(&decode_binding(&binding), NOW), expected);
    }
}

#[test]
fn unschedulable_replicas_cause_a_rollback_unless_it_deletes_the_old_replicas() {
    let clusters = [cluster("a", 9), cluster("b", 0)];
    let tasks = json!({"gracefulEvictionTasks": [own_eviction_task(4)]});
    let evict = |binding: Value| binding.with_spec(tasks.clone());
    let from_backup = |strategy: Value| evict(on_term(strategy.with_backup_term(), "main", "a:4"));
    for (binding, pods, expected) in [
        (evict(with_overflow_tier("a:4")), 4, Some("{b:4}")),
        (evict(with_overflow_tier("a:4")), 2, Some("{a:2, b:4}")),
        (evict(with_overflow_tier("a:4")), 0, None),
        (with_overflow_tier("a:4").evicted_from("b"), 4, None),
        (from_backup(dynamic_weights()), 4, Some("{b:4}")),
        // Both would be rescheduled, starting with the affinity term that excludes `b`.
        (from_backup(dynamic_weights()), 2, None),
        (from_backup(duplicated()), 4, None),
    ] {
        let evaluate = |context: DeschedulingContext| context.evaluate_rollback(|_| Some(pods));
        let binding = binding.with_ready(&[("a", 4, 4 - pods)]);
        let rollback = with_context(&clusters, &binding, json!({}), evaluate);
        let restored = rollback.map(|Rollback { cause, clusters, .. }| {
            assert_eq!(cause, RollbackCause::UnschedulableReplicas(vec![("a".into(), pods)]));
            TargetCluster::format_list(&clusters)
        });
        assert_eq!(restored.as_deref(), expected);
    }
}

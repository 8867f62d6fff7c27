//! Resource summaries, resource models, component sets, estimates and reservations.

use std::{cell::Cell, time::Instant};

use proptest::{collection::vec, prelude::*};

use crate::{generator::seeded_config, harness::*};

/// The available replicas of `binding` on cluster `a`.
fn count_available(TestScheduler { engine, fleet, .. }: &TestScheduler, binding: &Value) -> u32 {
    let demand = Demand::from_binding(&decode_binding(binding), &engine.options);
    fleet.availability(fleet.id("a").unwrap(), &demand, None).available_replicas
}

fn count_sets(grades: &[(u32, u32)], components: &[(u32, u32)]) -> u32 {
    let scheduler = TestScheduler::new(&[cluster_with_models("a", grades)]);
    count_available(&scheduler, &component_set(components))
}

#[test]
fn summary_limits_resources_that_models_omit() {
    for resource in ["nvidia.com/gpu", "ephemeral-storage"] {
        let status = json!({"resourceSummary": {"allocatable": {resource: "8"}}});
        let with_resource = cluster_with_models("a", &[(3, 8)]).with_status(status);
        let clusters = [with_resource, cluster_with_models("b", &[(9, 8)])];
        let job = |replicas| web(replicas, dynamic_weights()).with_request(json!({resource: "4"}));
        check(&clusters, job(2), "a:2");
        check(&clusters, job(3), "Unschedulable");
    }
}

#[test]
fn each_cluster_uses_its_own_grades() {
    let clusters = [("a", (2, 1)), ("b", (2, 4)), ("c", (3, 1))]
        .map(|(name, grade)| cluster_with_models(name, &[grade]));
    check(&clusters, web(13, dynamic_weights()), "a:2 b:8 c:3");
    check(&clusters, web(14, dynamic_weights()), "Unschedulable");
}

#[test]
fn summary_caps_resource_models() {
    let status = json!({"resourceSummary": {"allocating": {"cpu": "99997"}}});
    let scheduler = TestScheduler::new(&[cluster_with_models("a", &[(10, 8)]).with_status(status)]);
    assert_eq!(count_available(&scheduler, &web(1, dynamic_weights())), 3);
}

#[test]
fn reported_replicas_stay_reserved_until_summary_change_or_grace_period_end() {
    let (binding, start) = (web(4, equal_weights()).scheduled_on("a:4"), Instant::now());
    for summary_changes in [true, false] {
        let mut scheduler = TestScheduler::new(&[cluster("a", 10)]);
        scheduler.reserve(&decode_binding(&binding), start);
        assert_eq!(count_available(&scheduler, &binding), 6);
        scheduler.reserve(&decode_binding(&binding.clone().with_ready(&[("a", 3, 0)])), start);
        scheduler.reservations.expire(&mut scheduler.fleet, start + RESERVATION_GRACE_PERIOD / 2);
        assert_eq!(count_available(&scheduler, &binding), 6);
        let TestScheduler { reservations, fleet, .. } = &mut scheduler;
        match summary_changes {
            true => reservations.handle_summary_change(fleet, &"a".into()),
            false => reservations.expire(fleet, start + RESERVATION_GRACE_PERIOD),
        }
        assert_eq!(count_available(&scheduler, &binding), 9);
        scheduler.reservations.set(&mut scheduler.fleet, &"web".into(), None, start);
        assert_eq!(count_available(&scheduler, &binding), 10);
    }
}

#[test]
fn overflowing_reservation_is_released_exactly() {
    let small = web(4, equal_weights()).scheduled_on("a:4");
    let huge = binding("huge", 2, duplicated()).with_request(json!({"cpu": "8Ei"}));
    let mut scheduler = TestScheduler::new(&[cluster("a", 10)]);
    scheduler.reserve(&decode_binding(&small), Instant::now());
    for (current, expected) in [("a:2", 0), ("a:1", 0), ("", 6)] {
        scheduler.reserve(&decode_binding(&huge.clone().scheduled_on(current)), Instant::now());
        assert_eq!(count_available(&scheduler, &small), expected);
    }
}

#[test]
fn component_set_is_reserved_until_healthy() {
    let job = component_set(&[(1, 1), (2, 2)]).scheduled_on("a");
    let healthy = json!({"aggregatedStatus": [{"clusterName": "a", "health": "Healthy"}]});
    for (status, expected) in [(json!({}), 1), (healthy, 2)] {
        let mut scheduler = TestScheduler::new(&[cluster("a", 10)]);
        scheduler.reserve(&decode_binding(&job.clone().with_status(status)), Instant::now());
        assert_eq!(count_available(&scheduler, &job), expected);
    }
}

#[test]
fn scaled_component_set_stays_on_full_cluster_with_updated_counts() {
    let targets = json!([{"name": "a", "components": [{"name": "part0", "replicas": 1}, {"name": "part1", "replicas": 2}]}]);
    let job = component_set(&[(1, 1), (7, 2)]).scheduled_on("a");
    for edit in [json!({}), json!({"placement": {"clusterTolerations": [{"key": "new"}]}})] {
        let job = job.clone().with_spec(json!({"clusters": targets})).with_spec(edit);
        let target =
            &get_assignment(&[cluster("a", 0), cluster("b", 99)], &job).unwrap().clusters[0];
        assert_eq!((target.name.as_str(), target.components[1].replicas), ("a", 7));
    }
}

#[test]
fn estimators_are_queried_only_if_capacity_can_change_result() {
    struct CallCounter(Cell<usize>);
    impl Estimates for CallCounter {
        fn max_available_replicas(&self, _: ClusterId) -> Option<u32> {
            self.0.update(|count| count + 1);
            Some(5)
        }
    }
    let scheduler = TestScheduler::new(&[cluster_with_models("a", &[(1, 1)]), cluster("full", 0)]);
    let on_max_clusters = |max| web(6, duplicated().with_spread("cluster", 1, max));
    for (binding, expected, call_count) in [
        (web(3, dynamic_weights()), "a:3", 1),
        (web(6, dynamic_weights()), "Unschedulable", 1),
        (web(3, dynamic_weights()).scheduled_on("a:4"), "a:3", 0),
        (web(6, static_weights(&[("a", 1)])), "a:6", 0),
        (on_max_clusters(2), "a:6 full:6", 0),
        (on_max_clusters(1), "a:6", 1),
        (on_max_clusters(1).scheduled_on("full:6"), "full:6", 0),
    ] {
        let counter = CallCounter(Cell::new(0));
        let result = scheduler.schedule_with(&decode_binding(&binding), &counter);
        assert_eq!((format_result(&result).as_str(), counter.0.get()), (expected, call_count));
    }
}

proptest! {
    #![proptest_config(seeded_config(300))]

    #[test]
    fn component_set_goes_to_cluster_that_fits_most(models in vec(vec((0..5_u32, 0..20_u32), 1..4), 1..8), components in vec((1..4_u32, 0..6_u32), 2..4)) {
        let clusters: Vec<_> = models.iter().enumerate().map(|(i, grades)| cluster_with_models(&format!("c{i}"), grades)).collect();
        let counts: Vec<_> = models.iter().map(|grades| count_sets(grades, &components)).collect();
        let best = counts.iter().position(|count| *count > 0 && Some(count) == counts.iter().max());
        let expected = best.map_or("Unschedulable".into(), |index| format!("c{index}:0"));
        prop_assert_eq!(format_result(&schedule(&clusters, &component_set(&components))), expected);
    }

    #[test]
    fn set_count_equals_first_fit_per_pod(grades in vec((0..5_u32, 0..40_u32), 1..4), components in vec((1..4_u32, 0..6_u32), 1..4)) {
        let mut nodes: Vec<_> = grades.iter().flat_map(|&(count, cores)| vec![(cores, 110); count as usize]).collect();
        let mut add_pod = |cores: u32| {
            let node = nodes.iter_mut().find(|(free_cores, free_pods)| *free_cores >= cores && *free_pods > 0);
            node.map(|node| *node = (node.0 - cores, node.1 - 1)).is_some()
        };
        let expected = (0..).take_while(|_| components.iter().all(|&(pods, cores)| (0..pods).all(|_| add_pod(cores)))).count();
        prop_assert_eq!(count_sets(&grades, &components), expected as u32);
    }
}

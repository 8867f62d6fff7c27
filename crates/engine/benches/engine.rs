//! One scheduling cycle for each kind of binding, at three fleet sizes.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use berth_fixtures::{TestScheduler, decode, generated::*};
use criterion::Criterion;

fn main() {
    let mut criterion = (Criterion::default().sample_size(10))
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
        .configure_from_args();
    for size in [100, 1000, 10_000] {
        let scheduler = TestScheduler::new(&Generator::new(1, size).fleet());
        for kind in KINDS.into_iter().chain(["unschedulable"]) {
            // The same seed gives every fleet size the same bindings.
            let mut generator = Generator::new(2, size);
            let generate = |index| match kind {
                "unschedulable" => generator.too_large(index),
                _ => generator.binding(index, kind),
            };
            let bindings: Vec<_> = (0..64).map(generate).map(|b| decode(&b)).collect();
            let mut bindings = bindings.iter().cycle();
            let mut schedule_next = || scheduler.schedule_with(bindings.next().unwrap(), &());
            criterion.bench_function(&format!("{kind}/{size}"), |b| b.iter(&mut schedule_next));
        }
    }
}

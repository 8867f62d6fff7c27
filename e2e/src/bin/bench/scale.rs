//! Workloads with large fleets, and with changes that reschedule many bindings.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use berth_e2e::{DaemonProcess, User};
use berth_fixtures::{generated::name_of_cluster, *};
use serde_json::{Value, json};

use crate::{observer::BindingObserver, options::Options, testbed::*};

/// A high-priority binding whose scheduling latency is measured.
fn build_probe(index: usize) -> Value {
    dynamic_binding(&format!("probe{index}"), 3).with_priority(1000)
}

/// Measures a `change` that reschedules all `bindings`, and a probe created one second after it.
fn measure_rescheduling(
    testbed: &Testbed,
    scheduler: &Path,
    bindings: &[Value],
    change: impl FnOnce(),
) -> anyhow::Result<String> {
    testbed.load(bindings)?;
    let mut observer = BindingObserver::start(&testbed.env)?;
    let _scheduler = testbed.env.start_daemon(scheduler, User::Admin, UNTHROTTLED)?;
    observer.measure_latency(&testbed.env, &build_probe(0))?;
    let start = Instant::now();
    change();
    thread::sleep(Duration::from_secs(1));
    let latency = observer.measure_latency(&testbed.env, &build_probe(1))?;
    let total = observer.wait_for_count(bindings.len() + 2)? - start;
    let count = bindings.len();
    Ok(format!("{count} rescheduled in {total:.1?}, a high-priority binding in {latency:.0?}"))
}

pub fn run_cluster_loss(options: &Options) -> anyhow::Result<()> {
    let clusters = format!("{}:4", name_of_cluster(0));
    let build = |index| dynamic_binding(&format!("w{index}"), 4).scheduled_on(&clusters);
    let bindings: Vec<_> = (0..options.scale_count(5000)).map(build).collect();
    options.compare_schedulers("loss: a cluster is deleted", |scheduler| {
        let testbed = Testbed::new(options.seed, 100)?;
        let delete_cluster = || testbed.env.delete(&testbed.clusters[0]);
        measure_rescheduling(&testbed, scheduler, &bindings, delete_cluster)
    })
}

pub fn run_label_change(options: &Options) -> anyhow::Result<()> {
    let (labels, cluster) = (json!({"edge": "yes"}), name_of_cluster(0));
    let placement = json!({"clusterAffinity": {"labelSelector": {"matchLabels": labels}}});
    let build = |index| config_map(&format!("w{index}"), placement.clone()).scheduled_on(&cluster);
    let bindings: Vec<_> = (0..options.scale_count(10_000)).map(build).collect();
    options.compare_schedulers("follow: a cluster gains a label", |scheduler| {
        let testbed = Testbed::new(options.seed, 100)?;
        let label = |cluster| testbed.env.patch(cluster, json!({"metadata": {"labels": labels}}));
        label(&testbed.clusters[0]);
        measure_rescheduling(&testbed, scheduler, &bindings, || label(&testbed.clusters[1]))
    })
}

pub fn run_large_fleet(options: &Options) -> anyhow::Result<()> {
    options.compare_schedulers("fleet: 1000 clusters", |program| {
        let mut testbed = Testbed::new(options.seed, 1000)?;
        let mut measure_startup = |loaded_count, count| {
            let indexes = options.scale_count(loaded_count)..options.scale_count(count);
            testbed.load_settled_bindings(indexes.clone())?;
            let mut observer = BindingObserver::start(&testbed.env)?;
            let scheduler = testbed.env.start_daemon(program, User::Admin, UNTHROTTLED)?;
            let latency = observer.measure_latency(&testbed.env, &build_probe(count))?;
            let (cpu, memory) = (read_cpu_seconds(&scheduler)?, read_peak_rss_mib(&scheduler)?);
            let count = indexes.end;
            println!("  startup, {count} bindings: {latency:.1?}, {cpu:.2} CPU-s, {memory} MiB");
            anyhow::Ok(scheduler)
        };
        measure_startup(0, 10_000)?;
        measure_startup(10_000, 30_000)?;
        let scheduler = measure_startup(30_000, 100_000)?;
        measure_steady_state(options, &mut testbed, &scheduler)
    })
}

/// Measures idle scheduling latency, and then CPU use while many bindings are unschedulable and
/// every cluster's status changes every 10 seconds.
fn measure_steady_state(
    options: &Options,
    testbed: &mut Testbed,
    scheduler: &DaemonProcess,
) -> anyhow::Result<String> {
    let mut observer = BindingObserver::start(&testbed.env)?;
    thread::sleep(Duration::from_secs(5));
    let mut latencies = Vec::new();
    for probe in (0..300).map(build_probe) {
        latencies.push(observer.measure_latency(&testbed.env, &probe)?);
        thread::sleep(Duration::from_millis(50));
    }
    latencies.sort();
    let (median, p99) = (latencies[149], latencies[296]);
    println!("  create to settled, idle: median {median:.1?}, p99 {p99:.1?}");

    let count = options.scale_count(10_000);
    for index in 0..count {
        // One per transaction, so that the scheduler's watch cannot skip any.
        let unschedulable = testbed.generator.too_large(index);
        testbed.write_to_etcd(&[unschedulable])?;
    }
    observer.wait_for_count(latencies.len() + count)?;
    drop(observer);
    testbed.wait_for_write_counts()?;
    let (start, initial_cpu) = (Instant::now(), read_cpu_seconds(scheduler)?);
    for (tick, batch) in (1..=600).zip(testbed.clusters.chunks(10).cycle()) {
        let update = |cluster| testbed.generator.generate_status_update(cluster);
        let updates = Vec::from_iter(batch.iter().map(update));
        testbed.write_to_etcd(&updates)?;
        thread::sleep((Duration::from_millis(100) * tick).saturating_sub(start.elapsed()));
    }
    let cores = (read_cpu_seconds(scheduler)? - initial_cpu) / start.elapsed().as_secs_f64();
    Ok(format!("{count} unschedulable, status updates every 10 s: {:.1}% of a core", 100.0 * cores))
}

//! Workloads whose new bindings all exist before the scheduler starts.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use berth_e2e::*;
use berth_estimator_api::TlsFiles;
use berth_fixtures::{generated::*, *};
use serde_json::{Value, json};

use crate::{observer::BindingObserver, options::Options, testbed::*};

const CLUSTER_COUNT: usize = 100;
/// The placement kinds that Karmada's scheduler also implements with default feature gates.
const COMMON_KINDS: [&str; 7] =
    ["config", "duplicated", "static", "dynamic", "aggregated", "groups", "regions"];
const ENABLE_COMPONENT_SETS: &str = "--feature-gates=MultiplePodTemplatesScheduling=true";

struct Burst {
    testbed: Testbed,
    bindings: Vec<Value>,
}

impl Burst {
    fn new(options: &Options, kinds: &[&str], count: usize) -> anyhow::Result<Self> {
        let mut testbed = Testbed::new(options.seed, CLUSTER_COUNT)?;
        let generate = |index| testbed.generator.binding(index, kinds[index % kinds.len()]);
        let bindings: Vec<_> = (0..count).map(generate).collect();
        testbed.load(&bindings)?;
        Ok(Self { testbed, bindings })
    }

    /// A burst on six regions without resource models. Karmada's scheduler is much slower with
    /// either more regions or resource models, which would dominate a comparison.
    fn new_comparable(options: &Options, count: usize) -> anyhow::Result<Self> {
        let burst = Self::new(options, &COMMON_KINDS, count)?;
        for (index, cluster) in burst.testbed.clusters.iter().enumerate() {
            let spec = json!({"region": format!("region{}", index % 6), "zones": null, "resourceModels": null});
            let status = json!({"resourceSummary": {"allocatableModelings": null}});
            burst.testbed.env.patch(cluster, json!({"spec": spec}));
            burst.testbed.env.patch(cluster, json!({"status": status}));
        }
        Ok(burst)
    }

    /// Measures the time from the start of `scheduler` until all new bindings have settled. The
    /// other figures include the writes that follow.
    fn measure(&self, scheduler: &Path, flags: &[&str]) -> anyhow::Result<String> {
        let initial_writes = self.testbed.wait_for_write_counts()?;
        let (mut observer, start) = (BindingObserver::start(&self.testbed.env)?, Instant::now());
        let scheduler = self.testbed.env.start_daemon(scheduler, User::Admin, flags)?;
        let seconds = (observer.wait_for_count(self.bindings.len())? - start).as_secs_f64();
        let scheduled = observer.settled.values().filter(|binding| binding.is_scheduled).count();
        let writes = self.testbed.wait_for_write_counts()?;
        let [binding_writes, event_writes] = [0, 1].map(|kind| writes[kind] - initial_writes[kind]);
        let (cpu, memory) = (read_cpu_seconds(&scheduler)?, read_peak_rss_mib(&scheduler)?);
        let metric = "karmada_scheduler_scheduling_algorithm_duration_seconds_sum";
        let algorithm = 1000.0 * scheduler.sum_metric(metric, "");
        Ok(format!(
            "{seconds:6.2} s, {scheduled} scheduled, {cpu:5.2} CPU-s, {memory:3} MiB, \
             {binding_writes:5} binding writes, {event_writes:5} event writes, \
             {algorithm:6.1} ms algorithm time"
        ))
    }

    /// Measures the lower bound: a client that only sends each binding's spec and status patch.
    fn measure_floor(&self) -> anyhow::Result<Duration> {
        const CONCURRENCY: usize = 32;
        let build_patches = |binding: &Value| {
            let path = get_object_path(binding);
            let placed = binding.clone().scheduled_on("a:1 b:1 c:1");
            let spec = json!({"metadata": {"annotations": placed["metadata"]["annotations"]}, "spec": {"clusters": placed["spec"]["clusters"]}});
            let status = placed["status"].clone().with(json!({"schedulerObservedGeneration": 2}));
            [(path.clone(), spec), (path + "/status", json!({"status": status}))]
        };
        let patches: Vec<_> = self.bindings.iter().map(build_patches).collect();
        let kubeconfig = self.testbed.env.kubeconfig(User::Admin);
        let (mut observer, start) = (BindingObserver::start(&self.testbed.env)?, Instant::now());
        thread::scope(|scope| {
            for chunk in patches.chunks(patches.len().div_ceil(CONCURRENCY)) {
                let client = JsonClient::from_kubeconfig(&kubeconfig)?;
                scope.spawn(move || {
                    for (path, patch) in chunk.as_flattened() {
                        client.patch(path, patch).unwrap_or_else(|error| panic!("{error:#}"));
                    }
                });
            }
            anyhow::Ok(())
        })?;
        Ok(observer.wait_for_count(patches.len())? - start)
    }
}

pub fn run_defaults(options: &Options) -> anyhow::Result<()> {
    let count = options.scale_count(400);
    options.compare_schedulers(&format!("defaults: {count} new bindings"), |scheduler| {
        Burst::new_comparable(options, count)?.measure(scheduler, &[])
    })
}

pub fn run_burst(options: &Options) -> anyhow::Result<()> {
    let count = options.scale_count(2000);
    options.compare_schedulers(&format!("burst: {count} new bindings"), |scheduler| {
        Burst::new_comparable(options, count)?.measure(scheduler, UNTHROTTLED)
    })?;
    let floor = Burst::new_comparable(options, count)?.measure_floor()?;
    println!("  {:6.2} s  floor: two patches per binding, no scheduler", floor.as_secs_f64());
    Ok(())
}

pub fn run_restart(options: &Options) -> anyhow::Result<()> {
    let count = options.scale_count(10_000);
    options.compare_schedulers(&format!("restart: 1 new binding behind {count}"), |scheduler| {
        let mut burst = Burst::new_comparable(options, 0)?;
        burst.testbed.load_settled_bindings(0..count)?;
        let mut measure_startup = |name| {
            burst.bindings = vec![dynamic_binding(name, 3)];
            burst.testbed.load(&burst.bindings)?;
            burst.measure(scheduler, UNTHROTTLED)
        };
        // The first run lets the scheduler rewrite the generated bindings as it would have stored
        // them, and is discarded. Lists are sorted by name, so these bindings are listed last.
        measure_startup("zz-first")?;
        measure_startup("zz-second")
    })
}

pub fn run_latency(options: &Options) -> anyhow::Result<()> {
    [0, 50].into_iter().try_for_each(|millis| {
        let delay = RequestFault::Delay(Duration::from_millis(millis));
        options.compare_schedulers(&format!("latency: {millis} ms added by a proxy"), |scheduler| {
            let burst = Burst::new(options, &KINDS, options.scale_count(2000))?;
            let proxy = FaultProxy::start(&burst.testbed.env.kubeconfig(User::Admin))?;
            proxy.set_fault_injector(move |_, _| Some(delay));
            let flags = [ENABLE_COMPONENT_SETS, &proxy.master_flag()];
            burst.measure(scheduler, &[UNTHROTTLED, &flags].concat())
        })
    })
}

pub fn run_kinds(options: &Options) -> anyhow::Result<()> {
    KINDS.into_iter().try_for_each(|kind| {
        options.compare_schedulers(&format!("kinds: {kind}"), |scheduler| {
            Burst::new(options, &[kind], options.scale_count(500))?
                .measure(scheduler, &[UNTHROTTLED, &[ENABLE_COMPONENT_SETS]].concat())
        })
    })
}

pub fn run_estimators(options: &Options) -> anyhow::Result<()> {
    let healthy = MockEstimator::start(MockResponse::Count(5000), &TlsFiles::default())?;
    let hanging = MockEstimator::start(MockResponse::Hang, &TlsFiles::default())?;
    let failing_ports = [hanging.port, allocate_port()];
    for (title, failing_count, has_reports) in [
        ("estimators: all healthy", 0, false),
        ("estimators: 10 unreachable or hanging", 10, false),
        ("estimators: reports of 200 nodes", 0, true),
    ] {
        options.compare_schedulers(title, |scheduler| {
            let burst = Burst::new(options, &["dynamic", "aggregated"], options.scale_count(1000))?;
            let mut failing = failing_ports.into_iter().cycle().take(failing_count);
            for cluster in (0..CLUSTER_COUNT).map(name_of_cluster) {
                let port = failing.next().unwrap_or(healthy.port);
                burst.testbed.env.create_estimator_service(&cluster, port);
            }
            if has_reports {
                burst.testbed.publish_reports()?;
            }
            burst.measure(scheduler, &[UNTHROTTLED, &["--enable-scheduler-estimator"]].concat())
        })?;
    }
    Ok(())
}

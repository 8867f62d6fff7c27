//! Workloads for the `berth` command and the descheduler.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use berth_e2e::{MockEstimator, MockResponse, TestEnv, User, build_command, poll_until_some};
use berth_estimator_api::TlsFiles;
use berth_fixtures::{generated::*, *};

use crate::{observer::TIMEOUT, options::Options, testbed::*};

pub fn run_tools(options: &Options) -> anyhow::Result<()> {
    for (cluster_count, binding_count) in [(100, 1000), (1000, 10_000)] {
        let binding_count = options.scale_count(binding_count);
        let mut testbed = Testbed::new(options.seed, cluster_count)?;
        println!("tools: {cluster_count} clusters, {binding_count} bindings");
        write_manifests(&mut testbed, binding_count)?;
        measure_cli(&testbed.env, &["plan -f all.json", "plan -f all.yaml"])?;
        testbed.env.install_policy_crds()?;
        testbed.load_settled_bindings(0..binding_count)?;
        measure_cli(&testbed.env, &["explain w5", "explain w5 --reservations"])?;
        measure_cli(&testbed.env, &["plan w5 --replicas=50", "plan --without member1", "diff"])?;
        measure_descheduler(&testbed, binding_count / 10)?;
        println!("tools: the same, with a report of 200 nodes from each cluster");
        testbed.publish_reports()?;
        measure_cli(&testbed.env, &["explain w5 --replicas=50", "estimator status"])?;
    }
    Ok(())
}

fn measure_cli(env: &TestEnv, command_lines: &[&str]) -> anyhow::Result<()> {
    for args in command_lines {
        let mut berth = build_command("berth", &env.kubeconfig(User::Admin), args);
        let start = Instant::now();
        let output = berth.current_dir(env.temp_dir()).output()?;
        ensure!(!output.stdout.is_empty(), "berth {args}: {output:?}");
        println!("  berth {args}: {:.2} s", start.elapsed().as_secs_f64());
    }
    Ok(())
}

fn write_manifests(testbed: &mut Testbed, binding_count: usize) -> anyhow::Result<()> {
    let generate = |index| testbed.generator.binding(index, KINDS[index % KINDS.len()]);
    let objects = [testbed.clusters.clone(), (0..binding_count).map(generate).collect()].concat();
    let directory = testbed.env.temp_dir();
    fs::write(directory.join("all.json"), serde_json::to_string(&objects)?)?;
    Ok(fs::write(directory.join("all.yaml"), serde_saphyr::to_string_multiple(&objects)?)?)
}

/// Adds `count` bindings with unschedulable replicas, and measures the first two passes.
fn measure_descheduler(testbed: &Testbed, count: usize) -> anyhow::Result<()> {
    let estimator = MockEstimator::start(MockResponse::Count(1), &TlsFiles::default())?;
    let clusters: Vec<_> = (0..testbed.clusters.len()).map(name_of_cluster).collect();
    clusters.iter().for_each(|name| testbed.env.create_estimator_service(name, estimator.port));
    let build_binding = |(index, cluster): (usize, &String)| {
        let binding = dynamic_binding(&format!("unschedulable{index}"), 4);
        binding.scheduled_on(&format!("{cluster}:4")).with_ready(&[(cluster, 4, 2)])
    };
    testbed.load(&Vec::from_iter((0..count).zip(clusters.iter().cycle()).map(build_binding)))?;
    let descheduler = testbed.env.start_descheduler(&["--dry-run", "--descheduling-interval=3s"]);
    let read_histogram = |suffix| {
        descheduler.sum_metric(&format!("berth_descheduler_pass_duration_seconds_{suffix}"), "")
    };
    let wait_for_total_seconds = |pass_count| {
        let probe = || {
            thread::sleep(Duration::from_secs(1));
            (read_histogram("count") >= pass_count).then(|| read_histogram("sum"))
        };
        poll_until_some(TIMEOUT, probe).context("the descheduler completed no pass")
    };
    let first = wait_for_total_seconds(1.0)?;
    let (second, memory) = (wait_for_total_seconds(2.0)? - first, read_peak_rss_mib(&descheduler)?);
    println!(
        "  descheduler, {count} more bindings with unschedulable replicas: \
         first pass {first:.2} s, second pass {second:.2} s, {memory} MiB"
    );
    Ok(())
}

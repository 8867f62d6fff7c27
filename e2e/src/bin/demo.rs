//! `make demo`: the scheduler on a real API server. With `--hold`, `make local-up`.
//!
//! There are no member clusters or Karmada controllers, so the demo simulates them: it reports
//! replicas as ready, updates allocated resources, and evicts from a failed cluster.

use std::{
    env,
    io::{self, IsTerminal},
    thread,
    time::Duration,
};

use anyhow::{Context, bail};
use berth_api::{Binding, Object, ResourceType};
use berth_e2e::*;
use berth_fixtures::*;
use serde_json::{Value, json};

struct Demo {
    scheduler: DaemonProcess,
    env: TestEnv,
    clusters: Vec<Value>,
}

fn main() -> anyhow::Result<()> {
    println!("Starting etcd, kube-apiserver and the scheduler on loopback…");
    let env = TestEnv::start_karmada(&[]);
    let clusters = env.admin.create_from_file(&get_project_path("examples/fleet.yaml"))?;
    let scheduler = env.start_scheduler(&[]);
    let mut demo = Demo { scheduler, env, clusters };
    if env::args().any(|arg| arg == "--hold") { demo.run_forever() } else { demo.run_steps() }
}

impl Demo {
    fn run_steps(&self) -> anyhow::Result<()> {
        let web = self.create_binding("web")?;
        self.print_step(1, "web: 6 replicas, weighted 2:1 between the two cloud clusters", &web)?;
        let shop = self.create_binding("shop")?;
        self.print_step(2, "shop: 4 replicas of 1 CPU, preferring the private cluster", &shop)?;
        self.env.patch(&shop, json!({"spec": {"replicas": 14}}));
        self.print_step(3, "shop scales to 14: what does not fit overflows to the cloud", &shop)?;
        self.env.patch(&shop, json!({"spec": {"replicas": 7}}));
        self.print_step(4, "shop scales to 7: overflow replicas are removed first", &shop)?;
        self.simulate_cluster_failure("cloud-east", &web);
        self.print_step(5, "cloud-east becomes unreachable: web fails over", &web)?;
        println!("\nDone. `make local-up` keeps this control plane running for experiments.");
        Ok(())
    }

    fn run_forever(&mut self) -> anyhow::Result<()> {
        for name in ["web", "shop"] {
            let binding = self.simulate_rollout(&self.create_binding(name)?)?;
            println!("{name} is scheduled to {}", format_outcome(&binding));
        }
        println!("\n  export KUBECONFIG={}", self.env.kubeconfig(User::Admin).display());
        println!("  {} get resourcebindings -o yaml", find_kube_tool("kubectl")?.display());
        println!("  tail -f {}", self.scheduler.process.log_path.display());
        println!("  curl http://{}/metrics", self.scheduler.http_address);
        println!("\nPress Ctrl-C to stop the servers and delete their files.");
        while self.scheduler.process.wait_timeout(Duration::ZERO).is_none() {
            thread::sleep(Duration::from_secs(1));
        }
        bail!("the scheduler has exited:\n{}", self.scheduler.process.read_log())
    }

    fn create_binding(&self, name: &str) -> anyhow::Result<Value> {
        let path = get_project_path(&format!("examples/demo/{name}.yaml"));
        Ok(self.env.admin.create_from_file(&path)?.remove(0))
    }

    /// Taints `name` and evicts `binding` from it, as Karmada's taint manager does.
    fn simulate_cluster_failure(&self, name: &str, binding: &Value) {
        let taint = json!({"key": "cluster.karmada.io/unreachable", "effect": "NoExecute"});
        self.env.patch(&cluster(name, 0), json!({"spec": {"taints": [taint]}}));
        self.env.update_with_retry(binding, |stored| build_eviction_patch(stored, name));
    }

    /// Waits until `binding` is scheduled, reports its replicas as running, and returns it.
    fn simulate_rollout(&self, binding: &Value) -> anyhow::Result<Value> {
        let get_targets = || get_target_clusters(&self.env.get(binding));
        let count_assigned = || get_targets().iter().map(|target| target.1).sum::<u64>();
        wait_until(|| self.env.get(binding)["spec"]["replicas"] == count_assigned());
        let targets = get_targets();
        let ready = targets.iter().map(|(name, count)| (&**name, *count as u32, *count as u32));
        self.env.patch(binding, build_status(&Vec::from_iter(ready)));
        for cluster in &self.clusters {
            let allocated = json!({"cpu": format!("{}m", self.sum_requested_millicores(cluster)?)});
            let status = json!({"resourceSummary": {"allocated": allocated}});
            self.env.patch(cluster, json!({"status": status}));
        }
        // After an eviction, the generation is observed only once the aggregated status is current.
        wait_until(|| !self.env.get_outcome(binding).ends_with("pending"));
        Ok(self.env.get(binding))
    }

    fn sum_requested_millicores(&self, cluster: &Value) -> anyhow::Result<i64> {
        let bindings = self.env.admin.get(&get_collection_path(ResourceType::BINDINGS, ""))?;
        let (name, mut sum) = (as_str(&cluster["metadata"]["name"]), 0);
        for binding in as_array(&bindings["items"]) {
            let spec = Binding::decode(&binding.to_string())?.spec;
            if let Some(target) = spec.clusters.iter().find(|target| target.name == name)
                && let Some(requirements) = &spec.replica_requirements
            {
                sum += requirements.resource_request.get("cpu") * i64::from(target.replicas);
            }
        }
        Ok(sum)
    }

    /// Prints the placement of `binding`, and the scheduler's log line for this step.
    fn print_step(&self, number: usize, title: &str, binding: &Value) -> anyhow::Result<()> {
        println!("\n{number}. {title}");
        let targets = get_target_clusters(&self.simulate_rollout(binding)?);
        for cluster in &self.clusters {
            let name = as_str(&cluster["metadata"]["name"]);
            let replicas: u64 = targets.iter().filter(|t| t.0 == name).map(|t| t.1).sum();
            let bar = "█".repeat(replicas as usize);
            let requested = self.sum_requested_millicores(cluster)? as f64 / 1000.0;
            let total = as_str(&cluster["status"]["resourceSummary"]["allocatable"]["cpu"]);
            let usage = format!("{requested:>2} of {total} CPUs requested");
            println!("   {name:<11} {bar:<9} {replicas:>2}   {usage}");
        }
        let log_line = poll_until_some(DEFAULT_TIMEOUT, || {
            let log = self.scheduler.process.read_log();
            let line = log.lines().filter(|line| line.contains(" binding=")).nth(number - 1)?;
            Some(line.split_once(" INFO ")?.1.to_owned())
        });
        println!("   log: {}", log_line.context("the scheduler logged no result")?);
        if io::stdout().is_terminal() {
            thread::sleep(Duration::from_millis(1500));
        }
        Ok(())
    }
}

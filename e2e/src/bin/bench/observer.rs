//! Records when each binding settles, from a watch.

use std::{
    collections::HashMap,
    convert::Infallible,
    path::Path,
    pin::pin,
    sync::mpsc::{Receiver, Sender, channel},
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use berth_api::{Binding, Name, Object, ResourceType};
use berth_e2e::{BackgroundServer, TestEnv, User, create_kube_client, get_collection_path};
use berth_fixtures::as_str;
use futures::TryStreamExt;
use kube::core::{Request, WatchEvent};
use serde_json::Value;

/// Timeout of each wait in the benchmark.
pub const TIMEOUT: Duration = Duration::from_mins(15);

/// A binding settles when it is scheduled with its generation observed, or has `Scheduled=False`.
pub struct Settlement {
    time: Instant,
    pub is_scheduled: bool,
}

pub struct BindingObserver {
    receiver: Receiver<(Name, Settlement)>,
    /// The first settlement of each binding since the observer started.
    pub settled: HashMap<Name, Settlement>,
    _watch: BackgroundServer,
}

impl BindingObserver {
    pub fn start(env: &TestEnv) -> anyhow::Result<Self> {
        let path = get_collection_path(ResourceType::BINDINGS, "");
        let list = env.admin.get(&format!("{path}?limit=1"))?;
        let resource_version = as_str(&list["metadata"]["resourceVersion"]).into();
        let (kubeconfig, (sender, receiver)) = (env.kubeconfig(User::Admin), channel());
        let watch = BackgroundServer::spawn(async move |_| {
            let Err(error) = watch_bindings(&kubeconfig, resource_version, &sender).await;
            eprintln!("the benchmark's binding watch failed: {error:#}");
        })?;
        Ok(Self { receiver, settled: HashMap::new(), _watch: watch })
    }

    /// Waits until `count` bindings have settled, and returns the time of the last.
    pub fn wait_for_count(&mut self, count: usize) -> anyhow::Result<Instant> {
        self.receive_until(|observer| observer.settled.len() >= count)?;
        self.settled.values().map(|settlement| settlement.time).max().context("no bindings")
    }

    /// Creates `binding`, and returns the time until it is scheduled.
    pub fn measure_latency(&mut self, env: &TestEnv, binding: &Value) -> anyhow::Result<Duration> {
        let (name, start) = (as_str(&binding["metadata"]["name"]), Instant::now());
        env.create(binding);
        self.receive_until(|observer| observer.settled.contains_key(name))?;
        ensure!(self.settled[name].is_scheduled, "binding {name} is unschedulable");
        Ok(self.settled[name].time - start)
    }

    fn receive_until(&mut self, is_done: impl Fn(&Self) -> bool) -> anyhow::Result<()> {
        while !is_done(self) {
            let (name, settlement) =
                self.receiver.recv_timeout(TIMEOUT).context("no binding settled")?;
            self.settled.entry(name).or_insert(settlement);
        }
        Ok(())
    }
}

async fn watch_bindings(
    kubeconfig: &Path,
    mut resource_version: Name,
    sender: &Sender<(Name, Settlement)>,
) -> anyhow::Result<Infallible> {
    let client = create_kube_client(kubeconfig).await?;
    let bindings = Request::new(get_collection_path(ResourceType::BINDINGS, ""));
    loop {
        let request = bindings.watch(&Default::default(), &resource_version)?;
        let mut events = pin!(client.request_events::<Binding>(request).await?);
        while let Some(event) = events.try_next().await? {
            let binding = match event {
                WatchEvent::Added(binding) | WatchEvent::Modified(binding) => binding,
                WatchEvent::Error(status) => bail!("{status:?}"),
                WatchEvent::Deleted(_) | WatchEvent::Bookmark(_) => continue,
            };
            resource_version = binding.resource_version().clone();
            let Binding { metadata, status, .. } = binding;
            // The scheduler's spec patch increments the generation.
            let is_scheduled = metadata.generation > 1
                && status.scheduler_observed_generation == metadata.generation;
            let has_failed = status.scheduled_condition().is_some_and(|c| c.status == "False");
            if is_scheduled || has_failed {
                let settlement = Settlement { time: Instant::now(), is_scheduled: !has_failed };
                sender.send((metadata.name, settlement))?;
            }
        }
    }
}

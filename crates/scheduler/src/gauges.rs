//! Gauges over all bindings and clusters. They are updated incrementally, never by a scan.

use std::time::{Duration, Instant};

use berth_api::{Binding, Name, ScheduledReason::*, Uid};
use berth_daemon::metrics::register;
use berth_engine::Fleet;
use foldhash::{HashMap, HashSet};
use prometheus::{IntGauge, IntGaugeVec, Opts, Registry};

const PUBLISH_INTERVAL: Duration = Duration::from_secs(1);

pub struct BindingGauges {
    scheduler_name: Name,
    owned: IntGauge,
    unscheduled_by_reason: [(&'static str, IntGauge); 4],
    pending: IntGauge,
    spread_violations: IntGauge,
    violating_uids: HashSet<Uid>,
    /// By cluster name, whether or not the cluster exists. A sum of 0 has no entry.
    replica_counts: HashMap<Name, i64>,
    replicas: IntGaugeVec,
    reserved_replicas: IntGaugeVec,
    published_clusters: HashSet<Name>,
    next_publish: Option<Instant>,
}

impl BindingGauges {
    pub fn new(scheduler_name: &Name, registry: &Registry) -> prometheus::Result<Self> {
        let gauge = |name: &str, help: &str| register(registry, IntGauge::new(name, help));
        let gauges = |name, help, label| {
            register(registry, IntGaugeVec::new(Opts::new(name, help), &[label]))
        };
        let help = "Bindings that are not scheduled";
        let unscheduled = gauges("berth_unplaced_bindings", help, "reason")?;
        let help = "Scheduled bindings that violate a spread constraint";
        let spread_violations = gauge("berth_spread_unmet_bindings", help)?;
        let help = "Replicas assigned to a cluster";
        let replicas = gauges("berth_cluster_replicas", help, "cluster")?;
        let help = "Replicas with a reservation on a cluster";
        let reserved_replicas = gauges("berth_cluster_reserved_replicas", help, "cluster")?;
        Ok(Self {
            scheduler_name: scheduler_name.clone(),
            owned: gauge("berth_bindings", "Bindings that belong to this scheduler")?,
            unscheduled_by_reason: [NoClusterFit, Unschedulable, QuotaExceeded, SchedulerError]
                .map(|reason| (reason.as_str(), unscheduled.with_label_values(&[reason.as_str()]))),
            pending: unscheduled.with_label_values(&["Pending"]),
            spread_violations,
            violating_uids: HashSet::default(),
            replica_counts: HashMap::default(),
            replicas,
            reserved_replicas,
            published_clusters: HashSet::default(),
            next_publish: None,
        })
    }

    /// Counts the `new` version of a binding instead of the `old` one.
    pub fn update(&mut self, old: Option<&Binding>, new: Option<&Binding>) {
        let has_moved =
            old.zip(new).is_none_or(|(old, new)| old.spec.clusters != new.spec.clusters);
        for (binding, sign) in [(old, -1), (new, 1)] {
            let Some(binding) = binding else { continue };
            if binding.belongs_to(&self.scheduler_name) {
                self.owned.add(sign);
                if !binding.status.is_scheduled() {
                    self.select_unscheduled_gauge(binding).add(sign);
                }
            }
            for target in binding.spec.clusters.iter().take_while(|_| has_moved) {
                let count = self.replica_counts.entry(target.name.clone()).or_default();
                *count += sign * i64::from(target.replicas);
                if *count == 0 {
                    self.replica_counts.remove(&target.name);
                }
            }
        }
        let is_owned = new.is_some_and(|new| new.belongs_to(&self.scheduler_name));
        if let Some(old) = old.filter(|_| !is_owned) {
            self.set_has_spread_violation(&old.metadata.uid, false);
        }
    }

    pub fn set_has_spread_violation(&mut self, uid: &Uid, has_violation: bool) {
        match has_violation {
            true => self.violating_uids.insert(uid.clone()),
            false => self.violating_uids.remove(uid),
        };
        self.spread_violations.set(self.violating_uids.len() as i64);
    }

    /// Sets the gauges of each cluster, and removes those of deleted clusters.
    pub fn publish(&mut self, fleet: &Fleet, now: Instant) {
        if self.next_publish.is_some_and(|next| now < next) {
            return;
        }
        self.next_publish = Some(now + PUBLISH_INTERVAL);
        for deleted in self.published_clusters.extract_if(|name| fleet.id(name).is_none()) {
            for gauges in [&self.replicas, &self.reserved_replicas] {
                let _ = gauges.remove_label_values(&[deleted.as_str()]);
            }
        }
        for name in fleet.clusters().map(|cluster| cluster.name()) {
            let labels = [name.as_str()];
            let replicas = self.replica_counts.get(name).copied().unwrap_or(0);
            self.replicas.with_label_values(&labels).set(replicas);
            self.reserved_replicas.with_label_values(&labels).set(fleet.reserved_replicas(name));
            self.published_clusters.insert(name.clone());
        }
    }

    fn select_unscheduled_gauge(&self, binding: &Binding) -> &IntGauge {
        let reason = binding.status.scheduled_condition().map_or("", |stored| &stored.reason);
        let entry = self.unscheduled_by_reason.iter().find(|(label, _)| *label == reason);
        entry.map_or(&self.pending, |(_, gauge)| gauge)
    }
}

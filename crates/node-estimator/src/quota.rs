//! The remaining capacity of ResourceQuotas.

use std::collections::BTreeMap;

use berth_api::{Component, Name, Quantity, ReplicaRequirements, Resources};
use serde::{Deserialize, Serialize};

use crate::count::clamp_count;

type Quantities = BTreeMap<Name, Quantity>;

/// One requirement of a quota's `scopeSelector`. An entry of its `scopes` has the operator `Exists`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QuotaScope {
    pub scope_name: Name,
    pub operator: Name,
    pub values: Vec<Name>,
}

impl QuotaScope {
    /// `pod` does not say whether it has `activeDeadlineSeconds` or cross-namespace affinity.
    /// Both are rare, so they are assumed to be absent.
    fn matches(&self, pod: &ReplicaRequirements) -> bool {
        let class = &pod.priority_class_name;
        let best_effort = ["cpu", "memory"].iter().all(|name| pod.resource_request.get(name) <= 0);
        match (self.scope_name.as_str(), self.operator.as_str()) {
            ("PriorityClass", "In") => self.values.contains(class),
            ("PriorityClass", "NotIn") => !self.values.contains(class),
            ("PriorityClass", "Exists") => !class.is_empty(),
            ("PriorityClass", "DoesNotExist") => class.is_empty(),
            ("BestEffort", _) => best_effort,
            ("NotBestEffort", _) => !best_effort,
            ("NotTerminating", _) => true,
            _ => false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Quota {
    /// The quota applies to pods that match every scope.
    scopes: Vec<QuotaScope>,
    /// Keyed by pod resource name. Unlike in [`Resources`], an absent resource is unlimited.
    #[serde(rename = "free")]
    remaining: BTreeMap<Name, i64>,
}

impl Quota {
    /// From a ResourceQuota's `status.hard` and `status.used`.
    pub fn new(scopes: Vec<QuotaScope>, hard: &Quantities, used: &Quantities) -> Self {
        let mut remaining = BTreeMap::new();
        for (key, hard) in hard {
            if let (Some(resource), Some(used)) = (parse_quota_key(key), used.get(key)) {
                let amount = Resources::from_iter([(&resource, *hard - *used)]).get(&resource);
                let minimum = remaining.entry(resource).or_insert(amount);
                *minimum = amount.min(*minimum);
            }
        }
        Self { scopes, remaining }
    }

    /// The total request of those `pods` that match the scopes.
    fn compute_usage<'a>(&self, pods: impl Iterator<Item = PodCount<'a>>) -> Resources {
        let mut usage = Resources::default();
        for (pod, count) in pods.filter(|(pod, _)| self.scopes.iter().all(|s| s.matches(pod))) {
            usage.add(&pod.resource_request.to_pod_request(), count.into());
        }
        usage
    }

    fn count_fitting(&self, usage: &Resources) -> i64 {
        let divide = |(name, amount)| Some(self.remaining.get::<str>(name)? / amount);
        usage.iter().filter_map(divide).min().unwrap_or(i64::MAX)
    }
}

/// The pod resource that a key of `status.hard` limits. A limit is never below its request, so a
/// quota on limits also bounds requests.
fn parse_quota_key(key: &str) -> Option<Name> {
    let resource = match key {
        "cpu" | "memory" | "ephemeral-storage" | "pods" => key,
        "count/pods" => Resources::PODS,
        _ if key.starts_with("hugepages-") => key,
        _ => key.strip_prefix("requests.").or(key.strip_prefix("limits."))?,
    };
    Some(resource.into())
}

/// Quotas by namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Quotas(BTreeMap<Name, Vec<Quota>>);

impl FromIterator<(Name, Quota)> for Quotas {
    fn from_iter<I: IntoIterator<Item = (Name, Quota)>>(quotas: I) -> Self {
        let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
        for (namespace, quota) in quotas.into_iter().filter(|(_, q)| !q.remaining.is_empty()) {
            by_namespace.entry(namespace).or_default().push(quota);
        }
        Self(by_namespace)
    }
}

impl Quotas {
    pub fn max_available_replicas(&self, requirements: &ReplicaRequirements) -> u32 {
        self.count_fitting(&requirements.namespace, [(requirements, 1)].into_iter())
    }

    pub fn max_available_component_sets(&self, namespace: &str, components: &[Component]) -> u32 {
        self.count_fitting(namespace, get_pod_counts(components))
    }

    pub(crate) fn assume(&mut self, namespace: &str, components: &[Component]) {
        for quota in self.0.get_mut(namespace).into_iter().flatten() {
            let usage = quota.compute_usage(get_pod_counts(components));
            for (name, remaining) in &mut quota.remaining {
                *remaining = remaining.saturating_sub(usage.get(name));
            }
        }
    }

    fn count_fitting<'a>(
        &self,
        namespace: &str,
        pods: impl Iterator<Item = PodCount<'a>> + Clone,
    ) -> u32 {
        let quotas = self.0.get(namespace).into_iter().flatten();
        let counts = quotas.map(|quota| quota.count_fitting(&quota.compute_usage(pods.clone())));
        clamp_count(counts.min().unwrap_or(i64::MAX))
    }
}

type PodCount<'a> = (&'a ReplicaRequirements, u32);

fn get_pod_counts(components: &[Component]) -> impl Iterator<Item = PodCount<'_>> + Clone {
    components.iter().map(|component| (&component.replica_requirements, component.replicas))
}

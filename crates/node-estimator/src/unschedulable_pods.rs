use std::{collections::BTreeMap, time::Duration};

use berth_api::{Name, ObjectReference};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Identifies a pod owner. The API version is omitted, since an owner reference may use another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct WorkloadKey {
    group: Name,
    kind: Name,
    namespace: Name,
    name: Name,
}

impl WorkloadKey {
    pub fn new(api_version: &str, kind: &Name, namespace: &Name, name: &Name) -> Self {
        let group = api_version.split_once('/').map_or("", |(group, _)| group).into();
        Self { group, kind: kind.clone(), namespace: namespace.clone(), name: name.clone() }
    }
}

/// For each workload, the sorted Unix times in seconds at which its pods became unschedulable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UnschedulablePods(pub(crate) BTreeMap<WorkloadKey, Vec<i64>>);

impl FromIterator<(WorkloadKey, Timestamp)> for UnschedulablePods {
    fn from_iter<I: IntoIterator<Item = (WorkloadKey, Timestamp)>>(pods: I) -> Self {
        let mut times = BTreeMap::<_, Vec<_>>::new();
        for (workload, since) in pods {
            times.entry(workload).or_default().push(since.as_second());
        }
        times.values_mut().for_each(|seconds| seconds.sort_unstable());
        Self(times)
    }
}

impl UnschedulablePods {
    /// The number of pods of `workload` that have been unschedulable for at least `threshold`.
    pub fn count(&self, workload: &ObjectReference, threshold: Duration, now: Timestamp) -> u32 {
        let ObjectReference { api_version, kind, namespace, name, .. } = workload;
        let seconds = self.0.get(&WorkloadKey::new(api_version, kind, namespace, name));
        let cutoff = now.checked_sub(threshold).map_or(i64::MIN, Timestamp::as_second);
        seconds.into_iter().flatten().filter(|since| **since <= cutoff).count() as u32
    }
}

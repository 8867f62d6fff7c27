use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Name, Quantity};

pub(crate) type ResourceList = BTreeMap<Name, Quantity>;

/// CPU in millicores, and every other resource in whole units. An absent resource is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "ResourceList")]
pub struct Resources {
    cpu: i64,
    memory: i64,
    pods: i64,
    /// Sorted by name and without zeros, so that the derived `Eq` and `Hash` are correct.
    scalars: Vec<(Name, i64)>,
}

impl Resources {
    pub const PODS: &str = "pods";

    pub fn get(&self, name: &str) -> i64 {
        match name {
            "cpu" => self.cpu,
            "memory" => self.memory,
            Self::PODS => self.pods,
            _ => self.scalars.iter().find(|entry| entry.0 == name).map_or(0, |entry| entry.1),
        }
    }

    pub fn set(&mut self, name: &str, amount: i64) {
        match name {
            "cpu" => self.cpu = amount,
            "memory" => self.memory = amount,
            Self::PODS => self.pods = amount,
            _ => match self.scalars.binary_search_by(|entry| entry.0.as_str().cmp(name)) {
                Ok(index) if amount == 0 => drop(self.scalars.remove(index)),
                Ok(index) => self.scalars[index].1 = amount,
                Err(_) if amount == 0 => {}
                Err(index) => self.scalars.insert(index, (name.into(), amount)),
            },
        }
    }

    /// The non-zero amounts.
    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        [("cpu", self.cpu), ("memory", self.memory), (Self::PODS, self.pods)]
            .into_iter()
            .filter(|(_, amount)| *amount != 0)
            .chain(self.scalars.iter().map(|(name, amount)| (name.as_str(), *amount)))
    }

    /// Whether there is any resource other than CPU, memory and pods.
    pub fn has_scalar_resources(&self) -> bool {
        !self.scalars.is_empty()
    }

    /// Adds `factor` × `other`; a negative `factor` subtracts.
    pub fn add(&mut self, other: &Self, factor: i64) {
        let sum = |total: i64, amount: i64| total.saturating_add(amount.saturating_mul(factor));
        self.cpu = sum(self.cpu, other.cpu);
        self.memory = sum(self.memory, other.memory);
        self.pods = sum(self.pods, other.pods);
        for (name, amount) in &other.scalars {
            self.set(name, sum(self.get(name), *amount));
        }
    }

    /// Raises `pods` to at least 1 and drops negative amounts, which would increase capacity.
    pub fn to_pod_request(&self) -> Self {
        let mut pod: Self = self.iter().filter(|(_, amount)| *amount > 0).collect();
        pod.pods = pod.pods.max(1);
        pod
    }

    pub fn clamp_max(mut self, max: i64) -> Self {
        let scalars = self.scalars.iter_mut().map(|(_, amount)| amount);
        for amount in [&mut self.cpu, &mut self.memory, &mut self.pods].into_iter().chain(scalars) {
            *amount = max.min(*amount);
        }
        self
    }

    /// How many times `request` fits; `i64::MAX` if it is empty.
    #[inline]
    pub fn count_fitting(&self, request: &Self) -> i64 {
        let divide = |available: i64, requested: i64| match requested {
            1.. => available.max(0) / requested,
            _ => i64::MAX,
        };
        let count = divide(self.cpu, request.cpu)
            .min(divide(self.memory, request.memory))
            .min(divide(self.pods, request.pods));
        let scalars = request.scalars.iter();
        scalars.map(|(name, amount)| divide(self.get(name), *amount)).fold(count, i64::min)
    }

    /// The requested resource that determines [`count_fitting`](Self::count_fitting).
    pub fn limiting_resource<'a>(&self, request: &'a Self) -> Option<&'a str> {
        let requested = request.iter().filter(|(_, amount)| *amount > 0);
        requested.min_by_key(|(name, amount)| self.get(name).max(0) / amount).map(|(name, _)| name)
    }
}

impl<'a> FromIterator<(&'a str, i64)> for Resources {
    fn from_iter<I: IntoIterator<Item = (&'a str, i64)>>(amounts: I) -> Self {
        let mut resources = Self::default();
        amounts.into_iter().for_each(|(name, amount)| resources.set(name, amount));
        resources
    }
}

impl<'a> FromIterator<(&'a Name, Quantity)> for Resources {
    fn from_iter<I: IntoIterator<Item = (&'a Name, Quantity)>>(quantities: I) -> Self {
        let to_integer = |(name, quantity): (&'a Name, Quantity)| {
            (name.as_str(), if name == "cpu" { quantity.milli_value() } else { quantity.value() })
        };
        quantities.into_iter().map(to_integer).collect()
    }
}

impl From<ResourceList> for Resources {
    fn from(list: ResourceList) -> Self {
        list.iter().map(|(name, quantity)| (name, *quantity)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(json: &str) -> Resources {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn count_fitting_is_determined_by_the_limiting_resource() {
        let available = decode(r#"{"cpu": "8", "memory": "8Gi", "nvidia.com/gpu": 3}"#);
        for (request, count, limiting_resource) in [
            (decode(r#"{"cpu": "500m", "memory": "2G"}"#), 4, "memory"),
            (decode(r#"{"cpu": "1", "nvidia.com/gpu": "2"}"#), 1, "nvidia.com/gpu"),
            (decode(r#"{"example.com/fpga": "1"}"#), 0, "example.com/fpga"),
        ] {
            assert_eq!(available.count_fitting(&request), count);
            assert_eq!(available.limiting_resource(&request), Some(limiting_resource));
        }
    }

    #[test]
    fn subtraction_removes_zero_entries() {
        let mut sum = Resources::default();
        let request = decode(r#"{"cpu": "1", "nvidia.com/gpu": "2"}"#);
        sum.add(&request, 3);
        assert_eq!(sum.iter().collect::<Vec<_>>(), [("cpu", 3000), ("nvidia.com/gpu", 6)]);
        sum.add(&request, -3);
        assert_eq!(sum, Resources::default());
    }
}

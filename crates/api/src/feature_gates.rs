//! Karmada's feature gates. All are accepted, because installers pass one list to every component.

use std::str::FromStr;

const ALL_ALPHA: &str = "AllAlpha";
const ALL_BETA: &str = "AllBeta";

/// Each gate's name, the gate that sets its whole maturity stage, and its default value.
const KNOWN_GATES: [(&str, &str, bool); 19] = [
    (ALL_ALPHA, ALL_ALPHA, false),
    (ALL_BETA, ALL_BETA, false),
    ("ContextualLogging", ALL_BETA, true),
    ("ControllerPriorityQueue", ALL_BETA, true),
    ("CustomizedClusterResourceModeling", ALL_BETA, true),
    ("Failover", ALL_BETA, false),
    ("FederatedQuotaEnforcement", ALL_ALPHA, false),
    ("GracefulEviction", ALL_BETA, true),
    ("LoggingAlphaOptions", ALL_ALPHA, false),
    ("LoggingBetaOptions", ALL_BETA, true),
    ("MultiClusterService", ALL_ALPHA, false),
    ("MultiplePodTemplatesScheduling", ALL_ALPHA, false),
    ("PriorityBasedScheduling", ALL_BETA, true),
    ("PropagateDeps", ALL_BETA, true),
    ("PropagationPolicyPreemption", ALL_ALPHA, false),
    ("ResourceQuotaEstimate", ALL_ALPHA, false),
    // Enabled by default, unlike in Karmada, and not affected by AllAlpha or AllBeta.
    ("SchedulingOvercommitProtection", "", true),
    ("StatefulFailoverInjection", ALL_ALPHA, false),
    ("WorkloadAffinity", ALL_ALPHA, false),
];

/// One `Name=value` item of `--feature-gates`. An empty item sets nothing.
#[derive(Clone, Copy, Debug)]
pub struct FeatureGateSetting(Option<(&'static str, bool)>);

impl FromStr for FeatureGateSetting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self(None));
        }
        let (name, value) = text.split_once('=').ok_or("expected Name=true or Name=false")?;
        let names = KNOWN_GATES.map(|(name, ..)| name);
        match names.iter().find(|known| **known == name.trim()) {
            Some(name) => Ok(Self(Some((name, parse_go_bool(value.trim())?)))),
            None => Err(format!("unknown feature gate; expected one of {}", names.join(", "))),
        }
    }
}

/// Accepts the same values as Go's `strconv.ParseBool`.
pub fn parse_go_bool(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("expected true or false"),
    }
}

/// The gates that affect berth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeatureGates {
    pub resource_modeling: bool,
    pub multiple_pod_templates: bool,
    pub policy_preemption: bool,
    pub priority_scheduling: bool,
    pub resource_quota_estimate: bool,
    pub overcommit_protection: bool,
    pub workload_affinity: bool,
}

impl FeatureGates {
    pub fn new(settings: &[FeatureGateSetting]) -> Self {
        let find_last = |name| settings.iter().flat_map(|s| s.0).rfind(|(gate, _)| *gate == name);
        let is_enabled = |name| {
            KNOWN_GATES.iter().filter(|gate| gate.0 == name).any(|&(_, stage, default)| {
                find_last(name).or(find_last(stage)).map_or(default, |(_, value)| value)
            })
        };
        Self {
            resource_modeling: is_enabled("CustomizedClusterResourceModeling"),
            multiple_pod_templates: is_enabled("MultiplePodTemplatesScheduling"),
            policy_preemption: is_enabled("PropagationPolicyPreemption"),
            priority_scheduling: is_enabled("PriorityBasedScheduling"),
            resource_quota_estimate: is_enabled("ResourceQuotaEstimate"),
            overcommit_protection: is_enabled("SchedulingOvercommitProtection"),
            workload_affinity: is_enabled("WorkloadAffinity"),
        }
    }
}

impl Default for FeatureGates {
    fn default() -> Self {
        Self::new(&[])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_gates(text: &str) -> FeatureGates {
        FeatureGates::new(&text.split(',').map(|item| item.parse().unwrap()).collect::<Vec<_>>())
    }

    #[test]
    fn explicit_gate_overrides_its_stage() {
        let gates = parse_gates("WorkloadAffinity=false,AllAlpha=true,AllBeta=false");
        assert!(gates.multiple_pod_templates && !gates.workload_affinity);
        assert!(!gates.resource_modeling && !gates.priority_scheduling);
    }

    #[test]
    fn overcommit_protection_is_disabled_only_explicitly() {
        let flags = ["", "AllAlpha=false", "AllAlpha=true, SchedulingOvercommitProtection = F"];
        assert_eq!(flags.map(|flag| parse_gates(flag).overcommit_protection), [true, true, false]);
    }
}

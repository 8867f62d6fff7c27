//! Placements with their source JSON, interned so that equal ones are parsed and stored once.

use std::{
    cell::{Cell, RefCell},
    sync::{Arc, Weak},
};

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::value::RawValue;

use crate::{AffinityTerm, Placement, PlacementHash, decode::from_json_with_path, hash_value};

/// Kubernetes' limit for all annotations of an object, one of which stores the placement.
const MAX_PLACEMENT_BYTES: usize = 256 << 10;
/// This limit and the next bound the duration of a scheduling cycle, which blocks other bindings.
const MAX_AFFINITY_TIERS: usize = 256;
const MAX_SPREAD_CONSTRAINTS: usize = 16;

thread_local! {
    /// By the hash of the JSON. It is thread-local because serde passes no state to a decoder.
    static INTERNED: RefCell<HashMap<u64, Weak<RawPlacement>>> = RefCell::default();
    /// Unused entries are removed when the map exceeds this size, which amortizes the scan.
    static CLEANUP_THRESHOLD: Cell<usize> = const { Cell::new(0) };
}

#[derive(Debug)]
pub struct RawPlacement {
    pub parsed: Placement,
    /// Preserves unknown fields.
    pub json: Box<str>,
    pub hash: PlacementHash,
}

impl RawPlacement {
    /// For `#[serde(deserialize_with)]`.
    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Arc<Self>>, D::Error> {
        let Some(json) = Option::<Box<RawValue>>::deserialize(input)? else { return Ok(None) };
        let placement =
            Self::find_interned(json.get()).map_or_else(|| Self::parse(json.into()), Ok);
        placement.map(Some).map_err(Error::custom)
    }

    pub(crate) fn find_interned(json: &str) -> Option<Arc<Self>> {
        let interned = INTERNED.with_borrow(|map| map.get(&hash_value(json))?.upgrade());
        interned.filter(|placement| *placement.json == *json)
    }

    fn parse(json: Box<str>) -> Result<Arc<Self>, String> {
        check_limit(json.len(), MAX_PLACEMENT_BYTES, "bytes")?;
        let parsed: Placement = from_json_with_path(&json).map_err(|error| error.to_string())?;
        let tier_count = parsed.cluster_affinities.iter().flat_map(AffinityTerm::tiers).count();
        check_limit(tier_count, MAX_AFFINITY_TIERS, "affinity terms and overflow tiers")?;
        check_limit(parsed.spread_constraints.len(), MAX_SPREAD_CONSTRAINTS, "spread constraints")?;
        let hash = PlacementHash::from_json(&json).ok_or("not an object")?;
        let placement = Arc::new(Self { parsed, json, hash });
        INTERNED.with_borrow_mut(|map| {
            map.insert(hash_value(&placement.json), Arc::downgrade(&placement));
            if map.len() > CLEANUP_THRESHOLD.get() {
                map.retain(|_, other| other.strong_count() > 0);
                CLEANUP_THRESHOLD.set(2 * map.len() + 64);
            }
        });
        Ok(placement)
    }
}

fn check_limit(count: usize, limit: usize, unit: &str) -> Result<(), String> {
    if count > limit { Err(format!("{count} {unit} exceed the limit of {limit}")) } else { Ok(()) }
}

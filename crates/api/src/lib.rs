//! Karmada's API types, decoded once into compact values.
//!
//! - Only the fields that scheduling needs are kept, so these types are never written back whole.
//! - An invalid field is recorded as a [`DecodeError`]; it fails neither its object nor its list.
//! - This crate does no I/O, and depends on no other berth crate.

pub mod annotations;
pub mod bin_packing;
pub mod feature_gates;

mod affinity;
mod binding;
mod binding_meta;
mod binding_spec;
mod binding_status;
mod cluster;
mod decode;
mod duration;
mod identifier;
mod placement;
mod placement_hash;
mod pod;
mod policy;
mod quantity;
mod raw_placement;
mod requirements;
mod resource_type;
mod resources;
mod taint;

// kube-core compiles only if some crate selects k8s-openapi's Kubernetes version.
use k8s_openapi as _;

pub use self::{
    affinity::*, binding::*, binding_meta::*, binding_spec::*, binding_status::*, cluster::*,
    decode::*, duration::*, identifier::*, placement::*, placement_hash::*, pod::*, policy::*,
    quantity::*, raw_placement::*, requirements::*, resource_type::*, resources::*, taint::*,
};

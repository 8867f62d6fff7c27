//! `karmada-scheduler` on a real API server, with the RBAC roles in `deploy/`.
#![cfg(test)]

mod estimators;
mod leader_election;
mod observability;
mod placement;
mod startup;

use std::{array, fs, time::Duration};

use berth_e2e::*;
use berth_fixtures::*;
use serde_json::{Value, json};

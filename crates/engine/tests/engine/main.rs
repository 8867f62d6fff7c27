//! In-process tests of the engine with the built-in plugins.
#![allow(clippy::unwrap_used)]

mod assignment;
mod capacity;
mod conformance;
mod filters;
mod generator;
mod harness;
mod messages;
mod plugins;
mod properties;
mod recipes;
mod spread;

//! Cargo builds the binary for the end-to-end tests only if this crate has an integration test.

use std::process::Command;

#[test]
fn default_probe_port_is_the_deschedulers_own() {
    let output = Command::new(env!("CARGO_BIN_EXE_karmada-descheduler")).arg("--help").output();
    assert!(String::from_utf8(output.unwrap().stdout).unwrap().contains(":10358"));
}

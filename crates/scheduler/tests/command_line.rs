//! The output that needs no API server.
#![allow(clippy::unwrap_used)]

use std::process::Command;

fn run_scheduler(args: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_karmada-scheduler")).args(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn subcommands_print_and_exit() {
    let expected = format!("karmada-scheduler version: berth v{}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(run_scheduler(&["version"]), expected);
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(run_scheduler(&["completion", shell]).contains("leader-elect-retry-period"));
    }
}

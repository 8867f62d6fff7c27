//! Commands that run to completion.
#![allow(clippy::unwrap_used, reason = "a panic fails the calling test")]

use std::{path::Path, process::Command};

use crate::paths::find_program;

pub struct CommandOutput {
    pub exit_code: i32,
    pub stdout: String,
    /// Standard output, and then standard error.
    pub text: String,
}

impl CommandOutput {
    #[track_caller]
    pub fn assert_contains(self, expected: &str) -> Self {
        assert!(self.text.contains(expected), "{expected:?} is not in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn assert_exit_code(self, expected: i32) -> Self {
        assert_eq!(self.exit_code, expected, "{}", self.text);
        self
    }
}

/// Runs `command` without colors and at the default terminal width.
pub fn run_command(command: &mut Command) -> CommandOutput {
    let output = command.env_remove("COLUMNS").env("NO_COLOR", "1").output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    let text = stdout.clone() + &String::from_utf8_lossy(&output.stderr);
    CommandOutput { exit_code: output.status.code().unwrap(), stdout, text }
}

/// The command for a `program` of the workspace, with `args` split at whitespace.
pub fn build_command(program: &str, kubeconfig: &Path, args: &str) -> Command {
    let mut command = Command::new(find_program(program).unwrap());
    command.args(args.split_whitespace()).env("KUBECONFIG", kubeconfig);
    command
}

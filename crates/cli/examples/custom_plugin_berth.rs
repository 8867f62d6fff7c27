//! The `berth` command with the scheduler example's plugin, so that it predicts that scheduler.

#[path = "../../scheduler/examples/plugin/prefer_renewable.rs"]
mod prefer_renewable;

fn main() -> std::process::ExitCode {
    berth::main(prefer_renewable::build_plugins())
}

//! The descheduler for the `custom_plugin` scheduler. It needs the scheduler's plugins to predict
//! the scheduler's results.

#[path = "../../scheduler/examples/plugin/prefer_renewable.rs"]
mod prefer_renewable;

fn main() -> std::process::ExitCode {
    berth_descheduler::main(prefer_renewable::build_plugins())
}

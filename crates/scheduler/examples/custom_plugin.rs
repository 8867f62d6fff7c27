//! `karmada-scheduler` with one more plugin, which `--plugins='*,-PreferRenewable'` disables.

#[path = "plugin/prefer_renewable.rs"]
mod prefer_renewable;

fn main() -> std::process::ExitCode {
    berth_scheduler::main(prefer_renewable::build_plugins())
}

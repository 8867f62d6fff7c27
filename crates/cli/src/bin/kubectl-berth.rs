//! kubectl runs this for `kubectl berth`.

fn main() -> std::process::ExitCode {
    berth::main(berth_plugins::built_in())
}

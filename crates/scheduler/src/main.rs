fn main() -> std::process::ExitCode {
    berth_scheduler::main(berth_plugins::built_in())
}

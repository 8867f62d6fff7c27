fn main() -> std::process::ExitCode {
    berth_descheduler::main(berth_plugins::built_in())
}

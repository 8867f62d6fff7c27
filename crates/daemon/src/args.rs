//! Command-line parsing that accepts the syntax of Go's pflag.

use std::{ffi::OsString, io};

use anyhow::{Result, anyhow};
use berth_api::feature_gates::parse_go_bool;
use berth_kube_util::VERSION;
use clap::{Arg, ArgAction, ArgMatches, Command, Parser, error::ContextKind, value_parser};
use clap_complete::Shell;

/// klog and pprof flags, accepted so that existing manifests work.
const IGNORED_BOOL_FLAGS: &str = "add-dir-header alsologtostderr enable-pprof \
    legacy-stderr-threshold-behavior log-json-split-stream log-text-split-stream logtostderr \
    one-output skip-headers skip-log-headers";
const IGNORED_VALUE_FLAGS: &str = "alsologtostderrthreshold log-backtrace-at log-dir log-file \
    log-file-max-size log-flush-frequency log-json-info-buffer-size log-text-info-buffer-size \
    profiling-bind-address stderrthreshold vmodule";

/// The parsed flags, and the names of those that were set but have no effect.
type Invocation<F> = (F, Vec<String>);

/// Returns `None` after printing the help, the version or completions. `extra_ignored_flags` are
/// the program's own flags that take a value and have no effect.
pub fn parse_args<F: Parser>(
    args: impl IntoIterator<Item = OsString>,
    extra_ignored_flags: &[&'static str],
) -> Result<Option<Invocation<F>>> {
    let parsed = match_args(F::command(), args.into_iter().collect(), extra_ignored_flags)?;
    let Some((matches, ignored_flags)) = parsed else { return Ok(None) };
    Ok(Some((F::from_arg_matches(&matches)?, ignored_flags)))
}

/// The part of [`parse_args`] that is not generic.
fn match_args(
    command: Command,
    args: Vec<OsString>,
    extra_ignored_flags: &[&'static str],
) -> Result<Option<Invocation<ArgMatches>>> {
    let new_flag = |name: &'static str| Arg::new(name).long(name).hide(true);
    let bools = IGNORED_BOOL_FLAGS.split(' ').map(new_flag);
    let values = IGNORED_VALUE_FLAGS.split(' ').chain(extra_ignored_flags.iter().copied());
    let values = values.map(|name| new_flag(name).allow_hyphen_values(true));
    let ignored: Vec<_> = bools.map(|arg| arg.value_parser(parse_go_bool)).chain(values).collect();
    let shell = Arg::new("shell").required(true).value_parser(value_parser!(Shell));
    let mut command = command
        .args(&ignored)
        .mut_args(accept_go_bool_syntax)
        .args_override_self(true)
        .subcommand(Command::new("version").about("Print the version"))
        .subcommand(Command::new("completion").about("Print a shell completion script").arg(shell));
    let program = command.get_name().to_owned();

    let args = drop_empty_args(args.into_iter().map(normalize_flag_name), &command);
    let matches = match command.try_get_matches_from_mut(args) {
        Ok(matches) => matches,
        Err(error) if error.use_stderr() => return Err(format_single_line(&error, &program)),
        Err(help) => return Ok(help.print().map(|()| None)?),
    };
    match matches.subcommand() {
        None => {
            let names = ignored.iter().map(|arg| arg.get_id().as_str());
            let names = names.filter(|name| matches.contains_id(name));
            let ignored_flags = names.map(|name| format!("--{name}")).collect();
            return Ok(Some((matches, ignored_flags)));
        }
        Some(("completion", args)) if let Some(&shell) = args.get_one::<Shell>("shell") => {
            clap_complete::generate(shell, &mut command, program, &mut io::stdout());
        }
        Some(_) => println!("{program} version: berth {VERSION}"),
    }
    Ok(None)
}

/// Makes a `bool` flag accept `--flag`, `--flag=true`, `--flag=0` and Go's other spellings.
fn accept_go_bool_syntax(mut arg: Arg) -> Arg {
    if arg.get_value_parser().type_id() != value_parser!(bool).type_id() {
        return arg;
    }
    if matches!(arg.get_action(), ArgAction::SetTrue) && arg.get_default_values().is_empty() {
        arg = arg.default_value("false");
    }
    let arg = arg.action(ArgAction::Set).value_parser(parse_go_bool).value_name("BOOL");
    arg.num_args(0..=1).require_equals(true).default_missing_value("true")
}

/// Kubernetes components parse `--log_dir` as `--log-dir`.
fn normalize_flag_name(arg: OsString) -> OsString {
    let Some(flag) = arg.to_str().filter(|text| text.starts_with("--")) else { return arg };
    let (name, value) = flag.split_at(flag.find('=').unwrap_or(flag.len()));
    (name.replace('_', "-") + value).into()
}

/// Go ignores an empty argument, such as an unset variable, unless it is a flag's value.
fn drop_empty_args(args: impl Iterator<Item = OsString>, command: &Command) -> Vec<OsString> {
    let expects_value = |previous: &OsString| {
        let name = previous.to_str().and_then(|text| text.strip_prefix("--"));
        let mut value_flags = command.get_arguments().filter(|arg| !arg.is_require_equals_set());
        name.is_some() && value_flags.any(|arg| arg.get_long() == name)
    };
    let mut retained = Vec::new();
    for arg in args {
        if !arg.is_empty() || retained.last().is_some_and(expects_value) {
            retained.push(arg);
        }
    }
    retained
}

fn format_single_line(error: &clap::Error, program: &str) -> anyhow::Error {
    let text = error.to_string();
    let lines: Vec<_> = text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
    let hint = match error.get(ContextKind::SuggestedArg) {
        Some(suggestion) => format!("did you mean {suggestion}?"),
        None => format!("see {program} --help"),
    };
    anyhow!("{}; {hint}", lines.join(" ").trim_start_matches("error: "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Parser)]
    struct TestFlags {
        #[arg(long)]
        master: Option<String>,
        #[arg(long)]
        elect: bool,
    }

    #[test]
    fn empty_argument_is_dropped_unless_it_is_a_flag_value() {
        let args = ["program", "", "--log_file", "", "--elect", "", "--master", "", ""];
        let (flags, _) = parse_args::<TestFlags>(args.map(Into::into), &[]).unwrap().unwrap();
        assert_eq!((flags.master.as_deref(), flags.elect), (Some(""), true));
    }
}

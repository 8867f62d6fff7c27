//! Arguments, output formats and escaping.

use crate::*;

#[test]
fn kubectl_plugin_help_shows_kubectl_berth() {
    let help = Command::new(env!("CARGO_BIN_EXE_kubectl-berth")).args(["plan", "-h"]).output();
    assert!(String::from_utf8(help.unwrap().stdout).unwrap().contains("Usage: kubectl berth plan"));
}

#[test]
fn completions_include_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = run_berth(&format!("completion {shell}")).stdout;
        assert!(script.contains("without"), "{shell}");
    }
}

#[test]
fn yaml_and_json_outputs_are_equal() {
    let yaml = run_berth("plan -f examples -o yaml").stdout;
    assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), get_json("plan -f examples", &[]));
}

#[test]
fn color_only_adds_escape_codes() {
    let args = "explain deploy/web --replicas 200 -f examples";
    let colored = run_berth(&format!("{args} --color always")).stdout;
    assert!(colored.contains("\x1b[31m"));
    assert_eq!(anstream::adapter::strip_str(&colored).to_string(), run_berth(args).stdout);
}

#[test]
fn control_characters_in_names_and_messages_are_escaped() {
    const CONTROL_TEXT: &str = "x\x1b]0;title\x07\r\u{9b}2J\u{202e}";
    let taints = json!({"taints": [{"key": CONTROL_TEXT, "effect": "NoSchedule"}]});
    let status = failed_status(CONTROL_TEXT, CONTROL_TEXT);
    let web = binding(CONTROL_TEXT, 1, duplicated()).with_status(status);
    let objects = [cluster(CONTROL_TEXT, 4), cluster("b", 4).with_spec(taints), web];
    let is_unsafe = |c: char| c != '\n' && (c.is_control() || c == '\u{202e}');
    for args in ["plan", "explain", "diff"] {
        let colored = run_with(&format!("{args} --color always"), &objects).stdout;
        let style_codes = ["0", "1", "2", "31", "32", "33"].map(|code| format!("\x1b[{code}m"));
        let plain = style_codes.iter().fold(colored, |text, code| text.replace(code, ""));
        assert!(plain.contains(r"x\u{1b}]0;title") && !plain.contains(is_unsafe), "{plain:?}");
    }
    for format in ["json", "yaml"] {
        let data = run_with(&format!("plan -o {format}"), &objects).stdout;
        let parsed: Value = serde_saphyr::from_str(&data).unwrap();
        assert!(!data.contains(is_unsafe), "{data:?}");
        assert_eq!(parsed["workloads"][0]["clusters"][0]["name"], CONTROL_TEXT);
    }
    let invalid = binding(CONTROL_TEXT, 1, json!({CONTROL_TEXT: 1}));
    assert!(!run_with("plan --color never", &[invalid]).expect_error().contains(is_unsafe));
}

#[test]
fn invalid_arguments() {
    let cases = [
        "plan",
        "explain",
        "plan -f examples/fleet.yaml",
        "plan -f examples/app.yaml",
        "plan -f examples --replicas 3",
        "plan -f examples --without cloud-wets",
        "plan -f examples --without region=north",
        "plan -f examples --without color=red",
        "plan -f examples --plugins=*,-Taints",
        "explain -f examples",
        "explain -f examples web",
        "explain -f examples deploy/wbe",
        "explain -f examples deplyo/web",
        "explain -f examples deploy/default/web",
        "explain deploy/web --kubeconfig absent",
    ];
    let errors = cases.map(|args| format!("{args}\n  {}\n", run_berth(args).expect_error()));
    assert_snapshot!(errors.concat());
}

#[test]
fn documented_examples_match_actual_output() {
    let pages = [include_str!("../../../../README.md"), include_str!("../../../../docs/cli.md")];
    let blocks = pages.iter().flat_map(|page| page.split("```console\n$ berth ").skip(1));
    let commands = blocks.filter_map(|block| block.split_once("```")?.0.split_once('\n'));
    let examples: Vec<_> = commands.filter(|(args, _)| args.contains("examples/")).collect();
    assert!(examples.len() >= 3);
    for (args, expected) in examples {
        assert_eq!(run_berth(args).to_snapshot(), format!("{expected}[exit 0]"), "{args}");
    }
}

#[test]
fn json_keys_are_documented() {
    let page = include_str!("../../../../docs/json-output.md");
    let explain = ["explain deploy/web --replicas 200", "explain deploy/shop"];
    for args in explain.into_iter().chain(["plan", "plan --without private", "diff"]) {
        let output = run_berth(&format!("{args} -f examples -o json")).stdout;
        let fields = output.lines().filter_map(|line| line.split_once("\": "));
        let keys: Vec<_> = fields.map(|(key, _)| key.trim_start_matches([' ', '"'])).collect();
        assert!(!keys.is_empty(), "{args}");
        keys.iter().for_each(|key| assert!(page.contains(&format!("`{key}`")), "{args}: {key}"));
    }
}

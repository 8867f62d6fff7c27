//! The safety checks of `hack/local-up-kind.sh`, against mocks of Docker and kind.

use std::os::unix::fs::PermissionsExt;

use super::*;

/// The script created `berth-member1`. It did not create `berth-member2`, despite the name.
const MOCK_TOOL: &str = r#"#!/bin/sh
case "${0##*/} $*" in
  "docker info"* | "docker buildx version") ;;
  "docker container inspect"*berth-member1-control-plane) echo " /var  /etc/made-by-berth " ;;
  "docker container inspect"*berth-member2-control-plane) echo " /var " ;;
  "docker container inspect"*) exit 1 ;;
  "kind get clusters") printf '%s\n' berth-member1 berth-member2 member3 ;;
  *) echo "${0##*/} $*" >>"$BERTH_CACHE/mutations" ;;
esac
"#;

/// Returns the script's output, and the mutating commands that it ran.
fn run_script(action: &str) -> (CommandOutput, String) {
    let temp_dir = tempfile::tempdir().unwrap();
    let cache = temp_dir.path().to_str().unwrap();
    for tool in ["cargo", "curl", "docker", "kind", "kubectl", "make"] {
        fs::write(format!("{cache}/{tool}"), MOCK_TOOL).unwrap();
        fs::set_permissions(format!("{cache}/{tool}"), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut script = Command::new(get_project_path("hack/local-up-kind.sh"));
    script.arg(action).env("BERTH_CACHE", cache).env("PATH", format!("{cache}:/usr/bin:/bin"));
    let output = run_command(&mut script);
    let mutations = fs::read_to_string(format!("{cache}/mutations")).unwrap_or_default();
    (output, mutations.replace(cache, "CACHE"))
}

#[test]
fn script_modifies_only_clusters_and_kubeconfigs_that_it_created() {
    let (output, mutations) = run_script("up");
    assert_ne!(output.assert_contains("berth-member2 was not made by this script").exit_code, 0);
    assert_eq!(mutations, "");

    let (output, mutations) = run_script("down");
    output.assert_exit_code(0);
    let expected =
        "kind delete cluster --name berth-member1 --kubeconfig CACHE/kind/member1.config";
    assert_eq!(mutations.trim_end(), expected);
}

//! Kubeconfigs, roles and kubectl.

use super::*;

#[test]
fn kubectl_runs_plugin() {
    let env = create_env(&[cluster("a", 8), web_binding(dynamic_weights())]);
    let mut kubectl = Command::new(find_kube_tool("kubectl").unwrap());
    kubectl.env("PATH", find_program("kubectl-berth").unwrap().parent().unwrap());
    kubectl.env("KUBECONFIG", env.kubeconfig(User::Nobody));
    run_command(kubectl.args(["berth", "explain", "deploy/web"])).assert_contains(SCHEDULABLE);
}

#[test]
fn context_selects_server_and_namespace() {
    let env = create_env(&[cluster("a", 8), web_binding(dynamic_weights())]);
    let shop = json!({"name": "shop", "context": {"cluster": "local", "user": "local", "namespace": "shop"}});
    let local = json!({"name": "local", "context": {"cluster": "local", "user": "local"}});
    let file = env.write_kubeconfig(json!({"contexts": [local, shop]})).unwrap();
    let args = format!("explain deploy/web --kubeconfig {}", file.display());
    let explain = |flags| run_berth(&env, &format!("{args} {flags}"));
    explain("--context shop").assert_contains("Deployment web not found in the namespace shop");
    explain("--context shop -n default").assert_contains(SCHEDULABLE);
    explain("--context absent").assert_contains("has no context \"absent\"");
}

#[test]
fn namespace_scoped_user_gets_result_and_note_about_omitted_bindings() {
    let env = create_env(&[cluster("a", 8), web_binding(dynamic_weights())]);
    env.delete(&role_binding("ClusterRoleBinding", "berth:reader"));
    wait_until(|| run_berth(&env, "explain deploy/web").exit_code == 2);
    assert_output(&env, "explain deploy/web", &["cannot list clusters", "forbidden"]);

    let rules = json!([{"apiGroups": ["cluster.karmada.io"], "resources": ["clusters"], "verbs": ["list"]}]);
    env.create_all(&[
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "fleet"}, "rules": rules}),
        role_binding("ClusterRoleBinding", "fleet"),
        role_binding("RoleBinding", "berth:reader").with_metadata(json!({"namespace": "default"})),
    ]);
    let note = "You may not list all bindings";
    wait_until(|| run_berth(&env, "explain web-deployment").exit_code == 0);
    assert_output(&env, "explain web-deployment", &[SCHEDULABLE, note]);
    assert_output(&env, "plan deploy/web --replicas 2", &["a:2", note]);
    // A result for some of the bindings must not look like one for the whole fleet.
    for (args, exit_code) in [("diff", 1), ("plan --without a", 0)] {
        assert_output(&env, args, &["pass -n"]).assert_exit_code(2);
        run_berth(&env, &format!("{args} -n default")).assert_exit_code(exit_code);
    }

    // The server returns to the pool.
    grant_reader_role(&env);
}

#[test]
fn estimator_status_handles_more_clusters_than_file_descriptors() {
    let clusters: Vec<_> = (0..100).map(|n| cluster(&format!("c{n}"), 8)).collect();
    let env = create_env(&clusters);
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -n 64 && exec "$0" estimator status -o wide"#]);
    limited.arg(find_program("berth").unwrap()).env("KUBECONFIG", env.kubeconfig(User::Nobody));
    run_command(&mut limited).assert_contains("c99").assert_exit_code(1);
}

#[test]
fn non_karmada_server_is_reported() {
    let control_plane = ControlPlane::start_kubernetes().unwrap();
    let mut berth = build_command("berth", &control_plane.kubeconfig(User::Admin), "diff");
    run_command(&mut berth).assert_contains("serves no Karmada Clusters");
}

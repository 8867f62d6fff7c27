//! The command lines of Karmada's installers, and startup errors.

use std::net::TcpListener;

use super::*;

const INSTALLER_FLAGS: [&str; 4] = [
    // Karmada's manifest
    "--kubeconfig=/etc/karmada/config/karmada.config --enable-scheduler-estimator=true
     --scheduler-estimator-ca-file=/etc/karmada/pki/scheduler-estimator-client/ca.crt
     --scheduler-estimator-cert-file=/etc/karmada/pki/scheduler-estimator-client/tls.crt
     --scheduler-estimator-key-file=/etc/karmada/pki/scheduler-estimator-client/tls.key
     --feature-gates=AllAlpha=true,AllBeta=true --logging-format=json --v=4",
    // The Helm chart
    "--kubeconfig=/etc/kubeconfig --leader-elect-resource-namespace=karmada-system
     --scheduler-estimator-ca-file=/etc/karmada/pki/server-ca.crt
     --scheduler-estimator-cert-file=/etc/karmada/pki/karmada.crt
     --scheduler-estimator-key-file=/etc/karmada/pki/karmada.key --v=2
     --enable-empty-workload-propagation=true --feature-gates=PriorityBasedScheduling=true",
    // The operator
    "--kubeconfig=/etc/karmada/config/karmada.config --enable-scheduler-estimator=true
     --leader-elect-resource-namespace=karmada-system
     --scheduler-estimator-ca-file=/etc/karmada/pki/ca.crt
     --scheduler-estimator-cert-file=/etc/karmada/pki/karmada.crt
     --scheduler-estimator-key-file=/etc/karmada/pki/karmada.key --v=2",
    // karmadactl init
    "--kubeconfig=/etc/karmada/config/karmada.config --enable-scheduler-estimator=true
     --leader-elect=true --scheduler-estimator-ca-file=/etc/karmada/pki/ca.crt
     --scheduler-estimator-cert-file=/etc/karmada/pki/karmada.crt
     --scheduler-estimator-key-file=/etc/karmada/pki/karmada.key
     --leader-elect-resource-namespace=karmada-system --v=2",
];

#[test]
fn starts_with_flags_of_each_karmada_installer() {
    for flags in INSTALLER_FLAGS {
        let web = dynamic_binding("web", 2);
        let env = TestEnv::new(&[cluster("a", 9), web.clone()]);
        let (metrics_port, health_port) = (allocate_port(), allocate_port());
        env.create_estimator_service("a", allocate_port());
        let (kubeconfig, directory) = (env.kubeconfig(User::Scheduler), env.temp_dir().display());
        let localize = |flag: &str| match flag.split_once('=').unwrap() {
            (name @ "--kubeconfig", _) => format!("{name}={}", kubeconfig.display()),
            (name, file) if file.ends_with(".crt") => format!("{name}={directory}/tls.crt"),
            (name, file) if file.ends_with(".key") => format!("{name}={directory}/tls.key"),
            _ => flag.into(),
        };
        let mut args = Vec::from_iter(flags.split_whitespace().map(localize));
        // Every installer sets these to two ports of the pod's IP.
        args.push(format!("--metrics-bind-address=127.0.0.1:{metrics_port}"));
        args.push(format!("--health-probe-bind-address=127.0.0.1:{health_port}"));
        let process = env.spawn(&find_program("karmada-scheduler").unwrap(), &args).unwrap();
        let scheduler = DaemonProcess::new(process, health_port);
        env.wait_for_outcome(&web, "a:2");
        assert_eq!(scheduler.get_text("/healthz").unwrap(), "ok");
        assert_eq!(scheduler.get_text("/metrics"), None);
        let metrics = JsonClient::from_address(([127, 0, 0, 1], metrics_port)).unwrap();
        assert!(metrics.get_text("/metrics").unwrap().contains("karmada_build_info"));
    }
}

#[test]
fn go_flag_syntax_is_accepted_and_ignored_flags_are_logged() {
    let web = binding("web", 1, equal_weights()).with_spec(json!({"schedulerName": "second"}));
    let env = TestEnv::new(&[cluster("a", 9).tainted(), web.clone()]);
    let flags = "-v 4 -v=2 -v3 --leader_elect=F --scheduler-name second --plugins -TaintToleration --plugins=*
        --kube-api-qps 0.5e2 --kube-api-burst=60 --leader-elect-lease-duration 1m30s --feature-gates= --master=
        --logtostderr --add_dir_header=true --stderrthreshold INFO --log-file= --rate-limiter-qps=10 --enable-pprof";
    let scheduler = env.start_scheduler(&Vec::from_iter(flags.split_whitespace()));
    env.wait_for_outcome(&web, "a:1");
    scheduler.wait_for_log(r#"flags="--add-dir-header --enable-pprof --logtostderr --log-file --stderrthreshold --rate-limiter-qps""#);
    assert_eq!(scheduler.count_in_log("Lease"), 0);
}

#[test]
fn every_flag_of_every_daemon_is_documented() {
    let manual = read_project_file("docs/flags.md");
    for program in ["karmada-scheduler", "karmada-descheduler", "karmada-scheduler-estimator"] {
        // Unlike --help, the completion script lists hidden flags.
        let script = run_command(&mut build_command(program, "".as_ref(), "completion bash"));
        let script = script.assert_contains("--vmodule").stdout;
        let words = script.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        for flag in words.filter(|w| w.starts_with("--") && !["--", "--help"].contains(w)) {
            assert!(manual.contains(&format!("`{flag}`")), "{program} {flag}");
        }
    }
}

/// Asserts that the scheduler exits with a single error line that contains `expected`.
#[track_caller]
fn assert_startup_error(env: &TestEnv, flag: &str, expected: &str) {
    let mut scheduler = env.start_scheduler(&[flag]);
    assert!(!scheduler.wait_for_exit().success());
    let log = scheduler.process.read_log();
    let errors: Vec<_> = log.lines().filter(|line| !line.contains(" INFO ")).collect();
    assert!(errors.len() == 1 && errors[0].contains(expected), "expected {expected:?}");
}

#[test]
fn invalid_flag_is_a_one_line_error() {
    let (env, listener) = (TestEnv::new(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let address_in_use = format!("--metrics-bind-address={}", listener.local_addr().unwrap());
    for (flag, expected) in [
        ("--kubeconfg=x", "unexpected argument '--kubeconfg' found; did you mean --kubeconfig?"),
        ("--leader-elect=yes", "'yes' for '--leader-elect[=<BOOL>]': expected true or false"),
        ("--leader-elect-retry-period=2", "expected a duration such as 15s or 1m30s"),
        ("--leader-elect-renew-deadline=20s", "--leader-elect-lease-duration must be longer than"),
        ("--feature-gates=Failovr=true", "unknown feature gate; expected one of AllAlpha, AllBeta"),
        ("--plugins=*,-Taints", "\"Taints\" in --plugins; choose from ClusterAffinity,"),
        ("--metrics-bind-address=8080", "expected an address such as :8080"),
        ("--logging-format=xml", "[possible values: text, json]"),
        (&address_in_use, "; change --metrics-bind-address"),
    ] {
        assert_startup_error(&env, flag, expected);
    }
}

#[test]
fn invalid_kubeconfig_is_a_one_line_error() {
    let env = TestEnv::new(&[]);
    let replace = |key: &str, value| env.write_kubeconfig(json!({key: value})).unwrap();
    let invalid_users = json!([{"name": "local", "user": {"token": "expired"}}]);
    let malformed = env.write_temp_file("kind: Config\nusers: [{token: secret\n").unwrap();
    let no_such_context = "its current context \"prod\" does not exist; choose one with";
    for (path, expected) in [
        (replace("current-context", json!("prod")), no_such_context),
        (replace("current-context", json!(null)), "it has no current context"),
        (replace("clusters", json!([])), "refers to the undefined cluster \"local\""),
        (replace("users", invalid_users), "rejects the kubeconfig's credentials; renew them"),
        (malformed, "it is malformed at line"),
        ("/nowhere".into(), "kubeconfig /nowhere: it cannot be read"),
    ] {
        assert_startup_error(&env, &format!("--kubeconfig={}", path.display()), expected);
    }
}

#[test]
fn startup_error_lists_missing_permissions() {
    let env = TestEnv::new(&[]);
    let flag = format!("--kubeconfig={}", env.kubeconfig(User::Nobody).display());
    let expected =
        "may not list/watch clusters (cluster.karmada.io), get/list/watch/patch resourcebindings";
    assert_startup_error(&env, &flag, expected);
    let expected = "may not get/update leases (coordination.k8s.io) in karmada-system; grant it the roles in deploy/rbac";
    assert_startup_error(&env, "--leader-elect-resource-name=other", expected);
}

#[test]
fn non_karmada_apiserver_is_a_startup_error() {
    let env = TestEnv::start_kubernetes(&[]);
    let expected = "does not serve clusters.cluster.karmada.io/v1alpha1; point --kubeconfig at the Karmada API server";
    assert_startup_error(&env, "--v=2", expected);
}

#[test]
fn unreachable_apiserver_is_retried_and_logged_once() {
    let env = TestEnv::new(&[]);
    let master = format!("--master=https://127.0.0.1:{}", allocate_port());
    let mut scheduler = env.start_scheduler(&[&master]);
    wait_until(|| scheduler.sum_metric("rest_client_requests_total", "<error>") >= 3.0);
    assert_eq!(scheduler.get_text("/healthz").unwrap(), "ok");
    assert_eq!(scheduler.get_text("/readyz"), None);
    assert_eq!(scheduler.count_in_log("Connection refused"), 1);
    assert!(scheduler.terminate().success());
}

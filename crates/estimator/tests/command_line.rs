//! Flag validation, which needs no API server.

use std::process::Command;

#[test]
fn invalid_flags_print_one_error_line() {
    for (args, expected) in [
        ("--parallelism=8 --v=4", "--cluster-name is missing"),
        ("--cluster-name=a --grpc-auth-cert-file=tls.crt", "without --grpc-auth-key-file"),
        ("--cluster-name=a --grpc-client-ca-file=ca.crt", "without --grpc-auth-cert-file"),
        ("--cluster-name=a --grpc-auth-cert-file=/no --grpc-auth-key-file=k", "/no cannot be used"),
        ("--cluster-name=a --report-interval=10ms", "from 1s to 30s"),
        ("--cluster-name=a --server-port=70000", "--server-port"),
        ("--cluster-name=a --grpc-client-ca-file=", "/no/such/file: it cannot be read"),
    ] {
        // The kubeconfig is missing, so the estimator sends no request.
        let mut command = Command::new(env!("CARGO_BIN_EXE_karmada-scheduler-estimator"));
        let run = command.arg("--kubeconfig=/no/such/file").args(args.split(' ')).output().unwrap();
        let output = String::from_utf8([run.stdout, run.stderr].concat()).unwrap();
        assert!(!run.status.success() && output.contains(expected), "{args}: {output}");
        assert_eq!(output.lines().count(), 1, "{args}: {output}");
    }
}

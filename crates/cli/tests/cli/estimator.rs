//! `berth estimator` against a fake API server on the loopback interface.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
};

use crate::*;

/// The status and body for a request. An object becomes ready when it `is_repeated`.
fn respond(path: &str, is_repeated: bool) -> (u16, Value) {
    let pods = u8::from(is_repeated);
    let status = json!({"replicas": 1, "updatedReplicas": 1, "availableReplicas": pods});
    match path.rsplit('/').next().unwrap() {
        "clusters" => (200, json!({"items": [{"metadata": {"name": "a"}, "spec": {}}]})),
        "secrets" | "deployments" => (403, json!({"code": 403, "message": "list and watch"})),
        "a-kubeconfig" => (200, json!({"data": {"a-kubeconfig": ""}})),
        "berth-estimator" if is_repeated => (200, json!({"data": {"token": "dG9rZW4="}})),
        _ => (200, json!({"groups": [], "spec": {"replicas": 1}, "status": status})),
    }
}

#[test]
fn enable_waits_without_list_or_watch_permission() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = json!({"server": format!("http://{}", listener.local_addr().unwrap())});
    std::thread::spawn(move || {
        let mut seen = std::collections::HashSet::new();
        for mut stream in listener.incoming().flatten() {
            let mut lines =
                BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
            let request = lines.next().unwrap();
            let (method, path) = request.split([' ', '?']).next_tuple().unwrap();
            let (code, body) = respond(path, method == "GET" && !seen.insert(path.to_owned()));
            let headers =
                format!("Connection: close\r\nContent-Length: {}", body.to_string().len());
            write!(stream, "HTTP/1.1 {code} \r\n{headers}\r\n\r\n{body}").unwrap();
            // Closing a socket with unread data would reset the connection.
            lines.for_each(drop);
        }
    });
    let contexts =
        ["a", "karmada-host"].map(|name| json!({"name": name, "context": {"cluster": "c"}}));
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    let config = json!({"clusters": [{"name": "c", "cluster": server}], "contexts": contexts});
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    let flags = format!("--kubeconfig {} --context a --no-tls", kubeconfig.path().display());
    let output = get_json(&format!("estimator enable a --image berth {flags}"), &[]);
    assert_eq!(output["clusters"][0]["state"], "Ready");
}

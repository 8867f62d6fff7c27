//! TLS handshakes between the client and the server, on loopback.

#![cfg(test)]

use std::{fs, future::pending, path::PathBuf};

use berth_estimator_api::{ClientTls, Estimator, EstimatorStub, TlsFiles, connect_lazy, pb, serve};
use berth_fixtures::issue_certificates;
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tonic::Code;

/// Responds to every call with `Unimplemented`.
struct EmptyEstimator;

impl Estimator for EmptyEstimator {}

fn issue_files(directory: &TempDir) -> TlsFiles {
    let [ca, cert, key] = issue_certificates(directory.path()).map(Some);
    TlsFiles { ca, cert, key, skip_verify: false }
}

async fn start_server(files: &TlsFiles) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(serve(EmptyEstimator, listener, files.load_server_tls().unwrap(), pending()));
    port
}

async fn can_call_host(host: &str, port: u16, tls: Option<&ClientTls>) -> bool {
    let mut client = EstimatorStub::new(connect_lazy(host, port, tls).unwrap());
    let result = client.max_available_replicas(pb::MaxAvailableReplicasRequest::default()).await;
    result.unwrap_err().code() == Code::Unimplemented
}

async fn can_call(port: u16, files: &TlsFiles) -> bool {
    can_call_host("localhost", port, files.load_client_tls().unwrap().as_ref()).await
}

#[tokio::test]
async fn empty_paths_select_plaintext() {
    let empty = TlsFiles { ca: Some(PathBuf::new()), ..TlsFiles::default() };
    assert!(can_call(start_server(&empty).await, &empty).await);
}

#[tokio::test]
async fn client_and_server_verify_peer_unless_skip_verify_is_set() {
    let directories = [TempDir::new().unwrap(), TempDir::new().unwrap()];
    let [trusted, foreign] = directories.each_ref().map(issue_files);
    let port = start_server(&trusted).await;
    let _stalled = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    assert!(can_call(port, &trusted).await);
    assert!(!can_call_host("127.0.0.1", port, trusted.load_client_tls().unwrap().as_ref()).await);
    assert!(!can_call(port, &TlsFiles::default()).await);
    assert!(!can_call(port, &TlsFiles { ca: trusted.ca.clone(), ..foreign.clone() }).await);

    let wrong_ca = TlsFiles { ca: foreign.ca, ..trusted.clone() };
    assert!(!can_call(port, &wrong_ca).await);
    assert!(can_call(port, &TlsFiles { skip_verify: true, ..wrong_ca }).await);

    let anonymous = TlsFiles { ca: trusted.ca.clone(), ..TlsFiles::default() };
    assert!(!can_call(port, &anonymous).await);
    let insecure_port = start_server(&TlsFiles { skip_verify: true, ..trusted }).await;
    assert!(can_call(insecure_port, &anonymous).await);
}

#[tokio::test]
async fn rotated_files_are_reloaded_and_invalid_files_are_ignored() {
    let directory = TempDir::new().unwrap();
    let files = issue_files(&directory);
    let (port, client_tls) = (start_server(&files).await, files.load_client_tls().unwrap());
    issue_files(&directory);
    assert!(can_call(port, &files).await, "the server kept its old files");
    let can_call_again = || can_call_host("localhost", port, client_tls.as_ref());
    assert!(can_call_again().await, "the client kept its old files");
    fs::write(files.key.unwrap(), "truncated").unwrap();
    assert!(can_call_again().await);
}

#[test]
fn mismatched_or_missing_files_are_errors() {
    let directories = [TempDir::new().unwrap(), TempDir::new().unwrap()];
    let [files, other] = directories.each_ref().map(issue_files);
    let get_error = |files: TlsFiles| files.load_server_tls().unwrap_err().to_string();
    assert!(get_error(TlsFiles { key: other.key, ..files.clone() }).contains("matches the key"));
    let key_as_ca = TlsFiles { ca: files.key.clone(), ..files.clone() };
    assert!(get_error(key_as_ca).contains("no certificate"));
    let client_error = TlsFiles { ca: None, ..files }.load_client_tls().unwrap_err().to_string();
    assert!(client_error.contains("without --scheduler-estimator-ca-file"));
}

//! An estimator's credentials: its own kubeconfig, and its serving certificate.

use std::{net::IpAddr, time::Duration};

use anyhow::{Context, Result, bail};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use k8s_openapi::api::core::v1::Secret;
use kube::config::Cluster;
use pem::Pem;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{
    objects::ManagedObject,
    servers::{HOST_HINT, HostCluster},
};
use crate::api::ClusterConnection;

const TOKEN_TIMEOUT: Duration = Duration::from_secs(30);
const TOKEN_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The Secrets in which Karmada's scripts and `karmadactl init` store the estimator's certificate.
const DEFAULT_TLS_SECRETS: [&str; 2] = ["karmada-scheduler-estimator-cert", "karmada-cert"];
/// Each file that the estimator reads, and the other key under which Karmada's installers store it.
const TLS_FILES: [[&str; 2]; 3] =
    [["tls.crt", "karmada.crt"], ["tls.key", "karmada.key"], ["ca.crt", "server-ca.crt"]];

/// The kubeconfig entry with which a pod reaches `server`. It has none of the user's credentials.
/// `address` and `proxy_url` are the pod's; either may be empty.
pub fn build_endpoint(server: &ClusterConnection, address: &str, proxy_url: &str) -> Cluster {
    let url = if address.is_empty() { server.url() } else { address.trim_end_matches('/') };
    let config = &server.config;
    let roots = config.root_cert.as_ref().filter(|_| !config.accept_invalid_certs).map(|roots| {
        let roots: Vec<_> = roots.iter().map(|der| Pem::new("CERTIFICATE", &**der)).collect();
        BASE64.encode(pem::encode_many(&roots))
    });
    Cluster {
        server: Some(url.into()),
        insecure_skip_tls_verify: config.accept_invalid_certs.then_some(true),
        certificate_authority_data: roots,
        tls_server_name: config.tls_server_name.clone().filter(|_| url == server.url()),
        proxy_url: (!proxy_url.is_empty()).then(|| proxy_url.into()),
        ..Cluster::default()
    }
}

pub fn is_loopback(url: &str) -> bool {
    let uri = url.parse::<http::Uri>().unwrap_or_default();
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

pub fn build_kubeconfig(endpoint: &Cluster, token: &str) -> String {
    const NAME: &str = "estimator";
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": NAME,
        "clusters": [{"name": NAME, "cluster": endpoint}],
        "users": [{"name": NAME, "user": {"token": token}}],
        "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": NAME}}],
    });
    kubeconfig.to_string()
}

/// Polls until the token controller fills `secret`. A TokenRequest would return immediately, but
/// many clusters expire those tokens within a day. A watch would need more permissions than `get`.
pub async fn wait_for_token(server: &ClusterConnection, secret: &ManagedObject) -> Result<String> {
    let (namespace, name, url) = (secret.namespace(), secret.name(), server.url());
    let poll = async {
        loop {
            let secret = server.get::<Secret>(namespace, name).await?;
            match secret.and_then(|secret| secret.data?.remove("token")) {
                Some(token) => return Ok(String::from_utf8(token.0)?),
                None => sleep(TOKEN_POLL_INTERVAL).await,
            }
        }
    };
    timeout(TOKEN_TIMEOUT, poll).await.ok().with_context(|| {
        format!("the Secret {namespace}/{name} at {url} received no token; check that its kube-controller-manager runs the serviceaccount-token controller, and retry")
    })?
}

/// Returns a Secret volume source with only the estimator's certificate, key and CA, because one of
/// Karmada's Secrets also contains the CA's private key.
pub async fn find_tls_volume(host: &HostCluster, secret_name: Option<&str>) -> Result<Value> {
    let HostCluster { connection, namespace } = host;
    let names = secret_name.map_or(DEFAULT_TLS_SECRETS.to_vec(), |name| vec![name]);
    for name in &names {
        let Some(secret) = connection.get::<Secret>(namespace, name).await? else { continue };
        let (data, mut items) = (secret.data.unwrap_or_default(), Vec::new());
        for keys @ [path, _] in TLS_FILES {
            let key = keys.into_iter().find(|&key| data.contains_key(key)).with_context(|| {
                format!("the Secret {namespace}/{name} has no {path}; add it, or choose another with --tls-secret")
            })?;
            items.push(json!({"key": key, "path": path}));
        }
        return Ok(json!({"secretName": name, "items": items}));
    }
    let (url, names) = (connection.url(), names.join(" or "));
    bail!(
        "{url} has no Secret {names} in {namespace}; name the estimator's certificate with --tls-secret, and note that {HOST_HINT}"
    )
}

//! An admission webhook that denies spec updates, as Karmada's does when a quota is exceeded.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use axum::{Router, routing::post, serve::Listener};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use berth_e2e::{BackgroundServer, TestEnv};
use rustls::{ServerConfig, crypto::ring, pki_types::PrivateKeyDer};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

pub struct QuotaWebhook {
    /// The number of the scheduler's next spec updates to deny.
    pub remaining_denials: Arc<AtomicUsize>,
    _server: BackgroundServer,
}

impl QuotaWebhook {
    #[expect(deprecated, reason = "ring is the only crypto provider that is compiled in")]
    pub fn install(env: &TestEnv) -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let key = PrivateKeyDer::try_from(identity.signing_key.serialize_der()).unwrap();
        let tls = ServerConfig::builder_with_provider(ring::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls = Arc::new(tls.with_single_cert(vec![identity.cert.der().clone()], key).unwrap());
        let remaining_denials = Arc::new(AtomicUsize::new(0));
        let counter = remaining_denials.clone();
        let handle_review = async move |body: String| {
            let mut review: Value = body.parse().unwrap();
            let is_denied = review["request"]["userInfo"]["username"] != "admin"
                && counter.try_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_ok();
            let status = json!({"code": 403, "reason": "QuotaExceeded", "message": "over quota"});
            review["response"] = json!({"uid": review["request"].take()["uid"], "allowed": !is_denied, "status": is_denied.then_some(status)});
            ([("content-type", "application/json")], review.to_string())
        };
        let router = Router::new().route("/", post(handle_review));
        let serve = async |listener| axum::serve(TlsListener(listener, tls.into()), router).await;
        let server = BackgroundServer::spawn(serve).unwrap();
        let client_config = json!({"url": format!("https://127.0.0.1:{}/", server.port), "caBundle": BASE64.encode(identity.cert.pem())});
        let rule = json!({"apiGroups": ["work.karmada.io"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["*"]});
        env.create(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "quota"},
            "webhooks": [{"name": "quota.example.com", "clientConfig": client_config, "rules": [rule], "sideEffects": "None", "admissionReviewVersions": ["v1"]}],
        }));
        Self { remaining_denials, _server: server }
    }
}

struct TlsListener(TcpListener, TlsAcceptor);

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (tcp, peer) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(tcp).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

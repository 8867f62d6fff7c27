//! A reverse proxy for the API server that injects network faults.
#![allow(clippy::unwrap_used, reason = "a mutex is poisoned only if the test has already failed")]

use std::{
    future::pending,
    io,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    body::{Body, BodyDataStream, Bytes, to_bytes},
    extract::Request,
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use futures::{StreamExt, stream};
use http::{Method, StatusCode, header};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{background_server::BackgroundServer, client::create_kube_client};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestFault {
    Delay(Duration),
    /// Responds with this status code, without forwarding the request.
    Reject(u16),
    /// Forwards the request, and resets the connection instead of responding.
    DropResponse,
    /// Neither forwards the request nor responds.
    Hang,
}

#[derive(Clone, Copy, Debug)]
pub enum WatchFault {
    /// Ends the watch with 410 Gone, as after a compaction.
    Expire,
    /// Keeps the watch open, and delivers no more events.
    Stall,
}

type FaultInjector = Box<dyn FnMut(&Method, &str) -> Option<RequestFault> + Send>;

struct ProxyState {
    injector: Mutex<FaultInjector>,
    watch_faults: watch::Sender<WatchFault>,
    binding_patches: Mutex<Vec<[Bytes; 2]>>,
}

/// Serves plain HTTP on loopback, and forwards requests with the credentials of a kubeconfig.
pub struct FaultProxy {
    server: BackgroundServer,
    state: Arc<ProxyState>,
}

impl FaultProxy {
    pub fn start(kubeconfig: &Path) -> anyhow::Result<Self> {
        let state = Arc::new(ProxyState {
            injector: Mutex::new(Box::new(|_, _| None)),
            watch_faults: watch::Sender::new(WatchFault::Expire),
            binding_patches: Mutex::default(),
        });
        let (kubeconfig, server_state) = (kubeconfig.to_owned(), state.clone());
        let server = BackgroundServer::spawn(async move |listener| {
            let upstream = create_kube_client(&kubeconfig).await?;
            let handler = async move |request| {
                let response = forward_request(&upstream, &server_state, request).await;
                response.unwrap_or_else(|_| reset_connection())
            };
            let listener = listener.tap_io(|tcp| drop(tcp.set_nodelay(true)));
            anyhow::Ok(axum::serve(listener, Router::new().fallback(handler)).await?)
        })?;
        Ok(Self { server, state })
    }

    /// The flag that routes a daemon's requests through the proxy.
    pub fn master_flag(&self) -> String {
        format!("--master=http://127.0.0.1:{}", self.server.port)
    }

    /// Sets the function that chooses each request's fault from its method and path.
    pub fn set_fault_injector(
        &self,
        injector: impl FnMut(&Method, &str) -> Option<RequestFault> + Send + 'static,
    ) {
        *self.state.injector.lock().unwrap() = Box::new(injector);
    }

    /// Applies `fault` to the watches that are open now.
    pub fn inject_watch_fault(&self, fault: WatchFault) {
        self.state.watch_faults.send_replace(fault);
    }

    /// The successful binding patches since the last call, as `[patch, patched binding]`.
    pub fn take_binding_patches(&self) -> Vec<[Value; 2]> {
        let parse = |json: Bytes| serde_json::from_slice(&json).unwrap_or_default();
        self.state.binding_patches.lock().unwrap().drain(..).map(|pair| pair.map(parse)).collect()
    }
}

fn reset_connection() -> Response {
    Body::from_stream(stream::iter([Err::<Bytes, _>(io::Error::other("reset"))])).into_response()
}

async fn forward_request(
    upstream: &kube::Client,
    state: &ProxyState,
    request: Request,
) -> anyhow::Result<Response> {
    let (mut head, body) = request.into_parts();
    let request_body = to_bytes(body, usize::MAX).await?;
    let fault = state.injector.lock().unwrap()(&head.method, head.uri.path());
    match fault {
        Some(RequestFault::Reject(code)) => {
            let headers = [(header::RETRY_AFTER, "1")];
            return Ok((StatusCode::from_u16(code)?, headers, "injected").into_response());
        }
        Some(RequestFault::Hang) => return pending().await,
        Some(RequestFault::Delay(delay)) => tokio::time::sleep(delay).await,
        Some(RequestFault::DropResponse) | None => {}
    }
    head.headers.remove(header::HOST);
    let is_watch = head.uri.query().is_some_and(|query| query.contains("watch=true"));
    let is_binding_patch =
        head.method == Method::PATCH && head.uri.path().contains("resourcebindings");
    let request = http::Request::from_parts(head, request_body.clone().into());
    let (head, body) = upstream.send(request).await?.into_parts();
    if is_watch {
        let events = forward_watch(Body::new(body), state.watch_faults.subscribe());
        return Ok((head.status, events).into_response());
    }
    let response_body = body.collect_bytes().await?;
    if is_binding_patch && head.status.is_success() {
        state.binding_patches.lock().unwrap().push([request_body, response_body.clone()]);
    }
    if fault == Some(RequestFault::DropResponse) {
        return Ok(reset_connection());
    }
    Ok((head.status, [(header::CONTENT_TYPE, "application/json")], response_body).into_response())
}

/// Forwards `events` until a fault is sent on `faults`.
fn forward_watch(events: Body, faults: watch::Receiver<WatchFault>) -> Body {
    let next_chunk = async |state: Option<(BodyDataStream, watch::Receiver<WatchFault>)>| {
        let (mut events, mut faults) = state?;
        tokio::select! {
            chunk = events.next() => return Some((chunk?, Some((events, faults)))),
            changed = faults.changed() => changed.ok()?,
        }
        if matches!(*faults.borrow(), WatchFault::Stall) {
            return pending().await;
        }
        let status = json!({"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410, "message": "too old"});
        Some((Ok(format!("\n{{\"type\":\"ERROR\",\"object\":{status}}}\n").into()), None))
    };
    Body::from_stream(stream::unfold(Some((events.into_data_stream(), faults)), next_chunk))
}

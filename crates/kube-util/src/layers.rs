//! The client's layers, from the outermost to the innermost.

use std::{sync::Arc, time::Duration};

use http::{Method, StatusCode, header::RETRY_AFTER};
use http_body_util::BodyExt;
use kube::{client::Body, core::Status};
use parking_lot::Mutex;
use prometheus::{IntCounterVec, Opts, Registry};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};
use tower::BoxError;

use crate::{
    error::NotLeaderError,
    fence::Fence,
    limiter::AdaptiveLimiter,
    service::{HttpResult, LayerCall},
};

/// Converts a response that is not 2xx to `kube::Error::Api`, always with the HTTP status code.
pub async fn check_status((): (), call: LayerCall) -> HttpResult {
    let response = call.forward().await?;
    let code = response.status();
    if code.is_success() {
        return Ok(response);
    }
    let body = response.into_body().collect().await?.to_bytes();
    let status = match serde_json::from_slice::<Status>(&body) {
        Ok(status) if !status.message.is_empty() => status,
        // For example, an unavailable aggregated API server, which responds in plain text.
        _ => Status::failure(&format!("{code}: {}", String::from_utf8_lossy(&body).trim()), ""),
    };
    Err(kube::Error::Api(status.with_code(code.as_u16()).boxed()).into())
}

pub async fn limit_concurrency(semaphore: Arc<Semaphore>, call: LayerCall) -> HttpResult {
    let _permit = semaphore.acquire().await?;
    call.forward().await
}

/// Delays the request as `limiter` requires, and reports the response to it.
pub async fn limit_rate(limiter: Arc<Mutex<AdaptiveLimiter>>, call: LayerCall) -> HttpResult {
    let delay = limiter.lock().reserve(Instant::now());
    if !delay.is_zero() {
        sleep(delay).await;
    }
    let is_patch = call.request.method() == Method::PATCH;
    let write = is_patch.then(|| limiter.lock().start_write(Instant::now()));
    let response = call.forward().await?;
    let mut limiter = limiter.lock();
    if response.status() == StatusCode::TOO_MANY_REQUESTS {
        let header = response.headers().get(RETRY_AFTER);
        let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
        limiter.record_throttled(seconds.map(Duration::from_secs), Instant::now());
    } else {
        limiter.record_admitted();
    }
    if let Some(write) = write.filter(|_| response.status().is_success()) {
        limiter.finish_write(write, Instant::now());
    }
    Ok(response)
}

pub async fn check_fence(fence: Fence, call: LayerCall) -> HttpResult {
    if call.request.method() != Method::GET && !fence.is_open() {
        return Err(NotLeaderError.into());
    }
    call.forward().await
}

/// Receives the response, including its body, within `duration`. Watches are exempt.
pub async fn apply_timeout(duration: Duration, call: LayerCall) -> HttpResult {
    let query = call.request.uri().query().unwrap_or_default();
    if query.split('&').any(|parameter| parameter == "watch=true") {
        return call.forward().await;
    }
    let buffered = async {
        let (head, body) = call.forward().await?.into_parts();
        let body = Body::from(body.collect().await?.to_bytes()).map_err(BoxError::from);
        Ok(http::Response::from_parts(head, Box::new(body) as _))
    };
    timeout(duration, buffered).await.map_err(|_| format!("timed out after {duration:?}"))?
}

/// client-go's `rest_client_requests_total`, shared by all clients of a process.
#[derive(Clone)]
pub struct RequestMetrics(IntCounterVec);

impl RequestMetrics {
    pub fn register(registry: &Registry) -> prometheus::Result<Self> {
        let opts = Opts::new("rest_client_requests_total", "HTTP requests to the API server");
        let counter = IntCounterVec::new(opts, &["code", "host", "method"])?;
        registry.register(Box::new(counter.clone()))?;
        Ok(Self(counter))
    }
}

pub async fn count_request(state: (RequestMetrics, Arc<str>), call: LayerCall) -> HttpResult {
    let (metrics, host) = state;
    let method = call.request.method().clone();
    let result = call.forward().await;
    let status = result.as_ref().map(http::Response::status).ok();
    let code = status.as_ref().map_or("<error>", StatusCode::as_str);
    metrics.0.with_label_values(&[code, &host, method.as_str()]).inc();
    result
}

//! `/healthz`, `/readyz` and `/metrics`.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use futures::future::try_join_all;
use parking_lot::Mutex;
use prometheus::{Registry, TEXT_FORMAT};
use tokio::net::TcpListener;

use crate::{flags::CommonFlags, metrics::encode_metrics, runtime::block_on};

const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(30);

/// The liveness and readiness that the event loop reports.
#[derive(Debug, Default)]
pub struct ProbeState {
    last_heartbeat: Mutex<Option<Instant>>,
    is_ready: AtomicBool,
}

impl ProbeState {
    /// After the first call, `/healthz` fails if there is no further call for 30 seconds.
    pub fn record_heartbeat(&self) {
        *self.last_heartbeat.lock() = Some(Instant::now());
    }

    pub fn set_ready(&self) {
        self.is_ready.store(true, Relaxed);
    }

    fn is_live(&self, now: Instant) -> bool {
        self.last_heartbeat.lock().is_none_or(|time| now <= time + HEARTBEAT_TIMEOUT)
    }
}

/// Serves from a separate thread, so that a blocked event loop can be reported.
pub fn serve(flags: &CommonFlags, registry: Registry) -> anyhow::Result<Arc<ProbeState>> {
    let state = Arc::<ProbeState>::default();
    let (probes, metrics) = (build_probe_router(&state), build_metrics_router(registry));
    let probe_listener = flags.health_probe_bind_address.listen("--health-probe-bind-address")?;
    let servers = if flags.health_probe_bind_address == flags.metrics_bind_address {
        [probe_listener.zip(Some(probes.merge(metrics))), None]
    } else {
        let metrics_listener = flags.metrics_bind_address.listen("--metrics-bind-address")?;
        [probe_listener.zip(Some(probes)), metrics_listener.zip(Some(metrics))]
    };
    let servers = servers.into_iter().flatten().map(|(listener, router)| async move {
        anyhow::Ok(axum::serve(TcpListener::from_std(listener)?, router).await?)
    });
    thread::Builder::new().name("probes".into()).spawn(move || {
        if let Err(error) = block_on(async { try_join_all(servers).await.map(drop) }) {
            tracing::error!("the probe and metrics server failed: {error}");
        }
    })?;
    Ok(state)
}

fn build_probe_router(state: &Arc<ProbeState>) -> Router {
    let build_route = |check: fn(&ProbeState) -> bool, failure_message: &'static str| {
        let (state, failure) = (state.clone(), (StatusCode::SERVICE_UNAVAILABLE, failure_message));
        get(async move || if check(&state) { (StatusCode::OK, "ok") } else { failure })
    };
    let liveness = build_route(|state| state.is_live(Instant::now()), "the event loop is blocked");
    let readiness = build_route(|state| state.is_ready.load(Relaxed), "caches have not synced");
    Router::new().route("/healthz", liveness).route("/readyz", readiness)
}

fn build_metrics_router(registry: Registry) -> Router {
    let handler = async move || match encode_metrics(&registry) {
        Ok(text) => Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text)),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    };
    Router::new().route("/metrics", get(handler))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heartbeat_timeout_applies_only_after_first_heartbeat() {
        let (state, later) = (ProbeState::default(), Instant::now() + 2 * HEARTBEAT_TIMEOUT);
        assert!(state.is_live(later));
        state.record_heartbeat();
        assert!(state.is_live(Instant::now()) && !state.is_live(later));
    }
}

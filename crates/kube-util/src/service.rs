//! The type-erased tower service that the client's layers wrap.

use std::{cell::OnceCell, future::poll_fn, sync::Arc};

use anyhow::{Context, anyhow};
use futures::{FutureExt, future::BoxFuture};
use kube::client::{Body, ClientBuilder, DynBody};
use parking_lot::Mutex;
use tower::{BoxError, Service, layer::layer_fn, service_fn};

type HttpRequest = http::Request<Body>;
pub type HttpResult = Result<http::Response<Box<DynBody>>, BoxError>;

/// Always ready and cheap to clone, so that stacking it needs no `Buffer` and no generic code.
#[derive(Clone)]
pub struct HttpService(Arc<dyn Fn(HttpRequest) -> BoxFuture<'static, HttpResult> + Send + Sync>);

impl HttpService {
    pub fn new<F>(handler: impl Fn(HttpRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = HttpResult> + Send + 'static,
    {
        Self(Arc::new(move |request| handler(request).boxed()))
    }

    /// kube's connection pool, TLS and authentication. The service is taken out of the builder
    /// because a nested `kube::Client` would add a task switch to every request.
    pub fn from_config(config: kube::Config) -> anyhow::Result<Self> {
        let builder = ClientBuilder::try_from(config).map_err(|error| {
            anyhow!("the kubeconfig's credentials are invalid ({error}); fix its user entry")
        })?;
        let captured = OnceCell::new();
        builder.with_layer(&layer_fn(|service| drop(captured.set(Arc::new(Mutex::new(service))))));
        let shared = captured.into_inner().context("kube did not build an HTTP service")?;
        Ok(Self::new(move |request| {
            let shared = shared.clone();
            async move {
                poll_fn(|context| shared.lock().poll_ready(context)).await?;
                let response = shared.lock().call(request);
                response.await
            }
        }))
    }

    /// Adds an outer layer: `handler` receives a clone of `state` with each request.
    pub fn layer<S, F>(self, state: S, handler: fn(S, LayerCall) -> F) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = HttpResult> + Send + 'static,
    {
        Self::new(move |request| handler(state.clone(), LayerCall { request, inner: self.clone() }))
    }

    pub fn call(&self, request: HttpRequest) -> BoxFuture<'static, HttpResult> {
        self.0(request)
    }

    pub fn into_client(self) -> kube::Client {
        kube::Client::new(service_fn(move |request| self.call(request)), "default")
    }
}

/// A request, and the inner service to which a layer forwards it.
pub struct LayerCall {
    pub request: HttpRequest,
    inner: HttpService,
}

impl LayerCall {
    pub fn forward(self) -> BoxFuture<'static, HttpResult> {
        self.inner.call(self.request)
    }
}

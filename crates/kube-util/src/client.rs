//! The API client: a `kube::Client` over the layers of [`crate::layers`].

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use berth_api::{Object, ResourceType};
use bytes::Bytes;
use http::header::USER_AGENT;
use http_body_util::BodyExt;
use kube::{Api, Config, Resource, core::request};
use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::Instant};
use tower::BoxError;

use crate::{
    Fence, PartialObject, RateLimit, RequestMetrics, layers, limiter::AdaptiveLimiter,
    service::HttpService,
};

pub const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));

/// Exceeds the API server's own timeout for a write, so that the write has ended there too.
const DAEMON_REQUEST_TIMEOUT: Duration = Duration::from_secs(40);
/// Exceeds the longest time for which a healthy list or watch sends no data.
const DAEMON_READ_TIMEOUT: Duration = Duration::from_secs(70);
/// Each request in flight needs a connection, and some commands send one request per cluster.
const MAX_CLI_CONCURRENT_REQUESTS: usize = 16;

/// What the methods of `kube::core::Request` return.
type BuiltRequest = Result<http::Request<Vec<u8>>, request::Error>;

/// A client of one API server. Clones and derived clients share a connection pool.
#[derive(Clone)]
pub struct ApiClient {
    client: kube::Client,
    /// The service inside `client`, which queues each request for a worker task.
    service: HttpService,
    stack: Arc<LayerStack>,
}

#[derive(Clone)]
pub(crate) struct LayerStack {
    pub transport: HttpService,
    pub server: String,
    pub request_timeout: Duration,
    pub fence: Option<Fence>,
    pub limiter: RequestLimiter,
}

#[derive(Clone)]
pub(crate) enum RequestLimiter {
    Adaptive(Arc<Mutex<AdaptiveLimiter>>),
    Concurrency(Arc<Semaphore>),
}

impl From<RateLimit> for RequestLimiter {
    fn from(rate_limit: RateLimit) -> Self {
        Self::Adaptive(Arc::new(AdaptiveLimiter::new(rate_limit, Instant::now()).into()))
    }
}

impl LayerStack {
    /// The daemons' defaults, without a rate limit.
    pub fn new(transport: HttpService, server: String) -> Self {
        let limiter = RateLimit::default().into();
        Self { transport, server, request_timeout: DAEMON_REQUEST_TIMEOUT, fence: None, limiter }
    }

    fn from_config(mut config: Config, user_agent: &str) -> Result<Self> {
        // Only the caller knows whether a request is safe to retry.
        config.default_retry = false;
        config.headers.push((USER_AGENT, user_agent.parse()?));
        let server = config.cluster_url.to_string().trim_end_matches('/').into();
        Ok(Self::new(HttpService::from_config(config)?, server))
    }

    fn wrap(&self, mut service: HttpService) -> HttpService {
        if let Some(fence) = self.fence.clone() {
            service = service.layer(fence, layers::check_fence);
        }
        service = match self.limiter.clone() {
            RequestLimiter::Adaptive(limiter) => service.layer(limiter, layers::limit_rate),
            RequestLimiter::Concurrency(limit) => service.layer(limit, layers::limit_concurrency),
        };
        service.layer((), layers::check_status)
    }

    pub fn build(self) -> ApiClient {
        let service = self.transport.clone().layer(self.request_timeout, layers::apply_timeout);
        let service = self.wrap(service);
        ApiClient { client: service.clone().into_client(), service, stack: self.into() }
    }
}

impl ApiClient {
    /// A client with the adaptive limiter and request metrics. It sends no request yet.
    pub fn for_daemon(
        mut config: Config,
        program: &str,
        rate_limit: RateLimit,
        metrics: &RequestMetrics,
    ) -> Result<Self> {
        config.read_timeout = Some(DAEMON_READ_TIMEOUT);
        config.reset_reader_on_write = true;
        let host = config.cluster_url.authority().map_or("", |host| host.as_str()).into();
        let mut stack = LayerStack::from_config(config, &format!("{program}/{VERSION} (berth)"))?;
        stack.transport = stack.transport.layer((metrics.clone(), host), layers::count_request);
        stack.limiter = rate_limit.into();
        Ok(stack.build())
    }

    /// A client with a fixed concurrency limit. A `request_timeout` of zero means no timeout.
    pub fn for_cli(config: Config, request_timeout: Duration) -> Result<Self> {
        let mut stack = LayerStack::from_config(config, &format!("berth/{VERSION}"))?;
        let semaphore = Semaphore::new(MAX_CLI_CONCURRENT_REQUESTS);
        stack.limiter = RequestLimiter::Concurrency(semaphore.into());
        stack.request_timeout =
            if request_timeout.is_zero() { Duration::MAX } else { request_timeout };
        Ok(stack.build())
    }

    /// A client with its own limiter, so that it is never delayed by this client's requests.
    pub fn without_rate_limit(&self) -> Self {
        let limiter = RateLimit::default().into();
        LayerStack { limiter, ..LayerStack::clone(&self.stack) }.build()
    }

    /// A client that shares this client's limiter and sends no write while `fence` is closed.
    pub fn with_fence(&self, fence: Fence) -> Self {
        LayerStack { fence: Some(fence), ..LayerStack::clone(&self.stack) }.build()
    }

    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// The URL of the API server.
    pub fn server(&self) -> &str {
        &self.stack.server
    }

    /// The current limit on concurrent writes, which the caller enforces.
    pub fn max_in_flight_writes(&self) -> usize {
        match &self.stack.limiter {
            RequestLimiter::Adaptive(limiter) => limiter.lock().max_in_flight_writes(),
            RequestLimiter::Concurrency(_) => MAX_CLI_CONCURRENT_REQUESTS,
        }
    }

    /// An empty `namespace` means all namespaces, or cluster scope.
    pub fn api<T>(&self, resource_type: ResourceType, namespace: &str) -> Api<PartialObject<T>> {
        Api::all_with(self.client(), &resource_type).constrain(namespace)
    }

    /// Sends the request that `build` creates and decodes the response in one pass over its JSON,
    /// where [`Self::api`] needs two. For hot paths.
    pub async fn request_object<T: Object>(
        &self,
        resource_type: ResourceType,
        namespace: &str,
        build: impl FnOnce(&request::Request) -> BuiltRequest,
    ) -> kube::Result<T> {
        let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
        let path = PartialObject::<()>::url_path(&resource_type, namespace);
        let body = self.send(build(&request::Request::new(path))).await?;
        let json = String::from_utf8(body.into()).map_err(kube::Error::FromUtf8)?;
        T::decode(&json).map_err(kube::Error::SerdeError)
    }

    /// Returns the undecoded response body.
    pub async fn send(&self, request: BuiltRequest) -> kube::Result<Bytes> {
        let request = request.map_err(kube::Error::BuildRequest)?.map(Into::into);
        let exchange = async { self.service.call(request).await?.into_body().collect().await };
        let to_kube_error =
            |error: BoxError| error.downcast().map_or_else(kube::Error::Service, |e| *e);
        Ok(exchange.await.map_err(to_kube_error)?.to_bytes())
    }

    /// The layers without the request timeout, which a large list may exceed.
    pub(crate) fn service_without_timeout(&self) -> HttpService {
        self.stack.wrap(self.stack.transport.clone())
    }
}

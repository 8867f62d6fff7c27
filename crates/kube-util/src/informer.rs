//! Informers: kube's watcher with error recovery, and with deletions derived from relists.

use std::{
    collections::hash_set,
    fmt::Debug,
    future::poll_fn,
    mem,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use berth_api::{Object, ResourceType};
use foldhash::HashSet;
use futures::{FutureExt, StreamExt, stream::BoxStream};
use kube::runtime::watcher::{self, Event, watcher};
use tokio::time::{Sleep, sleep};

use crate::{ApiClient, Backoff, KubeErrorExt, PartialObject};

/// Watches are renewed at this interval, which bounds the time to detect a dead connection.
const WATCH_TIMEOUT_SECONDS: u32 = 30;
/// Replaces kube's backoff, which resets at every list.
const BACKOFF: Backoff =
    Backoff { initial: Duration::from_millis(250), max: Duration::from_secs(5) };

#[derive(Debug, PartialEq)]
pub enum WatchEvent<T: Object> {
    /// A full list is about to be requested. Its objects follow as `Applied`.
    ListStarted,
    Applied(T),
    /// The object was deleted, no longer matches the field selector, or is absent from a relist.
    Deleted(T::Key),
    /// All events of a list have been delivered.
    Synced,
}

/// Lists and watches one resource type in all namespaces. It stores keys, not objects, and makes
/// progress only while it is polled.
pub struct Informer<T: Object> {
    resource_type: ResourceType,
    api: kube::Api<PartialObject<T>>,
    config: watcher::Config,
    /// `None` makes the next poll start a list.
    watcher: Option<BoxStream<'static, watcher::Result<Event<PartialObject<T>>>>>,
    keys: HashSet<T::Key>,
    /// During a list, the previous keys that it has not returned yet.
    unlisted_keys: HashSet<T::Key>,
    /// After a list, the deletions to deliver before `Synced`.
    pending_deletions: Option<hash_set::IntoIter<T::Key>>,
    has_synced: bool,
    resource_version: u64,
    failure_count: u32,
    retry_delay: Option<Pin<Box<Sleep>>>,
    last_error: Option<kube::Error>,
    /// Set by a successful response, since kube's watcher has no event for a resumed watch.
    is_connected: Arc<AtomicBool>,
}

impl<T: Object + Clone + Debug + Send + 'static> Informer<T> {
    pub fn new(client: &ApiClient, resource_type: ResourceType) -> Self {
        let is_connected = Arc::<AtomicBool>::default();
        let service = client.service_without_timeout().layer(is_connected.clone(), |flag, call| {
            call.forward().inspect(move |result| flag.store(result.is_ok(), Relaxed))
        });
        Self {
            resource_type,
            api: kube::Api::all_with(service.into_client(), &resource_type),
            config: watcher::Config::default().timeout(WATCH_TIMEOUT_SECONDS),
            watcher: None,
            keys: HashSet::default(),
            unlisted_keys: HashSet::default(),
            pending_deletions: None,
            has_synced: false,
            resource_version: 0,
            failure_count: 0,
            retry_delay: None,
            last_error: None,
            is_connected,
        }
    }

    pub fn with_field_selector(self, selector: &str) -> Self {
        Self { config: self.config.fields(selector), ..self }
    }

    /// Waits for the next event. Cancel-safe.
    pub async fn next(&mut self) -> WatchEvent<T> {
        poll_fn(|context| self.poll_event(context)).await
    }

    /// Restarts with a consistent list. Known keys that it lacks are reported as `Deleted`.
    pub fn relist(&mut self) {
        self.keys.extend(self.pending_deletions.take().into_iter().flatten());
        (self.watcher, self.retry_delay) = (None, None);
        (self.has_synced, self.resource_version) = (false, 0);
    }

    /// Whether `Synced` was delivered since the start or the last [`Self::relist`].
    pub fn has_synced(&self) -> bool {
        self.has_synced
    }

    /// The error of the last list or watch, until a later request succeeds.
    pub fn last_error(&self) -> Option<&kube::Error> {
        self.last_error.as_ref().filter(|_| !self.is_connected.load(Relaxed))
    }

    /// The highest resourceVersion, including deletions, since the start or [`Self::relist`].
    pub fn resource_version(&self) -> u64 {
        self.resource_version
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<WatchEvent<T>> {
        loop {
            if let Some(deletions) = &mut self.pending_deletions {
                let Some(key) = deletions.next() else {
                    (self.pending_deletions, self.has_synced) = (None, true);
                    return Poll::Ready(WatchEvent::Synced);
                };
                return Poll::Ready(WatchEvent::Deleted(key));
            }
            if let Some(delay) = &mut self.retry_delay {
                ready!(delay.poll_unpin(context));
                self.retry_delay = None;
            }
            let start_watcher = || watcher(self.api.clone(), self.config.clone()).boxed();
            match ready!(self.watcher.get_or_insert_with(start_watcher).poll_next_unpin(context)) {
                Some(Ok(event)) => {
                    if let Some(event) = self.handle_event(event) {
                        return Poll::Ready(event);
                    }
                }
                Some(Err(error)) => self.handle_error(error),
                None => self.watcher = None,
            }
        }
    }

    fn handle_event(&mut self, event: Event<PartialObject<T>>) -> Option<WatchEvent<T>> {
        // `Init` precedes the request, so it does not indicate a recovery.
        if !matches!(event, Event::Init) && mem::take(&mut self.failure_count) > 0 {
            self.last_error = None;
            tracing::info!("the watch of {} has recovered", self.resource_type.plural);
        }
        match event {
            Event::Init => {
                self.unlisted_keys.extend(mem::take(&mut self.keys));
                Some(WatchEvent::ListStarted)
            }
            Event::InitApply(PartialObject { object, .. })
            | Event::Apply(PartialObject { object, .. }) => {
                self.resource_version = self.resource_version.max(object.resource_version_number());
                // Reusing the previous key keeps its allocation shared with the caller's cache.
                let key = object.key();
                self.keys.insert(self.unlisted_keys.take(&key).unwrap_or(key));
                Some(WatchEvent::Applied(object))
            }
            Event::Delete(PartialObject { object, .. }) => {
                self.resource_version = self.resource_version.max(object.resource_version_number());
                self.keys.remove(&object.key());
                Some(WatchEvent::Deleted(object.key()))
            }
            Event::InitDone => {
                self.pending_deletions = Some(mem::take(&mut self.unlisted_keys).into_iter());
                None
            }
        }
    }

    fn handle_error(&mut self, error: watcher::Error) {
        use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
        let error = match error {
            // An expired resourceVersion is routine, so it is not reported.
            WatchError(status) | WatchStartFailed(kube::Error::Api(status))
                if status.code == 410 =>
            {
                self.watcher = None;
                self.retry_delay = Some(Box::pin(sleep(BACKOFF.delay(1))));
                return;
            }
            // Relist, since resuming at the same resourceVersion would repeat the error.
            WatchError(status) => {
                self.watcher = None;
                kube::Error::Api(status)
            }
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error,
            other => kube::Error::Service(other.into()),
        };
        if self.failure_count == 0 {
            let (error, plural) = (error.message(), self.resource_type.plural);
            tracing::warn!(error, "cannot watch {plural}; retrying");
        }
        self.failure_count = self.failure_count.saturating_add(1);
        self.retry_delay = Some(Box::pin(sleep(BACKOFF.delay(self.failure_count))));
        self.last_error = Some(error);
        self.is_connected.store(false, Relaxed);
    }
}

/// Informers of one object type, such as those of both kinds of binding, polled round-robin.
pub struct InformerGroup<T: Object> {
    informers: Vec<Informer<T>>,
    next_index: usize,
}

impl<T: Object + Clone + Debug + Send + 'static> InformerGroup<T> {
    pub fn new(client: &ApiClient, resource_types: &[ResourceType]) -> Self {
        let new_informer = |&resource_type| Informer::new(client, resource_type);
        Self { informers: resource_types.iter().map(new_informer).collect(), next_index: 0 }
    }

    /// Waits for the next event of any informer; indefinitely if the group is empty. Cancel-safe.
    pub async fn next(&mut self) -> (ResourceType, WatchEvent<T>) {
        let count = self.informers.len();
        poll_fn(|context| {
            for index in (self.next_index..count).chain(0..self.next_index) {
                if let Poll::Ready(event) = self.informers[index].poll_event(context) {
                    self.next_index = index + 1;
                    return Poll::Ready((self.informers[index].resource_type, event));
                }
            }
            Poll::Pending
        })
        .await
    }

    pub fn relist(&mut self) {
        self.informers.iter_mut().for_each(Informer::relist);
    }

    pub fn has_synced(&self) -> bool {
        self.informers.iter().all(Informer::has_synced)
    }

    /// The informers, in the order of the `resource_types` given to [`Self::new`].
    pub fn informers(&self) -> &[Informer<T>] {
        &self.informers
    }
}

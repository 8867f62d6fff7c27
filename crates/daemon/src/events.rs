//! A recorder of core/v1 Events that yields to the daemon's other writes.

use std::{collections::VecDeque, mem, num::NonZeroUsize, sync::Arc, time::Duration};

use berth_api::{Name, ObjectReference, ResourceType, hash_value};
use berth_kube_util::{ApiClient, KubeErrorExt, preflight::Permission};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{self as core, Event, EventSource},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
};
use kube::{
    Resource,
    api::{Patch, PatchParams, PostParams, Request},
};
use lru::LruCache;
use prometheus::{IntCounter, Registry};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::metrics::register;

/// When the queue is full, the oldest event is dropped.
const MAX_QUEUED_EVENTS: usize = 32_768;
const MAX_IN_FLIGHT_EVENTS: usize = 8;
/// Events older than this are sent, one at a time, even while other writes are pending.
const MAX_DEFERRAL: Duration = Duration::from_secs(30);
const SERIES_CACHE_SIZE: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
const MAX_ATTEMPTS: u8 = 3;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EventType {
    Normal,
    Warning,
}

struct QueuedEvent {
    object: ObjectReference,
    event_type: EventType,
    reason: &'static str,
    message: Arc<str>,
    timestamp: Timestamp,
    enqueue_time: Instant,
    attempt_count: u8,
}

/// The Event object that aggregates identical events.
struct EventSeries {
    name_suffix: u64,
    first_timestamp: Timestamp,
    count: i32,
}

pub struct EventRecorder {
    client: ApiClient,
    component: Name,
    queue: VecDeque<QueuedEvent>,
    in_flight: FuturesUnordered<BoxFuture<'static, (QueuedEvent, kube::Result<()>)>>,
    series: LruCache<u64, EventSeries>,
    /// Nanoseconds, but strictly increasing, so that names are unique within one clock tick.
    name_suffix: u64,
    is_failing: bool,
    dropped_counter: IntCounter,
}

impl EventRecorder {
    pub fn new(client: ApiClient, component: &str, registry: &Registry) -> anyhow::Result<Self> {
        let counter = IntCounter::new("berth_events_dropped_total", "Events that were not written");
        Ok(Self {
            client,
            component: component.into(),
            queue: VecDeque::new(),
            in_flight: FuturesUnordered::new(),
            series: LruCache::new(SERIES_CACHE_SIZE),
            name_suffix: 0,
            is_failing: false,
            dropped_counter: register(registry, counter)?,
        })
    }

    pub(crate) fn required_permission() -> Permission {
        Permission::new(ResourceType::core("Event", "events"), &["create", "patch"])
    }

    /// Queues the same event for each of `objects`.
    pub fn record(
        &mut self,
        objects: impl IntoIterator<Item = ObjectReference>,
        event_type: EventType,
        reason: &'static str,
        message: Arc<str>,
    ) {
        for object in objects {
            if self.queue.len() >= MAX_QUEUED_EVENTS {
                self.queue.pop_front();
                self.dropped_counter.inc();
            }
            self.queue.push_back(QueuedEvent {
                object,
                event_type,
                reason,
                message: message.clone(),
                timestamp: Timestamp::now(),
                enqueue_time: Instant::now(),
                attempt_count: 0,
            });
        }
    }

    /// Starts the writes that are allowed, and waits until one completes; indefinitely if none is
    /// in flight. `is_busy` means that more urgent writes are pending. Cancel-safe.
    pub async fn send_next(&mut self, is_busy: bool) {
        let limit =
            if is_busy { 1 } else { MAX_IN_FLIGHT_EVENTS.min(self.client.max_in_flight_writes()) };
        let is_due =
            |event: &mut QueuedEvent| !is_busy || event.enqueue_time.elapsed() > MAX_DEFERRAL;
        while self.in_flight.len() < limit
            && let Some(event) = self.queue.pop_front_if(is_due)
        {
            self.start_write(event);
        }
        let Some((event, result)) = self.in_flight.next().await else {
            self.queue.shrink_to(self.queue.len().max(64) * 2);
            return std::future::pending().await;
        };
        let Err(error) = result else { return self.is_failing = false };
        let is_transient = matches!(error.status_code(), None | Some(429 | 500..));
        if is_transient && event.attempt_count < MAX_ATTEMPTS {
            return self.queue.push_back(event);
        }
        self.dropped_counter.inc();
        if !mem::replace(&mut self.is_failing, true) {
            tracing::warn!(error = error.message(), "cannot write events");
        }
    }

    /// Sends the queued events at shutdown, for at most 500 ms.
    pub async fn flush(&mut self) {
        let send_all = async {
            while !self.queue.is_empty() || !self.in_flight.is_empty() {
                self.send_next(false).await;
            }
        };
        let _ = timeout(FLUSH_TIMEOUT, send_all).await;
    }

    fn start_write(&mut self, mut queued: QueuedEvent) {
        let (client, event) = (self.client.clone(), self.build_event(&queued));
        let write = async move {
            if queued.attempt_count > 0 {
                sleep(Duration::from_secs(queued.attempt_count.into())).await;
            }
            queued.attempt_count += 1;
            (queued, write_event(&client, &event).await)
        };
        self.in_flight.push(write.boxed());
    }

    /// Counts `queued` in its series, unless it is a retry, and returns the series' Event.
    fn build_event(&mut self, queued: &QueuedEvent) -> Event {
        let QueuedEvent { ref object, event_type, reason, ref message, timestamp, .. } = *queued;
        self.name_suffix = (timestamp.as_nanosecond() as u64).max(self.name_suffix + 1);
        let key = hash_value((object, event_type, reason, message));
        let series = self.series.get_or_insert_mut(key, || EventSeries {
            name_suffix: self.name_suffix,
            first_timestamp: timestamp,
            count: 0,
        });
        let name = build_event_name(&object.name, series.name_suffix);
        series.count += i32::from(queued.attempt_count == 0 || series.count == 0);
        let to_field = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        Event {
            metadata: ObjectMeta { name: Some(name), ..Default::default() },
            involved_object: core::ObjectReference {
                api_version: to_field(&object.api_version),
                kind: to_field(&object.kind),
                namespace: to_field(&object.namespace),
                name: to_field(&object.name),
                uid: to_field(&object.uid),
                ..Default::default()
            },
            type_: to_field(if event_type == EventType::Warning { "Warning" } else { "Normal" }),
            reason: to_field(reason),
            message: to_field(message),
            source: Some(EventSource { component: to_field(&self.component), host: None }),
            reporting_component: to_field(&self.component),
            first_timestamp: Some(Time(series.first_timestamp)),
            last_timestamp: Some(Time(timestamp)),
            count: Some(series.count),
            ..Default::default()
        }
    }
}

/// Creates `event`, or patches its count. Unlike `kube::Api`, it does not decode the responses.
async fn write_event(client: &ApiClient, event: &Event) -> kube::Result<()> {
    let namespace = event.involved_object.namespace.as_deref().unwrap_or("default");
    let builder = Request::new(Event::url_path(&(), Some(namespace)));
    let patch_count = || {
        let patch = json!({"count": event.count, "lastTimestamp": event.last_timestamp});
        let name = event.metadata.name.as_deref().unwrap_or_default();
        client.send(builder.patch(name, &PatchParams::default(), &Patch::Merge(patch)))
    };
    let is_repeat = event.count > Some(1);
    if is_repeat {
        match patch_count().await {
            // The series' Event has expired, or its creation is still in flight.
            Err(error) if error.status_code() == Some(404) => {}
            result => return result.map(drop),
        }
    }
    let body = serde_json::to_vec(event).map_err(kube::Error::SerdeError)?;
    match client.send(builder.create(&PostParams::default(), body)).await {
        Err(error) if error.status_code() != Some(409) => Err(error),
        Err(_) if is_repeat => patch_count().await.map(drop),
        _ => Ok(()),
    }
}

/// An object's name may be too long for an Event's name, or contain `:` as a role's does.
fn build_event_name(object_name: &str, suffix: u64) -> String {
    let sanitize = |c: char| if c.is_ascii_lowercase() || c.is_ascii_digit() { c } else { '-' };
    let prefix: String = object_name.chars().take(200).map(sanitize).collect();
    let prefix = prefix.trim_matches('-');
    format!("{}.{suffix:x}", if prefix.is_empty() { "event" } else { prefix })
}

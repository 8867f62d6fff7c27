//! The layers and the informer over a mock transport, with paused time.

use std::time::Duration;

use berth_api::{Cluster, ResourceType};
use http_body_util::BodyExt;
use kube::{client::Body, core::Request};
use parking_lot::Mutex;
use prometheus::{Registry, TextEncoder};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};
use tower::BoxError;

use super::*;
use crate::{client::LayerStack, layers::count_request, service::HttpService};

/// An invalid status code, which the mock turns into a transport error.
const CONNECTION_RESET: (u16, &str) = (0, "");
const OK: (u16, &str) = (200, "");

/// Returns `responses` in order, each with `Retry-After: 3`, and then no longer responds.
fn build_mock(responses: &[(u16, &str)]) -> LayerStack {
    let responses: Vec<_> = responses.iter().map(|&(code, body)| (code, Vec::from(body))).collect();
    let responses = Mutex::new(responses.into_iter());
    let transport = HttpService::new(move |_| {
        let next = responses.lock().next();
        async move {
            let Some((code, body)) = next else { return std::future::pending().await };
            let response = http::Response::builder().status(code).header("retry-after", 3);
            let body = Box::new(Body::from(body).map_err(BoxError::from)) as _;
            response.body(body).map_err(|_| "connection reset".into())
        }
    });
    LayerStack::new(transport, "https://mock".into())
}

async fn send_write(client: &ApiClient) -> kube::Result<bytes::Bytes> {
    client.send(Request::new("/objects").create(&Default::default(), Vec::new())).await
}

#[tokio::test(start_paused = true)]
async fn errors_distinguish_status_from_no_response_and_are_counted() {
    let responses = [(409, r#"{"message": "conflict"}"#), (503, "down\n"), CONNECTION_RESET];
    let (mut stack, registry) = (build_mock(&responses), Registry::new());
    let metrics = RequestMetrics::register(&registry).unwrap();
    stack.transport = stack.transport.layer((metrics, "mock".into()), count_request);
    let client = stack.build();
    for (code, message) in [
        (Some(409), "conflict"),
        (Some(503), "503 Service Unavailable: down"),
        (None, "no response from the API server: connection reset"),
        (None, "no response from the API server: timed out after 40s"),
    ] {
        let error = send_write(&client).await.unwrap_err();
        assert_eq!((error.status_code(), &*error.message()), (code, message));
    }
    let text = TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
    for code in ["409", "503", "<error>"] {
        assert!(text.contains(&format!(r#"{{code="{code}",host="mock",method="POST"}} 1"#)));
    }
}

#[tokio::test(start_paused = true)]
async fn fence_is_checked_after_retry_after_delay_and_only_for_writes() {
    let (fence, start_time) = (Fence::default(), Instant::now());
    let client = build_mock(&[(429, ""), OK, OK]).build();
    let fenced = client.with_fence(fence.clone());
    fence.open_until(start_time + Duration::from_secs(2));
    assert_eq!(send_write(&client).await.unwrap_err().status_code(), Some(429));
    send_write(&client.without_rate_limit()).await.unwrap();
    assert!(fence.is_open());
    assert!(send_write(&fenced).await.unwrap_err().is_not_leader());
    assert_eq!(start_time.elapsed(), Duration::from_secs(3));
    fenced.send(Request::new("/objects").list(&Default::default())).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn watches_and_informer_lists_have_no_request_timeout() {
    let (client, duration) = (build_mock(&[]).build(), Duration::from_secs(60));
    let watch = client.send(Request::new("/objects").watch(&Default::default(), "1"));
    assert!(timeout(duration, watch).await.is_err());
    let mut informer = Informer::<Cluster>::new(&client, ResourceType::CLUSTERS);
    informer.next().await;
    assert!(timeout(duration, informer.next()).await.is_err());
}

fn build_cluster(name: &str, resource_version: u64) -> Value {
    json!({"metadata": {"name": name, "resourceVersion": resource_version.to_string()}})
}

fn build_list(names: &[&str]) -> String {
    let items: Vec<_> = names.iter().map(|name| build_cluster(name, 5)).collect();
    json!({"metadata": {"resourceVersion": "5"}, "items": items}).to_string()
}

fn build_informer(responses: &[(u16, &str)]) -> Informer<Cluster> {
    Informer::new(&build_mock(responses).build(), ResourceType::CLUSTERS)
}

/// `expected` is separated by spaces; `+name` is `Applied` and `-name` is `Deleted`.
async fn assert_events(informer: &mut Informer<Cluster>, expected: &str) {
    for expected in expected.split(' ') {
        let actual = match timeout(Duration::from_secs(10), informer.next()).await {
            Ok(WatchEvent::Applied(cluster)) => format!("+{}", cluster.name()),
            Ok(WatchEvent::Deleted(name)) => format!("-{name}"),
            Ok(event) => format!("{event:?}"),
            Err(_) => "Idle".into(),
        };
        assert_eq!(actual, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn relist_after_watch_error_emits_deletions_before_synced() {
    let deletion = format!(r#"{{"type": "DELETED", "object": {}}}"#, build_cluster("c", 9));
    let error_event = |code| format!(r#"{{"type": "ERROR", "object": {{"code": {code}}}}}"#);
    let (full, only_a) = (build_list(&["a", "b", "c"]), build_list(&["a"]));
    for error in [(410, ""), (200, &error_event(410)), (200, &error_event(500))] {
        let mut informer = build_informer(&[(200, &full), (200, &deletion), error, (200, &only_a)]);
        assert_events(&mut informer, "ListStarted +a +b +c Synced -c ListStarted").await;
        assert!(informer.has_synced());
        assert_events(&mut informer, "+a -b Synced Idle").await;
        assert_eq!(informer.resource_version(), 9);
    }
}

#[tokio::test(start_paused = true)]
async fn explicit_relist_resets_has_synced_and_keeps_undelivered_deletions() {
    let (full, empty) = (build_list(&["a", "b"]), build_list(&[]));
    let mut informer = build_informer(&[(200, &full), (200, &empty), (200, &empty)]);
    assert_events(&mut informer, "ListStarted +a +b Synced").await;
    informer.relist();
    assert_events(&mut informer, "ListStarted").await;
    let WatchEvent::Deleted(name) = informer.next().await else { panic!("expected a deletion") };
    informer.relist();
    let expected = if name == "a" { "ListStarted -b" } else { "ListStarted -a" };
    assert_events(&mut informer, expected).await;
    assert!(!informer.has_synced());
    assert_events(&mut informer, "Synced").await;
    assert!(informer.has_synced());
}

#[tokio::test(start_paused = true)]
async fn last_error_is_cleared_by_a_successful_request_without_events() {
    let list = build_list(&[]);
    let mut informer = build_informer(&[(403, ""), (200, &list), CONNECTION_RESET, OK]);
    assert_events(&mut informer, "ListStarted ListStarted").await;
    assert_eq!(informer.last_error().unwrap().status_code(), Some(403));
    assert_events(&mut informer, "Synced").await;
    assert!(informer.last_error().is_none());
    // This cancels `next` during the backoff.
    assert!(timeout(Duration::from_millis(100), informer.next()).await.is_err());
    assert_eq!(informer.last_error().unwrap().status_code(), None);
    assert_events(&mut informer, "Idle").await;
    assert!(informer.last_error().is_none());
}

#[test]
fn backoff_doubles_up_to_max_and_jitter_only_shortens() {
    let backoff = Backoff { initial: Duration::from_secs(1), max: Duration::from_secs(10) };
    for (failure_count, seconds) in [(1, 1.0), (3, 4.0), (5, 10.0), (u32::MAX, 10.0)] {
        assert!((0.8 * seconds..=seconds).contains(&backoff.delay(failure_count).as_secs_f64()));
    }
}

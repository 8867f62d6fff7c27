//! A running daemon, observed through its log and HTTP endpoints.
#![allow(clippy::expect_used, reason = "a panic fails the calling test")]

use std::{net::SocketAddr, process::ExitStatus, thread};

use crate::{client::JsonClient, paths::read_project_file, process::Process, wait::*};

/// The scheduler logs this once it is the leader and its caches have synced.
pub const STARTED_LOG: &str = "scheduling";

/// Leader election flags for a failover within seconds.
pub const SHORT_LEASE_FLAGS: [&str; 3] = [
    "--leader-elect-lease-duration=5s",
    "--leader-elect-renew-deadline=4s",
    "--leader-elect-retry-period=250ms",
];

/// Prints its log if it is dropped during a panic.
pub struct DaemonProcess {
    pub process: Process,
    pub http_address: SocketAddr,
}

impl DaemonProcess {
    /// `port` is the port of 127.0.0.1 that serves metrics or probes.
    pub fn new(process: Process, port: u16) -> Self {
        Self { process, http_address: ([127, 0, 0, 1], port).into() }
    }

    /// The response body, or `None` on any error.
    pub fn get_text(&self, path: &str) -> Option<String> {
        JsonClient::from_address(self.http_address).ok()?.get_text(path).ok()
    }

    /// Sums the samples whose line starts with `name` and contains `labels`.
    pub fn sum_metric(&self, name: &str, labels: &str) -> f64 {
        let metrics = self.get_text("/metrics").unwrap_or_default();
        let lines = metrics.lines().filter(|line| line.starts_with(name) && line.contains(labels));
        lines.filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok()).sum()
    }

    /// Panics if the daemon serves a metric that `docs/metrics.md` does not list.
    pub fn assert_metrics_documented(&self) {
        let manual = read_project_file("docs/metrics.md");
        let metrics = self.get_text("/metrics").expect("cannot get /metrics");
        let names = metrics.lines().filter_map(|l| l.strip_prefix("# TYPE ")?.split(' ').next());
        for name in names.filter(|name| !name.starts_with("process_")) {
            assert!(manual.contains(&format!("`{name}`")), "{name} is not in docs/metrics.md");
        }
    }

    pub fn is_leader(&self) -> bool {
        self.sum_metric("leader_election_master_status", "") == 1.0
    }

    /// The number of occurrences of `text` in the log.
    pub fn count_in_log(&self, text: &str) -> usize {
        self.process.read_log().matches(text).count()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        let offset = poll_until_some(DEFAULT_TIMEOUT, || self.process.read_log().find(text));
        assert!(offset.is_some(), "{text:?} is not in the log");
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        self.process.wait_timeout(DEFAULT_TIMEOUT).expect("the daemon did not exit")
    }

    /// Sends SIGTERM, and waits for the exit.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.process.send_signal("TERM").expect("cannot send SIGTERM");
        self.wait_for_exit()
    }
}

impl Drop for DaemonProcess {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}:\n{}", self.process.log_path.display(), self.process.read_log());
        }
    }
}

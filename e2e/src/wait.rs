//! Polling with a timeout.

use std::{
    fmt::Debug,
    thread,
    time::{Duration, Instant},
};

/// Long enough for an overloaded machine; a passing test does not wait for it.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Calls `probe` until it returns `Some` or `timeout` expires, and at least once.
pub fn poll_until_some<T>(timeout: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + timeout;
    loop {
        match probe() {
            None if Instant::now() < deadline => thread::sleep(Duration::from_millis(25)),
            result => return result,
        }
    }
}

/// Panics unless `probe` returns `expected` within [`DEFAULT_TIMEOUT`].
#[track_caller]
pub fn wait_until_equal<T: PartialEq<E> + Debug, E: Debug>(
    mut probe: impl FnMut() -> T,
    expected: E,
) {
    let actual = poll_until_some(DEFAULT_TIMEOUT, || Some(probe()).filter(|v| *v == expected));
    assert_eq!(actual.unwrap_or_else(probe), expected);
}

/// Panics unless `condition` becomes true within [`DEFAULT_TIMEOUT`].
#[track_caller]
pub fn wait_until(condition: impl FnMut() -> bool) {
    wait_until_equal(condition, true);
}

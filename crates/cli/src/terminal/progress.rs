//! A progress line on standard error, which appears only if the command is slow.

use std::{thread, time::Duration};

use berth_simulator::ProgressObserver;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const INITIAL_DELAY: Duration = Duration::from_millis(500);
const TICK_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start() -> Self {
        let bar = ProgressBar::hidden();
        let progress = Self(bar.clone());
        // A thread rather than a task, because parsing a large file blocks the runtime.
        thread::spawn(move || {
            thread::sleep(INITIAL_DELAY);
            bar.set_draw_target(ProgressDrawTarget::stderr());
            bar.enable_steady_tick(TICK_INTERVAL);
        });
        progress
    }

    /// Starts a step whose size is unknown.
    pub fn start_spinner(&self, label: &'static str) {
        self.set_template("{spinner} {msg} ({elapsed})", label);
    }

    /// Clears the line permanently.
    pub(super) fn finish(&self) {
        self.0.finish_and_clear();
    }

    fn set_template(&self, template: &str, label: &'static str) {
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.0.set_style(style);
        }
        self.0.set_message(label);
    }
}

impl ProgressObserver for Progress {
    fn start_step(&self, label: &'static str, total: usize) {
        self.0.set_length(total as u64);
        self.0.set_position(0);
        self.set_template("{spinner} {msg} {bar:24} {pos}/{len} ({elapsed})", label);
    }

    fn advance(&self, count: usize) {
        self.0.inc(count as u64);
    }
}

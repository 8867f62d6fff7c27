use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::flags::{CommonFlags, LogFormat};

pub fn init_logging(flags: &CommonFlags) {
    // Karmada's manifests pass --v=4, so debug logs start at 5. kube logs every failed request,
    // which duplicates the errors that berth logs once.
    let info = Targets::new().with_default(Level::INFO);
    let filter = match flags.verbosity {
        0..5 => info.with_target("kube", LevelFilter::OFF),
        5..8 => info.with_targets([("berth", Level::DEBUG), ("karmada", Level::DEBUG)]),
        _ => Targets::new().with_default(Level::DEBUG),
    };
    let layer = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let log = tracing_subscriber::registry().with(filter);
    match flags.logging_format {
        LogFormat::Text => log.with(layer).init(),
        LogFormat::Json => log.with(layer.json().flatten_event(true).with_span_list(false)).init(),
    }
}

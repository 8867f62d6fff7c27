//! The estimator report: a [`MemberSnapshot`] stored in a ConfigMap on the Karmada API server.
//!
//! It is named [`CONFIG_MAP_NAME`], in the cluster's [`execution_namespace`]. The heartbeat is
//! stored outside the content, so that a reader decodes the content only when it changes.

mod format1;

use std::{
    io::{Read, Write},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use berth_api::{Name, Object};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use serde::Deserialize;

use self::format1::ReportV1;
use crate::MemberSnapshot;

pub const CONFIG_MAP_NAME: &str = "berth-estimator-report";
const REPORT_LABEL: &str = "berth.karmada.io/estimator-report";
const EXECUTION_NAMESPACE_PREFIX: &str = "karmada-es-";
/// The key of the content in `binaryData`.
pub const CONTENT_KEY: &str = "report.json.gz";
/// The format version that is written.
pub const FORMAT: u32 = 1;

/// The interval at which an unchanged report is rewritten.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(30);
/// Tolerates two lost heartbeats, or clock skew.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(100);

/// The limit on the compressed content. A ConfigMap is limited to 1 MiB.
pub const MAX_STORED_BYTES: usize = 1_000_000;
/// Bounds the memory that one member's report can make a reader allocate.
pub const MAX_UNCOMPRESSED_BYTES: usize = 8_000_000;

pub fn execution_namespace(cluster: &str) -> String {
    format!("{EXECUTION_NAMESPACE_PREFIX}{cluster}")
}

/// A heartbeat in the future is stale too, or clock skew would keep a dead estimator's report valid.
pub fn is_stale(heartbeat: Timestamp, now: Timestamp) -> bool {
    now.duration_since(heartbeat).unsigned_abs() > HEARTBEAT_TIMEOUT
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReportError {
    #[error("the estimator has not written its report yet")]
    NotWritten,
    #[error("the report exceeds {0} bytes; remove node labels that are unique to each node")]
    TooLarge(usize),
    #[error("the report has format {0}, but this program supports up to {FORMAT}; upgrade it")]
    UnsupportedFormat(u32),
    #[error("the report is malformed ({0}); the estimator's next write replaces it")]
    Malformed(String),
}

impl ReportError {
    fn malformed(cause: impl ToString) -> Self {
        // A parser's message can quote any amount of the input.
        Self::Malformed(cause.to_string().chars().take(200).collect())
    }
}

fn check_size(size: usize, limit: usize) -> Result<(), ReportError> {
    if size <= limit { Ok(()) } else { Err(ReportError::TooLarge(limit)) }
}

/// A snapshot as gzipped JSON. The encoding is deterministic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodedReport(Vec<u8>);

impl EncodedReport {
    pub fn encode(snapshot: &MemberSnapshot) -> Result<Self, ReportError> {
        let json = serde_json::to_vec(&ReportV1::from(snapshot)).map_err(ReportError::malformed)?;
        check_size(json.len(), MAX_UNCOMPRESSED_BYTES)?;
        let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
        encoder.write_all(&json).map_err(ReportError::malformed)?;
        let gzip = encoder.finish().map_err(ReportError::malformed)?;
        check_size(gzip.len(), MAX_STORED_BYTES).map(|()| Self(gzip))
    }

    pub fn stored_bytes(&self) -> usize {
        self.0.len()
    }

    pub fn to_config_map(&self, cluster: &str, heartbeat: Timestamp) -> ConfigMap {
        let data = [("format", FORMAT.to_string()), ("heartbeat", heartbeat.to_string())];
        ConfigMap {
            data: Some(data.map(|(key, value)| (key.into(), value)).into()),
            binary_data: Some([(CONTENT_KEY.into(), ByteString(self.0.clone()))].into()),
            ..build_empty_config_map(cluster)
        }
    }
}

/// The installer creates this placeholder, so that a report that is never written can be detected.
pub fn build_empty_config_map(cluster: &str) -> ConfigMap {
    let mut config_map = ConfigMap::default();
    config_map.metadata.name = Some(CONFIG_MAP_NAME.into());
    config_map.metadata.namespace = Some(execution_namespace(cluster));
    config_map.metadata.labels = Some([(REPORT_LABEL.into(), "true".into())].into());
    config_map
}

/// A ConfigMap whose content is decoded on demand. An invalid field counts as missing.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReportConfigMap {
    metadata: ReportMeta,
    data: ReportHeader,
    binary_data: ReportBinaryData,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ReportMeta {
    name: Name,
    namespace: Name,
    resource_version: Name,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ReportHeader {
    format: Option<String>,
    heartbeat: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct ReportBinaryData {
    #[serde(rename = "report.json.gz")]
    base64: Option<String>,
}

impl Object for ReportConfigMap {
    type Key = Name;

    fn key(&self) -> Name {
        self.metadata.namespace.clone()
    }

    fn resource_version(&self) -> &Name {
        &self.metadata.resource_version
    }
}

/// The inverse of [`execution_namespace`].
pub fn parse_execution_namespace(namespace: &str) -> Option<&str> {
    namespace.strip_prefix(EXECUTION_NAMESPACE_PREFIX)
}

impl ReportConfigMap {
    /// The cluster whose execution namespace contains it; `None` if the ConfigMap is not a report.
    pub fn cluster(&self) -> Option<&str> {
        let ReportMeta { namespace, name, .. } = &self.metadata;
        parse_execution_namespace(namespace).filter(|_| name == CONFIG_MAP_NAME)
    }

    /// The time of the last write, by the estimator's clock.
    pub fn heartbeat(&self) -> Option<Timestamp> {
        self.data.heartbeat.parse().ok()
    }

    /// A process-local hash that excludes the heartbeat.
    pub fn content_hash(&self) -> u64 {
        berth_api::hash_value((&self.data.format, &self.binary_data.base64))
    }

    pub fn decode_snapshot(&self) -> Result<MemberSnapshot, ReportError> {
        let format = self.data.format.as_ref().ok_or(ReportError::NotWritten)?;
        match format.parse() {
            Ok(FORMAT) => {}
            Ok(newer @ FORMAT..) => return Err(ReportError::UnsupportedFormat(newer)),
            _ => return Err(ReportError::malformed(format_args!("invalid format {format:?}"))),
        }
        self.heartbeat().ok_or_else(|| ReportError::malformed("no valid heartbeat"))?;
        let content = self.binary_data.base64.as_ref();
        let json = decompress(content.ok_or_else(|| ReportError::malformed("no content"))?)?;
        let report: ReportV1 = serde_json::from_slice(&json).map_err(ReportError::malformed)?;
        report.try_into().map_err(ReportError::malformed)
    }
}

fn decompress(base64: &str) -> Result<Vec<u8>, ReportError> {
    check_size(base64.trim_end_matches('=').len() * 3 / 4, MAX_STORED_BYTES)?;
    let gzip = BASE64.decode(base64).map_err(ReportError::malformed)?;
    let mut decoder = GzDecoder::new(&gzip[..]).take(MAX_UNCOMPRESSED_BYTES as u64 + 1);
    let mut json = Vec::new();
    decoder.read_to_end(&mut json).map_err(ReportError::malformed)?;
    check_size(json.len(), MAX_UNCOMPRESSED_BYTES).map(|()| json)
}

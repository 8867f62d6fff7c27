//! Parses a file into YAML or JSON documents, and finds the line and column of a value.

use std::fmt;

use anyhow::{Result, anyhow};
use berth_simulator::PathSegment;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use serde_saphyr::{Error, Options, Spanned, budget::BudgetBreach};

use super::{
    json::StrictValue,
    source::{MAX_FILE_BYTES, MAX_FILE_MIB, SourceFile},
};

/// Maximum number of values that the YAML aliases of one file may expand to.
const MAX_ALIAS_VALUES: usize = 1_000_000;
const MAX_DEPTH: usize = 100;

/// A parsed document, and where it is in its file.
type Document = (DocumentPosition, Value);

/// Identifies a document within its file.
#[derive(Clone, Copy)]
pub enum DocumentPosition {
    Yaml { index: usize },
    Json { start: usize, end: usize },
}

/// Text that starts with a brace or bracket is parsed as a JSON stream first, and then as YAML.
pub fn parse_documents(source: &SourceFile) -> Result<Vec<Document>> {
    let SourceFile { name, text } = source;
    if !text.trim_start().starts_with(['{', '[']) {
        return parse_yaml(source);
    }
    parse_json(text).or_else(|error| {
        let message = error.to_string();
        let cause = strip_location(&message);
        parse_yaml(source)
            .map_err(|_| anyhow!("{name}:{}:{}: {cause}", error.line(), error.column()))
    })
}

fn parse_json(text: &str) -> serde_json::Result<Vec<Document>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<StrictValue>();
    let (mut documents, mut start) = (Vec::new(), 0);
    while let Some(value) = stream.next() {
        let end = stream.byte_offset();
        documents.push((DocumentPosition::Json { start, end }, value?.0));
        start = end;
    }
    Ok(documents)
}

fn parse_yaml(SourceFile { name, text }: &SourceFile) -> Result<Vec<Document>> {
    let values =
        serde_saphyr::from_multiple_with_options(text, build_yaml_options()).map_err(|error| {
            let cause = describe_yaml_error(&error);
            let Some(location) = error.location() else { return anyhow!("{name}: {cause}") };
            let line = text.lines().nth((location.line() as usize).saturating_sub(1));
            let is_template = line.is_some_and(|line| line.contains("{{"));
            let hint = if is_template { "; if this is a template, render it first" } else { "" };
            anyhow!("{name}:{}:{}: {cause}{hint}", location.line(), location.column())
        })?;
    let positions = (0..).map(|index| DocumentPosition::Yaml { index });
    Ok(positions.zip::<Vec<Value>>(values).collect())
}

fn describe_yaml_error(error: &Error) -> String {
    match error {
        Error::AliasError { error, .. } => describe_yaml_error(error),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            format!("nesting exceeds the depth limit of {MAX_DEPTH}")
        }
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            format!("aliases expand to over {MAX_ALIAS_VALUES} values or {MAX_FILE_MIB} MiB")
        }
        _ => {
            strip_location(&error.render_with_formatter(&serde_saphyr::UserMessageFormatter)).into()
        }
    }
}

/// Both parsers append the line and column, which our errors put first instead.
fn strip_location(message: &str) -> &str {
    message.rsplit_once(" at line ").map_or(message, |(cause, _)| cause)
}

/// Only aliases and depth need limits; the file size limit bounds everything else.
fn build_yaml_options() -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_documents: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            max_total_scalar_bytes: MAX_FILE_BYTES as usize,
            max_recorded_anchor_events: MAX_ALIAS_VALUES,
            max_recorded_anchor_bytes: MAX_FILE_BYTES as usize,
            max_depth: MAX_DEPTH,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIAS_VALUES },
        legacy_octal_numbers: true,
        emit_comments: false,
        with_snippet: false,
    }
}

/// `:LINE:COLUMN` of the value at `path`, or of its nearest ancestor. This parses the text
/// again, so that valid files do not pay for tracking locations.
pub fn locate_value(text: &str, within: DocumentPosition, path: &[PathSegment]) -> Option<String> {
    let (preceding, text, index) = match within {
        DocumentPosition::Yaml { index } => ("", text, index),
        DocumentPosition::Json { start, end } => (&text[..start], &text[start..end], 0),
    };
    let documents: Vec<Spanned<LocationTree>> =
        serde_saphyr::from_multiple_with_options(text, build_yaml_options()).ok()?;
    let document = documents.get(index)?;
    let (mut location, mut tree) = (document.referenced, &document.value);
    for segment in path {
        let Some(child) = tree.0.iter().find(|child| child.0 == *segment) else { break };
        (location, tree) = (child.1, &child.2);
    }
    let line = location.line() + preceding.matches('\n').count() as u64;
    Some(format!(":{line}:{}", location.column()))
}

/// Where each field or item of a value starts.
#[derive(Default)]
struct LocationTree(Vec<(PathSegment, serde_saphyr::Location, LocationTree)>);

impl<'de> Deserialize<'de> for LocationTree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! ignore_scalars {
    ($($visit:ident($($scalar:ty)?)),*) => {$(
        fn $visit<E: de::Error>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> de::Visitor<'de> for LocationTree {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    ignore_scalars!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));
    ignore_scalars!(visit_str(&str));

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.0.push((PathSegment::Index(self.0.len()), item.referenced, item.value));
        }
        Ok(self)
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = fields.next_entry::<Spanned<String>, Self>()? {
            self.0.push((PathSegment::Field(key.value), key.referenced, value));
        }
        Ok(self)
    }
}

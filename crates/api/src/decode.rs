//! Partial decoding: an invalid field fails neither its object nor the list that contains it.

use std::hash::Hash;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::Name;

/// The first invalid field of an object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct DecodeError {
    pub field: String,
    pub cause: String,
}

impl DecodeError {
    fn new(error: &serde_path_to_error::Error<serde_json::Error>) -> Self {
        Self { field: error.path().to_string(), cause: error.inner().to_string() }
    }
}

/// An API object that supports partial decoding.
pub trait Object: DeserializeOwned {
    /// Identifies the object within one informer.
    type Key: Clone + Eq + Hash + Send;

    fn key(&self) -> Self::Key;

    fn resource_version(&self) -> &Name;

    /// The resourceVersion as a number, or 0. It is comparable only within one resource type.
    fn resource_version_number(&self) -> u64 {
        self.resource_version().parse().unwrap_or(0)
    }

    /// Records that an invalid field was dropped.
    fn set_decode_error(&mut self, _error: DecodeError) {}

    /// Decodes `json`, dropping each field of `spec` or `status` that is invalid. Fails only on
    /// input that an API server cannot send. A type that several programs decode overrides this
    /// generic method, so that its decoder is compiled once.
    fn decode(json: &str) -> Result<Self, serde_json::Error> {
        decode_partially(json)
    }
}

pub(crate) fn decode_partially<T: Object>(json: &str) -> Result<T, serde_json::Error> {
    serde_json::from_str(json).or_else(|_| decode_valid_fields(serde_json::from_str(json)?))
}

fn decode_valid_fields<T: Object>(mut tree: Value) -> Result<T, serde_json::Error> {
    let mut first_error = None;
    loop {
        let error = match serde_path_to_error::deserialize::<_, T>(&tree) {
            Ok(mut object) => {
                first_error.into_iter().for_each(|error| object.set_decode_error(error));
                return Ok(object);
            }
            Err(error) => error,
        };
        let mut keys = error.path().iter().map_while(|segment| match segment {
            Segment::Map { key } => Some(key),
            _ => None,
        });
        let (parent, field) = match (keys.next(), keys.next()) {
            (Some(section), Some(field)) => (&mut tree[section], Some(field)),
            (section, _) => (&mut tree, section),
        };
        if field.and_then(|field| parent.as_object_mut()?.remove(field)).is_none() {
            return Err(error.into_inner());
        }
        first_error.get_or_insert_with(|| DecodeError::new(&error));
    }
}

/// Decodes a fragment of an object. The error has the path of the invalid field.
pub(crate) fn from_json_with_path<T: DeserializeOwned>(json: &str) -> Result<T, DecodeError> {
    serde_json::from_str(json).or_else(|_| {
        // Decoding a `Value` omits the line and column, which would be relative to the fragment.
        let tree: Value = serde_json::from_str(json).unwrap_or_default();
        serde_path_to_error::deserialize(tree).map_err(|error| DecodeError::new(&error))
    })
}

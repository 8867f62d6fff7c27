use std::{borrow::Borrow, fmt, hash, ops::Deref, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A name, label or other short string: stored inline up to 23 bytes, and always cheap to clone.
pub type Name = smol_str::SmolStr;

/// An object's `metadata.uid`. It is too long to be inline in a [`Name`], and this is smaller.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema,
)]
#[serde(transparent)]
pub struct Uid(Arc<str>);

impl Uid {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<T: Into<Arc<str>>> From<T> for Uid {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl Deref for Uid {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Uid {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A hash that is stable only within one process, so it must not be persisted.
pub fn hash_value(value: impl hash::Hash) -> u64 {
    hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), value)
}

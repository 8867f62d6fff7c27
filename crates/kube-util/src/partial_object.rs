//! The adapter from a partially decoded [`Object`] to `kube::Resource`.

use std::borrow::Cow;

use berth_api::{Object, ResourceType};
use kube::core::{DynamicResourceScope, ObjectMeta, Resource};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::value::RawValue;

/// Lets `kube::Api` return an [`Object`]. It borrows from the input, so it deserializes only from
/// a JSON string or slice.
#[derive(Clone, Debug)]
pub struct PartialObject<T> {
    pub object: T,
    /// Has only the resourceVersion, which kube's watcher reads.
    metadata: ObjectMeta,
}

impl<'de, T: Object> Deserialize<'de> for PartialObject<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?;
        let object = T::decode(json.get()).map_err(D::Error::custom)?;
        let resource_version = Some(object.resource_version().to_string());
        Ok(Self { object, metadata: ObjectMeta { resource_version, ..ObjectMeta::default() } })
    }
}

impl<T> Resource for PartialObject<T> {
    type DynamicType = ResourceType;
    type Scope = DynamicResourceScope;

    fn kind(resource_type: &ResourceType) -> Cow<'_, str> {
        resource_type.kind.into()
    }

    fn group(resource_type: &ResourceType) -> Cow<'_, str> {
        resource_type.group.into()
    }

    fn version(resource_type: &ResourceType) -> Cow<'_, str> {
        resource_type.version.into()
    }

    fn plural(resource_type: &ResourceType) -> Cow<'_, str> {
        resource_type.plural.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

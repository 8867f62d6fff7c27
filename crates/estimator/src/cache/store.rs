//! The cached part of each object of one type.

use std::collections::BTreeMap;

use berth_api::Object;
use berth_kube_util::WatchEvent;

use super::objects::UidHash;

pub type ObjectStore<T> = BTreeMap<UidHash, T>;

/// `transform` returns the value to cache for an object, if any. The result is the old and the new
/// value, or `None` if `store` is unchanged.
pub fn apply_event<'a, O: Object<Key = UidHash>, T: PartialEq>(
    store: &'a mut ObjectStore<T>,
    event: &WatchEvent<O>,
    transform: impl FnOnce(&O) -> Option<T>,
) -> Option<(Option<T>, Option<&'a T>)> {
    let (key, value) = match event {
        WatchEvent::Applied(object) => (object.key(), transform(object)),
        WatchEvent::Deleted(key) => (*key, None),
        WatchEvent::ListStarted | WatchEvent::Synced => return None,
    };
    let old = store.remove(&key);
    let new = value.map(|value| &*store.entry(key).or_insert(value));
    (old.as_ref() != new).then_some((old, new))
}

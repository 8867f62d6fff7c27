//! Rate-limits the `Unschedulable` messages that differ from the stored one only in their numbers.

use std::time::{Duration, Instant};

use berth_api::{ScheduledReason, Uid, hash_value};
use berth_engine::ScheduleResult;
use foldhash::HashMap;

use crate::binder::BindOperation;

const MIN_MESSAGE_INTERVAL: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct MessageLimiter(HashMap<Uid, LastMessage>);

struct LastMessage {
    /// Differs from the stored message's hash if the status patch failed.
    hash: u64,
    error_kind: u64,
    written_at: Instant,
}

impl MessageLimiter {
    /// Removes the message from the operation if it is not yet due, and returns when it will be.
    pub fn limit(&mut self, bind: &mut BindOperation, result: &ScheduleResult) -> Option<Instant> {
        let BindOperation { ref binding, ref mut update, started_at: now, .. } = *bind;
        let (ScheduleResult::Unschedulable(error), Some(message)) = (result, &update.message)
        else {
            self.remove(&binding.metadata.uid);
            return None;
        };
        let error_kind = error.error_kind();
        let new = LastMessage { hash: hash_value(message.as_str()), error_kind, written_at: now };
        let stored_hash = (binding.status.scheduled_condition())
            .filter(|stored| stored.reason == ScheduledReason::Unschedulable.as_str())
            .map(|stored| hash_value(&*stored.message));
        // The message of a previous leader is assumed to be recent, and of the same kind.
        let inherited = LastMessage { hash: stored_hash.unwrap_or(new.hash), ..new };
        let last = self.0.entry(binding.metadata.uid.clone()).or_insert(inherited);
        let is_same_kind = stored_hash == Some(last.hash) && last.error_kind == error_kind;
        let deadline = last.written_at + MIN_MESSAGE_INTERVAL;
        if is_same_kind && last.hash == new.hash {
            return None;
        } else if is_same_kind && now < deadline {
            update.message = None;
            return Some(deadline);
        }
        *last = new;
        None
    }

    pub fn remove(&mut self, uid: &Uid) {
        self.0.remove(uid);
    }
}

//! The scheduling queue: which binding gets the next cycle, and what the others wait for.

mod pending_estimates;
mod requeue_index;

use std::{
    collections::BTreeSet,
    mem,
    time::{Duration, Instant},
};

use berth_api::{Name, Uid};
use berth_kube_util::Backoff;
use berth_scheduler_cache::{DeadlineQueue, QueueOrder};
use foldhash::HashMap;

use self::{QueueState::*, pending_estimates::PendingEstimateQueue, requeue_index::RequeueIndex};

const BACKOFF: Backoff = Backoff { initial: Duration::from_secs(1), max: Duration::from_secs(10) };

/// Why a binding is queued. The names are label values of Karmada's metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueEvent {
    BindingAdd,
    BindingUpdate,
    ScheduleAttemptFailure,
    ClusterChanged,
}

/// Lowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct QueueKey {
    order: QueueOrder,
    sequence: u64,
}

#[derive(Clone, Copy, Debug, Default)]
enum QueueState {
    /// Scheduled, or not this scheduler's to schedule.
    #[default]
    Idle,
    Active(QueueKey),
    /// Its namespace allows one spec patch at a time, and one is in flight.
    Blocked(QueueKey),
    /// Its cycle waits for the estimates of this requirements hash.
    WaitingForEstimates(QueueKey, u64),
    /// Its cycle or its patches are in progress.
    InFlight {
        key: QueueKey,
        pending_event: Option<QueueEvent>,
        is_unschedulable: bool,
    },
    BackingOff,
    Unschedulable,
}

#[derive(Default)]
struct BindingInfo {
    state: QueueState,
    /// Orders the bindings of equal priority.
    sequence: u64,
    /// When it was first queued since its last attempt that needed no retry.
    queued_since: Option<Instant>,
    failure_count: u32,
    /// It existed when this scheduler became the leader, and has had no cycle since.
    is_inherited: bool,
}

/// The number of bindings in each of the queues that Karmada's metrics name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueLengths {
    pub active: i64,
    pub backoff: i64,
    pub unschedulable: i64,
}

/// `active`, `blocked`, `pending_estimates` and `lengths` index the bindings by their state.
#[derive(Default)]
pub struct SchedulingQueue {
    bindings: HashMap<Uid, BindingInfo>,
    active: BTreeSet<(QueueKey, Uid)>,
    blocked: HashMap<Name, BTreeSet<(QueueKey, Uid)>>,
    pending_estimates: PendingEstimateQueue,
    lengths: QueueLengths,
    /// Backoffs, periodic rechecks and future reschedule triggers.
    pub timers: DeadlineQueue,
    pub requeue_index: RequeueIndex,
    last_sequence: u64,
}

impl SchedulingQueue {
    /// Starts to track a binding, which is idle until it is queued.
    pub fn add(&mut self, uid: &Uid) {
        self.last_sequence += 1;
        let info = BindingInfo { sequence: self.last_sequence, ..BindingInfo::default() };
        self.bindings.insert(uid.clone(), info);
    }

    pub fn remove(&mut self, uid: &Uid) {
        self.unpark(uid, Idle);
        self.bindings.remove(uid);
    }

    /// Marks every binding as inherited from the previous leader, and returns them all.
    pub fn inherit_all(&mut self) -> Vec<Uid> {
        self.bindings.values_mut().for_each(|info| info.is_inherited = true);
        self.bindings.keys().cloned().collect()
    }

    pub fn take_is_inherited(&mut self, uid: &Uid) -> bool {
        self.bindings.get_mut(uid).is_some_and(|info| mem::take(&mut info.is_inherited))
    }

    /// Makes a binding active, or idle if `order` is `None`. For a binding in flight, `event` is
    /// kept for [`Self::finish`]. Returns whether the binding was queued.
    pub fn push(
        &mut self,
        uid: &Uid,
        event: QueueEvent,
        order: Option<QueueOrder>,
        now: Instant,
    ) -> bool {
        let Some(info) = self.bindings.get_mut(uid) else { return false };
        if let InFlight { pending_event, .. } = &mut info.state {
            *pending_event = Some(event);
            return false;
        }
        let Some(mut order) = order else {
            info.queued_since = None;
            self.unpark(uid, Idle);
            return false;
        };
        info.queued_since.get_or_insert(now);
        // A binding that is already waiting, or has failed, keeps its position.
        let keeps_position = !matches!(info.state, Idle) || info.failure_count > 0;
        if !keeps_position && event != QueueEvent::BindingAdd {
            self.last_sequence += 1;
            info.sequence = self.last_sequence;
        }
        order.is_recheck |=
            matches!((info.state, event), (Unschedulable, QueueEvent::ScheduleAttemptFailure));
        let key = QueueKey { order, sequence: info.sequence };
        self.unpark(uid, Active(key));
        true
    }

    /// Puts the first active binding in flight, skipping those whose namespace `is_blocked`.
    pub fn pop(
        &mut self,
        get_namespace: impl Fn(&Uid) -> Option<Name>,
        is_blocked: impl Fn(&Name) -> bool,
    ) -> Option<Uid> {
        let unblocked = self.blocked.iter().filter(|(namespace, _)| !is_blocked(namespace));
        let heads: Vec<_> = unblocked.filter_map(|(_, set)| set.first().cloned()).collect();
        heads.iter().for_each(|(key, uid)| self.set_state(uid, Active(*key)));
        loop {
            let (key, uid) = self.active.first()?.clone();
            let Some(namespace) = get_namespace(&uid).filter(&is_blocked) else {
                let state = InFlight { key, pending_event: None, is_unschedulable: false };
                self.set_state(&uid, state);
                return Some(uid);
            };
            self.set_state(&uid, Blocked(key));
            self.blocked.entry(namespace).or_default().insert((key, uid));
        }
    }

    pub fn has_blocked_bindings(&self, namespace: &Name) -> bool {
        self.blocked.contains_key(namespace)
    }

    /// Suspends the binding in flight if it has `missing` estimates, or if it `needs_capacity`
    /// while a binding of higher priority is suspended. Returns whether it is suspended.
    pub fn try_suspend(&mut self, uid: &Uid, missing: Option<u64>, needs_capacity: bool) -> bool {
        let Some(InFlight { key, .. }) = self.state(uid) else { return false };
        let preceding = self.pending_estimates.find_higher_priority(key.order.priority);
        let hash = missing.or(preceding.filter(|_| needs_capacity));
        hash.map(|hash| self.set_state(uid, WaitingForEstimates(key, hash))).is_some()
    }

    /// Returns the bindings that waited for `requirements_hash` to their former positions.
    pub fn resume_after_estimates(&mut self, requirements_hash: u64) {
        for uid in self.pending_estimates.find_waiting(requirements_hash) {
            if let Some(WaitingForEstimates(key, _)) = self.state(&uid) {
                self.set_state(&uid, Active(key));
            }
        }
    }

    /// Makes the binding in flight unschedulable once it finishes.
    pub fn mark_unschedulable(&mut self, uid: &Uid) {
        let state = self.bindings.get_mut(uid).map(|info| &mut info.state);
        if let Some(InFlight { is_unschedulable, .. }) = state {
            *is_unschedulable = true;
        }
    }

    /// Ends the binding's attempt, and returns the event that arrived during it, if any.
    pub fn finish(&mut self, uid: &Uid) -> Option<QueueEvent> {
        let InFlight { pending_event, is_unschedulable, .. } = self.state(uid)? else {
            return None;
        };
        self.set_state(uid, if is_unschedulable { Unschedulable } else { Idle });
        pending_event
    }

    /// Starts the binding's backoff, and returns its number of consecutive failures.
    pub fn record_failure(&mut self, uid: &Uid, now: Instant) -> u32 {
        let Some(info) = self.bindings.get_mut(uid) else { return 0 };
        info.failure_count += 1;
        let failure_count = info.failure_count;
        self.unpark(uid, BackingOff);
        self.timers.insert(uid, now + BACKOFF.delay(failure_count));
        failure_count
    }

    /// Resets the backoff, and returns when the binding was first queued for this attempt.
    pub fn record_success(&mut self, uid: &Uid) -> Option<Instant> {
        let info = self.bindings.get_mut(uid)?;
        info.failure_count = 0;
        info.queued_since.take()
    }

    pub fn lengths(&self) -> QueueLengths {
        self.lengths
    }

    fn state(&self, uid: &Uid) -> Option<QueueState> {
        self.bindings.get(uid).map(|info| info.state)
    }

    /// Sets the state, and cancels whatever would have requeued the binding.
    fn unpark(&mut self, uid: &Uid, state: QueueState) {
        self.requeue_index.remove(uid);
        self.timers.remove(uid);
        self.set_state(uid, state);
    }

    fn set_state(&mut self, uid: &Uid, state: QueueState) {
        let Some(info) = self.bindings.get_mut(uid) else { return };
        let previous = mem::replace(&mut info.state, state);
        match previous {
            Active(key) => drop(self.active.remove(&(key, uid.clone()))),
            Blocked(key) => {
                self.blocked.retain(|_, set| !(set.remove(&(key, uid.clone())) && set.is_empty()))
            }
            WaitingForEstimates(key, hash) => self.pending_estimates.remove(uid, key.order, hash),
            _ => {}
        }
        match state {
            Active(key) => drop(self.active.insert((key, uid.clone()))),
            WaitingForEstimates(key, hash) => self.pending_estimates.insert(uid, key.order, hash),
            _ => {}
        }
        for (state, delta) in [(previous, -1), (state, 1)] {
            match state {
                Active(_) | Blocked(_) => self.lengths.active += delta,
                BackingOff => self.lengths.backoff += delta,
                Unschedulable => self.lengths.unschedulable += delta,
                Idle | WaitingForEstimates(..) | InFlight { .. } => {}
            }
        }
    }
}

//! Decides which node may send its next request. Each node has at most one request in flight.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::concurrency::{ConcurrencyLimit, Window};
use super::queue::{Priority, WorkQueue};
use super::retry::Failure;
use crate::model::name::NodeName;

/// A request that takes longer than this gives up its slot, so that nodes which are stuck in a
/// webhook do not delay the others.
const SLOW_AFTER: Duration = Duration::from_secs(1);
/// All requests in flight, including the slow ones, may reach this multiple of the limit.
const MAX_IN_FLIGHT_FACTOR: usize = 8;
/// Urgent nodes may exceed the limit by this many requests, so that none waits for a backlog.
const EXTRA_URGENT_SLOTS: usize = 4;

pub struct Scheduler {
    queue: WorkQueue,
    limit: ConcurrencyLimit,
    in_flight: BTreeMap<NodeName, InFlight>,
}

struct InFlight {
    slow_at: Instant,
    window: Window,
}

impl Scheduler {
    pub fn new(concurrency: usize) -> Self {
        Self {
            queue: WorkQueue::default(),
            limit: ConcurrencyLimit::new(concurrency),
            in_flight: BTreeMap::new(),
        }
    }

    pub fn is_in_flight(&self, name: &NodeName) -> bool {
        self.in_flight.contains_key(name)
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    fn has_slot(&self, priority: Priority, now: Instant) -> bool {
        if self.limit.paused_until(now).is_some() {
            return false;
        }
        // While the server throttles us, extra requests would only be rejected.
        let extra = if priority == Priority::Urgent && !self.limit.is_reduced() {
            EXTRA_URGENT_SLOTS
        } else {
            0
        };
        let limit = self.limit.get();
        let max_in_flight = limit.saturating_mul(MAX_IN_FLIGHT_FACTOR);
        let requests = self.in_flight.values();
        let active = requests.filter(|request| request.slow_at > now).count();
        active < limit.saturating_add(extra)
            && self.in_flight.len() < max_in_flight.saturating_add(extra)
    }

    /// Whether a node may send now without overtaking one that is waiting.
    pub fn can_skip_queue(&self, priority: Priority, now: Instant) -> bool {
        let is_first = priority == Priority::Urgent || !self.queue.has_ready();
        is_first && self.has_slot(priority, now)
    }

    pub fn enqueue(&mut self, name: &NodeName, priority: Priority) {
        self.queue.push(name, priority);
    }

    pub fn delay(&mut self, name: &NodeName, until: Instant) {
        self.queue.push_at(name, until);
    }

    pub fn cancel(&mut self, name: &NodeName) {
        self.queue.remove(name);
    }

    /// Takes a node whose delay has passed.
    pub fn pop_due(&mut self, now: Instant) -> Option<NodeName> {
        self.queue.pop_due(now)
    }

    /// Takes the most urgent node for which there is a slot.
    pub fn pop_ready(&mut self, now: Instant) -> Option<NodeName> {
        for priority in Priority::ALL {
            if !self.queue.has_ready() || !self.has_slot(priority, now) {
                break;
            }
            if let Some(name) = self.queue.pop(priority) {
                return Some(name);
            }
        }
        None
    }

    pub fn start(&mut self, name: &NodeName, now: Instant) {
        self.queue.remove(name);
        let request = InFlight {
            slow_at: now + SLOW_AFTER,
            window: self.limit.window(),
        };
        self.in_flight.insert(name.clone(), request);
    }

    pub fn finish(&mut self, name: &NodeName, failure: Option<Failure>, now: Instant) {
        let Some(request) = self.in_flight.remove(name) else {
            return;
        };
        match failure {
            Some(Failure::Throttled) => self.limit.on_throttled(request.window, now),
            Some(Failure::Unavailable | Failure::TimedOut) => {}
            _ => self.limit.on_accepted(now),
        }
    }

    /// The next time at which a delay ends, or a waiting node may get a slot.
    pub fn next_wakeup(&self, now: Instant) -> Option<Instant> {
        let mut next_slot = None;
        if self.queue.has_ready() {
            // A slot can have become free with time alone, since the caller last asked for a node.
            let can_start =
                |priority| self.has_slot(priority, now) && self.queue.has_ready_at(priority);
            if Priority::ALL.into_iter().any(can_start) {
                return Some(now);
            }
            let slow_times = self.in_flight.values().map(|request| request.slow_at);
            next_slot = slow_times
                .filter(|time| *time > now)
                .chain(self.limit.paused_until(now))
                .min();
        }
        next_slot.into_iter().chain(self.queue.next_due()).min()
    }
}

/// Resolves at `wakeup`, or never if there is none.
pub async fn sleep_until(wakeup: Option<Instant>) {
    match wakeup {
        // The timer rounds up to a millisecond, which would slow down work that is done in slices.
        Some(time) if time <= Instant::now() => tokio::task::yield_now().await,
        Some(time) => tokio::time::sleep_until(time.into()).await,
        None => std::future::pending().await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts every queued node that gets a slot, and returns how many did.
    fn start_all(scheduler: &mut Scheduler, now: Instant) -> usize {
        let mut started = 0;
        while let Some(name) = scheduler.pop_ready(now) {
            scheduler.start(&name, now);
            started += 1;
        }
        started
    }

    fn with_backlog(concurrency: usize) -> Scheduler {
        let mut scheduler = Scheduler::new(concurrency);
        for index in 0..100 {
            scheduler.enqueue(&NodeName::new(format!("n{index}")), Priority::Backlog);
        }
        scheduler
    }

    #[test]
    fn slow_requests_give_up_their_slots_up_to_a_bound() {
        let mut scheduler = with_backlog(2);
        let mut now = Instant::now();
        let mut started = start_all(&mut scheduler, now);
        assert_eq!(started, 2);
        while let Some(wakeup) = scheduler.next_wakeup(now) {
            now = wakeup;
            started += start_all(&mut scheduler, now);
        }
        assert_eq!(started, 2 * MAX_IN_FLIGHT_FACTOR);
    }

    #[test]
    fn a_slot_that_has_become_free_since_the_last_turn_is_due_at_once() {
        let mut scheduler = with_backlog(2);
        let now = Instant::now();
        start_all(&mut scheduler, now);
        let later = scheduler.next_wakeup(now).unwrap() + Duration::from_millis(1);
        assert_eq!(scheduler.next_wakeup(later), Some(later));
    }

    #[test]
    fn an_urgent_node_does_not_wait_for_a_backlog() {
        let mut scheduler = with_backlog(2);
        let now = Instant::now();
        start_all(&mut scheduler, now);
        assert!(!scheduler.can_skip_queue(Priority::Backlog, now));
        assert!(scheduler.can_skip_queue(Priority::Urgent, now));
    }
}

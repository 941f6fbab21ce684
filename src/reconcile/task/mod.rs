//! The state of reconciling one node: what to send next, and what earlier responses mean for that.
//!
//! This file decides the next request, and `responses` handles what comes back.

mod context;
mod findings;
mod flaps;
mod pod_wait;
mod refusals;
mod responses;
mod state;

use std::sync::Arc;
use std::time::Instant;

pub use self::context::{Context, Decision, Driver, Next, Observation, PodUpdates, TaskEvent};
pub use self::findings::pods_unreadable;
use self::pod_wait::PodWait;
pub use self::state::{NodeTask, STOP_GRACE};
use super::request::{Request, Write, WriteKind};
use super::retry::Failure;
use crate::cluster::pods::Consistency;
use crate::model::change::Change;
use crate::model::node::Node;
use crate::model::record::{self, Record};
use crate::model::rule::Rule;
use crate::plan::{
    EvictionAudit, NodePods, Plan, Restrictions, StartupTaintRemoval, ignores_daemon_sets,
};

/// What the node's pods mean for a plan that depends on them.
enum PodCheck {
    Read(Consistency),
    /// The plan can be written as it is.
    Done(Option<EvictionAudit>),
}

impl NodeTask {
    /// Plans the node, and says what to do next. The driver must call [`Self::on_sent`] if it sends
    /// the request, and may also ignore it and ask again later.
    pub fn decide(&mut self, node: &Arc<Node>, context: &mut Context<'_>) -> Decision {
        self.confirm_lost_write(node, context);
        let mut restrictions = self.restrictions(context);
        let mut plan = plan_without_pods(node, &mut restrictions, context);
        if self.update_refusals(node, &plan, context.now) {
            restrictions = self.restrictions(context);
            plan = plan_without_pods(node, &mut restrictions, context);
        }
        let pod_check = self.check_pods(node, &mut plan, &restrictions, context);
        let plan = Arc::new(plan);
        let next = self.next(node, &plan, pod_check, &restrictions, context);
        Decision { plan, next }
    }

    fn restrictions(&self, context: &Context<'_>) -> Restrictions {
        let contested = self.flaps.deferred(context.now).map(|(change, _)| change);
        let refused = self
            .refusals
            .iter()
            .flat_map(|refusals| refusals.deferred(context.now));
        Restrictions {
            deferred: contested.chain(refused).cloned().collect(),
            startup_taint: context.startup_taint,
        }
    }

    /// Forgets the refusals that no longer matter. Returns whether that can change the plan.
    fn update_refusals(&mut self, node: &Node, plan: &Plan, now: Instant) -> bool {
        // Until a rollback has been written, the record hides what is missing.
        let is_repairing = self.is_repairing();
        let Some(refusals) = self.refusals.as_mut().filter(|_| !is_repairing) else {
            return false;
        };
        let deferred_before = refusals.deferred(now).count();
        let is_needed = |refused: &Change| {
            if record::is_annotation(&refused.key) {
                plan.changes_record() || plan.outstanding().next().is_some()
            } else if refused.removes_startup_taint() {
                node.get(&refused.key).is_some()
            } else {
                plan.outstanding()
                    .any(|change| change.has_same_goal(refused))
            }
        };
        refusals.retain_needed(is_needed, now);
        if plan.changes.is_empty() {
            refusals.retry_all_if_due(now);
        }
        let has_changed = refusals.deferred(now).count() != deferred_before;
        if refusals.is_empty() {
            self.refusals = None;
        }
        has_changed
    }

    /// If the pods have just been read, this replaces `plan` with one that takes them into account.
    fn check_pods(
        &mut self,
        node: &Node,
        plan: &mut Plan,
        restrictions: &Restrictions,
        context: &mut Context<'_>,
    ) -> PodCheck {
        if !plan.needs_pods() {
            self.pod_wait = None;
            return PodCheck::Done(None);
        }
        let planner = context.planner;
        let now = context.now;
        let ignores_daemon_sets = ignores_daemon_sets(planner, node);
        let wait = self.pod_wait.get_or_insert_with(|| {
            // A new node rarely has a pod in the way, so a cached read would only delay it.
            let is_new = planner.conventions.has_startup_taint(node);
            let consistency = if context.driver == Driver::OneShot || (is_new && context.writes) {
                Consistency::Consistent
            } else {
                Consistency::Cached
            };
            let changes = plan.awaiting_pods.clone();
            Box::new(PodWait::new(changes, ignores_daemon_sets, consistency, now))
        });
        wait.update(&plan.awaiting_pods, ignores_daemon_sets, now);
        let Some((consistency, pods)) = wait.take_pods() else {
            return wait
                .due_read(now)
                .map_or(PodCheck::Done(None), PodCheck::Read);
        };

        let mut informed = planner.plan_restricted(node, NodePods::Known(&pods), restrictions);
        let held = informed
            .findings
            .extract_if(.., |finding| finding.rule == Rule::Held)
            .collect();
        let sets_a_taint = informed
            .changes
            .iter()
            .any(|change| plan.awaiting_pods.contains(change));
        if !sets_a_taint || !context.writes {
            wait.hold(held, node.cordoned, context);
            *plan = informed;
            return wait
                .due_read(now)
                .map_or(PodCheck::Done(None), PodCheck::Read);
        }
        wait.expect_write(held, now);
        if consistency == Consistency::Cached {
            return PodCheck::Read(Consistency::Consistent);
        }
        *plan = informed;
        PodCheck::Done(EvictionAudit::new(planner, node, plan, &pods))
    }

    fn next(
        &mut self,
        node: &Arc<Node>,
        plan: &Arc<Plan>,
        pod_check: PodCheck,
        restrictions: &Restrictions,
        context: &Context<'_>,
    ) -> Next {
        let now = context.now;
        let completion = self.completion(node);
        let is_record_deferred = restrictions
            .deferred
            .iter()
            .any(|change| record::is_annotation(&change.key));
        let wants_write = context.writes
            && (!plan.changes.is_empty() || (plan.changes_record() && !is_record_deferred));
        let has_request = completion.is_some()
            || wants_write
            || self.must_read_node()
            || matches!(pod_check, PodCheck::Read(_));
        if !has_request {
            self.writes_in_a_row = 0;
            self.forget_failures_without_retry(plan, now);
            return self
                .next_wakeup(plan, context)
                .map_or(Next::Idle, Next::WaitUntil);
        }

        if let Some(failures) = &self.failures {
            match failures.retry_at {
                None => return Next::Idle,
                Some(time) if time > now => return Next::WaitUntil(time),
                Some(_) => {}
            }
        }
        if let Some(request) = completion {
            return Next::Complete(request);
        }
        if self.must_read_node() {
            return Next::Send(Request::ReadNode);
        }
        Next::Send(match pod_check {
            PodCheck::Read(consistency) => Request::ReadPods(consistency),
            PodCheck::Done(audit) => self.write(node, plan.clone(), WriteKind::Planned(audit)),
        })
    }

    /// There is nothing to send, so a retry that is due will not be made, as when pods now hold the
    /// taint back. Its failure would otherwise be reported for as long as that lasts.
    fn forget_failures_without_retry(&mut self, plan: &Plan, now: Instant) {
        let is_in_sync = plan.outstanding().next().is_none();
        self.failures
            .take_if(|failures| is_in_sync || failures.retry_at.is_some_and(|time| time <= now));
        self.refusals
            .take_if(|refusals| refusals.deferred(now).next().is_none());
    }

    /// The request that an earlier write still requires, if any.
    fn completion(&mut self, node: &Arc<Node>) -> Option<Request> {
        let must_read_node = self.must_read_node();
        let follow_up = self.follow_up.as_mut()?;
        if let Some(rollback) = &follow_up.rollback {
            if must_read_node {
                return Some(Request::ReadNode);
            }
            match rollback.plan(node) {
                Some(plan) => return Some(self.write(node, Arc::new(plan), WriteKind::Rollback)),
                None => follow_up.rollback = None,
            }
        }
        if follow_up.audit.is_some() {
            return Some(Request::ReadPods(Consistency::Consistent));
        }
        if follow_up.is_empty() {
            self.follow_up = None;
        }
        None
    }

    fn write(&self, node: &Arc<Node>, plan: Arc<Plan>, kind: WriteKind) -> Request {
        let failures = self.failures.as_ref();
        Request::Write(Box::new(Write {
            before: node.clone(),
            plan,
            kind,
            earlier_timeouts: failures
                .map_or(0, |failures| failures.backoff.count(Failure::TimedOut)),
        }))
    }

    /// When something that has to wait becomes due.
    fn next_wakeup(&self, plan: &Plan, context: &Context<'_>) -> Option<Instant> {
        let now = context.now;
        let pod_read = self.pod_wait.as_ref().and_then(|wait| wait.next_read(now));
        if !context.writes || (plan.deferred.is_empty() && !plan.changes_record()) {
            return pod_read;
        }
        let refused = self
            .refusals
            .as_ref()
            .and_then(|refusals| refusals.next_retry(now));
        let contested = self.flaps.deferred(now).map(|(_, time)| time);
        contested.chain(refused).chain(pod_read).min()
    }
}

/// Plans the node. If the record lists a taint that the node lacks, a webhook may have dropped it
/// from an earlier write, so `restrictions` is tightened to keep the startup taint until it is set.
fn plan_without_pods(node: &Node, restrictions: &mut Restrictions, context: &Context<'_>) -> Plan {
    let planner = context.planner;
    if restrictions.startup_taint == StartupTaintRemoval::WithTaints
        && planner.conventions.has_startup_taint(node)
        && lacks_recorded_taint(node)
    {
        restrictions.startup_taint = StartupTaintRemoval::AfterTaints;
    }
    planner.plan_restricted(node, NodePods::NotFetched, restrictions)
}

fn lacks_recorded_taint(node: &Node) -> bool {
    let record = Record::of(node).unwrap_or_default();
    record
        .0
        .iter()
        .any(|(key, entry)| key.is_taint() && !entry.once && node.get(key) != entry.set.as_ref())
}

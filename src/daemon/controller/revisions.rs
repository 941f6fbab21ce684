//! Connects the decider to the rest of the controller.

use std::time::Instant;

use k8s_openapi::jiff::Timestamp;

use super::protocol::Effect;
use super::state::Controller;
use crate::daemon::node_cache::Trigger;
use crate::plan::{Planner, is_any_guarded};
use crate::reconcile::assess::{Answer, Assessment};

impl Controller {
    /// An agent sees one node only, so it cannot judge an edit.
    fn is_decider(&self) -> bool {
        self.is_leader && self.config.node.is_none()
    }

    /// Whether an assessment would see the whole cluster as it is.
    pub(super) fn can_assess(&self) -> bool {
        self.is_decider() && self.is_current()
    }

    /// Updates the decisions that follow directly from the policies, and plans every node again if
    /// that changes what is in force.
    pub(super) fn reconsider(&mut self, trigger: Trigger) {
        let Some(policies) = self.policies.clone() else {
            return;
        };
        if self.is_decider() {
            self.decider.on_policies(&policies);
        } else {
            self.decider.clear();
        }
        self.has_new_cases = true;
        self.needs_report = true;
        let is_unchanged = self.planner.as_ref().is_some_and(|planner| {
            planner.policy_set == policies.set
                && planner.transitions == self.decider.transitions_in_force(&policies)
        });
        if !is_unchanged || self.pruner.is_outdated(self.may_prune()) {
            self.replan_all(trigger);
        }
    }

    /// Under the guard, pruning has to be judged, which an agent cannot do.
    pub(super) fn may_prune(&self) -> bool {
        let is_guarded = self.config.guard
            || self
                .policies
                .iter()
                .any(|policies| is_any_guarded(&policies.decisions));
        self.is_current() && !(is_guarded && self.config.node.is_some())
    }

    pub(super) fn assess_if_due(&mut self, now: Instant) {
        let is_due =
            self.has_new_cases || self.decider.next_wakeup().is_some_and(|time| time <= now);
        if !is_due || !self.can_assess() || self.decider.is_assessing() {
            return;
        }
        let (Some(policies), Some(planner)) = (&self.policies, &self.planner) else {
            return;
        };
        self.has_new_cases = false;
        self.needs_report = true;
        let planner =
            Planner::clone(planner).with_transitions(self.decider.transitions_decided(policies));
        let cases =
            self.decider
                .start_assessment(&planner, policies, self.pruner.awaiting_guard(), now);
        if !cases.is_empty() {
            let nodes = self
                .nodes
                .iter()
                .map(|cached| cached.node.clone())
                .collect();
            self.effects.push(Effect::Assess(Box::new(Assessment {
                planner,
                nodes,
                cases,
            })));
        }
    }

    pub(super) fn on_assessed(
        &mut self,
        answers: Vec<Answer>,
        assessed_at: Timestamp,
        now: Instant,
    ) {
        let Some(policies) = self.policies.clone() else {
            return;
        };
        let prunes = self.pruner.awaiting_guard();
        let conclusions =
            self.decider
                .finish_assessment(answers, &policies, prunes, assessed_at, now);
        self.effects
            .extend(conclusions.occurrences.into_iter().map(Effect::Report));
        if !conclusions.prunable.is_empty() {
            self.pruner.allow(conclusions.prunable, &mut self.effects);
            self.replan_all(Trigger::PolicyEdit);
        }
        self.reconsider(Trigger::PolicyEdit);
    }
}

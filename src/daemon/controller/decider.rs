//! Makes the decisions about revisions, in the one process that does: the leader or the observer.
//!
//! With policies from the cluster, a decision is only a proposal until the policy watch brings it back
//! in the status. The controller then obeys it like any other reader, so no node ever gets a revision
//! that a restart could forget. With files there is nobody to tell, and a decision applies at once.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use super::protocol::{Config, Occurrence};
use crate::daemon::source::ActivePolicies;
use crate::model::decision::{Decision, Decisions};
use crate::model::diagnostic::Diagnostic;
use crate::model::name::PolicyName;
use crate::model::policy::Policy;
use crate::plan::{Planner, Transitions, decide, progress_finding};
use crate::reconcile::assess::{Answer, Case, GuardMode, Question};
use crate::reconcile::guard::{Edit, Suspects};

/// How often the objects that hold an edit are read again.
const HOLD_INTERVAL: Duration = Duration::from_secs(15);
/// A rollout is checked four times in each soak, within these bounds.
const MIN_ROLLOUT_INTERVAL: Duration = Duration::from_millis(500);
const MAX_ROLLOUT_INTERVAL: Duration = Duration::from_secs(15);

pub struct Decider {
    guard: bool,
    policies_come_from_cluster: bool,
    crd_is_stale: bool,
    /// The decisions made here that no status shows yet, or all of them if none are published.
    own: BTreeMap<PolicyName, OwnDecision>,
    /// What the last assessment of each open case found.
    records: BTreeMap<PolicyName, CaseRecord>,
    /// The cases of the assessment that is running.
    running: Option<Vec<(Case, Basis)>>,
}

struct OwnDecision {
    decision: Decision,
    /// The spec that it was made for.
    newest: Arc<Policy>,
}

/// What an answer is valid for.
#[derive(Clone)]
enum Basis {
    Revision(Arc<Policy>, Decision),
    Prune,
}

impl Basis {
    fn is_equivalent(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Revision(policy, decision), Self::Revision(other_policy, other_decision)) => {
                policy == other_policy && decision.is_equivalent(other_decision)
            }
            (Self::Prune, Self::Prune) => true,
            _ => false,
        }
    }
}

struct CaseRecord {
    basis: Basis,
    findings: Vec<Diagnostic>,
    suspects: Suspects,
    /// `None` if only a change to the policy can alter the answer.
    again_at: Option<Instant>,
}

/// What a set of answers has led to, besides new decisions.
#[derive(Default)]
pub struct Conclusions {
    pub prunable: BTreeSet<PolicyName>,
    pub occurrences: Vec<Occurrence>,
}

impl Decider {
    pub fn new(config: &Config) -> Self {
        Self {
            guard: config.guard,
            policies_come_from_cluster: config.policies_come_from_cluster,
            crd_is_stale: false,
            own: BTreeMap::new(),
            records: BTreeMap::new(),
            running: None,
        }
    }

    fn publishes(&self) -> bool {
        self.policies_come_from_cluster && !self.crd_is_stale
    }

    pub fn set_crd_is_stale(&mut self, is_stale: bool) {
        if self.crd_is_stale != is_stale {
            self.crd_is_stale = is_stale;
            self.clear();
        }
    }

    /// Forgets everything, because another process may decide from now on. The answers of a running
    /// assessment will match no case.
    pub fn clear(&mut self) {
        self.own.clear();
        self.records.clear();
        if let Some(cases) = &mut self.running {
            cases.clear();
        }
    }

    /// Where this process may write which revision.
    pub fn transitions_in_force(&self, policies: &ActivePolicies) -> Transitions {
        if self.publishes() {
            Transitions::new(&policies.set, &policies.decisions, self.guard)
        } else {
            self.transitions_decided(policies)
        }
    }

    /// The same, once every decision that has been made here is in force.
    pub fn transitions_decided(&self, policies: &ActivePolicies) -> Transitions {
        Transitions::new(&policies.set, &self.latest(policies), self.guard)
    }

    /// The published decisions, and in their place any that have been made here since.
    pub fn latest(&self, policies: &ActivePolicies) -> Decisions {
        let mut decisions = policies.decisions.clone();
        decisions.extend(self.own_decisions());
        decisions
    }

    fn own_decisions(&self) -> impl Iterator<Item = (PolicyName, Decision)> {
        self.own
            .iter()
            .map(|(name, own)| (name.clone(), own.decision.clone()))
    }

    fn latest_of(&self, name: &PolicyName, policies: &ActivePolicies) -> Decision {
        let own = self.own.get(name).map(|own| &own.decision);
        own.or(policies.decisions.get(name))
            .cloned()
            .unwrap_or_default()
    }

    /// The decisions that the status writer has to publish.
    pub fn proposals(&self) -> Decisions {
        self.own_decisions().filter(|_| self.publishes()).collect()
    }

    pub fn findings(&self) -> impl Iterator<Item = &Diagnostic> {
        self.records.values().flat_map(|record| &record.findings)
    }

    /// Makes every decision that needs no assessment, after the policies or their status changed.
    pub fn on_policies(&mut self, policies: &ActivePolicies) {
        let publishes = self.publishes();
        self.own.retain(|name, own| {
            if !publishes {
                return policies.set.contains(name);
            }
            let published_serial = policies
                .decisions
                .get(name)
                .map_or(0, |decision| decision.serial);
            own.decision.serial == published_serial + 1
                && policies.set.get(name) == Some(&own.newest)
                && !policies.set.is_invalid(name)
        });

        let mut latest = self.latest(policies);
        if !self.guard {
            // What an earlier, guarded process was holding goes through now.
            for decision in latest.values_mut() {
                decision.guarded = false;
            }
        }
        let transitions = Transitions::new(&policies.set, &latest, self.guard);
        for newest in policies.set.policies() {
            let current = latest.remove(&newest.name).unwrap_or_default();
            let next = match transitions.get(&newest.name) {
                Some(transition) => decide::stand_still(transition, &current),
                None => decide::make_stable(newest, &current),
            };
            self.decide(newest, next, policies);
        }
    }

    fn decide(&mut self, newest: &Arc<Policy>, decision: Decision, policies: &ActivePolicies) {
        let published = policies.decisions.get(&newest.name);
        let decision = Decision {
            serial: published.map_or(0, |published| published.serial) + 1,
            guarded: self.guard,
            ..decision
        };
        if self.publishes() && published.is_some_and(|published| published.is_equivalent(&decision))
        {
            self.own.remove(&newest.name);
        } else {
            let newest = newest.clone();
            self.own
                .insert(newest.name.clone(), OwnDecision { decision, newest });
        }
    }

    pub fn is_assessing(&self) -> bool {
        self.running.is_some()
    }

    /// Starts an assessment of the cases that are due, and returns them. `planner` must have the
    /// result of `transitions_decided`, and `prunes` are the missing policies that wait for the guard.
    pub fn start_assessment(
        &mut self,
        planner: &Planner,
        policies: &ActivePolicies,
        prunes: &BTreeSet<PolicyName>,
        now: Instant,
    ) -> Vec<Case> {
        let mut open = self.open_cases(&planner.transitions, policies, prunes);
        self.forget_closed_cases(&open);
        open.retain_mut(|(case, basis)| {
            let Some(record) = self.records.get(&case.policy) else {
                return true;
            };
            if !record.basis.is_equivalent(basis) {
                return true;
            }
            case.suspects = record.suspects.clone();
            record.again_at.is_some_and(|time| time <= now)
        });
        let cases = open.iter().map(|(case, _)| case.clone()).collect();
        self.running = (!open.is_empty()).then_some(open);
        cases
    }

    fn open_cases(
        &self,
        transitions: &Transitions,
        policies: &ActivePolicies,
        prunes: &BTreeSet<PolicyName>,
    ) -> Vec<(Case, Basis)> {
        let guard = match (self.guard, self.crd_is_stale) {
            (false, _) => GuardMode::Off,
            (true, false) => GuardMode::On,
            (true, true) => GuardMode::StaleCrd,
        };
        let mut cases = Vec::new();
        for transition in transitions.iter() {
            let current = self.latest_of(transition.name(), policies);
            let case = Case::for_transition(transition, &current, guard);
            // A file that cannot be parsed may hold any policy, and may be an attempt to revert it.
            let may_not_step = transition.newest.suspend || policies.set.has_unnamed_invalid();
            let stands_still = policies.set.is_invalid(transition.name())
                || (may_not_step && case.question == Question::Health);
            if !stands_still {
                cases.push((case, Basis::Revision(transition.newest.clone(), current)));
            }
        }
        cases.extend(
            prunes
                .iter()
                .map(|name| (Case::for_prune(name), Basis::Prune)),
        );
        cases
    }

    /// A case that is still open keeps its findings until its next answer, unless they are about
    /// another revision.
    fn forget_closed_cases(&mut self, open: &[(Case, Basis)]) {
        let open: BTreeMap<&PolicyName, &Basis> = open
            .iter()
            .map(|(case, basis)| (&case.policy, basis))
            .collect();
        self.records
            .retain(|name, record| match (open.get(name), &record.basis) {
                (Some(Basis::Revision(newest, _)), Basis::Revision(assessed, _)) => {
                    newest.revision == assessed.revision
                }
                (Some(Basis::Prune), Basis::Prune) => true,
                _ => false,
            });
    }

    /// Applies the answers whose case has not changed while they were being found.
    pub fn finish_assessment(
        &mut self,
        answers: Vec<Answer>,
        policies: &ActivePolicies,
        prunes: &BTreeSet<PolicyName>,
        assessed_at: Timestamp,
        now: Instant,
    ) -> Conclusions {
        let mut conclusions = Conclusions::default();
        let transitions = self.transitions_decided(policies);
        let open = self.open_cases(&transitions, policies, prunes);
        let open: BTreeMap<PolicyName, Basis> = open
            .into_iter()
            .map(|(case, basis)| (case.policy, basis))
            .collect();
        let cases = self.running.take().unwrap_or_default();
        for ((case, basis), answer) in cases.into_iter().zip(answers) {
            let name = case.policy;
            if !open
                .get(&name)
                .is_some_and(|current| current.is_equivalent(&basis))
            {
                continue;
            }
            let is_harmful = answer.is_harmful();
            let mut record = CaseRecord {
                basis,
                findings: answer.findings.clone(),
                suspects: answer.suspects.clone(),
                again_at: is_harmful.then(|| now + HOLD_INTERVAL),
            };
            if let (Basis::Revision(newest, decision), Some(transition)) =
                (&mut record.basis, transitions.get(&name))
            {
                *decision = Decision {
                    guarded: self.guard,
                    ..decide::next(transition, decision, &answer.facts(assessed_at))
                };
                if let Some(published) = policies.decisions.get(&name)
                    && self.publishes()
                {
                    decide::withdraw_step_if_halted(decision, published);
                }
                self.decide(newest, decision.clone(), policies);
                let rollout = decision.rollout.as_ref();
                if let Some(rollout) =
                    rollout.filter(|rollout| rollout.policy.revision == newest.revision)
                {
                    record
                        .findings
                        .extend(progress_finding(newest, rollout, &answer.census));
                    record.again_at = Some(now + rollout_interval(newest));
                } else if decision
                    .stable
                    .as_ref()
                    .is_some_and(|stable| stable.revision == newest.revision)
                {
                    conclusions.occurrences.push(Occurrence::LetThrough {
                        policy: name.clone(),
                        revision: Some(newest.revision.clone()),
                        warnings: answer.findings,
                    });
                    self.records.remove(&name);
                    continue;
                }
            } else if case.question == Question::Guard(Edit::Prune) && !is_harmful {
                conclusions.prunable.insert(name.clone());
                conclusions.occurrences.push(Occurrence::LetThrough {
                    policy: name.clone(),
                    revision: None,
                    warnings: answer.findings,
                });
                self.records.remove(&name);
                continue;
            }
            self.records.insert(name, record);
        }
        conclusions
    }

    pub fn next_wakeup(&self) -> Option<Instant> {
        let times = self.records.values().filter_map(|record| record.again_at);
        times.min().filter(|_| !self.is_assessing())
    }
}

fn rollout_interval(policy: &Policy) -> Duration {
    let soak = policy.rollout.as_ref().map(|settings| settings.soak);
    (soak.unwrap_or_default() / 4).clamp(MIN_ROLLOUT_INTERVAL, MAX_ROLLOUT_INTERVAL)
}

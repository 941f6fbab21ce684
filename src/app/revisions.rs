//! Which revision of each policy a one-shot command puts in force. It obeys the decisions that a
//! running poolkeeper has published, and makes the others itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use tracing::warn;

use super::policies::Policies;
use super::published::Published;
use super::step;
use super::target::Target;
use crate::analysis::at_risk::PoolTemplates;
use crate::model::decision::{Decision, Decisions};
use crate::model::diagnostic::Diagnostic;
use crate::model::message::{join_truncated, quoted};
use crate::model::name::PolicyName;
use crate::model::node::{Node, PAUSE_ANNOTATION};
use crate::model::policy::Policy;
use crate::model::policy_set::PolicySet;
use crate::model::record::Record;
use crate::plan::decide::next_without_history;
use crate::plan::{Mode, Phase, Planner, Transition, Transitions, UndoTargets};
use crate::reconcile::assess::{Answer, Assessment, Case, GuardMode};
use crate::reconcile::guard::Sources;

const MAX_POLICIES_NAMED: usize = 5;

pub struct Revisions<'a> {
    target: &'a Target,
    policy_set: Arc<PolicySet>,
    published: BTreeMap<PolicyName, Published>,
    decisions: Decisions,
    /// The policies that this command decides about. Until then their newest revisions are pending.
    own: BTreeSet<PolicyName>,
    /// Whether this command's own decisions have to pass the guard.
    is_guarded: bool,
    prune: UndoTargets,
    /// The findings that came with this command's own decisions.
    own_findings: Vec<Diagnostic>,
}

impl<'a> Revisions<'a> {
    pub fn new(target: &'a Target, policies: Policies) -> Self {
        let Policies { set, published } = policies;
        let is_guarded = target.guard || published.values().any(|status| status.decision.guarded);
        let mut decisions = Decisions::new();
        let mut own = BTreeSet::new();
        for policy in set.policies() {
            let decision = match published.get(&policy.name) {
                Some(status) => status.decision.clone(),
                None if is_guarded || policy.rollout.is_some() => {
                    own.insert(policy.name.clone());
                    Decision {
                        guarded: is_guarded,
                        ..Decision::default()
                    }
                }
                None => continue,
            };
            decisions.insert(policy.name.clone(), decision);
        }
        let mut revisions = Self {
            target,
            policy_set: Arc::new(with_approvals(&set, target)),
            published,
            decisions,
            own,
            is_guarded,
            prune: if target.prune && !is_guarded {
                UndoTargets::All
            } else {
                UndoTargets::None
            },
            own_findings: Vec::new(),
        };
        revisions.take_over_approved();
        revisions.warn_if_guard_is_overruled();
        revisions
    }

    /// `--approve` is the one thing that overrides a published decision.
    fn take_over_approved(&mut self) {
        for transition in self.transitions().iter() {
            let policy = transition.name();
            let revision = &transition.newest.revision;
            let is_stopped = matches!(
                Phase::of(transition),
                Phase::Pending | Phase::Blocked | Phase::Halted
            );
            if !is_stopped || !self.target.approvals.contains(revision) {
                continue;
            }
            if self.own.insert(policy.clone()) {
                warn!(
                    %policy,
                    "the published decision does not let revision {revision} through, so the running \
                     poolkeeper will take it back unless `spec.approved` is set to {revision}"
                );
            }
        }
    }

    fn warn_if_guard_is_overruled(&self) {
        let published = self.published.iter();
        let unguarded: Vec<&PolicyName> = published
            .filter(|(_, status)| !status.decision.guarded)
            .map(|(name, _)| name)
            .collect();
        if self.target.guard && !unguarded.is_empty() {
            warn!(
                policies = %join_truncated(unguarded, MAX_POLICIES_NAMED),
                "--guard does not judge policies whose published decision says that edits are not \
                 guarded; pass it to `poolkeeper run`, or judge their files with -f"
            );
        }
    }

    fn transitions(&self) -> Transitions {
        // Every policy that this command guards has a decision that says so.
        Transitions::new(&self.policy_set, &self.decisions, false)
    }

    /// The planner for what has been decided so far.
    pub fn planner(&self) -> Planner {
        let target = self.target;
        let mode = Mode::Reconcile {
            prune: self.prune.clone(),
            // Files may be only some of the policies, and one of the others may have a taint.
            removes_startup_taint: target.prune || target.policies_come_from_cluster(),
        };
        Planner::new(self.policy_set.clone(), target.conventions.clone(), mode)
            .with_transitions(self.transitions())
    }

    /// Whether `decide` has anything to do, for which it needs every node.
    pub fn has_to_decide(&self) -> bool {
        !self.own.is_empty() || self.guards_prune()
    }

    /// Whether `decide` may ask the guard.
    pub fn needs_guard(&self) -> bool {
        self.is_guarded && self.has_to_decide()
    }

    fn guards_prune(&self) -> bool {
        self.target.prune && self.is_guarded && self.policy_set.is_complete()
    }

    /// Makes this command's own decisions. `nodes` must be all of them, even in a narrowed run.
    pub async fn decide(
        &mut self,
        nodes: &[Node],
        sources: Sources<'_>,
        templates: &PoolTemplates,
    ) {
        if !self.has_to_decide() {
            return;
        }
        let planner = self.planner();
        let assessment = Assessment {
            cases: self.cases(&planner, nodes),
            nodes: nodes.iter().cloned().map(Arc::new).collect(),
            planner,
        };
        let now = Timestamp::now();
        let mut answers = assessment.run(sources, templates, now).await;
        if self.is_guarded && !self.target.filter.is_empty() {
            let partial = narrowed(&assessment, self.target)
                .run(sources, templates, now)
                .await;
            for (answer, partial) in answers.iter_mut().zip(partial) {
                if partial.is_harmful() && !answer.is_harmful() {
                    answer.findings = partial.findings;
                }
            }
        }
        if let Some(api) = sources.api {
            for (case, answer) in assessment.cases.iter().zip(&mut answers) {
                step::leave_out_held_nodes(
                    api,
                    &assessment.planner,
                    &case.policy,
                    &mut answer.census,
                )
                .await;
            }
        }
        let mut prunable = BTreeSet::new();
        for (case, answer) in assessment.cases.iter().zip(answers) {
            match assessment.planner.transitions.get(&case.policy) {
                Some(transition) => self.advance(transition, &answer, now),
                None if answer.is_harmful() => {}
                None => drop(prunable.insert(case.policy.clone())),
            }
            self.own_findings.extend(answer.findings);
        }
        if !prunable.is_empty() {
            self.prune = UndoTargets::Named(prunable);
        }
    }

    fn cases(&self, planner: &Planner, nodes: &[Node]) -> Vec<Case> {
        let guard = if self.is_guarded {
            GuardMode::On
        } else {
            GuardMode::Off
        };
        let mut cases = Vec::new();
        for (name, current) in &self.decisions {
            if self.own.contains(name)
                && let Some(transition) = planner.transitions.get(name)
            {
                cases.push(Case::for_transition(transition, current, guard));
            }
        }
        if self.guards_prune() {
            let records = nodes.iter().filter_map(|node| Record::of(node).ok());
            let missing: BTreeSet<PolicyName> = records
                .flat_map(|record| record.0.into_values())
                .map(|entry| entry.policy)
                .filter(|name| !self.policy_set.contains(name))
                .collect();
            cases.extend(missing.iter().map(Case::for_prune));
        }
        cases
    }

    fn advance(&mut self, transition: &Transition, answer: &Answer, now: Timestamp) {
        let mut decision = next_without_history(transition, &answer.facts(now));
        decision.guarded = self.is_guarded;
        // An approval takes no node back from where a published decision has put it.
        decision.stable = decision.stable.or(transition.stable.clone());
        if let (Some(next), Some(running)) = (&mut decision.rollout, transition.rollout_of_newest())
        {
            next.position = next.position.max(running.position);
        }
        let finding = step::finding(self.target, &transition.newest, &decision, &answer.census);
        self.own_findings.extend(finding);
        self.decisions.insert(transition.name().clone(), decision);
    }

    /// The guard's judgements, and a finding for each revision that has not reached all its nodes.
    pub fn findings(&self) -> Vec<Diagnostic> {
        let mut findings = self.own_findings.clone();
        for transition in self.transitions().iter() {
            if !self.own.contains(transition.name())
                && let Some(published) = self.published.get(transition.name())
            {
                findings.extend(published.findings(transition));
            }
        }
        self.policy_set.locate(&mut findings);
        findings.sort_by(Diagnostic::display_order);
        findings
    }
}

/// The same cases for the state that a narrowed run leaves behind, in which only the selected nodes have
/// changed. To the planner the others look paused.
fn narrowed(assessment: &Assessment, target: &Target) -> Assessment {
    let mut nodes = assessment.nodes.clone();
    for node in nodes.iter_mut().filter(|node| !target.selects(node)) {
        Arc::make_mut(node)
            .annotations
            .put(&PAUSE_ANNOTATION.into(), Some("true".into()));
    }
    Assessment {
        planner: assessment.planner.clone(),
        nodes,
        cases: assessment.cases.clone(),
    }
}

/// The policies as they would be with `spec.approved` set for each revision that `--approve` names.
fn with_approvals(policy_set: &PolicySet, target: &Target) -> PolicySet {
    for approval in &target.approvals {
        let mut policies = policy_set.policies().iter();
        if !policies.any(|policy| policy.revision == *approval) {
            warn!(
                "--approve {} does nothing, because it is not the newest revision of any policy",
                quoted(approval)
            );
        }
    }
    policy_set.with_revisions(|policy| {
        if !target.approvals.contains(&policy.revision) {
            return policy.clone();
        }
        Arc::new(Policy {
            approved: Some(policy.revision.clone()),
            ..Policy::clone(policy)
        })
    })
}

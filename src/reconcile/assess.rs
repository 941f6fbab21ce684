//! Finds out the facts that decisions depend on: whether an edit would do harm, which nodes a
//! revision changes, and whether its rollout is hurting them.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::guard::{self, Candidate, Edit, Sources, Suspects};
use super::health;
use crate::analysis::at_risk::PoolTemplates;
use crate::model::decision::Decision;
use crate::model::diagnostic::Diagnostic;
use crate::model::name::PolicyName;
use crate::model::node::Node;
use crate::model::rule::{Rule, Severity};
use crate::plan::decide::{Facts, is_staged};
use crate::plan::{Census, Planner, Transition};

pub struct Assessment {
    /// What is in force, or has been let through already.
    pub planner: Planner,
    pub nodes: Vec<Arc<Node>>,
    pub cases: Vec<Case>,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub policy: PolicyName,
    pub question: Question,
    pub needs_census: bool,
    pub suspects: Suspects,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    /// Would this edit do harm?
    Guard(Edit),
    /// The newest revision is unguarded or approved, and only has to start.
    Admit,
    /// Does the newest revision change any node? If so it is held, because the CRD is too old to
    /// store a decision.
    ChangesNodes,
    /// Are the nodes that the rollout has reached healthy?
    Health,
}

#[derive(Debug, Default)]
pub struct Answer {
    pub findings: Vec<Diagnostic>,
    /// Whether a rollout's health could not be read this time.
    pub is_inconclusive: bool,
    pub suspects: Suspects,
    /// Empty unless the case asked for it.
    pub census: Census,
}

/// Whether edits are guarded, and whether the guard is able to let one through.
#[derive(Clone, Copy, PartialEq)]
pub enum GuardMode {
    Off,
    On,
    StaleCrd,
}

impl Case {
    /// What has to be found out before the transition's decision can advance.
    pub fn for_transition(transition: &Transition, current: &Decision, guard: GuardMode) -> Self {
        let newest = &transition.newest;
        let is_staged = is_staged(newest, current);
        let question = match guard {
            _ if transition.rollout_of_newest().is_some() => Question::Health,
            _ if newest.is_approved() => Question::Admit,
            GuardMode::Off => Question::Admit,
            GuardMode::StaleCrd => Question::ChangesNodes,
            GuardMode::On => Question::Guard(Edit::Revision {
                has_fall_back: is_staged && transition.rollout.is_some(),
            }),
        };
        Self {
            policy: newest.name.clone(),
            question,
            needs_census: is_staged || question == Question::ChangesNodes,
            suspects: Suspects::default(),
        }
    }

    pub fn for_prune(policy: &PolicyName) -> Self {
        Self {
            policy: policy.clone(),
            question: Question::Guard(Edit::Prune),
            needs_census: false,
            suspects: Suspects::default(),
        }
    }
}

impl Answer {
    pub fn is_harmful(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.severity == Severity::Error)
    }

    pub fn facts(&self, now: Timestamp) -> Facts<'_> {
        Facts {
            census: &self.census,
            is_harmful: self.is_harmful(),
            is_inconclusive: self.is_inconclusive,
            now,
        }
    }
}

impl Assessment {
    /// Returns one answer for each case, in their order. Offline, no rollout is checked for health.
    pub async fn run(
        &self,
        sources: Sources<'_>,
        templates: &PoolTemplates,
        now: Timestamp,
    ) -> Vec<Answer> {
        let mut answers = self.answers_from_nodes();
        for (case, answer) in self.cases.iter().zip(&mut answers) {
            if let Some(api) = sources.api
                && let Some(transition) = self.watched_transition(case)
            {
                let health =
                    health::check(api, &self.planner, transition, &answer.census, now).await;
                answer.findings = health.findings;
                answer.is_inconclusive = health.is_inconclusive;
            }
        }
        let candidates = self.candidates();
        if candidates.is_empty() {
            return answers;
        }
        let baseline = self.guard_baseline();
        let judgements =
            guard::judge(sources, &baseline, &self.nodes, templates, &candidates).await;
        let cases = self.cases.iter().zip(&mut answers);
        let guarded = cases.filter(|(case, _)| matches!(case.question, Question::Guard(_)));
        for ((_, answer), judgement) in guarded.zip(judgements) {
            answer.findings = judgement.findings;
            answer.suspects = judgement.suspects;
        }
        answers
    }

    /// The answers as far as they need no request.
    pub fn answers_from_nodes(&self) -> Vec<Answer> {
        let answer = |case: &Case| {
            let mut answer = Answer::default();
            if case.needs_census {
                answer.census = Census::take(&self.planner, &case.policy, &self.nodes);
            }
            // A node that is still starting lacks the keys of any revision, so it shows no edit.
            let mut nodes = answer.census.nodes().iter();
            if case.question == Question::ChangesNodes
                && nodes.any(|node| !node.is_updated && !node.has_startup_taint)
                && let Some(transition) = self.planner.transitions.get(&case.policy)
            {
                answer.findings.push(held_for_stale_crd(transition));
            }
            answer
        };
        self.cases.iter().map(answer).collect()
    }

    /// The transition whose rollout a case asks about, unless nothing could halt it.
    pub fn watched_transition(&self, case: &Case) -> Option<&Transition> {
        let transition = self.planner.transitions.get(&case.policy)?;
        let can_halt = transition.newest.rollout.is_some() && !transition.newest.is_approved();
        (case.question == Question::Health && can_halt).then_some(transition)
    }

    pub fn candidates(&self) -> Vec<Candidate> {
        let as_candidate = |case: &Case| match case.question {
            Question::Guard(edit) => Some(Candidate {
                policy: case.policy.clone(),
                edit,
                suspects: case.suspects.clone(),
            }),
            _ => None,
        };
        self.cases.iter().filter_map(as_candidate).collect()
    }

    /// What the guard judges against, which includes the revisions that are approved in this round.
    fn guard_baseline(&self) -> Planner {
        let approved = self
            .cases
            .iter()
            .filter(|case| case.question == Question::Admit);
        approved.fold(self.planner.clone(), |planner, case| {
            planner.assuming_newest(&case.policy)
        })
    }
}

fn held_for_stale_crd(transition: &Transition) -> Diagnostic {
    let revision = &transition.newest.revision;
    let message = format!(
        "revision {revision} is held, because the cluster's CRD cannot store the guard's decision"
    );
    let fix = "run `poolkeeper crd | kubectl apply --server-side --force-conflicts -f -`";
    Diagnostic {
        severity: Severity::Error,
        ..Diagnostic::new(Rule::StaleCrd, message, fix)
            .for_policy(transition.name())
            .for_revision(revision)
    }
}

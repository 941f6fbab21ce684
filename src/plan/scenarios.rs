//! Derives planners from one that has transitions: for one node, and for the futures that the guard
//! and a rollout compare.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::planner::{Mode, Planner, UndoTargets};
use super::transition::{PendingRevisions, Transition, Transitions};
use crate::model::name::PolicyName;
use crate::model::node::Node;
use crate::model::policy::Policy;
use crate::model::policy_set::PolicySet;
use crate::model::record::Record;
use crate::model::revision::Revision;

impl Planner {
    /// The planner whose policies are the revisions that are in force on `node`.
    pub fn for_node(&self, node: &Node) -> Cow<'_, Self> {
        if self.transitions.is_empty() {
            return Cow::Borrowed(self);
        }
        let record = Record::of(node).unwrap_or_default();
        let has_startup_taint = self.conventions.has_startup_taint(node);
        let mut pending = PendingRevisions::default();
        let policy_set =
            self.policy_set
                .with_revisions(|policy| match self.transitions.get(&policy.name) {
                    Some(transition) => {
                        transition.in_force_on(node, &record, has_startup_taint, &mut pending)
                    }
                    None => policy.clone(),
                });
        Cow::Owned(Self {
            pending,
            keeps_claimed_keys: self.keeps_claimed_keys,
            ..Self::new(
                Arc::new(policy_set),
                self.conventions.clone(),
                self.mode.clone(),
            )
        })
    }

    /// For the result of `for_node`: the policy's revision that is in force on the node. `None` if the
    /// node has not had its turn and the stable revision is unknown.
    pub fn known_revision(&self, name: &PolicyName) -> Option<&Revision> {
        let revision = &self.policy_set.get(name)?.revision;
        // What stands in for an unknown revision is derived from an upcoming one, and has its hash.
        let mut upcoming = self.pending.upcoming.iter();
        let is_stand_in =
            upcoming.any(|policy| policy.name == *name && policy.revision == *revision);
        (!is_stand_in).then_some(revision)
    }

    /// As it will be once every rollout has finished, apart from that of the policy `except`.
    pub fn assuming_rollouts_finish(&self, except: &PolicyName) -> Self {
        self.with_rollouts_finished(Some(except))
    }

    pub fn assuming_all_rollouts_finish(&self) -> Self {
        self.with_rollouts_finished(None)
    }

    /// As it would be with the newest revision of each of these policies on every node.
    pub fn assuming_all_newest<'a>(mut self, names: impl Iterator<Item = &'a PolicyName>) -> Self {
        for name in names {
            self.transitions.0.remove(name);
        }
        self
    }

    fn with_rollouts_finished(&self, except: Option<&PolicyName>) -> Self {
        let mut transitions = BTreeMap::new();
        for (name, transition) in &self.transitions.0 {
            let finished = match &transition.rollout {
                Some(rollout) if Some(name) != except => {
                    Transition::new(&transition.newest, Some(&rollout.policy), None)
                }
                _ => transition.clone(),
            };
            transitions.insert(name.clone(), finished);
        }
        Self {
            transitions: Transitions(transitions),
            ..self.clone()
        }
    }

    /// As it would be with the policy's newest revision on every node, and not suspended.
    pub fn assuming_newest(&self, name: &PolicyName) -> Self {
        let mut planner = self.resumed(name);
        planner.transitions.0.remove(name);
        planner
    }

    /// As it would be with the policy's stable revision on every node, and not suspended.
    pub fn assuming_stable(&self, name: &PolicyName) -> Self {
        let mut planner = self.resumed(name);
        if let Some(transition) = planner.transitions.0.get_mut(name) {
            transition.rollout = None;
        }
        planner
    }

    /// As it would be if every pending revision were withdrawn, so that none keeps a key in place.
    pub fn without_pending_claims(&self) -> Self {
        Self {
            keeps_claimed_keys: false,
            ..self.clone()
        }
    }

    /// As it would be if no policy were suspended.
    pub fn all_resumed(&self) -> Self {
        let suspended = self
            .policy_set
            .policies()
            .iter()
            .filter(|policy| policy.suspend);
        suspended.fold(self.clone(), |planner, policy| {
            planner.resumed(&policy.name)
        })
    }

    /// As it would be if the policies that win a tie against this one were deleted. It would then take
    /// their keys over at once, with no edit that the guard could judge. `None` if it loses no tie.
    pub fn assuming_ties_won(&self, name: &PolicyName) -> Option<Self> {
        let loser = self.policy_set.get(name)?;
        let wins_tie = |other: &Arc<Policy>| {
            let disagrees =
                |(key, value)| other.desired.get(key).is_some_and(|theirs| theirs != value);
            other.priority == loser.priority
                && other.name < loser.name
                && loser.desired.iter().any(disagrees)
        };
        if !self.policy_set.policies().iter().any(wins_tie) {
            return None;
        }
        let winner = Arc::new(Policy {
            priority: loser.priority.saturating_add(1),
            ..Policy::clone(loser)
        });
        Some(Self {
            policy_set: self.policy_set_with(&winner),
            ..self.clone()
        })
    }

    /// As it would be if the missing policy were pruned.
    pub fn assuming_pruned(&self, name: &PolicyName) -> Self {
        let mut planner = self.clone();
        if let Mode::Reconcile { prune, .. } = &mut planner.mode {
            match prune {
                UndoTargets::None => *prune = UndoTargets::Named([name.clone()].into()),
                UndoTargets::Named(names) => drop(names.insert(name.clone())),
                UndoTargets::All => {}
            }
        }
        planner
    }

    /// As it would be if the policy were not suspended.
    pub fn resumed(&self, name: &PolicyName) -> Self {
        let mut planner = self.clone();
        let Some(suspended) = self.policy_set.get(name).filter(|policy| policy.suspend) else {
            return planner;
        };
        let resumed = Arc::new(Policy {
            suspend: false,
            ..Policy::clone(suspended)
        });
        planner.policy_set = self.policy_set_with(&resumed);
        if let Some(transition) = planner.transitions.0.get_mut(name) {
            *transition = Transition::new(
                &resumed,
                transition.stable.as_ref(),
                transition.rollout.as_ref(),
            );
        }
        planner
    }

    /// The policy set with `replacement` in place of the policy that has its name.
    fn policy_set_with(&self, replacement: &Arc<Policy>) -> Arc<PolicySet> {
        Arc::new(self.policy_set.with_revisions(|policy| {
            if policy.name == replacement.name {
                Arc::clone(replacement)
            } else {
                Arc::clone(policy)
            }
        }))
    }
}

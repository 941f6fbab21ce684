//! The set of loaded policies, together with what is known about the invalid ones.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::diagnostic::Diagnostic;
use super::key::Key;
use super::name::PolicyName;
use super::policy::{Policy, Scope};
use super::reserved::is_restricted;
use super::text::Text;

/// A policy, or a whole file, that cannot be used.
#[derive(Clone, Debug, PartialEq)]
pub struct InvalidPolicy {
    /// The nodes that it may be meant for.
    pub scope: Scope,
    /// The `invalid-policy` finding, which gives the first error.
    pub finding: Diagnostic,
}

impl InvalidPolicy {
    /// `None` if the file cannot be parsed far enough to find a valid name.
    pub fn name(&self) -> Option<&PolicyName> {
        self.finding.subject.policy.as_ref()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PolicySet {
    /// Sorted by name.
    policies: Vec<Arc<Policy>>,
    invalid: Vec<InvalidPolicy>,
    restricted_labels: BTreeSet<Text>,
    /// Whether policies may be missing for a reason other than an invalid policy, such as an
    /// empty file.
    may_be_incomplete: bool,
}

impl PolicySet {
    /// A name may be in both lists: a policy that became invalid, and its last valid version.
    pub fn new(
        mut policies: Vec<Arc<Policy>>,
        invalid: Vec<InvalidPolicy>,
        may_be_incomplete: bool,
    ) -> Self {
        policies.sort_by(|a, b| a.name.cmp(&b.name));
        let restricted_labels = policies
            .iter()
            .flat_map(|policy| policy.desired.keys())
            .filter(|key| is_restricted(key))
            .map(Key::name)
            .cloned()
            .collect();
        Self {
            policies,
            invalid,
            restricted_labels,
            may_be_incomplete,
        }
    }

    /// The same set, with the revision that `choose` returns in place of each policy.
    pub fn with_revisions(&self, choose: impl FnMut(&Arc<Policy>) -> Arc<Policy>) -> Self {
        let policies = self.policies.iter().map(choose).collect();
        Self::new(policies, self.invalid.clone(), self.may_be_incomplete)
    }

    pub fn policies(&self) -> &[Arc<Policy>] {
        &self.policies
    }

    pub fn invalid(&self) -> &[InvalidPolicy] {
        &self.invalid
    }

    pub fn get(&self, name: &PolicyName) -> Option<&Arc<Policy>> {
        let index = self
            .policies
            .binary_search_by(|policy| policy.name.cmp(name))
            .ok()?;
        Some(&self.policies[index])
    }

    pub fn is_invalid(&self, name: &PolicyName) -> bool {
        self.invalid
            .iter()
            .any(|invalid| invalid.name() == Some(name))
    }

    /// Whether an invalid policy has no readable name. It could be any policy that seems deleted.
    pub fn has_unnamed_invalid(&self) -> bool {
        self.invalid.iter().any(|invalid| invalid.name().is_none())
    }

    pub fn contains(&self, name: &PolicyName) -> bool {
        self.get(name).is_some() || self.is_invalid(name)
    }

    /// The labels that some policy names and that a kubelet may not set.
    pub fn restricted_labels(&self) -> &BTreeSet<Text> {
        &self.restricted_labels
    }

    /// Whether a policy that is not in this set has certainly been deleted.
    pub fn is_complete(&self) -> bool {
        !self.policies.is_empty() && self.invalid.is_empty() && !self.may_be_incomplete
    }

    pub fn mark_incomplete(&mut self) {
        self.may_be_incomplete = true;
    }

    /// One finding for each invalid policy.
    pub fn findings(&self) -> impl Iterator<Item = Diagnostic> {
        self.invalid.iter().map(|invalid| {
            let mut finding = invalid.finding.clone();
            if invalid.name().is_some_and(|name| self.get(name).is_some()) {
                finding.message += "; its last valid version remains in use";
                finding = finding.with_cause("has-valid-version");
            }
            finding
        })
    }

    /// Adds the policy's file and line to each finding that is about a policy and has no location.
    pub fn locate(&self, findings: &mut [Diagnostic]) {
        for finding in findings {
            let subject = &finding.subject;
            if finding.locations.is_empty()
                && let Some(policy) = subject.policy.as_ref().and_then(|name| self.get(name))
                && let Some(location) = policy.location_of(subject.key.as_ref())
            {
                finding.locations.push(location);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::reserved::Conventions;
    use crate::model::rule::Rule;
    use crate::model::spec::Spec;
    use crate::model::validate::validate;

    #[test]
    fn losing_the_last_valid_version_is_a_new_finding() {
        let name: PolicyName = "gpu".parse().unwrap();
        let spec = Spec {
            pools: Some(vec!["gpu".into()]),
            ..Spec::default()
        };
        let validated = validate(spec, &Conventions::default());
        let valid = Arc::new(validated.into_policy(name.clone(), None).unwrap());
        let invalid = InvalidPolicy {
            scope: Scope::default(),
            finding: Diagnostic::new(Rule::InvalidPolicy, "message", "fix").for_policy(&name),
        };
        let finding_id = |policies| {
            let policy_set = PolicySet::new(policies, vec![invalid.clone()], false);
            policy_set.findings().next().unwrap().id()
        };
        assert_ne!(finding_id(vec![valid]), finding_id(Vec::new()));
    }
}

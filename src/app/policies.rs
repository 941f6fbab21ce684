//! Loads the target's policies, from its files or from its cluster.

use std::collections::BTreeMap;
use std::path::Path;

use tracing::{info, warn};

use super::error::Error;
use super::published::Published;
use super::target::Target;
use crate::cluster;
use crate::cluster::crd::InstalledCrd;
use crate::input::policies::{Files, LoadedPolicies, LoadedPolicy, read_files};
use crate::input::{Source, directory};
use crate::model::name::PolicyName;
use crate::model::policy_set::PolicySet;

/// Whether a command can do its job with no policy at all.
#[derive(Clone, Copy, PartialEq)]
pub enum PolicyRequirement {
    Required,
    Optional,
}

#[derive(Default)]
pub struct Policies {
    pub set: PolicySet,
    /// Empty for policies from files.
    pub published: BTreeMap<PolicyName, Published>,
}

/// The policies in the target's files, or else those in its cluster.
pub async fn load(target: &Target, requirement: PolicyRequirement) -> Result<Policies, Error> {
    if !target.policies_come_from_cluster() {
        let loaded = from_files(target, requirement).await?;
        return Ok(Policies {
            set: loaded.into_policy_set(Vec::new()),
            published: BTreeMap::new(),
        });
    }
    let mut policies = match from_cluster(target).await {
        Err(error @ cluster::Error::NoCrd) if requirement == PolicyRequirement::Optional => {
            info!("continuing with no policies: {error}");
            return Ok(Policies::default());
        }
        result => result?,
    };
    if target.prune
        && let Some(reason) = InstalledCrd::reason_not_to_prune(target.api().await?).await
    {
        warn!("not pruning: {reason}");
        policies.set.mark_incomplete();
    }
    Ok(policies)
}

/// Fails unless every policy in the files is valid.
pub async fn from_files(
    target: &Target,
    requirement: PolicyRequirement,
) -> Result<LoadedPolicies, Error> {
    // Standard input can block for any length of time, and signals must be handled meanwhile.
    let paths = target.policy_files.clone();
    let files = tokio::task::spawn_blocking(move || read_files(&directory::list(&paths)))
        .await
        .map_err(|error| {
            Error::new(
                format!("cannot read the policy files: {error}"),
                "try again",
            )
        })?;
    let loaded = LoadedPolicies::from_files(&files, &target.conventions);
    let errors: Vec<_> = loaded.errors().cloned().collect();
    if !errors.is_empty() {
        return Err(Error(errors));
    }
    if !loaded.all.is_empty() {
        for path in &loaded.empty_files {
            warn!(file = ?path, "the file is empty; nothing is pruned while it is");
        }
        return Ok(loaded);
    }
    // When it takes no key, `import` writes only comments, or with `-o json` an empty list.
    let is_intended = loaded.has_empty_list
        || loaded
            .empty_files
            .iter()
            .any(|path| starts_with_comment(&files, path));
    if requirement == PolicyRequirement::Optional && is_intended {
        return Ok(loaded);
    }
    let names: Vec<String> = target
        .policy_files
        .iter()
        .map(|path| Source::name_of(path))
        .collect();
    Err(Error::new(
        format!("there is no policy in {}", names.join(", ")),
        "a policy has `kind: NodePoolPolicy`; in a directory, its file name ends in .yaml, .yml or .json",
    ))
}

fn starts_with_comment(files: &Files, path: &Path) -> bool {
    files[path]
        .as_ref()
        .is_ok_and(|text| text.trim_ascii().starts_with('#'))
}

/// An invalid resource does not fail the command. It is in the set as an invalid policy.
pub async fn from_cluster(target: &Target) -> Result<Policies, cluster::Error> {
    let mut loaded = LoadedPolicies::default();
    let mut published = BTreeMap::new();
    cluster::policies::list(target.api().await?, |resource| {
        let policy = LoadedPolicy::from_resource(&resource, &target.conventions);
        if let Some(name) = &policy.name
            && let Some(status) = Published::read(&resource, &policy, &target.conventions)
        {
            published.insert(name.clone(), status);
        }
        loaded.all.push(policy);
    })
    .await?;
    Ok(Policies {
        set: loaded.into_policy_set(Vec::new()),
        published,
    })
}

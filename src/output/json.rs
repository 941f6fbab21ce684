//! The public JSON. Users' programs depend on it, so a field may be added here, but never renamed,
//! removed or given another type.
//!
//! These types are deliberately separate from the internal ones, and hold only strings, numbers
//! and booleans. A refactoring elsewhere then cannot change the output unnoticed.

use std::ops::Not;

use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::app::{explain, migration, pools, validate};
use crate::model::diagnostic::Diagnostic;
use crate::model::{baseline, change, report, workflow_command};

/// Indented, with a final newline.
pub fn to_string(value: &impl Serialize) -> String {
    let text = serde_json::to_string_pretty(value).expect("the public types have only string keys");
    format!("{}\n", workflow_command::escape_brackets(&text))
}

/// The output of `drift`, `apply`, `release`, `advise` and `check`.
#[derive(Serialize)]
pub struct Report<'a> {
    summary: Summary,
    policies: Vec<PolicyRevision<'a>>,
    nodes: Vec<Node<'a>>,
    findings: Vec<Finding<'a>>,
}

#[derive(Serialize)]
struct Summary {
    nodes: usize,
    matched: usize,
    drifted: usize,
    failed: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    excluded: Option<usize>,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PolicyRevision<'a> {
    name: &'a str,
    revision: &'a str,
    state: Option<&'a str>,
    stable_revision: Option<&'a str>,
}

#[derive(Serialize)]
struct Node<'a> {
    name: &'a str,
    pool: Option<&'a str>,
    changes: Vec<Change<'a>>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Change<'a> {
    kind: &'a str,
    action: &'a str,
    key: &'a str,
    effect: Option<&'a str>,
    from: Option<&'a str>,
    to: Option<&'a str>,
    policy: Option<&'a str>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Finding<'a> {
    severity: &'a str,
    code: &'a str,
    policy: Option<&'a str>,
    revision: Option<&'a str>,
    pool: Option<&'a str>,
    /// Only if there is no single `pool`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pools: Vec<&'a str>,
    cluster: Option<&'a str>,
    object: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
    key: Option<&'a str>,
    verdict: Option<&'a str>,
    message: &'a str,
    fix: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    commands: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    nodes: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pods: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    objects: Vec<&'a str>,
    fingerprint: String,
    #[serde(skip_serializing_if = "Not::not")]
    allowed: bool,
    #[serde(rename = "inBaseline", skip_serializing_if = "Not::not")]
    in_baseline: bool,
}

/// The output of a command that could not do its job. It has no `summary`, so that no script can
/// read it as a report of no drift.
#[derive(Serialize)]
pub struct Failure<'a> {
    error: String,
    findings: Vec<Finding<'a>>,
}

/// The output for several contexts.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fleet<'a, T> {
    pub generated_at: String,
    pub clusters: Vec<Cluster<'a, T>>,
}

#[derive(Serialize)]
pub struct Cluster<'a, T> {
    pub context: &'a str,
    #[serde(flatten)]
    pub report: Option<T>,
    #[serde(flatten)]
    pub failure: Option<Failure<'a>>,
}

/// The output of `explain`.
#[derive(Serialize)]
pub struct Explanation<'a> {
    name: &'a str,
    pool: Option<&'a str>,
    provider: Option<&'a str>,
    policies: Vec<PolicyMatch<'a>>,
    keys: Vec<KeyOwnership<'a>>,
    changes: Vec<Change<'a>>,
    findings: Vec<Finding<'a>>,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PolicyMatch<'a> {
    name: &'a str,
    matches: bool,
    reason: Option<&'a str>,
    revision: Option<&'a str>,
    newest_revision: Option<&'a str>,
    pending: bool,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct KeyOwnership<'a> {
    kind: &'a str,
    key: &'a str,
    effect: Option<&'a str>,
    #[serialize_always]
    value: Option<&'a str>,
    policy: Option<&'a str>,
    managers: Vec<&'a str>,
    last_writer: Option<&'a str>,
    last_written_at: Option<String>,
    at_risk: bool,
    owner: &'a str,
}

/// The output of `migration`.
#[derive(Serialize)]
pub struct MigrationReport<'a> {
    #[serde(flatten)]
    report: Report<'a>,
    migration: Migration<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Migration<'a> {
    blue: &'a str,
    green: Option<&'a str>,
    phase: String,
    next: &'a [String],
    way_back: &'a [String],
}

/// The output of `pools`.
#[derive(Serialize)]
pub struct Pools<'a> {
    pools: Vec<Pool<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    findings: Vec<Finding<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Pool<'a> {
    name: Option<&'a str>,
    provider: Option<&'a str>,
    nodes: usize,
    ready: usize,
    cordoned: usize,
    drifted: usize,
    at_risk: Vec<&'a str>,
    policies: Vec<&'a str>,
}

/// The output of `validate`.
#[derive(Serialize)]
pub struct Validation<'a> {
    policies: Vec<ValidPolicy<'a>>,
    warnings: Vec<Warning<'a>>,
}

#[derive(Serialize)]
struct ValidPolicy<'a> {
    name: &'a str,
    revision: &'a str,
    file: &'a str,
}

#[derive(Serialize)]
struct Warning<'a> {
    #[serde(flatten)]
    finding: Finding<'a>,
    place: String,
}

impl<'a> From<&'a [Diagnostic]> for Failure<'a> {
    fn from(errors: &'a [Diagnostic]) -> Self {
        Self {
            error: errors.first().map(Diagnostic::one_line).unwrap_or_default(),
            findings: errors.iter().map(Finding::from).collect(),
        }
    }
}

impl<'a> From<&'a report::Report> for Report<'a> {
    fn from(report: &'a report::Report) -> Self {
        let nodes = report.nodes.iter().map(|node| Node {
            name: &node.name,
            pool: node.pool.as_deref(),
            changes: node.changes.iter().map(Change::from).collect(),
        });
        let policies = report.policies.iter().map(|policy| PolicyRevision {
            name: &policy.name,
            revision: &policy.revision,
            state: policy.state,
            stable_revision: policy.stable_revision.as_deref(),
        });
        Self {
            summary: Summary {
                nodes: report.summary.nodes,
                matched: report.summary.matched,
                drifted: report.summary.drifted,
                failed: report.summary.failed,
                excluded: Some(report.summary.excluded).filter(|count| *count > 0),
            },
            policies: policies.collect(),
            nodes: nodes.collect(),
            findings: report.findings.iter().map(Finding::from).collect(),
        }
    }
}

impl<'a> From<&'a change::Change> for Change<'a> {
    fn from(change: &'a change::Change) -> Self {
        Self {
            kind: change.key.kind(),
            action: change.action(),
            key: change.key.name(),
            effect: change.key.effect().map(|effect| effect.name()),
            from: change.from.as_deref(),
            to: change.to.as_deref(),
            policy: change.policy.as_deref(),
        }
    }
}

impl<'a> From<&'a Diagnostic> for Finding<'a> {
    fn from(finding: &'a Diagnostic) -> Self {
        let location = finding.location_in_file();
        let mut pools = finding.pools();
        pools.retain(|pool| finding.pool() != Some(*pool));
        Self {
            severity: finding.severity.into(),
            code: finding.rule.id(),
            policy: finding.subject.policy.as_deref(),
            revision: finding.subject.revision.as_deref(),
            pool: finding.pool().map(|pool| &**pool),
            pools: strings(pools),
            cluster: finding.subject.cluster.as_deref(),
            object: finding.subject.object.as_deref(),
            file: location.map(|location| &*location.file),
            line: location.and_then(|location| location.line()),
            key: finding.key_name().map(|key| &**key),
            verdict: finding.verdict.map(|verdict| verdict.name()),
            message: &finding.message,
            fix: &finding.fix,
            commands: strings(&finding.commands),
            nodes: strings(&finding.affected.nodes),
            pods: strings(&finding.affected.pods),
            objects: strings(&finding.affected.objects),
            fingerprint: baseline::fingerprint(finding),
            allowed: finding.waiver.allowed,
            in_baseline: finding.waiver.in_baseline,
        }
    }
}

impl<'a> From<&'a explain::Explanation> for Explanation<'a> {
    fn from(explanation: &'a explain::Explanation) -> Self {
        let policies = explanation.policies.iter().map(|policy| PolicyMatch {
            name: &policy.name,
            matches: policy.mismatch.is_none(),
            reason: policy.mismatch.as_deref(),
            revision: policy.revision.as_deref(),
            newest_revision: policy.newest_revision.as_deref(),
            pending: policy.has_pending_changes,
        });
        let keys = explanation.keys.iter().map(|ownership| KeyOwnership {
            kind: ownership.key.kind(),
            key: ownership.key.name(),
            effect: ownership.key.effect().map(|effect| effect.name()),
            value: ownership.value.as_deref(),
            policy: ownership.policy.as_deref(),
            managers: strings(&ownership.field_managers),
            last_writer: ownership.last_write.as_ref().map(|write| &*write.manager),
            last_written_at: ownership
                .last_write
                .as_ref()
                .and_then(|write| Some(write.time?.to_string())),
            at_risk: ownership.at_risk,
            owner: &ownership.owner,
        });
        Self {
            name: &explanation.node,
            pool: explanation.pool.as_ref().map(|pool| &*pool.name),
            provider: explanation.pool.as_ref().map(|pool| pool.provider),
            policies: policies.collect(),
            keys: keys.collect(),
            changes: explanation.changes.iter().map(Change::from).collect(),
            findings: explanation.findings.iter().map(Finding::from).collect(),
        }
    }
}

impl<'a> From<&'a migration::Migration> for MigrationReport<'a> {
    fn from(migration: &'a migration::Migration) -> Self {
        Self {
            report: Report::from(&migration.report),
            migration: Migration {
                blue: &migration.blue,
                green: migration.green.as_deref(),
                phase: migration.progress.phase.to_string(),
                next: &migration.next,
                way_back: &migration.way_back,
            },
        }
    }
}

impl<'a> From<&'a pools::PoolList> for Pools<'a> {
    fn from(list: &'a pools::PoolList) -> Self {
        let pools = list.pools.iter().map(|pool| Pool {
            name: pool.name.as_deref(),
            provider: pool.provider,
            nodes: pool.nodes,
            ready: pool.ready,
            cordoned: pool.cordoned,
            drifted: pool.drifted,
            at_risk: strings(&pool.keys_at_risk),
            policies: strings(&pool.policies),
        });
        Self {
            pools: pools.collect(),
            findings: list.findings.iter().map(Finding::from).collect(),
        }
    }
}

impl<'a> From<&'a validate::Validation> for Validation<'a> {
    fn from(validation: &'a validate::Validation) -> Self {
        let policies = validation.policies.iter().map(|policy| ValidPolicy {
            name: &policy.name,
            revision: &policy.revision,
            file: &policy.file,
        });
        let warnings = validation.warnings.iter().map(|warning| Warning {
            finding: Finding::from(warning),
            place: warning
                .location()
                .map(ToString::to_string)
                .unwrap_or_default(),
        });
        Self {
            policies: policies.collect(),
            warnings: warnings.collect(),
        }
    }
}

fn strings<'a, T>(items: impl IntoIterator<Item = &'a T>) -> Vec<&'a str>
where
    T: std::ops::Deref<Target = str> + 'a,
{
    items.into_iter().map(|item| &**item).collect()
}

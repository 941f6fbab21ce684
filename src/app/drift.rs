//! `poolkeeper drift`: what `apply` would change, and which keys that were set by hand are at risk.

use std::collections::BTreeMap;

use super::definitions::{self, KarpenterPools};
use super::error::Error;
use super::snapshot::ClusterSnapshot;
use super::target::Target;
use crate::analysis::import::Risks;
use crate::cloud::NoMatch;
use crate::model::report::{Report, ReportKind};
use crate::plan::report::ReportBuilder;

pub async fn drift(target: &Target) -> Result<Report, Error> {
    let mut snapshot = ClusterSnapshot::read(target).await?;
    let pools = definitions::read(&snapshot, KarpenterPools::ListIfLikely).await?;
    let templates = definitions::templates(&snapshot, &pools);
    snapshot.decide(&templates, None).await;

    let mut report = ReportBuilder::default();
    report.findings.extend(snapshot.revisions.findings());
    for node in snapshot.nodes.iter().filter(|node| !target.selects(node)) {
        report.add_excluded_node(&snapshot.planner, node);
    }
    let risks = Risks::assess(&snapshot.planner, &snapshot.nodes, &templates);
    let import_command = target.import_command();
    let mut at_risk = BTreeMap::new();
    snapshot
        .plan_all(|node, plan| {
            let pool = plan.pool_name();
            for (risk, remedy) in risks.on_node(&node.name) {
                // Most nodes of a pool have the same keys at risk, so each finding is worded once.
                let finding = at_risk.entry((pool.cloned(), &risk.key, risk.evidence));
                let finding = finding.or_insert_with(|| {
                    let mut finding =
                        risk.finding(pool, remedy.describe(&risk.key, &import_command));
                    finding.affected.add_pool(pool);
                    finding
                });
                finding.affected.nodes.insert(node.name.clone());
            }
            report.add_node(&node.name, plan);
        })
        .await;
    report.findings.extend(at_risk.into_values());
    report.add_policy_findings(&snapshot.planner);

    let mut advice = definitions::advice(&snapshot, &pools, NoMatch::CloudPolicies);
    target.definitions.retain_requested(&mut advice);
    if !target.filter.is_empty() {
        advice.retain(|finding| finding.pool().is_none_or(|pool| report.has_nodes_in(pool)));
    }
    report.findings.extend(advice);

    let kind = ReportKind::Drift {
        apply_command: target.apply_command(),
    };
    Ok(target.report_with_connection_flags(report.finish(kind, &snapshot.planner)))
}

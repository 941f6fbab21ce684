//! What an eviction does to each pod on blue, apart from its disruption budget.

use std::collections::HashSet;

use super::pod::{Pod, PodRole};
use super::pools::{Member, Pools};
use super::storage::Storage;
use crate::analysis::workloads::placement::{IfUnknown, NodeInfo};
use crate::model::diagnostic::Diagnostic;
use crate::model::effect::Effect;
use crate::model::finding_set::FindingSet;
use crate::model::rule::{Rule, Severity};
use crate::model::taint::Taint;
use crate::model::well_known::CORDON_TAINT;

const COPY_BEFORE_DELETE: &str = "copy anything that must be kept before the pool is deleted";

pub(super) fn check(pools: &Pools<'_>, findings: &mut FindingSet) {
    let cordon = Taint::new(CORDON_TAINT, "", Effect::NoSchedule);
    for member in &pools.blue {
        for pod in member.pods.iter().filter(|pod| pod.is_regular()) {
            // kubectl refuses to start a drain over these, even for a pod that is terminating.
            let mut found = data_loss(pod, &pools.inputs.objects.storage);
            if pod.spec.controller.is_none() {
                found.push(Diagnostic::new(
                    Rule::UnmanagedPod,
                    "it has no controller, so it would not come back, and `kubectl drain` refuses to evict it",
                    "delete it once it is no longer needed, or run it from a Deployment or a Job",
                ));
            }
            found.extend(stall(pod, member));
            if !pod.is_terminating {
                found.extend(interruptions(pod));
                found.extend(return_to_blue(pod, pools, &cordon));
            }
            findings.extend(found.into_iter().map(|finding| pod.named_in(finding)));
        }
    }
    daemon_pods(pools, findings);
    finished_pods(pools, findings);
    retained_volumes(pools, findings);
}

/// `--ignore-daemonsets` skips a pod only if it finds that pod's `apps/v1` DaemonSet
/// (kubernetes/kubectl, `pkg/drain/filters.go`).
fn daemon_pods(pools: &Pools<'_>, findings: &mut FindingSet) {
    let objects = pools.inputs.objects;
    let daemon_sets = objects.dependents.daemon_sets();
    let known: HashSet<_> = daemon_sets.iter().map(|(id, _)| *id).collect();
    let pods = pools.blue.iter().flat_map(|member| &member.pods);
    for pod in pods.filter(|pod| pod.spec.role == PodRole::Daemon) {
        let owner = pod.workload();
        if &*owner.kind != "DaemonSet" {
            let message = "`--ignore-daemonsets` does not cover this kind, so `kubectl drain` evicts its pods or refuses to start";
            let fix = "leave them out of the drain with `--pod-selector`";
            let finding = Diagnostic::new(Rule::Unchecked, message, fix).with_cause("daemon");
            findings.add(Diagnostic {
                severity: Severity::Warning,
                ..pod.named_in(finding)
            });
        } else if !known.contains(&owner) && !objects.is_unreadable("daemonsets.apps") {
            let message =
                "it was not found, and `kubectl drain` refuses to start while its pods remain";
            let fix = "delete the pods; if they come from a dump, put the DaemonSets in it too";
            findings.add(pod.named_in(Diagnostic::new(Rule::UnmanagedPod, message, fix)));
        }
    }
}

fn finished_pods(pools: &Pools<'_>, findings: &mut FindingSet) {
    let blue: HashSet<_> = pools.blue.iter().map(|member| &member.node.name).collect();
    for pod in &pools.inputs.objects.held_pods {
        if pod.node.as_ref().is_some_and(|node| blue.contains(node)) {
            findings.extend(held_by_finalizer(pod).map(|finding| pod.named_in(finding)));
        }
    }
}

/// A volume that is still bound is reported as `impact` or `volume-stranded` instead.
fn retained_volumes(pools: &Pools<'_>, findings: &mut FindingSet) {
    let volumes = pools.inputs.objects.storage.volumes();
    for volume in volumes.filter(|volume| volume.is_on_node && volume.is_retained) {
        let holds = |node: &NodeInfo| volume.placement.selects(node, IfUnknown::Match);
        if pools.blue.iter().any(|member| holds(&member.info)) && !pools.remaining().any(holds) {
            let message =
                "its data was retained on a node's own disk, and is deleted with the node";
            let finding = Diagnostic::new(Rule::DataLoss, message, COPY_BEFORE_DELETE);
            findings.add(finding.for_object(format!("PersistentVolume {}", volume.name)));
        }
    }
}

fn data_loss(pod: &Pod, storage: &Storage) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    if pod.spec.has_empty_dir {
        let message = "a drain deletes what its pods keep in `emptyDir`";
        let fix = "copy anything that must be kept, and then drain with `--delete-emptydir-data`";
        found.push(Diagnostic::new(Rule::DataLoss, message, fix).with_cause("emptyDir"));
    }
    if pod.spec.writes_host_path {
        let message = "what its pods have written to a `hostPath` is deleted with the node";
        found.push(
            Diagnostic::new(Rule::DataLoss, message, COPY_BEFORE_DELETE).with_cause("hostPath"),
        );
    }
    if storage.volumes_of(pod).any(|volume| volume.is_on_node) {
        let message = "its pods have a PersistentVolume on the node's own disk, whose data does not move with them";
        found.push(
            Diagnostic::new(Rule::DataLoss, message, COPY_BEFORE_DELETE).with_cause("volume"),
        );
    }
    found
}

fn stall(pod: &Pod, member: &Member<'_>) -> Option<Diagnostic> {
    if !member.status.is_ready {
        let message =
            "a pod on a node that is not Ready stays Terminating, and a drain waits for it";
        let fix = "repair the node, or delete it once you are sure that its machine has stopped";
        return Some(Diagnostic::new(Rule::EvictionStalls, message, fix).with_cause("node"));
    }
    held_by_finalizer(pod)
}

fn held_by_finalizer(pod: &Pod) -> Option<Diagnostic> {
    let finalizer = pod.spec.finalizer.as_ref()?;
    let message = format!("a drain waits until the finalizer {finalizer} is removed from its pods");
    let fix = "check that the controller that removes it is running";
    Some(Diagnostic::new(Rule::EvictionStalls, message, fix).with_cause(finalizer))
}

fn interruptions(pod: &Pod) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    if let Some(annotation) = pod.spec.do_not_evict {
        let message = format!(
            "its pods ask not to be evicted with {annotation}, which `kubectl drain` ignores"
        );
        let fix = "cordon the pool and wait for them, or ask their owner before you drain";
        found.push(Diagnostic::new(Rule::DoNotEvict, message, fix).with_cause(annotation));
    }
    if pod.spec.runs_to_completion && pod.spec.controller.is_some() {
        found.push(Diagnostic::new(
            Rule::JobInterrupted,
            "its pods run to completion, so an eviction loses their progress and can count as a failure",
            "cordon the pool, and drain it once they have finished",
        ));
    }
    found
}

fn return_to_blue(pod: &Pod, pools: &Pools<'_>, cordon: &Taint) -> Option<Diagnostic> {
    let placement = &pod.spec.placement;
    let may_return = pod.spec.controller.is_some()
        && !placement.is_blocked_by(cordon)
        && pools
            .blue_infos()
            .any(|node| placement.can_run_on(node, IfUnknown::Match));
    may_return.then(|| {
        let blue = pools.inputs.blue;
        Diagnostic::new(
            Rule::ToleratesCordon,
            format!("its pods tolerate a cordon, so their replacements can be scheduled on pool {blue} again"),
            format!("narrow the toleration so that it does not cover {CORDON_TAINT}"),
        )
    })
}

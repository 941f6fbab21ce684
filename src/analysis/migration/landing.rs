//! The pods that need a node once blue is gone, and the remaining nodes that suit each of them.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::pod::{HOST_PORT, Pod, Unmodelled};
use super::pools::Pools;
use super::selectors::{is_suited_by_blue, no_node};
use super::storage::{Claim, Volume};
use crate::analysis::workloads::placement::{IfUnknown, NodeInfo, Placement};
use crate::analysis::workloads::workload::WorkloadId;
use crate::model::diagnostic::Diagnostic;
use crate::model::finding_set::FindingSet;
use crate::model::message::join_truncated;
use crate::model::rule::{Rule, Severity};
use crate::model::text::Text;

const MAX_NAMED: usize = 3;

/// Whether each of `Pools::remaining` suits something.
pub type NodeSet = Rc<[bool]>;

/// A pod that has to be scheduled, and that some remaining node suits.
pub struct Mover<'a> {
    pub pod: &'a Pod,
    pub nodes: NodeSet,
}

#[derive(Default)]
pub struct Landing<'a> {
    pub movers: Vec<Mover<'a>>,
    /// The workloads and volumes that have a finding.
    pub reported: HashSet<WorkloadId>,
}

pub(super) fn check<'a>(pools: &'a Pools<'a>, findings: &mut FindingSet) -> Landing<'a> {
    let mut checker = Checker {
        pools,
        findings,
        landing: Landing::default(),
        suited: HashMap::new(),
        attachable: HashMap::new(),
        no_node: HashMap::new(),
        shared_volumes: shared_volumes(pools),
    };
    for pod in pools.pods_to_evict().filter(|pod| will_be_replaced(pod)) {
        checker.add(pod, true);
    }
    let mut pending = HashMap::new();
    for pod in &pools.inputs.objects.pods {
        if pod.node.is_some() || pod.is_terminating || !pod.is_regular() {
            continue;
        }
        let (is_for_blue, needs_room) = *pending.entry(&pod.spec).or_insert_with(|| {
            (
                is_for_blue(pools, &pod.spec.placement),
                needs_room(pools, pod),
            )
        });
        if is_for_blue || (needs_room && checker.suited(pod).contains(&true)) {
            checker.add(pod, needs_room);
        }
    }
    checker.landing
}

fn will_be_replaced(pod: &Pod) -> bool {
    pod.spec.controller.is_some() && !pod.is_already_replaced()
}

/// The volumes that attach to one node at a time, and that several pods use.
fn shared_volumes<'a>(pools: &Pools<'a>) -> HashSet<&'a Text> {
    let objects = pools.inputs.objects;
    let mut used = HashSet::new();
    let mut shared = HashSet::new();
    for pod in objects.pods.iter().filter(|pod| !pod.is_terminating) {
        let volumes = objects.storage.volumes_of(pod);
        let own: HashSet<&Text> = volumes
            .filter(|volume| volume.attaches_once)
            .map(|volume| &volume.name)
            .collect();
        shared.extend(own.into_iter().filter(|name| !used.insert(*name)));
    }
    shared
}

fn is_for_blue(pools: &Pools<'_>, placement: &Placement) -> bool {
    is_suited_by_blue(
        pools,
        |node| placement.can_run_on(node, IfUnknown::Match),
        |label| placement.reads_label(label),
    )
}

/// A pending pod that not even an empty node of blue or green could hold has nothing to do with them.
fn needs_room(pools: &Pools<'_>, pod: &Pod) -> bool {
    let mut members = pools.blue.iter().chain(pools.green());
    let requests = || {
        pod.spec
            .requests
            .iter()
            .filter(|(name, _)| !name.starts_with(HOST_PORT))
    };
    !pod.spec.has_scheduling_gates
        && members.any(|member| {
            pod.spec
                .placement
                .can_run_on(&member.info, IfUnknown::Match)
                && requests().all(|(name, amount)| amount <= member.status.allocatable.get(name))
        })
}

struct Checker<'a, 'f> {
    pools: &'a Pools<'a>,
    findings: &'f mut FindingSet,
    landing: Landing<'a>,
    suited: HashMap<(&'a Placement, &'a [Text]), NodeSet>,
    attachable: HashMap<(&'a Placement, &'a Option<Text>), NodeSet>,
    no_node: HashMap<(&'a Placement, &'a [Text]), Diagnostic>,
    shared_volumes: HashSet<&'a Text>,
}

impl<'a> Checker<'a, '_> {
    fn add(&mut self, pod: &'a Pod, needs_room: bool) {
        let mut nodes = self.suited(pod);
        if !nodes.contains(&true) {
            self.report_no_node(pod);
            return;
        }
        for claim in self.pools.inputs.objects.storage.claims_of(pod) {
            match claim {
                Claim::Bound(volume) => {
                    let attachable = self.attachable(volume);
                    nodes = nodes
                        .iter()
                        .zip(attachable.iter())
                        .map(|(a, b)| *a && *b)
                        .collect();
                    if !nodes.contains(&true) {
                        self.report_stranded(pod, volume);
                        return;
                    }
                    if self.shared_volumes.contains(&volume.name) {
                        self.findings.add(unmodelled(pod, Unmodelled::SharedVolume));
                    }
                }
                // Such a pod is pending whatever happens to blue.
                Claim::Missing if pod.node.is_none() => return,
                Claim::Missing => self.findings.add(pod.named_in(missing_claim())),
                Claim::Unbound => self.findings.add(unmodelled(pod, Unmodelled::NewVolume)),
            }
        }
        if needs_room {
            for constraint in &pod.spec.unmodelled {
                self.findings.add(unmodelled(pod, *constraint));
            }
            self.landing.movers.push(Mover { pod, nodes });
        }
    }

    fn suited(&mut self, pod: &'a Pod) -> NodeSet {
        let spec = &pod.spec;
        let suits = |node: &NodeInfo| {
            spec.placement.can_run_on(node, IfUnknown::Match)
                && spec.topology_keys.iter().all(|key| may_have(node, key))
        };
        let entry = self.suited.entry((&spec.placement, &spec.topology_keys));
        entry
            .or_insert_with(|| self.pools.remaining().map(suits).collect())
            .clone()
    }

    fn attachable(&mut self, volume: &'a Volume) -> NodeSet {
        let pools = self.pools;
        let entry = self.attachable.entry((&volume.placement, &volume.driver));
        let nodes = entry.or_insert_with(|| {
            let storage = &pools.inputs.objects.storage;
            // Some drivers never register with a node, so only one that blue has is required.
            let driver = volume.driver.as_ref().filter(|driver| {
                pools
                    .blue_infos()
                    .any(|node| storage.has_driver(node, driver) == Some(true))
            });
            let can_attach = |node: &NodeInfo| {
                volume.placement.selects(node, IfUnknown::Match)
                    && driver.is_none_or(|driver| storage.has_driver(node, driver) != Some(false))
            };
            pools.remaining().map(can_attach).collect()
        });
        nodes.clone()
    }

    fn report_no_node(&mut self, pod: &'a Pod) {
        let pools = self.pools;
        let spec = &pod.spec;
        let finding = self.no_node.entry((&spec.placement, &spec.topology_keys)).or_insert_with(|| {
            if !pools.remaining().any(|node| spec.placement.can_run_on(node, IfUnknown::Match)) {
                return no_node(pools, &spec.placement);
            }
            let keys = join_truncated(&spec.topology_keys, MAX_NAMED);
            let message = format!("its pod affinity or topology spread needs the label {keys}, and the remaining nodes that suit it lack that");
            Diagnostic::new(Rule::NoNode, message, "give those nodes the label").with_cause(keys)
        });
        self.findings.add(pod.named_in(finding.clone()));
        self.landing.reported.insert(pod.workload());
    }

    fn report_stranded(&mut self, pod: &Pod, volume: &Volume) {
        let mut needs: Vec<String> = volume
            .placement
            .requirements()
            .map(ToString::to_string)
            .collect();
        needs.extend(
            volume
                .driver
                .iter()
                .map(|driver| format!("the driver {driver}")),
        );
        let message = format!(
            "volume {} needs a node with {}, and no remaining node that suits the pod has that",
            volume.name,
            join_truncated(needs, MAX_NAMED)
        );
        let fix = "add such a node, as by giving the new pool the volume's zone, or move the data to another volume";
        let finding = Diagnostic::new(Rule::VolumeStranded, message, fix).with_cause(&volume.name);
        self.findings.add(pod.named_in(finding));
        self.landing.reported.insert(WorkloadId {
            kind: "PersistentVolume".into(),
            namespace: Text::default(),
            name: volume.name.clone(),
        });
    }
}

fn may_have(node: &NodeInfo, label: &Text) -> bool {
    node.labels.get(label).is_some() || node.is_unknown(label)
}

fn missing_claim() -> Diagnostic {
    Diagnostic::new(
        Rule::Unchecked,
        "a claim of its pods, or that claim's volume, was not found, so it is unknown where they can run",
        "check that the claim exists, and that persistentvolumeclaims and persistentvolumes were read",
    )
    .with_cause("claim")
}

/// The warning for a pod with a constraint that the model leaves out.
pub(super) fn unmodelled(pod: &Pod, constraint: Unmodelled) -> Diagnostic {
    const WATCH: &str = "drain one node first, and see whether its pods are scheduled";
    let (what, fix) = match constraint {
        Unmodelled::PodAffinity => ("required pod affinity", WATCH),
        Unmodelled::AntiAffinity => ("required anti-affinity with other pods", WATCH),
        Unmodelled::TopologySpread => (
            "a topology spread constraint with `DoNotSchedule`",
            "drain one node first; cordoned nodes still count as domains, unless the constraint has `nodeTaintsPolicy: Honor`",
        ),
        Unmodelled::ResourceClaim => (
            "resource claims",
            "check that the remaining nodes publish such devices",
        ),
        Unmodelled::Scheduler => ("a scheduler of their own", WATCH),
        Unmodelled::NewVolume => (
            "a volume that has yet to be provisioned",
            "check that its StorageClass can provision for the remaining nodes",
        ),
        Unmodelled::SharedVolume => (
            "a `ReadWriteOnce` volume that other pods use too",
            "move all of its pods together, to one node",
        ),
    };
    let message = format!("its pods have {what}, which is not simulated, so they may stay Pending");
    let finding = Diagnostic::new(Rule::Unchecked, message, fix).with_cause(constraint);
    Diagnostic {
        severity: Severity::Warning,
        ..pod.named_in(finding)
    }
}

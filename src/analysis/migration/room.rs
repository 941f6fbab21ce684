//! Whether the remaining nodes have room for the pods that move, or can autoscale until they do.
//!
//! Host ports, attached volumes and one-per-node anti-affinity count as resources, like CPU.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::anti_affinity::AntiAffinity;
use super::landing::{Mover, NodeSet, unmodelled};
use super::packing::{self, Free, Group};
use super::pod::{HOST_PORT, Pod, PodRole, Unmodelled};
use super::pools::{FutureNode, Member, Pools};
use crate::analysis::resources::{Resources, UNIT};
use crate::analysis::workloads::simulate::is_karpenter_pool;
use crate::analysis::workloads::workload::WorkloadId;
use crate::model::diagnostic::Diagnostic;
use crate::model::finding_set::FindingSet;
use crate::model::name::PoolName;
use crate::model::rule::{Rule, Severity};
use crate::model::text::Text;
use crate::model::well_known::ZONE_LABEL;

const UNLIMITED: u128 = u128::MAX;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Resource {
    /// Anything that a pod requests, and host ports.
    Requested(Text),
    /// The volumes of this CSI driver.
    Attachments(Text),
    /// The one place on each node for the pods of this anti-affinity term.
    Exclusive(usize),
}

/// The movers of one `Group`.
struct Batch<'a> {
    pods: Vec<&'a Pod>,
    nodes: NodeSet,
}

struct Room<'a> {
    pools: &'a Pools<'a>,
    resources: Vec<Resource>,
    groups: Vec<Group>,
    batches: Vec<Batch<'a>>,
}

pub(super) fn check<'a>(pools: &'a Pools<'a>, movers: &[Mover<'a>], findings: &mut FindingSet) {
    // A green that has yet to be created has no size to judge.
    if pools.is_green_missing() || movers.is_empty() {
        return;
    }
    if pools
        .others
        .iter()
        .any(|member| member.status.allocatable.is_empty() && member.status.is_ready)
    {
        let message = "a remaining node reports no `allocatable`, so its room is unknown";
        let fix = "if the nodes come from a dump, keep their `status` in it";
        findings.add(Diagnostic::new(Rule::Unchecked, message, fix).with_cause("allocatable"));
        return;
    }
    let room = Room::new(pools, movers, findings);
    let free: Vec<Free> = pools
        .others
        .iter()
        .map(|member| room.free_on(member))
        .collect();
    let is_certain: Vec<bool> = (0..room.groups.len())
        .map(|position| packing::always_fits(position, &room.groups, &free))
        .collect();
    if !is_certain.contains(&false) {
        return;
    }
    let packing = packing::pack(&room.groups, &free);
    let all_fit = packing.unplaced.iter().all(|count| *count == 0);
    let mut growth = Growth::new(&room);
    for (position, batch) in room.batches.iter().enumerate() {
        let mut add = |finding: Diagnostic, pods: &[&Pod]| {
            let finding = finding.for_pool(pools.inputs.green.unwrap_or(pools.inputs.blue));
            findings.add(finding.with_pods(pods.iter().map(|pod| pod.qualified_name())));
        };
        if all_fit && !is_certain[position] {
            add(tight_fit(), &batch.pods);
        }
        for pod in &batch.pods[..packing.unplaced[position]] {
            let finding = match growth.place(position) {
                Some(pool) => needs_autoscaler(pool),
                None => room.shortage(position, &packing.free),
            };
            add(finding, &[pod]);
        }
    }
}

fn tight_fit() -> Diagnostic {
    let message = "there is room for every pod, but if others are scheduled first there may be none left for these";
    let fix = "add a node, or drain these pods' nodes first";
    Diagnostic {
        severity: Severity::Warning,
        ..Diagnostic::new(Rule::NoRoom, message, fix).with_cause("tight")
    }
}

fn needs_autoscaler(pool: &PoolName) -> Diagnostic {
    let message = format!("these pods stay Pending until pool {pool} has autoscaled");
    let fix = "scale it up before the drain, or check that an autoscaler runs and that the cloud's quota allows it";
    let finding = Diagnostic::new(Rule::NoRoom, message, fix)
        .with_cause("autoscale")
        .with_cause(pool);
    Diagnostic {
        severity: Severity::Warning,
        ..finding
    }
}

impl<'a> Room<'a> {
    fn new(pools: &'a Pools<'a>, movers: &[Mover<'a>], findings: &mut FindingSet) -> Self {
        let anti_affinity = AntiAffinity::new(pools, movers);
        let mut room = Self {
            pools,
            resources: Vec::new(),
            groups: Vec::new(),
            batches: Vec::new(),
        };
        let mut resource_positions = HashMap::new();
        let mut group_positions = HashMap::new();
        for Mover { pod, nodes } in movers {
            let relations = anti_affinity.relations(pod);
            let mut demands: BTreeMap<usize, u128> = BTreeMap::new();
            let mut needs = room.needs_of(pod);
            for relation in &relations {
                if anti_affinity.is_one_per_node(*relation) {
                    needs.push((Resource::Exclusive(relation.term), UNIT));
                }
                if !anti_affinity.is_modelled(*relation) {
                    findings.add(unmodelled(pod, Unmodelled::AntiAffinity));
                }
            }
            for (resource, amount) in needs {
                let position = resource_positions
                    .entry(resource)
                    .or_insert_with_key(|resource| {
                        room.resources.push(resource.clone());
                        room.resources.len() - 1
                    });
                *demands.entry(*position).or_default() += amount;
            }
            let entry = group_positions.entry((demands, nodes.clone(), relations));
            let position = *entry.or_insert_with_key(|(demands, nodes, relations)| {
                let allowed = pools.remaining().zip(nodes.iter()).map(|(node, suits)| {
                    *suits
                        && !relations
                            .iter()
                            .any(|relation| anti_affinity.excludes(*relation, node))
                });
                room.add_group(demands, allowed.collect())
            });
            room.groups[position].count += 1;
            room.batches[position].pods.push(pod);
        }
        room
    }

    fn add_group(&mut self, demands: &BTreeMap<usize, u128>, nodes: NodeSet) -> usize {
        let members = self.pools.others.iter().enumerate();
        let open = members.filter(|(position, member)| nodes[*position] && self.takes_pods(member));
        self.groups.push(Group {
            demands: demands
                .iter()
                .map(|(resource, amount)| (*resource, *amount))
                .collect(),
            count: 0,
            nodes: open.map(|(position, _)| position).collect(),
        });
        self.batches.push(Batch {
            pods: Vec::new(),
            nodes,
        });
        self.groups.len() - 1
    }

    /// A green node that is still starting counts, because the phase waits for it.
    fn takes_pods(&self, member: &Member<'_>) -> bool {
        let is_up = member.status.is_ready && member.transient_taint().is_none();
        !member.node.cordoned && (is_up || self.pools.is_green(&member.info))
    }

    fn needs_of(&self, pod: &Pod) -> Vec<(Resource, u128)> {
        let requests = pod.spec.requests.iter().filter(|(_, amount)| *amount > 0);
        let mut needs: Vec<_> = requests
            .map(|(name, amount)| (Resource::Requested(name.clone()), amount))
            .collect();
        let volumes = self.pools.inputs.objects.storage.volumes_of(pod);
        let drivers = volumes.filter_map(|volume| volume.driver.clone());
        needs.extend(drivers.map(|driver| (Resource::Attachments(driver), UNIT)));
        needs
    }

    fn free_on(&self, member: &Member<'_>) -> Free {
        self.free(Some(member), &member.pods)
    }

    /// What is left of a node like `model` with these pods on it. With no model, any size is taken
    /// to be available.
    fn free(&self, model: Option<&Member<'_>>, pods: &[&Pod]) -> Free {
        let storage = &self.pools.inputs.objects.storage;
        let mut used = Resources::default();
        for pod in pods {
            used.add(&pod.spec.requests);
        }
        let free = |resource: &Resource| match resource {
            Resource::Exclusive(_) => UNIT,
            Resource::Requested(name) if name.starts_with(HOST_PORT) => {
                UNIT.saturating_sub(used.get(name))
            }
            Resource::Requested(name) => model.map_or(UNLIMITED, |model| {
                model
                    .status
                    .allocatable
                    .get(name)
                    .saturating_sub(used.get(name))
            }),
            Resource::Attachments(driver) => {
                let Some(limit) =
                    model.and_then(|model| storage.attach_limit(&model.node.name, driver))
                else {
                    return UNLIMITED;
                };
                let volumes = pods.iter().flat_map(|pod| storage.volumes_of(pod));
                let attached = volumes
                    .filter(|volume| volume.driver.as_ref() == Some(driver))
                    .count();
                u128::from(limit).saturating_sub(attached as u128) * UNIT
            }
        };
        self.resources.iter().map(free).collect()
    }

    fn shortage(&self, position: usize, free: &[Free]) -> Diagnostic {
        let group = &self.groups[position];
        let lacking_nodes = |(resource, amount): &&(usize, u128)| {
            group
                .nodes
                .iter()
                .filter(|node| free[**node][*resource] < *amount)
                .count()
        };
        let scarcest = group
            .demands
            .iter()
            .max_by_key(lacking_nodes)
            .filter(|_| !group.nodes.is_empty());
        let (cause, lack) = match scarcest.map(|(resource, _)| &self.resources[*resource]) {
            None => (
                "closed".to_owned(),
                "are cordoned, not ready, or ruled out by anti-affinity".to_owned(),
            ),
            Some(Resource::Exclusive(_)) => (
                "anti-affinity".to_owned(),
                "are too few for one replica on each".to_owned(),
            ),
            Some(Resource::Attachments(driver)) => (
                driver.to_string(),
                format!("can attach no more volumes of {driver}"),
            ),
            Some(Resource::Requested(name)) if name.starts_with(HOST_PORT) => {
                (name.to_string(), format!("would have {name} in use"))
            }
            Some(Resource::Requested(name)) if &**name == "pods" => (
                name.to_string(),
                "would reach their limit of pods".to_owned(),
            ),
            Some(Resource::Requested(name)) => {
                (name.to_string(), format!("have too little {name}"))
            }
        };
        let zone = self.only_zone(&self.batches[position].nodes);
        let place = zone.map_or(String::new(), |zone| format!(" in zone {zone}"));
        let message = format!("the remaining nodes{place} that suit these pods {lack}");
        let fix = if self.pools.inputs.sizes.is_empty() {
            "add nodes; if a pool autoscales, pass its definition with --gke, --eks, --aks or --definitions"
        } else {
            "add nodes, or raise a pool's autoscaling maximum"
        };
        Diagnostic::new(Rule::NoRoom, message, fix)
            .with_cause(cause)
            .with_cause(zone.map_or("", |zone| zone))
    }

    /// The zone that all of these nodes are in, if the remaining nodes span several.
    fn only_zone(&self, nodes: &NodeSet) -> Option<&Text> {
        let zones = self
            .pools
            .remaining()
            .map(|node| node.labels.get(ZONE_LABEL));
        let all: BTreeSet<_> = zones.clone().collect();
        let own: BTreeSet<_> = zones
            .zip(nodes.iter())
            .filter(|(_, suits)| **suits)
            .map(|(zone, _)| zone)
            .collect();
        own.first()
            .copied()
            .flatten()
            .filter(|_| own.len() == 1 && all.len() > 1)
    }
}

/// The nodes that autoscalers would add.
struct Growth<'a> {
    room: &'a Room<'a>,
    /// The room on each of `Pools::future`, after its DaemonSets.
    empty: Vec<Free>,
    /// Each node's position in `Pools::future`, and the room that it has left.
    added: Vec<(usize, Free)>,
}

impl<'a> Growth<'a> {
    fn new(room: &'a Room<'a>) -> Self {
        let pools = room.pools;
        let daemons = pools
            .inputs
            .objects
            .pods
            .iter()
            .filter(|pod| pod.spec.role == PodRole::Daemon);
        let samples: HashMap<&WorkloadId, &Pod> = daemons
            .filter_map(|pod| Some((pod.spec.controller.as_ref()?, pod)))
            .collect();
        let daemon_sets = pools.inputs.objects.dependents.daemon_sets();
        let largest_blue = pools
            .blue
            .iter()
            .max_by_key(|member| member.status.allocatable.get("cpu"));
        let empty = |node: &FutureNode| {
            let running = daemon_sets
                .iter()
                .filter(|(_, filter)| filter.accepts(&node.info));
            let pods: Vec<&Pod> = running
                .filter_map(|(id, _)| samples.get(id).copied())
                .collect();
            // A definition does not say how large its machines are, so an empty pool is taken to be like blue.
            let model = match node.model {
                Some(position) => Some(&pools.others[position]),
                None if pools
                    .inputs
                    .templates
                    .defined
                    .get(&node.pool)
                    .is_some_and(is_karpenter_pool) =>
                {
                    None
                }
                None => largest_blue,
            };
            room.free(model, &pods)
        };
        Self {
            room,
            empty: pools.future.iter().map(empty).collect(),
            added: Vec::new(),
        }
    }

    /// Places one pod of the group on a new node, and returns that node's pool.
    fn place(&mut self, position: usize) -> Option<&'a PoolName> {
        let pools = self.room.pools;
        let group = &self.room.groups[position];
        let suits = &self.room.batches[position].nodes[pools.others.len()..];
        let mut added = self.added.iter();
        let index = match added.position(|(kind, free)| suits[*kind] && group.fits(free)) {
            Some(index) => index,
            None => {
                let usable = (0..suits.len()).filter(|kind| {
                    suits[*kind]
                        && group.fits(&self.empty[*kind])
                        && self.can_add(&pools.future[*kind])
                });
                let kind = usable.min_by_key(|kind| !pools.is_green(&pools.future[*kind].info))?;
                self.added.push((kind, self.empty[kind].clone()));
                self.added.len() - 1
            }
        };
        let (kind, free) = &mut self.added[index];
        group.take(free);
        Some(&pools.future[*kind].pool)
    }

    fn can_add(&self, node: &FutureNode) -> bool {
        let pools = self.room.pools;
        let Some(size) = pools.inputs.sizes.get(&node.pool) else {
            return false;
        };
        let existing = pools.others.iter().map(|member| &member.info);
        let added = self.added.iter().map(|(kind, _)| &pools.future[*kind].info);
        let in_pool = existing
            .chain(added)
            .filter(|other| other.pool.as_ref() == Some(&node.pool));
        let zone = node.info.labels.get(ZONE_LABEL);
        let in_zone = in_pool
            .clone()
            .filter(|other| other.labels.get(ZONE_LABEL) == zone);
        size.max_nodes
            .is_none_or(|max| (in_pool.count() as u64) < max)
            && (zone.is_none()
                || size
                    .max_per_zone
                    .is_none_or(|max| (in_zone.count() as u64) < max))
    }
}

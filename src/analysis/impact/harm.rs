//! Finds the objects that an edit harms. Harm that exists already is the same on both sides of a
//! comparison, and so is never found.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use super::comparison::{Comparison, Generation, NodePair, addition_of, taint_added_by};
use super::dependents::{DaemonPods, Dependent, Dependents, ObjectId, Role};
use super::filter::NodeFilter;
use crate::analysis::workloads::node_index::NodeIndex;
use crate::analysis::workloads::placement::{NodeInfo, Placement, Requirement};
use crate::model::change::Change;
use crate::model::key::Key;
use crate::model::name::{NodeName, PoolName};
use crate::model::selector::{Operator, Term};
use crate::model::taint::Taint;
use crate::model::text::Text;
use crate::model::toleration::tolerates_indefinitely;
use crate::model::well_known::EXCLUDE_FROM_BALANCERS;

/// How many harmed objects a finding names, and so how many are read again during a hold.
const MAX_HARMS_NAMED: usize = 10;

#[derive(Default)]
pub struct Impact<'a> {
    /// The most urgent first.
    pub(super) harms: Vec<Harm<'a>>,
    /// How many more there are.
    pub(super) unnamed: usize,
    /// The victims of all the harms that were found, named or not.
    pub(super) victims: Vec<Victim<'a>>,
    pub(super) kept_off: Vec<KeptOff<'a>>,
    /// The selectors that cannot be parsed and that mention a changed label, each with that label.
    pub(super) unparsable: Vec<(Victim<'a>, Text)>,
}

#[derive(Clone, Copy)]
pub enum Victim<'a> {
    Object(&'a ObjectId, &'a Dependent),
    LoadBalancers,
}

pub struct Harm<'a> {
    pub victim: Victim<'a>,
    pub loss: Rc<Loss>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HarmKind {
    NoNode,
    LosesPods,
    NoNodeOnceReplaced,
}

pub struct Loss {
    pub kind: HarmKind,
    pub nodes_before: usize,
    /// The pools that could have created a node for it.
    pub pools_before: usize,
    pub nodes_after: usize,
    /// One example of each key's change, because a template gives each node its own value.
    pub causes: BTreeMap<Key, Change>,
    /// One of the DaemonSet's pods that would be lost.
    pub lost_pod: Option<Text>,
}

/// A DaemonSet that keeps its pods, but gets no new ones in some pools.
pub struct KeptOff<'a> {
    pub daemon_set: &'a ObjectId,
    pub taints: BTreeSet<Key>,
    pub pools: BTreeSet<Option<PoolName>>,
}

impl<'a> Impact<'a> {
    pub fn of(comparison: &Comparison, dependents: &'a Dependents) -> Self {
        let mut impact = Self::default();
        let mut index = NodeIndex::new(&comparison.pairs, NodePair::states);
        let mut loss_for = |filter: &NodeFilter| {
            if !comparison.affects(filter) {
                return None;
            }
            loss_of_all_nodes(filter, &index.candidates(filter.placement())).map(Rc::new)
        };
        if let Some(loss) = loss_for(&load_balancer_filter()) {
            impact.harms.push(Harm {
                victim: Victim::LoadBalancers,
                loss,
            });
        }
        // Most objects share one of a few filters.
        let mut losses: HashMap<Arc<NodeFilter>, Option<Rc<Loss>>> = HashMap::new();
        for (id, dependent) in dependents.iter() {
            let victim = Victim::Object(id, dependent);
            let filter = dependents.effective_filter(dependent);
            if matches!(*filter, NodeFilter::Unparsable(_)) {
                let mut labels = comparison.changed_labels.iter();
                if let Some(label) = labels.find(|label| filter.reads_label(label)) {
                    impact.unparsable.push((victim, label.clone()));
                }
                continue;
            }
            let mut loss = losses
                .entry(filter.clone())
                .or_insert_with(|| loss_for(&filter))
                .clone();
            let has_no_node = loss
                .as_ref()
                .is_some_and(|loss| loss.kind == HarmKind::NoNode);
            match dependent.role {
                Role::BarePod if !has_no_node => continue,
                Role::DaemonSet if !has_no_node => {
                    let daemon_set = DaemonSet::new(id, &filter, dependents);
                    loss = daemon_set.lost_pods(comparison).map(Rc::new).or(loss);
                    impact.kept_off.extend(daemon_set.kept_off(id, comparison));
                }
                _ => {}
            }
            if let Some(loss) = loss {
                impact.harms.push(Harm { victim, loss });
            }
        }
        impact.harms.dedup_by(|a, b| a.victim.is_same_as(&b.victim));
        impact.harms.sort_by_key(|harm| harm.loss.kind);
        impact.victims = impact.harms.iter().map(|harm| harm.victim).collect();
        impact.unnamed = impact.harms.len().saturating_sub(MAX_HARMS_NAMED);
        impact.harms.truncate(MAX_HARMS_NAMED);
        impact
    }

    pub fn is_harmful(&self) -> bool {
        !self.harms.is_empty()
    }
}

impl Victim<'_> {
    fn is_same_as(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Object(a, of_a), Self::Object(b, of_b)) if a == b && of_a.role == of_b.role)
    }
}

fn load_balancer_filter() -> NodeFilter {
    let is_not_excluded = Term {
        key: EXCLUDE_FROM_BALANCERS.into(),
        operator: Operator::DoesNotExist,
        values: Vec::new(),
    };
    NodeFilter::Labels(Placement {
        node_selector: vec![Requirement::Label(is_not_excluded)],
        ..Placement::default()
    })
}

impl Loss {
    fn new(kind: HarmKind) -> Self {
        Self {
            kind,
            nodes_before: 0,
            pools_before: 0,
            nodes_after: 0,
            causes: BTreeMap::new(),
            lost_pod: None,
        }
    }

    fn add_causes(&mut self, changes: Vec<Change>) {
        for change in changes {
            self.causes.entry(change.key.clone()).or_insert(change);
        }
    }
}

/// Whether a filter that has a node today is left with none, at once or when nodes are replaced.
fn loss_of_all_nodes(filter: &NodeFilter, pairs: &[&NodePair]) -> Option<Loss> {
    let generation = Generation::ALL.into_iter().find(|generation| {
        !pairs
            .iter()
            .any(|pair| filter.accepts(pair.after.of(*generation)))
    })?;
    if !pairs
        .iter()
        .any(|pair| filter.accepts(&pair.before.present))
    {
        return None;
    }
    let mut loss = Loss::new(match generation {
        Generation::Present => HarmKind::NoNode,
        Generation::Replacement => HarmKind::NoNodeOnceReplaced,
    });
    for pair in pairs {
        let before = pair.before.of(generation);
        if !filter.accepts(before) {
            continue;
        }
        match before.name {
            Some(_) => loss.nodes_before += 1,
            None => loss.pools_before += 1,
        }
        loss.add_causes(changes_that_exclude(filter, pair, generation));
    }
    (loss.nodes_before + loss.pools_before > 0).then_some(loss)
}

fn changes_that_exclude(
    filter: &NodeFilter,
    pair: &NodePair,
    generation: Generation,
) -> Vec<Change> {
    let is_selected = filter.selects(pair.after.of(generation));
    let mut changes = pair.changes(generation);
    changes.retain(|change| match taint_added_by(change) {
        Some(taint) => filter.is_blocked_by(&taint),
        None => !is_selected && filter.reads_label(change.key.name()),
    });
    changes
}

struct DaemonSet<'a> {
    filter: &'a NodeFilter,
    /// `None` if they are unknown, so that it is taken to run wherever it can.
    pods: Option<&'a DaemonPods>,
}

impl<'a> DaemonSet<'a> {
    fn new(id: &ObjectId, filter: &'a NodeFilter, dependents: &'a Dependents) -> Self {
        static NO_PODS: DaemonPods = DaemonPods::new();
        let if_none_were_read = dependents.has_all_pods.then_some(&NO_PODS);
        Self {
            filter,
            pods: dependents.daemon_pods(id).or(if_none_were_read),
        }
    }

    fn runs_on(&self, node: &NodeInfo) -> bool {
        match (&node.name, self.pods) {
            (None, _) => false,
            (Some(name), Some(pods)) => pods.contains_key(name) && self.filter.selects(node),
            (Some(_), None) => self.filter.accepts(node),
        }
    }

    fn lost_pods(&self, comparison: &Comparison) -> Option<Loss> {
        let mut loss = Loss::new(HarmKind::LosesPods);
        let mut lost = 0;
        for pair in comparison.changed_pairs() {
            let before = &pair.before.present;
            let Some(node) = before.name.as_ref().filter(|_| self.runs_on(before)) else {
                continue;
            };
            let evicting = pair
                .newly_evicting()
                .filter(|taint| self.is_evicted(node, taint));
            let mut causes: Vec<Change> = evicting.map(addition_of).collect();
            if !self.filter.selects(&pair.after.present) {
                let changes = changes_that_exclude(self.filter, pair, Generation::Present);
                causes.extend(changes.into_iter().filter(|change| !change.key.is_taint()));
            }
            if !causes.is_empty() {
                lost += 1;
                loss.add_causes(causes);
                loss.lost_pod = self
                    .pods
                    .and_then(|pods| pods.get(node))
                    .map(|pod| pod.name.clone());
            }
        }
        if lost == 0 {
            return None;
        }
        let pairs = comparison.pairs.iter();
        loss.nodes_before = pairs
            .filter(|pair| self.runs_on(&pair.before.present))
            .count();
        loss.nodes_after = loss.nodes_before - lost;
        Some(loss)
    }

    /// The DaemonSet's controller deletes a pod if the template does not tolerate the taint. The
    /// eviction controller goes by the pod, which may be from an older template.
    fn is_evicted(&self, node: &NodeName, taint: &Taint) -> bool {
        let template = self
            .filter
            .placement()
            .filter(|placement| !placement.is_incomplete);
        let of_template = template.map(|placement| &placement.tolerations[..]);
        let of_pod = self
            .pods
            .and_then(|pods| pods.get(node)?.tolerations.as_deref());
        let mut tolerations = of_template.into_iter().chain(of_pod);
        tolerations.any(|tolerations| !tolerates_indefinitely(tolerations, taint))
    }

    fn kept_off<'id>(&self, id: &'id ObjectId, comparison: &Comparison) -> Option<KeptOff<'id>> {
        let mut kept_off = KeptOff {
            daemon_set: id,
            taints: BTreeSet::new(),
            pools: BTreeSet::new(),
        };
        for pair in comparison.changed_pairs() {
            let after = &pair.after.present;
            if !self.filter.accepts(&pair.before.present) || !self.filter.selects(after) {
                continue;
            }
            for taint in after
                .taints
                .iter()
                .filter(|taint| self.filter.is_blocked_by(taint))
            {
                kept_off.taints.insert(taint.identity());
                kept_off.pools.insert(after.pool.clone());
            }
        }
        (!kept_off.taints.is_empty()).then_some(kept_off)
    }
}

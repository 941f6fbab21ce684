//! Required pod anti-affinity, which works both ways: a pod avoids those that its terms match, and
//! those whose terms match it.
//!
//! Against pods that stay, it rules out nodes. Among pods that move, only the usual form is
//! modelled: replicas that each need a node of their own.

use std::collections::{BTreeSet, HashSet};

use super::landing::Mover;
use super::pod::{AffinityTerm, Namespaces, Pod};
use super::pools::Pools;
use super::term_index::TermIndex;
use crate::analysis::workloads::placement::NodeInfo;
use crate::model::text::Text;
use crate::model::well_known::HOSTNAME_LABEL;

pub struct AntiAffinity<'a> {
    index: TermIndex<'a>,
    terms: Vec<TermUse<'a>>,
}

struct TermUse<'a> {
    term: &'a AffinityTerm,
    /// The topology domains with a pod that stays and has the term.
    holding_domains: HashSet<&'a Text>,
    /// The topology domains with a pod that stays and that the term matches.
    matched_domains: HashSet<&'a Text>,
    /// How many movers have the term, how many it matches, and for how many both are true.
    holders: usize,
    matched: usize,
    both: usize,
}

/// How one term concerns a pod.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Relation {
    pub term: usize,
    holds: bool,
    is_matched: bool,
}

impl<'a> AntiAffinity<'a> {
    pub fn new(pools: &'a Pools<'a>, movers: &[Mover<'a>]) -> Self {
        let mut staying: Vec<(&Pod, &NodeInfo)> = Vec::new();
        for member in &pools.others {
            staying.extend(member.pods.iter().map(|pod| (*pod, &member.info)));
        }
        // Blue's DaemonSet pods are there until the drain has ended.
        for member in &pools.blue {
            let pods = member.pods.iter().filter(|pod| !pod.is_regular());
            staying.extend(pods.map(|pod| (*pod, &member.info)));
        }

        let mut index = TermIndex::default();
        let moving = movers.iter().map(|mover| mover.pod);
        for pod in moving.chain(staying.iter().map(|(pod, _)| *pod)) {
            for term in &pod.spec.anti_affinity {
                index.insert(term);
            }
        }
        let mut terms: Vec<TermUse<'a>> = index.terms().iter().copied().map(TermUse::new).collect();
        for mover in movers {
            for relation in relations(&index, mover.pod) {
                let used = &mut terms[relation.term];
                used.holders += usize::from(relation.holds);
                used.matched += usize::from(relation.is_matched);
                used.both += usize::from(relation.holds && relation.is_matched);
            }
        }
        for (pod, node) in staying {
            for relation in relations(&index, pod) {
                let used = &mut terms[relation.term];
                let domain = node.labels.get(&used.term.topology_key);
                if relation.holds {
                    used.holding_domains.extend(domain);
                }
                if relation.is_matched && used.holders > 0 {
                    used.matched_domains.extend(domain);
                }
            }
        }
        Self { index, terms }
    }

    pub fn relations(&self, pod: &Pod) -> Vec<Relation> {
        relations(&self.index, pod)
    }

    /// Whether a pod that stays keeps a pod with this relation off the node.
    pub fn excludes(&self, relation: Relation, node: &NodeInfo) -> bool {
        let used = &self.terms[relation.term];
        let domain = node.labels.get(&used.term.topology_key);
        used.term.namespaces != Namespaces::Unknown
            && domain.is_some_and(|domain| {
                (relation.holds && used.matched_domains.contains(domain))
                    || (relation.is_matched && used.holding_domains.contains(domain))
            })
    }

    /// Whether no node can take two pods with this relation.
    pub fn is_one_per_node(&self, relation: Relation) -> bool {
        let term = self.terms[relation.term].term;
        relation.holds && relation.is_matched && is_per_node(term)
    }

    pub fn is_modelled(&self, relation: Relation) -> bool {
        let used = &self.terms[relation.term];
        used.term.namespaces != Namespaces::Unknown && (used.is_modelled() || !relation.holds)
    }
}

fn is_per_node(term: &AffinityTerm) -> bool {
    &*term.topology_key == HOSTNAME_LABEL && term.namespaces != Namespaces::Unknown
}

fn relations(index: &TermIndex<'_>, pod: &Pod) -> Vec<Relation> {
    let held = index.held_by(pod);
    let matching = index.matching(pod);
    let terms: BTreeSet<&usize> = held.iter().chain(&matching).collect();
    let relation = |term: &usize| Relation {
        term: *term,
        holds: held.contains(term),
        is_matched: matching.contains(term),
    };
    terms.into_iter().map(relation).collect()
}

impl<'a> TermUse<'a> {
    fn new(term: &'a AffinityTerm) -> Self {
        Self {
            term,
            holding_domains: HashSet::new(),
            matched_domains: HashSet::new(),
            holders: 0,
            matched: 0,
            both: 0,
        }
    }

    /// Whether every conflict that it causes among the movers is modelled.
    fn is_modelled(&self) -> bool {
        let is_among_replicas = self.holders == self.both && self.matched == self.both;
        self.matched == 0 || (is_among_replicas && (is_per_node(self.term) || self.both == 1))
    }
}

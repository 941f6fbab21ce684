//! The cluster's nodes, divided into blue and those that remain, with the nodes that pools have yet
//! to create.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::inputs::Inputs;
use super::node_status::NodeStatus;
use super::pod::Pod;
use crate::analysis::workloads::placement::NodeInfo;
use crate::analysis::workloads::simulate::{self, NEW_NODE};
use crate::model::effect::Effect;
use crate::model::name::{NodeName, PoolName};
use crate::model::node::Node;
use crate::model::node_template::{NodeTemplate, PoolTemplate};
use crate::model::taint::Taint;
use crate::model::text::Text;
use crate::model::well_known::{CORDON_TAINT, HOSTNAME_LABEL, REMOVAL_TAINTS, ZONE_LABEL};

/// A node that exists.
pub struct Member<'a> {
    pub node: &'a Node,
    pub status: &'a NodeStatus,
    pub info: NodeInfo,
    pub pods: Vec<&'a Pod>,
}

impl Member<'_> {
    pub fn is_being_removed(&self) -> bool {
        let mut taints = self.node.taints.iter();
        self.status.is_deleting || taints.any(|taint| REMOVAL_TAINTS.contains(&&*taint.key))
    }

    /// A taint other than the cordon that blocks pods now, and that something is expected to remove.
    pub fn transient_taint(&self) -> Option<&Taint> {
        self.node.taints.iter().find(|taint| {
            taint.effect != Effect::PreferNoSchedule
                && &*taint.key != CORDON_TAINT
                && !self.info.taints.contains(taint)
        })
    }
}

/// A node that a pool could create.
pub struct FutureNode {
    pub pool: PoolName,
    pub info: NodeInfo,
    /// The position in `Pools::others` of a node that it would be like.
    pub model: Option<usize>,
}

pub struct Pools<'a> {
    pub inputs: &'a Inputs<'a>,
    pub blue: Vec<Member<'a>>,
    /// Every other node that is not being removed, green's included.
    pub others: Vec<Member<'a>>,
    pub future: Vec<FutureNode>,
    /// What blue would create. It is set only if blue has no node.
    pub empty_blue: Option<NodeInfo>,
}

impl<'a> Pools<'a> {
    pub fn new(inputs: &'a Inputs<'a>) -> Self {
        let mut pods: HashMap<&NodeName, Vec<&Pod>> = HashMap::new();
        for pod in &inputs.objects.pods {
            if let Some(node) = &pod.node {
                pods.entry(node).or_default().push(pod);
            }
        }
        let members = inputs.nodes.iter().filter_map(|node| {
            let mut info = simulate::node(inputs.planner, node).info;
            // A pod has to match a `once` label as it is now, whatever it may become.
            info.unknown_labels.clear();
            Some(Member {
                node,
                status: inputs.statuses.get(&node.name)?,
                info,
                pods: pods.remove(&node.name).unwrap_or_default(),
            })
        });
        let (blue, mut others): (Vec<_>, Vec<_>) =
            members.partition(|member| member.info.pool.as_ref() == Some(inputs.blue));
        others.retain(|member| !member.is_being_removed());
        let mut pools = Self {
            inputs,
            blue,
            others,
            future: Vec::new(),
            empty_blue: None,
        };
        if pools.blue.is_empty() {
            pools.empty_blue = Some(pools.node_of_empty_blue());
        }
        pools.future = pools.future_nodes();
        pools
    }

    pub fn is_green(&self, node: &NodeInfo) -> bool {
        self.inputs.green.is_some() && node.pool.as_ref() == self.inputs.green
    }

    pub fn green(&self) -> impl Iterator<Item = &Member<'a>> {
        self.others
            .iter()
            .filter(|member| self.is_green(&member.info))
    }

    /// Whether green has no node, and would get none for a pending pod.
    pub fn is_green_missing(&self) -> bool {
        let green = self.inputs.green;
        green.is_some_and(|green| !self.inputs.autoscales(green)) && self.green().next().is_none()
    }

    /// Whether nothing is known of green, so that it is taken to be a copy of blue.
    pub fn is_green_assumed(&self) -> bool {
        let defined = &self.inputs.templates.defined;
        self.is_green_missing()
            && self
                .inputs
                .green
                .is_some_and(|green| !defined.contains_key(green))
    }

    pub fn blue_infos(&self) -> impl Iterator<Item = &NodeInfo> + Clone {
        self.blue
            .iter()
            .map(|member| &member.info)
            .chain(&self.empty_blue)
    }

    /// The nodes that pods can use once blue is gone: `others`, and then `future`.
    pub fn remaining(&self) -> impl Iterator<Item = &NodeInfo> + Clone {
        let existing = self.others.iter().map(|member| &member.info);
        existing.chain(self.future.iter().map(|node| &node.info))
    }

    /// The pods on blue that a drain removes, or waits for.
    pub fn pods_to_evict(&self) -> impl Iterator<Item = &'a Pod> {
        let pods = self
            .blue
            .iter()
            .flat_map(|member| member.pods.iter().copied());
        pods.filter(|pod| pod.is_regular())
    }

    pub fn is_pool_label(&self, key: &Text) -> bool {
        let mut keys = self.inputs.planner.conventions.pool_keys.keys();
        keys.any(|label| label == key)
    }

    fn node_of_empty_blue(&self) -> NodeInfo {
        let Inputs {
            blue,
            planner,
            templates,
            ..
        } = self.inputs;
        if let Some(template) = templates.defined.get(*blue) {
            return simulate::future_node(planner, blue, template).info;
        }
        let keys = planner.conventions.pool_keys.keys();
        let labels = keys
            .map(|key| (key.clone(), blue.as_text().clone()))
            .collect();
        let template = PoolTemplate::from(NodeTemplate {
            labels,
            taints: Vec::new(),
        });
        simulate::future_node(planner, blue, &template).info
    }

    fn future_nodes(&self) -> Vec<FutureNode> {
        let mut future = Vec::new();
        for (pool, template) in &self.inputs.templates.defined {
            let is_missing_green = self.inputs.green == Some(pool) && self.is_green_missing();
            if pool != self.inputs.blue && (self.inputs.autoscales(pool) || is_missing_green) {
                future.extend(self.future_nodes_of(pool, template));
            }
        }
        if let Some(green) = self.inputs.green.filter(|_| self.is_green_assumed()) {
            future.extend(self.blue_infos().map(|blue| FutureNode {
                pool: green.clone(),
                info: self.copy_in_green(blue, green),
                model: None,
            }));
        }
        future
    }

    /// One for each of the pool's zones.
    fn future_nodes_of(&self, pool: &PoolName, template: &PoolTemplate) -> Vec<FutureNode> {
        let mut future = Vec::new();
        let mut add = |info, model| {
            future.push(FutureNode {
                pool: pool.clone(),
                info,
                model,
            })
        };
        let mut zones_with_nodes = HashSet::new();
        let mut any_model = None;
        // Karpenter chooses a machine for each node, so those that exist do not limit the next one.
        if !simulate::is_karpenter_pool(template) {
            for (position, member) in self.others.iter().enumerate() {
                let zone = member.info.labels.get(ZONE_LABEL);
                if member.info.pool.as_ref() == Some(pool) && zones_with_nodes.insert(zone) {
                    add(self.new_node_like(member, pool, template), Some(position));
                    any_model = Some(position);
                }
            }
        }
        let defined = self.defined_node(pool, template);
        let zones = self
            .inputs
            .sizes
            .get(pool)
            .map_or(&[][..], |size| &size.zones);
        for zone in zones
            .iter()
            .filter(|zone| !zones_with_nodes.contains(&Some(*zone)))
        {
            let mut info = defined.clone();
            for key in self.zone_labels() {
                info.labels.put(&key, Some(zone.clone()));
            }
            add(info, any_model);
        }
        if zones.is_empty() && any_model.is_none() {
            add(defined, None);
        }
        future
    }

    /// It gets what the member's platform gave it, but not what a person did.
    fn new_node_like(
        &self,
        member: &Member<'_>,
        pool: &PoolName,
        template: &PoolTemplate,
    ) -> NodeInfo {
        let mut info = self.defined_node(pool, template);
        for (key, value) in renamed(&member.info).labels.iter() {
            if info.is_unknown(key) {
                info.labels.put(key, Some(value.clone()));
            }
        }
        info.unknown_labels.clear();
        info.name = Some(NodeName::new(NEW_NODE));
        info
    }

    fn defined_node(&self, pool: &PoolName, template: &PoolTemplate) -> NodeInfo {
        let mut info = simulate::future_node(self.inputs.planner, pool, template).info;
        // A label that names its node, as a local volume's does, has another value on a new one.
        for member in &self.blue {
            for key in labels_naming(&member.info) {
                info.labels.put(key, Some(NEW_NODE.into()));
            }
        }
        info
    }

    /// The standard label, and those in which CSI drivers repeat it on blue.
    fn zone_labels(&self) -> BTreeSet<Text> {
        let mut keys = BTreeSet::from([ZONE_LABEL.into()]);
        for labels in self.blue.iter().map(|member| &member.info.labels) {
            let zone = labels.get(ZONE_LABEL);
            let repeating = labels
                .iter()
                .filter(|(key, value)| key.ends_with("/zone") && Some(*value) == zone);
            keys.extend(repeating.map(|(key, _)| key.clone()));
        }
        keys
    }

    fn copy_in_green(&self, blue: &NodeInfo, green: &PoolName) -> NodeInfo {
        let mut copy = renamed(blue);
        copy.pool = Some(green.clone());
        for (key, value) in blue.labels.iter() {
            if value == self.inputs.blue.as_text() && self.is_pool_label(key) {
                copy.labels.put(key, Some(green.as_text().clone()));
            }
        }
        copy
    }
}

/// The labels whose value is the node's own name.
fn labels_naming(node: &NodeInfo) -> impl Iterator<Item = &Text> {
    let names = [
        node.name.as_ref().map(NodeName::as_text),
        node.labels.get(HOSTNAME_LABEL),
    ];
    let labels = node.labels.iter();
    labels
        .filter(move |(_, value)| names.contains(&Some(*value)))
        .map(|(key, _)| key)
}

fn renamed(node: &NodeInfo) -> NodeInfo {
    let mut copy = node.clone();
    copy.name = node.name.as_ref().map(|_| NodeName::new(NEW_NODE));
    for key in labels_naming(node) {
        copy.labels.put(key, Some(NEW_NODE.into()));
    }
    copy
}

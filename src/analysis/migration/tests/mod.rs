//! The rules of a migration, on objects in their API form.

mod anti_affinity;
mod budgets;
mod green;
mod phases;
mod room;
mod unchecked;
mod volumes;

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Assessment, Inputs, Objects, assess};
use crate::analysis::at_risk::PoolTemplates;
use crate::model::migration::{Phase, PoolSize};
use crate::model::name::PoolName;
use crate::model::node::Node;
use crate::model::node_template::{NodeTemplate, PoolTemplate};
use crate::plan::{Mode, Planner, UndoTargets};

const POOL: &str = "cloud.google.com/gke-nodepool";
const ZONE: &str = "topology.kubernetes.io/zone";
const HOSTNAME: &str = "kubernetes.io/hostname";
const NONE: [&str; 0] = [];

fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn merged(mut base: Value, patch: Value) -> Value {
    match patch {
        Value::Object(fields) if base.is_object() => {
            for (name, value) in fields {
                base[&name] = merged(base[&name].take(), value);
            }
            base
        }
        other => other,
    }
}

#[derive(Default)]
struct Cluster {
    nodes: Vec<Value>,
    objects: Objects,
    templates: PoolTemplates,
    sizes: BTreeMap<PoolName, PoolSize>,
}

impl Cluster {
    /// Blue and green have one node each.
    fn new() -> Self {
        Self::default()
            .node("blue-1", json!({}))
            .node("green-1", json!({}))
    }

    /// Its name starts with its pool's.
    fn node(mut self, name: &str, patch: Value) -> Self {
        let (pool, _) = name.split_once('-').unwrap();
        let node = json!({
            "metadata": {"name": name, "labels": {POOL: pool, HOSTNAME: name, ZONE: "a"}, "managedFields": []},
            "spec": {},
            "status": {"allocatable": {"cpu": "4", "pods": "10"}, "conditions": [{"type": "Ready", "status": "True"}]},
        });
        self.nodes.retain(|other| other["metadata"]["name"] != name);
        self.nodes.push(merged(node, patch));
        self
    }

    fn cordoned_at(self, time: &str) -> Self {
        let taint = json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": time});
        self.node(
            "blue-1",
            json!({"spec": {"unschedulable": true, "taints": [taint]}}),
        )
    }

    /// Its name starts with its app's.
    fn pod(mut self, name: &str, node: &str, patch: Value) -> Self {
        let (app, _) = name.split_once('-').unwrap();
        let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": app, "controller": true});
        let pod = json!({
            "metadata": {"name": name, "namespace": "shop", "labels": {"app": app}, "ownerReferences": [owner]},
            "spec": {"nodeName": node},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        });
        self.objects.add_pod(parse(merged(pod, patch)));
        self
    }

    fn budget(mut self, mut spec: Value, status: Value) -> Self {
        spec["selector"] = json!({});
        let budget = json!({"metadata": {"name": "all", "namespace": "shop"}, "spec": spec, "status": status});
        self.objects.add_budget(parse(budget));
        self
    }

    /// A claim and a volume of the driver `disk`, which needs this label.
    fn volume(self, name: &str, key: &str, value: &str) -> Self {
        let spec = json!({"csi": {"driver": "disk", "volumeHandle": name}, "nodeAffinity": needing(key, value)});
        self.any_volume(name, json!({"spec": spec}))
    }

    fn any_volume(mut self, name: &str, patch: Value) -> Self {
        self.objects
            .add_volume(parse(merged(json!({"metadata": {"name": name}}), patch)));
        self.objects.add_claim(parse(
            json!({"metadata": {"name": name, "namespace": "shop"}, "spec": {"volumeName": name}}),
        ));
        self
    }

    fn drivers(mut self, node: &str, drivers: Value) -> Self {
        self.objects.add_csi_node(parse(
            json!({"metadata": {"name": node}, "spec": {"drivers": drivers}}),
        ));
        self
    }

    fn autoscaling_green(mut self, zone: &str) -> Self {
        let keys = NodeTemplate {
            labels: [(POOL, "green")].into_iter().collect(),
            taints: Vec::new(),
        };
        self.templates
            .defined
            .insert(PoolName::new("green"), PoolTemplate::from(keys));
        let size = PoolSize {
            autoscales: true,
            max_nodes: None,
            max_per_zone: None,
            zones: vec![zone.into()],
        };
        self.sizes.insert(PoolName::new("green"), size);
        self
    }

    fn assess(mut self) -> Assessment {
        self.objects.has_all_pods = true;
        let nodes: Vec<Node> = self.nodes.iter().cloned().map(parse).collect();
        let names = nodes.iter().map(|node| node.name.clone());
        assess(&Inputs {
            blue: &PoolName::new("blue"),
            green: Some(&PoolName::new("green")),
            planner: &Planner::new(
                Default::default(),
                Default::default(),
                Mode::Reconcile {
                    prune: UndoTargets::None,
                    removes_startup_taint: true,
                },
            ),
            nodes: &nodes,
            statuses: &names.zip(self.nodes.into_iter().map(parse)).collect(),
            drift: &BTreeMap::new(),
            templates: &self.templates,
            sizes: &self.sizes,
            objects: &self.objects,
        })
    }

    fn phase(self) -> Phase {
        self.assess().progress.phase
    }

    fn findings(self) -> Vec<String> {
        let findings = self.assess().findings.into_iter();
        findings
            .map(|finding| format!("{} {}", finding.severity, finding.rule))
            .collect()
    }
}

/// A volume's `nodeAffinity`.
fn needing(key: &str, value: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
    json!({"required": {"nodeSelectorTerms": [term]}})
}

fn owned_by(api_version: &str, kind: &str) -> Value {
    let owner =
        json!({"apiVersion": api_version, "kind": kind, "name": "owner", "controller": true});
    json!({"metadata": {"ownerReferences": [owner]}})
}

fn cpu(amount: &str) -> Value {
    json!({"spec": {"containers": [{"resources": {"requests": {"cpu": amount}}}]}})
}

fn claim(name: &str) -> Value {
    json!({"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}})
}

fn unready() -> Value {
    json!({"status": {"conditions": []}})
}

fn terminating() -> Value {
    json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})
}

//! Random nodes, policies and pods, for comparisons with the real kube-scheduler.

use fastrand::Rng;
use serde_json::{Value, json};
use testbed::{NewNode, POOL_LABEL, node};

/// A group is a few nodes and the pods that select them by a label.
pub const NODES_PER_GROUP: usize = 3;

pub const KEYS: [&str; 3] = ["a", "b", "c"];
pub const VALUES: [&str; 5] = ["1", "5", "010", "x", ""];
pub const EFFECTS: [&str; 3] = ["NoSchedule", "NoExecute", "PreferNoSchedule"];

pub struct Generator(pub Rng);

impl Generator {
    pub fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.0.usize(..choices.len())]
    }

    pub fn one_in(&mut self, n: usize) -> bool {
        self.0.usize(..n) == 0
    }

    fn list_of<T>(&mut self, min: usize, max: usize, make: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.0.usize(min..=max)).map(|_| make(self)).collect()
    }

    pub fn node(&mut self, group: &str, index: usize) -> NewNode {
        let name = format!("{group}-{index}");
        let mut node = node(&name, &name).label("group", group);
        for key in KEYS {
            if !self.one_in(3) {
                node = node.label(key, self.pick(&VALUES));
            }
            if self.one_in(5) {
                node = node.taint(&format!(
                    "{key}={}:{}",
                    self.pick(&VALUES[3..]),
                    self.pick(&EFFECTS)
                ));
            }
        }
        node
    }

    pub fn policy(&mut self, group: &str) -> String {
        format!(
            "pools: [{group}-0], labels: {{a: '{}'}}, absent: {{labels: [b]}}, taints: [{{key: {}, value: x, effect: {}}}]",
            self.pick(&VALUES),
            self.pick(&KEYS),
            self.pick(&EFFECTS),
        )
    }

    fn expression(&mut self) -> Value {
        let operator = self.pick(&["In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
        let values = match operator {
            "In" | "NotIn" => self.list_of(1, 3, |generator| generator.pick(&VALUES)),
            "Gt" | "Lt" => vec![self.pick(&["0", "1", "5", "9", "010", "x"])],
            _ => Vec::new(),
        };
        json!({"key": self.pick(&KEYS), "operator": operator, "values": values})
    }

    fn term(&mut self, group: &str) -> Value {
        let mut term = json!({"matchExpressions": self.list_of(0, 2, Self::expression)});
        if self.one_in(4) {
            let name = format!("{group}-{}", self.0.usize(..=NODES_PER_GROUP));
            let operator = self.pick(&["In", "NotIn"]);
            term["matchFields"] =
                json!([{"key": "metadata.name", "operator": operator, "values": [name]}]);
        }
        term
    }

    fn toleration(&mut self) -> Value {
        let effect = self.pick(&["", "", "NoSchedule", "NoExecute", "PreferNoSchedule"]);
        match self.0.usize(..6) {
            0 => json!({"operator": "Exists", "effect": effect}),
            1 | 2 => json!({"key": self.pick(&KEYS), "operator": "Exists", "effect": effect}),
            _ => {
                json!({"key": self.pick(&KEYS), "value": self.pick(&VALUES[3..]), "effect": effect})
            }
        }
    }

    pub fn pod(&mut self, group: &str, index: usize) -> Value {
        let mut spec = json!({
            "containers": [{"name": "main", "image": "none"}],
            "nodeSelector": {"group": group},
            "tolerations": self.list_of(0, 3, Self::toleration),
        });
        if self.one_in(5) {
            spec["nodeSelector"][self.pick(&KEYS)] = self.pick(&VALUES).into();
        }
        if self.one_in(4) {
            spec["nodeSelector"][POOL_LABEL] = format!("{group}-0").into();
        }
        if !self.one_in(4) {
            let terms =
                json!({"nodeSelectorTerms": self.list_of(1, 2, |generator| generator.term(group))});
            spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
                terms;
        }
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("{group}-{index}")}, "spec": spec})
    }
}

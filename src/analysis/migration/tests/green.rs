//! What green needs in order to stand in for blue.

use serde_json::{Value, json};

use super::{Cluster, HOSTNAME, NONE, POOL, ZONE, claim, cpu, merged};

#[test]
fn a_green_that_does_not_exist_is_a_copy_of_blue_under_another_name() {
    let labels =
        json!({"metadata": {"labels": {"disk": "ssd", "topology.topolvm.io/node": "blue-1"}}});
    let selecting = |key: &str, value: &str| json!({"spec": {"nodeSelector": {key: value}}});
    for (pod, expected) in [
        (cpu("4"), &[][..]),
        (selecting("disk", "ssd"), &[]),
        (claim("zonal"), &[]),
        (selecting(POOL, "blue"), &["error no-node"]),
        (selecting(HOSTNAME, "blue-1"), &["error no-node"]),
        (claim("local"), &["error volume-stranded"]),
        (claim("unknown"), &["error unchecked"]),
    ] {
        let cluster = Cluster::default()
            .node("blue-1", labels.clone())
            .volume("zonal", ZONE, "a")
            .volume("local", "topology.topolvm.io/node", "blue-1");
        assert_eq!(
            cluster.pod("web-0", "blue-1", pod.clone()).findings(),
            expected,
            "{pod}"
        );
    }
}

#[test]
fn an_empty_green_that_autoscales_takes_volumes_only_in_its_zones() {
    for (zone, expected) in [("a", "warning no-room"), ("b", "error volume-stranded")] {
        let cluster = Cluster::default()
            .node("blue-1", json!({}))
            .autoscaling_green(zone);
        let cluster = cluster
            .volume("data", ZONE, "a")
            .pod("db-0", "blue-1", claim("data"));
        assert_eq!(cluster.findings(), [expected]);
    }
}

#[test]
fn green_needs_blues_taints_and_selected_labels_but_not_its_once_keys() {
    let blue = |record: Value| {
        let key = if record["labels"].is_object() {
            json!({"metadata": {"labels": {"team": "ml"}}})
        } else {
            json!({"spec": {"taints": [{"key": "gpu", "value": "on", "effect": "NoSchedule"}]}})
        };
        merged(
            key,
            json!({"metadata": {"annotations": {"poolkeeper.io/managed": record.to_string()}}}),
        )
    };
    let findings = |record: Value, pod: Value| {
        Cluster::new()
            .node("blue-1", blue(record))
            .pod("web-0", "green-1", pod)
            .findings()
    };
    let label = json!({"version": 1, "labels": {"team": {"policy": "gpu", "set": "ml"}}});
    let taint = |once: bool| json!({"version": 1, "taints": {"gpu:NoSchedule": {"policy": "gpu", "once": once, "set": "on"}}});
    let selecting = json!({"spec": {"nodeSelector": {"team": "ml"}}});
    assert_eq!(
        findings(label.clone(), json!({})),
        ["warning green-differs"]
    );
    assert_eq!(findings(label, selecting), ["error green-differs"]);
    assert_eq!(findings(taint(false), json!({})), ["error green-differs"]);
    assert_eq!(findings(taint(true), json!({})), NONE);
}

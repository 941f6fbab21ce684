//! Whether the remaining nodes have room for the pods that move.

use serde_json::json;

use super::{Cluster, cpu, merged, terminating, unready};

#[test]
fn only_nodes_that_take_pods_have_room() {
    let pressure = json!([{"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}]);
    for (other, expected) in [
        (json!({}), &[][..]),
        (json!({"spec": {"unschedulable": true}}), &["error no-room"]),
        (json!({"spec": {"taints": pressure}}), &["error no-room"]),
        (unready(), &["error no-room"]),
        (terminating(), &["error no-room"]),
    ] {
        let cluster = Cluster::new()
            .node("other-1", other.clone())
            .pod("old-0", "green-1", merged(cpu("3"), terminating()))
            .pod("web-0", "blue-1", cpu("2"));
        assert_eq!(cluster.findings(), expected, "{other}");
    }
}

#[test]
fn a_pending_pod_needs_room_unless_no_node_could_ever_hold_it() {
    for (amount, expected) in [("3", &["error no-room"][..]), ("64", &[])] {
        let pending = merged(cpu(amount), json!({"status": {"phase": "Pending"}}));
        let cluster = Cluster::new()
            .pod("web-0", "blue-1", cpu("2"))
            .pod("big-0", "", pending);
        assert_eq!(cluster.findings(), expected, "{amount}");
    }
}

#[test]
fn a_packing_that_depends_on_the_order_is_a_warning() {
    let cluster = Cluster::new()
        .node("green-2", json!({}))
        .pod("big-0", "blue-1", cpu("4"))
        .pod("web-0", "blue-1", cpu("1"))
        .pod("web-1", "blue-1", cpu("1"));
    assert_eq!(cluster.findings(), ["warning no-room"]);
}

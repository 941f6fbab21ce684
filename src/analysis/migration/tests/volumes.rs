//! Volumes that limit where a pod can go, or whose data is lost.

use serde_json::{Value, json};

use super::{Cluster, HOSTNAME, ZONE, claim, needing};

#[test]
fn a_volume_needs_its_driver_and_a_free_attachment() {
    let with_limit = |count: u8| json!([{"name": "disk", "allocatable": {"count": count}}]);
    for (drivers, expected) in [
        (with_limit(2), &[][..]),
        (with_limit(1), &["error no-room"]),
        (Value::Null, &["error volume-stranded"]),
    ] {
        let cluster = Cluster::new()
            .drivers("blue-1", with_limit(2))
            .drivers("green-1", drivers)
            .volume("one", ZONE, "a")
            .volume("two", ZONE, "a")
            .pod("db-0", "blue-1", claim("one"))
            .pod("db-1", "green-1", claim("two"));
        assert_eq!(cluster.findings(), expected);
    }
}

#[test]
fn a_volume_on_the_nodes_own_disk_loses_its_data() {
    let in_use = Cluster::new()
        .any_volume("data", json!({"spec": {"hostPath": {"path": "/data"}}}))
        .pod("db-0", "blue-1", claim("data"));
    assert_eq!(in_use.findings(), ["warning data-loss"]);

    for (node, phase, expected) in [
        ("blue-1", "Released", &["warning data-loss"][..]),
        ("blue-1", "Available", &[]),
        ("green-1", "Released", &[]),
    ] {
        let spec = json!({"local": {"path": "/data"}, "persistentVolumeReclaimPolicy": "Retain", "nodeAffinity": needing(HOSTNAME, node)});
        let cluster =
            Cluster::new().any_volume("data", json!({"spec": spec, "status": {"phase": phase}}));
        assert_eq!(cluster.findings(), expected, "{node} {phase}");
    }
}

#[test]
fn pods_that_must_share_a_node_for_their_volume_give_a_warning() {
    for (mode, other, expected) in [
        ("ReadWriteOnce", claim("data"), &["warning unchecked"][..]),
        ("ReadWriteOnce", json!({}), &[]),
        ("ReadWriteMany", claim("data"), &[]),
    ] {
        let cluster = Cluster::new()
            .any_volume("data", json!({"spec": {"accessModes": [mode]}}))
            .pod("web-0", "blue-1", claim("data"))
            .pod("web-1", "blue-1", other);
        assert_eq!(cluster.findings(), expected, "{mode}");
    }
}

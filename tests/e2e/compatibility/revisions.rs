//! The guard and staged rollouts: what they show, and what they store in statuses and on nodes.
//!
//! `releases/VERSION/revisions/` has the nodes and the policies as the release left them, with one
//! edit held and another at its limit.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use testbed::{Cluster, Daemon, NODES, eventually, node};

use super::daemon::{add_events, add_metrics, add_status};
use super::release::{self, assert_becomes_compatible};
use super::surface::Surface;
use super::upgrade::{ready_condition, restore, status};
use super::{copy_inputs, install_crd, json, online, start};
use crate::harness::POLICIES_PATH;

const REVISIONS: &str = "poolkeeper.io/revisions";
const MACHINE: &str = "poolkeeper.io/machine";
const STAGED_NODES: [&str; 2] = ["staged-1", "staged-2"];

fn cluster_with_workload() -> Cluster {
    let cluster = Cluster::fresh();
    copy_inputs(&cluster.files);
    install_crd(&cluster);
    cluster.kubectl("apply -f staged-workload.yaml");
    cluster
}

fn add_ready_node(cluster: &Cluster, name: &str, pool: &str) {
    cluster.register(node(name, pool));
    cluster.mark_ready(name);
}

fn set_machine(cluster: &Cluster, name: &str, id: &str) {
    let patch = json!({"status": {"nodeInfo": {"systemUUID": id, "machineID": id}}});
    let kubelet = cluster.admin().as_kubelet(name);
    kubelet
        .patch(&format!("{NODES}/{name}/status"), &patch)
        .ok();
}

fn await_reason(cluster: &Cluster, policy: &str, reason: &str) {
    eventually(&format!("policy {policy} is {reason}"), || {
        ready_condition(&status(cluster, policy))["reason"] == reason
    });
}

/// Runs the binary under test until one edit is held and another is at its limit.
fn start_edits(cluster: &Cluster) -> Daemon {
    for name in STAGED_NODES {
        add_ready_node(cluster, name, "staged");
    }
    add_ready_node(cluster, "guarded-1", "guarded");
    add_ready_node(cluster, "named-1", "named");
    set_machine(cluster, "named-1", "first");
    cluster.kubectl("apply -f staged-stable.yaml");
    let daemon = start(online(cluster, "run --guard"));
    for policy in ["staged", "guarded", "named"] {
        await_reason(cluster, policy, "InLine");
        eventually(&format!("policy {policy} has a stable revision"), || {
            status(cluster, policy)["decision"]["stable"].is_object()
        });
    }

    cluster.kubectl("apply -f staged-edit.yaml");
    await_reason(cluster, "guarded", "Blocked");
    await_reason(cluster, "staged", "AtLimit");
    eventually("the nodes have both annotations", || {
        let has = |key: &str| {
            cluster
                .nodes()
                .iter()
                .any(|node| node.annotation(key).is_some())
        };
        has(REVISIONS) && has(MACHINE)
    });
    daemon
}

#[test]
fn holds_and_rollouts_keep_their_status_metrics_events_annotations_and_json() {
    let cluster = cluster_with_workload();
    let daemon = start_edits(&cluster);
    assert_becomes_compatible("revisions", || {
        let mut surface = Surface::default();
        add_metrics(&mut surface, &daemon);
        add_events(&mut surface, &cluster);
        for policy in ["staged", "guarded", "named"] {
            add_status(
                &mut surface,
                &format!("status {policy}"),
                status(&cluster, policy),
            );
        }
        for node in cluster.nodes() {
            for key in [REVISIONS, MACHINE] {
                if let Some(value) = node.annotation(key) {
                    surface.add(&format!("node {}", node.name()), key, value);
                }
            }
        }
        for line in ["drift --guard", "explain staged-1", "explain staged-2"] {
            let outcome = online(&cluster, line).words("-o json").run();
            surface.add(line, "exit code", outcome.code.unwrap());
            json::add(&mut surface, line, &outcome.json());
        }
        surface
    });
    daemon.stop();
}

fn record(into: &Path) {
    let cluster = cluster_with_workload();
    start_edits(&cluster).stop();
    fs::create_dir_all(into).unwrap();
    for (name, collection) in [("nodes.json", NODES), ("policies.json", POLICIES_PATH)] {
        let objects = Value::from(cluster.admin().list(collection));
        fs::write(into.join(name), format!("{objects:#}\n")).unwrap();
    }
}

/// The parts of the decisions that say which revision each node gets.
fn revisions_in_force(cluster: &Cluster) -> Value {
    let staged = status(cluster, "staged")["decision"].take();
    let guarded = status(cluster, "guarded")["decision"].take();
    json!([
        staged["stable"],
        staged["rollout"]["target"],
        staged["rollout"]["position"],
        staged["rollout"]["startedAt"],
        guarded["stable"],
        guarded["heldRevision"],
    ])
}

fn upgrade_from(data: &Path) {
    let cluster = cluster_with_workload();
    restore(&cluster, NODES, &data.join("nodes.json"));
    restore(&cluster, POLICIES_PATH, &data.join("policies.json"));
    let staged_keys = || STAGED_NODES.map(|name| cluster.node(name).keys());
    let keys_before = staged_keys();
    let revisions_before = revisions_in_force(&cluster);
    cluster.set_label("named-1", "driver", None);
    set_machine(&cluster, "named-1", "second");

    let daemon = start(online(&cluster, "run --guard"));
    add_ready_node(&cluster, "guarded-2", "guarded");
    // Only the released status has this value, and only the released annotation the first machine.
    eventually("a new node gets the stable revision", || {
        cluster.node("guarded-2").label("disk") == Some("ssd")
    });
    eventually("a new machine gets the `once` key again", || {
        cluster.node("named-1").label("driver") == Some("pending")
    });
    eventually("the status counts the new node", || {
        status(&cluster, "guarded")["matchedNodes"] == 2
    });
    await_reason(&cluster, "guarded", "Blocked");
    await_reason(&cluster, "staged", "AtLimit");
    daemon.stop();
    assert_eq!(staged_keys(), keys_before);
    assert_eq!(revisions_in_force(&cluster), revisions_before);
}

#[test]
fn an_upgrade_keeps_a_hold_a_rollout_and_the_known_machines() {
    if let Some(release) = release::being_recorded() {
        record(&release.join("revisions"));
    }
    for release in release::all_with("revisions") {
        upgrade_from(&release.join("revisions"));
    }
}

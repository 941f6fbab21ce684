//! Upgrades from each release, with the data that the release wrote to a real API server.
//!
//! `record` made the files in `releases/VERSION/upgrade/`:
//!
//! | file | content |
//! |---|---|
//! | `crd.yaml`, `admission.yaml` | What the release printed. |
//! | `original-keys.json` | Each node's keys before poolkeeper saw it. |
//! | `nodes.json`, `policies.json` | Nodes with records and policies with status, after `run`. |
//! | `undone-keys.json` | Each node's keys after the release's own `release --all`. |
//! | `values.yaml` | A copy of `inputs/values.yaml`, which the release's chart rendered. |

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use testbed::{Cluster, Invocation, NODES, Node, Scratch, eventually, node, programs};

use super::release::{self, assert_compatible};
use super::surface::Surface;
use super::{apply_crd, copy_inputs, directory, install_crd, online, read, start};
use crate::harness::{POLICIES_PATH, STARTUP_TAINT};

/// Undo leaves `once` keys as they are and does not put an `absent` taint back. Only this node
/// has either, so it is the only one that does not return to its original keys.
const NODE_WITH_LASTING_CHANGES: &str = "gpu-2";

fn keys_by_node(cluster: &Cluster) -> Value {
    cluster
        .nodes()
        .iter()
        .map(|node| (node.name().to_owned(), node.keys()))
        .collect()
}

pub(super) fn status(cluster: &Cluster, policy: &str) -> Value {
    cluster
        .admin()
        .get(&format!("{POLICIES_PATH}/{policy}"))
        .ok()["status"]
        .take()
}

pub(super) fn ready_condition(status: &Value) -> Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions
        .find(|condition| condition["type"] == "Ready")
        .cloned()
        .unwrap_or_default()
}

pub(super) fn register_original_nodes(cluster: &Cluster) {
    let zone = "topology.kubernetes.io/zone";
    cluster.register(
        node("gpu-1", "gpu")
            .label(zone, "us-east1-b")
            .label("workload", "cpu")
            .label("legacy-gpu", "true")
            .label("example.com/driver", "installed")
            .annotation("example.com/owner", "an \"earlier\" owner: é\n")
            .annotation("example.com/legacy", "x")
            .taint("dedicated=old:NoSchedule")
            .taint("unrelated:PreferNoSchedule"),
    );
    cluster.register(
        node(NODE_WITH_LASTING_CHANGES, "gpu")
            .taint("old-gpu:NoSchedule")
            .taint(STARTUP_TAINT),
    );
    cluster.register(
        node("web-1", "web")
            .label(zone, "us-east1-c")
            .label("tier", "front"),
    );
    cluster.register(node("web-2", "web").label("example.com/capacity", "reserved"));
    cluster.register(node("other-1", "other"));
}

/// Runs the release against a cluster, and saves what it wrote.
fn record(into: &Path) {
    fs::create_dir_all(into).unwrap();
    let save = |name: &str, text: String| fs::write(into.join(name), text).unwrap();
    let save_json = |name: &str, value: Value| save(name, format!("{value:#}\n"));
    let cluster = Cluster::fresh();
    copy_inputs(&cluster.files);
    save("crd.yaml", install_crd(&cluster));
    register_original_nodes(&cluster);
    save_json("original-keys.json", keys_by_node(&cluster));

    cluster.kubectl("apply -f upgrade-policies.yaml");
    online(&cluster, "apply").run().exits(0);
    // The first leaves orphaned keys, and the others remove `once` keys as their owner would.
    cluster.kubectl("delete nodepoolpolicy retired");
    cluster.kubectl("taint node gpu-1 example.com/driver-missing-");
    cluster.kubectl("annotate node gpu-1 example.com/installed-");
    let daemon = start(online(&cluster, "run"));
    eventually("every policy is ready", || {
        let policies = cluster.admin().list(POLICIES_PATH);
        policies
            .iter()
            .all(|policy| ready_condition(&policy["status"])["status"] == "True")
    });
    daemon.stop();
    save_json("nodes.json", cluster.admin().list(NODES).into());
    save_json("policies.json", cluster.admin().list(POLICIES_PATH).into());
    save(
        "admission.yaml",
        online(&cluster, "admission").run().exits(0).stdout,
    );

    online(&cluster, "release --all").run().exits(0);
    save_json("undone-keys.json", keys_by_node(&cluster));
}

fn read_json(path: &Path) -> Value {
    serde_json::from_str(&read(path)).unwrap()
}

/// Creates the saved objects, and returns them as they were saved.
pub(super) fn restore(cluster: &Cluster, collection: &str, file: &Path) -> Vec<Value> {
    let saved: Vec<Value> = serde_json::from_value(read_json(file)).unwrap();
    for object in &saved {
        let mut new = object.clone();
        new["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("resourceVersion");
        cluster.admin().post(collection, &new).ok();
        let path = format!(
            "{collection}/{}/status",
            object["metadata"]["name"].as_str().unwrap()
        );
        cluster
            .admin()
            .patch(&path, &json!({"status": object["status"]}))
            .ok();
    }
    saved
}

fn register_through_admission(cluster: &Cluster, admission_policy: &Path) {
    cluster.kubectl_apply(&read(admission_policy));
    let new_node = node("gpu-new", "gpu");
    eventually("the admission policy is in force", || {
        let reply = cluster
            .admin()
            .post(&format!("{NODES}?dryRun=All"), &new_node.0);
        Node(reply.body).record().is_some()
    });
    assert_eq!(cluster.register(new_node).label("workload"), Some("gpu"));
}

fn upgrade_from(data: &Path) {
    let cluster = Cluster::fresh();
    apply_crd(&cluster, &read(data.join("crd.yaml")));
    let nodes = restore(&cluster, NODES, &data.join("nodes.json"));
    let policies = restore(&cluster, POLICIES_PATH, &data.join("policies.json"));

    // The binary is upgraded first, so it meets the released CRD.
    let report = online(&cluster, "apply -o json").run().exits(0).json();
    assert_eq!(report["summary"]["matched"], nodes.len());
    assert_eq!(cluster.node_writes(), []);

    let matched_before = status(&cluster, "gpu")["matchedNodes"].as_u64().unwrap();
    let daemon = start(online(&cluster, "run"));
    let has_admission = !programs::skips_mutating_policies();
    if has_admission {
        register_through_admission(&cluster, &data.join("admission.yaml"));
    }
    eventually("the status counts the nodes", || {
        status(&cluster, "gpu")["matchedNodes"] == matched_before + u64::from(has_admission)
    });
    daemon.stop();
    assert_eq!(cluster.node_writes(), []);
    // The time survives only if the new binary has read the released status.
    for policy in &policies {
        let name = policy["metadata"]["name"].as_str().unwrap();
        let before = ready_condition(&policy["status"]);
        let after = ready_condition(&status(&cluster, name));
        for field in ["status", "reason", "lastTransitionTime"] {
            assert_eq!(after[field], before[field], "{field} of policy {name}");
        }
    }

    install_crd(&cluster);
    online(&cluster, "apply").run().exits(0);
    assert_eq!(cluster.node_writes(), []);

    online(&cluster, "release --all").run().exits(0);
    if has_admission {
        let admitted = cluster.node("gpu-new");
        assert_eq!(
            (admitted.label("workload"), admitted.record()),
            (None, None)
        );
        cluster.delete_node("gpu-new");
    }
    let undone = keys_by_node(&cluster);
    assert_eq!(undone, read_json(&data.join("undone-keys.json")));
    for (name, original) in read_json(&data.join("original-keys.json"))
        .as_object()
        .unwrap()
    {
        if name != NODE_WITH_LASTING_CHANGES {
            assert_eq!(undone[name], *original, "{name}");
        }
    }
}

#[test]
fn an_upgrade_writes_no_node_and_release_restores_the_originals() {
    if let Some(release) = release::being_recorded() {
        record(&release.join("upgrade"));
    }
    for release in release::all() {
        upgrade_from(&release.join("upgrade"));
    }
}

/// Adds the objects that a values file gives in each mode, with the selectors that `helm upgrade`
/// cannot change.
fn add_rendered_objects(surface: &mut Surface, helm: &Path, values: &Path) {
    let no_monitoring =
        "monitoring.podMonitor.enabled=false,monitoring.prometheusRule.enabled=false";
    for (mode, overrides) in [
        ("deployment", String::new()),
        ("daemonset", String::new()),
        ("cronjob", no_monitoring.to_owned()),
        (
            "job",
            format!(
                "{no_monitoring},cloud.definitions=,cloud.cluster=,cloud.gke=,cloud.eks=,cloud.aks="
            ),
        ),
    ] {
        let files = Scratch::default();
        let template = Invocation::new(Command::new(helm), &files)
            .words("template poolkeeper --kube-version 1.34.0 --namespace poolkeeper --values")
            .args([values, &programs::root().join("deploy/helm/poolkeeper")])
            .args(["--set", &format!("mode={mode},{overrides}")]);
        let objects: Vec<Value> =
            serde_saphyr::from_multiple(&template.run().exits(0).stdout).unwrap();
        for object in objects {
            let kind = object["kind"].as_str().unwrap();
            // A Job's name changes with its content, because a Job cannot be updated.
            let name = if kind == "Job" {
                "*"
            } else {
                object["metadata"]["name"].as_str().unwrap()
            };
            let subject = format!("{mode}: {kind} {name}");
            surface.add_subject(&subject);
            if matches!(kind, "Deployment" | "DaemonSet") {
                surface.add(&subject, "selector", &object["spec"]["selector"]);
            }
        }
    }
}

#[test]
fn a_released_values_file_still_renders_the_same_objects() {
    let Some(helm) = programs::optional("helm") else {
        return;
    };
    if let Some(release) = release::being_recorded() {
        fs::create_dir_all(release.join("upgrade")).unwrap();
        fs::copy(
            directory().join("inputs/values.yaml"),
            release.join("upgrade/values.yaml"),
        )
        .unwrap();
    }
    let mut surface = Surface::default();
    for release in release::all() {
        add_rendered_objects(&mut surface, &helm, &release.join("upgrade/values.yaml"));
    }
    assert_compatible("chart-objects", &surface);
}

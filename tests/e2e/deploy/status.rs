//! The conditions that deployment tools wait for, and the health that Argo CD derives from them.

use serde_json::{Value, json};
use testbed::{Cluster, PODS, eventually, node};

use super::argo::HealthCheck;
use super::json::{items, string};
use crate::harness::{Harness, POLICIES_PATH, policy};

pub fn read_policy(cluster: &Cluster, name: &str) -> Value {
    cluster.admin().get(&format!("{POLICIES_PATH}/{name}")).ok()
}

/// A policy's conditions in their order, each in the form `Ready=True InLine`.
pub fn conditions(cluster: &Cluster, name: &str) -> Vec<String> {
    let describe = |condition: &Value| {
        let [condition_type, status, reason] =
            ["type", "status", "reason"].map(|field| string(&condition[field]));
        format!("{condition_type}={status} {reason}")
    };
    items(&read_policy(cluster, name)["status"]["conditions"])
        .map(describe)
        .collect()
}

#[track_caller]
pub fn await_conditions(cluster: &Cluster, name: &str, ready: &str, in_sync: &str) {
    let expected = [format!("Ready={ready}"), format!("InSync={in_sync}")];
    eventually(&format!("policy {name} has {expected:?}"), || {
        conditions(cluster, name) == expected
    });
}

/// Waits until the guard holds the policy's current spec, and returns its finding.
#[track_caller]
pub fn await_hold(cluster: &Cluster, name: &str) -> Value {
    let mut hold = None;
    eventually(&format!("the guard holds policy {name}"), || {
        let policy = read_policy(cluster, name);
        let status = &policy["status"];
        hold = items(&status["findings"])
            .find(|finding| finding["code"] == "impact" && finding["severity"] == "error")
            .cloned();
        hold.is_some()
            && status["observedGeneration"] == policy["metadata"]["generation"]
            && status["conditions"][0]["reason"] == "Blocked"
    });
    hold.unwrap()
}

#[track_caller]
pub fn assert_mentions(finding: &Value, text: &str) {
    assert!(string(&finding["message"]).contains(text), "{finding:#}");
}

/// Each policy's name and spec.
const POLICIES: [(&str, &str); 9] = [
    ("plain", "pools: [web], labels: {tier: front}"),
    ("tie-1", "pools: [web], labels: {team: a}"),
    ("tie-2", "pools: [web], labels: {team: b}"),
    (
        "suspended",
        "pools: [web], labels: {late: x}, suspend: true",
    ),
    (
        "held",
        "pools: [web], taints: [{key: a, effect: NoExecute}]",
    ),
    (
        "failed",
        "pools: [web], labels: {a: '{{ labels.missing }}'}",
    ),
    ("invalid", "pools: [web], labels: {b: '{{ poll }}'}"),
    ("paused", "pools: [paused], labels: {tier: back}"),
    ("unmatched", "pools: [none], labels: {tier: back}"),
];

#[test]
fn ready_means_doing_as_told_and_in_sync_means_that_every_node_has_the_keys() {
    let Some(argo) = HealthCheck::find() else {
        return;
    };
    let cluster = Cluster::fresh();
    cluster.install_crd();
    cluster.kubectl_apply(&POLICIES.map(|(name, spec)| policy(name, spec)).concat());
    cluster.register(node("web", "web"));
    cluster.register(node("paused", "paused").annotation("poolkeeper.io/paused", "true"));
    let pod = json!({"metadata": {"name": "app"}, "spec": {"nodeName": "web", "containers": [{"name": "main", "image": "none"}]}});
    cluster.admin().post(PODS, &pod).ok();
    let health = |name| argo.health_of(&read_policy(&cluster, name));
    assert_eq!(health("plain"), "Progressing");
    assert_eq!(
        argo.health_of(&json!({"metadata": {"generation": 1}})),
        "Progressing",
        "with a CRD that has no default"
    );

    let observer = cluster.start("--observe");
    await_conditions(&cluster, "plain", "False Drifted", "False Drifted");
    assert_eq!(health("plain"), "Progressing");
    observer.stop();

    cluster
        .poolkeeper("run --expect-drift")
        .run()
        .exits(2)
        .stderr_has("--observe");
    let observer = cluster.start("--observe --expect-drift");
    for (name, ready, in_sync) in [
        ("plain", "True Observing", "False Drifted"),
        ("held", "True Observing", "False Held"),
        ("unmatched", "True Observing", "True InLine"),
        ("failed", "False Failed", "False Failed"),
        ("invalid", "False Invalid", "False Invalid"),
    ] {
        await_conditions(&cluster, name, ready, in_sync);
    }
    assert_eq!(health("plain"), "Healthy");
    observer.stop();

    let daemon = cluster.start("");
    for (name, ready, in_sync, expected_health) in [
        ("plain", "True InLine", "True InLine", "Healthy"),
        ("tie-1", "True InLine", "True InLine", "Healthy"),
        ("tie-2", "True InLine", "False Conflict", "Healthy"),
        ("suspended", "True Suspended", "False Suspended", "Healthy"),
        ("paused", "True InLine", "False Paused", "Healthy"),
        ("held", "False Held", "False Held", "Progressing"),
        ("failed", "False Failed", "False Failed", "Degraded"),
        ("invalid", "False Invalid", "False Invalid", "Degraded"),
    ] {
        await_conditions(&cluster, name, ready, in_sync);
        assert_eq!(health(name), expected_health, "{name}");
    }

    cluster.register(node("newer", "none").annotation("poolkeeper.io/managed", r#"{"version":2}"#));
    eventually("a node with an unreadable record is not in sync", || {
        conditions(&cluster, "unmatched")[1].starts_with("InSync=False")
    });

    daemon.stop();
    cluster.kubectl_apply(&policy("plain", "pools: [web], labels: {tier: edited}"));
    assert_eq!(health("plain"), "Progressing");
}

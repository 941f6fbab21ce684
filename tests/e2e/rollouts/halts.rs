//! A manual canary, the causes of a halt, and the ways past one.

use serde_json::{Value, json};
use testbed::{Cluster, NODES, PODS, Request, eventually, free_port};

use super::{
    NAME, add_node, await_event, await_halt, await_reason, await_status, await_updated, edit,
    kubelet, names_in_order, status, updated_nodes,
};
use crate::harness::{Harness, policy};

const OWN_RIGHTS: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: base}
rules:
- {apiGroups: [''], resources: [nodes], verbs: [get, list, watch, patch]}
- {apiGroups: [''], resources: [events], verbs: [create]}
- {apiGroups: [poolkeeper.io], resources: [nodepoolpolicies], verbs: [list, watch]}
- {apiGroups: [poolkeeper.io], resources: [nodepoolpolicies/status], verbs: [patch]}
";

fn is_health_check(request: &Request) -> bool {
    request.user == "limited" && request.resource == "daemonsets"
}

/// A long soak keeps the window open however slow the test is, and any edit prompts a check.
fn set_soak(cluster: &Cluster, soak: &str) {
    edit(cluster, json!({"rollout": {"soak": soak}}));
}

fn add_unschedulable_pod(cluster: &Cluster, name: &str, node: &str, cpu: &str) {
    let container =
        json!({"name": "main", "image": "none", "resources": {"requests": {"cpu": cpu}}});
    let spec = json!({"nodeSelector": {"kubernetes.io/hostname": node}, "containers": [container]});
    let pod = json!({"metadata": {"name": name}, "spec": spec});
    cluster.admin().post(PODS, &pod).ok();
    eventually("the scheduler has given up on the pod", || {
        let pod = cluster.admin().get(&format!("{PODS}/{name}")).ok();
        pod["status"]["conditions"][0]["reason"] == "Unschedulable"
    });
}

#[test]
fn a_canary_halts_for_each_cause_and_resumes_by_itself_or_on_approval() {
    let cluster = Cluster::fresh();
    let Some(_scheduler) = cluster.start_scheduler() else {
        return;
    };
    let names = names_in_order(4);
    for name in &names {
        add_node(&cluster, name);
    }
    cluster.install_crd();
    cluster.kubectl_apply(OWN_RIGHTS);
    cluster.kubectl("create clusterrolebinding base --clusterrole=base --user=limited");
    cluster.kubectl_apply(&policy(NAME, "pools: [web], labels: {version: '1'}"));
    let mut daemon = cluster
        .poolkeeper("run")
        .env("KUBECONFIG", &cluster.kubeconfig("limited"))
        .listen_on(free_port())
        .start();
    daemon.await_ready();
    let stable = await_reason(&cluster, "InLine")["revision"].clone();
    assert!(!cluster.requests().iter().any(is_health_check));

    let taints = json!([{"key": "only", "effect": "NoSchedule"}]);
    let rollout = json!({"limit": 1, "soak": "1s"});
    edit(
        &cluster,
        json!({"labels": {"version": "2"}, "taints": taints, "rollout": rollout}),
    );
    missing_permissions_halt_until_they_are_granted(&cluster);
    the_limit_holds_the_rollout_and_is_ready(&cluster, &names, &stable);
    an_unschedulable_pod_halts_until_it_is_gone(&cluster, &names[0]);
    a_failed_node_halts_until_the_revision_is_approved(&cluster, &names);

    for request in cluster.requests() {
        if request.user == "limited" && ["pods", "daemonsets"].contains(&&*request.resource) {
            assert!(request.uri.contains("resourceVersion=0"), "{request:?}");
        }
    }

    daemon.stop();
    a_held_revision_has_an_event(&cluster);
}

fn a_held_revision_has_an_event(cluster: &Cluster) {
    let spec = json!({
        "nodeSelector": {"version": "2"},
        "tolerations": [{"operator": "Exists"}],
        "containers": [{"name": "main", "image": "none"}],
    });
    let pod = json!({"metadata": {"name": "pinned"}, "spec": spec});
    cluster.admin().post(PODS, &pod).ok();
    let _daemon = cluster.start("--guard");
    await_status(cluster, "edits are guarded", |status| {
        status["decision"]["guarded"] == true
    });
    edit(cluster, json!({"labels": {"version": "3"}}));
    let status = await_reason(cluster, "Blocked");
    await_event(
        cluster,
        NAME,
        "Impact",
        status["revision"].as_str().unwrap(),
    );
}

fn missing_permissions_halt_until_they_are_granted(cluster: &Cluster) {
    let findings = await_halt(cluster, "missing permission");
    for resource in ["daemonsets", "pods"] {
        let denial = format!("cannot list resource \"{resource}\"");
        let names_it = |finding: &Value| finding["message"].as_str().unwrap().contains(&denial);
        assert!(findings.iter().any(names_it), "{findings:?}");
    }
    cluster.kubectl("create clusterrole halts --verb=list --resource=pods,daemonsets");
    cluster.kubectl("create clusterrolebinding halts --clusterrole=halts --user=limited");
    await_event(cluster, NAME, "RolloutResumed", "has resumed");
}

fn the_limit_holds_the_rollout_and_is_ready(cluster: &Cluster, names: &[String], stable: &Value) {
    let status = await_reason(cluster, "AtLimit");
    assert_eq!(status["conditions"][0]["status"], "True");
    assert_eq!(status["conditions"][1]["status"], "False");
    assert_eq!(status["updatedNodes"], 1);
    assert_eq!(status["stableRevision"], *stable);
    assert_eq!(updated_nodes(cluster), names[..1]);

    let explain = |node: &str| {
        let outcome = cluster.poolkeeper("explain -o json").args([node]).run();
        outcome.exits(0).json()["policies"][0].take()
    };
    let canary = explain(&names[0]);
    assert_eq!(canary["revision"], status["revision"]);
    assert_eq!(canary["newestRevision"], Value::Null);
    let waiting = explain(&names[1]);
    assert_eq!(waiting["revision"], *stable);
    assert_eq!(waiting["newestRevision"], status["revision"]);
    assert_eq!(waiting["pending"], false);
}

fn an_unschedulable_pod_halts_until_it_is_gone(cluster: &Cluster, canary: &str) {
    add_unschedulable_pod(cluster, "too-large", canary, "100");
    add_unschedulable_pod(cluster, "misdirected", "nowhere", "1");
    add_unschedulable_pod(cluster, "shut-out", canary, "1");
    set_soak(cluster, "1h");
    let findings = await_halt(cluster, "Pod default/shut-out cannot be scheduled");
    assert_eq!(findings.len(), 1, "{findings:?}");
    assert_eq!(findings[0]["nodes"], json!([canary]));

    // The halt outlasts its soak, and a repair that moves the time of the node's last write.
    set_soak(cluster, "1s");
    cluster.set_label(canary, "version", Some("3"));
    cluster.await_node(canary, |node| node.label("version") == Some("2"));
    cluster.await_more_requests(6, is_health_check);
    await_halt(cluster, "Pod default/shut-out cannot be scheduled");

    cluster.admin().delete(&format!("{PODS}/shut-out")).ok();
    await_reason(cluster, "AtLimit");
}

fn a_failed_node_halts_until_the_revision_is_approved(cluster: &Cluster, names: &[String]) {
    edit(cluster, json!({"rollout": {"limit": 3, "soak": "1h"}}));
    await_updated(cluster, &names[..3]);
    cluster.patch_node(&names[2], json!({"spec": {"unschedulable": true}}));
    for name in &names[1..] {
        kubelet::fail_node(cluster.admin(), name);
    }
    set_soak(cluster, "2h");
    let findings = await_halt(cluster, &format!("node {} turned NotReady", names[1]));
    assert_eq!(findings[0]["nodes"], json!([names[1]]));
    let revision = findings[0]["revision"].as_str().unwrap();
    let approval = format!("`approved: {revision}`");
    assert!(findings[0]["fix"].as_str().unwrap().contains(&approval));

    // Neither removing the limit nor approving another revision gets past the halt.
    edit(
        cluster,
        json!({"approved": "r0000000", "rollout": {"limit": null, "soak": "1s"}}),
    );
    cluster.await_more_requests(6, is_health_check);
    await_halt(cluster, "turned NotReady");
    assert_eq!(updated_nodes(cluster), names[..3]);

    edit(cluster, json!({"approved": revision}));
    await_status(cluster, "the policy is in sync", |status| {
        status["conditions"][1]["status"] == "True"
    });
    assert_eq!(status(cluster)["stableRevision"], revision);
    assert_eq!(updated_nodes(cluster), names);
    await_event(cluster, NAME, "RolloutFinished", revision);
}

#[test]
fn a_canary_with_no_room_for_the_rollouts_annotation_says_so_and_the_others_wait() {
    let cluster = Cluster::fresh();
    let names = names_in_order(2);
    for name in &names {
        add_node(&cluster, name);
    }
    cluster.install_crd();
    cluster.kubectl_apply(&policy(NAME, "pools: [web], labels: {version: '1'}"));
    let _daemon = cluster.start("");
    await_reason(&cluster, "InLine");
    let canary = format!("{NODES}/{}", names[0]);
    let annotations = cluster.admin().get(&canary).ok()["metadata"]["annotations"].take();
    let entries = annotations.as_object().unwrap().iter();
    let used: usize = entries
        .map(|(key, value)| key.len() + value.as_str().unwrap().len())
        .sum();
    let set_filler = |value: Value| {
        let patch = json!({"metadata": {"annotations": {"filler": value}}});
        cluster.admin().patch(&canary, &patch).ok();
    };
    set_filler("x".repeat(256 * 1024 - used - "filler".len()).into());

    let rollout = json!({"steps": [1], "soak": "1s"});
    edit(
        &cluster,
        json!({"labels": {"version": "2"}, "rollout": rollout}),
    );
    await_status(&cluster, "it says what the node lacks", |status| {
        let findings = status["findings"].to_string();
        findings.contains("remove a large annotation")
    });
    assert_eq!(updated_nodes(&cluster), [""; 0]);

    set_filler(Value::Null);
    await_updated(&cluster, &names);
}

//! Each mode does its job with the permissions that the chart grants it, and needs all of them.

use serde_json::json;
use testbed::{Cluster, Daemon, eventually, node};

use super::helm::{Helm, await_admission_policies};
use super::pod::Pod;
use super::status::{conditions, read_policy};
use crate::harness::{GPU_SPEC, Harness, POLICIES_PATH, STARTUP_TAINT, has_gpu_keys, policy};

/// This request is made only after a write conflict. The tests of the guarded write provoke those.
const GET_NODES: &str = "get nodes";
/// This request is made only while a `NoExecute` taint is held.
const WATCH_PODS: &str = "watch pods";
/// `run` makes this request only if Karpenter is installed.
const LIST_NODE_POOLS: &str = "list nodepools";
const EVICTING: &str = "pools: [gpu], taints: [{key: only, effect: NoExecute}]";

/// The second policy makes poolkeeper list pods.
fn values(rest: &str) -> String {
    format!("{rest}, policies: {{gpu: {{{GPU_SPEC}}}, evicting: {{{EVICTING}}}}}")
}

fn register_with_startup_taint(cluster: &Cluster, names: &[&str]) {
    for name in names {
        cluster.register(node(name, "gpu").taint(STARTUP_TAINT));
    }
    await_admission_policies(cluster, names[0]);
}

fn is_reconciled(node: &testbed::Node) -> bool {
    has_gpu_keys(node) && node.has_taint("only:NoExecute") && !node.has_taint(STARTUP_TAINT)
}

#[track_caller]
fn await_leadership(pod: &Pod, daemon: &Daemon) {
    eventually("the pod leads", || {
        pod.metrics()
            .lines()
            .any(|line| line == "poolkeeper_leader 1")
    });
    daemon.stderr_has("now the leader");
}

#[test]
fn a_deployment_reconciles_every_node_with_exactly_its_permissions() {
    let Some(helm) = Helm::find() else { return };
    let cluster = helm.install(&values("mode: deployment"));
    register_with_startup_taint(&cluster, &["n1", "n2"]);
    let pods = ["n1", "n2"].map(|node| Pod::of(&cluster, "deployment/poolkeeper", node));
    let leader = pods[0].start();
    await_leadership(&pods[0], &leader);
    let standby = pods[1].start();

    cluster.kubectl("wait --for=condition=Ready nodepoolpolicies --all --timeout=60s");
    assert!(cluster.nodes().iter().all(is_reconciled));
    pods[0]
        .permissions
        .assert_all_used_except(&[GET_NODES, WATCH_PODS, LIST_NODE_POOLS]);
    assert!(pods[0].permissions.grants(WATCH_PODS));

    leader.stop();
    await_leadership(&pods[1], &standby);
    cluster.register(node("n3", "gpu").taint(STARTUP_TAINT));
    cluster.await_node("n3", is_reconciled);
    pods[1].permissions.assert_none_denied();
}

#[test]
fn an_observing_deployment_reports_drift_and_cannot_write() {
    let Some(helm) = Helm::find() else { return };
    let cluster = helm.install(&values("deployment: {observe: true}"));
    cluster.register(node("n1", "gpu"));
    let pod = Pod::of(&cluster, "deployment/poolkeeper-observer", "n1");
    let _running = pod.start();

    cluster
        .kubectl("wait --for=jsonpath={.status.driftedNodes}=1 nodepoolpolicy/gpu --timeout=60s");
    pod.permissions.assert_none_denied();
    assert_eq!(pod.client().patch("/api/v1/nodes/n1", &json!({})).code, 403);
}

#[test]
fn agents_reconcile_their_own_nodes_and_the_observer_reports_with_exactly_their_permissions() {
    let Some(helm) = Helm::find() else { return };
    let cluster = helm.install(&values("mode: daemonset"));
    register_with_startup_taint(&cluster, &["n1", "n2"]);
    cluster.kubectl_apply(&policy("idle", "pools: [none]"));
    let observer = Pod::of(&cluster, "deployment/poolkeeper-observer", "n1");
    let agents = ["n1", "n2"].map(|node| Pod::of(&cluster, "daemonset/poolkeeper-agent", node));
    let _running = [observer.start(), agents[0].start()];

    cluster.await_node("n1", is_reconciled);
    eventually("the observer sees one of two nodes drifted", || {
        let status = read_policy(&cluster, "gpu")["status"].take();
        status["matchedNodes"] == 2 && status["driftedNodes"] == 1
    });
    assert!(cluster.node("n2").has_taint(STARTUP_TAINT));
    assert_eq!(
        conditions(&cluster, "gpu"),
        ["Ready=False Drifted", "InSync=False Drifted"]
    );

    let _second = agents[1].start();
    cluster.kubectl("wait --for=condition=Ready nodepoolpolicies --all --timeout=60s");
    assert!(is_reconciled(&cluster.node("n2")));
    agents[0]
        .permissions
        .assert_all_used_except(&[GET_NODES, WATCH_PODS]);
    assert!(agents[0].permissions.grants(WATCH_PODS));
    observer
        .permissions
        .assert_all_used_except(&[WATCH_PODS, LIST_NODE_POOLS]);
    assert!(observer.permissions.grants(WATCH_PODS));
    assert!(observer.permissions.grants(LIST_NODE_POOLS));
}

#[test]
fn a_job_applies_once_with_exactly_its_permissions() {
    let Some(helm) = Helm::find() else { return };
    let cluster = helm.install(&values("mode: job, prune: true"));
    register_with_startup_taint(&cluster, &["n1"]);
    let pod = Pod::of(&cluster, "job", "n1");
    pod.invocation()
        .run()
        .exits(0)
        .stdout_has("1 of 1 node changed");
    assert!(is_reconciled(&cluster.node("n1")));
    pod.permissions.assert_all_used_except(&[GET_NODES]);

    // With no policies in its values, the Job reads the cluster's NodePoolPolicy resources.
    helm.upgrade(&cluster, "mode: job, prune: true");
    cluster.kubectl_apply(&policy(
        "other",
        "pools: [gpu], taints: [{key: other, effect: NoExecute}]",
    ));
    let pod = Pod::of(&cluster, "job", "n1");
    pod.invocation().run().exits(0);
    assert_eq!(cluster.node("n1").taints(), ["other:NoExecute"]);
    pod.permissions.assert_all_used_except(&[GET_NODES]);
}

#[test]
fn a_cronjob_reports_drift_with_exactly_its_read_only_permissions() {
    let Some(helm) = Helm::find() else { return };
    let cluster = helm.install(&values("mode: cronjob, report: {output: json}"));
    cluster.register(node("n1", "gpu").label("karpenter.sh/nodepool", "gpu"));
    let pod = Pod::of(&cluster, "cronjob/poolkeeper-drift", "n1");

    assert_eq!(
        pod.invocation().run().exits(1).json()["summary"]["drifted"],
        1
    );
    pod.permissions.assert_all_used_except(&[]);
    assert_eq!(pod.client().patch("/api/v1/nodes/n1", &json!({})).code, 403);
    assert!(
        cluster.admin().list(POLICIES_PATH).is_empty(),
        "another release would enforce them"
    );
}

#[test]
fn the_pool_label_startup_taint_and_prune_values_reach_an_agent() {
    let Some(helm) = Helm::find() else { return };
    let cluster = helm.install(&values(
        "mode: daemonset, poolLabel: example.com/pool, poolAnnotation: example.com/group, gateTaint: example.com/gate, prune: true,
         extraEnv: [{name: POOLKEEPER_PRUNE_DELAY, value: 100ms}]",
    ));
    cluster.register(
        node("n1", "web")
            .label("example.com/pool", "gpu")
            .taint("example.com/gate:NoSchedule"),
    );
    let agent = Pod::of(&cluster, "daemonset/poolkeeper-agent", "n1");
    let _running = agent.start();
    cluster.await_node("n1", |node| is_reconciled(node) && node.taints().len() == 2);

    // The node moves from one custom key to the other, and stays in its pool.
    let pool_keys = json!({"labels": {"example.com/pool": null, "workload": null}, "annotations": {"example.com/group": "gpu"}});
    cluster.patch_node("n1", json!({"metadata": pool_keys}));
    cluster.await_node("n1", is_reconciled);

    cluster.kubectl("delete nodepoolpolicy gpu");
    cluster.await_node("n1", |node| node.taints() == ["only:NoExecute"]);
    agent
        .permissions
        .assert_all_used_except(&[GET_NODES, WATCH_PODS]);
}

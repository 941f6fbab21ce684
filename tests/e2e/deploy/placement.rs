//! Scheduling and eviction of poolkeeper's own pods, with the real scheduler and controllers.

use serde_json::{Value, json};
use testbed::{Cluster, NewNode, eventually, node};

use super::controllers::Controllers;
use super::helm::Helm;
use super::json::string;
use super::pod::{PODS, create, template};
use crate::harness::{GPU_SPEC, GPU_TAINT, Harness, STARTUP_TAINT, policy};

const DEPLOYMENT: &str = "deployment/poolkeeper";
const ORDINARY: [&str; 3] = ["web-1", "web-2", "web-3"];

fn add_node(cluster: &Cluster, node: NewNode) {
    let registered = cluster.register(node);
    cluster.mark_ready(registered.name());
}

/// The pods of one component, apart from those that are being deleted.
fn pods(cluster: &Cluster, component: &str) -> Vec<Value> {
    let path = format!("{PODS}?labelSelector=app.kubernetes.io/component={component}");
    let mut pods = cluster.admin().list(&path);
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    pods
}

/// Waits until a component has exactly `count` pods, all started, and returns their nodes in order.
#[track_caller]
fn await_nodes_of(cluster: &Cluster, component: &str, count: usize) -> Vec<String> {
    let mut current = Vec::new();
    eventually(&format!("{count} {component} pod(s) have started"), || {
        current = pods(cluster, component);
        current.len() == count
            && current
                .iter()
                .all(|pod| pod["status"]["phase"] != "Pending")
    });
    let mut nodes: Vec<String> = current
        .iter()
        .map(|pod| string(&pod["spec"]["nodeName"]).to_owned())
        .collect();
    nodes.sort();
    nodes
}

fn delete_replicas(cluster: &Cluster) {
    cluster.kubectl("delete pods -n poolkeeper -l app.kubernetes.io/component=controller");
}

#[track_caller]
fn await_locked_out(cluster: &Cluster) {
    eventually("no replica can be scheduled", || {
        let pods = pods(cluster, "controller");
        let is_unschedulable =
            |pod: &Value| pod["status"]["conditions"][0]["reason"] == "Unschedulable";
        pods.len() == 2 && pods.iter().all(is_unschedulable)
    });
}

#[track_caller]
fn assert_ordinary(nodes: &[String]) {
    assert!(
        nodes.iter().all(|node| ORDINARY.contains(&node.as_str())),
        "{nodes:?}"
    );
}

/// The ordinary nodes are nearly full, so by free capacity the scheduler would choose any other.
fn add_busy_ordinary_nodes_and_idle_special_ones(cluster: &Cluster) {
    for name in ORDINARY {
        add_node(cluster, node(name, "web"));
        let container = json!({"name": "main", "image": "none", "resources": {"requests": {"cpu": "7", "memory": "28Gi"}}});
        let pod = json!({"metadata": {"name": name}, "spec": {"nodeName": name, "containers": [container]}});
        cluster.admin().post(testbed::PODS, &pod).ok();
    }
    for special in [
        node("by-pool", "gpu").taint(GPU_TAINT),
        node("by-pattern", "batch-a")
            .label("tier", "batch")
            .taint("batch:NoSchedule"),
        node("by-selector", "other")
            .label("team", "db")
            .taint("db:NoSchedule"),
        node("gpu", "other").label("cloud.google.com/gke-accelerator", "nvidia-l4"),
        node("tainted", "other").taint("nvidia.com/gpu=present:NoSchedule"),
        node("fargate", "other").label("eks.amazonaws.com/compute-type", "fargate"),
        node("virtual-kubelet", "other").label("type", "virtual-kubelet"),
        node("virtual-oke", "other"),
    ] {
        add_node(cluster, special);
    }
    cluster.set_label(
        "virtual-oke",
        "node-role.kubernetes.io/virtual-node",
        Some(""),
    );
}

fn assert_replica_leaves_dead_node(cluster: &Cluster, dead: &str) {
    let mut replica = template(cluster, DEPLOYMENT);
    // The default of a minute is too long to wait. The test only needs this toleration to apply.
    replica["spec"]["tolerations"][0]["tolerationSeconds"] = 1.into();
    replica["spec"]["nodeName"] = dead.into();
    let replica = create(cluster, &replica);
    cluster.kubectl(&format!(
        "taint node {dead} node.kubernetes.io/unreachable:NoExecute"
    ));
    eventually("the replica leaves the dead node", || {
        !cluster
            .admin()
            .is_ok(&format!("{PODS}/{}", string(&replica["metadata"]["name"])))
    });
    cluster.kubectl(&format!(
        "taint node {dead} node.kubernetes.io/unreachable-"
    ));
}

#[test]
fn pods_prefer_ordinary_nodes_and_leave_a_drained_or_dead_one_and_agents_skip_virtual_nodes() {
    let Some(helm) = Helm::find() else { return };
    let policies = format!(
        "policies: {{
           gpu: {{{GPU_SPEC}}},
           batch: {{pools: ['batch-*'], labels: {{tier: batch, pool: '{{{{ pool }}}}'}}, taints: [{{key: batch, effect: NoSchedule}}]}},
           db: {{selector: {{matchExpressions: [{{key: team, operator: In, values: [db]}}]}}, taints: [{{key: db, effect: NoSchedule}}]}}}}"
    );
    let cluster = helm.install(&policies);
    cluster.kubectl("label namespace poolkeeper pod-security.kubernetes.io/enforce=restricted");
    add_busy_ordinary_nodes_and_idle_special_ones(&cluster);
    let Some(_controllers) = Controllers::start(&cluster) else {
        return;
    };
    let first = await_nodes_of(&cluster, "controller", 2);
    assert_ordinary(&first);
    assert_ne!(first[0], first[1]);

    let drained = &first[0];
    cluster.kubectl(&format!(
        "drain {drained} --pod-selector=app.kubernetes.io/name=poolkeeper --timeout=60s"
    ));
    let after_drain = await_nodes_of(&cluster, "controller", 2);
    assert_ordinary(&after_drain);
    assert!(!after_drain.contains(drained), "{after_drain:?}");
    cluster.kubectl(&format!("uncordon {drained}"));

    let reason = "this controller manager evicts only while its node controller runs";
    if !testbed::programs::skips_before(34, reason) {
        assert_replica_leaves_dead_node(&cluster, &after_drain[0]);
    }

    helm.upgrade(&cluster, &format!("mode: job, {policies}"));
    assert_ordinary(&await_nodes_of(&cluster, "apply", 1));

    let agents = "mode: daemonset, daemonset: {hostNetwork: false";
    helm.upgrade(&cluster, &format!("{agents}}}"));
    cluster.kubectl("rollout status daemonset/poolkeeper-agent -n poolkeeper --timeout=60s");
    assert_eq!(
        await_nodes_of(&cluster, "agent", 8),
        [
            "by-pattern",
            "by-pool",
            "by-selector",
            "gpu",
            "tainted",
            "web-1",
            "web-2",
            "web-3"
        ]
    );

    // A user's own terms narrow the agents' nodes, and do not bring the virtual ones back.
    let term = |pool| json!({"matchExpressions": [{"key": testbed::POOL_LABEL, "operator": "In", "values": [pool]}]});
    let required = json!({"nodeSelectorTerms": [term("gpu"), term("other")]});
    let affinity =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
    helm.upgrade(
        &cluster,
        &format!("{agents}, maxUnavailable: 100%, affinity: {affinity}}}"),
    );
    cluster.kubectl("rollout status daemonset/poolkeeper-agent -n poolkeeper --timeout=60s");
    assert_eq!(
        await_nodes_of(&cluster, "agent", 4),
        ["by-pool", "by-selector", "gpu", "tainted"]
    );
}

#[test]
fn pods_start_when_every_node_has_the_charts_taints_and_release_ends_a_lockout_by_others() {
    let Some(helm) = Helm::find() else { return };
    let policies = "policies: {all: {
        selector: {},
        allowEviction: true,
        taints: [{key: a, effect: NoSchedule}, {key: b, value: '{{ pool }}', effect: NoExecute}],
        once: {taints: [{key: c, effect: NoSchedule}]},
        absent: {taints: [{key: old}]}}}";
    let cluster = helm.install(policies);
    for name in ["n1", "n2"] {
        add_node(
            &cluster,
            node(name, "gpu")
                .taint(STARTUP_TAINT)
                .taint("old:NoSchedule"),
        );
    }
    let Some(_controllers) = Controllers::start(&cluster) else {
        return;
    };
    assert_eq!(await_nodes_of(&cluster, "controller", 2), ["n1", "n2"]);

    cluster.poolkeeper("apply").run().exits(0);
    assert!(
        cluster
            .nodes()
            .iter()
            .all(|node| node.taints() == ["a:NoSchedule", "b=gpu:NoExecute", "c:NoSchedule"])
    );
    delete_replicas(&cluster);
    await_nodes_of(&cluster, "controller", 2);

    let other = policy(
        "other",
        "selector: {}, taints: [{key: other, effect: NoSchedule}]",
    );
    let lock_out = || {
        cluster.kubectl_apply(&other);
        cluster.poolkeeper("apply").run().exits(0);
        delete_replicas(&cluster);
        await_locked_out(&cluster);
    };
    lock_out();
    cluster.kubectl("delete nodepoolpolicy other");
    cluster.poolkeeper("release other").run().exits(0);
    await_nodes_of(&cluster, "controller", 2);

    lock_out();
    let values = format!("extraTolerations: [{{key: other, operator: Exists}}], {policies}");
    helm.upgrade(&cluster, &values);
    cluster.kubectl(&format!(
        "rollout status {DEPLOYMENT} -n poolkeeper --timeout=60s"
    ));

    for (mode, component) in [("daemonset", "observer"), ("job", "apply")] {
        helm.upgrade(&cluster, &format!("mode: {mode}, {values}"));
        await_nodes_of(&cluster, component, 1);
    }
    helm.upgrade(&cluster, &format!("mode: cronjob, {values}"));
    cluster.kubectl("create job now --from=cronjob/poolkeeper-drift -n poolkeeper");
    await_nodes_of(&cluster, "drift", 1);
}

//! Staged rollouts and holds as Helm, Argo CD and Prometheus see them.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use testbed::{Cluster, eventually, node};

use super::argo::HealthCheck;
use super::controllers::Controllers;
use super::helm::{Helm, await_admission_policies};
use super::pod::Pod;
use super::status::{assert_mentions, await_conditions, await_hold, conditions, read_policy};
use super::workloads::{await_running_pods, workload};
use crate::harness::policy;

const REVISIONS: &str = "poolkeeper.io/revisions";

#[test]
fn helm_wait_passes_at_a_limit_that_agents_obey_and_fails_on_a_hold() {
    let Some(helm) = Helm::find() else { return };
    let values = |spec: &str| {
        format!(
            "mode: daemonset, guard: true, rollouts: true, policies: {{web: {{pools: [web], {spec}}}}}"
        )
    };
    let cluster = helm.install(&values("labels: {tier: old}"));
    let Some(_controllers) = Controllers::start(&cluster) else {
        return;
    };
    let upgrade = |timeout: &str, spec: &str| {
        let arguments = format!("upgrade --wait --timeout={timeout} poolkeeper");
        helm.on_cluster(&cluster, &arguments, &values(spec)).run()
    };
    let names = ["n1", "n2", "n3"];
    for name in names {
        cluster.register(node(name, "web"));
        cluster.mark_ready(name);
    }
    await_admission_policies(&cluster, "n1");
    let observer = Pod::of(&cluster, "deployment/poolkeeper-observer", "n1");
    let agents = names.map(|name| Pod::agent_on(&cluster, name));
    let _observer = observer.start();
    let _agents = agents.each_ref().map(Pod::start);
    await_conditions(&cluster, "web", "True InLine", "True InLine");
    let updated_nodes = || {
        let mut nodes = cluster.nodes();
        nodes.retain(|node| node.label("tier") == Some("new"));
        nodes
    };

    upgrade("50s", "labels: {tier: new}, rollout: {limit: 1, soak: 2s}").exits(0);
    assert_eq!(
        conditions(&cluster, "web"),
        ["Ready=True AtLimit", "InSync=False AtLimit"]
    );
    cluster.kubectl("wait --for=jsonpath={.status.updatedNodes}=1 npp/web --timeout=60s");
    let canaries = updated_nodes();
    assert_eq!(canaries.len(), 1);
    let revision = read_policy(&cluster, "web")["status"]["revision"].take();
    let stamp = format!("web={}", revision.as_str().unwrap());
    assert_eq!(canaries[0].annotation(REVISIONS), Some(&*stamp));

    let without_limit = "labels: {tier: new}, rollout: {steps: [2], soak: 2s}";
    upgrade("50s", without_limit).exits(0);
    await_conditions(&cluster, "web", "True InLine", "True InLine");
    assert_eq!(updated_nodes().len(), 3);

    cluster.kubectl_apply(&workload("Deployment", "shop", "nodeSelector: {tier: new}"));
    await_running_pods(&cluster, "shop", 1);
    upgrade("8s", "labels: {tier: typo}")
        .exits(1)
        .stderr_has("NodePoolPolicy");
    assert_mentions(&await_hold(&cluster, "web"), "kube-system/shop");
    assert_eq!(updated_nodes().len(), 3);
    observer.permissions.assert_none_denied();
    agents[0].permissions.assert_none_denied();
}

/// Creates a policy for each state of a revision, named after that state, and waits until all have
/// got there. The cluster's poolkeeper must have the guard on.
pub fn create_policies_in_every_state(cluster: &Cluster) {
    let policies = [
        ("blocked", "absent: {labels: [disk]}"),
        ("rolling-out", "labels: {a: b}, rollout: {steps: [1]}"),
        ("at-limit", "labels: {a: b}, rollout: {limit: 0}"),
        ("halted", "labels: {a: b}, rollout: {steps: [1], soak: 20s}"),
        ("pending", "labels: {a: b}, rollout: {}, suspend: true"),
    ];
    cluster.kubectl_apply(&workload(
        "Deployment",
        "db",
        "nodeSelector: {disk: blocked}",
    ));
    for (pool, _) in policies {
        for name in [format!("{pool}-1"), format!("{pool}-2")] {
            cluster.register(node(&name, pool).label("disk", pool));
            cluster.mark_ready(&name);
        }
    }
    let documents = policies.map(|(name, spec)| policy(name, &format!("pools: [{name}], {spec}")));
    cluster.kubectl_apply(&documents.concat());

    cluster.kubectl("wait --for=jsonpath={.status.updatedNodes}=1 npp/halted --timeout=60s");
    let canary = ["halted-1", "halted-2"]
        .into_iter()
        .find(|name| cluster.node(name).label("a").is_some())
        .unwrap();
    let now = Timestamp::now().to_string();
    let not_ready = json!({"type": "Ready", "status": "False", "lastTransitionTime": now});
    let path = format!("/api/v1/nodes/{canary}/status");
    let patch = json!({"status": {"conditions": [not_ready]}});
    cluster.admin().as_kubelet(canary).patch(&path, &patch).ok();

    await_conditions(cluster, "blocked", "False Blocked", "False Blocked");
    await_conditions(
        cluster,
        "rolling-out",
        "True RollingOut",
        "False RollingOut",
    );
    await_conditions(cluster, "at-limit", "True AtLimit", "False AtLimit");
    await_conditions(cluster, "halted", "False Halted", "False Halted");
}

#[test]
fn argo_cd_and_the_metrics_show_every_state_of_a_revision() {
    let (Some(helm), Some(argo)) = (Helm::find(), HealthCheck::find()) else {
        return;
    };
    let cluster = helm.install("guard: true, rollouts: true");
    let pod = Pod::of(&cluster, "deployment/poolkeeper", "n1");
    let _running = pod.start();
    create_policies_in_every_state(&cluster);
    pod.permissions.assert_none_denied();

    for (name, expected) in [
        ("blocked", "Degraded"),
        ("rolling-out", "Healthy"),
        ("at-limit", "Healthy"),
        ("halted", "Degraded"),
    ] {
        let health = argo.health_of(&read_policy(&cluster, name));
        assert_eq!(health, expected, "{name}");
    }
    // A real status has this reason only for a moment.
    let mut pending = read_policy(&cluster, "blocked");
    pending["status"]["conditions"][0]["reason"] = "Pending".into();
    assert_eq!(argo.health_of(&pending), "Progressing");

    for state in ["blocked", "rolling-out", "at-limit", "halted", "pending"] {
        let series =
            format!(r#"poolkeeper_policy_revision_state{{policy="{state}",state="{state}"}} 1"#);
        eventually(&format!("the metrics have {series}"), || {
            pod.metrics().lines().any(|line| line == series)
        });
    }
}

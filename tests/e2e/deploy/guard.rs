//! The guard as the chart installs it, against two edits that would each take a cluster down.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::{Cluster, Daemon, Node, eventually, holds_for, node};

use super::controllers::Controllers;
use super::helm::{Helm, await_admission_policies};
use super::json::{items, string};
use super::pod::Pod;
use super::status::{assert_mentions, await_conditions, await_hold, conditions, read_policy};
use super::workloads::{await_running_pods, workload};
use crate::harness::{Harness, STARTUP_TAINT, policy};

const BASE: &str = "selector: {}, labels: {team: platform}";
const TAINTING_BASE: &str =
    "selector: {}, labels: {team: platform}, taints: [{key: oops, effect: NoSchedule}]";
const STORAGE: &str = "pools: [web], labels: {example.com/csi: enabled}";
const STORAGE_WITHOUT_LABEL: &str = "pools: [web], absent: {labels: [example.com/csi]}";
const CSI_LABEL: &str = "example.com/csi";
const CSI_SELECTOR: &str = "nodeSelector: {example.com/csi: enabled}";
/// Long enough for a process that was not waiting to have written a node.
const QUIET_PERIOD: Duration = Duration::from_secs(1);

fn join(cluster: &Cluster, name: &str) {
    cluster.register(node(name, "web").taint(STARTUP_TAINT));
    cluster.mark_ready(name);
}

/// This includes having lost the startup taint.
fn has_stable_revisions(node: &Node) -> bool {
    node.label("team") == Some("platform")
        && node.label(CSI_LABEL) == Some("enabled")
        && node.taints().is_empty()
}

/// The nodes that poolkeeper has tried to write since the edits were made, in order.
fn written_nodes(cluster: &Cluster) -> Vec<String> {
    let mut names: Vec<String> = cluster
        .node_writes()
        .into_iter()
        .map(|write| write.name)
        .collect();
    names.dedup();
    names
}

fn install(mode: &str) -> Option<(Cluster, Controllers)> {
    let cluster = Helm::find()?.install(&format!("mode: {mode}, guard: true"));
    let controllers = Controllers::start(&cluster)?;
    join(&cluster, "n1");
    join(&cluster, "n2");
    await_admission_policies(&cluster, "n1");
    cluster.kubectl_apply(&(policy("base", BASE) + &policy("storage", STORAGE)));
    Some((cluster, controllers))
}

fn start_workloads(cluster: &Cluster) {
    cluster.kubectl("wait --for=condition=InSync nodepoolpolicies --all --timeout=60s");
    assert!(cluster.nodes().iter().all(has_stable_revisions));
    cluster.kubectl_apply(&workload("Deployment", "coredns", ""));
    cluster.kubectl_apply(&workload("DaemonSet", "csi-node", CSI_SELECTOR));
    await_running_pods(cluster, "coredns", 1);
    await_running_pods(cluster, "csi-node", 2);
}

fn both_outages_are_held(cluster: &Cluster) {
    cluster.forget_requests();
    cluster.kubectl_apply(&policy("base", TAINTING_BASE));
    cluster.kubectl_apply(&policy("storage", STORAGE_WITHOUT_LABEL));
    assert_mentions(&await_hold(cluster, "base"), "kube-system/coredns");
    assert_mentions(&await_hold(cluster, "storage"), "kube-system/csi-node");
    assert_eq!(
        conditions(cluster, "base"),
        ["Ready=False Blocked", "InSync=False Blocked"]
    );

    cluster.kubectl("scale deployment coredns -n kube-system --replicas=2");
    await_running_pods(cluster, "coredns", 2);
    await_running_pods(cluster, "csi-node", 2);
    assert_eq!(cluster.node_writes(), []);
}

/// `n3` and `n4` are the nodes that have joined during the hold.
fn only_a_fix_or_the_right_approval_ends_a_hold(cluster: &Cluster) {
    let approve = |revision: &Value| {
        let spec = format!("{TAINTING_BASE}, approved: {revision}");
        cluster.kubectl_apply(&policy("base", &spec));
    };
    let other_revision = await_hold(cluster, "storage")["revision"].take();
    approve(&other_revision);
    let hold = await_hold(cluster, "base");
    let revision = &hold["revision"];
    assert!(string(&hold["fix"]).contains(&format!("approved: {}", string(revision))));
    await_running_pods(cluster, "csi-node", 4);
    assert_eq!(written_nodes(cluster), ["n3", "n4"]);

    cluster.kubectl_apply(&workload("DaemonSet", "csi-node", ""));
    await_conditions(cluster, "storage", "True InLine", "True InLine");
    for node in cluster.nodes() {
        assert_eq!(node.label(CSI_LABEL), None);
        assert_eq!(node.taints(), [""; 0]);
    }

    approve(revision);
    await_conditions(cluster, "base", "True InLine", "True InLine");
    for node in cluster.nodes() {
        assert_eq!(node.taints(), ["oops:NoSchedule"]);
    }
    assert_eq!(
        read_policy(cluster, "base")["status"]["stableRevision"],
        *revision
    );
}

fn kill(daemon: Daemon) {
    daemon.signal("KILL");
    daemon.finish();
}

#[test]
fn a_deployment_holds_both_outages_and_serves_new_nodes_across_a_crash_of_its_leader() {
    let Some((cluster, _controllers)) = install("deployment") else {
        return;
    };
    let pods = ["n1", "n2"].map(|node| Pod::of(&cluster, "deployment/poolkeeper", node));
    let leader = pods[0].start();
    start_workloads(&cluster);
    let _standby = pods[1].start();
    both_outages_are_held(&cluster);

    join(&cluster, "n3");
    cluster.await_node("n3", has_stable_revisions);
    kill(leader);
    join(&cluster, "n4");
    cluster.await_node("n4", has_stable_revisions);

    only_a_fix_or_the_right_approval_ends_a_hold(&cluster);
    pods[1].permissions.assert_none_denied();
}

#[test]
fn agents_obey_the_observer_about_both_outages_and_serve_new_nodes_while_it_is_down() {
    let Some((cluster, _controllers)) = install("daemonset") else {
        return;
    };
    let agent = Pod::agent_on(&cluster, "n1");
    let _first_agents = [agent.start(), Pod::agent_on(&cluster, "n2").start()];
    holds_for(QUIET_PERIOD, "agents wait for the first status", || {
        cluster.node_writes().is_empty()
    });
    let observer = Pod::of(&cluster, "deployment/poolkeeper-observer", "n1");
    let running = observer.start();
    start_workloads(&cluster);
    both_outages_are_held(&cluster);

    join(&cluster, "n3");
    let _third_agent = Pod::agent_on(&cluster, "n3").start();
    cluster.await_node("n3", has_stable_revisions);
    kill(running);
    join(&cluster, "n4");
    let _fourth_agent = Pod::agent_on(&cluster, "n4").start();
    cluster.await_node("n4", has_stable_revisions);

    let _restarted = observer.start();
    only_a_fix_or_the_right_approval_ends_a_hold(&cluster);
    observer.permissions.assert_none_denied();
    agent.permissions.assert_none_denied();
    assert!(!agent.permissions.grants("list deployments"));
}

/// The group, kind and plural of each custom resource that the guard reads.
const CUSTOM_RESOURCES: [(&str, &str, &str); 10] = [
    ("crd.projectcalico.org", "BGPPeer", "bgppeers"),
    ("crd.projectcalico.org", "IPPool", "ippools"),
    (
        "cilium.io",
        "CiliumEgressGatewayPolicy",
        "ciliumegressgatewaypolicies",
    ),
    (
        "cilium.io",
        "CiliumBGPPeeringPolicy",
        "ciliumbgppeeringpolicies",
    ),
    (
        "cilium.io",
        "CiliumBGPClusterConfig",
        "ciliumbgpclusterconfigs",
    ),
    (
        "cilium.io",
        "CiliumL2AnnouncementPolicy",
        "ciliuml2announcementpolicies",
    ),
    ("metallb.io", "L2Advertisement", "l2advertisements"),
    ("metallb.io", "BGPAdvertisement", "bgpadvertisements"),
    ("metallb.io", "BGPPeer", "bgppeers"),
    ("karpenter.sh", "NodePool", "nodepools"),
];

/// The guard skips a kind that the cluster does not serve, which would leave its permission untested.
fn serve_custom_resources(cluster: &Cluster) {
    for (group, kind, plural) in CUSTOM_RESOURCES {
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        let crd = json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": {
            "group": group,
            "scope": "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        }});
        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        cluster.admin().post(path, &crd).ok();
    }
    for (group, _, plural) in CUSTOM_RESOURCES {
        eventually(&format!("{plural}.{group} is served"), || {
            let discovery = cluster.admin().get(&format!("/apis/{group}/v1")).body;
            items(&discovery["resources"]).any(|resource| resource["name"] == plural)
        });
    }
}

#[test]
fn a_job_holds_an_outage_and_a_cronjob_reports_it_with_exactly_their_permissions() {
    let Some(helm) = Helm::find() else { return };
    let values = |mode: &str, spec: &str| {
        format!(
            "mode: {mode}, guard: true, rollouts: true, prune: true, report: {{output: json}},
             policies: {{storage: {{{spec}}}}}"
        )
    };
    let cluster = helm.install(&values("job", STORAGE));
    serve_custom_resources(&cluster);
    for name in ["n1", "n2"] {
        cluster.register(node(name, "web").label("karpenter.sh/nodepool", "web"));
        cluster.mark_ready(name);
    }
    Pod::of(&cluster, "job", "n1").invocation().run().exits(0);
    cluster.kubectl_apply(&workload("Deployment", "db", CSI_SELECTOR));

    for (mode, workload, may_be_unused) in [
        ("cronjob", "cronjob/poolkeeper-drift", &[][..]),
        ("job", "job", &["get nodes", "patch nodes"]),
    ] {
        helm.upgrade(&cluster, &values(mode, STORAGE_WITHOUT_LABEL));
        cluster.forget_requests();
        let pod = Pod::of(&cluster, workload, "n1");
        let hold = pod.invocation().run().exits(1).finding("impact");
        assert_mentions(&hold, "kube-system/db");
        assert_eq!(cluster.node_writes(), []);
        pod.permissions.assert_all_used_except(may_be_unused);
    }

    let canary = format!("{STORAGE_WITHOUT_LABEL}, rollout: {{limit: 1}}");
    helm.upgrade(&cluster, &values("job", &canary));
    cluster.kubectl_apply(&workload("Deployment", "db", ""));
    let pod = Pod::of(&cluster, "job", "n1");
    pod.invocation().run().exits(0);
    assert_eq!(written_nodes(&cluster).len(), 1);
    pod.permissions.assert_none_denied();
}

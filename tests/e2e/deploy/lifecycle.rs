//! Install, upgrade, a change of mode, and uninstall.

use testbed::{Cluster, eventually, node};

use super::helm::{Helm, MODES, with_gpu};
use super::pod::Pod;
use crate::harness::{GPU_TAINT, Harness, has_finding, has_gpu_keys};

/// Every object of the release, by kind and name.
fn installed(cluster: &Cluster) -> String {
    let kinds =
        "deploy,ds,job,cronjob,pdb,cm,sa,pc,npp,role,rolebinding,clusterrole,clusterrolebinding";
    let admission_kinds = "validatingadmissionpolicy,validatingadmissionpolicybinding";
    let names = cluster.kubectl(&format!(
        "get {kinds},{admission_kinds} -A -l app.kubernetes.io/name=poolkeeper -o name"
    ));
    // With Kubernetes 1.30, an empty list of an admission kind is printed as an object.
    let lines = names.split_inclusive('\n');
    lines.filter(|line| !line.contains("/<unknown>")).collect()
}

#[test]
fn an_upgrade_changes_nodes_and_an_uninstall_leaves_them_until_they_are_released() {
    let Some(helm) = Helm::find() else { return };
    let pruning = "prune: true, extraEnv: [{name: POOLKEEPER_PRUNE_DELAY, value: 1ms}]";
    let cluster = helm.install(&with_gpu(pruning));
    let initial_keys = cluster
        .register(node("n1", "gpu").label("workload", "cpu"))
        .keys();
    let pod = Pod::of(&cluster, "deployment/poolkeeper", "n1");
    let running = pod.start();
    cluster.await_node("n1", has_gpu_keys);

    helm.upgrade(
        &cluster,
        &format!("{pruning}, policies: {{gpu: {{pools: [gpu], labels: {{workload: ml}}}}}}"),
    );
    cluster.await_node("n1", |node| {
        node.label("workload") == Some("ml") && !node.has_taint(GPU_TAINT)
    });
    let managed_keys = cluster.node("n1").keys();

    // The worst case: the policies are deleted while the pod is still running, with a prune delay
    // of only 1 ms.
    cluster.kubectl("delete nodepoolpolicies --all");
    eventually("the keys are orphans", || {
        has_finding(&pod.metrics(), "orphan")
    });
    helm.uninstall(&cluster);
    running.stop().stderr_has("orphan");
    assert_eq!(installed(&cluster), "");
    assert_eq!(cluster.node("n1").keys(), managed_keys);

    cluster.poolkeeper("release --all").run().exits(0);
    assert_eq!(cluster.node("n1").keys(), initial_keys);
}

#[test]
fn every_mode_installs_with_nothing_else_set_and_can_be_upgraded_to_the_next() {
    let Some(helm) = Helm::find() else { return };
    let cluster = helm.install("");
    for mode in MODES.iter().cycle().skip(1).take(MODES.len()) {
        helm.upgrade(&cluster, &format!("mode: {mode}"));
        let objects = installed(&cluster);
        let has = |kind: &str| {
            objects
                .lines()
                .any(|line| line.starts_with(&format!("{kind}.")))
        };
        let expected =
            MODES.map(|kind| kind == *mode || (kind, *mode) == ("deployment", "daemonset"));
        assert_eq!(MODES.map(has), expected, "as a {mode}:\n{objects}");
        assert_eq!(has("poddisruptionbudget"), *mode == "deployment");
    }
}

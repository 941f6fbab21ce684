//! What an edit to the policies would do, found before the edit is merged.

use testbed::{Cluster, node};

use super::{
    Fixture, GPU_TOLERATION, assert_no_findings, assert_one_finding, codes_and_objects, deployment,
    labelled_controller, pod,
};
use crate::at_risk::{Written, run_fix};
use crate::harness::{Harness, policy};

fn daemon_set(pod_fields: &str) -> String {
    labelled_controller("DaemonSet", "agent", pod_fields)
}

#[test]
fn dropping_an_imported_label_or_deleting_its_policy_fails_before_the_merge() {
    let cluster = Cluster::shared();
    cluster.register(node("a-1", "a"));
    cluster.register(node("b-1", "b").label("storage", "on"));
    cluster.register(node("c-1", "c"));
    cluster.kubectl("label node a-1 storage=on");
    let other = policy("c", "pools: [c], labels: {storage: 'on'}");
    let imported = cluster.poolkeeper("import").run().exits(0).stdout;
    cluster.files.write("main.yaml", imported.clone() + &other);
    cluster.poolkeeper("apply -f main.yaml").run().exits(0);
    cluster
        .files
        .write("app.yaml", daemon_set("nodeSelector: {storage: 'on'}"));
    let run = |command: &str, flags: &str| {
        let arguments = format!("{command} {flags} --fail-on warning --allow orphan -o json");
        cluster.poolkeeper(&arguments).run()
    };
    let check = |flags: &str| run("check --workloads app.yaml", flags);
    assert_no_findings(check("-f main.yaml"));
    run("drift", "-f main.yaml").exits(0);

    for (edited, flags, pool) in [
        (policy("a", "pools: [a]") + &other, "", "a"),
        (other.clone(), "", "a"),
        (other.clone(), "--prune", "a"),
        (imported, "", "c"),
    ] {
        cluster.files.write("branch.yaml", &edited);
        let at_risk = run("drift -f branch.yaml", flags)
            .exits(1)
            .finding("at-risk");
        assert_eq!(at_risk["pool"], pool, "{edited}");
        let fragile = check("-f branch.yaml").exits(1).finding("fragile-label");
        assert_eq!(fragile["pool"], pool, "{edited}");
        assert_eq!(fragile["fix"], at_risk["fix"]);

        let fix = at_risk["fix"].as_str().unwrap().split('`').nth(1).unwrap();
        let fixed = cluster
            .poolkeeper(fix.strip_prefix("poolkeeper ").unwrap())
            .run()
            .exits(0);
        cluster.files.write("fixed.yaml", fixed.stdout);
        assert_no_findings(check("-f branch.yaml -f fixed.yaml"));
    }

    // Without any policies, nothing shows that one was deleted.
    assert!(run("drift", "").findings("at-risk").is_empty());
}

#[test]
fn the_fix_for_a_fragile_label_on_one_node_clears_it() {
    let labelled = node("web-1", "web")
        .registered()
        .label_by("kubectl-label", "disk", "ssd");
    let fixture = Fixture::with_nodes([labelled, node("web-2", "web").registered()]);
    let outcome = fixture.check(&deployment("db", "nodeSelector: {disk: ssd}"));
    let finding = assert_one_finding(&outcome, "fragile-label", &["--per-node"]);
    fixture
        .files
        .write("imported.yaml", run_fix(&fixture.files, &finding));
    assert_no_findings(fixture.run("-f policy.yaml -f imported.yaml --workloads app.yaml"));
}

#[test]
fn a_policys_label_is_fragile_if_the_policy_selects_a_label_that_was_set_by_hand() {
    let labelled = node("web-1", "web")
        .registered()
        .label_by("kubectl-label", "disk", "ssd");
    let fixture = Fixture::with_nodes([labelled])
        .with_policy("selector: {matchLabels: {disk: ssd}}, labels: {tier: fast}");
    let outcome = fixture.check(&deployment("db", "nodeSelector: {tier: fast}"));
    assert_one_finding(
        &outcome,
        "fragile-label",
        &["reads label disk", "--node-labels"],
    );
}

#[test]
fn a_pending_change_that_takes_a_pool_from_a_daemon_sets_manifest_is_a_warning() {
    let fixture = Fixture::web_and_gpu();
    let outcome = fixture.check(&daemon_set("")).exits(0);
    let finding = assert_one_finding(&outcome, "displaced", &["dedicated=gpu:NoSchedule"]);
    assert_eq!(finding["pool"], "gpu");
    assert_eq!(finding["object"], "DaemonSet default/agent");
    assert_no_findings(fixture.check(&daemon_set(GPU_TOLERATION)));
    assert_no_findings(fixture.check(&daemon_set("nodeSelector: {cores: '8'}")));

    let nodes = ["web", "gpu"].map(|pool| node(pool, pool).label("agent", "yes"));
    let fixture = Fixture::with_nodes(nodes).with_policy("pools: [gpu], absent: {labels: [agent]}");
    let outcome = fixture.check(&daemon_set("nodeSelector: {agent: 'yes'}"));
    assert_one_finding(&outcome, "displaced", &["label agent"]);
}

#[test]
fn a_running_pod_whose_node_loses_a_selected_label_fails_at_the_kubelets_next_restart() {
    let nodes = ["web", "gpu"].map(|pool| node(pool, pool).label("disk", "ssd"));
    let fixture = Fixture::with_nodes(nodes).with_policy("pools: [gpu], absent: {labels: [disk]}");
    let running = pod(
        "name: db, uid: u1",
        "nodeName: gpu, nodeSelector: {disk: ssd}",
    );
    assert_one_finding(
        &fixture.check(&running),
        "displaced",
        &["kubelet fails these pods at its next restart"],
    );
}

#[test]
fn a_dump_with_no_pods_warns_of_a_pending_no_execute_taint() {
    let fixture =
        Fixture::web_and_gpu().with_policy("pools: [gpu], taints: [{key: k, effect: NoExecute}]");
    assert_one_finding(
        &fixture.check(&deployment("a", "")),
        "displaced",
        &["a dump shows no pods"],
    );
    let running = pod("name: p", "nodeName: gpu-1") + "status: {phase: Running}\n";
    assert_one_finding(
        &fixture.check(&running),
        "displaced",
        &["would evict running pods", "default/p"],
    );
    let owner =
        "ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: d, controller: true}]";
    let daemon = running.replace("name: p", &format!("name: p, {owner}"));
    assert_one_finding(
        &fixture.check(&daemon),
        "displaced",
        &["will evict these DaemonSet pods", "cordoned"],
    );
}

#[test]
fn a_pod_that_can_land_on_another_operating_system_is_a_warning() {
    let windows = || node("win-1", "win").label("kubernetes.io/os", "windows");
    let open = Fixture::with_nodes([node("web-1", "web"), windows()]);
    let tainted = Fixture::with_nodes([
        node("web-1", "web"),
        windows().taint("os=windows:NoSchedule"),
    ]);
    for (fixture, fields, wrong_pool) in [
        (&open, "", Some("win")),
        (&open, "os: {name: linux}", Some("win")),
        (&open, "os: {name: windows}", Some("web")),
        (&open, "nodeSelector: {kubernetes.io/os: linux}", None),
        (&open, "nodeSelector: {kubernetes.io/os: windows}", None),
        (
            &open,
            "nodeSelector: {cloud.google.com/gke-nodepool: win}",
            None,
        ),
        (&open, "runtimeClassName: windows", None),
        (&tainted, "", None),
        (&tainted, "tolerations: [{operator: Exists}]", Some("win")),
        (&tainted, "tolerations: [{key: os, value: windows}]", None),
    ] {
        let outcome = fixture.check(&deployment("a", fields)).exits(0);
        let findings = outcome.findings("wrong-os");
        let pools: Vec<_> = findings
            .iter()
            .map(|finding| finding["pool"].as_str())
            .collect();
        assert_eq!(pools, Vec::from_iter(wrong_pool.map(Some)), "{fields}");
    }
}

#[test]
fn a_workload_at_zero_replicas_with_no_node_is_only_a_warning() {
    let fixture = Fixture::web_and_gpu();
    let active = deployment("a", "nodeSelector: {team: gone}");
    let idle = active.replace("spec:\n  selector", "spec:\n  replicas: 0\n  selector");
    fixture.check(&active).exits(1);
    let finding = assert_one_finding(
        &fixture.check(&idle).exits(0),
        "no-node",
        &["scaled to zero"],
    );
    assert_eq!(finding["severity"], "warning");
}

#[test]
fn a_taint_on_one_node_does_not_dedicate_its_pool() {
    let findings = |key: &str, tainted: usize, size: usize| {
        let mut nodes = vec![node("web-1", "web")];
        for index in 0..size {
            let member = node(&format!("db-{index}"), "db");
            nodes.push(if index < tainted {
                member.taint(&format!("{key}:NoSchedule"))
            } else {
                member
            });
        }
        let tolerates = deployment(
            "a",
            &format!("tolerations: [{{key: {key}, operator: Exists}}]"),
        );
        codes_and_objects(&Fixture::with_nodes(nodes).check(&tolerates)).len()
    };
    assert_eq!(findings("maintenance", 1, 1), 0);
    assert_eq!(findings("bad-disk", 1, 3), 0);
    assert_eq!(findings("dedicated", 1, 1), 1);
    assert_eq!(findings("dedicated", 2, 3), 1);
}

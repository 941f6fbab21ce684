//! `apply`, `drift` and `release` against a cluster.

use std::collections::BTreeSet;

use serde_json::json;
use testbed::{Cluster, POOL_LABEL, node};

use crate::harness::{GPU_SPEC, GPU_TAINT, Harness, has_gpu_keys, node_dump, offline, policy};

#[test]
fn drift_shows_what_apply_then_does_in_one_write_per_node() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    cluster.register(node("n1", "gpu").label("workload", "cpu"));
    cluster.register(node("n2", "web"));

    let drift = cluster
        .poolkeeper("drift -f policies -o json")
        .run()
        .exits(1)
        .json();
    let changes = json!([
        {"kind": "label", "action": "change", "key": "workload", "from": "cpu", "to": "gpu", "policy": "gpu"},
        {"kind": "taint", "action": "add", "key": "dedicated", "effect": "NoSchedule", "to": "gpu", "policy": "gpu"},
    ]);
    let summary = json!({"nodes": 2, "matched": 1, "drifted": 1, "failed": 0});
    let revision = json!({"name": "gpu", "revision": "r2bac605", "state": "stable", "stableRevision": "r2bac605"});
    let changed = json!({"name": "n1", "pool": "gpu", "changes": changes});
    assert_eq!(
        drift,
        json!({"summary": summary, "policies": [revision], "nodes": [changed], "findings": []})
    );
    assert_eq!(cluster.node_writes(), []);

    let applied = cluster
        .poolkeeper("apply -f policies -o json")
        .run()
        .exits(0)
        .json();
    assert_eq!(applied, drift);
    assert!(has_gpu_keys(&cluster.node("n1")));
    cluster
        .poolkeeper("apply -f policies")
        .run()
        .exits(0)
        .stdout_has("0 of 2 nodes changed");
    cluster.poolkeeper("drift -f policies").run().exits(0);
    let verbs: Vec<String> = cluster
        .requests()
        .into_iter()
        .map(|request| request.verb)
        .collect();
    assert_eq!(verbs, ["list", "list", "patch", "list", "list"]);
}

#[test]
fn taints_set_by_others_are_preserved_with_their_time_added() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    cluster.register(node("n1", "gpu"));
    let foreign_taints = json!([
        {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"},
        {"key": "ToBeDeletedByClusterAutoscaler", "value": "1700000000", "effect": "NoSchedule"},
        {"key": "dedicated", "value": "theirs", "effect": "NoExecute", "timeAdded": "2024-05-06T07:08:09Z"},
    ]);
    cluster.patch_node("n1", json!({"spec": {"taints": foreign_taints}}));

    cluster.poolkeeper("apply -f policies").run().exits(0);
    let taints = cluster.node("n1").0["spec"]["taints"].clone();
    assert_eq!(
        taints.as_array().unwrap()[..3],
        foreign_taints.as_array().unwrap()[..]
    );
    assert!(has_gpu_keys(&cluster.node("n1")));

    cluster.poolkeeper("release gpu").run().exits(0);
    assert_eq!(cluster.node("n1").0["spec"]["taints"], foreign_taints);
}

#[test]
fn release_restores_the_original_node() {
    let cluster = Cluster::shared();
    let annotations = r#"annotations: {example.com/Owner: 'ml ~ "x"/y'}"#;
    let absent = "absent: {labels: [legacy]}";
    cluster.write_policy("gpu", &format!("{GPU_SPEC}, {annotations}, {absent}"));
    let before = [
        node("n1", "gpu")
            .label("workload", "cpu")
            .label("legacy", "yes")
            .taint("dedicated=old:NoSchedule"),
        node("n2", "gpu"),
    ]
    .map(|node| cluster.register(node).keys());
    cluster.poolkeeper("apply -f policies").run().exits(0);
    assert_eq!(cluster.node("n1").label("legacy"), None);
    assert_eq!(
        cluster.node("n2").annotation("example.com/Owner"),
        Some("ml ~ \"x\"/y")
    );

    cluster
        .poolkeeper("release gpu --dry-run")
        .run()
        .exits(1)
        .stdout_has("2 of 2 nodes would change");
    cluster
        .poolkeeper("release gpo")
        .run()
        .exits(0)
        .stdout_has("no node's record names policy gpo");
    assert!(has_gpu_keys(&cluster.node("n1")));
    cluster.poolkeeper("release --all").run().exits(0);
    assert_eq!(["n1", "n2"].map(|name| cluster.node(name).keys()), before);
}

#[test]
fn a_node_with_no_labels_annotations_or_taints_is_written_and_emptied_again() {
    let cluster = Cluster::shared();
    cluster.write_policy("all", &GPU_SPEC.replace("pools: [gpu]", "selector: {}"));
    cluster
        .admin()
        .post("/api/v1/nodes", &json!({"metadata": {"name": "bare"}}))
        .ok();
    cluster.patch_node("bare", json!({"spec": {"taints": null}}));
    let before = cluster.node("bare").keys();
    cluster.poolkeeper("apply -f policies").run().exits(0);
    assert!(has_gpu_keys(&cluster.node("bare")));
    cluster.poolkeeper("release all").run().exits(0);
    assert_eq!(cluster.node("bare").keys(), before);
    assert_eq!(cluster.node_writes().len(), 2);
}

#[test]
fn a_label_that_no_kubelet_may_set_is_set_and_nodes_still_join() {
    let cluster = Cluster::shared();
    cluster.write_policy(
        "gpu",
        "pools: [gpu], labels: {node-role.kubernetes.io/gpu: ''}",
    );
    let self_labelled = node("n0", "gpu").label("node-role.kubernetes.io/gpu", "");
    let response = cluster
        .admin()
        .as_kubelet("n0")
        .post("/api/v1/nodes", &self_labelled.0);
    assert_eq!(response.code, 403);
    cluster.register(node("n1", "gpu"));
    cluster.poolkeeper("apply -f policies").run().exits(0);
    assert_eq!(
        cluster.node("n1").label("node-role.kubernetes.io/gpu"),
        Some("")
    );
}

#[test]
fn a_label_and_a_taint_dropped_from_a_policy_are_removed_in_one_write() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    let before = cluster.register(node("n1", "gpu")).keys();
    cluster.poolkeeper("apply -f policies").run().exits(0);
    cluster.write_policy("gpu", "pools: [gpu]");
    cluster.forget_requests();
    cluster.poolkeeper("apply -f policies").run().exits(0);
    assert_eq!(cluster.node("n1").keys(), before);
    assert_eq!(cluster.node_writes().len(), 1);
}

#[test]
fn a_node_that_left_its_pool_is_undone_and_a_deleted_policy_only_under_prune() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    cluster.write_policy("web", "pools: [web], labels: {tier: front}");
    for node in [
        node("left", "gpu"),
        node("web", "web"),
        node("by-hand", "other").label("tier", "front"),
    ] {
        cluster.register(node);
    }
    cluster.poolkeeper("apply -f policies").run().exits(0);
    cluster.set_label("left", POOL_LABEL, Some("other"));
    std::fs::remove_file(cluster.files.join("policies/web.yaml")).unwrap();

    let orphan = cluster
        .poolkeeper("apply -f policies -o json")
        .run()
        .exits(0)
        .finding("orphan");
    assert_eq!(orphan["policy"], json!("web"));
    assert_eq!(orphan["nodes"], json!(["web"]));
    let left = cluster.node("left");
    assert_eq!(left.label("workload"), None);
    assert!(left.taints().is_empty());
    assert_eq!(left.record(), None);
    assert_eq!(cluster.node("web").label("tier"), Some("front"));

    cluster
        .poolkeeper("apply -f policies --prune")
        .run()
        .exits(0);
    assert_eq!(cluster.node("web").label("tier"), None);
    assert_eq!(cluster.node("by-hand").label("tier"), Some("front"));
}

#[test]
fn two_policies_that_disagree_about_a_key_give_a_stable_result_and_a_finding() {
    let cluster = Cluster::shared();
    cluster.write_policy("b", "pools: [gpu], labels: {team: b}");
    cluster.write_policy("a", "pools: ['g*'], labels: {team: a}");
    cluster.register(node("n1", "gpu"));
    for _ in 0..2 {
        let conflict = cluster
            .poolkeeper("apply -f policies -o json")
            .run()
            .exits(0)
            .finding("conflict");
        assert_eq!(conflict["policy"], json!("a"));
        assert_eq!(conflict["key"], json!("team"));
    }
    assert_eq!(cluster.node("n1").label("team"), Some("a"));
    assert_eq!(cluster.node_writes().len(), 1);
    cluster
        .poolkeeper("drift -f policies --fail-on warning")
        .run()
        .exits(1);
    cluster
        .poolkeeper("drift -f policies --fail-on warning --allow conflict:web")
        .run()
        .exits(1);
    cluster
        .poolkeeper("drift -f policies --fail-on warning --allow conflict:gpu")
        .run()
        .exits(0);
}

#[test]
fn a_taint_key_may_have_two_effects_but_a_duplicate_taint_prevents_all_writes() {
    let cluster = Cluster::shared();
    cluster.register(node("n1", "gpu"));
    let spec_with_second_effect = |effect: &str| {
        format!(
            "pools: [gpu], taints: [\n  {{key: k, effect: NoSchedule}},\n  {{key: k, effect: {effect}}}]"
        )
    };
    cluster.write_policy("valid", GPU_SPEC);
    cluster.write_policy("two", &spec_with_second_effect("NoSchedule"));
    cluster
        .poolkeeper("apply -f policies")
        .run()
        .exits(2)
        .stderr_has("taint k:NoSchedule is listed twice")
        .stderr_has("policies/two.yaml:8:9");
    assert_eq!(cluster.requests(), []);
    cluster.write_policy("two", &spec_with_second_effect("PreferNoSchedule"));
    cluster.poolkeeper("apply -f policies").run().exits(0);
    assert_eq!(
        cluster.node("n1").taints(),
        [GPU_TAINT, "k:NoSchedule", "k:PreferNoSchedule"]
    );
}

#[test]
fn a_template_result_that_is_too_long_fails_only_that_key_on_that_node() {
    let cluster = Cluster::shared();
    cluster.write_policy(
        "gpu",
        &GPU_SPEC.replace(
            "workload: gpu",
            "workload: gpu, id: '{{ pool }}.{{ name }}'",
        ),
    );
    let long_name = "n".repeat(60);
    for name in ["short", &long_name] {
        cluster.register(node(name, "gpu"));
    }
    let outcome = cluster
        .poolkeeper("apply -f policies -o json")
        .run()
        .exits(1)
        .stdout_has("longer than 63 characters");
    assert_eq!(
        outcome.finding("render-failed")["nodes"],
        json!([long_name])
    );
    assert_eq!(outcome.json()["summary"]["failed"], json!(1));
    assert_eq!(cluster.node("short").label("id"), Some("gpu.short"));
    assert_eq!(cluster.node(&long_name).label("id"), None);
    assert!(cluster.nodes().iter().all(has_gpu_keys));
}

#[test]
fn five_hundred_realistic_nodes_take_exactly_one_write_each() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    for index in 0..500 {
        cluster.register(node(&format!("n{index}"), "gpu").realistic());
    }
    cluster
        .poolkeeper("apply -f policies")
        .run()
        .exits(0)
        .stdout_has("500 of 500 nodes changed");
    let written: BTreeSet<String> = cluster
        .node_writes()
        .into_iter()
        .map(|write| write.name)
        .collect();
    assert_eq!(written.len(), 500);
    assert_eq!(cluster.node_writes().len(), 500);
    assert!(
        cluster
            .requests()
            .iter()
            .all(|request| request.code == 200 && request.verb != "get")
    );
    assert!(cluster.nodes().iter().all(has_gpu_keys));
}

#[test]
fn a_dump_gives_the_same_report_as_the_cluster() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    cluster.register(node("n1", "gpu").label("workload", "cpu"));
    cluster.kubectl("label node n1 team=ml");
    let live = cluster
        .poolkeeper("drift -f policies -o json")
        .run()
        .exits(1)
        .json();
    for format in ["json", "yaml"] {
        let nodes = cluster.kubectl(&format!("get nodes --show-managed-fields -o {format}"));
        let from_dump = offline(&cluster.files, "drift -f policies --nodes - -o json")
            .stdin(nodes)
            .run()
            .exits(1);
        // A suggested command reads a dump too.
        let from_dump = from_dump
            .stdout
            .replace(r#" --nodes \"${NODE_DUMP:?}\"`"#, "`");
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(&from_dump).unwrap(),
            live
        );
    }
}

#[test]
fn the_table_and_markdown_group_nodes_with_the_same_changes() {
    let files = testbed::Scratch::default();
    files.write("my policy.yaml", policy("gpu", GPU_SPEC));
    files.write(
        "nodes.json",
        node_dump([node("n1", "gpu"), node("n2", "gpu"), node("n3", "web")]),
    );
    let drift = |format| {
        offline(&files, "drift --nodes nodes.json -o")
            .args([format, "-f", "my policy.yaml"])
            .run()
            .exits(1)
            .stdout
    };
    let summary =
        "2 of 3 nodes drifted. Run `poolkeeper apply -f 'my policy.yaml'` to sync them.\n";
    let title = "pool gpu · policy gpu · 2 of 2 nodes drifted";
    assert_eq!(
        drift("table"),
        format!(
            "{title}\n  + label  workload=gpu\n  + taint  {GPU_TAINT}\n  on n1, n2\n\n{summary}"
        )
    );
    assert_eq!(
        drift("markdown"),
        format!(
            "### {title}\n\n```diff\n+ label workload=gpu\n+ taint {GPU_TAINT}\n```\n\nOn n1, n2\n\n{summary}"
        )
    );
}

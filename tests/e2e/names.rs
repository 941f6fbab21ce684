//! Policies that match nodes by name.

use serde_json::json;
use testbed::{Cluster, Scratch, eventually, node, programs};

use crate::at_risk::bare_node;
use crate::harness::{Harness, POLICIES_PATH, await_finding, node_dump, offline, policy};

const RELEASED_CRD: &str = "tests/e2e/compatibility/releases/0.1.0/upgrade/crd.yaml";

#[test]
fn explain_and_drift_say_when_a_name_is_what_does_not_match() {
    let files = Scratch::default();
    files.write("nodes.json", node_dump([bare_node("db-1")]));
    files.write("p.yaml", policy("p", "names: ['runner-*'], labels: {a: b}"));
    offline(&files, "explain db-1 -f p.yaml --nodes nodes.json")
        .run()
        .stdout_has("names: [runner-*], but the node is named db-1");
    offline(&files, "drift -f p.yaml --nodes nodes.json")
        .run()
        .stdout_has("no node has one of its names");
}

#[test]
fn names_that_could_match_no_node_or_were_left_empty_are_an_error() {
    for (names, message) in [
        ("[]", "`names` is empty"),
        ("null", "`names` is empty"),
        ("[Rack-1]", "is not a node name"),
        ("['n[12]']", "`*` is the only wildcard"),
    ] {
        offline(&Scratch::default(), "validate -f -")
            .stdin(policy("p", &format!("pools: [a], names: {names}")))
            .run()
            .exits(2)
            .stderr_has(message);
    }
}

#[test]
fn a_policy_with_names_that_has_lost_its_first_lines_is_an_error_and_is_not_skipped() {
    let files = Scratch::default();
    files.write("policies/a.yaml", policy("a", "pools: [a]"));
    let damaged = "metadata: {name: b}\nspec: {names: [db-1], labels: {rack: r1}}\n";
    files.write("policies/b.yaml", damaged);
    offline(&files, "validate -f policies")
        .run()
        .exits(2)
        .stderr_has("b.yaml");
}

#[test]
fn a_pools_future_nodes_match_only_the_names_that_they_could_get() {
    let files = Scratch::default();
    files.write("nodes.json", node_dump([node("n1", "web")]));
    let definition = json!({"name": "gpu", "config": {"machineType": "e2-small"}, "autoscaling": {"enabled": true, "maxNodeCount": 3}});
    files.write("pools.json", json!([definition]).to_string());
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"},
        "spec": {"nodeSelector": {"rack": "r1"}, "containers": []},
    });
    files.write("pod.json", pod.to_string());
    for (name, may_match, covers_pool) in [
        ("*", true, true),
        ("gke-*", true, false),
        ("new-node", false, false),
    ] {
        let spec = format!("pools: [gpu], names: ['{name}'], labels: {{rack: r1}}");
        files.write("p.yaml", policy("p", &spec));
        let run = |command| {
            offline(&files, command)
                .words("-f p.yaml --definitions pools.json -o json")
                .run()
        };
        let check = run("check --nodes nodes.json --workloads pod.json");
        assert_eq!(check.findings("no-node").is_empty(), may_match, "{name}");
        let changes = run("advise").findings("definition-change");
        assert_eq!(!changes.is_empty(), covers_pool, "{name}");
    }
}

#[test]
fn a_mistyped_node_name_suggests_the_node_that_contains_it() {
    let files = Scratch::default();
    let long_name = "gke-prod-gpu-5f1c2a9e-x7k2";
    files.write(
        "nodes.json",
        node_dump([node("db-2", "db"), node(long_name, "gpu")]),
    );
    files.write("p.yaml", policy("p", "pools: [gpu]"));
    for command in ["explain x7k2", "drift --node X7K2"] {
        offline(&files, command)
            .words("-f p.yaml --nodes nodes.json")
            .run()
            .exits(2)
            .stderr_has(long_name);
    }
}

#[test]
fn a_policy_that_loses_its_names_to_an_old_crd_is_invalid_and_never_matches_more_nodes() {
    let cluster = Cluster::fresh();
    cluster.install_crd();
    cluster.register(node("named", "gpu"));
    cluster.register(node("other", "gpu"));
    let create = |name: &str, verb: &str| {
        let spec = format!("pools: [gpu], names: [named], labels: {{{name}: set}}");
        cluster.files.write("p.yaml", policy(name, &spec));
        cluster.kubectl(&format!("{verb} --validate=false -f p.yaml"));
    };
    let read = |name: &str| cluster.admin().get(&format!("{POLICIES_PATH}/{name}")).ok();
    let assert_refused = |count: usize| {
        let outcome = cluster.poolkeeper("apply -o json").run().exits(1);
        assert_eq!(outcome.findings("invalid-policy").len(), count, "{outcome}");
        assert_eq!(cluster.node("other").record(), None);
    };

    create("rolled-back", "create");
    let daemon = cluster.start("--guard");
    eventually("the stable spec has the names", || {
        read("rolled-back")["status"]["decision"]["stable"]["spec"]["names"] == json!(["named"])
    });
    cluster.await_node("named", |node| node.label("rolled-back").is_some());
    daemon.stop();

    let released_crd = std::fs::read_to_string(programs::root().join(RELEASED_CRD)).unwrap();
    cluster.kubectl_apply(&released_crd);
    eventually("the server drops the names", || {
        read("rolled-back")["spec"]["names"].is_null()
    });
    create("applied", "apply");
    assert_refused(2);

    // A status write stores the policy without its names, so a new CRD does not bring them back.
    let daemon = cluster.start("");
    eventually("the status is written", || {
        read("rolled-back")["status"]["conditions"][0]["reason"] == "Invalid"
    });
    cluster.install_crd();
    await_finding(&daemon, "invalid-policy");
    assert_refused(2);

    eventually("the server keeps the names", || {
        create("applied", "apply");
        !read("applied")["spec"]["names"].is_null()
    });
    cluster.await_node("named", |node| node.label("applied").is_some());
    assert_refused(1);
}

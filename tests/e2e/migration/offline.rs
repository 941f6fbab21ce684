//! Dumps, definitions, output formats and bad input, none of which needs a cluster.

use std::process::Command;

use serde_json::{Value, json};
use testbed::{Invocation, NewNode, POOL_LABEL, Scratch, node};

use super::{ZONE, container, phase, with_allocatable};
use crate::harness::{node_dump, offline};

fn cordoned(mut node: NewNode) -> NewNode {
    node.0["spec"]["unschedulable"] = true.into();
    node
}

fn pod(name: &str, mut spec: Value) -> Value {
    spec["nodeName"] = "blue-1".into();
    spec["containers"] = json!([container("main", json!({"cpu": "3"}))]);
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "controller": true});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": "shop", "ownerReferences": [owner]},
        "spec": spec,
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn finished_pod(namespace: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "setup", "namespace": namespace}, "status": {"phase": "Succeeded"}})
}

/// It adds pods in two namespaces, as every cluster has.
fn dumps(nodes: impl IntoIterator<Item = NewNode>, mut objects: Vec<Value>) -> Scratch {
    objects.extend(["kube-system", "shop"].map(finished_pod));
    partial_dumps(nodes, objects)
}

fn partial_dumps(nodes: impl IntoIterator<Item = NewNode>, mut objects: Vec<Value>) -> Scratch {
    let files = Scratch::default();
    files.write("nodes.json", node_dump(nodes));
    objects.push(json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "none", "namespace": "shop"}}));
    files.write(
        "dump.json",
        json!({"apiVersion": "v1", "items": objects, "kind": "List"}).to_string(),
    );
    files
}

fn migration(files: &Scratch, arguments: &str) -> Invocation {
    offline(
        files,
        &format!("migration {arguments} --nodes nodes.json --workloads dump.json"),
    )
}

/// Each pool has a name, and a maximum if it autoscales.
fn define(files: &Scratch, pools: &[(&str, Option<u64>)]) {
    let pools = pools.iter().map(|(name, max)| {
        json!({
            "name": name,
            "selfLink": format!("https://container.googleapis.com/v1/projects/p/locations/r/clusters/c/nodePools/{name}"),
            "locations": ["a"],
            "autoscaling": {"enabled": max.is_some(), "maxNodeCount": max.unwrap_or_default()},
            "config": {"machineType": "n2-standard-8"},
        })
    });
    files.write("pools.json", Value::from_iter(pools).to_string());
}

#[test]
fn a_typo_never_reads_as_safe() {
    let files = dumps(
        [node("blue-1", "blue"), node("green-1", "green")],
        vec![pod("db-0", json!({}))],
    );
    migration(&files, "bleu --to green")
        .run()
        .exits(2)
        .stderr_has("the nearest is \"blue\"")
        .stderr_has("--definitions FILE");
    migration(&files, "blue --to blue")
        .run()
        .exits(2)
        .stderr_has("cannot replace itself");
    migration(&files, "blue --for safe")
        .run()
        .exits(2)
        .stderr_has("safe-to-delete");
    migration(&files, "blue --to grene --for ready-to-drain")
        .run()
        .exits(1)
        .stdout_has("did you mean green?");
    offline(&files, "migration blue --nodes nodes.json")
        .run()
        .exits(2)
        .stderr_has("--workloads");
    offline(&files, "migration blue --wait 1m -f -")
        .run()
        .exits(2)
        .stderr_has("standard input");

    define(&files, &[("blue", None), ("green", None)]);
    for goal in ["no-green", "ready-to-drain", "safe-to-delete"] {
        let arguments = format!("bleu --to green --definitions pools.json --for {goal}");
        migration(&files, &arguments)
            .run()
            .exits(1)
            .stdout_has("did you mean blue?");
    }
}

#[test]
fn a_blue_with_no_node_is_judged_by_its_definition() {
    let files = dumps([node("green-1", "green")], Vec::new());
    for (pools, expected, goal, code) in [
        (&[("blue", Some(3))][..], "draining", "safe-to-delete", 1),
        (&[("blue", None)], "safe-to-delete", "safe-to-delete", 0),
        (&[("green", None)], "done", "safe-to-delete", 1),
        (&[("green", None)], "done", "done", 0),
    ] {
        define(&files, pools);
        let arguments = format!("blue --to green --definitions pools.json --for {goal} -o json");
        assert_eq!(
            phase(&migration(&files, &arguments).run().exits(code)),
            expected
        );
    }
}

#[test]
fn room_counts_green_up_to_its_autoscaling_maximum() {
    let green = with_allocatable(node("green-1", "green").label(ZONE, "a"), "cpu", "4");
    let pods = ["db-0", "db-1", "db-2"].map(|name| pod(name, json!({})));
    let files = dumps(
        [node("blue-1", "blue").label(ZONE, "a"), green],
        pods.into(),
    );
    for (max, code, expected) in [
        (None, 1, &["error"][..]),
        (Some(2), 1, &["error", "warning"]),
        (Some(3), 0, &["warning"]),
    ] {
        define(&files, &[("blue", None), ("green", max)]);
        let arguments = "blue --to green --definitions pools.json --for ready-to-drain -o json";
        let findings = migration(&files, arguments)
            .run()
            .exits(code)
            .findings("no-room");
        let severities: Vec<&Value> = findings
            .iter()
            .map(|finding| &finding["severity"])
            .collect();
        assert_eq!(severities, expected, "{max:?}");
    }
}

#[test]
fn a_dump_without_pods_does_not_make_blue_look_empty() {
    let blue = cordoned(node("blue-1", "blue"));
    let files = partial_dumps([blue, node("green-1", "green")], Vec::new());
    let outcome = migration(&files, "blue --allow unchecked -o json")
        .run()
        .exits(1);
    assert_eq!(phase(&outcome), "draining");
    assert_eq!(outcome.finding("unchecked")["severity"], "error");

    files.write(
        "dump.json",
        r#"{"apiVersion": "v1", "items": [{"kind": "Pod""#,
    );
    migration(&files, "blue")
        .run()
        .exits(2)
        .stderr_has("dump.json");
}

#[test]
fn the_next_command_drains_only_without_errors_and_deletes_only_data_that_was_named() {
    let nodes = || [node("blue-1", "blue"), node("green-1", "green")];
    let next = |spec: Value| {
        let files = dumps(nodes(), vec![pod("db-0", spec)]);
        let report = migration(&files, "blue --to green -o json")
            .run()
            .exits(1)
            .json();
        assert!(
            report["migration"]["wayBack"]
                .to_string()
                .contains("uncordon")
        );
        report["migration"]["next"].to_string()
    };
    let plain = next(json!({}));
    assert!(plain.contains(&format!("{POOL_LABEL}=blue")), "{plain}");
    assert!(!plain.contains("--delete-emptydir-data"), "{plain}");
    assert!(
        next(json!({"volumes": [{"name": "cache", "emptyDir": {}}]}))
            .contains("--delete-emptydir-data")
    );
    assert!(!next(json!({"nodeSelector": {POOL_LABEL: "blue"}})).contains("kubectl"));
}

#[test]
fn pools_in_annotations_are_drained_by_node_name() {
    let annotated = |name: &str, pool: &str| node(name, "").annotation("example.com/pool", pool);
    let files = dumps(
        [annotated("blue-1", "blue"), annotated("green-1", "green")],
        vec![pod("db-0", json!({}))],
    );
    let arguments =
        "blue --to green --pool-annotation example.com/pool --for ready-to-drain -o json";
    let report = migration(&files, arguments).run().exits(0).json();
    assert!(report["migration"]["next"].to_string().contains("blue-1"));
}

#[test]
fn a_pods_name_stays_text_in_every_format() {
    let spec = json!({"nodeSelector": {POOL_LABEL: "blue"}});
    let blue = cordoned(node("blue-1", "blue"));
    let files = dumps(
        [blue, node("green-1", "green")],
        vec![pod("<b>\u{1b}[2J", spec)],
    );
    let text = migration(&files, "blue --to green").run().exits(1);
    assert!(
        text.stdout
            .starts_with("blue → green · draining (4 of 6)\n"),
        "{text}"
    );
    text.stdout_has("1 pod still on blue: shop/<b>\\u{1b}[2J");
    let markdown = migration(&files, "blue --to green -o markdown")
        .run()
        .stdout_has("**next:**\n\n```sh\n");
    assert!(!markdown.stdout.contains("<b>"), "{markdown}");
}

#[test]
fn a_dump_of_one_namespace_does_not_make_blue_look_empty() {
    let blue = cordoned(node("blue-1", "blue"));
    let files = partial_dumps(
        [blue, node("green-1", "green")],
        vec![finished_pod("kube-system")],
    );
    migration(&files, "blue --to green")
        .run()
        .exits(1)
        .stdout_has("in one namespace");
    migration(&files, "blue --to green --allow unchecked")
        .run()
        .exits(0);
}

#[test]
fn a_blue_whose_nodes_were_not_seen_is_not_safe_to_delete() {
    let busy = || vec![pod("db-0", json!({}))];
    let run = |files: Scratch, flags: &str| {
        define(&files, &[("blue", None), ("green", Some(3))]);
        migration(
            &files,
            &format!("blue --to green --definitions pools.json {flags}"),
        )
        .run()
    };
    run(dumps([node("staging-1", "staging")], Vec::new()), "")
        .exits(1)
        .stdout_has("another cluster");
    run(dumps([node("green-1", "green")], busy()), "")
        .exits(1)
        .stdout_has("nodes that were not read, which may be in pool blue: shop/db-0");
    let drained = cordoned(node("blue-2", "blue"));
    run(dumps([drained, node("green-1", "green")], busy()), "")
        .exits(1)
        .stdout_has("nodes that were not read");
    let nodes = [
        node("blue-1", "blue").label("team", "ml"),
        node("green-1", "green"),
    ];
    run(dumps(nodes, busy()), "--pool-label team")
        .exits(2)
        .stderr_has("node \"blue-1\" would be deleted with pool \"blue\"");
}

#[test]
fn fail_on_cannot_make_an_error_pass() {
    let pinned = pod("db-0", json!({"nodeSelector": {POOL_LABEL: "blue"}}));
    let files = dumps(
        [node("blue-1", "blue"), node("green-1", "green")],
        vec![pinned],
    );
    for (flags, code) in [("--fail-on drift", 1), ("--allow no-node", 0)] {
        migration(
            &files,
            &format!("blue --to green --for ready-to-drain {flags}"),
        )
        .run()
        .exits(code);
    }
}

#[test]
fn a_cordoned_blue_that_still_autoscales_is_stopped_before_the_drain() {
    let blue = cordoned(node("blue-1", "blue"));
    let files = dumps(
        [blue, node("green-1", "green")],
        vec![pod("db-0", json!({}))],
    );
    for (max, expected) in [
        (Some(3), "--no-enable-autoscaling"),
        (None, "kubectl cordon"),
    ] {
        define(&files, &[("blue", max), ("green", None)]);
        let outcome = migration(&files, "blue --to green --definitions pools.json -o json").run();
        let first = outcome.json()["migration"]["next"][0].to_string();
        assert!(first.contains(expected), "{outcome}");
    }
}

#[test]
fn wait_refuses_a_pipe_because_it_cannot_be_read_twice() {
    let files = Scratch::default();
    Invocation::new(Command::new("mkfifo"), &files)
        .words("pipe")
        .run()
        .exits(0);
    for flag in ["-f", "--definitions"] {
        offline(&files, &format!("migration blue --wait 1m {flag} pipe"))
            .run()
            .exits(2)
            .stderr_has("read only once");
    }
}

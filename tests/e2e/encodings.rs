//! Nodes are read as protobuf, or as JSON from a proxy that speaks nothing else. The result is the same.

use serde_json::json;
use testbed::{Action, Cluster, NODES, Proxy, node};

use crate::harness::{GPU_SPEC, Harness, has_gpu_keys};

/// A node with every field that poolkeeper reads.
fn register_detailed_node(cluster: &Cluster, name: &str) {
    let mut new = node(name, "gpu")
        .realistic()
        .label("empty", "")
        .annotation("example.com/note", "é <\"\n");
    new.0["spec"]["unschedulable"] = true.into();
    new.0["spec"]["taints"] =
        json!([{"key": "timed", "effect": "NoExecute", "timeAdded": "2024-02-29T23:59:59Z"}]);
    new.0["status"]["nodeInfo"] = json!({"machineID": "9f3a", "systemUUID": "4C4C-01"});
    cluster.register(new);
    cluster.kubectl(&format!("label node {name} by-hand=yes"));
}

#[test]
fn a_node_is_the_same_in_protobuf_as_in_json() {
    let cluster = Cluster::shared();
    let proxy = Proxy::to(&cluster);
    proxy.set_rule(|_| Action::PassAsJson);
    let through_proxy = proxy.kubeconfig(&cluster, "poolkeeper");
    let once = "once: {annotations: {provider: '{{ providerID }}'}}";
    cluster.write_policy("gpu", &format!("{GPU_SPEC}, {once}"));
    register_detailed_node(&cluster, "n1");

    let assert_same_output = || {
        for command in ["explain n1", "drift", "pools"] {
            let invocation = || cluster.poolkeeper(command).words("-f policies");
            let from_json = invocation().env("KUBECONFIG", &through_proxy).run();
            assert!(from_json.stdout.contains("gpu"), "{from_json}");
            assert_eq!(invocation().run().stdout, from_json.stdout);
        }
    };
    assert_same_output();
    // The write's guard holds only if the taint's time was decoded to the server's own text.
    cluster.poolkeeper("apply -f policies").run().exits(0);
    assert_eq!(cluster.writes_to("n1"), [200]);
    let written = cluster.node("n1");
    assert_eq!(
        written.annotation("poolkeeper.io/machine"),
        Some("4c4c-01/9f3a")
    );
    assert_same_output();
}

#[test]
fn the_daemon_asks_for_protobuf_and_works_with_json() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    register_detailed_node(&cluster, "listed");
    let proxy = Proxy::to(&cluster);
    proxy.set_rule(|call| {
        if call.path.starts_with(NODES) && call.accepts_protobuf() {
            Action::PassAsJson
        } else {
            Action::Respond(406)
        }
    });
    let run = cluster.poolkeeper("run -f policies");
    let _daemon = run
        .env("KUBECONFIG", &proxy.kubeconfig(&cluster, "poolkeeper"))
        .start();
    cluster.await_node("listed", has_gpu_keys);
    cluster.register(node("watched", "gpu"));
    cluster.await_node("watched", has_gpu_keys);
    assert_eq!(cluster.writes_to("watched"), [200]);
}

#[test]
fn a_taint_from_the_first_or_the_last_second_does_not_fail_the_writes_guard() {
    let cluster = Cluster::shared();
    let proxy = Proxy::to(&cluster);
    proxy.set_rule(|_| Action::PassAsJson);
    cluster.write_policy("gpu", GPU_SPEC);
    for (encoding, kubeconfig) in [
        ("protobuf", cluster.kubeconfig("poolkeeper")),
        ("json", proxy.kubeconfig(&cluster, "poolkeeper")),
    ] {
        let names = ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"].map(|time| {
            let name = format!("{encoding}-{}", &time[..4]);
            let mut new = node(&name, "gpu");
            new.0["spec"]["taints"] =
                json!([{"key": "timed", "effect": "NoExecute", "timeAdded": time}]);
            cluster.register(new);
            name
        });
        let apply = cluster.poolkeeper("apply -f policies");
        apply.env("KUBECONFIG", &kubeconfig).run().exits(0);
        for name in names {
            assert_eq!(cluster.writes_to(&name), [200], "{name}");
            assert!(cluster.node(&name).has_taint("timed:NoExecute"), "{name}");
        }
    }
}

//! Nodes that are not what poolkeeper expects: gone, unknown, or without their pool label.

use testbed::{Action, Cluster, NODES, POOL_LABEL, Proxy, eventually, node};

use super::fixtures::{await_event, via_proxy};
use crate::at_risk::bare_node;
use crate::harness::{GPU_SPEC, Harness, await_finding, has_finding, has_gpu_keys, scrape_metrics};

#[test]
fn a_node_that_registers_again_without_its_pool_label_gets_a_warning_and_an_event() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    cluster.register(node("n1", "gpu"));
    let daemon = cluster.start("-f policies");
    cluster.await_node("n1", has_gpu_keys);
    cluster.delete_node("n1");
    cluster.register(bare_node("n1"));
    await_finding(&daemon, "no-pool");
    let event = await_event(&cluster, "n1", "NoPool");
    assert_eq!(event["type"], "Warning");
    assert!(event["message"].to_string().contains("was in pool gpu"));

    cluster.set_label("n1", POOL_LABEL, Some("gpu"));
    cluster.await_node("n1", has_gpu_keys);
    eventually("the finding has gone", || {
        !has_finding(&scrape_metrics(&daemon), "no-pool")
    });
    daemon.stop().stderr_has("now has no pool label");
}

#[test]
fn a_node_that_lost_its_pool_label_while_poolkeeper_was_down_gets_a_warning_and_an_event() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    cluster.register(bare_node("n1"));
    let daemon = cluster.start("-f policies");
    assert_eq!(await_event(&cluster, "n1", "NoPool")["type"], "Warning");
    daemon.stop().stderr_has("has no pool label");
}

#[test]
fn an_agent_warns_that_its_node_does_not_exist_and_waits_for_it() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    let agent = cluster.start("-f policies --node n1");
    await_finding(&agent, "node-not-found");
    let event = await_event(&cluster, "n1", "NodeNotFound");
    assert_eq!(event["type"], "Warning");

    cluster.register(node("n1", "gpu"));
    cluster.await_node("n1", has_gpu_keys);
    eventually("the finding has gone", || {
        !has_finding(&scrape_metrics(&agent), "node-not-found")
    });
    agent.stop().stderr_has("there is no node named n1");
}

#[test]
fn apply_and_release_leave_out_a_node_that_is_deleted_before_its_write() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    for name in ["kept", "apply", "release"] {
        cluster.register(node(name, "gpu"));
    }
    let proxy = Proxy::to(&cluster);
    for (command, arguments, remaining) in [("apply", "-f policies", 2), ("release", "gpu", 1)] {
        let admin = cluster.admin().clone();
        proxy.set_rule(move |call| {
            if call.written_node() == Some(command) {
                admin.delete(&format!("{NODES}/{command}")).ok();
            }
            Action::Pass
        });
        let invocation = via_proxy(&cluster, &proxy, command).words(arguments);
        let report = invocation.words("-o json").run().exits(0).json();
        assert_eq!(report["summary"]["nodes"], remaining);
        assert_eq!(report["summary"]["failed"], 0);
        assert_eq!(cluster.writes_to(command).last(), Some(&404));
    }
}

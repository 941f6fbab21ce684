//! How quickly the daemon recovers from stalled connections. In the soak test, a slow recovery
//! would only make the run longer.

use testbed::{Action, Cluster, Proxy, eventually, node};

use crate::harness::{GPU_SPEC, Harness, has_gpu_keys};

#[test]
fn one_stalled_connection_makes_the_daemon_discard_its_idle_connections() {
    let cluster = Cluster::shared();
    let proxy = Proxy::to(&cluster);
    cluster.write_policy("gpu", GPU_SPEC);
    for index in 0..8 {
        cluster.register(node(&format!("n{index}"), "gpu"));
    }
    // Eight concurrent writes leave eight idle connections behind.
    proxy.set_rule(|call| {
        if call.written_node().is_some() {
            Action::Hold
        } else {
            Action::Pass
        }
    });
    let daemon = cluster
        .poolkeeper("run -f policies")
        .env("KUBECONFIG", &proxy.kubeconfig(&cluster, "poolkeeper"))
        .env("POOLKEEPER_REQUEST_TIMEOUT", "3s")
        .env("POOLKEEPER_WATCH_TIMEOUT", "2s")
        .env("POOLKEEPER_EVENTS", "false")
        .start();
    eventually("the writes are in flight", || proxy.fault_count() >= 8);
    proxy.clear_rule();
    cluster.await_caught_up();

    assert!(proxy.stall_connections() > 0, "no connection was open");
    cluster.register(node("late", "gpu"));
    cluster.await_node("late", has_gpu_keys);
    let failures = daemon
        .stderr()
        .matches("node watch failed; retrying")
        .count();
    assert!(failures >= 1, "the stall did not break the node watch");
    assert!(
        failures <= 3,
        "the daemon tried one dead connection after another"
    );
}

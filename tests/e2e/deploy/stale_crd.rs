//! This binary with the CRD and the RBAC of release 0.1.0, as after an upgrade of only the image.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use testbed::{Action, Cluster, Proxy, eventually, holds_for, node, programs};

use super::helm::Helm;
use super::json::items;
use super::pod::Pod;
use super::status::{assert_mentions, await_conditions, await_hold, read_policy};
use crate::harness::{GPU_SPEC, Harness, POLICIES_PATH, STARTUP_TAINT, has_gpu_keys, policy};

const RELEASED_CRD: &str = "tests/e2e/compatibility/releases/0.1.0/upgrade/crd.yaml";
const RELEASED_STATUS_FIELDS: [&str; 5] = [
    "conditions",
    "driftedNodes",
    "findings",
    "matchedNodes",
    "observedGeneration",
];
/// Longer than the pause between two rounds of status writes.
const QUIET_PERIOD: Duration = Duration::from_secs(3);

/// Collects the names of the fields in each status that is sent, before the server drops any.
fn record_status_writes(proxy: &Proxy) -> Arc<Mutex<Vec<Vec<String>>>> {
    let writes = Arc::new(Mutex::new(Vec::new()));
    let recorded = writes.clone();
    proxy.set_rule(move |call| {
        if call.method == "PATCH" && call.path.starts_with(POLICIES_PATH) {
            let patch: Value = serde_json::from_slice(&call.body).unwrap();
            let status = &items(&patch).last().unwrap()["value"];
            let mut fields: Vec<String> = status.as_object().unwrap().keys().cloned().collect();
            fields.sort();
            recorded.lock().unwrap().push(fields);
        }
        Action::Pass
    });
    writes
}

fn set_workload(cluster: &Cluster, value: &str) {
    let spec = GPU_SPEC.replace("workload: gpu", &format!("workload: {value}"));
    cluster.kubectl_apply(&policy("gpu", &spec));
}

#[test]
fn with_the_released_crd_and_rbac_run_works_as_before_and_the_guard_holds_an_edit() {
    let Some(helm) = Helm::find() else { return };
    let cluster = Cluster::fresh();
    cluster.kubectl_apply(&std::fs::read_to_string(programs::root().join(RELEASED_CRD)).unwrap());
    let install = "install --create-namespace --skip-crds poolkeeper";
    helm.on_cluster(&cluster, install, "").run().exits(0);
    cluster.kubectl_apply(include_str!("role-0.1.0.yaml"));
    cluster.kubectl_apply(&policy("gpu", GPU_SPEC));
    cluster.register(node("n1", "gpu"));
    cluster.poolkeeper("apply").run().exits(0);
    let pod = Pod::of(&cluster, "deployment/poolkeeper", "n1");
    assert!(!pod.permissions.grants("watch pods"));

    let proxy = Proxy::to(&cluster);
    let writes = record_status_writes(&proxy);
    let daemon = pod.invocation_through(&proxy).start();
    await_conditions(&cluster, "gpu", "True InLine", "True InLine");
    holds_for(QUIET_PERIOD, "the status is written once", || {
        writes.lock().unwrap().len() == 1
    });
    set_workload(&cluster, "edited");
    cluster.await_node("n1", |node| node.label("workload") == Some("edited"));
    set_workload(&cluster, "gpu");
    cluster.await_node("n1", has_gpu_keys);
    daemon.stop();

    // A node that joins between two processes must not make the policy look edited.
    let join = |name: &str| cluster.register(node(name, "gpu").taint(STARTUP_TAINT));
    join("n2");
    let _guarded = pod.invocation_through(&proxy).words("--guard").start();
    let has_stable_revision = |name: &str| {
        cluster.await_node(name, |node| !node.has_taint(STARTUP_TAINT));
        has_gpu_keys(&cluster.node(name))
    };
    assert!(has_stable_revision("n2"));
    set_workload(&cluster, "edited");
    await_conditions(&cluster, "gpu", "False Blocked", "False Blocked");
    eventually("the status blames the CRD", || {
        items(&read_policy(&cluster, "gpu")["status"]["findings"])
            .any(|finding| finding["code"] == "stale-crd" && finding["severity"] == "error")
    });
    join("n3");
    assert!(has_stable_revision("n3"));
    assert!(cluster.nodes().iter().all(has_gpu_keys));
    for fields in writes.lock().unwrap().iter() {
        assert_eq!(*fields, RELEASED_STATUS_FIELDS);
    }
    pod.permissions.assert_none_denied();

    // With the new CRD the guard can judge the edit, but the old RBAC does not let it read.
    cluster.install_crd();
    assert_mentions(&await_hold(&cluster, "gpu"), "cannot list");
    assert!(cluster.nodes().iter().all(has_gpu_keys));
}

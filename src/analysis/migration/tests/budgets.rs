//! PodDisruptionBudgets that hold up a drain.

use serde_json::{Value, json};

use super::{Cluster, merged, owned_by, terminating, unready};

#[test]
fn a_budget_is_an_error_only_if_ready_pods_would_not_help() {
    let status = |healthy: u8, desired: u8, expected: u8| json!({"currentHealthy": healthy, "desiredHealthy": desired, "expectedPods": expected});
    for (spec, status, pod, expected) in [
        (
            json!({"maxUnavailable": 0}),
            Value::Null,
            json!({}),
            &["error pdb-blocks"][..],
        ),
        (
            json!({"minAvailable": "90%"}),
            status(2, 2, 2),
            json!({}),
            &["error pdb-blocks"],
        ),
        (
            json!({"minAvailable": 2}),
            status(2, 2, 3),
            json!({}),
            &["error pdb-blocks"],
        ),
        (
            json!({"maxUnavailable": 1}),
            json!({"conditions": [{"reason": "SyncFailed"}]}),
            json!({}),
            &["error pdb-blocks"],
        ),
        (
            json!({"maxUnavailable": 0}),
            Value::Null,
            terminating(),
            &[],
        ),
        (
            json!({"maxUnavailable": 1}),
            Value::Null,
            json!({}),
            &["warning pdb-blocks"],
        ),
        (
            json!({"maxUnavailable": 1}),
            status(1, 1, 2),
            json!({}),
            &["warning pdb-blocks"],
        ),
        (
            json!({"maxUnavailable": 1}),
            status(1, 1, 2),
            unready(),
            &[],
        ),
        (
            json!({"maxUnavailable": 1}),
            status(0, 1, 2),
            unready(),
            &["warning pdb-blocks"],
        ),
        (
            json!({"maxUnavailable": 0, "unhealthyPodEvictionPolicy": "AlwaysAllow"}),
            status(1, 2, 2),
            unready(),
            &["warning pdb-blocks"],
        ),
        (
            json!({"minAvailable": 1}),
            json!({"disruptionsAllowed": 1}),
            json!({}),
            &[],
        ),
    ] {
        let case = format!("{spec} {status} {pod}");
        let cluster = Cluster::new()
            .pod("web-0", "blue-1", pod)
            .pod("web-1", "green-1", json!({}));
        assert_eq!(cluster.budget(spec, status).findings(), expected, "{case}");
    }
}

#[test]
fn a_pod_that_was_replaced_does_not_count_towards_a_budget() {
    let replica = owned_by("apps/v1", "ReplicaSet");
    let status = json!({"currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 2});
    let cluster = Cluster::new()
        .pod("web-new", "blue-1", replica.clone())
        .pod("web-old", "green-1", merged(replica, terminating()))
        .budget(json!({"minAvailable": 1}), status);
    assert_eq!(cluster.findings(), ["error pdb-blocks"]);
}

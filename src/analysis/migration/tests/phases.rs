//! The phase that a migration is in.

use serde_json::json;

use super::{Cluster, merged, terminating, unready};
use crate::model::migration::Phase;

#[test]
fn only_daemon_static_and_finished_pods_may_stay_on_blue() {
    let daemon = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "controller": true}]);
    for (patch, expected) in [
        (json!({}), Phase::Draining),
        (terminating(), Phase::Draining),
        (json!({"status": {"phase": "Pending"}}), Phase::Draining),
        (
            json!({"status": {"phase": "Succeeded"}}),
            Phase::SafeToDelete,
        ),
        (
            json!({"metadata": {"ownerReferences": daemon}}),
            Phase::SafeToDelete,
        ),
        (
            json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "x"}}}),
            Phase::SafeToDelete,
        ),
    ] {
        let cluster = Cluster::new().cordoned_at("2026-01-01T00:00:00Z");
        assert_eq!(
            cluster.pod("web-0", "blue-1", patch.clone()).phase(),
            expected,
            "{patch}"
        );
    }
}

#[test]
fn an_unready_pod_holds_the_delete_unless_it_is_known_to_be_older_than_the_cordon() {
    for (cordoned, expected) in [
        ("2026-01-01T09:00:00Z", Phase::Draining),
        ("2026-01-01T10:00:00Z", Phase::Draining),
        ("2026-01-01T10:00:01Z", Phase::SafeToDelete),
        ("", Phase::Draining),
    ] {
        let pod = merged(
            unready(),
            json!({"metadata": {"creationTimestamp": "2026-01-01T10:00:00Z"}}),
        );
        let cluster = Cluster::new()
            .cordoned_at(cordoned)
            .pod("web-0", "green-1", pod);
        assert_eq!(cluster.phase(), expected, "{cordoned}");
    }
}

#[test]
fn a_green_that_is_all_cordoned_is_not_up() {
    let cordoned = json!({"spec": {"unschedulable": true}});
    let closed = || Cluster::new().node("green-1", cordoned.clone());
    assert_eq!(closed().phase(), Phase::GreenStarting);
    assert_eq!(
        closed().node("green-2", json!({})).phase(),
        Phase::ReadyToDrain
    );
}

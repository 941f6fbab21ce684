//! Pods for which the outcome of a drain cannot be predicted.

use serde_json::{Value, json};

use super::{Cluster, NONE, ZONE, owned_by};

#[test]
fn what_is_not_simulated_or_is_lost_gives_a_warning() {
    let host_path = |read_only: bool| {
        json!({
            "volumes": [{"name": "logs", "hostPath": {"path": "/logs"}}],
            "containers": [{"volumeMounts": [{"name": "logs", "readOnly": read_only}]}],
        })
    };
    let spread = |when: &str, key: &str| json!({"topologySpreadConstraints": [{"topologyKey": key, "whenUnsatisfiable": when}]});
    for (spec, expected) in [
        (
            json!({"resourceClaims": [{"name": "gpu"}]}),
            &["warning unchecked"][..],
        ),
        (json!({"schedulerName": "batch"}), &["warning unchecked"]),
        (
            json!({"schedulerName": "gke.io/optimize-utilization-scheduler"}),
            &[],
        ),
        (
            json!({"volumes": [{"name": "tmp", "ephemeral": {}}]}),
            &["warning unchecked"],
        ),
        (spread("DoNotSchedule", ZONE), &["warning unchecked"]),
        (spread("DoNotSchedule", "rack"), &["error no-node"]),
        (spread("ScheduleAnyway", "rack"), &[]),
        (host_path(false), &["warning data-loss"]),
        (host_path(true), &[]),
    ] {
        let cluster = Cluster::new().pod("web-0", "blue-1", json!({"spec": spec}));
        assert_eq!(cluster.findings(), expected, "{spec}");
    }
}

#[test]
fn a_drain_ignores_only_the_pods_of_a_built_in_daemon_set_that_exists() {
    let with_daemon =
        |api_version| Cluster::new().pod("agent-0", "blue-1", owned_by(api_version, "DaemonSet"));
    assert_eq!(with_daemon("apps/v1").findings(), ["error unmanaged-pod"]);
    assert_eq!(
        with_daemon("apps.kruise.io/v1alpha1").findings(),
        ["warning unchecked"]
    );
    let mut unknown = with_daemon("apps/v1");
    unknown
        .objects
        .add_unreadable("daemonsets.apps", "forbidden", "grant it");
    assert_eq!(unknown.findings(), ["error unchecked"]);
}

#[test]
fn a_pod_that_can_land_on_another_kind_of_machine_gives_a_warning() {
    for (label, own, other) in [
        ("kubernetes.io/arch", "amd64", "arm64"),
        ("kubernetes.io/os", "linux", "windows"),
    ] {
        let with = |value: &str| json!({"metadata": {"labels": {label: value}}});
        let findings = |other: &str, pod: Value| {
            Cluster::default()
                .node("blue-1", with(own))
                .node("green-1", with(own))
                .node("other-1", with(other))
                .pod("web-0", "blue-1", pod)
                .findings()
        };
        assert_eq!(findings(other, json!({})), ["warning unchecked"]);
        assert_eq!(findings(own, json!({})), NONE);
        assert_eq!(
            findings(other, json!({"spec": {"nodeSelector": {label: own}}})),
            NONE
        );
    }
}

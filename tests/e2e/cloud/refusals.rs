//! Changes that remove nodes, and changes that a provider or its command-line tool would refuse.

use serde_json::{Value, json};

use super::advise::{advise, finding_codes, script};
use super::fixtures::{
    aks_pool, eks_group, eks_group_with_template, gke_pool, karpenter_pool, with_field,
};
use super::shell::recorded_calls;

const STARTUP_TAINT_KEY: &str = "startup-taint.cluster-autoscaler.kubernetes.io/poolkeeper";

fn aks_system_pool() -> Value {
    let mut pool = with_field(aks_pool(), "mode", json!("System"));
    for field in ["scaleSetPriority", "nodeTaints", "nodeLabels"] {
        pool[field] = Value::Null;
    }
    pool
}

#[test]
fn a_change_that_removes_nodes_is_a_shrink_and_one_that_adds_them_is_in_place() {
    for (pool, cloud, verdict) in [
        (eks_group(), "eks: {scalingConfig: {maxSize: 1}}", "shrink"),
        (
            eks_group(),
            "eks: {scalingConfig: {desiredSize: 1}}",
            "shrink",
        ),
        (
            eks_group(),
            "eks: {scalingConfig: {maxSize: 2}}",
            "in-place",
        ),
        (
            eks_group(),
            "eks: {scalingConfig: {minSize: 4}}",
            "in-place",
        ),
        (aks_pool(), "aks: {count: 2}", "shrink"),
        (aks_pool(), "aks: {count: 4}", "in-place"),
        (
            gke_pool(),
            "gke: {locations: [europe-west1-b, europe-west1-d]}",
            "shrink",
        ),
        (
            gke_pool(),
            "gke: {locations: [europe-west1-b, europe-west1-c, europe-west1-d]}",
            "in-place",
        ),
    ] {
        let change = advise(&pool, &format!("cloud: {{{cloud}}}"))
            .exits(0)
            .finding("definition-change");
        let severity = if verdict == "shrink" {
            "warning"
        } else {
            "info"
        };
        assert_eq!(change["verdict"], verdict, "{cloud}");
        assert_eq!(change["severity"], severity, "{cloud}");
        assert!(!script(&change).is_empty(), "{cloud}");
    }
}

#[test]
fn a_change_that_would_be_refused_gets_the_reason_and_no_command() {
    let released = with_field(
        eks_group(),
        "nodegroup.releaseVersion",
        json!("1.32.3-20250501"),
    );
    for (pool, cloud, reason) in [
        (
            gke_pool(),
            "gke: {autoscaling: {maxNodeCount: 4, totalMaxNodeCount: 9}}",
            "for each zone or total",
        ),
        (
            gke_pool(),
            "gke: {autoscaling: {totalMinNodeCount: 1}}",
            "of the same kind",
        ),
        (
            gke_pool(),
            "gke: {autoscaling: {minNodeCount: 5}}",
            "at least its minimum",
        ),
        (
            gke_pool(),
            "gke: {config: {spot: true, preemptible: true}}",
            "both spot and preemptible",
        ),
        (
            eks_group_with_template(),
            "eks: {diskSize: 80, capacityType: SPOT}",
            "with a launch template",
        ),
        (
            eks_group_with_template(),
            "eks: {remoteAccess: {ec2SshKey: a}}",
            "with a launch template",
        ),
        (
            eks_group(),
            "eks: {scalingConfig: {desiredSize: 7}}",
            "between `minSize` and `maxSize`",
        ),
        (
            released,
            "eks: {releaseVersion: 1.32.3-20250401}",
            "an older AMI release",
        ),
        (
            aks_system_pool(),
            "aks: {scaleSetPriority: Spot}",
            "cannot be Spot",
        ),
        (
            aks_system_pool(),
            "aks: {nodeTaints: ['a=b:NoSchedule']}",
            "but CriticalAddonsOnly",
        ),
        (aks_system_pool(), "aks: {count: 0}", "at least one node"),
        (
            gke_pool(),
            "gke: {autoscaling: {enabled: ture}}",
            "wrong type",
        ),
        (
            gke_pool(),
            "gke: {config: {spot: true, diskSizeGb: 200GB}}",
            "wrong type",
        ),
        (aks_pool(), "aks: {count: many}", "wrong type"),
        (aks_pool(), "aks: {mode: System}", "cannot be Spot"),
        (
            aks_pool(),
            "aks: {enableAutoScaling: true}",
            "needs a `maxCount`",
        ),
    ] {
        let changes = advise(&pool, &format!("cloud: {{{cloud}}}")).findings("definition-change");
        assert!(!changes.is_empty(), "{cloud}");
        for change in changes {
            assert!(
                change["message"].as_str().unwrap().contains(reason),
                "{change}"
            );
            assert_ne!(change["severity"], "info", "{change}");
            assert_eq!(script(&change), "", "{cloud}");
        }
    }
}

#[test]
fn a_key_is_left_out_only_where_the_pool_refuses_it() {
    let hard_taint = "taints: [{key: a, value: b, effect: NoSchedule}]";
    for (pool, spec, is_refused) in [
        (aks_system_pool(), hard_taint, true),
        (aks_pool(), hard_taint, false),
        (
            aks_system_pool(),
            "taints: [{key: CriticalAddonsOnly, value: b, effect: NoSchedule}]",
            false,
        ),
        (karpenter_pool(), "labels: {karpenter.k8s.aws/x: a}", true),
        (gke_pool(), "labels: {cloud.google.com/x: a}", true),
        (
            gke_pool(),
            "labels: {cloud.google.com/compute-class: a}",
            false,
        ),
    ] {
        let codes = finding_codes(&advise(&pool, spec));
        assert_eq!(codes.contains(&"key-refused".into()), is_refused, "{spec}");
        assert_eq!(
            codes.contains(&"definition-change".into()),
            !is_refused,
            "{spec}"
        );
    }
}

#[test]
fn a_policy_that_contradicts_an_aks_pool_is_an_error_because_aks_refuses_the_write() {
    for spec in ["labels: {team: ml}", "absent: {labels: [team]}"] {
        let conflict = advise(&aks_pool(), spec)
            .exits(1)
            .stdout_has("AKS refuses a node's whole write")
            .finding("definition-conflict");
        assert_eq!(conflict["severity"], "error");
    }

    let taints = json!([
        format!("{STARTUP_TAINT_KEY}=true:NoSchedule"),
        "a=b:NoSchedule"
    ]);
    let pool = with_field(aks_pool(), "nodeTaints", taints);
    let conflict = advise(&pool, "labels: {team: web}")
        .exits(1)
        .finding("definition-conflict");
    assert_eq!(conflict["key"], STARTUP_TAINT_KEY);
    assert_eq!(
        recorded_calls(&conflict)[0].last().unwrap(),
        "--node-taints=a=b:NoSchedule"
    );
}

#[test]
fn an_aks_version_is_compared_with_the_one_that_the_nodes_run() {
    let pool = with_field(aks_pool(), "orchestratorVersion", json!("1.32"));
    let pool = with_field(pool, "currentOrchestratorVersion", json!("1.32.7"));
    let run = |version| {
        advise(
            &pool,
            &format!("cloud: {{aks: {{orchestratorVersion: '{version}'}}}}"),
        )
    };
    assert_eq!(run("1.32").json()["findings"], json!([]));
    assert_eq!(run("1.32.7").json()["findings"], json!([]));
    assert_eq!(
        run("1.32.5").finding("definition-change")["verdict"],
        "unknown"
    );
    assert_eq!(
        run("1.32.9").finding("definition-change")["verdict"],
        "roll"
    );
}

#[test]
fn a_change_of_size_is_not_called_safe_if_the_present_size_is_unknown() {
    let machines = json!({"scale": {"manual": [{"size": "Standard_D2s_v5", "count": 3}]}});
    let single_machines = with_field(aks_pool(), "virtualMachinesProfile", machines);
    for (pool, cloud) in [
        (
            with_field(single_machines, "count", Value::Null),
            "aks: {count: 1}",
        ),
        (
            with_field(
                eks_group(),
                "nodegroup.scalingConfig.desiredSize",
                Value::Null,
            ),
            "eks: {scalingConfig: {maxSize: 1}}",
        ),
    ] {
        let change = advise(&pool, &format!("cloud: {{{cloud}}}")).finding("definition-change");
        assert_eq!(change["verdict"], "unknown", "{cloud}");
        assert_eq!(script(&change), "", "{cloud}");
    }
}

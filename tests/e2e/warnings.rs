//! Warnings about policies that are valid, but will not do what their author meant.

use serde_json::{Value, json};
use testbed::{Cluster, Scratch, node};

use crate::harness::{Harness, await_finding, offline};

const WORKER: &str = "node-role.kubernetes.io/worker";

/// `fields` start on line 6.
fn warnings_about(fields: &str) -> Value {
    let files = Scratch::default();
    let head = "apiVersion: poolkeeper.io/v1alpha1\nkind: NodePoolPolicy\nmetadata: {name: p}\nspec:\n  pools: [a]";
    files.write("p.yaml", format!("{head}\n  {fields}\n"));
    let outcome = offline(&files, "validate -f p.yaml -o json").run();
    outcome.exits(0).json()["warnings"].take()
}

#[test]
fn validate_warns_at_the_place_of_each_doubtful_key_or_value() {
    for (fields, code, column, words) in [
        (
            "labels: {a: '{{ name.lower() }}'}",
            "render-failed",
            15,
            "no method `lower`",
        ),
        (
            "labels: {a: '{{ (providerId | default(0))[:4] }}'}",
            "render-failed",
            15,
            "`providerId` is not defined",
        ),
        (
            "once: {labels: {a: '{{ pool is odd }}'}}",
            "render-failed",
            22,
            "no test `odd`",
        ),
        (
            "labels: {eks.amazonaws.com/capacityType: SPOT}",
            "provider-key",
            12,
            "EKS",
        ),
        (
            "absent: {labels: [karpenter.sh/capacity-type]}",
            "provider-key",
            21,
            "Karpenter",
        ),
        (
            "annotations: {machine.openshift.io/machine: a}",
            "provider-key",
            17,
            "OpenShift",
        ),
        (
            "cloud: {gke: {config: {spot: ture}}}",
            "cloud-value",
            32,
            "true or false",
        ),
        (
            "cloud: {eks: {capacityType: SPTO}}",
            "cloud-value",
            31,
            "such as SPOT",
        ),
        (
            "cloud: {aks: {maxPods: many}}",
            "cloud-value",
            26,
            "a whole number",
        ),
    ] {
        let warnings = warnings_about(fields);
        assert_eq!(
            warnings.as_array().unwrap().len(),
            1,
            "{fields}: {warnings}"
        );
        assert_eq!(warnings[0]["code"], code);
        assert_eq!(
            warnings[0]["place"],
            format!("p.yaml:6:{column}"),
            "{fields}"
        );
        let message = warnings[0]["message"].as_str().unwrap();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn right_values_and_keys_that_providers_leave_to_users_get_no_warning() {
    for fields in [
        "cloud: {gke: {config: {spot: true, diskSizeGb: 100}}, eks: {capacityType: SPOT}}",
        "annotations: {karpenter.sh/do-not-disrupt: 'true'}",
        "labels: {cloud.google.com/compute-class: a, node.cluster.x-k8s.io/role: b}",
        "taints: [{key: cloud.google.com/gke-spot, effect: NoSchedule}]",
    ] {
        assert_eq!(warnings_about(fields), json!([]), "{fields}");
    }
}

#[test]
fn a_label_that_one_policy_hides_from_another_is_reported_by_validate_drift_and_run() {
    let cluster = Cluster::shared();
    cluster.register(node("n1", "web"));
    cluster.set_label("n1", WORKER, Some(""));
    let selector = format!("selector: {{matchLabels: {{{WORKER}: ''}}}}");
    cluster.write_policy("workers", &format!("{selector}, labels: {{a: b}}"));
    let longer_label = format!("labels: {{b: '{{{{ labels[\"{WORKER}-gpu\"] | default(0) }}}}'}}");
    cluster.write_policy("unaffected", &format!("pools: [web], {longer_label}"));
    cluster
        .poolkeeper("validate -f policies --fail-on warning")
        .run()
        .exits(0);

    cluster.write_policy(
        "infra",
        &format!("pools: [infra], absent: {{labels: [{WORKER}]}}"),
    );
    let message = format!(
        "policy infra names label {WORKER}, which hides that label on every node, so the \
         selector of policy workers matches no node"
    );
    cluster
        .poolkeeper("validate -f policies")
        .run()
        .exits(0)
        .stderr_has(&message)
        .stderr_has("policies/workers.yaml:5");
    let drift = cluster.poolkeeper("drift -f policies -o json").run();
    assert_eq!(drift.finding("hidden-label")["message"], message);
    await_finding(&cluster.start("-f policies"), "hidden-label");
}

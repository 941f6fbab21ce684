//! What `poolkeeper admission` prints, and which inputs it rejects.

use std::net::TcpListener;

use serde_json::json;
use testbed::{Cluster, Outcome, Scratch};

use crate::harness::{GPU_SPEC, Harness, offline, policy};

fn compile(policies: &str, flags: &str) -> Outcome {
    offline(&Scratch::default(), "admission -f -")
        .words(flags)
        .stdin(policies)
        .run()
}

/// The API version of the printed manifests, without the group.
#[track_caller]
fn api_version(outcome: Outcome) -> String {
    let items = outcome.exits(0).json()["items"].take();
    assert_eq!(items[0]["apiVersion"], items[1]["apiVersion"]);
    items[0]["apiVersion"]
        .as_str()
        .unwrap()
        .replace("admissionregistration.k8s.io/", "")
}

#[test]
fn the_api_version_is_the_one_asked_for_or_served_or_else_v1() {
    let gpu = policy("gpu", GPU_SPEC);
    assert_eq!(
        api_version(compile(&gpu, "-o json").stderr_has("writing v1 because no cluster")),
        "v1"
    );
    let requested = compile(&gpu, "-o json --api-version v1beta1");
    assert_eq!(requested.stderr, "");
    assert_eq!(api_version(requested), "v1beta1");
    compile(&gpu, "--api-version v1alpha1")
        .exits(2)
        .stderr_has("v1, v1beta1");

    if testbed::programs::skips_mutating_policies() {
        return;
    }
    let cluster = Cluster::shared();
    let v1_resources = cluster
        .admin()
        .get("/apis/admissionregistration.k8s.io/v1")
        .ok()
        .to_string();
    let served = if v1_resources.contains("mutatingadmissionpolicies") {
        "v1"
    } else {
        "v1beta1"
    };
    let with_cluster = |flags| {
        cluster
            .poolkeeper("admission -f - -o json")
            .words(flags)
            .stdin(&gpu)
            .run()
    };
    assert_eq!(api_version(with_cluster("")), served);
    cluster.forget_requests();
    assert_eq!(api_version(with_cluster("--api-version v1")), "v1");
    assert_eq!(cluster.requests(), []);
}

#[test]
fn a_broken_kubeconfig_is_an_error_but_an_unresponsive_cluster_gives_v1() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    cluster.files.write("broken", "clusters: [");
    let expired = cluster.kubeconfig_with("expired", json!({}), json!({"token": "expired"}));
    let admission = || offline(&cluster.files, "admission -f policies -o json");
    for (flag, value, message) in [
        ("--kubeconfig", "broken", "cannot use the kubeconfig"),
        ("--kubeconfig", "missing", "cannot use the kubeconfig"),
        ("--context", "missing", "no context \"missing\""),
        ("--kubeconfig", &expired, "401 Unauthorized"),
    ] {
        let outcome = admission().args([flag, value]).run().exits(2);
        assert_eq!(
            outcome
                .stderr_has(message)
                .stderr_has("--api-version")
                .stdout,
            ""
        );
        assert_eq!(
            api_version(admission().args([flag, value, "--api-version", "v1"]).run()),
            "v1"
        );
    }
    admission()
        .env("KUBECONFIG", "missing")
        .run()
        .exits(2)
        .stderr_has("none of the files in KUBECONFIG exists");

    // The listener accepts connections but never responds.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    let unresponsive = json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{
            "name": "a",
            "cluster": {"server": server, "certificate-authority": cluster.ca_file()},
        }],
    });
    cluster
        .files
        .write("unresponsive", unresponsive.to_string());
    let outcome = admission()
        .words("--kubeconfig unresponsive --request-timeout 1s")
        .run();
    assert_eq!(
        api_version(outcome.stderr_has("cannot reach the API server")),
        "v1"
    );
}

#[test]
fn the_output_is_a_policy_and_its_binding_whatever_the_order_of_the_policies() {
    let gpu = policy("gpu", GPU_SPEC);
    let web = policy("web", "pools: [web], labels: {workload: web}");
    let outcome = compile(&format!("{gpu}{web}"), "--api-version v1 -o json").exits(0);
    assert_eq!(
        outcome,
        compile(&format!("{web}{gpu}"), "--api-version v1 -o json")
    );
    let items = outcome.json()["items"].take();
    assert_eq!(items[0]["kind"], "MutatingAdmissionPolicy");
    assert_eq!(items[1]["kind"], "MutatingAdmissionPolicyBinding");
    assert_eq!(items[0]["metadata"]["name"], "poolkeeper");
    assert_eq!(items[1]["metadata"]["name"], "poolkeeper");
    assert_eq!(items[1]["spec"]["policyName"], "poolkeeper");
}

#[test]
fn each_key_that_is_left_to_the_daemon_is_named_with_the_reason() {
    let spec = format!(
        "pools: [gpu], labels: {{node-role.kubernetes.io/gpu: ''}}, annotations: {{big: {}}}, \
         taints: [{{key: pool, value: '{{{{ pool }}}}', effect: NoSchedule}}]",
        "x".repeat(4097)
    );
    let suspended = policy("web", "pools: [web], labels: {tier: web}, suspend: true");
    compile(&(policy("gpu", &spec) + &suspended), "--api-version v1")
        .exits(0)
        .stderr_has(
            "label node-role.kubernetes.io/gpu is left to the daemon because a kubelet may not",
        )
        .stderr_has(
            "annotation big is left to the daemon because its value is longer than 4096 bytes",
        )
        .stderr_has(
            "taint pool:NoSchedule is left to the daemon because its value is a template; until",
        )
        .stderr_has("label tier is left to the daemon because the policy is suspended");
}

#[test]
fn policies_over_a_limit_are_rejected_and_the_error_names_the_limit() {
    let policies_with_500_keys = |count: usize, value: &str| -> String {
        let keys: Vec<String> = (0..500).map(|key| format!("k{key}: {value}")).collect();
        let spec = format!("pools: [gpu], annotations: {{{}}}", keys.join(", "));
        (0..count)
            .map(|n| policy(&format!("p{n}"), &spec))
            .collect()
    };
    let pools: Vec<String> = (0..2000).map(|n| format!("{n:x>60}")).collect();
    let wide = policy(
        "wide",
        &format!("pools: [{}], labels: {{a: b}}", pools.join(", ")),
    );
    for (policies, limit) in [
        (
            policies_with_500_keys(17, "x"),
            "8500 keys, over the limit of 8000",
        ),
        (
            policies_with_500_keys(6, &"x".repeat(200)),
            "over the limit of 1 MiB",
        ),
        (
            wide,
            "policy wide exceed the limit on a CEL expression's length",
        ),
    ] {
        assert_eq!(compile(&policies, "").exits(2).stderr_has(limit).stdout, "");
    }
}

#[test]
fn the_clusters_policies_are_compiled_only_if_there_are_some_and_all_are_valid() {
    let cluster = Cluster::fresh();
    cluster.install_crd();
    cluster
        .poolkeeper("admission")
        .run()
        .exits(2)
        .stderr_has("there is no policy in the cluster");
    cluster.kubectl_apply(&policy("gpu", GPU_SPEC));
    let from_file = cluster
        .poolkeeper("admission -f -")
        .stdin(policy("gpu", GPU_SPEC))
        .run()
        .exits(0);
    let from_cluster = cluster.poolkeeper("admission").run().exits(0);
    assert_eq!(from_cluster.stdout, from_file.stdout);
    cluster.kubectl_apply(&policy("typo", "pools: [gpu], labels: {a: '{{ nope }}'}"));
    let outcome = cluster.poolkeeper("admission").run().exits(2);
    assert_eq!(outcome.stderr_has("typo").stdout, "");
}

//! Runs `poolkeeper advise` against a loopback server that stands in for the EKS or AKS API.

use serde_json::{Value, json};
use testbed::{Invocation, Scratch};

use super::fixtures::eks_group;
use super::mock_api::Response;
use crate::harness::{offline, policy};

pub const EKS_CLUSTER: &str = "arn:aws:eks:eu-north-1:123456789012:cluster/live";
pub const AKS_CLUSTER: &str = "/subscriptions/s1/resourcegroups/shop/providers/Microsoft.ContainerService/managedClusters/live";

/// No pool has this label, so each pool that is read gets a `definition-change` finding.
pub const MISSING_LABEL: &str = "labels: {a: b}";

/// It finds no credentials: its home directory is `files`, and EC2's metadata service is turned off.
fn advise_command(files: &Scratch, spec: &str) -> Invocation {
    files.write("policy.yaml", policy("p", &format!("pools: ['*'], {spec}")));
    offline(files, "advise -f policy.yaml -o json").env("AWS_EC2_METADATA_DISABLED", "true")
}

/// The caller adds the credentials.
pub fn advise_eks(files: &Scratch, url: &str, spec: &str) -> Invocation {
    advise_command(files, spec).args(["--eks", EKS_CLUSTER, "--eks-endpoint", url])
}

pub fn with_aws_keys(command: Invocation) -> Invocation {
    command
        .env("AWS_ACCESS_KEY_ID", "TESTKEY")
        .env("AWS_SECRET_ACCESS_KEY", "test-secret")
}

/// The caller adds the credentials, or `--aks-anonymous`.
pub fn advise_aks(files: &Scratch, url: &str, spec: &str) -> Invocation {
    advise_command(files, spec).args(["--aks", AKS_CLUSTER, "--aks-endpoint", url])
}

pub fn eks_page(names: &[&str], next_token: Option<&str>) -> Response {
    Response::Json(200, json!({"nodegroups": names, "nextToken": next_token}))
}

pub fn eks_description(name: &str) -> Response {
    let mut group = eks_group();
    group["nodegroup"]["nodegroupName"] = name.into();
    Response::Json(200, group)
}

/// A pool as the REST API sends it.
fn aks_resource(name: &str) -> Value {
    json!({
        "id": format!("{AKS_CLUSTER}/agentPools/{name}"),
        "name": name,
        "type": "Microsoft.ContainerService/managedClusters/agentPools",
        "properties": {
            "count": 3,
            "vmSize": "Standard_D2s_v5",
            "osSKU": "Ubuntu",
            "osDiskSizeGB": 64,
            "type": "VirtualMachineScaleSets",
            "nodeLabels": {"team": "web"},
        },
    })
}

pub fn aks_page(names: &[&str], next_link: Option<&str>) -> Response {
    let pools: Vec<Value> = names.iter().map(|name| aks_resource(name)).collect();
    Response::Json(200, json!({"value": pools, "nextLink": next_link}))
}

/// The pools that were compared with `MISSING_LABEL`.
pub fn compared_pools(outcome: &testbed::Outcome) -> Vec<String> {
    let findings = outcome.findings("definition-change");
    let pool = |finding: &Value| finding["pool"].as_str().unwrap().to_owned();
    findings.iter().map(pool).collect()
}

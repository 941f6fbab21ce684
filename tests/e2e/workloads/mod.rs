//! `poolkeeper check`, and the manifests and nodes that its tests share.
//!
//! The functions that build manifests take YAML in flow style, without the outer braces or
//! brackets.

mod autoscalers;
mod files;
pub mod generator;
mod guide;
mod live;
mod merging;
mod placement;
mod pull_requests;
mod scheduler;
mod selectors;
mod terms;

use serde_json::Value;
use testbed::{NewNode, Outcome, Scratch, node};

use crate::harness::{GPU_SPEC, node_dump, offline, policy};

const GPU_TOLERATION: &str = "tolerations: [{key: dedicated, value: gpu, effect: NoSchedule}]";
const GPU_SELECTOR: &str = "nodeSelector: {workload: gpu}";

/// A controller of `apps/v1`, with these labels and fields in its pod template.
fn controller(kind: &str, name: &str, selector: &str, labels: &str, pod_fields: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n  selector: {{{selector}}}\n  template:\n    metadata: {{labels: {{{labels}}}}}\n    spec: {}\n",
        pod_spec(pod_fields)
    )
}

/// A pod spec with these fields, and with a container unless they include one.
fn pod_spec(fields: &str) -> String {
    if fields.contains("containers:") {
        format!("{{{fields}}}")
    } else {
        format!("{{containers: [{{name: main, image: none}}], {fields}}}")
    }
}

/// A controller that selects its pods by the label `app: NAME`.
fn labelled_controller(kind: &str, name: &str, pod_fields: &str) -> String {
    let label = format!("app: {name}");
    let selector = format!("matchLabels: {{{label}}}");
    controller(kind, name, &selector, &label, pod_fields)
}

fn deployment(name: &str, pod_fields: &str) -> String {
    labelled_controller("Deployment", name, pod_fields)
}

fn pod(metadata: &str, fields: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Pod\nmetadata: {{{metadata}}}\nspec: {}\n",
        pod_spec(fields)
    )
}

fn required_node_affinity(terms: &str) -> String {
    format!(
        "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{terms}]}}}}}}"
    )
}

/// A directory for running `check` offline. It has a node dump in nodes.json, and the policy `GPU_SPEC`
/// in policy.yaml.
struct Fixture {
    files: Scratch,
}

impl Fixture {
    fn with_nodes(nodes: impl IntoIterator<Item = NewNode>) -> Self {
        let files = Scratch::default();
        files.write("nodes.json", node_dump(nodes));
        files.write("policy.yaml", policy("gpu", GPU_SPEC));
        Self { files }
    }

    /// One node in the pool `web`, and one in the pool `gpu`.
    fn web_and_gpu() -> Self {
        Self::with_nodes([
            node("web-1", "web").label("cores", "8"),
            node("gpu-1", "gpu"),
        ])
    }

    fn with_policy(self, spec: &str) -> Self {
        self.files.write("policy.yaml", policy("gpu", spec));
        self
    }

    fn run(&self, arguments: &str) -> Outcome {
        offline(&self.files, "check --nodes nodes.json -o json")
            .words(arguments)
            .run()
    }

    /// Writes the manifests to app.yaml, and checks them with the policy.
    fn check(&self, manifests: &str) -> Outcome {
        self.files.write("app.yaml", manifests);
        self.run("-f policy.yaml --workloads app.yaml")
    }
}

/// Each finding as `CODE OBJECT`.
#[track_caller]
fn codes_and_objects(outcome: &Outcome) -> Vec<String> {
    let report = outcome.json();
    let findings = report["findings"].as_array().unwrap();
    findings
        .iter()
        .map(|finding| {
            let code = string_field(finding, "code");
            let object = string_field(finding, "object");
            format!("{code} {object}")
        })
        .collect()
}

/// The empty string if the field is missing.
fn string_field<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_default()
}

#[track_caller]
fn assert_no_findings(outcome: Outcome) -> Outcome {
    assert!(codes_and_objects(&outcome).is_empty(), "{}", outcome.stdout);
    outcome.exits(0)
}

/// Asserts that the report has exactly one finding, with this code and with each of `fragments` in
/// its message or its fix. Returns the finding.
#[track_caller]
fn assert_one_finding(outcome: &Outcome, code: &str, fragments: &[&str]) -> Value {
    assert_eq!(codes_and_objects(outcome).len(), 1, "{}", outcome.stdout);
    let finding = outcome.finding(code);
    let message = string_field(&finding, "message");
    let fix = string_field(&finding, "fix");
    let text = format!("{message} {fix}");
    for fragment in fragments {
        assert!(text.contains(fragment), "no {fragment:?} in: {text}");
    }
    finding
}

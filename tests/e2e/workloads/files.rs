//! Reading manifests as they are found in practice: in directories with other files, in Helm
//! charts, and with mistakes.

use std::net::TcpListener;
use std::process::Command;

use serde_json::json;
use testbed::{Invocation, programs};

use super::*;

const UNMATCHED_SELECTOR: &str = "nodeSelector: {workload: none}";
const HELM_TEMPLATE: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {{ .Release.Name }}\n  {{- with .Values.labels }}\n";

#[test]
fn a_finding_has_the_file_and_line_of_the_field_at_fault() {
    let fixture = Fixture::web_and_gpu();
    let manifest = "# a comment\napiVersion: v1\nkind: Pod\nmetadata:\n  name: p\nspec:\n  hostNetwork: true\n  nodeSelector:\n    workload: none\n";
    let utf16 = manifest
        .replace('\n', "\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [manifest.as_bytes().to_vec(), utf16] {
        fixture.files.write("k8s/p.yaml", bytes);
        let finding = assert_one_finding(&fixture.run("--workloads k8s"), "no-node", &[]);
        assert_eq!(finding["file"], "k8s/p.yaml");
        assert_eq!(finding["line"], 8);
    }
    let piped = offline(&fixture.files, "check --nodes nodes.json --workloads -").stdin(manifest);
    piped
        .run()
        .exits(1)
        .stdout_has("error[no-node] · Pod default/p · standard input:8");
}

#[test]
fn a_directory_may_contain_templates_patches_and_unrelated_yaml() {
    let fixture = Fixture::web_and_gpu();
    for (name, content) in [
        ("app.yaml", &*deployment("lost", UNMATCHED_SELECTOR)),
        ("chart/Chart.yaml", "name: chart"),
        (
            "chart/values.yaml",
            "kind: Deployment\nnodeSelector: {a: b}\n",
        ),
        ("chart/templates/a.yaml", HELM_TEMPLATE),
        (
            "quoted.yaml",
            &deployment("q", "nodeSelector: {workload: '{{ pool }}'}"),
        ),
        (
            "envsubst.yaml",
            &deployment("e", "nodeSelector: {workload: '${POOL}'}"),
        ),
        (
            "label.yaml",
            &controller("Deployment", "l", "matchLabels: {a: b}", "a: $APP", ""),
        ),
        ("compose.yml", "services: {web: {image: a}}\nservices: {}\n"),
        ("playbook.yml", "- hosts: all\n- plain text\n"),
        ("tsconfig.json", "{\"a\": 1, // a comment\n}"),
        ("empty.yaml", ""),
        ("prod/kustomization.yaml", "patches: [{path: gpu.yaml}]"),
        ("prod/gpu.yaml", &deployment("patched", GPU_TOLERATION)),
    ] {
        fixture.files.write(&format!("repo/{name}"), content);
    }
    let outcome = fixture.run("-f policy.yaml --workloads repo");
    assert_eq!(
        codes_and_objects(&outcome),
        ["no-node Deployment default/lost"]
    );
    outcome
        .stderr_has("skipped templates in 3 files")
        .stderr_has("skipped patches in 1 file");
}

#[test]
fn input_that_cannot_be_checked_is_an_error_that_names_the_file() {
    let fixture = Fixture::web_and_gpu();
    let operator =
        required_node_affinity("{matchExpressions: [{key: k, operator: Equals, values: [a]}]}");
    let good = deployment("a", "");
    for (content, words) in [
        (HELM_TEMPLATE, "helm template"),
        ("", "no Kubernetes object"),
        ("Error: chart not found\n", "no Kubernetes object"),
        (&good[..good.len() - 8], "truncated"),
        (&deployment("a", &operator), "the operator \"Equals\""),
        (
            &deployment("a", "tolerations: [{key: k, effect: noschedule}]"),
            "effect is \"noschedule\"",
        ),
        (
            &(deployment("a", &operator) + "---\nalert: |\n  {{ $value }}\n"),
            "the operator",
        ),
        (
            &deployment("a", "nodeSelector: [gpu]"),
            "not a valid Deployment",
        ),
        (
            &deployment("a", "tolerations: [{value: gpu}]"),
            "needs a `key`",
        ),
        (
            &deployment("a", "tolerations: [{key: k, operator: Exists, value: v}]"),
            "no `value`",
        ),
        (
            &deployment("a", "tolerations: [{key: k, tolerationSeconds: 5}]"),
            "`effect: NoExecute`",
        ),
        (
            &good.replace("Deployment", "deployment"),
            "its `kind` is wrong",
        ),
        (
            &good.replace("Deployment", "'Deployment '"),
            "its `kind` is wrong",
        ),
        (
            &good.replace("Deployment", "Deploymnet"),
            "its `kind` is wrong",
        ),
        (
            &good.replace("Deployment", "Ｄｅｐｌｏｙｍｅｎｔ"),
            "its `kind` is wrong",
        ),
        (
            &good.replace("apps/v1", "v1"),
            "write `apiVersion: apps/v1`",
        ),
        (
            &good.replace("apps/v1", "app/v1"),
            "write `apiVersion: apps/v1`",
        ),
        (
            &(good.clone() + &pod("name: p", "").replace("apiVersion: v1\n", "")),
            "`apiVersion: v1`",
        ),
        (&(good.clone() + &good[4..]), "with a `---` line"),
        (
            "apiVersion: v1\nitems:\n- {apiVersion: v1, kind: Pod}\n",
            "truncated",
        ),
    ] {
        fixture.files.write("k8s/a.yaml", content);
        fixture
            .run("--workloads k8s/a.yaml")
            .exits(2)
            .stderr_has("k8s/a.yaml")
            .stderr_has(words);
        fixture.run("--workloads k8s").exits(2).stderr_has(words);
    }
    fixture
        .run("--workloads missing")
        .exits(2)
        .stderr_has("cannot read it");
    fixture.run("").exits(2).stderr_has("--workloads PATH");
    fixture
        .run("--workloads - -f -")
        .exits(2)
        .stderr_has("more than once");
    fixture
        .run("--workloads k8s -n a/b")
        .exits(2)
        .stderr_has("lowercase");
}

#[test]
fn a_workload_without_a_pod_spec_is_an_error_but_in_a_directory_is_skipped_as_a_patch() {
    let fixture = Fixture::web_and_gpu();
    fixture.files.write(
        "k8s/a.yaml",
        deployment("a", UNMATCHED_SELECTOR).replace("\n    spec:", "\n  spec:"),
    );
    fixture
        .run("--workloads k8s/a.yaml")
        .exits(2)
        .stderr_has("has no `spec.template.spec`");
    assert_no_findings(fixture.run("--workloads k8s")).stderr_has("skipped patches in 1 file");
}

#[test]
fn lists_are_read_as_kubectl_and_the_api_server_write_them() {
    let fixture = Fixture::web_and_gpu();
    let untyped = json!({"metadata": {"name": "p"}, "spec": {"nodeSelector": {"a": "b"}}});
    let mut typed = untyped.clone();
    typed["apiVersion"] = json!("v1");
    typed["kind"] = json!("Pod");
    for list in [
        json!({"apiVersion": "v1", "items": [typed], "kind": "List"}),
        json!({"kind": "PodList", "apiVersion": "v1", "items": [untyped]}),
    ] {
        assert_eq!(
            codes_and_objects(&fixture.check(&list.to_string())),
            ["no-node Pod default/p"]
        );
    }
    assert_no_findings(fixture.check(r#"{"apiVersion": "v1", "items": [], "kind": "List"}"#));
}

#[test]
fn the_last_value_of_a_duplicate_label_wins_as_it_does_in_helm() {
    let twice = controller(
        "Deployment",
        "a",
        "matchLabels: {app: b}",
        "app: a, app: b",
        "",
    );
    assert_no_findings(Fixture::web_and_gpu().check(&twice));
}

#[test]
fn the_line_and_the_placeholders_of_a_duplicate_field_are_those_of_the_last() {
    let fixture = Fixture::web_and_gpu();
    let twice = |first: &str, last: &str| {
        format!(
            "apiVersion: v1\nkind: Pod\nmetadata: {{name: p}}\nspec:\n  nodeSelector: {{workload: '{first}'}}\n  nodeSelector: {{workload: '{last}'}}\n"
        )
    };
    for first in ["gpu", "${POOL}"] {
        let finding = assert_one_finding(&fixture.check(&twice(first, "none")), "no-node", &[]);
        assert_eq!(finding["line"], 6);
    }
    fixture.files.write("k8s/p.yaml", twice("none", "${POOL}"));
    fixture.files.write("k8s/web.yaml", deployment("web", ""));
    assert_no_findings(fixture.run("--workloads k8s"));
}

#[test]
fn the_chart_that_helm_creates_gives_no_finding() {
    let Some(helm) = programs::optional("helm") else {
        return;
    };
    let fixture = Fixture::web_and_gpu();
    let helm = |words| {
        Invocation::new(Command::new(&helm), &fixture.files)
            .words(words)
            .run()
            .exits(0)
    };
    helm("create shop");
    assert_no_findings(fixture.check(&helm("template shop").stdout))
        .stderr_has("checked 2 workloads");
    fixture
        .run("--workloads shop")
        .exits(2)
        .stderr_has("helm template");
}

#[test]
fn with_a_node_dump_check_does_not_connect_to_the_cluster() {
    let fixture = Fixture::web_and_gpu();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let kubeconfig = json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": server}}],
    });
    fixture.files.write(".kube/config", kubeconfig.to_string());
    fixture.files.write("app.yaml", deployment("a", ""));
    assert_no_findings(fixture.run("--workloads app.yaml"));
    assert!(listener.accept().is_err());
    offline(
        &fixture.files,
        "check --workloads app.yaml --request-timeout 1s",
    )
    .run()
    .exits(2);
    assert!(listener.accept().is_ok());
}

#[test]
fn a_job_is_finished_or_suspended_however_true_is_written() {
    let fixture = Fixture::web_and_gpu();
    let job = |suspend: &str, complete: &str| {
        format!(
            "apiVersion: batch/v1\nkind: Job\nmetadata: {{name: j}}\nspec: {{suspend: {suspend}, template: {{spec: {}}}}}\nstatus: {{conditions: [{{type: Complete, status: {complete}}}]}}\n",
            pod_spec(UNMATCHED_SELECTOR)
        )
    };
    for spelling in ["true", "True", "TRUE"] {
        let finished = job("false", spelling) + &deployment("web", "");
        assert_no_findings(fixture.check(&finished));
        let suspended = fixture.check(&job(spelling, "'False'"));
        assert_one_finding(&suspended, "no-node", &["suspended"]);
    }
}

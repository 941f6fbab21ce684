//! The checks on where pods can be scheduled, against a node dump.

use serde_json::json;
use testbed::{NewNode, node};

use super::*;
use crate::harness::{GPU_TAINT, STARTUP_TAINT};

#[test]
fn a_workload_is_checked_against_the_nodes_with_the_policies_applied() {
    let fixture = Fixture::web_and_gpu();
    let outcome = assert_no_findings(fixture.check(&deployment(
        "train",
        &format!("{GPU_SELECTOR}, {GPU_TOLERATION}"),
    )));
    assert_eq!(outcome.json()["summary"]["drifted"], 1);
    assert_one_finding(
        &fixture.run("--workloads app.yaml").exits(1),
        "no-node",
        &["no node matches `workload=gpu`"],
    );
}

#[test]
fn no_node_names_the_term_or_taint_that_is_responsible() {
    let fixture = Fixture::web_and_gpu();
    let cores = |rest: &str| {
        required_node_affinity(&format!("{{matchExpressions: [{{key: cores, {rest}}}]}}"))
    };
    let field = "{matchFields: [{key: metadata.name, operator: In, values: [gone]}]}";
    for (spec, words) in [
        (
            GPU_SELECTOR,
            &[
                GPU_TAINT,
                r#"{key: "dedicated", value: "gpu", effect: NoSchedule}"#,
            ][..],
        ),
        (
            &format!("{GPU_SELECTOR}, tolerations: [{{key: dedicated, value: cpu}}]"),
            &[GPU_TAINT],
        ),
        (
            "nodeSelector: {workload: gpus}",
            &["`workload=gpus`", r#"`workload` is "gpu""#],
        ),
        (
            "nodeSelector: {worklod: gpu, cores: 8}",
            &["matches `worklod=gpu`; the nearest label is `workload`"],
        ),
        (
            "nodeSelector: {workload: gpu, cores: 8, kubernetes.io/os: linux}",
            &["matches `cores=8` and `workload=gpu` correct"],
        ),
        (
            "nodeSelector: {cloud.google.com/gke-nodepool: gpu}",
            &["can be scheduled until the policies are applied"],
        ),
        (&cores("operator: Gt, values: ['8']"), &["`cores>8`"]),
        (&cores("operator: Lt, values: ['8']"), &["`cores<8`"]),
        (&required_node_affinity(field), &["`metadata.name=gone`"]),
        (
            &required_node_affinity("{}"),
            &["no term with an expression"],
        ),
        ("nodeName: gone", &["no such node"]),
        (
            &format!("nodeName: web-1, {GPU_SELECTOR}"),
            &["node web-1", "`workload=gpu`"],
        ),
    ] {
        assert_one_finding(
            &fixture.check(&deployment("a", spec)).exits(1),
            "no-node",
            words,
        );
    }
}

#[test]
fn a_pod_with_a_node_name_ignores_no_schedule_but_not_no_execute() {
    let fixture = Fixture::with_nodes([
        node("a", "a").taint("k:NoSchedule"),
        node("b", "b").taint("k:NoExecute"),
    ]);
    assert_no_findings(fixture.check(&pod("name: p", "nodeName: a")));
    assert_one_finding(
        &fixture.check(&pod("name: p", "nodeName: b")),
        "no-node",
        &["k:NoExecute"],
    );
}

#[test]
fn every_kind_is_checked_but_not_the_same_kind_in_another_api_group() {
    let spec = pod_spec("nodeSelector: {workload: none}");
    let object = |version: &str, kind: &str, spec: String| {
        format!(
            "---\n{{apiVersion: {version}, kind: {kind}, metadata: {{name: a}}, spec: {spec}}}\n"
        )
    };
    let job = format!("{{template: {{spec: {spec}}}}}");
    let mut manifests = ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"]
        .map(|kind| {
            labelled_controller(kind, &kind.to_lowercase(), "nodeSelector: {workload: none}")
        })
        .concat();
    manifests += &object("v1", "Pod", spec);
    manifests += &object("batch/v1", "Job", job.clone());
    manifests += &object(
        "batch/v1",
        "CronJob",
        format!("{{jobTemplate: {{spec: {job}}}}}"),
    );
    manifests += &object("apps.kruise.io/v1beta1", "StatefulSet", job.clone());
    manifests += &object("v1", "Service", "{selector: 5}".into());
    let expected = [
        "CronJob default/a",
        "DaemonSet default/daemonset",
        "Deployment default/deployment",
        "Job default/a",
        "Pod default/a",
        "ReplicaSet default/replicaset",
        "StatefulSet default/statefulset",
    ];
    assert_eq!(
        codes_and_objects(&Fixture::web_and_gpu().check(&manifests)),
        expected.map(|name| format!("no-node {name}"))
    );
}

#[test]
fn transient_taints_cause_no_finding() {
    let transient = [
        STARTUP_TAINT,
        "node.kubernetes.io/not-ready:NoExecute",
        "node.kubernetes.io/unschedulable:NoSchedule",
        "node.kubernetes.io/disk-pressure:NoSchedule",
        "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule",
        "ToBeDeletedByClusterAutoscaler=1700000000:NoSchedule",
        "node.cilium.io/agent-not-ready=true:NoExecute",
        "soft:PreferNoSchedule",
    ];
    let mut starting = transient
        .into_iter()
        .fold(node("gpu-1", "gpu"), NewNode::taint);
    starting.0["spec"]["unschedulable"] = true.into();
    let fixture = Fixture::with_nodes([starting, node("web-1", "web")]).with_policy(
        "pools: [gpu], labels: {workload: gpu}, once: {labels: {driver: pending}, taints: [{key: no-driver, effect: NoSchedule}]}",
    );
    let manifests = deployment("a", "nodeSelector: {workload: gpu, driver: ready}")
        + &deployment(
            "b",
            "tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}, {key: soft}]",
        );
    assert_no_findings(fixture.check(&manifests));
}

#[test]
fn a_taint_that_a_policy_manages_is_not_transient_whatever_its_name() {
    let taints = "taints: [{key: example.com/not-ready, effect: NoSchedule}]";
    let fixture = Fixture::web_and_gpu().with_policy(&format!(
        "pools: [gpu], labels: {{workload: gpu}}, {taints}"
    ));
    assert_one_finding(
        &fixture.check(&deployment("a", GPU_SELECTOR)),
        "no-node",
        &["example.com/not-ready"],
    );
}

#[test]
fn a_toleration_alone_is_not_pinned_and_the_suggested_fix_pins_it() {
    let fixture = Fixture::web_and_gpu();
    let fix = r#"nodeSelector: {workload: "gpu"}"#;
    let outcome = fixture.check(&deployment("train", GPU_TOLERATION)).exits(0);
    let finding = assert_one_finding(&outcome, "not-pinned", &[GPU_TAINT, "pool web", fix]);
    assert_eq!(finding["pool"], "gpu");
    assert_eq!(finding["file"], "app.yaml");
    let strict = "-f policy.yaml --workloads app.yaml --fail-on warning";
    fixture.run(strict).exits(1);
    fixture
        .run(&format!("{strict} --allow not-pinned:gpu"))
        .exits(0);
    assert_no_findings(fixture.check(&deployment("train", &format!("{GPU_TOLERATION}, {fix}"))));
    let broad = format!("{GPU_TOLERATION}, nodeSelector: {{kubernetes.io/os: linux}}");
    assert_one_finding(
        &fixture.check(&deployment("train", &broad)),
        "not-pinned",
        &[fix],
    );
}

#[test]
fn without_a_managed_label_the_fix_selects_the_pool_label() {
    let web = node("web-1", "web");
    let tainted = |name| node(name, name).taint(GPU_TAINT);
    let fixture = Fixture::with_nodes([web.clone(), tainted("a")]);
    let fix = r#"nodeSelector: {cloud.google.com/gke-nodepool: "a"}"#;
    assert_one_finding(
        &fixture.check(&deployment("train", GPU_TOLERATION)),
        "not-pinned",
        &[fix],
    );
    let fixture = Fixture::with_nodes([web, tainted("a"), tainted("b")]);
    assert_one_finding(
        &fixture.check(&deployment("train", GPU_TOLERATION)),
        "not-pinned",
        &[r#"values: ["a", "b"]"#],
    );
}

#[test]
fn ordinary_correct_manifests_give_no_finding() {
    let fixture = Fixture::with_nodes([
        node("web-1", "web").label("cores", "8"),
        node("gpu-1", "gpu"),
        node("cards-1", "cards")
            .label("cards", "true")
            .taint("nvidia.com/gpu=present:NoSchedule"),
        node("boss", "boss").taint("node-role.kubernetes.io/control-plane:NoSchedule"),
        node("spot-1", "spot").taint("cloud.google.com/gke-spot=true:NoSchedule"),
        node("box-1", "box")
            .label("box", "yes")
            .taint("sandbox.gke.io/runtime=gvisor:NoSchedule"),
    ]);
    let gpu_container =
        "containers: [{name: main, resources: {limits: {nvidia.com/gpu: 1, cpu: 0.5}}}]";
    let both = "{matchExpressions: [{key: cloud.google.com/gke-nodepool, operator: In, values: [web, gpu]}]}";
    let either = "{matchExpressions: [{key: cores, operator: In, values: ['4']}]}, {matchExpressions: [{key: cores, operator: Gt, values: ['4']}]}";
    let specs = [
        "",
        "nodeSelector: null, tolerations: null, affinity: {nodeAffinity: null, podAffinity: {}}",
        "tolerations: [{operator: Exists}]",
        "tolerations: [{operator: Exists, effect: NoSchedule}, {key: dedicated, operator: Exists}]",
        "tolerations: [{key: node-role.kubernetes.io/control-plane}, {key: CriticalAddonsOnly}]",
        "tolerations: [{key: cloud.google.com/gke-spot, operator: Exists}]",
        "tolerations: [{key: on-no-node, operator: Exists}]",
        &format!("{gpu_container}, nodeSelector: {{cards: true}}"),
        &format!("{gpu_container}, tolerations: [{{key: nvidia.com/gpu, operator: Exists}}]"),
        "runtimeClassName: gvisor, nodeSelector: {box: yes}",
        &format!("{GPU_TOLERATION}, {}", required_node_affinity(both)),
        &format!("{GPU_TOLERATION}, nodeSelector: {{cores: '8'}}"),
        &format!(
            "nodeSelector: {{cores: '8'}}, {}",
            required_node_affinity(either)
        ),
    ];
    let mut manifests: String = specs
        .iter()
        .enumerate()
        .map(|(index, spec)| deployment(&format!("d{index}"), spec))
        .collect();
    manifests += &labelled_controller("DaemonSet", "logs", GPU_TOLERATION);
    manifests += &labelled_controller(
        "DaemonSet",
        "windows",
        "nodeSelector: {kubernetes.io/os: windows}",
    );
    manifests += &labelled_controller(
        "DaemonSet",
        "iis",
        "nodeSelector: {app: iis, kubernetes.io/os: windows, tier: web}",
    );
    assert_no_findings(fixture.check(&manifests)).stderr_has("checked 16 workloads");
}

#[test]
fn a_pod_needs_no_toleration_for_fargate() {
    let fargate = "eks.amazonaws.com/compute-type=fargate:NoSchedule";
    let fixture = Fixture::with_nodes([node("f", "f").taint(fargate), node("gpu-1", "gpu")]);
    assert_no_findings(fixture.check(&deployment("a", "")));
    assert_one_finding(
        &fixture.check(&deployment("a", GPU_SELECTOR)),
        "no-node",
        &[GPU_TAINT],
    );
}

#[test]
fn an_empty_pool_counts_once_its_definition_is_given() {
    let fixture = Fixture::with_nodes([node("web-1", "web")]).with_policy(&format!(
        "{GPU_SPEC}, selector: {{matchLabels: {{kubernetes.io/os: linux}}}}"
    ));
    let link =
        "https://container.googleapis.com/v1/projects/p/locations/l/clusters/c/nodePools/gpu";
    let config = json!({"machineType": "n2-standard-8", "labels": {"team": "ml"}});
    fixture.files.write(
        "pools.json",
        json!([{"name": "gpu", "selfLink": link, "config": config}]).to_string(),
    );
    let check_with_definitions = |spec: &str| {
        fixture.files.write("app.yaml", deployment("a", spec));
        fixture.run("-f policy.yaml --workloads app.yaml --definitions pools.json")
    };
    let selector = "nodeSelector: {workload: gpu, team: ml, topology.kubernetes.io/zone: l-a}";
    let correct = format!("{selector}, {GPU_TOLERATION}");
    assert_one_finding(
        &fixture.check(&deployment("a", &correct)),
        "no-node",
        &["--definitions"],
    );
    assert_no_findings(check_with_definitions(&correct));
    assert_eq!(
        assert_one_finding(&check_with_definitions(selector), "no-node", &[GPU_TAINT])["pool"],
        "gpu"
    );
    assert_one_finding(
        &check_with_definitions(GPU_TOLERATION),
        "not-pinned",
        &[r#"nodeSelector: {workload: "gpu"}"#],
    );
    for wrong in [
        "team: web",
        "cloud.google.com/gke-nodepool: cpu",
        "kubernetes.io/hostname: gone",
    ] {
        assert_one_finding(
            &check_with_definitions(&format!("nodeSelector: {{{wrong}}}, {GPU_TOLERATION}")),
            "no-node",
            &["no node matches"],
        );
    }
}

//! Pools on the platforms that show them in an annotation, or in a label of their own.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use testbed::{Action, Cluster, NewNode, Proxy, Scratch, node};

use crate::at_risk::bare_node;
use crate::harness::{
    GPU_SPEC, Harness, STARTUP_TAINT, await_finding, has_gpu_keys, node_dump, offline, policy,
};

const OWNER_KIND: &str = "cluster.x-k8s.io/owner-kind";
const OWNER_NAME: &str = "cluster.x-k8s.io/owner-name";
const MACHINE: &str = "machine.openshift.io/machine";

fn in_machine_set(name: &str, machine_set: &str) -> NewNode {
    bare_node(name)
        .annotation(OWNER_KIND, "MachineSet")
        .annotation(OWNER_NAME, machine_set)
}

fn files_with(nodes: impl IntoIterator<Item = NewNode>, spec: &str) -> Scratch {
    let files = Scratch::default();
    files.write("nodes.json", node_dump(nodes));
    files.write("p.yaml", policy("p", spec));
    files
}

fn report(files: &Scratch, command: &str) -> Value {
    let arguments = format!("{command} -f p.yaml --nodes nodes.json -o json");
    offline(files, &arguments).run().json()
}

#[test]
fn each_platforms_pool_is_found_and_a_policy_matches_it() {
    let unique_id = "a".repeat(60);
    let ocid = format!("ocid1.nodepool.oc1.eu-frankfurt-1.{unique_id}");
    let on_oke = || bare_node("n").annotation("oci.oraclecloud.com/node-pool-id", &ocid);
    let auto_provisioned = bare_node("n")
        .label("kubernetes.azure.com/agentpool", "")
        .label("agentpool", "")
        .label("karpenter.sh/nodepool", "gpu");
    let labelled = |key, value| bare_node("n").label(key, value);
    let on_openshift = bare_node("n").annotation(MACHINE, "openshift-machine-api/c-infra-a-q4wzt");
    for (node, pool, provider) in [
        (auto_provisioned, "gpu", "Karpenter"),
        (
            on_oke().label("oke.oraclecloud.com/pool.name", "ops"),
            "ops",
            "OKE",
        ),
        (on_oke(), &unique_id, "OKE"),
        (
            labelled("alibabacloud.com/nodepool-id", "np12ab"),
            "np12ab",
            "ACK",
        ),
        (
            labelled("nodepool.ngpc.rxt.io/name", "0f1e-2d"),
            "0f1e-2d",
            "Rackspace Spot",
        ),
        (
            in_machine_set("n", "prod-md-0-x7k2p"),
            "prod-md-0",
            "Cluster API",
        ),
        (
            in_machine_set("n", "md-x7k2p").label("agentpool", "aks"),
            "aks",
            "AKS",
        ),
        (on_openshift, "c-infra-a", "OpenShift"),
    ] {
        let files = files_with([node], &format!("pools: [{pool}], labels: {{a: b}}"));
        let found = &report(&files, "pools")["pools"][0];
        assert_eq!(found["name"], pool);
        assert_eq!(found["provider"], provider);
        assert_eq!(found["policies"], json!(["p"]), "{pool}");
    }
}

#[test]
fn a_bare_star_matches_such_a_pool_only_with_the_flag_that_explain_gives() {
    let nodes = [
        in_machine_set("old", "md-x7k2p"),
        in_machine_set("new", "md-9bqwz"),
    ];
    let files = files_with(nodes, "pools: ['*'], labels: {a: b}");
    let drift = report(&files, "drift");
    assert_eq!(drift["summary"]["matched"], 0);
    assert_eq!(
        drift["findings"][0]["message"],
        "policy p matches no node: a bare `*` does not match pool md"
    );

    let flag = format!("--pool-annotation {OWNER_NAME}");
    offline(&files, "explain old -f p.yaml --nodes nodes.json")
        .run()
        .stdout_has("pool md (Cluster API)")
        .stdout_has(&flag);
    offline(&files, "drift -f p.yaml --nodes nodes.json --pool md")
        .words(&flag)
        .run()
        .exits(1)
        .stdout_has("2 of 2 nodes drifted");
}

#[test]
fn a_custom_pool_annotation_comes_before_the_providers_label_and_is_reserved() {
    let nodes = [node("n", "theirs").annotation("example.com/group", "own")];
    let files = files_with(nodes, "pools: ['*'], annotations: {example.com/group: x}");
    offline(
        &files,
        "validate -f p.yaml --pool-annotation example.com/group",
    )
    .run()
    .exits(2)
    .stderr_has("is reserved");

    files.write("p.yaml", policy("p", "pools: ['*']"));
    let pools = report(&files, "pools --pool-annotation example.com/group");
    assert_eq!(pools["pools"][0]["name"], "own");
}

#[test]
fn the_guard_and_check_see_a_pool_that_an_annotation_shows() {
    let files = files_with(
        [
            in_machine_set("n1", "gpu-x7k2p"),
            in_machine_set("n2", "web-x7k2p"),
        ],
        GPU_SPEC,
    );
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "train"},
        "spec": {"nodeSelector": {"kubernetes.io/hostname": "n1"}, "containers": []},
    });
    files.write("pod.json", pod.to_string());
    let check = "check -f p.yaml --nodes nodes.json --workloads pod.json -o json";
    offline(&files, check).run().exits(1).finding("no-node");
    offline(&files, check)
        .words("--guard")
        .run()
        .exits(1)
        .finding("impact");
}

#[test]
fn a_node_keeps_its_startup_taint_until_its_pool_annotation_arrives() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    let annotate = |name: &str, annotations: Value| {
        assert!(cluster.node(name).has_taint(STARTUP_TAINT));
        cluster.patch_node(name, json!({"metadata": {"annotations": annotations}}));
        cluster.await_node(name, |node| !node.has_taint(STARTUP_TAINT));
        assert_eq!(cluster.writes_to(name), [200]);
        cluster.node(name)
    };

    // On OpenShift only the flag says that an annotation is on its way.
    cluster.register(bare_node("worker").taint(STARTUP_TAINT));
    cluster.register(bare_node("master").taint(STARTUP_TAINT));
    let daemon = cluster.start(&format!("-f policies --pool-annotation {MACHINE}"));
    await_finding(&daemon, "gated");
    assert!(has_gpu_keys(&annotate(
        "worker",
        json!({MACHINE: "ns/gpu-q4wzt"})
    )));
    assert_eq!(
        annotate("master", json!({MACHINE: "ns/master-0"})).record(),
        None
    );
    daemon.stop();

    // Cluster API says it with a taint.
    let uninitialized = "node.cluster.x-k8s.io/uninitialized:NoSchedule";
    cluster.register(bare_node("capi").taint(STARTUP_TAINT).taint(uninitialized));
    let daemon = cluster.start("-f policies");
    await_finding(&daemon, "gated");
    let owner = json!({OWNER_KIND: "MachineSet", OWNER_NAME: "gpu-x7k2p"});
    assert!(has_gpu_keys(&annotate("capi", owner)));
}

#[test]
fn a_write_fails_if_the_annotations_that_gave_its_pool_have_changed() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    for (name, key, value) in [
        ("n1", OWNER_NAME, "web-x7k2p"),
        ("n2", OWNER_KIND, "MachinePool"),
    ] {
        cluster.register(in_machine_set(name, "gpu-x7k2p"));
        let proxy = Proxy::to(&cluster);
        let admin = cluster.admin().clone();
        let has_raced = AtomicBool::new(false);
        proxy.set_rule(move |call| {
            if call.method == "PATCH" && !has_raced.swap(true, Ordering::Relaxed) {
                let patch = json!({"metadata": {"annotations": {key: value}}});
                admin.patch(&format!("/api/v1/nodes/{name}"), &patch).ok();
            }
            Action::Pass
        });
        cluster
            .poolkeeper("apply -f policies")
            .env("KUBECONFIG", &proxy.kubeconfig(&cluster, "poolkeeper"))
            .run()
            .exits(0);
        assert_eq!(cluster.writes_to(name), [422]);
        assert_eq!(cluster.node(name).record(), None);
    }
}

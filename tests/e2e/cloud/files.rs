//! Reading definitions from files: the accepted formats, several clusters, and invalid files.

use serde_json::{Value, json};
use testbed::{Scratch, node};

use super::advise::{advise, advise_with, finding_codes};
use super::fixtures::{aks_pool, eks_group, gke_cluster, gke_pool, karpenter_pool, with_field};
use crate::harness::{STARTUP_TAINT, node_dump, offline, policy};

const SPEC: &str = "labels: {a: b}";

fn to_yaml(values: &[Value]) -> String {
    serde_saphyr::to_string_multiple(values).unwrap()
}

fn policy_for_all_pools() -> String {
    policy("p", &format!("pools: ['*'], {SPEC}"))
}

#[test]
fn every_format_of_a_definition_gives_the_same_advice() {
    let cluster = gke_cluster("live", &[gke_pool()]);
    let cluster_id = aks_pool()["id"]
        .as_str()
        .unwrap()
        .replace("/agentPools/frontendspot", "");
    let profile = with_field(aks_pool(), "id", Value::Null);
    let from_api = json!({"id": aks_pool()["id"], "name": "frontendspot", "properties": profile});
    let node_class = json!({"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass"});
    for (pool, formats) in [
        (
            gke_pool(),
            vec![
                json!({"nodePools": [gke_pool()]}),
                json!([cluster]),
                json!({"clusters": [cluster]}),
                json!([{"clusters": [cluster]}]),
                with_field(cluster.clone(), "name", Value::Null),
                cluster,
            ],
        ),
        (eks_group(), vec![eks_group()["nodegroup"].clone()]),
        (
            aks_pool(),
            vec![
                json!({"id": cluster_id, "name": "live", "agentPoolProfiles": [profile]}),
                json!({"id": cluster_id, "name": "live", "properties": {"agentPoolProfiles": [profile]}}),
                json!({"value": [from_api], "nextLink": null}),
                json!([{"value": [from_api]}]),
            ],
        ),
        (
            karpenter_pool(),
            vec![
                json!({"apiVersion": "v1", "items": [karpenter_pool(), node_class], "kind": "List"}),
            ],
        ),
    ] {
        let expected = advise(&pool, SPEC).exits(0).stdout_has("lacks a=b");
        for document in formats.into_iter().chain([json!([pool]), pool]) {
            assert_eq!(advise(&document, SPEC), expected, "{document}");
            let saved_on_windows =
                format!("\u{feff}{}", to_yaml(&[document]).replace('\n', "\r\n"));
            assert_eq!(
                advise_with(saved_on_windows, &policy_for_all_pools(), ""),
                expected
            );
        }
    }
}

#[test]
fn files_and_directories_are_combined_and_conflicting_definitions_are_rejected() {
    let files = Scratch::default();
    files.write("p.yaml", policy_for_all_pools());
    files.write(
        "pools/a.yaml",
        to_yaml(&[gke_pool(), with_field(gke_pool(), "name", json!("web"))]),
    );
    files.write("pools/b.json", eks_group().to_string());
    files.write("same.json", gke_pool().to_string());
    files.write(
        "other.json",
        with_field(gke_pool(), "config.spot", json!(true)).to_string(),
    );
    let run = |file| {
        offline(
            &files,
            "advise -f p.yaml -o json --definitions pools --definitions",
        )
        .words(file)
        .run()
    };
    assert_eq!(run("same.json").findings("definition-change").len(), 3);
    run("other.json")
        .exits(2)
        .stderr_has("pool gpu is defined twice");
}

#[test]
fn definitions_of_several_clusters_require_the_cluster_flag() {
    let autopilot = with_field(
        gke_cluster("auto", &[gke_pool()]),
        "autopilot.enabled",
        json!(true),
    );
    let same_name_elsewhere = gke_cluster("live", &[gke_pool()])
        .to_string()
        .replace("europe-west1", "us-east1");
    let mut clusters = vec![
        gke_cluster("live", &[gke_pool()]),
        gke_cluster("test", &[gke_pool()]),
        autopilot,
    ];
    let run = |clusters: &[Value], flags| {
        advise_with(json!(clusters).to_string(), &policy_for_all_pools(), flags)
    };
    run(&clusters, "")
        .exits(2)
        .stderr_has("--cluster: auto, live, test");
    run(&clusters, "--cluster tset")
        .exits(2)
        .stderr_has("there is no cluster \"tset\"");
    run(&clusters, "--cluster test")
        .exits(0)
        .stdout_has("--cluster=test");
    let outcome = run(&clusters, "--cluster auto")
        .exits(0)
        .stderr_has("Autopilot");
    assert_eq!(finding_codes(&outcome), ["no-match"]);

    clusters.push(same_name_elsewhere.parse().unwrap());
    run(&clusters, "--cluster live")
        .exits(2)
        .stderr_has("europe-west1/live, us-east1/live");
    run(&clusters, "--cluster us-east1/live")
        .exits(0)
        .stdout_has("--location=us-east1");

    let other_project = same_name_elsewhere.replace("/shop/", "/blog/");
    let mut in_two_projects = clusters.clone();
    in_two_projects.push(other_project.parse().unwrap());
    run(&in_two_projects, "--cluster us-east1/live")
        .exits(2)
        .stderr_has("blog/us-east1/live, shop/us-east1/live");
    run(&in_two_projects, "--cluster blog/us-east1/live")
        .exits(0)
        .stdout_has("--project=blog");
    offline(&Scratch::default(), "run --cluster live")
        .run()
        .exits(2)
        .stderr_has("use --context");
}

#[test]
fn a_file_of_the_wrong_kind_is_identified_and_never_read_as_having_no_pools() {
    let log = r#"{"@level":"info","@message":"Terraform 1.9.0","type":"version"}"#;
    let truncated = "currentMasterVersion: 1.32.4-gke.100\nname: live\n";
    let bad_taint = with_field(
        gke_pool(),
        "config.taints",
        json!([{"key": "a", "effect": "SOMETIMES"}]),
    );
    for (content, expected_error) in [
        ("PK\x03\x04\0\0".to_owned(), "binary Terraform plan"),
        (
            json!({"format_version": "1.2", "resource_changes": []}).to_string(),
            "--terraform-plan",
        ),
        (
            json!({"version": 4, "lineage": "x", "resources": []}).to_string(),
            "state file",
        ),
        (
            json!({"format_version": "1.0", "values": {}}).to_string(),
            "state file",
        ),
        (format!("{log}\n{log}\n"), "log lines"),
        (node_dump([node("n1", "gpu")]), "node dump"),
        (policy_for_all_pools(), "pass this file to `-f`"),
        (
            json!({"nodegroups": ["jobs"]}).to_string(),
            "list-nodegroups",
        ),
        (
            json!({"apiVersion": "apps/v1", "kind": "Deployment"}).to_string(),
            "Kubernetes manifest",
        ),
        (json!({"name": "gpu"}).to_string(), "unrecognized object"),
        (
            "NAME  MACHINE_TYPE\ngpu   g2-standard-4\n".to_owned(),
            "--format=json",
        ),
        (String::new(), "empty"),
        (
            json!({"clusters": ["live"]}).to_string(),
            "aws eks describe-nodegroup",
        ),
        (
            "a: b\nListed 0 items.\nc: d\n".to_owned(),
            "gcloud container clusters describe",
        ),
        (
            json!({"nodePools": {"gpu": gke_pool()}}).to_string(),
            "`nodePools` is not a list",
        ),
        (
            json!({"name": "live", "agentPoolProfiles": null}).to_string(),
            "is not a list",
        ),
        (truncated.to_owned(), "ends before its pools"),
        (
            bad_taint.to_string(),
            "config.taints of pool gpu cannot be read",
        ),
        (
            with_field(gke_pool(), "name", json!("--quiet")).to_string(),
            "not a pool name",
        ),
    ] {
        let outcome = advise_with(content, &policy_for_all_pools(), "")
            .exits(2)
            .stderr_has(expected_error);
        assert!(outcome.json()["error"].is_string());
    }
}

#[test]
fn policies_and_definitions_cannot_both_come_from_standard_input() {
    offline(&Scratch::default(), "advise -f - --definitions -")
        .run()
        .exits(2)
        .stderr_has("standard input is named more than once");
}

#[test]
fn gke_node_annotations_give_advice_without_credentials_and_commands_omit_built_in_keys() {
    let annotated_labels = "cloud.google.com/gke-nodepool=gpu,cloud.google.com/compute-class=big,iam.gke.io/gke-metadata-server-enabled=true,team=ml";
    let files = Scratch::default();
    files.write(
        "nodes.json",
        node_dump([
            node("n1", "gpu").annotation("node.gke.io/last-applied-node-labels", annotated_labels)
        ]),
    );
    let run = |command, spec| {
        offline(&files, command)
            .words("-f - --nodes nodes.json -o json")
            .stdin(policy("p", &format!("pools: [gpu], {spec}")))
            .run()
    };
    run("advise", SPEC)
        .exits(0)
        .stdout_has("--node-labels='a=b,cloud.google.com/compute-class=big,team=ml'\"");
    let spot = run("advise", "cloud: {gke: {config: {spot: true}}}");
    assert_eq!(spot.finding("definition-change")["verdict"], "unknown");
    assert_eq!(
        finding_codes(&run("drift", "labels: {a: b, team: web}")),
        ["definition-conflict"]
    );

    files.write("nodes.json", node_dump([node("n1", "gpu")]));
    run("advise", SPEC)
        .exits(2)
        .stderr_has("--gke, --eks, --aks or --definitions");
}

#[test]
fn a_key_that_the_definition_has_is_not_at_risk() {
    let files = Scratch::default();
    files.write(
        "nodes.json",
        node_dump([node("n1", "gpu").label("team", "ml").label("owner", "ana")]),
    );
    files.write("pool.json", gke_pool().to_string());
    let run = |command| {
        offline(&files, command)
            .words("--nodes nodes.json -o json")
            .run()
            .exits(0)
    };
    assert_eq!(
        run("pools").json()["pools"][0]["atRisk"],
        json!(["owner", "team"])
    );
    assert_eq!(
        run("pools --definitions pool.json").json()["pools"][0]["atRisk"],
        json!(["owner"])
    );
    assert_eq!(
        run("drift --definitions pool.json").finding("at-risk")["key"],
        "owner"
    );
    assert_eq!(
        run("import --definitions pool.json").json()["spec"]["labels"],
        json!({"owner": "ana"})
    );
    let explanation = run("explain n1 --definitions pool.json").json();
    let at_risk: Vec<&Value> = explanation["keys"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|key| key["atRisk"] == true)
        .map(|key| &key["key"])
        .collect();
    assert_eq!(at_risk, ["owner"]);
}

#[test]
fn a_custom_pool_label_also_determines_the_pool_of_a_definition() {
    let policies = policy("p", "pools: [ml], cloud: {gke: {config: {spot: true}}}");
    let outcome = advise_with(gke_pool().to_string(), &policies, "--pool-label team").exits(1);
    assert_eq!(outcome.finding("definition-change")["pool"], "ml");
    assert!(!outcome.stdout.contains("would not match"));
    outcome.stdout_has("node-pools delete gpu ");
}

#[test]
fn other_kinds_beside_node_pools_are_skipped_but_a_path_with_only_those_is_an_error() {
    let files = Scratch::default();
    files.write("policy.yaml", policy_for_all_pools());
    let node_class = json!({"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass"});
    let workload = json!({"apiVersion": "apps/v1", "kind": "Deployment"});
    files.write("repo/classes/default.yaml", to_yaml(&[node_class]));
    files.write("repo/inflate.yaml", to_yaml(&[workload]));
    files.write("repo/policy.yaml", policy_for_all_pools());
    files.write("repo/pools/burst.yaml", to_yaml(&[karpenter_pool()]));
    let run = |paths: &str| {
        offline(&files, "advise -f policy.yaml -o json")
            .words(paths)
            .run()
    };
    let outcome = run("--definitions repo");
    assert_eq!(outcome.finding("definition-change")["pool"], "burst");

    for paths in [
        "--definitions repo/classes",
        "--definitions repo/pools --definitions repo/classes/default.yaml",
    ] {
        run(paths)
            .exits(2)
            .stderr_has("found a Kubernetes manifest")
            .stderr_has("repo/classes/default.yaml");
    }
    // This could be a definition that was cut short.
    files.write("repo/pool.json", json!({"name": "gpu"}).to_string());
    run("--definitions repo")
        .exits(2)
        .stderr_has("unrecognized object");
}

#[test]
fn one_page_of_a_longer_list_is_an_error() {
    let page = json!({"value": [aks_pool()], "nextLink": "https://arm.example/pools?page=2"});
    advise(&page, SPEC).exits(2).stderr_has("only one page");
}

#[test]
fn a_command_from_annotations_keeps_the_startup_taint_and_leaves_out_gkes_own() {
    let files = Scratch::default();
    let taints = format!("{STARTUP_TAINT},kubernetes.io/arch=arm64:NoSchedule");
    let annotated = node("n1", "gpu")
        .annotation("node.gke.io/last-applied-node-labels", "team=ml")
        .annotation("node.gke.io/last-applied-node-taints", &taints);
    files.write("nodes.json", node_dump([annotated]));
    let spec = "pools: [gpu], taints: [{key: a, value: b, effect: NoSchedule}]";
    files.write("p.yaml", policy("p", spec));
    offline(&files, "advise -f p.yaml --nodes nodes.json")
        .run()
        .stdout_has(&format!("--node-taints='{STARTUP_TAINT},a=b:NoSchedule'"));
}

#[test]
fn a_suggested_command_does_not_repeat_an_input_that_is_used_up() {
    let files = Scratch::default();
    let labelled = node("n1", "gpu")
        .label("rack", "a")
        .annotation("node.gke.io/last-applied-node-labels", "team=ml");
    let nodes = node_dump([labelled]);
    let definitions = gke_pool().to_string();
    files.write("p.yaml", policy_for_all_pools());
    files.write("nodes.json", &nodes);
    files.write("pool.json", &definitions);
    let drift = |inputs: &str| offline(&files, &format!("drift {inputs}"));

    drift("-f p.yaml --nodes nodes.json --definitions -")
        .stdin(&definitions)
        .run()
        .stdout_has("`poolkeeper import -f p.yaml --nodes nodes.json`");
    let report = drift("-f p.yaml --nodes nodes.json -o json").run().json();
    let revision = report["policies"][0]["revision"].as_str().unwrap();
    let guard = format!("--guard --approve {revision}");
    drift("-f p.yaml --nodes nodes.json --definitions -")
        .words(&guard)
        .stdin(&definitions)
        .run()
        .stdout_has(&format!("`poolkeeper apply -f p.yaml {guard}`"));
    drift("-f - --nodes nodes.json --definitions pool.json")
        .stdin(policy_for_all_pools())
        .run()
        .stdout_has(r#"`poolkeeper apply -f "${POLICY_FILE:?}"`"#);
    drift("-f p.yaml --nodes - --definitions pool.json")
        .stdin(&nodes)
        .run()
        .stdout_has(r#"import -f p.yaml --nodes "${NODE_DUMP:?}" --definitions pool.json`"#);
}

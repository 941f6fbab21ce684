//! How `poolkeeper run` reports findings about pool definitions.

use serde_json::{Value, json};
use testbed::{Cluster, eventually, node};

use super::cluster::{NODE_POOLS, install_karpenter_crd};
use super::fixtures::{gke_cluster, gke_pool, karpenter_pool, with_field};
use super::live::{AKS_CLUSTER, aks_page};
use super::mock_api::{MockApi, Response, google_error};
use crate::harness::{
    GPU_SPEC, Harness, POLICIES_PATH, await_finding, await_metric, has_finding, has_gpu_keys,
    policy, scrape_metrics,
};

const SPOT_POLICY: &str = "pools: [gpu], cloud: {gke: {config: {spot: true}}}";

fn replacement_needed_metric(value: u8) -> String {
    format!("poolkeeper_pool_replacement_needed{{pool=\"gpu\"}} {value}")
}

fn definition_change_events(cluster: &Cluster) -> Vec<Value> {
    cluster
        .events()
        .into_iter()
        .filter(|event| event["reason"] == "DefinitionChange")
        .collect()
}

#[test]
fn a_required_replacement_is_reported_once_in_the_log_status_event_and_metric_until_it_is_done() {
    let cluster = Cluster::fresh();
    cluster.install_crd();
    cluster.register(node("n1", "gpu"));
    cluster.kubectl_apply(&policy("gpu", SPOT_POLICY));
    let cluster_with = |pool| [Response::Json(200, gke_cluster("live", &[pool]))];
    let server = MockApi::start(cluster_with(gke_pool()));
    let daemon = cluster.start(&format!(
        "{} --definitions-interval 200ms",
        server.gke_flags()
    ));
    let status = || cluster.admin().get(&format!("{POLICIES_PATH}/gpu")).ok()["status"].take();

    await_metric(&daemon, &replacement_needed_metric(1));
    eventually("the status has the finding", || {
        status()["findings"][0]["verdict"] == "replace-pool"
    });
    eventually("an Event is recorded", || {
        !definition_change_events(&cluster).is_empty()
    });

    server.set_responses([google_error(403, "PERMISSION_DENIED")]);
    await_metric(
        &daemon,
        r#"poolkeeper_findings{code="definitions-unreadable"} 1"#,
    );
    await_metric(&daemon, &replacement_needed_metric(1));

    server.set_responses(cluster_with(with_field(
        gke_pool(),
        "config.spot",
        json!(true),
    )));
    await_metric(&daemon, &replacement_needed_metric(0));
    eventually("the status has no findings", || {
        status()["findings"] == json!([])
    });
    let log = daemon.stderr();
    assert_eq!(log.matches("config.spot").count(), 1);
    assert_eq!(log.matches("container.clusters.get").count(), 1);
    let events = definition_change_events(&cluster);
    assert_eq!(events.len(), 1, "{events:?}");
    assert_eq!(events[0]["type"], "Warning");
    assert_eq!(events[0]["involvedObject"]["name"], "gpu");
}

#[test]
fn editing_a_policy_file_rereads_the_definitions_and_records_the_event_on_a_node() {
    let cluster = Cluster::shared();
    cluster.register(node("n1", "gpu"));
    cluster.write_policy("gpu", "pools: [gpu], labels: {team: ml}");
    cluster.files.write("pool.json", gke_pool().to_string());
    let daemon = cluster.start("-f policies --definitions pool.json --definitions-interval 24h");
    // Karpenter's NodePools are listed after the files have been read.
    cluster.await_requests(1, |request| request.uri.contains("karpenter.sh"));

    cluster.files.write(
        "pool.json",
        with_field(gke_pool(), "config.serviceAccount", json!("newer")).to_string(),
    );
    cluster.write_policy(
        "gpu",
        "pools: [gpu], cloud: {gke: {config: {serviceAccount: default}}}",
    );
    let change = "is newer and should be default";
    eventually("an Event is recorded", || {
        definition_change_events(&cluster).iter().any(|event| {
            event["involvedObject"]["name"] == "n1"
                && event["message"].as_str().unwrap().contains(change)
        })
    });
    daemon
        .stop()
        .stderr_has("pool definitions read")
        .stderr_has(change);
}

#[test]
fn a_hanging_cloud_api_delays_neither_node_updates_nor_shutdown() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    let server = MockApi::start([Response::Hang]);
    let daemon = cluster.start(&format!(
        "-f policies --request-timeout 1h {}",
        server.gke_flags()
    ));
    eventually("the cloud API gets a request", || {
        !server.requests().is_empty()
    });
    cluster.register(node("n1", "gpu"));
    cluster.await_node("n1", has_gpu_keys);
    daemon.stop();
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn an_agent_logs_that_it_reads_no_definitions() {
    let cluster = Cluster::shared();
    cluster.write_policy("gpu", GPU_SPEC);
    cluster.register(node("n1", "gpu"));
    let server = MockApi::start([Response::Hang]);
    let daemon = cluster.start(&format!("-f policies --node n1 {}", server.gke_flags()));
    daemon.stderr_has("an agent does not read pool definitions");
    cluster.await_node("n1", has_gpu_keys);
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn each_source_keeps_its_last_definitions_while_another_one_changes() {
    let cluster = Cluster::shared();
    cluster.write_policy(
        "all",
        "pools: ['*'], cloud: {gke: {config: {spot: true}}, aks: {scaleSetPriority: Spot}}",
    );
    let cluster_with = |pool| [Response::Json(200, gke_cluster("live", &[pool]))];
    let gke = MockApi::start(cluster_with(gke_pool()));
    let aks = MockApi::start([aks_page(&["web"], None)]);
    let daemon = cluster.start(&format!(
        "-f policies --definitions-interval 200ms {} --aks {AKS_CLUSTER} --aks-endpoint {} --aks-anonymous",
        gke.gke_flags(),
        aks.url
    ));
    let web_needs_replacement = r#"poolkeeper_pool_replacement_needed{pool="web"} 1"#;
    await_metric(&daemon, web_needs_replacement);

    aks.set_responses([Response::Json(403, json!({}))]);
    await_finding(&daemon, "definitions-unreadable");
    let spot = with_field(gke_pool(), "config.spot", json!(true));
    gke.set_responses(cluster_with(spot));
    eventually("the GKE pool needs no replacement", || {
        !scrape_metrics(&daemon).contains(&replacement_needed_metric(1))
    });
    await_metric(&daemon, web_needs_replacement);
    daemon
        .stop()
        .stderr_has("agentPools/read")
        .stderr_has("the last definitions remain in use");
}

#[test]
fn without_any_flag_the_daemon_reads_gkes_annotations_and_karpenter_where_it_may() {
    let cluster = Cluster::fresh();
    install_karpenter_crd(&cluster);
    cluster.admin().post(NODE_POOLS, &karpenter_pool()).ok();
    cluster.write_policy("gpu", "pools: [gpu], labels: {team: ml, extra: x}");
    cluster.write_policy(
        "burst",
        "pools: [burst], taints: [{key: t, effect: NoSchedule}]",
    );
    let daemon = cluster.start("-f policies --observe");
    await_finding(&daemon, "autoscaler-blind");

    // A pool that appears later is noticed without waiting for the next periodic read.
    let mut annotated = node("n1", "gpu");
    annotated.0["metadata"]["annotations"] =
        json!({"node.gke.io/last-applied-node-labels": "team=web"});
    cluster.register(annotated);
    await_finding(&daemon, "definition-conflict");
    assert!(!has_finding(&scrape_metrics(&daemon), "definition-change"));
    daemon.stop();

    cluster.kubectl("create clusterrole limited --verb=list,watch,create --resource=nodes,events");
    cluster.kubectl("create clusterrolebinding limited --clusterrole=limited --user=limited");
    let as_limited_user = format!("--kubeconfig {}", cluster.kubeconfig("limited"));
    let daemon = cluster.start(&format!("-f policies --observe {as_limited_user}"));
    await_finding(&daemon, "definition-conflict");
    let metrics = scrape_metrics(&daemon);
    assert!(!has_finding(&metrics, "autoscaler-blind"));
    assert!(!has_finding(&metrics, "definitions-unreadable"));
    let log = daemon.stop().stderr;
    assert!(!log.to_lowercase().contains("karpenter"), "{log}");
}

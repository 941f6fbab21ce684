//! What `run` shows: HTTP routes, metrics, policy status, Events and JSON logs.

use serde_json::{Value, json};
use testbed::{Cluster, Daemon, NODES, eventually, node};

use super::commands::troubled_cluster;
use super::release::assert_becomes_compatible;
use super::surface::Surface;
use super::{install_crd, json, online, start};
use crate::harness::{POLICIES_PATH, await_finding, has_finding, scrape_metrics};

const CRD: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodepoolpolicies.poolkeeper.io";

fn add_routes(surface: &mut Surface, daemon: &Daemon) {
    for path in ["/metrics", "/healthz", "/readyz"] {
        let response = daemon.endpoint().request("GET", path).send().unwrap();
        let subject = format!("GET {path}");
        surface.add(&subject, "status", response.status().as_u16());
        surface.add(
            &subject,
            "content type",
            response.headers()["content-type"].to_str().unwrap(),
        );
    }
}

pub(super) fn add_metrics(surface: &mut Surface, daemon: &Daemon) {
    let metrics = scrape_metrics(daemon);
    for line in metrics.lines() {
        if let Some(declaration) = line.strip_prefix("# TYPE ") {
            let (name, kind) = declaration.split_once(' ').unwrap();
            surface.add(&format!("metric {name}"), "type", kind);
        } else if !line.starts_with('#') {
            let (series, _value) = line.rsplit_once(' ').unwrap();
            let (name, labels) = series.split_once('{').unwrap_or((series, ""));
            let subject = format!("metric {name}");
            surface.add_subject(&subject);
            for label in labels.trim_end_matches('}').split_terminator(',') {
                surface.add(&subject, "label", label);
            }
        }
    }
}

pub(super) fn add_status(surface: &mut Surface, name: &str, mut status: Value) {
    for condition in status["conditions"].as_array_mut().into_iter().flatten() {
        let subject = format!("{name} condition {}", condition["type"].as_str().unwrap());
        surface.add(&subject, "reason", &condition["reason"]);
        // The reason is promised for a suspended policy, but not whether it counts as ready.
        if condition["reason"] == "Suspended" {
            condition.as_object_mut().unwrap().remove("status");
        }
    }
    json::add(surface, name, &status);
}

pub(super) fn add_events(surface: &mut Surface, cluster: &Cluster) {
    for event in cluster
        .events()
        .iter()
        .filter(|event| event["source"]["component"] == "poolkeeper")
    {
        let reason = event["reason"].as_str().unwrap();
        let kind = event["involvedObject"]["kind"].as_str().unwrap();
        surface.add(&format!("event {reason} on {kind}"), "type", &event["type"]);
    }
}

/// Adds the lines that report a finding, a write or lost keys. The rest are progress messages.
fn add_log(surface: &mut Surface, log: &str) {
    // The last line may be only partly written.
    for line in log
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
    {
        let line: Value = serde_json::from_str(line).unwrap();
        if let Some(code) = line["code"].as_str() {
            json::add(surface, &format!("log[{code}]"), &line);
        } else if line["changes"].is_string() {
            json::add(surface, "log[write]", &line);
        } else if line["keys"].is_string() {
            json::add(surface, "log[keys lost]", &line);
        }
    }
}

/// Provokes what an observer reports on a stale CRD, with pool definitions that are missing.
fn add_observer(surface: &mut Surface, cluster: &Cluster) {
    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/allowEviction";
    cluster
        .admin()
        .patch(CRD, &json!([{"op": "remove", "path": field}]))
        .ok();
    let run = online(
        cluster,
        "run --observe --definitions missing.yaml --log-format json",
    );
    let mut observer = start(run.env("POOLKEEPER_EVENTS", "false"));
    for code in ["stale-crd", "definitions-unreadable"] {
        await_finding(&observer, code);
    }
    let status = || cluster.admin().get(&format!("{POLICIES_PATH}/gpu")).ok()["status"].take();
    eventually("the status has a finding", || {
        status()["findings"][0]["code"] == "stale-crd"
    });
    add_status(surface, "observed status", status());
    observer.signal("TERM");
    surface.add(
        "run, on SIGTERM",
        "exit code",
        observer.wait().code().unwrap(),
    );
    add_log(surface, &observer.stderr());
    install_crd(cluster);
}

#[test]
fn run_keeps_its_routes_metrics_status_events_and_log_fields() {
    let cluster = troubled_cluster();
    cluster.register(node("contested-1", "contested"));
    let mut observed = Surface::default();
    add_observer(&mut observed, &cluster);

    cluster.kubectl("apply -f cloud.yaml");
    cluster.register(node("deleted-1", "deleted"));
    let manual_label = json!({"metadata": {"labels": {"team": "ml"}}});
    let kubectl = cluster.admin().as_manager("kubectl-label");
    kubectl
        .patch(&format!("{NODES}/deleted-1"), &manual_label)
        .ok();

    let daemon = start(online(
        &cluster,
        "run --definitions gke.yaml --log-format json",
    ));
    cluster.delete_node("deleted-1");
    eventually("the metrics count a rival", || {
        if cluster.node("contested-1").label("contested").is_some() {
            cluster.set_label("contested-1", "contested", None);
        }
        has_finding(&scrape_metrics(&daemon), "rival")
    });

    assert_becomes_compatible("run", || {
        let mut surface = observed.clone();
        add_routes(&mut surface, &daemon);
        add_metrics(&mut surface, &daemon);
        add_events(&mut surface, &cluster);
        add_log(&mut surface, &daemon.stderr());
        for mut policy in cluster.admin().list(POLICIES_PATH) {
            let name = policy["metadata"]["name"].as_str().unwrap().to_owned();
            // Its status depends on who wrote the node last.
            if name != "contested" {
                add_status(
                    &mut surface,
                    &format!("status {name}"),
                    policy["status"].take(),
                );
            }
        }
        surface
    });
    daemon.stop();
}

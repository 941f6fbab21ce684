//! The alerts and the dashboard use valid PromQL, on series that the binary serves.

use std::process::Command;

use serde_json::{Value, json};
use testbed::{Invocation, Scratch, eventually, node, programs};

use super::helm::{Helm, chart, with_gpu};
use super::json::{items, of_kind, string};
use super::pod::Pod;
use super::rollouts::create_policies_in_every_state;

fn read(name: &str) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(chart().join("monitoring").join(name)).unwrap())
        .unwrap()
}

fn queries() -> Vec<String> {
    let alerts = read("alerts.yaml");
    let dashboard = read("dashboard.json");
    let rules = items(&alerts["groups"]).flat_map(|group| items(&group["rules"]));
    let targets = items(&dashboard["panels"]).flat_map(|panel| items(&panel["targets"]));
    rules
        .chain(targets)
        .map(|query| string(&query["expr"]).replace("$__rate_interval", "5m"))
        .collect()
}

/// Each metric that a query names, once without a label and once with each literal label value.
fn series_in(query: &str) -> Vec<(&str, String)> {
    let mut series = Vec::new();
    for (start, _) in query.match_indices("poolkeeper_") {
        let rest = &query[start..];
        let (name, rest) = rest.split_at(
            rest.find(|c: char| !c.is_ascii_lowercase() && c != '_')
                .unwrap(),
        );
        series.push((name, String::new()));
        let matchers = rest
            .strip_prefix('{')
            .map_or("", |rest| rest.split_once('}').unwrap().0);
        for matcher in matchers
            .split_terminator(',')
            .filter(|matcher| !matcher.contains('$'))
        {
            let (label, values) = matcher.split_once('"').unwrap();
            let label = label.trim_matches(|c: char| !c.is_ascii_lowercase());
            let values = values.trim_end_matches('"').split('|');
            series.extend(values.map(|value| (name, format!("{label}=\"{value}\""))));
        }
    }
    series
}

#[test]
fn promtool_accepts_every_query_and_each_alert_fires_when_it_should() {
    let Some(promtool) = programs::optional("promtool") else {
        return;
    };
    let files = Scratch::default();
    let directory = chart().join("monitoring");
    let promtool = |arguments| Invocation::new(Command::new(&promtool), &files).words(arguments);
    promtool("check rules")
        .args([directory.join("alerts.yaml")])
        .run()
        .exits(0);
    promtool("test rules")
        .args([directory.join("alerts.test.yaml")])
        .run()
        .exits(0);

    let rule = |(index, query)| json!({"record": format!("query_{index}"), "expr": query});
    let rules: Vec<Value> = queries().into_iter().enumerate().map(rule).collect();
    files.write(
        "queries.json",
        json!({"groups": [{"name": "all", "rules": rules}]}).to_string(),
    );
    promtool("check rules queries.json").run().exits(0);
}

#[test]
fn every_alert_has_a_test_and_a_row_in_the_manual() {
    let tests = read("alerts.test.yaml").to_string();
    let manual = std::fs::read_to_string(programs::root().join("docs/monitoring.md")).unwrap();
    for name in items(&read("alerts.yaml")["groups"][0]["rules"]).map(|rule| string(&rule["alert"]))
    {
        assert!(tests.contains(name) && manual.contains(name), "{name}");
    }
}

#[test]
fn alerts_and_the_dashboard_query_only_series_that_are_served() {
    let Some(helm) = Helm::find() else { return };
    let cluster = helm.install(&with_gpu(
        "guard: true, rollouts: true, monitoring: {dashboard: {enabled: true}}",
    ));
    cluster.register(node("n1", "gpu"));
    let pod = Pod::of(&cluster, "deployment/poolkeeper", "n1");
    let _running = pod.start();
    eventually("the node is counted", || {
        pod.metrics().contains("pool=\"gpu\"")
    });
    create_policies_in_every_state(&cluster);

    let metrics = pod.metrics();
    for query in queries() {
        let series = series_in(&query);
        assert!(!series.is_empty(), "{query}");
        for (name, label) in series {
            let is_series =
                |line: &str| line.split(['{', ' ']).next() == Some(name) && line.contains(&label);
            assert!(
                metrics.lines().any(is_series),
                "no {name}{{{label}}} in:\n{metrics}"
            );
        }
    }
}

#[test]
fn the_chart_ships_the_same_alerts_and_dashboard_and_scrapes_its_own_pods() {
    let Some(helm) = Helm::find() else { return };
    let objects = helm.render(
        "monitoring: {podMonitor: {enabled: true, labels: {release: stack}}, prometheusRule: {enabled: true}, dashboard: {enabled: true}}",
    );
    let object_of_kind = |kind: &'static str| of_kind(&objects, kind).next().unwrap();
    assert_eq!(
        object_of_kind("PrometheusRule")["spec"],
        read("alerts.yaml")
    );
    let dashboard: Value = serde_json::from_str(string(
        &object_of_kind("ConfigMap")["data"]["poolkeeper.json"],
    ))
    .unwrap();
    assert_eq!(dashboard, read("dashboard.json"));

    let monitor = object_of_kind("PodMonitor");
    let pod = &object_of_kind("Deployment")["spec"]["template"];
    assert_eq!(monitor["metadata"]["labels"]["release"], "stack");
    assert_eq!(
        monitor["spec"]["podMetricsEndpoints"][0]["port"],
        pod["spec"]["containers"][0]["ports"][0]["name"]
    );
    let selector = &monitor["spec"]["selector"];
    let labels = &pod["metadata"]["labels"];
    assert!(
        selector["matchLabels"]
            .as_object()
            .unwrap()
            .iter()
            .all(|(key, value)| labels[key] == *value)
    );
    let component = &selector["matchExpressions"][0];
    assert!(items(&component["values"]).any(|value| *value == labels[string(&component["key"])]));
}

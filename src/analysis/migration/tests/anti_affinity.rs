//! Required pod anti-affinity.

use serde_json::{Value, json};

use super::{Cluster, HOSTNAME, NONE, ZONE, merged};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn avoiding(app: &str, key: &str) -> Value {
    let term = json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key});
    json!({"spec": {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}})
}

#[test]
fn anti_affinity_works_both_ways_and_warns_where_it_is_not_simulated() {
    let findings = |web: Value, db: Value, db_node: &str| {
        Cluster::new()
            .pod("web-0", "blue-1", web)
            .pod("db-0", db_node, db)
            .findings()
    };
    assert_eq!(
        findings(avoiding("db", HOSTNAME), json!({}), "green-1"),
        ["error no-room"]
    );
    assert_eq!(
        findings(json!({}), avoiding("web", ZONE), "green-1"),
        ["error no-room"]
    );
    assert_eq!(
        findings(avoiding("db", HOSTNAME), json!({}), "blue-1"),
        ["warning unchecked"]
    );
    assert_eq!(findings(avoiding("web", ZONE), json!({}), "green-1"), NONE);
}

#[test]
fn anti_affinity_matches_by_any_operator_and_only_in_its_namespaces() {
    let expression = |operator: &str, values: &[&str]| json!({"matchExpressions": [{"key": "app", "operator": operator, "values": values}]});
    for (selector, scope, expected) in [
        (
            expression("In", &["cache", "db"]),
            json!({}),
            &["error no-room"][..],
        ),
        (expression("In", &["cache"]), json!({}), &[]),
        (expression("NotIn", &["web"]), json!({}), &["error no-room"]),
        (expression("Exists", &[]), json!({}), &["error no-room"]),
        (
            expression("In", &["db"]),
            json!({"namespaces": ["other"]}),
            &[],
        ),
        (
            expression("In", &["db"]),
            json!({"namespaces": ["other", "shop"]}),
            &["error no-room"],
        ),
        (
            expression("In", &["db"]),
            json!({"namespaceSelector": {}}),
            &["error no-room"],
        ),
    ] {
        let term = merged(
            json!({"labelSelector": selector, "topologyKey": HOSTNAME}),
            scope,
        );
        let pod = json!({"spec": {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}});
        let cluster = Cluster::new()
            .pod("web-0", "blue-1", pod)
            .pod("db-0", "green-1", json!({}));
        assert_eq!(cluster.findings(), expected, "{term}");
    }
}

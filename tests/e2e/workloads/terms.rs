//! Affinity and selector terms whose expressions can never be true together.

use super::*;

#[test]
fn expressions_that_contradict_each_other_never_match_wherever_they_are() {
    let fixture = Fixture::web_and_gpu();
    let both = "matchExpressions: [{key: k, operator: In, values: [a]}, {key: k, operator: In, values: [b]}]";
    let term = format!("topologyKey: zone, labelSelector: {{{both}}}");
    let affinity = |kind: &str, list: &str, item: &str| {
        format!(
            "affinity: {{{kind}: {{{list}DuringSchedulingIgnoredDuringExecution: [{{{item}}}]}}}}"
        )
    };
    let valid_term = "{matchExpressions: [{key: cores, operator: Exists}]}";
    for (spec, location) in [
        (
            required_node_affinity(&format!("{{{both}}}")),
            "term 1 of the required nodeAffinity",
        ),
        (
            required_node_affinity(&format!("{valid_term}, {{{both}}}")),
            "term 2 of the required nodeAffinity",
        ),
        (
            affinity(
                "nodeAffinity",
                "preferred",
                &format!("preference: {{{both}}}"),
            ),
            "preferred nodeAffinity",
        ),
        (
            affinity("podAffinity", "required", &term),
            "required podAffinity",
        ),
        (
            affinity("podAntiAffinity", "required", &term),
            "required podAntiAffinity",
        ),
        (
            affinity(
                "podAntiAffinity",
                "preferred",
                &format!("podAffinityTerm: {{{term}}}"),
            ),
            "preferred podAntiAffinity",
        ),
        (
            format!("topologySpreadConstraints: [{{{term}}}]"),
            "topologySpreadConstraints",
        ),
    ] {
        let outcome = fixture.check(&deployment("a", &spec)).exits(1);
        assert_one_finding(
            &outcome,
            "never-matches",
            &[location, r#"{key: k, operator: In, values: ["a", "b"]}"#],
        );
    }
    assert_one_finding(
        &fixture.check(&controller("Deployment", "a", both, "k: a", "")),
        "never-matches",
        &["the selector"],
    );
    let other =
        required_node_affinity("{matchExpressions: [{key: workload, operator: DoesNotExist}]}");
    assert_one_finding(
        &fixture.check(&deployment("a", &format!("{GPU_SELECTOR}, {other}"))),
        "never-matches",
        &["`!workload`"],
    );
}

#[test]
fn anti_affinity_for_two_keys_that_no_pod_has_together_is_reported() {
    let fixture = Fixture::web_and_gpu();
    let avoids = |terms: &str| {
        let list = "requiredDuringSchedulingIgnoredDuringExecution";
        deployment(
            "web",
            &format!("affinity: {{podAntiAffinity: {{{list}: [{terms}]}}}}"),
        )
    };
    let term = |rest: &str, second: &str| {
        let first = "{key: app, operator: In, values: [cache]}";
        avoids(&format!(
            "{{topologyKey: zone, {rest} labelSelector: {{matchExpressions: [{first}, {{key: tier, {second}}}]}}}}"
        ))
    };
    let others = |namespace: &str| {
        pod(
            &format!("name: c, namespace: {namespace}, labels: {{app: cache}}"),
            "",
        ) + &pod(
            &format!("name: d, namespace: {namespace}, labels: {{tier: db}}"),
            "",
        )
    };
    let db = "operator: In, values: [db]";
    let finding = assert_one_finding(
        &fixture.check(&(term("", db) + &others("default"))),
        "anded-terms",
        &["`app=cache` and `tier=db`"],
    );
    let split: Vec<&str> = string_field(&finding, "fix")
        .split('`')
        .skip(1)
        .step_by(2)
        .collect();
    assert_eq!(split.len(), 2);
    assert_no_findings(fixture.check(&(avoids(&split.join(", ")) + &others("default"))));

    assert_no_findings(fixture.check(&(term("", db) + &others("far"))));
    for namespaces in ["namespaces: [far],", "namespaceSelector: {},"] {
        assert_one_finding(
            &fixture.check(&(term(namespaces, db) + &others("far"))),
            "anded-terms",
            &["same namespaces"],
        );
    }
    let both = pod("name: e, labels: {app: cache, tier: db}", "");
    assert_no_findings(fixture.check(&(term("", db) + &others("default") + &both)));
    assert_no_findings(
        fixture.check(&(term("", "operator: In, values: [unseen]") + &others("default"))),
    );
    assert_no_findings(
        fixture.check(&(term("", "operator: NotIn, values: [db]") + &both + &deployment("x", ""))),
    );
}

//! Invalid input gets an error with its location, its cause and a fix.

use testbed::Scratch;

use super::{NODES, POLICY, as_json, drift, validate};
use crate::harness::{offline, policy};

#[test]
fn an_error_shows_its_line_and_its_fix() {
    let expected = "\
error: \"team:payments\" is not a label key
 --> p.yaml:8:5
  |
8 |     team:payments:
  |     ^^^^^^^^^^^^^
  |
  = help: write `team: payments`, with a space after the colon

";
    assert_eq!(
        validate(POLICY.replace("workload: gpu", "team:payments:"))
            .exits(2)
            .stderr,
        expected
    );
    for lines in [
        "team:payments",
        "team:payments\n    a: b",
        "a: b\n    team:payments",
        "team=payments",
    ] {
        validate(POLICY.replace("workload: gpu", lines))
            .exits(2)
            .stderr_has("write `team: payments`");
    }
}

#[test]
fn all_errors_of_all_files_are_shown_together() {
    let files = Scratch::default();
    let with_three_errors = POLICY
        .replace("annotations", "anotations")
        .replace("NoSchedule", "NoShedule")
        .replace("workload: gpu", "kubernetes.io/os: linux");
    files.write("p/a.yaml", with_three_errors);
    files.write("p/b.yaml", policy("b", "pools: []"));
    let outcome = offline(&files, "validate -f p").run().exits(2);
    let locations: Vec<&str> = outcome
        .stderr
        .lines()
        .filter_map(|line| line.split("--> ").nth(1))
        .collect();
    assert_eq!(
        locations,
        [
            "p/a.yaml:8:5",
            "p/a.yaml:9:3",
            "p/a.yaml:14:15",
            "p/b.yaml:6:8"
        ]
    );
    outcome
        .stderr_has("belongs to the kubelet")
        .stderr_has("mean `annotations`?")
        .stderr_has("mean `NoSchedule`?");
}

#[test]
fn an_invalid_policy_is_rejected_with_the_cause() {
    let too_long = format!("labels: {{a: {}}}", "x".repeat(64));
    for (keys, cause) in [
        ("labels: {a: b, a: c}", "twice"),
        (
            "labels: {a: b}, once: {labels: {a: b}}",
            "is in both `labels` and `once.labels`",
        ),
        (
            "taints: [{key: a, effect: NoExecute}], absent: {taints: [{key: a}]}",
            "is in both",
        ),
        ("labels: {a/b/c: d}", "is not a label key"),
        ("labels: {Example.com/a: d}", "is not a label key"),
        ("labels: {a: -b}", "is not a valid label value"),
        (&too_long, "longer than 63"),
        ("labels: [a]", "must be a map"),
        ("labels: {a: [b]}", "must be a string"),
        ("labels: {karpenter.sh/nodepool: a}", "reserved"),
        ("annotations: {poolkeeper.io/managed: a}", "reserved"),
        (
            "taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute}]",
            "reserved",
        ),
        (
            "absent: {taints: [{key: ToBeDeletedByClusterAutoscaler}]}",
            "reserved",
        ),
        ("taints: [{key: a}]", "`effect` is missing"),
        (
            "selector: {matchLabel: {a: b}}",
            "did you mean `matchLabels`?",
        ),
        (
            "selector: {matchExpressions: [{key: a, operator: in, values: [b]}]}",
            "mean `In`?",
        ),
        ("labels: {a: '{{ pool'}", "not a usable template"),
        ("labels: {a: {{ pool }}}", "in quotes"),
        ("priority: high", "a whole number"),
    ] {
        let text = policy("p", &format!("pools: [gpu], {keys}"));
        validate(text)
            .exits(2)
            .stderr_has("p.yaml:6:")
            .stderr_has(cause);
    }
    validate(policy("p", "labels: {a: b}"))
        .exits(2)
        .stderr_has("does not say which nodes");
    validate(policy("p", "pools: null, selector: {}"))
        .exits(2)
        .stderr_has("`pools` is empty");
    validate(policy("p", "pools: [a]").repeat(2))
        .exits(2)
        .stderr_has("the other is at p.yaml:11");
}

#[test]
fn a_typo_in_the_kind_or_api_version_is_an_error_even_next_to_a_valid_policy() {
    for (correct, typo) in [
        ("NodePoolPolicy", "NodepoolPolicy"),
        ("NodePoolPolicy", "NodePoolPolicies"),
        ("NodePoolPolicy", "Policy"),
        ("v1alpha1", "v1"),
        ("poolkeeper.io", "poolkeper.io"),
        ("poolkeeper.io/v1alpha1", "v1"),
        ("apiVersion", "apiversion"),
        ("kind: NodePoolPolicy\n", ""),
    ] {
        let text = POLICY.replace(correct, typo) + &policy("good", "pools: [a]");
        validate(text).exits(2).stderr_has("p.yaml:");
    }
}

#[test]
fn the_error_for_a_truncated_or_malformed_file_says_what_is_wrong_with_it() {
    let json = as_json(NODES).to_string();
    let table = "NAME   STATUS   ROLES    AGE   VERSION\nn1     Ready    <none>   1d    v1.34.3\n";
    for (nodes, cause) in [
        (&json[..json.len() / 2], "truncated"),
        (NODES.split("kind: List").next().unwrap(), "truncated"),
        (&NODES.replace("    name: n1", "\tname: n1"), "tab"),
        (table, "table output"),
        (&format!("Warning: deprecated\n{json}"), "without `2>&1`"),
        (&format!("WARNING: old\n\n{json}"), "without `2>&1`"),
        (
            r#"{"kind": "Node", "metadata": {"name": "n1"}, "spec": "x"}"#,
            r#"spec: invalid type: string "x", expected an object"#,
        ),
        (
            r#"{"kind": "Node", "metadata": {"name": "n1", "labels": {"a": []}}}"#,
            "metadata.labels.a: invalid type",
        ),
        (
            "Name:               n1\nRoles:              <none>\n",
            "kubectl describe",
        ),
        ("", "the file is empty"),
        (&format!("```yaml\n{NODES}```"), "Markdown code block"),
        (&format!("// nodes\n{json}"), "comment"),
        (
            &NODES.replacen("kind: Node", "kind: node", 1),
            "write `kind: Node`",
        ),
        (
            &NODES.replacen("kind: Node", "kind: ' Node '", 1),
            "write `kind: Node`",
        ),
        ("No resources found\n", "plain text"),
        (POLICY, "expected nodes, found a \"NodePoolPolicy\""),
    ] {
        drift(POLICY, nodes)
            .exits(2)
            .stderr_has("nodes.txt")
            .stderr_has(cause);
    }
    validate(POLICY.replace("    workload", "\tworkload"))
        .exits(2)
        .stderr_has("p.yaml:8:")
        .stderr_has("tab");
    validate(&POLICY[..POLICY.find("gpu]").unwrap()])
        .exits(2)
        .stderr_has("truncated");
    validate(POLICY.replace("workload: ", "workload:\u{a0}"))
        .exits(2)
        .stderr_has("no-break space");
    validate(NODES)
        .exits(2)
        .stderr_has("there is no policy in p.yaml");
    let latin_1: Vec<u8> = POLICY.chars().map(|character| character as u8).collect();
    validate(latin_1)
        .exits(2)
        .stderr_has("p.yaml:10:")
        .stderr_has("not UTF-8");
}

#[test]
fn control_characters_in_values_are_escaped_in_the_terminal_and_in_markdown() {
    let files = Scratch::default();
    let hostile_value = r#""\e[31m\u202e ``` <b>[x](y)\n# title""#;
    files.write("p.yaml", POLICY.replace("Zoë", hostile_value));
    files.write(
        "bad.yaml",
        POLICY.replace("workload: gpu", "workload: \"\u{1b}[2J\""),
    );
    files.write("nodes.yaml", NODES);
    for command in [
        "drift",
        "drift -o markdown",
        "explain n1",
        "drift -f bad.yaml",
    ] {
        let outcome = offline(&files, command)
            .words("-f p.yaml --nodes nodes.yaml")
            .run();
        let outcome = if command.contains("bad.yaml") {
            outcome.stderr_has("[2J")
        } else {
            outcome.stdout_has("[31m")
        };
        let text = outcome.stdout + &outcome.stderr;
        assert!(
            !text.contains(['\u{1b}', '\u{202e}']) && !text.contains("\n# title"),
            "{text}"
        );
    }
}

#[test]
fn a_windows_1252_byte_in_json_is_reported_as_an_encoding_error_at_its_column() {
    let inputs: [(&[u8], &str); 2] = [
        (b"{\"kind\":\"caf\xe9\"}", ":1:13"),
        (b"{\"kind\":\xe9}", ":1:9"),
    ];
    for (json, place) in inputs {
        validate(json)
            .exits(2)
            .stderr_has("not UTF-8")
            .stderr_has(place);
    }
}

#[test]
fn a_json_string_with_no_closing_quote_is_not_taken_for_truncation() {
    validate("{\"spec\": {\"a\": \"b\n}}\n")
        .exits(2)
        .stderr_has("no closing quote")
        .stderr_has(":1:17");
}

//! Exit codes and JSON output, from scenarios that provoke every finding and optional field.
//! The findings that only `run` reports are in `daemon`.

use serde_json::{Value, json};
use testbed::{Cluster, Invocation, NODES, Outcome, Scratch, eventually, node};

use super::release::assert_compatible;
use super::surface::Surface;
use super::{copy_inputs, flags, install_crd, json, offline, online};

/// Command lines whose exit code is pinned. Leading `NAME=value` words set variables.
const OFFLINE_EXIT_CODES: &str = "
    --help
    --version
    help drift
    no-such-command
    drift --no-such-flag
    crd
    crd extra
    schema
    schema extra
    completions bash
    completions
    validate
    validate -f gpu.yaml
    validate -f gpu.yaml --fail-on warning
    validate -f coerced.yaml
    validate -f coerced.yaml --fail-on warning
    validate -f invalid.yaml
    validate -f missing.yaml
    validate -f gpu.yaml --config missing.toml
    validate -f gpu.yaml --config unknown-setting.toml
    POOLKEEPER_PORT=tcp://10.0.0.1:80 validate -f gpu.yaml
    POOLKEEPER_FILES=gpu.yaml,coerced.yaml validate
    drift -f gpu.yaml
    drift -f invalid.yaml --nodes nodes.yaml
    drift -f gpu.yaml --nodes missing.yaml
    drift --nodes nodes.yaml
    drift --nodes nodes.yaml --fail-on warning
    drift -f gpu.yaml --nodes nodes.yaml
    drift -f gpu.yaml --nodes nodes.yaml -o markdown
    drift -f gpu.yaml --nodes nodes.yaml --fail-on error
    drift -f gpu.yaml --nodes nodes.yaml --fail-on nothing
    drift -f gpu.yaml --nodes nodes.yaml --allow no-such-code
    drift -f findings.yaml --nodes nodes.yaml --fail-on error
    drift -f findings.yaml --nodes nodes.yaml --fail-on error --allow render-failed
    drift -f findings.yaml --nodes nodes.yaml --fail-on error --allow render-failed:web
    drift -f findings.yaml --nodes nodes.yaml --fail-on error --allow render-failed:gpu
    drift -f findings.yaml --nodes nodes.yaml --fail-on error --allow held,render-failed
    drift -f findings.yaml --nodes nodes.yaml --fail-on error,drift --allow render-failed
    drift -f findings.yaml --nodes nodes.yaml --fail-on warning --allow render-failed
    POOLKEEPER_FAIL_ON=error drift -f gpu.yaml --nodes nodes.yaml
    advise -f gpu.yaml --definitions gke.yaml
    advise -f gpu.yaml --definitions gke.yaml --fail-on warning
    advise -f gpu.yaml --definitions missing.yaml
    advise -f cloud.yaml --definitions gke.yaml
    advise -f cloud.yaml --definitions gke.yaml --allow definition-change:gpu
    POOLKEEPER_DEFINITIONS=gke.yaml advise -f gpu.yaml
    POOLKEEPER_CLUSTER=live advise -f gpu.yaml --definitions gke.yaml
    POOLKEEPER_CLUSTER=other advise -f gpu.yaml --definitions gke.yaml
    advise --terraform-plan plan.json
    advise --terraform-plan plan.json --allow definition-change,pool-deleted
    advise --terraform-plan plan.json --allow definition-change:cluster/live,definition-change:replaced,pool-deleted:deleted
    advise --terraform-plan gpu.yaml
    check --nodes nodes.yaml
    check -f gpu.yaml --nodes nodes.yaml --workloads workloads.yaml
    check -f gpu.yaml --nodes nodes.yaml --workloads workloads.yaml --fail-on drift
    check -f gpu.yaml --nodes nodes.yaml --workloads missing.yaml
    import --nodes nodes.yaml
    import --nodes missing.yaml
    pools -f gpu.yaml --nodes nodes.yaml
    pools --nodes missing.yaml
    explain web-1 -f findings.yaml --nodes nodes.yaml
    explain node/web-1 --nodes nodes.yaml
    explain no-such-node --nodes nodes.yaml
    admission -f gpu.yaml
    admission -f invalid.yaml
    apply -f gpu.yaml
    release --all
    run -f gpu.yaml
    drift -f gpu.yaml --nodes nodes.yaml -o sarif
    drift -f gpu.yaml --nodes nodes.yaml -o github
    drift -f gpu.yaml --nodes nodes.yaml -o html
    drift -f gpu.yaml --nodes nodes.yaml --pool web
    drift -f gpu.yaml --nodes nodes.yaml --node gpu-1
    drift -f gpu.yaml --nodes nodes.yaml -l disk=ssd
    drift -f findings.yaml --nodes nodes.yaml --fail-on error --baseline empty-baseline.json
    drift -f gpu.yaml --nodes nodes.yaml --baseline missing.json
    validate -f staged-edit.yaml
    import --nodes nodes.yaml --per-node
    migration
    migration gpu --nodes nodes.yaml
    migration gpu --nodes nodes.yaml --workloads workloads.yaml
    migration gpu --nodes nodes.yaml --workloads workloads.yaml --for ready-to-drain --allow unchecked
    migration gpu --to web --nodes nodes.yaml --workloads workloads.yaml
    migration gpu --nodes nodes.yaml --workloads workloads.yaml --wait 1s
";

/// Command lines whose `-o json` output is pinned, each with a short name for its entries.
const OFFLINE_JSON: [(&str, &str); 21] = [
    ("validate", "validate -f gpu.yaml -f coerced.yaml"),
    (
        "drift",
        "drift -f gpu.yaml -f findings.yaml --nodes nodes.yaml",
    ),
    (
        "drift-prune",
        "drift -f gpu.yaml --nodes nodes.yaml --prune",
    ),
    (
        "advise-gke",
        "advise -f gpu.yaml -f cloud.yaml --definitions gke.yaml",
    ),
    (
        "advise-karpenter",
        "advise -f gpu.yaml --definitions karpenter.yaml",
    ),
    ("advise-terraform", "advise --terraform-plan plan.json"),
    (
        "check",
        "check -f gpu.yaml --nodes nodes.yaml --workloads workloads.yaml",
    ),
    ("import-one", "import --nodes nodes.yaml -f keep-team.yaml"),
    ("import-list", "import --nodes nodes.yaml"),
    ("pools", "pools -f gpu.yaml --nodes nodes.yaml"),
    (
        "pools-providers",
        "pools --nodes providers.yaml --pool-label example.com/pool",
    ),
    (
        "explain-gpu",
        "explain gpu-1 -f gpu.yaml -f findings.yaml --nodes nodes.yaml",
    ),
    (
        "explain-web",
        "explain web-1 -f findings.yaml --nodes nodes.yaml",
    ),
    ("explain-no-pool", "explain bare --nodes nodes.yaml"),
    ("failure", "validate -f invalid.yaml"),
    (
        "drift-pool",
        "drift -f gpu.yaml --nodes nodes.yaml --pool gpu",
    ),
    (
        "drift-allowed",
        "drift -f findings.yaml --nodes nodes.yaml --allow render-failed",
    ),
    (
        "drift-baseline",
        "drift -f findings.yaml --nodes nodes.yaml --baseline baseline.json",
    ),
    (
        "pools-annotation",
        "pools --nodes nodes.yaml --pool-annotation note",
    ),
    (
        "migration",
        "migration gpu --nodes nodes.yaml --workloads workloads.yaml",
    ),
    (
        "migration-to",
        "migration gpu --to web --nodes nodes.yaml --workloads workloads.yaml",
    ),
];

fn run_line(line: &str, mut invocation: Invocation) -> Outcome {
    for word in line.split_whitespace() {
        invocation = match word.split_once('=') {
            Some((name, value)) if name.starts_with("POOLKEEPER_") => invocation.env(name, value),
            _ => invocation.args([word]),
        };
    }
    invocation.run()
}

fn add_exit_code(surface: &mut Surface, subject: &str, outcome: &Outcome) {
    surface.add(
        subject,
        "exit code",
        outcome.code.expect("a signal ended poolkeeper"),
    );
}

fn add_output(surface: &mut Surface, name: &str, outcome: &Outcome) {
    add_exit_code(surface, name, outcome);
    json::add(surface, name, &outcome.json());
}

#[test]
fn offline_commands_keep_their_exit_codes() {
    let files = Scratch::default();
    copy_inputs(&files);
    let mut surface = Surface::default();
    for line in OFFLINE_EXIT_CODES.trim().lines().map(str::trim) {
        add_exit_code(&mut surface, line, &run_line(line, offline(&files, "")));
    }
    assert_compatible("exit-codes", &surface);
}

#[test]
fn every_command_has_a_pinned_exit_code() {
    let commands = flags::command_names();
    assert!(!commands.is_empty());
    for command in commands {
        assert!(
            OFFLINE_EXIT_CODES
                .lines()
                .any(|line| line.split_whitespace().next() == Some(command.as_str())),
            "add a line for `{command}` to OFFLINE_EXIT_CODES"
        );
    }
}

#[test]
fn offline_commands_keep_their_json() {
    let files = Scratch::default();
    copy_inputs(&files);
    let drift = || offline(&files, "drift -f findings.yaml --nodes nodes.yaml");
    files.write("baseline.json", drift().words("-o json").run().stdout);
    let mut surface = Surface::default();
    // SARIF's own schema fixes its fields. Code scanning tracks an alert by these values.
    let sarif = drift().words("-o sarif").run().json();
    for result in sarif["runs"][0]["results"].as_array().unwrap() {
        let subject = format!("sarif[{}]", result["ruleId"].as_str().unwrap());
        for field in ["level", "partialFingerprints"] {
            json::add(&mut surface, &format!("{subject}.{field}"), &result[field]);
        }
    }
    for (name, line) in OFFLINE_JSON {
        add_output(
            &mut surface,
            name,
            &offline(&files, line).words("-o json").run(),
        );
    }
    let admission = offline(&files, "admission -f gpu.yaml --api-version v1 -o json").run();
    let mut manifests = admission.exits(0).json();
    // The variables are the inside of the generated program.
    manifests["items"][0]["spec"]
        .as_object_mut()
        .unwrap()
        .remove("variables");
    json::add(&mut surface, "admission", &manifests);
    for (name, line) in [
        ("log-invalid-input", "validate -f invalid.yaml"),
        ("log-warning", "validate -f coerced.yaml"),
        ("log-failure", "validate"),
    ] {
        for log_line in offline(&files, line)
            .words("--log-format json")
            .run()
            .stderr
            .lines()
        {
            json::add(&mut surface, name, &serde_json::from_str(log_line).unwrap());
        }
    }
    assert_compatible("json", &surface);
}

/// A cluster with the policies of `cluster.yaml`, and a node for each way that they can fare.
pub fn troubled_cluster() -> Cluster {
    let cluster = Cluster::fresh();
    copy_inputs(&cluster.files);
    install_crd(&cluster);
    for pool in ["gpu", "held", "locked", "unrenderable", "suspended"] {
        cluster.register(node(&format!("{pool}-1"), pool));
    }
    cluster.kubectl("apply -f gpu.yaml -f cluster.yaml");
    eventually("writes to locked-1 are refused", || {
        let edit = json!({"metadata": {"labels": {"probe": "x"}}});
        cluster
            .admin()
            .patch(&format!("{NODES}/locked-1?dryRun=All"), &edit)
            .code
            == 422
    });
    cluster
}

#[test]
fn commands_on_a_cluster_keep_their_exit_codes_and_json() {
    let cluster = troubled_cluster();
    let mut surface = Surface::default();
    // Each step starts from the nodes as the step before left them.
    for (name, line) in [
        ("1-drift", "drift"),
        ("2-apply", "apply"),
        ("3-apply-file", "apply -f gpu.yaml"),
        ("4-drift-file", "drift -f gpu.yaml"),
        ("5-check", "check -f evicting.yaml"),
        ("6-release-dry-run", "release gpu unknown --dry-run"),
        ("7-release", "release --all"),
        ("8-drift-fleet", "drift -f gpu.yaml --all-contexts"),
        ("9-pools-fleet", "pools -f gpu.yaml --all-contexts"),
    ] {
        add_output(
            &mut surface,
            name,
            &online(&cluster, line).words("-o json").run(),
        );
    }
    let mut admission = online(&cluster, "admission -f gpu.yaml -o json");
    if testbed::programs::skips_mutating_policies() {
        admission = admission.words("--api-version v1beta1");
    }
    let admission: Value = admission.run().exits(0).json();
    surface.add(
        "admission",
        "served version",
        &admission["items"][0]["apiVersion"],
    );

    cluster.kubeconfig("limited");
    for line in [
        "admission",
        "apply --allow held,invalid-policy,render-failed,write-refused",
        "apply --allow held,invalid-policy,render-failed,write-refused --fail-on error",
        "apply -f invalid.yaml",
        "apply -f gpu.yaml --kubeconfig .kube/limited",
        "check",
        "explain gpu-1",
        "import",
        "pools",
        "pools --context other",
        "POOLKEEPER_CONTEXT=test pools",
        "POOLKEEPER_CONTEXT=other pools",
        "POOLKEEPER_KUBECONFIG=.kube/limited pools",
        "release",
        "release gpu --all",
        "release unknown",
        "release unknown --fail-on warning",
        "release unknown --fail-on warning --allow no-match",
        "run -f invalid.yaml",
    ] {
        add_exit_code(&mut surface, line, &run_line(line, online(&cluster, "")));
    }
    assert_compatible("cluster-commands", &surface);
}

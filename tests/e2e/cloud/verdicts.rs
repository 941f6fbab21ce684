//! The findings and verdicts for the fields of `spec.cloud`.

use serde_json::{Value, json};
use testbed::Scratch;

use super::advise::{advise, advise_with, finding_codes, script};
use super::fixtures::{aks_pool, eks_group, eks_group_with_template, gke_pool, with_field};
use crate::harness::{offline, policy};

/// `cloud` is the content of `spec.cloud`, and must change only `field`.
#[track_caller]
fn assert_verdict(pool: &Value, cloud: &str, field: &str, verdict: &str) {
    let exit_code = if verdict == "replace-pool" { 1 } else { 0 };
    let change = advise(pool, &format!("cloud: {{{cloud}}}"))
        .exits(exit_code)
        .finding("definition-change");
    assert_eq!(change["key"], field, "{cloud}");
    assert_eq!(change["verdict"], verdict, "{cloud}");
    assert_eq!(script(&change).is_empty(), verdict == "unknown", "{cloud}");
}

#[test]
fn each_changed_field_gets_its_verdict_and_only_replace_pool_fails() {
    assert_verdict(
        &gke_pool(),
        "gke: {config: {tags: [web]}}",
        "config.tags",
        "in-place",
    );
    assert_verdict(
        &gke_pool(),
        "gke: {config: {machineType: g2-standard-16}}",
        "config.machineType",
        "roll",
    );
    assert_verdict(
        &gke_pool(),
        "gke: {config: {bootDisk: {sizeGb: 300}}}",
        "config.diskSizeGb",
        "roll",
    );
    assert_verdict(
        &gke_pool(),
        "gke: {config: {spot: true}}",
        "config.spot",
        "replace-pool",
    );
    assert_verdict(
        &gke_pool(),
        "gke: {config: {gcfsConfig: {enabled: true}}}",
        "config.gcfsConfig.enabled",
        "roll",
    );
    assert_verdict(&gke_pool(), "gke: {version: '1.31'}", "version", "unknown");
    assert_verdict(
        &eks_group(),
        "eks: {capacityType: SPOT}",
        "capacityType",
        "replace-pool",
    );
    assert_verdict(&eks_group(), "eks: {version: '1.33'}", "version", "roll");
    assert_verdict(
        &eks_group(),
        "eks: {launchTemplate: {version: 4}}",
        "launchTemplate.version",
        "replace-pool",
    );
    assert_verdict(
        &eks_group_with_template(),
        "eks: {launchTemplate: {version: 4}}",
        "launchTemplate.version",
        "roll",
    );
    assert_verdict(
        &eks_group_with_template(),
        "eks: {diskSize: 80}",
        "diskSize",
        "unknown",
    );
    assert_verdict(
        &aks_pool(),
        "aks: {osDiskSizeGB: 128}",
        "osDiskSizeGb",
        "replace-pool",
    );
    assert_verdict(&aks_pool(), "aks: {osSKU: AzureLinux}", "osSku", "roll");
    assert_verdict(&aks_pool(), "aks: {osSku: Windows2022}", "osSku", "unknown");
}

#[test]
fn defaults_list_order_and_letter_case_are_not_differences() {
    for (pool, cloud) in [
        (
            gke_pool(),
            "gke: {config: {spot: false, serviceAccount: default, tags: [], localSsdCount: 0}}",
        ),
        (
            gke_pool(),
            "gke: {maxPodsConstraint: {maxPodsPerNode: 64}, config: {diskSizeGb: '150'}}",
        ),
        (
            gke_pool(),
            "gke: {locations: [europe-west1-c, europe-west1-b], version: 1.32}",
        ),
        (
            gke_pool(),
            "gke: {config: {taints: [{key: dedicated, value: gpu, effect: NoSchedule}]}}",
        ),
        (
            gke_pool(),
            "gke: {config: {imageType: cos_containerd}}, eks: {capacityType: SPOT}",
        ),
        (
            eks_group(),
            "eks: {instanceTypes: [c6g.large, c7g.large], labels: {team: data}}",
        ),
        (
            aks_pool(),
            "aks: {osType: Linux, enableFIPS: false, spotMaxPrice: -1}",
        ),
    ] {
        let outcome = advise(&pool, &format!("cloud: {{{cloud}}}")).exits(0);
        assert_eq!(outcome.json()["findings"], json!([]), "{cloud}");
    }
}

#[test]
fn a_finding_names_its_cluster_and_can_be_accepted_in_that_one_only() {
    let policy = policy("p", "pools: ['*'], cloud: {eks: {capacityType: SPOT}}");
    let run = |flags: &str| advise_with(eks_group().to_string(), &policy, flags);
    let finding = run("").exits(1).finding("definition-change");
    let cluster = finding["cluster"].as_str().unwrap();
    let pool = finding["pool"].as_str().unwrap();
    run(&format!("--allow definition-change:{cluster}/{pool}")).exits(0);
    run(&format!("--allow definition-change:other/{pool}")).exits(1);
    run(&format!("--allow definition-change:cluster/{cluster}")).exits(1);
}

#[test]
fn an_unknown_or_wrongly_typed_field_is_an_error_with_its_line() {
    let head = "apiVersion: poolkeeper.io/v1alpha1\nkind: NodePoolPolicy\nmetadata: {name: p}\nspec:\n  pools: [gpu]\n  cloud:\n";
    for (cloud, expected_error) in [
        (
            "gke: {config: {machinType: x}}",
            "did you mean `machineType`?",
        ),
        (
            "gke: {machine_type: x}",
            "did you mean `config.machineType`?",
        ),
        (
            "gke: {config: {accelerators: [{acceleratorTyp: x}]}}",
            "did you mean `acceleratorType`?",
        ),
        (
            "gke: {config: {taints: [{key: a, effect: Never}]}}",
            "takes a list of taints",
        ),
        ("gke: {config: big}", "takes a map"),
        ("eks: {instanceTypes: m6i.large}", "takes a list"),
        ("aks: {vmSize: [a]}", "takes one value"),
    ] {
        let text = format!("{head}    {cloud}\n");
        offline(&Scratch::default(), "validate -f -")
            .stdin(&text)
            .run()
            .exits(2)
            .stderr_has(expected_error)
            .stderr_has("input:7:");
        advise_with(gke_pool().to_string(), &text, "")
            .exits(2)
            .stderr_has(expected_error);
    }
}

#[test]
fn the_higher_priority_wins_a_field_and_a_tie_is_a_conflict() {
    let disk_policy = |name, priority, size| {
        let cloud = format!("gke: {{config: {{diskSizeGb: {size}}}}}");
        policy(
            name,
            &format!("pools: [gpu], priority: {priority}, cloud: {{{cloud}}}"),
        )
    };
    let run = |policies: String| advise_with(gke_pool().to_string(), &policies, "");

    let different_priorities = run(disk_policy("a", 0, 300) + &disk_policy("b", 1, 150));
    assert_eq!(different_priorities.json()["findings"], json!([]));

    let equal_priorities = run(disk_policy("a", 0, 150) + &disk_policy("b", 0, 300));
    assert_eq!(finding_codes(&equal_priorities), ["conflict"]);
}

#[test]
fn a_policy_that_was_compared_with_no_definition_is_reported() {
    let run = |spec| {
        advise_with(
            gke_pool().to_string(),
            &policy("p", spec),
            "--fail-on warning",
        )
        .exits(1)
    };
    run("pools: [gpus], labels: {a: b}").stdout_has("the nearest pool is gpu");
    run("pools: [gpu], cloud: {eks: {diskSize: 1}}").stdout_has("matches no EKS pool definition");
    run("selector: {matchLabels: {example.com/x: z}}, cloud: {gke: {config: {spot: true}}}")
        .stdout_has("cannot tell");
}

#[test]
fn an_allowed_replacement_passes_and_its_runbook_is_shown_once() {
    let files = Scratch::default();
    files.write("pool.json", gke_pool().to_string());
    files.write(
        "p.yaml",
        policy(
            "p",
            "pools: [gpu], cloud: {gke: {config: {spot: true, serviceAccount: x}}}",
        ),
    );
    let run = |flags| {
        offline(&files, "advise -f p.yaml --definitions pool.json")
            .words(flags)
            .run()
    };
    run("--allow definition-change:web").exits(1);
    let markdown = run("--allow definition-change:gpu -o markdown")
        .exits(0)
        .stdout_has("```sh\n# Run")
        .stdout;
    assert_eq!(markdown.matches("node-pools create").count(), 1);
    assert!(
        markdown.ends_with("\n2 errors (2 accepted).\n"),
        "{markdown}"
    );
}

#[test]
fn a_switch_that_is_left_to_the_cluster_does_not_count_as_off() {
    for (field, cloud) in [
        (
            "networkConfig.enablePrivateNodes",
            "gke: {networkConfig: {enablePrivateNodes: false}}",
        ),
        (
            "config.kubeletConfig.insecureKubeletReadonlyPortEnabled",
            "gke: {config: {kubeletConfig: {insecureKubeletReadonlyPortEnabled: false}}}",
        ),
    ] {
        let spec = format!("cloud: {{{cloud}}}");
        advise(&gke_pool(), &spec)
            .stdout_has(&format!("{field} of pool gpu is unset and should be false"));
        assert_verdict(&gke_pool(), cloud, field, "roll");
        let turned_off = with_field(gke_pool(), field, json!(false));
        assert_eq!(advise(&turned_off, &spec).json()["findings"], json!([]));
    }
}

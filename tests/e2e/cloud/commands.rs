//! The commands that are suggested for updating a pool.

use serde_json::{Value, json};
use testbed::Scratch;

use super::advise::{advise, advise_with, finding_codes, script};
use super::fixtures::{
    GCLOUD_CLUSTER_FLAGS, aks_pool, eks_group, eks_group_with_template, gke_pool, karpenter_pool,
    with_field,
};
use super::shell::{argv, recorded_calls, run_script};
use crate::harness::policy;

const AWS_GROUP_FLAGS: &str = "--cluster-name=live --nodegroup-name=jobs --region=eu-north-1";
const AZ_POOL_FLAGS: &str =
    "--resource-group=shop --cluster-name=live --name=frontendspot --subscription=s1";

/// Asserts that `spec` gives at least one `definition-change`, and that each runs only the
/// commands in `expected`, which are separated by semicolons.
#[track_caller]
fn assert_command(pool: &Value, spec: &str, expected: &str) {
    let changes = advise(pool, spec).findings("definition-change");
    assert!(!changes.is_empty(), "{spec}");
    for change in changes {
        assert_eq!(
            recorded_calls(&change),
            Vec::from_iter(expected.split(';').map(argv)),
            "{spec}"
        );
    }
}

#[test]
fn gke_updates_use_gcloud_and_keep_the_existing_keys() {
    let update = |flags| {
        format!("gcloud container node-pools update gpu {GCLOUD_CLUSTER_FLAGS} --quiet {flags}")
    };
    let upgrade = "gcloud container clusters upgrade live --node-pool=gpu --location=europe-west1 --project=shop --quiet";
    assert_command(
        &gke_pool(),
        "labels: {a: b, c: ''}",
        &update("--node-labels=a=b,c=,team=ml"),
    );
    assert_command(
        &gke_pool(),
        "taints: [{key: a, effect: NoSchedule}]",
        &update("--node-taints=dedicated=gpu:NoSchedule,a=:NoSchedule"),
    );
    assert_command(
        &gke_pool(),
        "cloud: {gke: {config: {machineType: n2-standard-2, diskSizeGb: 50}}}",
        &update("--machine-type=n2-standard-2 --disk-size=50"),
    );
    assert_command(
        &gke_pool(),
        "cloud: {gke: {autoscaling: {minNodeCount: 1}}}",
        &update("--enable-autoscaling --min-nodes=1"),
    );
    assert_command(
        &gke_pool(),
        "cloud: {gke: {config: {imageType: UBUNTU_CONTAINERD}}}",
        &format!("{upgrade} --cluster-version=1.32.4-gke.100 --image-type=UBUNTU_CONTAINERD"),
    );
}

#[test]
fn eks_updates_use_aws_and_send_only_the_changes() {
    let wait = format!("aws eks wait nodegroup-active {AWS_GROUP_FLAGS}");
    let update =
        |flags| format!("aws eks update-nodegroup-config {AWS_GROUP_FLAGS} {flags}; {wait}");
    let read_size = format!(
        "aws eks describe-nodegroup {AWS_GROUP_FLAGS} --query=nodegroup.scalingConfig.desiredSize --output=text;"
    );
    assert_command(
        &eks_group(),
        "labels: {a: b}, absent: {labels: [old]}",
        &update(r#"--labels={"addOrUpdateLabels":{"a":"b"},"removeLabels":["old"]}"#),
    );
    assert_command(
        &eks_group(),
        "taints: [{key: a, value: b, effect: NoSchedule}]",
        &update(
            r#"--taints={"addOrUpdateTaints":[{"key":"a","value":"b","effect":"NO_SCHEDULE"}]}"#,
        ),
    );
    assert_command(
        &eks_group(),
        "cloud: {eks: {scalingConfig: {maxSize: '9'}}}",
        &update(r#"--scaling-config={"maxSize":9}"#),
    );
    assert_command(
        &eks_group(),
        "cloud: {eks: {scalingConfig: {minSize: 3}}}",
        &(read_size.clone() + &update("--scaling-config=minSize=3,desiredSize=5")),
    );
    assert_command(
        &eks_group(),
        "cloud: {eks: {scalingConfig: {maxSize: 1}}}",
        &(read_size + &update("--scaling-config=maxSize=1,desiredSize=1")),
    );
    assert_command(
        &eks_group(),
        "cloud: {eks: {releaseVersion: 1.32.3-20250501}}",
        &format!(
            "aws eks update-nodegroup-version {AWS_GROUP_FLAGS} --kubernetes-version=1.32 --release-version=1.32.3-20250501; {wait}"
        ),
    );
}

#[test]
fn aks_updates_use_az_and_keep_the_existing_keys() {
    let az = |subcommand, flags| format!("az aks nodepool {subcommand} {AZ_POOL_FLAGS} {flags}");
    assert_command(
        &aks_pool(),
        "labels: {a: b}",
        &az(
            "update",
            "--labels a=b kubernetes.azure.com/scalesetpriority=spot team=web",
        ),
    );
    assert_command(
        &aks_pool(),
        "taints: [{key: a, value: b, effect: NoSchedule}]",
        &az(
            "update",
            "--node-taints=kubernetes.azure.com/scalesetpriority=spot:NoSchedule,a=b:NoSchedule",
        ),
    );
    assert_command(
        &aks_pool(),
        "cloud: {aks: {enableAutoScaling: true, minCount: 1, maxCount: 5}}",
        &az(
            "update",
            "--enable-cluster-autoscaler --min-count=1 --max-count=5",
        ),
    );
    assert_command(
        &aks_pool(),
        "cloud: {aks: {orchestratorVersion: 1.33.1}}",
        &az("upgrade", "--yes --kubernetes-version=1.33.1"),
    );
    assert_command(
        &aks_pool(),
        "cloud: {aks: {enableFips: true}}",
        &az("update", "--enable-fips-image"),
    );
}

#[test]
fn a_karpenter_update_is_one_merge_patch() {
    assert_command(
        &karpenter_pool(),
        "labels: {a: b}, absent: {labels: [old]}",
        r#"kubectl patch nodepools.karpenter.sh burst --type=merge --patch={"spec":{"template":{"metadata":{"labels":{"a":"b","team":"ml","old":null}}}}}"#,
    );
}

#[test]
fn the_commands_for_two_policies_do_not_undo_each_other() {
    let first = policy("a", "pools: [gpu], labels: {a: '1'}");
    let second = policy(
        "b",
        "pools: [gpu], cloud: {gke: {config: {labels: {b: '2'}}}}",
    );
    let policies = first + &second;
    let changes = advise_with(gke_pool().to_string(), &policies, "").findings("definition-change");
    let last_arguments: Vec<String> = changes
        .iter()
        .map(|change| recorded_calls(change)[0].pop().unwrap())
        .collect();
    assert_eq!(last_arguments, ["--node-labels=a=1,b=2,team=ml"; 2]);
}

#[test]
fn policies_that_set_the_same_map_conflict_only_over_shared_entries() {
    let policy_with_tags = |name: &str, tags: &str| {
        let spec = format!("pools: ['*'], cloud: {{eks: {{tags: {{{tags}}}}}}}");
        policy(name, &spec)
    };
    let run = |tags_of_a, tags_of_b| {
        let group = with_field(eks_group(), "nodegroup.tags", json!({"cost": "1"}));
        let policies = policy_with_tags("a", tags_of_a) + &policy_with_tags("b", tags_of_b);
        advise_with(group.to_string(), &policies, "")
    };
    let outcome = run("cost: '1'", "cost: '1', owner: ana");
    assert_eq!(finding_codes(&outcome), ["definition-change"]);
    let change = outcome
        .stdout_has("tags of pool jobs lacks owner=ana")
        .finding("definition-change");
    assert_eq!(change["policy"], "b");

    let outcome = run("cost: '2'", "cost: '3', owner: ana");
    assert_eq!(
        finding_codes(&outcome),
        ["conflict", "definition-change", "definition-change"]
    );
    let changes = outcome
        .stdout_has("has cost=1 and should have cost=2")
        .findings("definition-change");
    for change in changes {
        assert_eq!(
            recorded_calls(&change)[0].pop().unwrap(),
            r#"--tags={"cost":"2","owner":"ana"}"#
        );
    }
}

#[test]
fn taints_that_gcloud_would_drop_are_sent_to_the_api_with_curl() {
    let outcome = advise(
        &gke_pool(),
        "taints: [{key: dedicated, value: gpu, effect: PreferNoSchedule}]",
    );
    let calls = recorded_calls(&outcome.finding("definition-change"));
    let curl = calls.iter().find(|call| call[0] == "curl").unwrap();
    let taint = |effect| json!({"key": "dedicated", "value": "gpu", "effect": effect});
    let body = json!({"taints": {"taints": [taint("NO_SCHEDULE"), taint("PREFER_NO_SCHEDULE")]}});
    let url = gke_pool()["selfLink"].as_str().unwrap().to_owned();
    assert_eq!(
        curl[curl.len() - 3..],
        [url, "--data-raw".into(), body.to_string()]
    );
}

#[test]
fn a_value_with_shell_metacharacters_stays_one_argument() {
    let value = "it's $(az) `az` \"a b\"; az * \\";
    let pool = with_field(aks_pool(), "tags", json!({"note": value}));
    let change = advise(&pool, "cloud: {aks: {tags: {a: b}}}").finding("definition-change");
    let mut expected = argv(&format!("az aks nodepool update {AZ_POOL_FLAGS} --tags"));
    expected.extend([format!("note={value}"), "a=b".into()]);
    assert_eq!(recorded_calls(&change), [expected]);
}

#[test]
fn a_command_for_an_unknown_cluster_fails_instead_of_using_a_default() {
    let pool = with_field(gke_pool(), "selfLink", Value::Null);
    let command = script(&advise(&pool, "labels: {a: b}").finding("definition-change"));
    let outcome = run_script(&Scratch::default(), &command).stderr_has("CLUSTER");
    assert_ne!(outcome.code, Some(0));
}

#[test]
fn a_command_makes_no_change_that_is_refused_unknown_or_needs_a_new_pool() {
    let group = with_field(
        eks_group_with_template(),
        "nodegroup.releaseVersion",
        json!("1.32.3-20250501"),
    );
    for (pool, cloud, key, kept, left_out) in [
        (
            gke_pool(),
            "gke: {version: 1.31.1-gke.1, config: {imageType: UBUNTU_CONTAINERD}}",
            "config.imageType",
            "--cluster-version=1.32.4-gke.100",
            "1.31",
        ),
        (
            group,
            "eks: {releaseVersion: 1.32.3-20250401, launchTemplate: {version: 4}}",
            "launchTemplate.version",
            "--release-version=1.32.3-20250501",
            "20250401",
        ),
        (
            aks_pool(),
            "aks: {networkProfile: {applicationSecurityGroups: [web], nodePublicIpTags: [{tag: edge}]}}",
            "networkProfile.applicationSecurityGroups",
            "web",
            "edge",
        ),
    ] {
        let changes = advise(&pool, &format!("cloud: {{{cloud}}}")).findings("definition-change");
        let change = changes.iter().find(|change| change["key"] == key).unwrap();
        let command = recorded_calls(change)[0].join(" ");
        assert!(
            command.contains(kept) && !command.contains(left_out),
            "{command}"
        );
    }
}

#[test]
fn an_eks_group_keeps_its_ami_release_unless_its_version_changes_or_the_ami_is_custom() {
    let group = with_field(
        eks_group_with_template(),
        "nodegroup.releaseVersion",
        json!("1.32.3-20250501"),
    );
    let custom = with_field(group.clone(), "nodegroup.amiType", json!("CUSTOM"));
    let template = r#"--launch-template={"id":"lt-1","version":"4"}"#;
    for (group, fields, flags) in [
        (
            &group,
            "",
            "--kubernetes-version=1.32 --release-version=1.32.3-20250501",
        ),
        (&group, "version: '1.33'", "--kubernetes-version=1.33"),
        (&custom, "", ""),
    ] {
        assert_command(
            group,
            &format!("cloud: {{eks: {{launchTemplate: {{version: 4}}, {fields}}}}}"),
            &format!(
                "aws eks update-nodegroup-version {AWS_GROUP_FLAGS} {flags} {template};
                aws eks wait nodegroup-active {AWS_GROUP_FLAGS}"
            ),
        );
    }
}

#[test]
fn the_prefix_that_google_reserves_for_resource_labels_is_kept_in_node_labels() {
    let pool = with_field(gke_pool(), "config.labels", json!({"goog-ads": "1"}));
    assert_command(
        &pool,
        "labels: {a: b}",
        &format!(
            "gcloud container node-pools update gpu {GCLOUD_CLUSTER_FLAGS} --quiet --node-labels=a=b,goog-ads=1"
        ),
    );
}

#[test]
fn a_list_of_taints_need_not_name_the_one_that_aks_puts_on_a_spot_pool() {
    assert_command(
        &aks_pool(),
        "cloud: {aks: {nodeTaints: ['a=b:NoSchedule']}}",
        &format!(
            "az aks nodepool update {AZ_POOL_FLAGS} --node-taints=a=b:NoSchedule,kubernetes.azure.com/scalesetpriority=spot:NoSchedule"
        ),
    );
    let outcome = advise(&aks_pool(), "cloud: {aks: {nodeTaints: []}}");
    assert_eq!(outcome.json()["findings"], json!([]));
}

#[test]
fn a_map_entry_with_no_value_is_sent_as_an_empty_string() {
    advise(&eks_group(), "cloud: {eks: {tags: {a: null}}}").stdout_has(r#"{\"a\":\"\"}"#);
}

#[test]
fn a_value_of_the_wrong_json_type_in_a_definition_is_sent_with_the_right_one() {
    let eks = "eks: {capacityType: SPOT}";
    let aks = "aks: {creationData: {sourceResourceId: x}, virtualMachinesProfile: {scale: {manual: [{size: a}]}}}";
    let gke = "gke: {config: {capacityWaitDuration: 5s}}";
    for (pool, path, value, cloud, expected) in [
        (
            eks_group(),
            "nodegroup.scalingConfig.minSize",
            json!("1"),
            eks,
            r#""minSize":1"#,
        ),
        (
            eks_group_with_template(),
            "nodegroup.launchTemplate.version",
            json!(3),
            eks,
            r#""version":"3""#,
        ),
        (
            aks_pool(),
            "osDiskSizeGb",
            json!("64"),
            aks,
            r#""osDiskSizeGB":64"#,
        ),
        (
            gke_pool(),
            "config.spot",
            json!("true"),
            gke,
            r#""spot":true"#,
        ),
        // az prints null for an object that is not set.
        (
            aks_pool(),
            "localDnsProfile",
            json!({"mode": "Required", "kubeDnsOverrides": null}),
            aks,
            r#""kubeDNSOverrides":null"#,
        ),
        // GKE writes this number as a string itself.
        (
            gke_pool(),
            "maxPodsConstraint.maxPodsPerNode",
            json!("64"),
            gke,
            r#""maxPodsPerNode":"64""#,
        ),
    ] {
        let outcome = advise(
            &with_field(pool, path, value),
            &format!("cloud: {{{cloud}}}"),
        );
        let commands = script(&outcome.json()["findings"][0]);
        assert!(commands.contains(expected), "{path}: {commands}");
    }
}

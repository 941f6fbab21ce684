//! What the chart renders, and which values it rejects. These tests need no cluster.

use serde_json::{Value, json};
use testbed::Scratch;

use super::helm::{Helm, MODES, with_gpu};
use super::json::{items, of_kind, string};
use crate::harness::{GPU_SPEC, offline, policy};

fn container<'a>(objects: &'a [Value], kind: &'a str) -> &'a Value {
    &of_kind(objects, kind).next().unwrap()["spec"]["template"]["spec"]["containers"][0]
}

#[test]
fn every_mode_passes_helm_lint() {
    let Some(helm) = Helm::find() else { return };
    for mode in MODES {
        let values = with_gpu(&format!("mode: {mode}"));
        helm.on_chart(
            &Scratch::default(),
            "lint --strict --kube-version 1.34.0",
            &values,
        )
        .run()
        .exits(0);
    }
}

#[test]
fn the_image_is_this_version_unless_a_tag_or_digest_is_given() {
    let Some(helm) = Helm::find() else { return };
    let digest = format!("sha256:{}", "0".repeat(64));
    for (image, expected) in [
        (
            String::new(),
            concat!("poolkeeper:", env!("CARGO_PKG_VERSION")).to_owned(),
        ),
        (
            "repository: 'example.com:5000/pk', tag: '1.10'".into(),
            "example.com:5000/pk:1.10".into(),
        ),
        (
            format!("tag: old, digest: '{digest}'"),
            format!("poolkeeper@{digest}"),
        ),
    ] {
        assert_eq!(
            container(&helm.render(&format!("image: {{{image}}}")), "Deployment")["image"],
            expected
        );
    }
}

#[test]
fn a_guarded_job_gets_the_pool_definitions() {
    let Some(helm) = Helm::find() else { return };
    let job = helm.render("mode: job, guard: true, cloud: {definitions: '[]'}");
    let args = container(&job, "Job")["args"].as_array().unwrap().clone();
    assert!(args.contains(&"--definitions=/etc/poolkeeper/definitions".into()));
}

#[test]
fn invalid_values_are_rejected_with_an_error_that_names_them() {
    let Some(helm) = Helm::find() else { return };
    for (values, expected_error) in [
        ("mode: statefulset", "mode"),
        ("replicas: 3", "replicas"),
        ("image: {tag: 1.10}", "tag"),
        ("prune: 'false'", "prune"),
        ("gateTaint: 'gate=true:NoSchedule'", "gateTaint"),
        ("gateTaint: null", "gateTaint"),
        ("policies: [{name: gpu}]", "policies"),
        ("policies: {GPU_pool: {pools: [gpu]}}", "GPU_pool"),
        ("policies: {gpu: {labels: {a: b}}}", "pools"),
        ("policies: {gpu: {pools: [gpu], lables: {a: b}}}", "lables"),
        (
            "policies: {gpu: {pools: [gpu], labels: {release: 1.10}}}",
            "release",
        ),
        (
            "policies: {gpu: {pools: [gpu], labels: {spot: no}}}",
            "spot",
        ),
        (
            "policies: {gpu: {pools: [gpu], taints: [{key: a, effect: Never}]}}",
            "effect",
        ),
        ("policies: {gpu: {pools: null, labels: {a: b}}}", "pools"),
        ("policies: {gpu: {pools: [null]}}", "pools"),
        ("policies: {gpu: {pools: null, selector: {}}}", "pools"),
        (
            "policies: {gpu: {pools: [gpu], selector: null}}",
            "selector",
        ),
        (
            "policies: {gpu: {selector: {matchLabels: {team: null}}}}",
            "team",
        ),
        ("commonAnnotations: {wave: 1}", "wave"),
        ("guard: 'true'", "guard"),
        (
            "guard: true, rbac: {listPods: false}",
            "guard needs rbac.listPods",
        ),
        (
            "rollouts: true, rbac: {listPods: false}",
            "rollouts needs rbac.listPods",
        ),
        ("extraArgs: [--guard]", "set guard=true"),
        (
            "mode: daemonset, guard: true, prune: true",
            "agents never prune",
        ),
        (
            "policies: {gpu: {pools: [gpu], rollout: {}}}",
            "policies.gpu.rollout needs rollouts=true",
        ),
        (
            "rollouts: true, policies: {gpu: {pools: [gpu], rollout: {step: [1]}}}",
            "step",
        ),
        (
            "rollouts: true, policies: {gpu: {pools: [gpu], rollout: {steps: [1.5]}}}",
            "steps",
        ),
        ("report: {allow: ['no-node:']}", "allow"),
        ("report: {allow: ['no-node:shop/web,shop/db']}", "allow"),
        ("report: {allow: [':gpu']}", "allow"),
        ("report: {output: yaml}", "output"),
        ("poolAnnotation: 'a b'", "poolAnnotation"),
        ("cloud: {definitionsInterval: often}", "definitionsInterval"),
        ("cloud: {gke: prod}", "gke"),
        ("cloud: {eks: prod}", "eks"),
        ("cloud: {aks: prod}", "aks"),
        ("cloud: {eksEndpoint: 'https://a'}", "needs cloud.eks"),
        ("cloud: {aksAnonymous: true}", "need cloud.aks"),
        ("cloud: {cluster: prod}", "needs cloud.definitions"),
        ("cloud: {gkeAnonymous: true}", "need cloud.gke"),
        (
            "mode: job, cloud: {definitions: '[]'}",
            "have no effect with mode=job",
        ),
        (
            "mode: daemonset, deployment: {observe: true}",
            "would write to nodes",
        ),
        (
            "mode: cronjob, monitoring: {prometheusRule: {enabled: true}}",
            "serves no metrics",
        ),
    ] {
        helm.template(values).exits(1).stderr_has(expected_error);
    }
}

#[test]
fn a_policy_comes_through_the_values_unchanged_as_a_resource_and_as_a_file() {
    let Some(helm) = Helm::find() else { return };
    let spec = json!({
        "selector": {},
        "priority": 2_000_000_000,
        "rollout": {"steps": [1, "10%", 999_999], "soak": "90s", "limit": 0},
        "approved": "r3f9a1c2",
        "labels": {"a": "true", "b": "010", "c": "1.10", "d": "no", "e": "", "f": "{{ labels[\"x/y\"] }}"},
        "annotations": {"note": "two\n---\nlines: é\n"},
    });
    let values = |mode| format!("mode: {mode}, rollouts: true, policies: {{'123': {spec}}}");
    let resources = helm.render(&values("deployment"));
    let files = helm.render(&values("job"));
    let file = string(&of_kind(&files, "ConfigMap").next().unwrap()["data"]["policies.yaml"]);
    let file: Value = serde_saphyr::from_str(file).unwrap();
    for policy in [of_kind(&resources, "NodePoolPolicy").next().unwrap(), &file] {
        assert_eq!(
            (&policy["metadata"]["name"], &policy["spec"]),
            (&json!("123"), &spec)
        );
    }
}

#[test]
fn a_job_gets_a_new_name_when_its_values_change() {
    let Some(helm) = Helm::find() else { return };
    let name = |values: &str| {
        of_kind(&helm.render(values), "Job").next().unwrap()["metadata"]["name"].clone()
    };
    assert_eq!(name("mode: job"), name("mode: job"));
    assert_ne!(name("mode: job"), name(&with_gpu("mode: job")));
}

#[test]
fn agents_get_neither_the_cloud_settings_nor_the_cloud_identity() {
    let Some(helm) = Helm::find() else { return };
    let objects = helm.render(
        "mode: daemonset, gateTaint: '', daemonset: {apiServer: {host: api.example.com, port: 6443}},
         cloud: {gke: projects/p/locations/l/clusters/c, definitionsInterval: 5m},
         serviceAccount: {annotations: {iam.gke.io/gcp-service-account: pk@p.iam.gserviceaccount.com}}",
    );
    let annotated = of_kind(&objects, "ServiceAccount")
        .filter(|account| account["metadata"]["annotations"].is_object());
    assert_eq!(
        annotated
            .map(|account| &account["metadata"]["name"])
            .collect::<Vec<_>>(),
        ["poolkeeper"]
    );

    let observer = container(&objects, "Deployment");
    let agent = container(&objects, "DaemonSet");
    let has =
        |container: &Value, flag: &str| items(&container["args"]).any(|argument| argument == flag);
    let gke = "--gke=projects/p/locations/l/clusters/c";
    assert!(has(observer, gke) && !has(agent, gke));
    assert!(has(observer, "--gate-taint=") && has(agent, "--gate-taint="));
    assert_eq!(
        observer["env"],
        json!([{"name": "POOLKEEPER_DEFINITIONS_INTERVAL", "value": "5m"}])
    );
    let server = [
        ("KUBERNETES_SERVICE_HOST", "api.example.com"),
        ("KUBERNETES_SERVICE_PORT", "6443"),
    ];
    assert_eq!(
        agent["env"].as_array().unwrap()[1..],
        server.map(|(name, value)| json!({"name": name, "value": value}))
    );
}

#[test]
fn the_permission_to_list_pods_and_each_admission_policy_can_be_disabled() {
    let Some(helm) = Helm::find() else { return };
    for (values, part) in [
        ("rbac: {listPods: false}", "resources: [pods]"),
        (
            "admissionPolicies: {confineAgents: false}",
            "confine-agents",
        ),
        (
            "admissionPolicies: {confineFields: false}",
            "confine-fields",
        ),
        (
            "admissionPolicies: {protectAnnotations: false}",
            "protect-annotations",
        ),
    ] {
        helm.template("mode: daemonset").stdout_has(part);
        assert!(
            !helm
                .template(&format!("mode: daemonset, {values}"))
                .exits(0)
                .stdout
                .contains(part)
        );
    }
}

#[test]
fn explicit_tolerations_and_affinity_replace_the_defaults() {
    let Some(helm) = Helm::find() else { return };
    let affinity = json!({"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}});
    for tolerations in [
        json!([]),
        json!([{"operator": "Exists"}]),
        json!([{"key": "system", "operator": "Exists"}]),
    ] {
        let objects = helm.render(&with_gpu(&format!(
            "tolerations: {tolerations}, affinity: {affinity}"
        )));
        let pod = &of_kind(&objects, "Deployment").next().unwrap()["spec"]["template"]["spec"];
        assert_eq!(pod["tolerations"], tolerations);
        assert_eq!(pod["affinity"], affinity);
    }
}

#[test]
fn suspending_a_policy_or_changing_its_values_does_not_restart_the_pods() {
    let Some(helm) = Helm::find() else { return };
    let deployment = |value: &str, suspend: bool| {
        let taints = format!("[{{key: a, value: {value}, effect: NoSchedule}}]");
        let spec =
            format!("pools: [gpu], labels: {{a: {value}}}, taints: {taints}, suspend: {suspend}");
        let objects = helm.render(&format!("policies: {{gpu: {{{spec}}}}}"));
        of_kind(&objects, "Deployment").next().unwrap().clone()
    };
    assert_eq!(deployment("one", false), deployment("two", true));
}

/// OpenShift's `restricted-v2` assigns the user, the groups and the SELinux context, and refuses a
/// pod that brings its own.
#[test]
fn no_pod_names_a_user_and_every_pod_must_run_as_non_root() {
    let Some(helm) = Helm::find() else { return };
    for (mode, kind, pod_spec) in [
        ("deployment", "Deployment", "/spec/template/spec"),
        ("daemonset", "DaemonSet", "/spec/template/spec"),
        ("job", "Job", "/spec/template/spec"),
        ("cronjob", "CronJob", "/spec/jobTemplate/spec/template/spec"),
    ] {
        let objects = helm.render(&format!("mode: {mode}"));
        let pod = of_kind(&objects, kind)
            .next()
            .unwrap()
            .pointer(pod_spec)
            .unwrap();
        assert_eq!(
            pod["securityContext"],
            json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}})
        );
        assert_eq!(
            pod["containers"][0]["securityContext"],
            json!({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}})
        );
    }
}

#[test]
fn guard_and_rollouts_add_read_rights_only_for_the_component_that_decides() {
    let Some(helm) = Helm::find() else { return };
    for mode in MODES {
        let default = helm.render(&format!("mode: {mode}"));
        assert!(!json!(default).to_string().contains("--guard"));
        let takes_steps = matches!(mode, "deployment" | "daemonset");
        for (value, role_count) in [("guard", 1), ("rollouts", usize::from(takes_steps))] {
            let mut added = helm.render(&format!("mode: {mode}, {value}: true"));
            added.retain(|object| !default.contains(object));
            assert_eq!(of_kind(&added, "ClusterRole").count(), role_count);
            for rule in of_kind(&added, "ClusterRole").flat_map(|role| items(&role["rules"])) {
                assert_eq!(rule["verbs"], json!(["list"]));
            }
            let decider = json!([{"kind": "ServiceAccount", "name": "poolkeeper", "namespace": "poolkeeper"}]);
            let subjects: Vec<&Value> = of_kind(&added, "ClusterRoleBinding")
                .map(|binding| &binding["subjects"])
                .collect();
            assert_eq!(subjects, vec![&decider; role_count], "{value} as a {mode}");
        }
    }
}

#[test]
fn eks_and_aks_values_reach_the_observer_and_no_agent_gets_a_cloud_identity() {
    let Some(helm) = Helm::find() else { return };
    let eks = "arn:aws:eks:eu-north-1:123456789012:cluster/live";
    let aks = "/subscriptions/s1/resourcegroups/shop/providers/Microsoft.ContainerService/managedClusters/live";
    let objects = helm.render(&format!(
        "mode: daemonset, serviceAccount: {{annotations: {{azure.workload.identity/client-id: c}}}},
         cloud: {{eks: '{eks}', eksEndpoint: 'https://eks.example', aks: '{aks}', aksEndpoint: 'https://aks.example'}}"
    ));
    let arguments = container(&objects, "Deployment")["args"]
        .as_array()
        .unwrap();
    for expected in [
        format!("--eks={eks}"),
        format!("--aks={aks}"),
        "--eks-endpoint=https://eks.example".to_owned(),
        "--aks-endpoint=https://aks.example".to_owned(),
    ] {
        assert!(arguments.contains(&json!(expected)), "{arguments:?}");
    }
    let identity_label = |kind| {
        let pod = &of_kind(&objects, kind).next().unwrap()["spec"]["template"];
        pod["metadata"]["labels"]["azure.workload.identity/use"].clone()
    };
    assert_eq!(identity_label("Deployment"), "true");
    assert_eq!(identity_label("DaemonSet"), Value::Null);
    let agent_arguments = container(&objects, "DaemonSet")["args"].to_string();
    assert!(!agent_arguments.contains("--eks"));
    assert!(!agent_arguments.contains("--aks"));
}

#[test]
fn only_a_policy_with_names_is_marked_as_having_them() {
    let Some(helm) = Helm::find() else { return };
    let objects = helm.render("policies: {a: {names: [db-1]}, b: {pools: [gpu]}}");
    let marks: Vec<&Value> = of_kind(&objects, "NodePoolPolicy")
        .map(|policy| &policy["metadata"]["annotations"]["poolkeeper.io/has-names"])
        .collect();
    assert_eq!(marks, [&json!("true"), &Value::Null]);
}

#[test]
fn the_controller_avoids_a_dedicated_pool_by_every_pool_label_or_else_by_the_policys_labels() {
    let Some(helm) = Helm::find() else { return };
    let avoided = |values: &str, value: &str| -> Vec<String> {
        let spec = "pools: [big], labels: {tier: own}, taints: [{key: a, effect: NoSchedule}]";
        let objects = helm.render(&format!("{values}, policies: {{p: {{{spec}}}}}"));
        let pod = &of_kind(&objects, "Deployment").next().unwrap()["spec"]["template"]["spec"];
        let terms =
            &pod["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"];
        items(&terms[0]["preference"]["matchExpressions"])
            .filter(|expression| expression["values"] == json!([value]))
            .map(|expression| string(&expression["key"]).to_owned())
            .collect()
    };
    let pool_keys = poolkeeper::model::pool::PoolKeys::new(None, None);
    let pool_keys: Vec<&str> = pool_keys.keys().map(|key| &**key).collect();
    assert_eq!(avoided("mode: deployment", "big"), pool_keys);
    assert_eq!(
        avoided("poolAnnotation: example.com/group", "own"),
        ["tier"]
    );
}

fn cronjob_container(helm: &Helm, values: &str) -> Value {
    let objects = helm.render(&format!("mode: cronjob, {values}"));
    let job = &of_kind(&objects, "CronJob").next().unwrap()["spec"]["jobTemplate"];
    job["spec"]["template"]["spec"]["containers"][0].clone()
}

/// `validate` loads every setting and connects to nothing.
#[track_caller]
fn assert_binary_accepts(variable: &str, value: &str) {
    let files = Scratch::default();
    files.write("gpu.yaml", policy("gpu", GPU_SPEC));
    offline(&files, "validate -f gpu.yaml")
        .env(variable, value)
        .run()
        .exits(0);
}

#[test]
fn every_kind_of_allowance_reaches_the_job_as_text() {
    let Some(helm) = Helm::find() else { return };
    let allowances = [
        "no-match",
        "held:gpu",
        "definition-change:live/gpu",
        "pool-deleted:cluster/live",
        "no-node:shop/web",
        "no-node:Deployment/shop/web",
        "impact:PersistentVolume/data",
        // A pool that an annotation names can have any name.
        "at-risk:rack: 1 #é \"a\" {b}",
    ];
    let job = cronjob_container(&helm, &format!("report: {{allow: {}}}", json!(allowances)));
    let rendered: Vec<&str> = items(&job["args"])
        .filter_map(|argument| string(argument).strip_prefix("--allow="))
        .collect();
    assert_eq!(rendered, allowances);
    assert_binary_accepts("POOLKEEPER_ALLOW", &allowances.join(","));
}

#[test]
fn the_chart_takes_the_formats_and_spellings_that_the_binary_takes() {
    let Some(helm) = Helm::find() else { return };
    let aks =
        "/SUBSCRIPTIONS/s/RESOURCEGROUPS/g/PROVIDERS/MICROSOFT.CONTAINERSERVICE/MANAGEDCLUSTERS/c";
    for (values, setting, value) in [
        ("report: {output: VALUE}", "OUTPUT", "sarif"),
        ("report: {output: VALUE}", "OUTPUT", "github"),
        ("report: {output: VALUE}", "OUTPUT", "html"),
        (
            "poolAnnotation: VALUE",
            "POOL_ANNOTATION",
            "Example.com/Pool",
        ),
        (
            "cloud: {gke: VALUE}",
            "GKE",
            "projects/p/zones/z/clusters/c",
        ),
        ("cloud: {aks: VALUE}", "AKS", aks),
        (
            "cloud: {definitionsInterval: VALUE}",
            "DEFINITIONS_INTERVAL",
            "1d",
        ),
        (
            "cloud: {definitionsInterval: VALUE}",
            "DEFINITIONS_INTERVAL",
            "1.5 hours 5min",
        ),
    ] {
        assert_binary_accepts(&format!("POOLKEEPER_{setting}"), value);
        let job = cronjob_container(&helm, &values.replace("VALUE", value));
        let flag = format!("--{}={value}", setting.to_lowercase().replace('_', "-"));
        assert!(
            items(&job["args"]).any(|argument| string(argument) == flag)
                || items(&job["env"]).any(|variable| variable["value"] == value),
            "{value} is not in {job}"
        );
    }
}

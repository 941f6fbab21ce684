//! The settings: their defaults, and what the binary reads from the TOML file and from variables.

use figment::providers::{Format, Toml};
use serde_json::{Map, Value, json};
use testbed::{Invocation, Scratch, programs};

use super::release::assert_compatible;
use super::surface::Surface;
use super::{copy_inputs, offline, read};

/// Unknown variables are ignored, so only a rejected value shows that one is read. Settings that
/// take any string are shown to be read by the scenarios in `commands`.
const INVALID: &str = "not valid!";

pub const GKE_CLUSTER: &str = "projects/p/locations/l/clusters/c";
pub const EKS_CLUSTER: &str = "arn:aws:eks:eu-north-1:123456789012:cluster/c";
pub const AKS_CLUSTER: &str =
    "/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/c";
pub const ENDPOINT: &str = "http://127.0.0.1:1";

/// Valid values besides the default. Releases have recorded them, so none may be removed.
fn samples(key: &str, default: &Value) -> Value {
    match key {
        _ if default.is_boolean() => json!([true, false]),
        "concurrency" => json!([1, 1000]),
        "output" => json!(["json", "markdown", "sarif", "github", "html"]),
        "log_format" => json!(["json"]),
        "log_level" => json!(["error", "warn", "debug"]),
        "fail_on" => json!([["drift", "error", "warning"], "drift,warning", []]),
        "allow" => json!([
            ["no-match", "held:gpu", "pool-deleted:cluster/live"],
            ["definition-change:live/gpu", "no-node:Deployment/shop/web"]
        ]),
        "baseline" => json!(["empty-baseline.json"]),
        "files" | "definitions" => json!([["a.yaml", "b.yaml"]]),
        "gate_taint" | "pool_label" | "pool_annotation" => json!(["", "example.com/key"]),
        "gke" => json!([GKE_CLUSTER, "projects/p/zones/z/clusters/c"]),
        "eks" => json!([EKS_CLUSTER]),
        "aks" => json!([AKS_CLUSTER, AKS_CLUSTER.to_lowercase()]),
        "gke_endpoint" | "eks_endpoint" | "aks_endpoint" => json!([ENDPOINT]),
        "listen" => json!([":8080", "localhost:8080", "127.0.0.1:8080", "[::1]:8080"]),
        "kubeconfig" | "context" | "cluster" | "node" | "namespace" | "lease_name" => {
            json!(["sample", "010"])
        }
        "request_timeout"
        | "prune_delay"
        | "reload_delay"
        | "watch_timeout"
        | "definitions_interval" => json!(["1ms", "1m 30s", "24h"]),
        _ => panic!("{key} has no sample: add a valid value to `samples`"),
    }
}

fn as_variable(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_variable).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

/// A command that loads every setting and connects to nothing.
fn validate(files: &Scratch) -> Invocation {
    offline(files, "validate -f gpu.yaml")
}

fn add_setting(surface: &mut Surface, files: &Scratch, key: &str, default: &Value) {
    let variable = format!("POOLKEEPER_{}", key.to_uppercase());
    surface.add(key, "default", default);
    for value in samples(key, default)
        .as_array()
        .unwrap()
        .iter()
        .chain([default])
    {
        files.write("settings.toml", format!("{key} = {value}"));
        let from_file = validate(files).words("--config settings.toml").run();
        assert_eq!(from_file.code, Some(0), "{key} = {value}: {from_file}");
        surface.add(key, "the file accepts", value);
        let text = as_variable(value);
        let from_variable = validate(files).env(&variable, &text).run();
        assert_eq!(
            from_variable.code,
            Some(0),
            "{variable}={text}: {from_variable}"
        );
        surface.add(key, &format!("{variable} accepts"), json!(text));
    }
    if validate(files).env(&variable, INVALID).run().code == Some(2) {
        surface.add(key, &format!("{variable} rejects"), json!(INVALID));
    }
}

#[test]
fn every_setting_keeps_its_name_its_default_and_its_values() {
    let files = Scratch::default();
    copy_inputs(&files);
    // A unit test of the settings keeps this file equal to the binary's defaults.
    let example = read(programs::root().join("config/poolkeeper.toml"));
    let mut surface = Surface::default();
    for (key, default) in Toml::from_str::<Map<String, Value>>(&example).unwrap() {
        add_setting(&mut surface, &files, &key, &default);
    }
    assert_compatible("settings", &surface);
}

#[test]
fn a_flag_overrides_a_variable_which_overrides_the_file() {
    let files = Scratch::default();
    copy_inputs(&files);
    files.write("settings.toml", "output = 'json'");
    let prints_json = |command: Invocation| command.run().exits(0).stdout.starts_with('{');
    let with_file = || validate(&files).env("POOLKEEPER_CONFIG", "settings.toml");
    let with_variable = || with_file().env("POOLKEEPER_OUTPUT", "table");

    assert!(!prints_json(validate(&files)));
    assert!(prints_json(with_file()));
    assert!(!prints_json(with_variable()));
    assert!(prints_json(with_variable().words("-o json")));
}

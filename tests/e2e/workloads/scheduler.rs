//! `check` against the real kube-scheduler, on generated pods and nodes.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::json;
use testbed::{Cluster, PODS, eventually};

use super::generator::{Generator, NODES_PER_GROUP};
use super::*;
use crate::harness::Harness;

const SEED: u64 = 20_250_105;
/// Each group has its own nodes, pods and policy, so that one cluster can test many cases.
const GROUPS: usize = 8;
const PODS_PER_GROUP: usize = 50;

/// A term that never matches makes a pod unschedulable only if its other terms match no node
/// either. So `check` is also given a copy of the pod for each term.
fn one_pod_per_term(pod: &Value) -> Vec<Value> {
    let path = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";
    let terms = pod
        .pointer(path)
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .enumerate();
    let with_term = |(index, term): (usize, &Value)| {
        let mut copy = pod.clone();
        *copy.pointer_mut(path).unwrap() = json!([term]);
        copy["metadata"]["name"] = format!("{}.{index}", name_of(pod)).into();
        copy
    };
    terms.map(with_term).collect()
}

fn name_of(pod: &Value) -> &str {
    string_field(&pod["metadata"], "name")
}

#[test]
fn check_agrees_with_the_real_scheduler_on_whether_a_pod_can_be_placed() {
    let cluster = Cluster::fresh();
    let mut generator = Generator(Rng::with_seed(SEED));
    let mut pods = Vec::new();
    for group in (0..GROUPS).map(|index| format!("g{index}")) {
        for index in 0..NODES_PER_GROUP {
            cluster.register(generator.node(&group, index));
        }
        cluster.write_policy(&group, &generator.policy(&group));
        pods.extend((0..PODS_PER_GROUP).map(|index| generator.pod(&group, index)));
    }
    // Like a user, run `check` before the policies are applied and the nodes are ready.
    let checked: Vec<Value> = pods
        .iter()
        .flat_map(one_pod_per_term)
        .chain(pods.clone())
        .collect();
    cluster
        .files
        .write("pods.json", Value::from(checked).to_string());
    let outcome = cluster
        .poolkeeper("check -f policies --workloads pods.json -o json")
        .run()
        .exits(1);
    let pods_with = |code: &str| -> BTreeSet<String> {
        let name = |finding: &Value| string_field(finding, "object").replace("Pod default/", "");
        outcome.findings(code).iter().map(name).collect()
    };
    let no_node = pods_with("no-node");
    let never_matches = pods_with("never-matches");
    let is_reported_unschedulable = |pod: &Value| {
        let is_reported =
            |copy: &Value| no_node.contains(name_of(copy)) || never_matches.contains(name_of(copy));
        no_node.contains(name_of(pod))
            || (never_matches.contains(name_of(pod))
                && one_pod_per_term(pod).iter().all(is_reported))
    };

    cluster.poolkeeper("apply -f policies").run().exits(0);
    for node in cluster.nodes() {
        cluster.mark_ready(node.name());
    }
    let Some(_scheduler) = cluster.start_scheduler() else {
        return;
    };
    for pod in &pods {
        cluster.admin().post(PODS, pod).ok();
    }
    let mut placed = BTreeSet::new();
    eventually("the scheduler has processed every pod", || {
        let live = cluster.admin().list(PODS);
        let bound = live
            .iter()
            .filter(|pod| pod["spec"]["nodeName"].is_string());
        placed = bound.map(|pod| name_of(pod).to_owned()).collect();
        live.iter()
            .all(|pod| pod["status"]["conditions"][0]["type"] == "PodScheduled")
    });
    for pod in &pods {
        assert_eq!(
            is_reported_unschedulable(pod),
            !placed.contains(name_of(pod)),
            "seed {SEED}: {pod:#}"
        );
    }
    let quarter = pods.len() / 4;
    assert!(
        (quarter..3 * quarter).contains(&placed.len()),
        "{} were placed",
        placed.len()
    );
}

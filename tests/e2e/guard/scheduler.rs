//! The guard against the real kube-scheduler, on generated nodes, pods and edits.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;
use crate::harness::{Harness, policy};
use crate::workloads::generator::{EFFECTS, Generator, KEYS, NODES_PER_GROUP, VALUES};

const SEED: u64 = 20_250_212;
/// Each group has its own nodes, pods and policy, so that one cluster can test many edits.
const GROUPS: usize = 40;
const PODS_PER_GROUP: usize = 8;

/// `allowEviction` lets a `NoExecute` taint be written. No controller runs that would act on it.
fn random_spec(generator: &mut Generator, group: &str) -> String {
    let pools = generator.pick(&["*", "*", "0", "1"]);
    let mut spec = format!("pools: ['{group}-{pools}'], allowEviction: true");
    let key = generator.pick(&KEYS);
    if generator.one_in(3) {
        spec += &format!(", absent: {{labels: [{key}]}}");
    } else {
        spec += &format!(", labels: {{{key}: '{}'}}", generator.pick(&VALUES));
    }
    if generator.one_in(2) {
        let key = generator.pick(&KEYS);
        let effect = generator.pick(&EFFECTS);
        spec += &format!(", taints: [{{key: {key}, value: x, effect: {effect}}}]");
    }
    spec
}

/// Creates a copy of each pod, and returns the names of the originals whose copy was placed.
fn schedule(cluster: &Cluster, pods: &[Value], suffix: &str) -> BTreeSet<String> {
    let name_of = |pod: &Value| pod["metadata"]["name"].as_str().unwrap().to_owned();
    for pod in pods {
        let mut copy = pod.clone();
        copy["metadata"]["name"] = (name_of(pod) + suffix).into();
        cluster.admin().post(PODS, &copy).ok();
    }
    let mut live = Vec::new();
    eventually("the scheduler has processed every pod", || {
        live = cluster.admin().list(PODS);
        live.iter()
            .all(|pod| pod["status"]["conditions"][0]["type"] == "PodScheduled")
    });
    let placed = live
        .iter()
        .filter(|pod| pod["spec"]["nodeName"].is_string());
    placed
        .filter_map(|pod| Some(name_of(pod).strip_suffix(suffix)?.to_owned()))
        .collect()
}

#[test]
fn the_guard_holds_exactly_the_edits_after_which_the_real_scheduler_cannot_place_a_pod() {
    let cluster = Cluster::fresh();
    cluster.install_crd();
    let mut generator = Generator(Rng::with_seed(SEED));
    let groups: Vec<String> = (0..GROUPS).map(|index| format!("g{index}")).collect();
    let mut pods = Vec::new();
    let mut stable = String::new();
    let mut edits = String::new();
    for group in &groups {
        for index in 0..NODES_PER_GROUP {
            let node = cluster.register(generator.node(group, index));
            cluster.mark_ready(node.name());
        }
        pods.extend((0..PODS_PER_GROUP).map(|index| generator.pod(group, index)));
        stable += &policy(group, &random_spec(&mut generator, group));
        edits += &policy(group, &random_spec(&mut generator, group));
    }
    cluster.kubectl_apply(&stable);
    let _daemon = cluster.start("--guard");
    for group in &groups {
        await_in_sync(&cluster, group);
    }
    let Some(scheduler) = cluster.start_scheduler() else {
        return;
    };
    let placed_before = schedule(&cluster, &pods, ".before");
    drop(scheduler);

    cluster.kubectl_apply(&edits);
    let is_held = |group: &&String| await_judgement(&cluster, group).is_some();
    let held: BTreeSet<&str> = groups.iter().filter(is_held).map(String::as_str).collect();
    // The held edits are approved, so that the scheduler shows whether they were false alarms.
    for group in &held {
        let path = format!("{POLICIES_PATH}/{group}");
        let revision = cluster.admin().get(&path).ok()["status"]["revision"].take();
        cluster
            .admin()
            .patch(&path, &json!({"spec": {"approved": revision}}))
            .ok();
    }
    for group in &groups {
        await_in_sync(&cluster, group);
    }
    // A new scheduler cannot have a stale view of the nodes.
    let _scheduler = cluster.start_scheduler();
    let placed_after = schedule(&cluster, &pods, ".after");

    let lost = placed_before.difference(&placed_after);
    let harmful: BTreeSet<&str> = lost.map(|pod| pod.split_once('-').unwrap().0).collect();
    assert_eq!(held, harmful, "seed {SEED}");
    let fifth = GROUPS / 5;
    assert!(
        (fifth..=4 * fifth).contains(&held.len()),
        "{} were held",
        held.len()
    );
}

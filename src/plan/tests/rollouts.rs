//! The steps of a staged rollout, on a small cluster that applies each decision at once.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::fixtures::{edit, node, planner_for, policy, reconcile, release_planner};
use crate::model::decision::{Decision, Decisions};
use crate::model::key::MAX_ANNOTATION_BYTES;
use crate::model::name::NodeName;
use crate::model::node::Node;
use crate::model::policy::Policy;
use crate::plan::decide::{self, Facts};
use crate::plan::size_limit::annotation_bytes;
use crate::plan::stamp::was_changed_by;
use crate::plan::{Census, Phase, Planner, Transitions, UndoTargets};

const SOAK: Duration = Duration::from_secs(300);
const STEPS: &str = "rollout: {steps: [1, '10%', '50%']}";

struct Cluster {
    nodes: Vec<Node>,
    newest: Arc<Policy>,
    decision: Decision,
    now: Timestamp,
}

impl Cluster {
    /// Every node has the stable revision, which sets the label `v=old`.
    fn new(size: usize) -> Self {
        let mut cluster = Self {
            nodes: Vec::new(),
            newest: policy("p", "labels: {v: old}"),
            decision: Decision::default(),
            now: Timestamp::UNIX_EPOCH,
        };
        cluster.add_nodes("n", size);
        cluster.round(false);
        cluster
    }

    fn add_nodes(&mut self, prefix: &str, count: usize) {
        for index in 0..count {
            self.nodes.push(Node {
                name: NodeName::new(format!("{prefix}{index}")),
                ..node("")
            });
        }
    }

    fn set(&mut self, value: &str, settings: &str) {
        self.newest = policy("p", &format!("labels: {{v: {value}}}, {settings}"));
    }

    fn planner(&self) -> Planner {
        let planner = planner_for(vec![self.newest.clone()], UndoTargets::None);
        let decisions = Decisions::from([(self.newest.name.clone(), self.decision.clone())]);
        let transitions = Transitions::new(&planner.policy_set, &decisions, false);
        planner.with_transitions(transitions)
    }

    /// Decides with `rule`, applies the result, and returns how many nodes have the value `new`.
    fn decide_with(&mut self, is_harmful: bool, rule: fn(&Self, &Facts<'_>) -> Decision) -> usize {
        let planner = self.planner();
        let nodes: Vec<Arc<Node>> = self.nodes.iter().cloned().map(Arc::new).collect();
        let census = Census::take(&planner, &self.newest.name, &nodes);
        let facts = Facts {
            census: &census,
            is_harmful,
            is_inconclusive: false,
            now: self.now,
        };
        self.decision = rule(self, &facts);
        let planner = self.planner();
        for node in &mut self.nodes {
            reconcile(&planner, node);
        }
        self.count("new")
    }

    fn round(&mut self, is_harmful: bool) -> usize {
        self.decide_with(is_harmful, |cluster, facts| {
            match cluster.planner().transitions.get(&cluster.newest.name) {
                Some(transition) => decide::next(transition, &cluster.decision, facts),
                None => decide::make_stable(&cluster.newest, &cluster.decision),
            }
        })
    }

    fn after_soak(&mut self) -> usize {
        self.round(false);
        self.now += SOAK;
        self.round(false)
    }

    fn count(&self, value: &str) -> usize {
        self.nodes
            .iter()
            .filter(|node| has_value(node, value))
            .count()
    }

    fn phase(&self) -> Phase {
        self.planner()
            .transitions
            .get(&self.newest.name)
            .map_or(Phase::Stable, Phase::of)
    }
}

fn has_value(node: &Node, value: &str) -> bool {
    node.labels.get("v").is_some_and(|own| &**own == value)
}

#[test]
fn a_node_with_no_room_for_the_stamp_is_never_planned_without_it() {
    let mut cluster = Cluster::new(2);
    let full = &mut cluster.nodes[0];
    let room = MAX_ANNOTATION_BYTES - annotation_bytes(full) - "filler".len();
    full.annotations
        .put(&"filler".into(), Some("x".repeat(room).into()));
    cluster.set("new", "rollout: {steps: [2]}");
    assert_eq!(cluster.round(false), 2);
    assert!(was_changed_by(&cluster.nodes[0], &cluster.newest));
}

#[test]
fn each_step_waits_for_a_soak_and_percentages_round_up() {
    let mut cluster = Cluster::new(31);
    cluster.set("new", STEPS);
    assert_eq!(cluster.round(false), 1);
    cluster.round(false);
    cluster.now += SOAK - Duration::from_secs(1);
    assert_eq!(cluster.round(false), 1);
    assert_eq!([(); 3].map(|()| cluster.after_soak()), [4, 16, 31]);
    assert_eq!(cluster.phase(), Phase::Stable);
}

#[test]
fn steps_count_only_the_nodes_that_the_revision_changes() {
    let mut cluster = Cluster::new(40);
    for node in &mut cluster.nodes[..4] {
        edit(node, "special=yes");
    }
    cluster.set(
        r#"'{{ "new" if "special" in labels else "old" }}'"#,
        "rollout: {steps: ['50%']}",
    );
    assert_eq!(cluster.round(false), 2);
}

#[test]
fn a_revision_that_changes_no_node_is_stable_at_once() {
    let mut cluster = Cluster::new(5);
    cluster.set("old", &format!("{STEPS}, priority: 1"));
    assert_eq!(cluster.phase(), Phase::Pending);
    cluster.round(false);
    assert_eq!(cluster.phase(), Phase::Stable);
}

#[test]
fn a_limit_holds_until_it_is_raised_or_removed_even_if_the_pool_empties() {
    let mut cluster = Cluster::new(20);
    cluster.set("new", "rollout: {limit: 2}");
    assert_eq!(cluster.after_soak(), 2);
    cluster.nodes.clear();
    cluster.after_soak();
    assert_eq!(cluster.phase(), Phase::AtLimit);
    cluster.add_nodes("n", 20);
    cluster.set("new", "rollout: {limit: '50%'}");
    assert_eq!(cluster.round(false), 10);
    cluster.set("new", "rollout: {}");
    assert_eq!(cluster.round(false), 20);
}

#[test]
fn a_step_whose_nodes_have_all_gone_takes_new_ones_and_soaks_again() {
    let mut cluster = Cluster::new(30);
    cluster.set("new", STEPS);
    cluster.round(false);
    cluster.round(false);
    cluster.nodes.retain(|node| !has_value(node, "new"));
    cluster.now += SOAK;
    assert_eq!(cluster.round(false), 1);
    assert_eq!(cluster.round(false), 1);
    assert_eq!(cluster.after_soak(), 3);
}

#[test]
fn a_halt_ends_one_soak_after_its_cause_or_on_approval() {
    for approve in [false, true] {
        let mut cluster = Cluster::new(20);
        cluster.set("new", STEPS);
        cluster.round(false);
        cluster.round(true);
        cluster.now += SOAK;
        assert_eq!(cluster.round(true), 1);
        assert_eq!(cluster.round(false), 1);
        assert_eq!(cluster.phase(), Phase::Halted);
        if approve {
            cluster.set(
                "new",
                &format!("{STEPS}, approved: {}", cluster.newest.revision),
            );
        } else {
            cluster.now += SOAK;
        }
        assert_eq!(cluster.round(approve), 2);
    }
}

#[test]
fn a_suspended_rollout_stands_still() {
    let mut cluster = Cluster::new(20);
    cluster.set("new", STEPS);
    cluster.round(false);
    let position = cluster.decision.rollout.as_ref().unwrap().position;
    cluster.set("new", &format!("{STEPS}, suspend: true"));
    cluster.after_soak();
    assert_eq!(cluster.decision.rollout.unwrap().position, position);
}

#[test]
fn going_back_to_the_stable_revision_needs_no_decision() {
    let mut cluster = Cluster::new(20);
    cluster.set("new", "rollout: {limit: 5}");
    cluster.round(false);
    cluster.set("old", STEPS);
    assert_eq!(
        cluster.decide_with(true, |cluster, _| cluster.decision.clone()),
        0
    );
    assert_eq!(cluster.count("old"), 20);
}

#[test]
fn a_late_revert_is_guarded_but_skips_the_steps_and_the_reverted_revision_does_not() {
    let mut cluster = Cluster::new(20);
    cluster.set("new", "");
    cluster.round(false);
    cluster.set("old", "rollout: {limit: 1}");
    assert_eq!(cluster.round(true), 20);
    assert_eq!(cluster.phase(), Phase::Blocked);
    assert_eq!(cluster.round(false), 0);
    cluster.set("new", "rollout: {limit: 1}");
    assert_eq!(cluster.round(false), 1);
}

#[test]
fn a_second_edit_changes_nothing_until_it_passes_and_then_starts_again() {
    let mut cluster = Cluster::new(20);
    cluster.set("new", STEPS);
    cluster.round(false);
    cluster.after_soak();
    assert_eq!(cluster.after_soak(), 10);
    cluster.set("newer", STEPS);
    cluster.now += SOAK;
    assert_eq!(cluster.round(true), 10);
    assert_eq!(cluster.round(false), 0);
    assert_eq!(cluster.count("newer"), 1);
    assert_eq!(cluster.count("old"), 19);
}

#[test]
fn a_second_edit_during_a_halt_stays_at_its_first_step_until_the_cause_is_gone() {
    let mut cluster = Cluster::new(20);
    cluster.set("broken", STEPS);
    cluster.round(false);
    cluster.round(true);
    let first_write = cluster.now;
    cluster.now += SOAK;
    cluster.set("new", STEPS);
    assert_eq!(cluster.round(false), 1);
    assert_eq!(cluster.phase(), Phase::Halted);
    assert_eq!(
        cluster.decision.rollout.as_ref().unwrap().step_started_at,
        first_write
    );
    assert_eq!(cluster.after_soak(), 2);
}

#[test]
fn without_history_each_run_takes_one_step_and_a_release_removes_the_stamps() {
    let mut cluster = Cluster::new(20);
    cluster.set("new", STEPS);
    let mut apply = || {
        cluster.decision = Decision::default();
        cluster.decide_with(false, |cluster, facts| {
            let planner = cluster.planner();
            decide::next_without_history(planner.transitions.iter().next().unwrap(), facts)
        })
    };
    assert_eq!([(); 5].map(|()| apply()), [1, 2, 10, 20, 20]);
    for node in &mut cluster.nodes {
        reconcile(&release_planner(UndoTargets::All), node);
        assert!(node.annotations.is_empty());
    }
}

#[test]
fn a_pool_that_shrinks_to_its_canary_does_not_get_past_the_limit() {
    for settings in ["limit: 1", "limit: '5%'", "steps: [1, '50%'], limit: 1"] {
        let mut cluster = Cluster::new(20);
        cluster.set("new", &format!("rollout: {{{settings}}}"));
        cluster.round(false);
        assert_eq!(cluster.after_soak(), 1);
        cluster.nodes.retain(|node| has_value(node, "new"));
        cluster.after_soak();
        cluster.after_soak();
        assert_eq!(cluster.phase(), Phase::AtLimit, "{settings}");
        cluster.set("new", "rollout: {}");
        cluster.round(false);
        assert_eq!(cluster.phase(), Phase::Stable, "{settings}");
    }
}

#[test]
fn removing_a_limit_does_not_skip_the_soak_of_a_full_step() {
    let mut cluster = Cluster::new(20);
    cluster.set("new", "rollout: {steps: ['50%'], limit: 2}");
    assert_eq!(cluster.round(false), 2);
    cluster.nodes.sort_by_key(|node| !has_value(node, "new"));
    cluster.nodes.truncate(4);
    cluster.set("new", "rollout: {steps: ['50%']}");
    assert_eq!(cluster.round(false), 2);
    assert_eq!(cluster.after_soak(), 4);
}

#[test]
fn a_finished_rollout_does_not_start_again_after_its_decision_is_lost() {
    let mut cluster = Cluster::new(5);
    cluster.set("new", "rollout: {steps: ['100%']}");
    assert_eq!(cluster.round(false), 5);
    cluster.after_soak();
    assert_eq!(cluster.phase(), Phase::Stable);
    cluster.decision = Decision::default();
    cluster.round(false);
    assert_eq!(cluster.phase(), Phase::Stable);
}

//! Short scripts for single paths through the controller. The simulation covers their combinations.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::protocol::{Config, Effect, Input};
use super::state::Controller;
use crate::cluster::Error;
use crate::cluster::policies::ResourceMeta;
use crate::cluster::watch::WatchEvent;
use crate::daemon::source::ActivePolicies;
use crate::daemon::summary::{ClusterSummary, NodeState};
use crate::model::name::{NodeName, PolicyName};
use crate::model::node::Node;
use crate::model::pod::Pod;
use crate::model::policy_set::PolicySet;
use crate::model::reserved::{Conventions, DEFAULT_STARTUP_TAINT};
use crate::model::rule::Rule;
use crate::model::taint::Taint;
use crate::model::validate::validate;
use crate::reconcile::request::{Request, Response, Write};

/// A leader with one policy, and a cluster with one node.
struct Script {
    controller: Controller,
    now: Instant,
    /// The node as the server has it.
    node: Node,
    request: Option<Request>,
    /// The effects other than requests for the node.
    effects: Vec<Effect>,
}

impl Script {
    fn new(mut spec: Value, has_startup_taint: bool) -> Self {
        spec["selector"] = json!({});
        let conventions = Conventions::default();
        let validated = validate(serde_json::from_value(spec).unwrap(), &conventions);
        let policy = validated.into_policy("p".parse().unwrap(), None).unwrap();
        let mut script = Self {
            controller: Controller::new(Config {
                conventions,
                node: None,
                observe: false,
                guard: false,
                concurrency: 4,
                prune_after: None,
                policies_come_from_cluster: true,
                seed: 1,
            }),
            now: Instant::now(),
            node: Node {
                name: NodeName::new("n"),
                uid: "first".into(),
                version: Some(10),
                ..Node::default()
            },
            request: None,
            effects: Vec::new(),
        };
        if has_startup_taint {
            script.node.taints.push(startup_taint());
        }
        script.handle(Input::Leadership(true));
        script.handle(Input::Policies {
            active: Some(Arc::new(ActivePolicies {
                set: Arc::new(PolicySet::new(vec![Arc::new(policy)], Vec::new(), false)),
                resources: policy_versions(),
                decisions: BTreeMap::new(),
            })),
            is_current: true,
        });
        script.list(script.node.clone());
        script
    }

    fn handle(&mut self, input: Input) {
        for effect in self.controller.handle(input, self.now) {
            match effect {
                Effect::Send(_, request) => self.request = Some(request),
                other => self.effects.push(other),
            }
        }
    }

    fn list(&mut self, node: Node) {
        self.handle(Input::Nodes(WatchEvent::ListStarted));
        self.handle(Input::Nodes(WatchEvent::Listed(node)));
        self.handle(Input::Nodes(WatchEvent::ListFinished));
        self.handle(Input::Nodes(WatchEvent::Connected));
    }

    fn wait(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.handle(Input::Wakeup);
    }

    /// Changes the node on the server, and delivers the watch event.
    fn edit(&mut self, edit: impl FnOnce(&mut Node)) {
        edit(&mut self.node);
        self.node.version = self.node.version.map(|version| version + 1);
        self.handle(Input::Nodes(WatchEvent::Changed(self.node.clone())));
    }

    fn respond(&mut self, response: Response) {
        self.handle(Input::Response(self.node.name.clone(), response));
    }

    fn take_write(&mut self) -> Box<Write> {
        match self.request.take() {
            Some(Request::Write(write)) => write,
            other => panic!("expected a write, found {other:?}"),
        }
    }

    /// `webhook` edits the node before it is stored.
    fn accept_write(&mut self, webhook: impl FnOnce(&mut Node)) {
        let write = self.take_write();
        self.node = write.plan.applied_to(&self.node);
        webhook(&mut self.node);
        self.node.version = self.node.version.map(|version| version + 1);
        self.respond(Response::Write(write, Ok(self.node.clone())));
    }

    fn fail_write(&mut self, code: u16) {
        let write = self.take_write();
        self.respond(Response::Write(write, Err(api_error(code))));
    }

    fn return_node(&mut self) {
        let request = self.request.take();
        assert!(matches!(request, Some(Request::ReadNode)), "{request:?}");
        self.respond(Response::Node(Ok(Some(self.node.clone()))));
    }

    /// Responds to every read of pods, until another request or none follows.
    fn return_pods(&mut self, names: &[&str]) {
        while let Some(Request::ReadPods(consistency)) = self.request {
            self.request = None;
            let pod = |name: &&str| Pod {
                name: name.to_string(),
                uid: (*name).into(),
                ..Pod::default()
            };
            let pods = names.iter().map(pod).collect();
            self.respond(Response::Pods(consistency, Ok(pods)));
        }
    }

    fn summary(&mut self) -> ClusterSummary {
        while !self.controller.is_fully_planned() {
            self.wait(0);
        }
        self.controller.summarize(self.now).unwrap().0
    }

    fn rules(&mut self) -> Vec<Rule> {
        let findings = self.summary().findings;
        findings.iter().map(|finding| finding.rule).collect()
    }
}

fn policy_versions() -> BTreeMap<PolicyName, ResourceMeta> {
    BTreeMap::from([("p".parse().unwrap(), ResourceMeta::default())])
}

fn startup_taint() -> Taint {
    Taint::parse(&format!("{DEFAULT_STARTUP_TAINT}:NoSchedule")).unwrap()
}

fn api_error(code: u16) -> Error {
    Error::Api {
        code,
        message: "failed".into(),
        retry_after: None,
    }
}

fn label_and_taint(effect: &str) -> Value {
    json!({"labels": {"a": "1"}, "taints": [{"key": "t", "effect": effect}]})
}

fn remove_label(node: &mut Node) {
    node.labels.put(&"a".into(), None);
}

#[test]
fn a_node_that_drifts_during_a_request_does_not_count_as_in_sync() {
    let mut script = Script::new(label_and_taint("NoExecute"), false);
    script.return_pods(&[]);
    script.accept_write(|_| {});
    assert!(matches!(script.request, Some(Request::ReadPods(_))));
    script.edit(remove_label);
    let states = script.summary().node_counts.into_keys();
    assert!(states.map(|(_, state)| state).eq([NodeState::Drifted]));
}

#[test]
fn a_response_from_a_restored_server_causes_a_relist_and_not_a_loop_of_writes() {
    let mut script = Script::new(label_and_taint("NoSchedule"), false);
    script.node.uid = "restored".into();
    script.node.version = Some(3);
    script.fail_write(409);
    script.return_node();
    assert!(script.request.is_none());
    assert!(!script.controller.is_current());
    assert!(matches!(script.effects.last(), Some(Effect::RelistNodes)));
}

#[test]
fn after_a_relist_of_nodes_matching_generations_do_not_confirm_the_old_policies() {
    let mut script = Script::new(label_and_taint("NoSchedule"), true);
    script.list(script.node.clone());
    script.handle(Input::PolicyVersions(Some(policy_versions())));
    assert!(!script.controller.is_current());
    let mut effects = script.effects.iter();
    assert!(effects.any(|effect| matches!(effect, Effect::RelistPolicies)));
    script.wait(5);
    script.accept_write(|_| {});
    assert!(script.node.taints.contains(&startup_taint()));
}

#[test]
fn a_list_from_before_a_write_does_not_cancel_putting_the_startup_taint_back() {
    let mut script = Script::new(label_and_taint("NoSchedule"), true);
    let before_the_write = script.node.clone();
    script.handle(Input::PolicyVersions(Some(policy_versions())));
    script.accept_write(|node| node.taints.clear());
    script.fail_write(429);
    script.list(before_the_write);
    script.wait(1);
    script.return_node();
    script.accept_write(|_| {});
    assert_eq!(script.node.taints, [startup_taint()]);
}

#[test]
fn a_pod_evicted_by_a_late_write_is_reported_although_another_write_came_first() {
    let mut script = Script::new(label_and_taint("NoExecute"), false);
    script.return_pods(&[]);
    script.accept_write(|_| {});
    script.return_pods(&[]);
    let taints = script.node.taints.clone();
    script.edit(|node| node.taints.clear());
    script.return_pods(&[]);
    script.fail_write(503);
    script.wait(1);
    script.return_node();
    script.return_pods(&["default/web"]);
    script.edit(remove_label);
    script.accept_write(|_| {});

    script.edit(|node| node.taints = taints);
    script.return_pods(&["default/web"]);
    assert_eq!(script.rules(), [Rule::Displaced]);
}

#[test]
fn a_failed_write_is_no_longer_reported_once_pods_hold_its_taint_back() {
    for code in [400, 500] {
        let spec = json!({"taints": [{"key": "t", "effect": "NoExecute"}]});
        let mut script = Script::new(spec, false);
        for _ in 0..2 {
            script.return_pods(&[]);
            script.fail_write(code);
            script.wait(10);
            // A server error leaves it open whether the write was applied.
            if code == 500 {
                script.return_node();
            }
        }
        assert_eq!(script.rules(), [Rule::WriteRefused], "{code}");
        script.return_pods(&["default/web"]);
        assert_eq!(script.rules(), [Rule::Held], "{code}");
    }
}

#[test]
fn a_pod_evicted_by_a_taint_whose_value_a_webhook_changed_is_reported() {
    let mut script = Script::new(label_and_taint("NoExecute"), false);
    script.return_pods(&[]);
    script.accept_write(|node| node.taints[0].value = "changed".into());
    script.return_pods(&["default/web"]);
    assert!(script.rules().contains(&Rule::Displaced));
}

#[test]
fn the_startup_taint_is_put_back_when_the_earlier_of_two_lost_writes_removed_it() {
    let mut script = Script::new(label_and_taint("NoSchedule"), true);
    script.handle(Input::PolicyVersions(Some(policy_versions())));
    let first = script.take_write();
    let mut stored = first.plan.applied_to(&script.node);
    stored.taints.clear();
    script.respond(Response::Write(first, Err(api_error(503))));
    script.wait(1);
    // The policies stay unconfirmed, so the second write keeps the startup taint.
    script.wait(5);
    script.fail_write(503);

    script.edit(|node| *node = stored);
    script.accept_write(|_| {});
    assert_eq!(script.node.taints, [startup_taint()]);
}

/// A new node whose taint a webhook has dropped, while the process is stopping and the first attempt
/// to put the startup taint back has failed.
fn stopping_with_a_failed_rollback() -> Script {
    let mut script = Script::new(label_and_taint("NoSchedule"), true);
    script.handle(Input::PolicyVersions(Some(policy_versions())));
    script.handle(Input::Stop);
    script.accept_write(|node| node.taints.clear());
    script.fail_write(500);
    assert!(!script.controller.has_stopped());
    script
}

#[test]
fn a_stopping_process_retries_a_failed_rollback() {
    let mut script = stopping_with_a_failed_rollback();
    script.wait(1);
    script.accept_write(|_| {});
    assert_eq!(script.node.taints, [startup_taint()]);
    assert!(script.controller.has_stopped());
}

#[test]
fn a_stopping_process_reports_a_rollback_that_it_has_no_time_for() {
    let mut script = stopping_with_a_failed_rollback();
    script.wait(6);
    script.fail_write(500);
    assert!(script.controller.has_stopped());
    let findings = script.summary().findings;
    assert!(
        findings
            .iter()
            .any(|finding| &*finding.subject.cause == "rollback")
    );
}

#[test]
fn a_node_that_alternates_between_two_plans_backs_off() {
    let mut script = Script::new(json!({"labels": {"a": "{{ labels.side }}"}}), false);
    script.edit(|node| node.labels.put(&"side".into(), Some("0".into())));
    let mut writes = 0;
    while script.request.is_some() && writes < 100 {
        writes += 1;
        let side = (writes % 2).to_string();
        script.accept_write(|node| node.labels.put(&"side".into(), Some(side.into())));
    }
    assert_eq!(writes, 8);
    assert!(script.rules().contains(&Rule::WriteRefused));
}

#[test]
fn a_large_cluster_is_summarized_less_often_unless_a_decision_waits() {
    let mut script = Script::new(json!({"labels": {"a": "b"}}), false);
    for index in 0..3000 {
        script.handle(Input::Nodes(WatchEvent::Changed(Node {
            name: NodeName::new(format!("n{index}")),
            ..Node::default()
        })));
    }
    assert_eq!(script.controller.seconds_between_reports(), 0);

    let published = ActivePolicies {
        set: script.controller.policies.as_ref().unwrap().set.clone(),
        resources: policy_versions(),
        decisions: script.controller.latest_decisions(),
    };
    script.handle(Input::Policies {
        active: Some(Arc::new(published)),
        is_current: true,
    });
    assert_eq!(script.controller.seconds_between_reports(), 3);
}

//! Carries requests to the server and responses back, through whatever faults are active.

use std::rc::Rc;
use std::time::Duration;

use super::coverage::Path;
use super::facts::{Fact, Landed, SentWrite};
use super::faults::{Fault, api_error, unreachable};
use super::server::versions_of;
use super::world::{Action, Call, Lie, World};
use super::{patch, trace};
use crate::cluster::Error;
use crate::cluster::pods::Consistency;
use crate::cluster::write::{FAILED_TEST, build_patch};
use crate::daemon::controller::Input;
use crate::model::effect::Effect;
use crate::model::name::NodeName;
use crate::model::node::Node;
use crate::model::pod::Pod;
use crate::reconcile::request::{Request, Response};

const WRITE_DEADLINE_MILLIS: u64 = 15_000;
/// The API server gives up on a write after this long.
const LONGEST_WRITE_MILLIS: u64 = 34_000;

impl World<'_> {
    pub fn call(&mut self, call: Call) {
        let process = self.process.as_ref().unwrap().id;
        self.transmit(Action::Serve(process, call));
    }

    fn transmit(&mut self, action: Action) {
        let is_slow = self.hits(Fault::SlowRequests);
        self.schedule(if is_slow { 500..5000 } else { 1..15 }, action);
    }

    pub fn serve(&mut self, process: u32, call: Call) {
        let input = match call {
            Call::Node(name, Request::Write(write), Some(sent)) if self.hits(Fault::LateWrites) => {
                if self.rng.u32(..4) > 0 {
                    self.schedule(0..LONGEST_WRITE_MILLIS, Action::LandLate(sent));
                }
                let error = Error::TimedOut {
                    server: "simulation".into(),
                    deadline: Duration::from_millis(WRITE_DEADLINE_MILLIS),
                };
                let input = Input::Response(name, Response::Write(write, Err(error)));
                let deadline = WRITE_DEADLINE_MILLIS..WRITE_DEADLINE_MILLIS + 1;
                return self.schedule(deadline, Action::Deliver(process, Box::new(input)));
            }
            Call::Node(name, request, sent) => {
                let response = match request {
                    Request::Write(write) => Response::Write(write, self.write(sent.unwrap())),
                    Request::ReadNode => Response::Node(self.read_node(&name)),
                    Request::ReadPods(consistency) => {
                        Response::Pods(consistency, self.read_pods(&name, consistency))
                    }
                };
                Input::Response(name, response)
            }
            Call::ListPolicyVersions => self.list_policy_versions(),
            Call::CheckCrd(ticket) => {
                let allows_pruning = self.admit().is_ok() && !self.hits(Fault::CrdBeingDeleted);
                if allows_pruning {
                    self.facts.push(Fact::CrdFoundIntact);
                }
                Input::CrdChecked {
                    ticket,
                    allows_pruning,
                }
            }
        };
        self.transmit(Action::Deliver(process, Box::new(input)));
    }

    /// The failures that keep any request from being carried out.
    pub fn admit(&mut self) -> Result<(), Error> {
        if self.hits(Fault::Outage) {
            Err(unreachable())
        } else if self.hits(Fault::Throttling) {
            Err(api_error(429, "too many requests"))
        } else if self.hits(Fault::NoAccess) {
            Err(Error::Unauthorized)
        } else if self.hits(Fault::ServerErrors) {
            let code = self.rng.choice([500, 503, 504]).unwrap();
            Err(api_error(code, "internal error"))
        } else {
            Ok(())
        }
    }

    fn list_policy_versions(&mut self) -> Input {
        if self.admit().is_err() {
            self.coverage.count(Path::PolicyListFailed);
            return Input::PolicyVersions(None);
        }
        let version = match (&self.process, self.settings.lie) {
            (Some(process), Some(Lie::PolicyListAlwaysAgrees)) => process.knows.policies,
            _ => self.server.policy_version(),
        };
        Input::PolicyVersions(Some(versions_of(&self.server.policy_history[version])))
    }

    fn read_node(&mut self, name: &NodeName) -> Result<Option<Node>, Error> {
        self.admit()?;
        Ok(self.server.store.nodes.get(name).cloned())
    }

    fn read_pods(&mut self, name: &NodeName, consistency: Consistency) -> Result<Vec<Pod>, Error> {
        self.admit()?;
        if consistency == Consistency::Cached && self.hits(Fault::PodCacheLags) {
            let pods = self.cached_pods.iter();
            let on_node = pods.filter(|pod| pod.node.as_ref() == Some(name));
            return Ok(on_node.cloned().collect());
        }
        let pods: Vec<Pod> = self.server.pods_on(name).cloned().collect();
        if consistency == Consistency::Consistent {
            let names = pods.iter().map(|pod| pod.name.clone()).collect();
            self.facts.push(Fact::PodsRead(name.clone(), names));
        }
        Ok(pods)
    }

    fn write(&mut self, write: Rc<SentWrite>) -> Result<Node, Error> {
        self.admit()?;
        let has_reply = !self.hits(Fault::LostReplies);
        let result = self.land(write, has_reply);
        if has_reply {
            result
        } else {
            Err(unreachable())
        }
    }

    pub fn land_late(&mut self, write: Rc<SentWrite>) {
        if self.land(write, false).is_ok() {
            self.coverage.count(Path::LateWriteLanded);
        }
    }

    /// Evaluates the product's own patch, runs admission control and stores the result.
    fn land(&mut self, write: Rc<SentWrite>, has_reply: bool) -> Result<Node, Error> {
        let Some(before) = self.server.store.nodes.get(&write.before.name).cloned() else {
            self.coverage.count(Path::WriteToDeletedNode);
            return Err(api_error(404, "not found"));
        };
        let intended = write.plan.applied_to(&write.before);
        let patch = serde_json::json!(build_patch(&write.before, &intended, &write.plan));
        let Some(patched) = patch::apply(&before, &patch) else {
            self.coverage.count(Path::GuardRejectedWrite);
            return Err(api_error(422, FAILED_TEST));
        };
        let mut after = self.mutate(patched.clone());
        if let Err(error) = self.validate(&before, &patched) {
            self.facts.push(Fact::Denied(write));
            return Err(error);
        }
        if after != before {
            after = self.server.put_node(after);
        }
        self.log(|| format!("  stored {}", trace::node(&after)));
        if !self.is_running(write.process) {
            self.coverage.count(Path::WriteOfEarlierProcessLanded);
        }
        if self.faults.get(Fault::Rival, self.now).is_some() {
            self.schedule(1..200, Action::Revert(after.name.clone()));
        }
        let evicted = self.evict(&before, &after);
        self.facts.push(Fact::Landed(Box::new(Landed {
            write,
            before,
            patched,
            after: after.clone(),
            evicted,
            has_reply,
        })));
        Ok(after)
    }

    fn mutate(&mut self, mut node: Node) -> Node {
        for (fault, value) in [
            (Fault::WebhookDropsKey, None),
            (Fault::WebhookChangesKey, Some("webhook")),
        ] {
            if let Some(active) = self.faults.get(fault, self.now)
                && node.get(&active.key).is_some()
            {
                self.coverage.count(fault);
                node.put(&active.key, value.map(Into::into));
            }
        }
        node
    }

    fn validate(&self, before: &Node, after: &Node) -> Result<(), Error> {
        for fault in [Fault::DenialNamingTheKey, Fault::DenialNamingNoKey] {
            if let Some(active) = self.faults.get(fault, self.now)
                && active.objects_to(before, after)
            {
                self.coverage.count(fault);
                return Err(active.denial(fault == Fault::DenialNamingTheKey));
            }
        }
        Ok(())
    }

    /// Plays the taint eviction controller. A pod here tolerates either every taint or none.
    fn evict(&mut self, before: &Node, after: &Node) -> Vec<Pod> {
        let mut taints = after.taints.iter();
        if !taints.any(|taint| {
            taint.effect == Effect::NoExecute && before.get(&taint.identity()).is_none()
        }) {
            return Vec::new();
        }
        let pods = self.server.pods_on(&after.name);
        let evicted: Vec<Pod> = pods
            .filter(|pod| !pod.is_finished && pod.tolerations.is_empty())
            .cloned()
            .collect();
        for pod in &evicted {
            self.server.put_pod(Pod {
                is_finished: true,
                ..pod.clone()
            });
        }
        evicted
    }
}

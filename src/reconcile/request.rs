//! The requests that reconciling a node takes, their responses, and the one function that sends them.

use std::sync::Arc;

use super::retry::{Failure, write_deadline};
use crate::cluster::pods::{self, Consistency};
use crate::cluster::{ApiClient, Error, nodes, write};
use crate::model::change::Change;
use crate::model::machine;
use crate::model::name::NodeName;
use crate::model::node::Node;
use crate::model::pod::Pod;
use crate::model::record::{self, Record};
use crate::plan::{EvictionAudit, Plan};

#[derive(Debug)]
pub enum Request {
    Write(Box<Write>),
    ReadNode,
    ReadPods(Consistency),
}

#[derive(Debug)]
pub enum Response {
    Write(Box<Write>, Result<Node, Error>),
    /// `None` if the node does not exist.
    Node(Result<Option<Node>, Error>),
    Pods(Consistency, Result<Vec<Pod>, Error>),
}

#[derive(Debug)]
pub struct Write {
    /// The node that the plan was made for.
    pub before: Arc<Node>,
    pub plan: Arc<Plan>,
    pub kind: WriteKind,
    pub earlier_timeouts: u32,
}

#[derive(Debug)]
pub enum WriteKind {
    /// With an audit, if the write depends on which pods are on the node.
    Planned(Option<EvictionAudit>),
    Rollback,
}

/// The `result` label of the `node_writes` metric.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum WriteResult {
    Success,
    /// The node had changed or had been deleted.
    Conflict,
    /// The write was rejected or altered, so a retry is unlikely to help.
    Refused,
    /// The write failed with a transient error.
    Error,
}

/// Sends one request, once.
pub async fn send(api: &ApiClient, name: &NodeName, request: Request) -> Response {
    let api = &api.without_retries();
    match request {
        Request::Write(request) => {
            let deadline = write_deadline(api.request_timeout(), request.earlier_timeouts);
            let result = write::write(api, &request.before, &request.plan, deadline).await;
            Response::Write(request, result)
        }
        Request::ReadNode => Response::Node(nodes::get(api, name).await),
        Request::ReadPods(consistency) => {
            Response::Pods(consistency, pods::on_node(api, name, consistency).await)
        }
    }
}

impl Response {
    pub fn failure(&self) -> Option<Failure> {
        let error = match self {
            Self::Write(_, result) => result.as_ref().err(),
            Self::Node(result) => result.as_ref().err(),
            Self::Pods(_, result) => result.as_ref().err(),
        };
        error.map(Failure::of)
    }

    /// `None` unless this is the response to a write.
    pub fn write_result(&self) -> Option<WriteResult> {
        let Self::Write(write, result) = self else {
            return None;
        };
        Some(match result {
            Ok(after) if write.altered_in(after).is_empty() => WriteResult::Success,
            Ok(_) => WriteResult::Refused,
            Err(error) => match Failure::of(error) {
                Failure::Conflict => WriteResult::Conflict,
                Failure::NoAccess | Failure::Refused => WriteResult::Refused,
                _ => WriteResult::Error,
            },
        })
    }
}

impl Write {
    /// The plan's changes, followed by the change to the record if there is one.
    pub fn changes_with_record(&self) -> impl Iterator<Item = Change> {
        let changes = self.plan.changes.iter().cloned();
        changes.chain(record_change(&self.before, &self.plan))
    }

    /// What `after` should have because of this write, and does not. Besides the write's own changes
    /// this covers our other taints, because a webhook can drop those from any write.
    pub fn altered_in(&self, after: &Node) -> Vec<Change> {
        let mut altered: Vec<Change> = self
            .changes_with_record()
            .filter(|change| after.get(&change.key) != change.to.as_ref())
            .collect();
        for key in self.plan.preconditions.iter().filter(|key| key.is_taint()) {
            let is_changed = self.plan.changes.iter().any(|change| change.key == *key);
            if !is_changed && after.get(key) != self.before.get(key) {
                let entry = Record::of(after).unwrap_or_default().0.remove(key);
                altered.push(Change {
                    key: key.clone(),
                    from: after.get(key).cloned(),
                    to: self.before.get(key).cloned(),
                    policy: entry.map(|entry| entry.policy),
                });
            }
        }
        altered
    }

    /// Whether every key that this write changes is still as its guard expects.
    pub fn may_still_apply_to(&self, node: &Node) -> bool {
        self.changes_with_record()
            .all(|change| node.get(&change.key) == change.from.as_ref())
    }

    /// Whether `node` shows that this write was applied, although no reply said so.
    pub fn is_visible_on(&self, node: &Node) -> bool {
        let has = |change: &Change| node.get(&change.key) == change.to.as_ref();
        // Only poolkeeper writes the record or removes the startup taint, so either one is proof.
        let has_proof = self.changes_with_record().any(|change| {
            (record::is_annotation(&change.key) || change.removes_startup_taint()) && has(&change)
        });
        node.uid == self.before.uid
            && (has_proof || self.changes_with_record().all(|change| has(&change)))
    }
}

/// The plan's new record, as a change to its annotation. If only the annotation that names the
/// machine changes, that change stands in for it.
fn record_change(node: &Node, plan: &Plan) -> Option<Change> {
    let (key, to) = match &plan.record {
        Some(record) => (record::key(), record.clone()),
        None => (machine::key(), plan.machine.clone()?),
    };
    Some(Change {
        to,
        from: node.get(&key).cloned(),
        key,
        policy: None,
    })
}

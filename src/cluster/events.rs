//! Creates Kubernetes Events on nodes and policies.

use http::Method;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use serde::de::IgnoredAny;

use super::{ApiClient, Error};
use crate::model::name::{NodeName, PolicyName};
use crate::model::spec::{API_VERSION, KIND};

const COMPONENT: &str = "poolkeeper";
const MAX_MESSAGE_CHARS: usize = 1000;
/// Events about cluster-scoped objects must be in the `default` namespace.
const EVENTS_URL: &str = "/api/v1/namespaces/default/events";

#[derive(Clone, Copy, strum::Display)]
pub enum EventType {
    Normal,
    Warning,
}

pub fn node_reference(name: &NodeName, uid: &str) -> ObjectReference {
    reference("v1", "Node", name, uid)
}

pub fn policy_reference(name: &PolicyName, uid: &str) -> ObjectReference {
    reference(API_VERSION, KIND, name, uid)
}

fn reference(api_version: &str, kind: &str, name: &str, uid: &str) -> ObjectReference {
    ObjectReference {
        api_version: Some(api_version.into()),
        kind: Some(kind.into()),
        name: Some(name.into()),
        uid: Some(uid.into()),
        ..ObjectReference::default()
    }
}

/// The parts of an Event that vary. The daemon queues these, which are smaller than an `Event`.
pub struct PendingEvent {
    pub object: ObjectReference,
    pub event_type: EventType,
    pub reason: String,
    pub message: String,
}

pub async fn create(api: &ApiClient, pending: PendingEvent) -> Result<(), Error> {
    let now = Time(Timestamp::now());
    let event = Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{COMPONENT}-")),
            ..ObjectMeta::default()
        },
        involved_object: pending.object,
        type_: Some(pending.event_type.to_string()),
        reason: Some(pending.reason),
        message: Some(pending.message.chars().take(MAX_MESSAGE_CHARS).collect()),
        source: Some(EventSource {
            component: Some(COMPONENT.into()),
            host: None,
        }),
        reporting_component: Some(COMPONENT.into()),
        first_timestamp: Some(now.clone()),
        last_timestamp: Some(now),
        count: Some(1),
        ..Event::default()
    };
    let _: IgnoredAny = api.send_object(Method::POST, EVENTS_URL, &event).await?;
    Ok(())
}

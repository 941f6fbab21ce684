//! Decodes a node from protobuf. The result is the same as from the node's JSON.

use std::cell::RefCell;

use bytes::Bytes;
use k8s_openapi::jiff::{SignedDuration, Timestamp, civil};
use prost::Message;

use super::message::decode;
use super::recent::Recent;
use crate::cluster::error::Error;
use crate::model::effect::Effect;
use crate::model::field_manager::{self, FieldManager};
use crate::model::machine::Machine;
use crate::model::name::NodeName;
use crate::model::node::Node;
use crate::model::string_map::{Pair, StringMap};
use crate::model::taint::Taint;
use crate::model::text::Text;

thread_local! {
    static RECENT_PAIRS: RefCell<Recent<Pair>> = RefCell::default();
    static RECENT_FIELDS: RefCell<Recent<Option<field_manager::FieldsV1>>> = RefCell::default();
}

#[derive(Message)]
struct WireNode {
    #[prost(message, required, tag = "1")]
    metadata: ObjectMeta,
    #[prost(message, required, tag = "2")]
    spec: NodeSpec,
    #[prost(message, required, tag = "3")]
    status: NodeStatus,
}

#[derive(Message)]
struct ObjectMeta {
    #[prost(bytes = "bytes", tag = "1")]
    name: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    uid: Bytes,
    #[prost(string, tag = "6")]
    resource_version: String,
    #[prost(message, required, tag = "8")]
    creation_timestamp: Time,
    /// Each is a `MapEntry`, as are the annotations.
    #[prost(bytes = "bytes", repeated, tag = "11")]
    labels: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "12")]
    annotations: Vec<Bytes>,
    #[prost(message, repeated, tag = "17")]
    managed_fields: Vec<ManagedFieldsEntry>,
}

#[derive(Message)]
struct MapEntry {
    #[prost(bytes = "bytes", tag = "1")]
    key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
}

#[derive(Message)]
struct Time {
    /// A time that is not set has none.
    #[prost(int64, optional, tag = "1")]
    seconds: Option<i64>,
}

#[derive(Message)]
struct ManagedFieldsEntry {
    #[prost(bytes = "bytes", tag = "1")]
    manager: Bytes,
    #[prost(message, required, tag = "4")]
    time: Time,
    #[prost(message, required, tag = "7")]
    fields_v1: FieldsV1,
}

#[derive(Message)]
struct FieldsV1 {
    #[prost(bytes = "bytes", tag = "1")]
    json: Bytes,
}

#[derive(Message)]
struct NodeSpec {
    #[prost(bytes = "bytes", tag = "3")]
    provider_id: Bytes,
    #[prost(bool, tag = "4")]
    unschedulable: bool,
    #[prost(message, repeated, tag = "5")]
    taints: Vec<WireTaint>,
}

#[derive(Message)]
struct WireTaint {
    #[prost(bytes = "bytes", tag = "1")]
    key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
    #[prost(string, tag = "3")]
    effect: String,
    #[prost(message, optional, tag = "4")]
    time_added: Option<Time>,
}

#[derive(Message)]
struct NodeStatus {
    #[prost(message, required, tag = "7")]
    node_info: NodeSystemInfo,
}

#[derive(Message)]
struct NodeSystemInfo {
    #[prost(bytes = "bytes", tag = "1")]
    machine_id: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    system_uuid: Bytes,
}

pub fn node(message: Bytes) -> Result<Node, Error> {
    let WireNode {
        metadata,
        spec,
        status,
    } = decode(message)?;
    if metadata.name.is_empty() {
        return Err(Error::invalid_response("a node has no name"));
    }
    let managers = metadata.managed_fields.iter().map(manager);
    let managers: Vec<FieldManager> = managers.collect::<Result<_, _>>()?;
    let info = status.node_info;
    Ok(Node {
        name: NodeName::new(text(&metadata.name)),
        uid: text(&metadata.uid),
        version: metadata.resource_version.parse().ok(),
        created: metadata.creation_timestamp.to_timestamp(),
        last_synced: field_manager::last_own_write(&managers),
        labels: string_map(&metadata.labels)?,
        annotations: string_map(&metadata.annotations)?,
        taints: spec.taints.iter().map(taint).collect::<Result<_, _>>()?,
        provider_id: Some(text(&spec.provider_id)).filter(|id| !id.is_empty()),
        cordoned: spec.unschedulable,
        machine: Machine::new(&text(&info.system_uuid), &text(&info.machine_id)),
        field_managers: Some(managers).filter(|managers| !managers.is_empty()),
    })
}

impl Time {
    fn to_timestamp(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.seconds?).ok()
    }

    /// A `Timestamp` ends before the last day of the year 9999, which some programs use for "never".
    fn to_text(&self) -> Option<Text> {
        let since_epoch = SignedDuration::from_secs(self.seconds?);
        let time = civil::date(1970, 1, 1)
            .at(0, 0, 0, 0)
            .checked_add(since_epoch);
        Some(format!("{}Z", time.ok()?).into())
    }
}

/// Replaces each invalid byte, as the server does in JSON. `from_utf8_lossy` would replace a run of them.
fn text(bytes: &[u8]) -> Text {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let parts = bytes.utf8_chunks().flat_map(|chunk| {
        let replacements = chunk.invalid().iter().map(|_| "\u{fffd}");
        [chunk.valid()].into_iter().chain(replacements)
    });
    String::from_iter(parts).into()
}

fn string_map(entries: &[Bytes]) -> Result<StringMap, Error> {
    let pair = |entry: &Bytes| {
        let entry: MapEntry = decode(entry.clone())?;
        Ok(Pair::new((text(&entry.key), text(&entry.value))))
    };
    let mut pairs = Vec::with_capacity(entries.len());
    RECENT_PAIRS.with_borrow_mut(|recent| {
        for entry in entries {
            pairs.push(recent.get_or_decode(entry, || pair(entry))?);
        }
        Ok(StringMap::from_pairs(pairs))
    })
}

fn manager(entry: &ManagedFieldsEntry) -> Result<FieldManager, Error> {
    let json = &entry.fields_v1.json;
    let parse = || match &**json {
        [] => Ok(None),
        json => serde_json::from_slice(json).map_err(Error::invalid_response),
    };
    let fields = RECENT_FIELDS.with_borrow_mut(|recent| recent.get_or_decode(json, parse))?;
    Ok(FieldManager::new(
        text(&entry.manager),
        entry.time.to_timestamp(),
        fields.unwrap_or_default(),
    ))
}

fn taint(taint: &WireTaint) -> Result<Taint, Error> {
    let effect = Effect::parse(&taint.effect).ok_or_else(|| {
        Error::invalid_response(format!("{:?} is not a taint's effect", taint.effect))
    })?;
    Ok(Taint {
        // The guarded write compares this text with the server's JSON.
        time_added: taint.time_added.as_ref().map(Time::to_text),
        ..Taint::new(text(&taint.key), text(&taint.value), effect)
    })
}

//! Reads nodes.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::api::unless_missing;
use super::collection::{Collection, Page, url_encode};
use super::encoding::NODE;
use super::{ApiClient, Error};
use crate::analysis::migration::NodeStatus;
use crate::model::name::NodeName;
use crate::model::node::Node;
use crate::model::text::Interner;

/// A whole page is in memory while it is parsed, and nodes are large.
const PAGE_SIZE: usize = 100;
/// The daemon's memory peaks in a relist, when a page comes on top of its full cache.
const WATCH_PAGE_SIZE: usize = 50;

/// All nodes, or only the node with this name.
pub(super) fn collection(only: Option<&str>) -> Collection {
    let all = Collection::at("/api/v1/nodes").with_page_size(PAGE_SIZE);
    match only {
        Some(name) => all.with_field_selector("metadata.name", name),
        None => all,
    }
}

/// Like [`collection`], for the daemon's watch.
pub fn watched(only: Option<&str>) -> Collection {
    collection(only).with_page_size(WATCH_PAGE_SIZE)
}

/// Calls `on_node` for every node, page by page. Strings that the nodes share are stored once.
pub async fn for_each(api: &ApiClient, mut on_node: impl FnMut(Node)) -> Result<(), Error> {
    let mut interner = Interner::default();
    let intern = |mut node: Node| {
        node.intern(&mut interner);
        on_node(node);
    };
    api.list_as(&collection(None), &NODE, intern).await
}

/// Like [`for_each`], and reads each node's status from the same list.
pub async fn for_each_with_status(
    api: &ApiClient,
    mut on_node: impl FnMut(Node, NodeStatus),
) -> Result<(), Error> {
    let mut interner = Interner::default();
    let intern = |NodeWithStatus(mut node, status)| {
        node.intern(&mut interner);
        on_node(node, status);
    };
    api.list(&collection(None), intern).await
}

#[derive(Deserialize)]
#[serde(try_from = "Box<RawValue>")]
struct NodeWithStatus(Node, NodeStatus);

impl TryFrom<Box<RawValue>> for NodeWithStatus {
    type Error = serde_json::Error;

    fn try_from(json: Box<RawValue>) -> serde_json::Result<Self> {
        Ok(Self(
            serde_json::from_str(json.get())?,
            serde_json::from_str(json.get())?,
        ))
    }
}

pub async fn get(api: &ApiClient, name: &NodeName) -> Result<Option<Node>, Error> {
    unless_missing(api.get_as(&collection(None).object_url(name), &NODE).await)
}

/// Any one node that matches a label selector such as `key=value`.
pub async fn first_matching(api: &ApiClient, selector: &str) -> Result<Option<Node>, Error> {
    let selector = url_encode(selector);
    let page: Page<Node> = api
        .get(&format!("/api/v1/nodes?limit=1&labelSelector={selector}"))
        .await?;
    Ok(page.items.into_iter().next())
}

//! The floor: a minimal client that only lists the nodes' names and sends each node one
//! unconditional PATCH. No real tool can do less.
//!
//! It requests only metadata, from the API server's cache, reads no node, overwrites other writers'
//! taints and verifies no certificate. It runs as a second process of the benchmark's own binary,
//! so that it is measured like the other contenders.
//!
//! Two variants show what poolkeeper's requests cost. The guarded floor sends the patch that poolkeeper
//! sends, and gets the whole node back. The watching floor also watches whole nodes, as `run` does.
//! Neither parses a node.

use std::env;
use std::time::Duration;

use futures::StreamExt;
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use testbed::{Cluster, Invocation, NODES, POOL_LABEL};

/// The first argument that makes the benchmark's binary run as the floor.
pub const SUBCOMMAND: &str = "run-as-floor";
/// The patch types differ in how much work they cause the server.
pub const PATCH_TYPES: [&str; 3] = ["merge-patch", "json-patch", "strategic-merge-patch"];
/// In place of a patch type, these select the two variants.
pub const GUARDED: &str = "guarded";
pub const WATCHING: &str = "watching";
/// In place of a patch type, this selects a client that only watches whole nodes.
const NO_PATCH: &str = "none";
/// What the client prints once its watch of whole nodes is open.
pub const WATCH_OPENED: &str = "watching";

pub const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

#[derive(Clone, Copy, PartialEq)]
pub struct Tuning {
    pub patch: &'static str,
    /// If this is `None`, the floor watches for new nodes until it is stopped.
    pub concurrency: Option<usize>,
}

impl Tuning {
    pub const FOR_NEW_NODES: Self = Self {
        patch: PATCH_TYPES[0],
        concurrency: None,
    };

    pub const ONLY_RECEIVING: Self = Self {
        patch: NO_PATCH,
        concurrency: None,
    };

    pub fn guarded(self) -> Self {
        Self {
            patch: GUARDED,
            ..self
        }
    }

    pub fn arguments(self, cluster: &Cluster) -> Vec<String> {
        let fixed = [SUBCOMMAND, &cluster.admin().server, self.patch].map(String::from);
        fixed
            .into_iter()
            .chain(self.concurrency.map(|number| number.to_string()))
            .collect()
    }
}

pub fn with_token(floor: Invocation, cluster: &Cluster, user: &str) -> Invocation {
    floor.env("TOKEN", &cluster.token(user))
}

pub fn main(arguments: &[String]) {
    let patch_type = arguments[1].as_str();
    let concurrency: Option<usize> = arguments.get(2).map(|number| number.parse().unwrap());
    let is_guarded = [GUARDED, WATCHING].contains(&patch_type);
    let patch = if is_guarded {
        guarded_patch(concurrency.is_none())
    } else {
        patch_body(patch_type)
    };
    // A task that panics must not leave the others to finish less work in less time.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(1);
    }));
    let encoding = if is_guarded { "json-patch" } else { patch_type };
    let floor = Floor {
        http: Client::builder()
            .no_proxy()
            .danger_accept_invalid_certs(true)
            .build()
            .unwrap(),
        nodes_url: format!("{}{NODES}", arguments[0]),
        token: env::var("TOKEN").unwrap(),
        content_type: format!("application/{encoding}+json"),
        patch: patch.to_string(),
        reply: if is_guarded { PROTOBUF } else { METADATA },
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    if patch_type == NO_PATCH {
        return runtime.block_on(floor.receive_whole_nodes());
    }
    if patch_type == WATCHING {
        runtime.spawn(floor.receive_whole_nodes());
    }
    match concurrency {
        Some(concurrency) => runtime.block_on(floor.patch_all(concurrency)),
        None => runtime.block_on(floor.patch_new()),
    }
}

fn patch_body(patch_type: &str) -> Value {
    let taints = json!([{"key": "dedicated", "value": "gpu", "effect": "NoSchedule"}]);
    match patch_type {
        "json-patch" => json!([
            {"op": "add", "path": "/metadata/labels/workload", "value": "gpu"},
            {"op": "add", "path": "/metadata/labels/team", "value": "ml"},
            {"op": "add", "path": "/spec/taints", "value": taints},
        ]),
        _ => json!({
            "metadata": {"labels": {"workload": "gpu", "team": "ml"}},
            "spec": {"taints": taints},
        }),
    }
}

/// poolkeeper's patch for the task, without the test of the node's UID.
fn guarded_patch(is_new_node: bool) -> Value {
    let record = json!({
        "version": 1,
        "labels": {"team": {"policy": "gpu", "set": "ml"}, "workload": {"policy": "gpu", "set": "gpu"}},
        "taints": {"dedicated:NoSchedule": {"policy": "gpu", "set": "gpu"}},
    });
    let record_path = "/metadata/annotations/poolkeeper.io~1managed";
    let test = |path: &str, value: Value| json!({"op": "test", "path": path, "value": value});
    let pool_path = format!("/metadata/labels/{}", POOL_LABEL.replace('/', "~1"));
    let mut patch = vec![test(&pool_path, "gpu".into())];
    let missing = [
        "/metadata/labels/team",
        "/metadata/labels/workload",
        "/metadata/annotations/poolkeeper.io~1machine",
        record_path,
        "/metadata/annotations/poolkeeper.io~1paused",
    ];
    patch.extend(missing.map(|path| test(path, Value::Null)));
    // The server gives each new node this taint.
    let not_ready = json!([{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]);
    patch.push(test(
        "/spec/taints",
        if is_new_node { not_ready } else { Value::Null },
    ));
    patch.extend_from_slice(patch_body("json-patch").as_array().unwrap());
    patch.push(json!({"op": "add", "path": record_path, "value": record.to_string()}));
    patch.into()
}

struct Floor {
    http: Client,
    nodes_url: String,
    token: String,
    content_type: String,
    patch: String,
    /// The media type in which it asks for the response to a patch.
    reply: &'static str,
}

#[derive(Deserialize)]
struct List {
    items: Vec<Object>,
}

#[derive(Deserialize)]
struct Event {
    r#type: String,
    object: Object,
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
}

impl Floor {
    async fn patch_all(&self, concurrency: usize) {
        let list = loop {
            let request = self.request(Method::GET, "?resourceVersion=0", METADATA_LIST);
            let response = request.send().await.unwrap();
            // The server sends this while it refills its cache.
            if response.status() != StatusCode::TOO_MANY_REQUESTS {
                break response.error_for_status().unwrap().bytes().await.unwrap();
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        };
        let nodes = futures::stream::iter(serde_json::from_slice::<List>(&list).unwrap().items);
        nodes
            .for_each_concurrent(concurrency, |node| self.patch(node))
            .await;
    }

    async fn patch_new(&self) {
        let watch = self.request(Method::GET, "?watch=1&resourceVersion=0", METADATA);
        let mut watch = watch.send().await.unwrap().error_for_status().unwrap();
        let mut buffer = Vec::new();
        while let Some(chunk) = watch.chunk().await.unwrap() {
            buffer.extend_from_slice(&chunk);
            while let Some(end) = memchr::memchr(b'\n', &buffer) {
                let event: Event = serde_json::from_slice(&buffer[..end]).unwrap();
                buffer.drain(..=end);
                if event.r#type == "ADDED" {
                    tokio::spawn(self.patch(event.object));
                }
            }
        }
    }

    /// A watch from version 0 starts with every node, so it stands for the list too.
    fn receive_whole_nodes(&self) -> impl Future<Output = ()> + use<> {
        let watch = self.request(Method::GET, "?watch=1&resourceVersion=0", PROTOBUF);
        async {
            let mut watch = watch.send().await.unwrap().error_for_status().unwrap();
            eprintln!("{WATCH_OPENED}");
            while watch.chunk().await.unwrap().is_some() {}
            panic!("the watch has ended");
        }
    }

    fn patch(&self, node: Object) -> impl Future<Output = ()> + use<> {
        let path = format!("/{}", node.metadata.name);
        let request = self.request(Method::PATCH, &path, self.reply);
        let request = request
            .header("Content-Type", &self.content_type)
            .body(self.patch.clone());
        async {
            let response = request.send().await.unwrap().error_for_status().unwrap();
            // The connection can be reused only after the body has been read.
            response.bytes().await.unwrap();
        }
    }

    fn request(&self, method: Method, url_suffix: &str, accept: &str) -> RequestBuilder {
        let request = self
            .http
            .request(method, format!("{}{url_suffix}", self.nodes_url));
        request.bearer_auth(&self.token).header("Accept", accept)
    }
}

//! The API client: reads, paged lists and writes.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONNECTION, CONTENT_TYPE};
use http::{Method, Request, request};
use kube::client::Body;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout_at};

use super::backoff::backoff;
use super::collection::{Collection, ListPosition, Page, url_encode};
use super::connect::Connection;
use super::encoding::{Codec, Encoding, JSON};
use super::error::Error;
use super::transport::Transport;

const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const JSON_PATCH: &str = "application/json-patch+json";
/// How long a one-shot command retries a read after the server stops responding.
const RETRY_DEADLINE: Duration = Duration::from_secs(12);

#[derive(Clone)]
pub struct ApiClient {
    pub(super) transport: Arc<Transport>,
    one_shot: bool,
}

impl ApiClient {
    /// Sends no request, so it succeeds while the server is down.
    pub async fn new(connection: &Connection) -> Result<Self, Error> {
        let transport = Transport::new(connection.config().await?, connection.request_timeout);
        Ok(Self {
            transport: Arc::new(transport),
            one_shot: connection.one_shot,
        })
    }

    /// The default namespace of the kubeconfig's context, or of the pod.
    pub fn namespace(&self) -> &str {
        &self.transport.config.default_namespace
    }

    pub fn request_timeout(&self) -> Duration {
        self.transport.request_timeout
    }

    /// A client that tries each read once, for a caller that has its own retry policy.
    pub fn without_retries(&self) -> Self {
        Self {
            one_shot: false,
            ..self.clone()
        }
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T, Error> {
        self.get_as(url, &Codec::JSON).await
    }

    pub(super) async fn get_as<T: DeserializeOwned>(
        &self,
        url: &str,
        codec: &Codec<T>,
    ) -> Result<T, Error> {
        let decode = |encoding, body| codec.object(encoding, body);
        self.read(|| get_request(url, codec.accept()), decode).await
    }

    /// Sends a GET. A one-shot command retries transient errors for a limited time.
    async fn read<T>(
        &self,
        request: impl Fn() -> request::Builder,
        decode: impl Fn(Encoding, Bytes) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let try_once = || async {
            let (encoding, body) = self.transport.fetch(request().body(Vec::new())).await?;
            decode(encoding, body)
        };
        if !self.one_shot {
            return try_once().await;
        }
        let deadline = Instant::now() + RETRY_DEADLINE.max(self.transport.request_timeout);
        let mut delays = backoff(Duration::from_millis(100), Duration::from_secs(2));
        let mut result = try_once().await;
        // A server that has never responded is more likely to be the wrong one than a busy one.
        while let Err(error) = &result
            && error.is_transient()
            && self.transport.has_responded()
        {
            let delay = delays.next().unwrap_or_default().max(error.retry_after());
            let retry = async {
                sleep(delay).await;
                try_once().await
            };
            let Ok(retried) = timeout_at(deadline, retry).await else {
                break;
            };
            result = retried;
        }
        result
    }

    /// Like `get`, but returns `None` for a 404.
    pub(super) async fn get_opt<T: DeserializeOwned>(&self, url: &str) -> Result<Option<T>, Error> {
        unless_missing(self.get(url).await)
    }

    /// Calls `on_item` as each page arrives, so that the caller can drop what it does not need.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        collection: &Collection,
        on_item: impl FnMut(T),
    ) -> Result<(), Error> {
        self.list_as(collection, &Codec::JSON, on_item).await
    }

    pub(super) async fn list_as<T: DeserializeOwned>(
        &self,
        collection: &Collection,
        codec: &Codec<T>,
        mut on_item: impl FnMut(T),
    ) -> Result<(), Error> {
        let mut position = ListPosition::default();
        loop {
            let page = self.list_page(collection, codec, &position).await?;
            for item in page.items {
                on_item(item);
            }
            position = page.metadata;
            if position.continue_token.is_empty() {
                return Ok(());
            }
        }
    }

    pub(super) async fn list_page<T: DeserializeOwned>(
        &self,
        collection: &Collection,
        codec: &Codec<T>,
        position: &ListPosition,
    ) -> Result<Page<T>, Error> {
        let limit = collection.page_size;
        let is_first = position.continue_token.is_empty();
        let url = if is_first {
            collection.url(&format!("limit={limit}"))
        } else {
            let token = url_encode(&position.continue_token);
            collection.url(&format!("limit={limit}&continue={token}"))
        };
        let request = || {
            let request = get_request(&url, codec.accept());
            if is_first || self.one_shot {
                return request;
            }
            // A pooled connection keeps the 400 KB buffer that reading a page grows, and a long list
            // would grow one on every connection. The daemon closes the connection to free it.
            request.header(CONNECTION, "close")
        };
        self.read(request, |encoding, body| codec.page(encoding, body))
            .await
    }

    /// Lists only the metadata of each object, in one request and with no retry.
    pub(super) async fn list_metadata<T: DeserializeOwned>(
        &self,
        url: &str,
    ) -> Result<Page<T>, Error> {
        let request = get_request(url, METADATA_LIST).body(Vec::new());
        let (encoding, body) = self.transport.fetch(request).await?;
        Codec::JSON.page(encoding, body)
    }

    /// Opens a watch or a long list. The caller reads the body.
    pub(super) async fn open_stream(
        &self,
        url: &str,
        accept: &'static str,
    ) -> Result<(Encoding, Body), Error> {
        let request = get_request(url, accept).body(Vec::new());
        self.transport.open_stream(request).await
    }

    /// Creates (`POST`) or replaces (`PUT`) an object, with no retry.
    pub(super) async fn send_object<T: DeserializeOwned>(
        &self,
        method: Method,
        url: &str,
        object: &impl Serialize,
    ) -> Result<T, Error> {
        let request = Request::builder()
            .method(method)
            .uri(url)
            .header(ACCEPT, JSON)
            .header(CONTENT_TYPE, JSON)
            .body(encode_like_go(object));
        let (encoding, body) = self.transport.fetch(request).await?;
        Codec::JSON.object(encoding, body)
    }

    /// Applies a JSON patch, with no retry.
    pub(super) async fn json_patch<T: DeserializeOwned>(
        &self,
        url: &str,
        patch: &impl Serialize,
        codec: &Codec<T>,
        deadline: Duration,
    ) -> Result<T, Error> {
        let request = Request::patch(url)
            .header(ACCEPT, codec.accept())
            .header(CONTENT_TYPE, JSON_PATCH)
            .body(encode_like_go(patch));
        let (encoding, body) = self.transport.fetch_within(deadline, request).await?;
        codec.object(encoding, body)
    }
}

/// Turns a 404 into `None`.
pub(super) fn unless_missing<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.code() == Some(404) => Ok(None),
        other => other.map(Some),
    }
}

fn get_request(url: &str, accept: &'static str) -> request::Builder {
    Request::get(url).header(ACCEPT, accept)
}

/// Encodes JSON with the extra escapes that Go uses, because the API server evaluates a JSON
/// patch's `test` on the encoded bytes.
fn encode_like_go(body: &impl Serialize) -> Vec<u8> {
    let mut json = serde_json::to_string(body).expect("maps with string keys always serialize");
    for character in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        if json.contains(character) {
            json = json.replace(character, &format!("\\u{:04x}", u32::from(character)));
        }
    }
    json.into_bytes()
}

//! The URL of a collection of API objects, and the pages that it is listed in.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_with::{DefaultOnNull, serde_as};

/// As kubectl's. Each request costs etcd a count of all the remaining keys, so small pages are slow.
const PAGE_SIZE: usize = 500;

/// The objects under an API path, optionally narrowed by a field selector.
#[derive(Clone)]
pub struct Collection {
    path: String,
    /// Either empty, or query parameters that end with `&`.
    query_prefix: String,
    pub(super) page_size: usize,
}

impl Collection {
    pub fn at(path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            query_prefix: String::new(),
            page_size: PAGE_SIZE,
        }
    }

    pub fn with_page_size(self, page_size: usize) -> Self {
        Self { page_size, ..self }
    }

    pub fn with_field_selector(self, field: &str, value: &str) -> Self {
        let selector = url_encode(&format!("{field}={value}"));
        Self {
            query_prefix: format!("fieldSelector={selector}&"),
            ..self
        }
    }

    pub(super) fn url(&self, query: &str) -> String {
        format!("{}?{}{query}", self.path, self.query_prefix)
    }

    pub(super) fn object_url(&self, name: &str) -> String {
        format!("{}/{}", self.path, url_encode(name))
    }
}

pub(super) fn url_encode(value: &str) -> String {
    form_urlencoded::byte_serialize(value.as_bytes()).collect()
}

/// One response to a list request.
#[serde_as]
#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
pub(super) struct Page<T> {
    #[serde_as(as = "DefaultOnNull")]
    #[serde(default)]
    pub items: Vec<T>,
    pub metadata: ListPosition,
}

/// Where a list or a watch continues. The default is the start of a list.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ListPosition {
    pub resource_version: String,
    /// Empty after the last page.
    #[serde(rename = "continue")]
    pub continue_token: String,
}

//! Reads Karpenter's NodePools.

use serde_json::Value;

use super::api::unless_missing;
use super::collection::Collection;
use super::{ApiClient, Error, discovery};

pub const GROUP: &str = "karpenter.sh";
pub const PLURAL: &str = "nodepools";

/// Like `list`, but needs no permission if Karpenter is not installed.
pub async fn list_if_served(api: &ApiClient) -> Result<Vec<Value>, Error> {
    if !discovery::serves(api, GROUP, "v1", PLURAL).await? {
        return Ok(Vec::new());
    }
    list(api).await
}

/// The list is empty if Karpenter is not installed.
pub async fn list(api: &ApiClient) -> Result<Vec<Value>, Error> {
    let collection = Collection::at(format!("/apis/{GROUP}/v1/{PLURAL}"));
    let mut pools = Vec::new();
    unless_missing(api.list(&collection, |pool| pools.push(pool)).await)?;
    Ok(pools)
}

//! Reads one cluster's agent pools from Azure Resource Manager.

use std::time::Duration;

use http::HeaderMap;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::credentials;
use super::info::API_VERSION;
use super::pool::{parse_cluster_ref, parse_pool};
use super::resource_id::ClusterId;
use crate::cloud::api::{
    Endpoint, Error, Explanation, Http, MAX_PAGES, Service, Status, parse_url,
};
use crate::cloud::definition::Definition;
use crate::model::diagnostic::Diagnostic;
use crate::model::message::quoted;

const SERVICE: Service = Service {
    name: "AKS",
    vendor: "Azure",
    flag: "--aks",
    log_in: "run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET; in a \
        pod, use Workload Identity",
};

const PUBLIC_CLOUD: &str = "https://management.azure.com";
/// Each takes only tokens that were issued for it.
const SOVEREIGN_CLOUDS: [&str; 2] = [
    "https://management.usgovcloudapi.net",
    "https://management.chinacloudapi.cn",
];

pub struct Client {
    cluster: ClusterId,
    endpoint: Option<Endpoint>,
    anonymous: bool,
    attempt_timeout: Duration,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    value: Vec<AgentPool>,
    next_link: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct AgentPool {
    id: Option<String>,
    name: String,
    properties: Map<String, Value>,
}

impl Client {
    pub fn new(
        cluster: ClusterId,
        endpoint: Option<Endpoint>,
        anonymous: bool,
        attempt_timeout: Duration,
    ) -> Self {
        Self {
            cluster,
            endpoint,
            anonymous,
            attempt_timeout,
        }
    }

    pub async fn pools(&self) -> Result<Vec<Definition>, Diagnostic> {
        let result = self.read_pools().await;
        result.map_err(|error| error.in_file(self.cluster.as_str()))
    }

    async fn read_pools(&self) -> Result<Vec<Definition>, Diagnostic> {
        let listed = self.list().await;
        let pools = listed.map_err(|error| error.into_diagnostic(&SERVICE, explain))?;
        let cluster = parse_cluster_ref(self.cluster.as_str());
        pools
            .into_iter()
            .map(|pool| parse_pool(&json!(pool), cluster.clone()))
            .collect()
    }

    async fn list(&self) -> Result<Vec<AgentPool>, Error> {
        let endpoint = self
            .endpoint
            .as_ref()
            .map_or(PUBLIC_CLOUD, Endpoint::as_str);
        let cluster = self.cluster.as_str();
        let first_page = format!("{endpoint}{cluster}/agentPools?api-version={API_VERSION}");
        let mut url = parse_url(&first_page)?;
        let http = Http::new(self.attempt_timeout)?;
        let headers = if self.anonymous {
            HeaderMap::new()
        } else {
            credentials::headers(&http, audience(endpoint), &self.cluster.subscription).await?
        };

        let mut pools = Vec::new();
        for _ in 0..MAX_PAGES {
            let page: Page = http.get(&url, &headers, "a list of agent pools").await?;
            pools.extend(page.value);
            match page.next_link.filter(|link| !link.is_empty()) {
                Some(link) => url = next_page(&url, &link)?,
                None => return Ok(pools),
            }
        }
        let message = format!("the list of agent pools did not end after {MAX_PAGES} pages");
        Err(Error::InvalidResponse(message))
    }
}

/// Any other endpoint is taken to be a private way into the public cloud.
fn audience(endpoint: &str) -> &'static str {
    SOVEREIGN_CLOUDS
        .into_iter()
        .find(|cloud| cloud.eq_ignore_ascii_case(endpoint))
        .unwrap_or(PUBLIC_CLOUD)
}

/// The token must not be sent to any other scheme, host or port.
fn next_page(current: &Url, link: &str) -> Result<Url, Error> {
    match current.join(link) {
        Ok(next) if next.origin() == current.origin() => Ok(next),
        _ => Err(Error::InvalidResponse(format!(
            "the next page of agent pools is on another server, so it was not requested: {}",
            quoted(link)
        ))),
    }
}

fn explain(status: &Status) -> Option<Explanation> {
    match status.code {
        403 => Some(Explanation::new(
            "the AKS API denied the request, which needs the permission \
             Microsoft.ContainerService/managedClusters/agentPools/read",
            "assign the Reader role on the cluster, or a custom role with that permission",
        )),
        404 => Some(Explanation::new(
            "the cluster was not found",
            "check its resource ID with `az aks list --query '[].id'`",
        )),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_link_with_the_same_origin_is_followed() {
        let current = Url::parse("https://arm.example/pools").unwrap();
        for (link, is_followed) in [
            ("https://arm.example/pools?page=2", true),
            ("https://ARM.example:443/pools?page=2", true),
            ("http://arm.example/pools", false),
            ("https://arm.example:8443/pools", false),
            ("https://arm.example.other.example/pools", false),
            ("https://arm.example@other.example/pools", false),
            ("//other.example/pools", false),
        ] {
            assert_eq!(next_page(&current, link).is_ok(), is_followed, "{link}");
        }
    }

    #[test]
    fn a_token_is_for_the_public_cloud_unless_the_endpoint_is_a_sovereign_one() {
        assert_eq!(audience("https://proxy.example"), PUBLIC_CLOUD);
        assert_eq!(audience(SOVEREIGN_CLOUDS[1]), SOVEREIGN_CLOUDS[1]);
    }
}

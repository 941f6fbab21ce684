//! Reads one cluster's pools from the GKE API.

use std::time::Duration;

use google_cloud_auth::credentials::{Builder, CacheableResource, Credentials};
use http::header::HOST;
use http::{Extensions, HeaderMap};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::cluster_path::ClusterPath;
use super::errors::diagnostic;
use super::host::{self, DEFAULT_UNIVERSE};
use super::pool::{parse_cluster_pools, parse_cluster_ref};
use crate::cloud::api::{Endpoint, Error, Http, describe, parse_url};
use crate::cloud::definition::Definition;
use crate::model::diagnostic::Diagnostic;

pub struct Client {
    cluster: ClusterPath,
    endpoint: Option<Endpoint>,
    anonymous: bool,
    attempt_timeout: Duration,
    /// Searched for on first use, and then kept, because they cache their token.
    credentials: OnceCell<Credentials>,
}

impl Client {
    pub fn new(
        cluster: ClusterPath,
        endpoint: Option<Endpoint>,
        anonymous: bool,
        attempt_timeout: Duration,
    ) -> Self {
        Self {
            cluster,
            endpoint,
            anonymous,
            attempt_timeout,
            credentials: OnceCell::new(),
        }
    }

    pub async fn pools(&self) -> Result<Vec<Definition>, Diagnostic> {
        let result = self.read_pools().await;
        result.map_err(|error| error.in_file(self.cluster.as_str()))
    }

    async fn read_pools(&self) -> Result<Vec<Definition>, Diagnostic> {
        let cluster = self.get_cluster().await.map_err(diagnostic)?;
        parse_cluster_pools(&cluster, &parse_cluster_ref(self.cluster.as_str()))
    }

    async fn get_cluster(&self) -> Result<Value, Error> {
        let http = Http::new(self.attempt_timeout)?;
        let (mut headers, universe) = if self.anonymous {
            (HeaderMap::new(), None)
        } else {
            http.credentials(|| self.authorization()).await?
        };
        let universe = universe.as_deref().unwrap_or(DEFAULT_UNIVERSE);
        let endpoint = match &self.endpoint {
            Some(endpoint) => endpoint.as_str().to_owned(),
            None => format!("https://{}", host::service_host(universe)),
        };
        let url = parse_url(&format!("{endpoint}/v1/{}?alt=json", self.cluster.as_str()))?;
        let host = host::header_for(url.host_str().unwrap_or_default(), universe);
        headers.extend(host.and_then(|host| Some((HOST, host.parse().ok()?))));

        let cluster: Value = http.get(&url, &headers, "a GKE cluster").await?;
        // Any other object, such as a proxy's, would seem to be a cluster with no pools.
        let has_name = cluster["name"]
            .as_str()
            .is_some_and(|name| !name.is_empty());
        if !has_name || !matches!(cluster["nodePools"], Value::Null | Value::Array(_)) {
            let message = "the response is not a GKE cluster";
            return Err(Error::InvalidResponse(message.to_owned()));
        }
        Ok(cluster)
    }

    /// The headers with the token and the quota project of the Application Default Credentials,
    /// and the domain of the cloud that they are for.
    async fn authorization(&self) -> Result<(HeaderMap, Option<String>), Error> {
        let find = async || Builder::default().build();
        let credentials = self.credentials.get_or_try_init(find).await;
        let credentials = credentials.map_err(|error| Error::Setup(describe(&error)))?;
        match credentials.headers(Extensions::new()).await {
            Ok(CacheableResource::New { data, .. }) => {
                Ok((data, credentials.universe_domain().await))
            }
            Ok(CacheableResource::NotModified) => unreachable!("no entity tag was passed"),
            Err(error) => Err(Error::Credentials {
                cause: describe(&error),
                is_transient: error.is_transient(),
            }),
        }
    }
}

//! Reads one cluster's managed node groups from the EKS API.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::try_join_all;
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::arn::{ClusterArn, is_valid_name};
use super::credentials::Signer;
use super::pool::parse_pool;
use crate::cloud::api::{
    Endpoint, Error, Explanation, Http, MAX_PAGES, Service, Status, parse_url,
};
use crate::cloud::definition::Definition;
use crate::model::diagnostic::Diagnostic;
use crate::model::message::quoted;
use crate::model::rule::Rule;

const SERVICE: Service = Service {
    name: "EKS",
    vendor: "AWS",
    flag: "--eks",
    log_in: "set AWS_PROFILE and run `aws sso login` if it uses SSO, or set AWS_ACCESS_KEY_ID and \
        AWS_SECRET_ACCESS_KEY; in a pod, use EKS Pod Identity or IRSA",
};

/// AWS responds with 403 to bad credentials as well as to a missing permission.
const BAD_CREDENTIAL_REASONS: [&str; 4] = [
    "ExpiredTokenException",
    "IncompleteSignatureException",
    "InvalidSignatureException",
    "UnrecognizedClientException",
];

/// The largest that the API allows.
const PAGE_SIZE: &str = "100";
const MAX_CONCURRENT_REQUESTS: usize = 4;

pub struct Client {
    cluster: ClusterArn,
    endpoint: Option<Endpoint>,
    attempt_timeout: Duration,
}

impl Client {
    pub fn new(cluster: ClusterArn, endpoint: Option<Endpoint>, attempt_timeout: Duration) -> Self {
        Self {
            cluster,
            endpoint,
            attempt_timeout,
        }
    }

    pub async fn pools(&self) -> Result<Vec<Definition>, Diagnostic> {
        let result = self.read_pools().await;
        result.map_err(|error| error.in_file(self.cluster.as_str()))
    }

    async fn read_pools(&self) -> Result<Vec<Definition>, Diagnostic> {
        let session = self.connect().await.map_err(list_failed)?;
        let names = session.list_names().await.map_err(list_failed)?;
        let mut pools = Vec::new();
        for names in names.chunks(MAX_CONCURRENT_REQUESTS) {
            let requests: Vec<_> = names.iter().map(|name| session.describe(name)).collect();
            pools.extend(try_join_all(requests).await?);
        }
        for pool in &pools {
            self.check_account(pool)?;
        }
        Ok(pools)
    }

    /// Each read finds credentials anew, so that rotated ones take effect.
    async fn connect(&self) -> Result<Session, Error> {
        let endpoint = match &self.endpoint {
            Some(endpoint) => endpoint.as_str().to_owned(),
            None => self.cluster.default_endpoint().ok_or_else(|| {
                Error::Unreachable("its address in this AWS partition is not known".to_owned())
            })?,
        };
        let http = Http::new(self.attempt_timeout)?;
        Ok(Session {
            collection: format!("{endpoint}/clusters/{}/node-groups", self.cluster.name),
            signer: Signer::new(&http, &self.cluster.region).await?,
            http,
        })
    }

    /// A request names no account, so with other credentials it finds a cluster of the same name
    /// in theirs.
    fn check_account(&self, pool: &Definition) -> Result<(), Diagnostic> {
        let expected = &self.cluster.account;
        match &pool.cluster.account {
            Some(account) if account != expected => Err(Diagnostic::new(
                Rule::Unreadable,
                format!(
                    "the credentials are for the account {}, which has another cluster of this name",
                    quoted(account)
                ),
                format!("use a profile or a role of the account {expected}"),
            )
            .with_cause("account")),
            _ => Ok(()),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NamePage {
    nodegroups: Vec<String>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
struct Description {
    nodegroup: Map<String, Value>,
}

/// The requests of one read.
struct Session {
    http: Http,
    signer: Signer,
    /// The URL of the cluster's node groups.
    collection: String,
}

impl Session {
    async fn list_names(&self) -> Result<Vec<String>, Error> {
        let mut names = BTreeSet::new();
        let mut next_token: Option<String> = None;
        for _ in 0..MAX_PAGES {
            let mut url = parse_url(&self.collection)?;
            url.query_pairs_mut().append_pair("maxResults", PAGE_SIZE);
            if let Some(token) = &next_token {
                url.query_pairs_mut().append_pair("nextToken", token);
            }
            let page: NamePage = self.get(&url, "a list of node groups").await?;
            if let Some(name) = page.nodegroups.iter().find(|name| !is_valid_name(name)) {
                let message = format!("{} is not the name of a node group", quoted(name));
                return Err(Error::InvalidResponse(message));
            }
            names.extend(page.nodegroups);
            next_token = page.next_token.filter(|token| !token.is_empty());
            if next_token.is_none() {
                return Ok(names.into_iter().collect());
            }
        }
        let message = format!("the list of node groups did not end after {MAX_PAGES} pages");
        Err(Error::InvalidResponse(message))
    }

    async fn describe(&self, name: &str) -> Result<Definition, Diagnostic> {
        let failed = |error| describe_failed(error, name);
        let url = parse_url(&format!("{}/{name}", self.collection)).map_err(failed)?;
        let description: Description = self.get(&url, "a node group").await.map_err(failed)?;
        parse_pool(&description.nodegroup.into())
    }

    async fn get<T: DeserializeOwned>(&self, url: &Url, expected: &str) -> Result<T, Error> {
        let headers = self.signer.headers(url).await?;
        self.http.get(url, &headers, expected).await
    }
}

fn list_failed(error: Error) -> Diagnostic {
    error.into_diagnostic(&SERVICE, |status| match status.code {
        403 => Some(explain_denial(status, "eks:ListNodegroups")),
        404 => Some(Explanation::new(
            "the cluster was not found",
            "check the name and the region with `aws eks list-clusters`, and that the credentials \
             are for the cluster's account",
        )),
        _ => None,
    })
}

fn describe_failed(error: Error, name: &str) -> Diagnostic {
    error.into_diagnostic(&SERVICE, |status| match status.code {
        403 => Some(explain_denial(status, "eks:DescribeNodegroup")),
        404 => Some(Explanation::new(
            format!("node group {name} was listed, but then not found"),
            "try again, because it may have been deleted just now",
        )),
        _ => None,
    })
}

fn explain_denial(status: &Status, permission: &str) -> Explanation {
    if BAD_CREDENTIAL_REASONS.contains(&status.reason.as_str()) {
        return SERVICE.rejected_credentials();
    }
    Explanation::new(
        format!("the EKS API denied the request, which needs the permission {permission}"),
        "allow eks:ListNodegroups on the cluster, and eks:DescribeNodegroup on its node groups",
    )
}

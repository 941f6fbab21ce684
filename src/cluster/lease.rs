//! Reads and writes one Lease. Every update carries the `resourceVersion` that was read, so only
//! one of two competing candidates can succeed.

use std::time::Duration;

use http::Method;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;

use super::collection::Collection;
use super::{ApiClient, Error};

/// The identity that holds the Lease, or `None` if it has been released.
pub fn holder(lease: &Lease) -> Option<&str> {
    let identity = lease.spec.as_ref()?.holder_identity.as_deref();
    identity.filter(|identity| !identity.is_empty())
}

/// How long the Lease is valid after each renewal.
pub fn duration(lease: &Lease) -> Duration {
    let seconds = lease
        .spec
        .as_ref()
        .and_then(|spec| u64::try_from(spec.lease_duration_seconds?).ok());
    Duration::from_secs(seconds.unwrap_or_default())
}

pub struct LeaseClient {
    api: ApiClient,
    collection: Collection,
    name: String,
}

impl LeaseClient {
    pub fn new(api: ApiClient, namespace: &str, name: &str) -> Self {
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases");
        Self {
            api,
            collection: Collection::at(path),
            name: name.to_owned(),
        }
    }

    pub async fn read(&self) -> Result<Option<Lease>, Error> {
        self.api
            .get_opt(&self.collection.object_url(&self.name))
            .await
    }

    /// Acquires or renews the Lease for `holder`, or releases it if `holder` is empty. `observed`
    /// is the Lease as it was last read; without one, the Lease is created.
    pub async fn write(
        &self,
        observed: Option<&Lease>,
        holder: &str,
        duration_seconds: i32,
    ) -> Result<Lease, Error> {
        let mut lease = observed.cloned().unwrap_or_default();
        lease.metadata.name = Some(self.name.clone());

        let now = MicroTime(Timestamp::now());
        let spec = lease.spec.get_or_insert_default();
        if !holder.is_empty() && spec.holder_identity.as_deref() != Some(holder) {
            spec.acquire_time = Some(now.clone());
            let transitions = spec
                .lease_transitions
                .map_or(0, |count| count.saturating_add(1));
            spec.lease_transitions = Some(transitions);
        }
        spec.holder_identity = Some(holder.to_owned());
        spec.lease_duration_seconds = Some(duration_seconds);
        spec.renew_time = Some(now);

        let (method, url) = match observed {
            Some(_) => (Method::PUT, self.collection.object_url(&self.name)),
            None => (Method::POST, self.collection.url("")),
        };
        self.api.send_object(method, &url, &lease).await
    }
}

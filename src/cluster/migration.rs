//! Lists the objects other than nodes that a migration depends on, each kind once.

use serde::Deserialize;
use serde_json::Value;

use super::collection::Collection;
use super::dependents::{Reader, Resource};
use super::{ApiClient, Error};
use crate::analysis::impact::{Origin, SelectingKind};
use crate::analysis::migration::{Objects, WireStorage};
use crate::model::text::Text;

/// A resource that the server refuses becomes a finding. Only a failure that may pass is an error.
pub async fn read(api: &ApiClient) -> Result<Objects, Error> {
    let mut objects = Objects::default();
    // Pods come first, so that they are as old as the nodes, and their claims are not missed.
    let result = api
        .list(&Collection::at("/api/v1/pods"), |pod| objects.add_pod(pod))
        .await;
    objects.has_all_pods = result.is_ok();
    record(result, "pods", &mut objects)?;

    let budgets = Collection::at("/apis/policy/v1/poddisruptionbudgets");
    let result = api
        .list(&budgets, |budget| objects.add_budget(budget))
        .await;
    record(result, "poddisruptionbudgets.policy", &mut objects)?;

    let claims = Collection::at("/api/v1/persistentvolumeclaims");
    let result = api.list(&claims, |claim| objects.add_claim(claim)).await;
    record(result, "persistentvolumeclaims", &mut objects)?;

    let csi_nodes = Collection::at("/apis/storage.k8s.io/v1/csinodes");
    let result = api
        .list(&csi_nodes, |node| objects.add_csi_node(node))
        .await;
    record(result, "csinodes.storage.k8s.io", &mut objects)?;

    let mut reader = Reader::new(api);
    for resource in Resource::all() {
        let result = match resource {
            Resource::Workload(kind) if kind.name == "Pod" => continue,
            Resource::KarpenterPools => continue,
            Resource::Selecting(kind) if kind.name == "PersistentVolume" => {
                read_volumes(api, kind, &mut objects).await
            }
            _ => reader.read(resource, None, &mut objects.dependents).await,
        };
        record(result, &resource.name(), &mut objects)?;
    }
    Ok(objects)
}

fn record(result: Result<(), Error>, resource: &str, objects: &mut Objects) -> Result<(), Error> {
    match result {
        Err(error) if error.is_transient() => return Err(error),
        Err(error @ Error::Forbidden(_)) => {
            let fix = format!("grant `list` on {resource} in the whole cluster");
            objects.add_unreadable(resource, &error.to_string(), &fix);
        }
        Err(error) => objects.add_unreadable(resource, &error.to_string(), "run the command again"),
        Ok(()) => {}
    }
    Ok(())
}

/// A volume both selects nodes by itself and limits the pods that use it.
async fn read_volumes(
    api: &ApiClient,
    kind: &SelectingKind,
    objects: &mut Objects,
) -> Result<(), Error> {
    let add = |Volume(json, volume)| {
        objects
            .dependents
            .add_object(kind, &json, Origin::Cluster, &Text::default());
        objects.add_volume(volume);
    };
    api.list(&Collection::at("/api/v1/persistentvolumes"), add)
        .await
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Volume(Value, WireStorage);

impl TryFrom<Value> for Volume {
    type Error = serde_json::Error;

    fn try_from(json: Value) -> serde_json::Result<Self> {
        let volume = WireStorage::deserialize(&json)?;
        Ok(Self(json, volume))
    }
}

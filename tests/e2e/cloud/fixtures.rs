//! Pool definitions in the form that each provider's tool prints.

use serde_json::{Value, json};

pub const GKE_CLUSTER: &str = "projects/shop/locations/europe-west1/clusters/live";

/// The flags that identify `gke_pool`'s cluster in a gcloud command.
pub const GCLOUD_CLUSTER_FLAGS: &str = "--cluster=live --location=europe-west1 --project=shop";

/// An autoscaled pool whose minimum size is zero.
pub fn gke_pool() -> Value {
    json!({
        "name": "gpu",
        "selfLink": format!("https://container.googleapis.com/v1/{GKE_CLUSTER}/nodePools/gpu"),
        "version": "1.32.4-gke.100",
        "locations": ["europe-west1-b", "europe-west1-c"],
        "autoscaling": {"enabled": true, "maxNodeCount": 4},
        "maxPodsConstraint": {"maxPodsPerNode": "64"},
        "config": {
            "machineType": "g2-standard-4",
            "diskSizeGb": 150,
            "imageType": "COS_CONTAINERD",
            "labels": {"team": "ml"},
            "taints": [{"key": "dedicated", "value": "gpu", "effect": "NO_SCHEDULE"}],
        },
    })
}

pub fn gke_cluster(name: &str, pools: &[Value]) -> Value {
    let link = format!(
        "https://container.googleapis.com/v1/projects/shop/zones/europe-west1/clusters/{name}"
    );
    json!({"name": name, "currentMasterVersion": "1.32.4-gke.100", "nodePools": pools, "selfLink": link})
}

pub fn eks_group() -> Value {
    json!({"nodegroup": {
        "nodegroupName": "jobs",
        "nodegroupArn": "arn:aws:eks:eu-north-1:123456789012:nodegroup/live/jobs/1",
        "clusterName": "live",
        "version": "1.32",
        "capacityType": "ON_DEMAND",
        "scalingConfig": {"minSize": 1, "maxSize": 6, "desiredSize": 2},
        "instanceTypes": ["c7g.large", "c6g.large"],
        "subnets": ["subnet-1"],
        "nodeRole": "arn:aws:iam::123456789012:role/jobs",
        "labels": {"team": "data", "old": "1"},
    }})
}

pub fn eks_group_with_template() -> Value {
    let template = json!({"id": "lt-1", "version": "3"});
    with_field(eks_group(), "nodegroup.launchTemplate", template)
}

pub fn aks_pool() -> Value {
    json!({
        "id": "/subscriptions/s1/resourcegroups/shop/providers/Microsoft.ContainerService/managedClusters/live/agentPools/frontendspot",
        "name": "frontendspot",
        "count": 3,
        "vmSize": "Standard_D2s_v5",
        "osSku": "Ubuntu",
        "osDiskSizeGb": 64,
        "minCount": null,
        "orchestratorVersion": "1.32.4",
        "scaleSetPriority": "Spot",
        "nodeLabels": {"kubernetes.azure.com/scalesetpriority": "spot", "team": "web"},
        "nodeTaints": ["kubernetes.azure.com/scalesetpriority=spot:NoSchedule"],
    })
}

pub fn karpenter_pool() -> Value {
    json!({
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": "burst"},
        "spec": {"template": {
            "metadata": {"labels": {"team": "ml", "old": "1"}},
            "spec": {"taints": [{"key": "burst", "effect": "NoSchedule"}]},
        }},
    })
}

/// Returns `object` with the field at a dotted path set to `value`.
pub fn with_field(mut object: Value, path: &str, value: Value) -> Value {
    let mut field = &mut object;
    for name in path.split('.') {
        field = &mut field[name];
    }
    *field = value;
    object
}

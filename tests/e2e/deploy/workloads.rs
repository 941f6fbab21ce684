//! Workloads in `kube-system` that a policy edit can harm.

use testbed::{Cluster, eventually};

/// A Deployment or DaemonSet in `kube-system`. `pod_fields` are a YAML flow mapping without its braces.
pub fn workload(kind: &str, name: &str, pod_fields: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: {kind}\nmetadata: {{name: {name}, namespace: kube-system}}\n\
         spec: {{selector: {{matchLabels: {{app: {name}}}}}, template: {{metadata: {{labels: {{app: {name}}}}}, \
         spec: {{containers: [{{name: main, image: none}}], {pod_fields}}}}}}}\n"
    )
}

#[track_caller]
pub fn await_running_pods(cluster: &Cluster, app: &str, count: usize) {
    let path = format!("/api/v1/namespaces/kube-system/pods?labelSelector=app={app}");
    eventually(&format!("{app} has {count} running pods"), || {
        let pods = cluster.admin().list(&path);
        pods.len() == count && pods.iter().all(|pod| pod["status"]["phase"] == "Running")
    });
}

//! The bare metal page from start to end: a node's keys are imported, the node is deleted and rejoins,
//! and an agent with only the shipped RBAC gives them back.

use serde_json::json;
use testbed::{Cluster, Daemon, eventually, free_port};

use super::{read, transcript};
use crate::at_risk::bare_node;
use crate::harness::{BINARY, Harness, POLICIES_PATH, STARTUP_TAINT};

const RBAC: &str = "deploy/standalone/rbac.yaml";
const AGENT_USER: &str = "system:serviceaccount:poolkeeper-agents:db-1";

pub fn node_that_rejoins(page: &str) {
    let cluster = Cluster::fresh();
    cluster.files.write(RBAC, read(RBAC));
    for (name, rack) in [("db-1", "r1"), ("web-1", "r2")] {
        cluster.register(bare_node(name));
        cluster.mark_ready(name);
        cluster.kubectl(&format!("label node {name} rack={rack}"));
    }
    cluster.kubectl("label node db-1 node-role.kubernetes.io/database=");
    cluster.kubectl("taint node db-1 dedicated=db:NoExecute");
    let before = cluster.node("db-1");

    let mut agent = None;
    transcript::check(page, &cluster, |command| {
        if command.starts_with("kubectl wait") {
            // `kubectl wait` fails if it is so quick that the CRD has no conditions yet.
            eventually("the CRD is served", || cluster.admin().is_ok(POLICIES_PATH));
        } else if command.starts_with("kubectl delete node") {
            agent = Some(start_agent(&cluster));
            cluster.await_node("db-1", |node| node.record().is_some());
        } else if agent.is_some() {
            cluster.register(bare_node("db-1").taint(STARTUP_TAINT));
            cluster.await_node("db-1", |node| !node.has_taint(STARTUP_TAINT));
            cluster.mark_ready("db-1");
        }
    });

    let after = cluster.node("db-1");
    assert_ne!(after.0["metadata"]["uid"], before.0["metadata"]["uid"]);
    assert_eq!(after.keys()["labels"], before.keys()["labels"]);
    assert_eq!(after.taints(), before.taints());
    assert_eq!(cluster.node("web-1").record(), None);
    eventually("the agent records an Event", || {
        !cluster.events().is_empty()
    });
    agent.unwrap().stop();
    let mut requests = cluster.requests();
    requests.retain(|request| request.user == AGENT_USER);
    assert!(!requests.is_empty());
    assert!(
        requests.iter().all(|request| request.code != 403),
        "{requests:#?}"
    );

    let patch_as_agent = |name: &str, patch: serde_json::Value| {
        let kubectl = cluster.invoke(testbed::programs::required("kubectl"));
        let arguments = format!("--kubeconfig db-1.kubeconfig patch node {name} -p {patch}");
        kubectl.words(&arguments).run().exits(1)
    };
    patch_as_agent("web-1", json!({"metadata": {"labels": {"rack": "r9"}}}))
        .stderr_has("only the node that its ServiceAccount is named after");
    patch_as_agent("db-1", json!({"spec": {"unschedulable": true}}))
        .stderr_has("only a node's labels, annotations and taints");
}

/// Runs the unit's command line, with the kubeconfig that the page has written.
fn start_agent(cluster: &Cluster) -> Daemon {
    let unit = read("deploy/standalone/poolkeeper.service");
    let arguments = unit
        .lines()
        .find_map(|line| line.strip_prefix("ExecStart=/usr/local/bin/poolkeeper"))
        .unwrap()
        .replace("${NODE_NAME}", "db-1")
        .replace("${CREDENTIALS_DIRECTORY}/kubeconfig", "db-1.kubeconfig");
    let mut agent = cluster
        .invoke(BINARY)
        .words(&arguments)
        .listen_on(free_port())
        .start();
    agent.await_ready();
    agent
}

//! A control plane for one test, and the operations that tests perform on it.

use std::cell::Cell;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::control_plane::{ControlPlane, Snapshot};
use crate::{Client, Invocation, NewNode, Node, Request, Scratch, audit, eventually, programs};

pub const NODES: &str = "/api/v1/nodes";
pub const PODS: &str = "/api/v1/namespaces/default/pods";
/// The collections that are emptied before another test gets the control plane.
const CLEARED_BEFORE_REUSE: [&str; 4] = [
    NODES,
    "/api/v1/namespaces/default/pods?gracePeriodSeconds=0",
    "/api/v1/namespaces/default/events",
    "/apis/coordination.k8s.io/v1/namespaces/default/leases",
];

static IDLE_CONTROL_PLANES: Mutex<Vec<ControlPlane>> = Mutex::new(Vec::new());

pub struct Cluster {
    plane: Option<ControlPlane>,
    is_reusable: bool,
    /// Where the part of the audit log that `requests` reads begins.
    audit_offset: Cell<u64>,
    /// This test's own files.
    pub files: Scratch,
}

impl Cluster {
    /// An empty cluster that is reused between tests. Starting one takes seconds, so this is for
    /// every test that creates only nodes, and pods, Events and Leases in `default`.
    pub fn shared() -> Self {
        let idle = IDLE_CONTROL_PLANES.lock().unwrap().pop();
        let cluster = Self {
            plane: Some(idle.unwrap_or_else(ControlPlane::start)),
            is_reusable: true,
            audit_offset: Cell::new(0),
            files: Scratch::default(),
        };
        cluster.forget_requests();
        cluster
    }

    /// A cluster that is destroyed after the test, for tests that install or break things.
    pub fn fresh() -> Self {
        let mut cluster = Self::shared();
        cluster.is_reusable = false;
        cluster
    }

    fn plane(&self) -> &ControlPlane {
        self.plane.as_ref().unwrap()
    }

    pub fn admin(&self) -> &Client {
        &self.plane().admin
    }

    pub fn etcd_url(&self) -> &str {
        &self.plane().etcd_url
    }

    /// The bearer token of `admin`, `poolkeeper`, `limited` or `throttled`.
    pub fn token(&self, user: &str) -> String {
        self.plane().token(user)
    }

    pub fn ca_file(&self) -> String {
        self.plane().files.join("certs/apiserver.crt")
    }

    pub fn kubeconfig(&self, user: &str) -> String {
        self.kubeconfig_with(user, json!({}), json!({"token": self.token(user)}))
    }

    /// Writes a kubeconfig with this `user` entry, and with `cluster` merged over the defaults.
    pub fn kubeconfig_with(&self, name: &str, mut cluster: Value, user: Value) -> String {
        for (field, default) in [
            ("server", self.admin().server.clone()),
            ("certificate-authority", self.ca_file()),
        ] {
            cluster
                .as_object_mut()
                .unwrap()
                .entry(field)
                .or_insert(default.into());
        }
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user}],
        });
        self.files
            .write(&format!(".kube/{name}"), config.to_string())
    }

    /// Prepares to run any program as `admin`, in this test's directory.
    pub fn invoke(&self, program: impl AsRef<std::ffi::OsStr>) -> Invocation {
        Invocation::new(Command::new(program), &self.files)
            .env("KUBECONFIG", &self.kubeconfig("admin"))
    }

    /// Runs kubectl, asserts success and returns its output. `arguments` are split at whitespace.
    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        self.invoke(programs::required("kubectl"))
            .words(arguments)
            .run()
            .exits(0)
            .stdout
    }

    #[track_caller]
    pub fn kubectl_apply(&self, manifests: &str) {
        self.invoke(programs::required("kubectl"))
            .words("apply -f -")
            .stdin(manifests)
            .run()
            .exits(0);
    }

    pub fn stop_api_server(&mut self) {
        self.is_reusable = false;
        self.plane.as_mut().unwrap().stop_api_server();
    }

    pub fn start_api_server(&mut self) {
        self.plane.as_mut().unwrap().start_api_server();
    }

    /// Saves etcd with `etcdctl`, in place of any earlier snapshot. If that program is missing,
    /// the test is reported as skipped and this returns `None`.
    pub fn snapshot_etcd(&self) -> Option<Snapshot> {
        self.plane().snapshot_etcd()
    }

    /// Stops the control plane, and starts it again from the snapshot at the same addresses. Every
    /// `resourceVersion` goes back to what it was then.
    pub fn restore_etcd(&mut self, snapshot: &Snapshot) {
        self.is_reusable = false;
        self.plane.as_mut().unwrap().restore_etcd(snapshot);
    }

    /// Registers a node as its own kubelet would.
    #[track_caller]
    pub fn register(&self, node: NewNode) -> Node {
        Node(
            self.admin()
                .as_kubelet(node.name())
                .post(NODES, &node.0)
                .ok(),
        )
    }

    #[track_caller]
    pub fn node(&self, name: &str) -> Node {
        Node(self.admin().get(&format!("{NODES}/{name}")).ok())
    }

    pub fn nodes(&self) -> Vec<Node> {
        self.admin().list(NODES).into_iter().map(Node).collect()
    }

    #[track_caller]
    pub fn patch_node(&self, name: &str, patch: Value) {
        self.admin().patch(&format!("{NODES}/{name}"), &patch).ok();
    }

    /// Sets a label, or with `None` removes it.
    #[track_caller]
    pub fn set_label(&self, node: &str, key: &str, value: Option<&str>) {
        self.patch_node(node, json!({"metadata": {"labels": {key: value}}}));
    }

    #[track_caller]
    pub fn delete_node(&self, name: &str) {
        self.admin().delete(&format!("{NODES}/{name}")).ok();
    }

    /// A status write, as a kubelet makes every few minutes.
    pub fn heartbeat(&self, name: &str, beat: usize) {
        let status = json!({"status": {"conditions": [{"type": "Ready", "status": "True", "message": format!("beat {beat}")}]}});
        self.admin()
            .as_kubelet(name)
            .patch(&format!("{NODES}/{name}/status"), &status)
            .ok();
    }

    pub fn events(&self) -> Vec<Value> {
        self.admin().list("/api/v1/namespaces/default/events")
    }

    /// The audit log of everyone but `admin`, since the test began or `forget_requests`.
    pub fn requests(&self) -> Vec<Request> {
        audit::parse(&self.unread_log())
    }

    /// Waits until the audit log gains `count` matching requests, counted from this call.
    #[track_caller]
    pub fn await_more_requests(&self, count: usize, matches: impl Fn(&Request) -> bool) {
        let earlier = self.requests().into_iter().filter(&matches).count();
        self.await_requests(earlier + count, matches);
    }

    /// Waits until at least `count` of `requests` match.
    #[track_caller]
    pub fn await_requests(&self, count: usize, matches: impl Fn(&Request) -> bool) {
        eventually(
            &format!("the audit log has {count} matching requests"),
            || self.requests().into_iter().filter(&matches).count() >= count,
        );
    }

    /// Like `requests`, but returns each only once, so that a long log can be polled cheaply.
    pub fn take_requests(&self) -> Vec<Request> {
        let log = self.unread_log();
        let complete_length = log.rfind('\n').map_or(0, |end| end + 1);
        self.audit_offset
            .update(|offset| offset + complete_length as u64);
        audit::parse(&log[..complete_length])
    }

    fn unread_log(&self) -> String {
        let mut file = self.audit_log();
        let mut log = String::new();
        file.seek(SeekFrom::Start(self.audit_offset.get())).unwrap();
        file.read_to_string(&mut log).unwrap();
        log
    }

    pub fn node_writes(&self) -> Vec<Request> {
        self.requests()
            .into_iter()
            .filter(Request::is_node_write)
            .collect()
    }

    /// Makes `requests` ignore everything that has been logged so far.
    pub fn forget_requests(&self) {
        self.audit_offset
            .set(self.audit_log().metadata().unwrap().len());
    }

    fn audit_log(&self) -> File {
        File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(self.plane().files.join("audit.log"))
            .unwrap()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let Some(plane) = self
            .plane
            .take()
            .filter(|_| self.is_reusable && !std::thread::panicking())
        else {
            return;
        };
        if CLEARED_BEFORE_REUSE
            .iter()
            .all(|path| plane.admin.delete(path).code == 200)
        {
            IDLE_CONTROL_PLANES.lock().unwrap().push(plane);
        }
    }
}

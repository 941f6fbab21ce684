//! Starts and stops etcd and kube-apiserver, and restores etcd from a snapshot.

use std::path::PathBuf;
use std::process::Command;

use crate::{Client, Invocation, Process, Scratch, eventually, free_port, programs};

/// Each user and its group. `admin` acts for everything other than poolkeeper and is not audited.
/// `limited` has no permissions until a test grants some, and `throttled` gets its own from `Throttle`.
const USERS: [(&str, &str); 4] = [
    ("admin", "system:masters"),
    ("poolkeeper", "system:masters"),
    ("limited", "nobody"),
    ("throttled", "nobody"),
];

const AUDIT_POLICY: &str = r#"{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
  "rules": [{"level": "None", "users": ["admin", "system:apiserver", "system:anonymous"]}, {"level": "Metadata"}]}"#;

/// One etcd and one kube-apiserver, with their files.
pub struct ControlPlane {
    api_server: Option<Process>,
    etcd: Option<Process>,
    etcd_peer_url: String,
    pub etcd_url: String,
    port: u16,
    pub admin: Client,
    /// The random part of every token, because other users of the machine can reach loopback.
    secret: String,
    pub files: Scratch,
}

/// A backup of etcd.
pub struct Snapshot {
    file: String,
    etcdctl: PathBuf,
}

impl ControlPlane {
    pub fn start() -> Self {
        let files = Scratch::default();
        let secret = openssl(&files, &["rand", "-hex", "16"]).trim().to_owned();
        files.write("sa.key", openssl(&files, &["genrsa", "2048"]));
        files.write("audit.json", AUDIT_POLICY);
        files.write(
            "tokens.csv",
            USERS
                .map(|(user, group)| format!("{user}-{secret},{user},{user},{group}\n"))
                .concat(),
        );
        let etcd_url = format!("http://127.0.0.1:{}", free_port());
        let peer_url = format!("http://127.0.0.1:{}", free_port());
        let port = free_port();
        let admin = Client::new(
            &format!("https://127.0.0.1:{port}"),
            &format!("admin-{secret}"),
        );
        let mut plane = Self {
            api_server: None,
            etcd: None,
            etcd_peer_url: peer_url,
            etcd_url,
            port,
            admin,
            secret,
            files,
        };
        plane.start_etcd();
        plane.start_api_server();
        plane
    }

    /// The flags that identify the etcd member. A restore needs the same ones.
    fn etcd_member_flags(&self) -> [String; 3] {
        [
            format!("--data-dir={}", self.files.join("etcd")),
            format!("--initial-advertise-peer-urls={}", self.etcd_peer_url),
            format!("--initial-cluster=default={}", self.etcd_peer_url),
        ]
    }

    fn start_etcd(&mut self) {
        let mut command = Command::new(programs::required("etcd"));
        command.args(self.etcd_member_flags()).args([
            format!("--listen-client-urls={}", self.etcd_url),
            format!("--advertise-client-urls={}", self.etcd_url),
            format!("--listen-peer-urls={}", self.etcd_peer_url),
            format!("--quota-backend-bytes={}", 8u64 << 30),
        ]);
        // etcd 3.4 requires this variable on Arm.
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        let log = self.files.path().join("etcd.log");
        self.etcd = Some(Process::spawn(&mut command, log));
    }

    pub fn snapshot_etcd(&self) -> Option<Snapshot> {
        let snapshot = Snapshot {
            file: self.files.join("snapshot.db"),
            etcdctl: programs::optional("etcdctl")?,
        };
        Invocation::new(Command::new(&snapshot.etcdctl), &self.files)
            .args(["--endpoints", &self.etcd_url])
            .args(["snapshot", "save", &snapshot.file])
            .run()
            .exits(0);
        Some(snapshot)
    }

    pub fn restore_etcd(&mut self, snapshot: &Snapshot) {
        self.stop_api_server();
        self.etcd = None;
        std::fs::remove_dir_all(self.files.join("etcd")).unwrap();
        Invocation::new(Command::new(&snapshot.etcdctl), &self.files)
            .args(["snapshot", "restore", &snapshot.file])
            .args(self.etcd_member_flags())
            .run()
            .exits(0);
        self.start_etcd();
        self.start_api_server();
    }

    pub fn token(&self, user: &str) -> String {
        format!("{user}-{}", self.secret)
    }

    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    pub fn start_api_server(&mut self) {
        let mut command = Command::new(programs::required("kube-apiserver"));
        command.current_dir(self.files.path()).args([
            &format!("--etcd-servers={}", self.etcd_url),
            &format!("--secure-port={}", self.port),
            "--cert-dir=certs",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=Node,RBAC",
            "--allow-privileged=true",
            "--enable-admission-plugins=NodeRestriction",
            "--disable-admission-plugins=ServiceAccount",
            "--service-account-key-file=sa.key",
            "--service-account-signing-key-file=sa.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--audit-policy-file=audit.json",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=4096",
        ]);
        if programs::has_mutating_policies() {
            command.args([
                "--feature-gates=MutatingAdmissionPolicy=true",
                "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
            ]);
        }
        let server = self.api_server.insert(Process::spawn(
            &mut command,
            self.files.path().join("kube-apiserver.log"),
        ));
        eventually("the API server is ready", || {
            assert!(
                server.exited().is_none(),
                "kube-apiserver exited:\n{}",
                server.outcome()
            );
            ["/readyz", "/api/v1/namespaces/default"]
                .iter()
                .all(|path| self.admin.is_ok(path))
        });
    }
}

pub(crate) fn openssl(files: &Scratch, arguments: &[&str]) -> String {
    Invocation::new(Command::new("openssl"), files)
        .args(arguments)
        .run()
        .exits(0)
        .stdout
}

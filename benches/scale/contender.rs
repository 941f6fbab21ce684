//! The programs that the benchmark compares, and how each one is started.

use std::env;
use std::path::PathBuf;

use testbed::{Cluster, Daemon, Invocation, programs};

use crate::fixture::{POLICY_FILE, TIMEOUT};
use crate::floor::{self, Tuning};
use crate::settings::Settings;

pub const POOLKEEPER: &str = env!("CARGO_BIN_EXE_poolkeeper");

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Floor(Tuning),
    Apply,
    Run,
    Kopf,
    Kubectl,
}

/// A program with its arguments.
pub type CommandLine = (PathBuf, Vec<String>);

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Self::Floor(tuning) if tuning.patch == floor::GUARDED => "guarded floor",
            Self::Floor(tuning) if tuning.patch == floor::WATCHING => "watching floor",
            Self::Floor(_) => "floor",
            Self::Apply => "poolkeeper apply",
            Self::Run => "poolkeeper run",
            Self::Kopf => "kopf",
            Self::Kubectl => "kubectl",
        }
    }

    /// `first`, followed by the peers (kopf and kubectl) unless the settings leave them out.
    pub fn with_peers(first: &[Self], settings: &Settings) -> Vec<Self> {
        let mut contenders = first.to_vec();
        if !settings.no_peers {
            contenders.extend([Self::Kopf, Self::Kubectl]);
        }
        contenders
    }

    /// The commands to run, in order. Only kubectl uses `nodes`, which is a name or a selector.
    pub fn commands(self, cluster: &Cluster, nodes: &str) -> Vec<CommandLine> {
        let words = |line: String| line.split(' ').map(String::from).collect();
        match self {
            Self::Floor(tuning) => vec![(env::current_exe().unwrap(), tuning.arguments(cluster))],
            Self::Apply => vec![(POOLKEEPER.into(), words(format!("apply -f {POLICY_FILE}")))],
            Self::Run => vec![(POOLKEEPER.into(), words(format!("run -f {POLICY_FILE}")))],
            Self::Kopf => {
                cluster
                    .files
                    .write("handler.py", include_str!("kopf_handler.py"));
                let run = words("run --standalone --all-namespaces --quiet handler.py".into());
                vec![(programs::python("kopf"), run)]
            }
            Self::Kubectl => [
                format!("label nodes {nodes} workload=gpu team=ml"),
                format!("taint nodes {nodes} dedicated=gpu:NoSchedule"),
            ]
            .map(|line| (programs::required("kubectl"), words(line)))
            .into(),
        }
    }

    /// Starts a contender that runs until it is stopped.
    pub fn start(self, cluster: &Cluster) -> Daemon {
        let (program, arguments) = self.commands(cluster, "").remove(0);
        as_audited_user(cluster, cluster.invoke(program).args(arguments)).start()
    }
}

/// The indexes of `count` contenders, once for each round. Each round starts with a different
/// contender, so that none is always first.
pub fn turn_order(count: usize, rounds: usize) -> impl Iterator<Item = usize> {
    (0..rounds).flat_map(move |round| (0..count).map(move |turn| (round + turn) % count))
}

/// Every contender runs as the same user, with the same permissions and priority at the server.
pub fn as_audited_user(cluster: &Cluster, program: Invocation) -> Invocation {
    floor::with_token(program, cluster, "poolkeeper")
        .env("KUBECONFIG", &cluster.kubeconfig("poolkeeper"))
        .timeout(TIMEOUT)
}

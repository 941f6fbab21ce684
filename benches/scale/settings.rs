//! The benchmark's command line.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Section {
    /// Time until a new node is in sync, at 20 nodes a second
    Arrivals,
    /// Time, CPU, memory and requests to sync every node
    Converge,
    /// `run` in a rollout, a relist, a restart and under heartbeats, and `run --node`
    Daemon,
    /// `drift --nodes` on a dump, against `jq length`
    Offline,
    /// Ten times the nodes, pods, namespaces, policies, errors and clusters
    Growth,
    /// A guard decision on the larger cluster with 10 pods on each node, against listing them
    Guard,
    /// `migration` on the smaller cluster with 30 pods on each node, against listing them
    Migration,
}

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench scale --")]
pub struct Settings {
    /// What to measure [default: everything]
    pub sections: Vec<Section>,
    /// Nodes in the larger cluster. The smaller cluster has a tenth as many
    #[arg(long, default_value_t = 5000, value_parser = at_least(10))]
    nodes: usize,
    /// How many times each contender is run
    #[arg(long, default_value_t = 7, value_parser = at_least(1))]
    pub repeats: usize,
    /// How many new nodes are timed in each run
    #[arg(long, default_value_t = 200, value_parser = at_least(1))]
    pub arrivals: usize,
    /// Leave out kopf and kubectl, which take most of the time
    #[arg(long)]
    pub no_peers: bool,
    /// The binary of release 0.1.0, with which the CPU time for a heartbeat is compared
    #[arg(long, value_name = "BINARY", value_parser = existing_file)]
    pub released: Option<PathBuf>,
    /// Put the figures and the chart into docs/performance.md
    #[arg(long, requires = "released", conflicts_with_all = ["sections", "no_peers"])]
    pub write_docs: bool,
    /// Only measure two poolkeeper binaries side by side, on the larger cluster
    #[arg(long, num_args = 2, value_names = ["BINARY", "BASELINE"], value_parser = existing_file)]
    #[arg(action = clap::ArgAction::Set, conflicts_with_all = ["sections", "write_docs"])]
    pub compare: Option<Vec<PathBuf>>,
    /// `cargo bench` passes this, and `cargo test` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

fn at_least(min: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(min..)
}

/// The path is made absolute, because programs are started in a scratch directory.
fn existing_file(path: &str) -> std::io::Result<PathBuf> {
    std::fs::canonicalize(path)
}

impl Settings {
    pub fn includes(&self, section: Section) -> bool {
        self.sections.is_empty() || self.sections.contains(&section)
    }

    /// For a measurement that takes only seconds, and so is noisier.
    pub fn short_repeats(&self) -> usize {
        self.repeats * 5 - 4
    }

    /// The number of nodes in the smaller and in the larger cluster.
    pub fn sizes(&self) -> [usize; 2] {
        [self.nodes / 10, self.nodes]
    }
}

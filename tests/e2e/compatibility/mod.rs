//! The compatibility promise: what a release offered still works. These tests see only the binary,
//! the chart and the API server, and they ignore message text.
//!
//! `releases/VERSION/` holds what was recorded from each release: `insta` snapshots of its public
//! surface, and in `upgrade/` the data that it wrote to a cluster. Additions and looser rules pass
//! with no change to those files, so a failure here means that the product broke its promise.
//!
//! Fix the product. Do not use `cargo insta accept` or `INSTA_UPDATE`, which would erase the
//! released entry; each snapshot counts its entries, so that doing so fails too. The only way to
//! write these files is `scripts/record-release.sh`, once for each new release.

mod baselines;
mod commands;
mod daemon;
mod flags;
mod json;
mod release;
mod revisions;
mod schemas;
mod settings;
mod side_by_side;
mod surface;
mod upgrade;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use testbed::{Cluster, Daemon, Invocation, Scratch, eventually, free_port, programs};

use crate::harness::POLICIES_PATH;

fn directory() -> PathBuf {
    programs::root().join("tests/e2e/compatibility")
}

#[track_caller]
fn read(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Copies `inputs/` to a test's working directory. Snapshots depend on these files, so a new
/// scenario gets new files and leaves the existing ones as they are.
fn copy_inputs(files: &Scratch) {
    for entry in fs::read_dir(directory().join("inputs")).unwrap() {
        let path = entry.unwrap().path();
        files.write(path.file_name().unwrap().to_str().unwrap(), read(&path));
    }
}

/// The binary under test, with no cluster to reach.
fn offline(files: &Scratch, arguments: &str) -> Invocation {
    Invocation::new(Command::new(release::binary()), files).words(arguments)
}

/// The binary under test, as the audited user `poolkeeper`.
fn online(cluster: &Cluster, arguments: &str) -> Invocation {
    offline(&cluster.files, arguments).env("KUBECONFIG", &cluster.kubeconfig("poolkeeper"))
}

/// Installs the CRD of the binary under test, and returns it.
fn install_crd(cluster: &Cluster) -> String {
    let crd = online(cluster, "crd").run().exits(0).stdout;
    apply_crd(cluster, &crd);
    crd
}

fn apply_crd(cluster: &Cluster, crd: &str) {
    cluster.kubectl_apply(crd);
    eventually("the CRD is served", || cluster.admin().is_ok(POLICIES_PATH));
}

/// Starts a `run` command and waits until it is ready.
fn start(run: Invocation) -> Daemon {
    let mut daemon = run.listen_on(free_port()).start();
    daemon.await_ready();
    daemon
}

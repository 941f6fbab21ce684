//! Finds the programs that tests run, through the scripts that install them.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use crate::deadline;

/// On first use a script downloads or builds its programs.
const INSTALL_TIMEOUT: Duration = Duration::from_secs(60 * 60);

static CONTROL_PLANE: LazyLock<PathBuf> = LazyLock::new(|| install_with("control-plane.sh"));
static TOOLS: LazyLock<PathBuf> = LazyLock::new(|| install_with("tools.sh"));
static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| install_with("python.sh"));
static DIST_TOOLS: LazyLock<PathBuf> = LazyLock::new(|| install_with("dist-tools.sh"));
static REPORT_TOOLS: LazyLock<PathBuf> = LazyLock::new(|| install_with("report-tools.sh"));

const MUTATING_POLICIES_SINCE: u32 = 34;

/// That of kube-apiserver, which prints `Kubernetes v1.MINOR.PATCH`.
static MINOR_VERSION: LazyLock<u32> = LazyLock::new(|| {
    let mut command = Command::new(required("kube-apiserver"));
    let version = command.arg("--version").output().unwrap().stdout;
    let version = String::from_utf8(version).unwrap();
    version.split('.').nth(1).unwrap().parse().unwrap()
});

/// The root of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap()
}

/// Runs an installation script, and returns the directory that it prints.
fn install_with(script: &str) -> PathBuf {
    let mut command = Command::new(root().join("scripts").join(script));
    // Standard error is inherited, so that the progress of an installation is visible.
    let outcome = deadline::run(command.stdout(Stdio::piped()), Vec::new(), INSTALL_TIMEOUT);
    assert_eq!(outcome.code, Some(0), "scripts/{script} failed");
    outcome.stdout.trim().into()
}

/// The path of etcd, kube-apiserver or kubectl.
pub fn required(name: &str) -> PathBuf {
    CONTROL_PLANE.join(name)
}

/// A program of the project's own Python environment, such as kopf.
pub fn python(name: &str) -> PathBuf {
    PYTHON.join(name)
}

/// A program that handles release files, such as crane.
pub fn dist_tool(name: &str) -> PathBuf {
    DIST_TOOLS.join(name)
}

/// A program that reads one of the report formats, or the SARIF schema.
pub fn report_tool(name: &str) -> PathBuf {
    REPORT_TOOLS.join(name)
}

/// A program that a machine may lack. If it is missing, the test is reported as skipped.
pub fn optional(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let directories = [CONTROL_PLANE.clone(), TOOLS.clone()]
        .into_iter()
        .chain(std::env::split_paths(&path));
    let found = directories
        .map(|directory| directory.join(name))
        .find(|program| program.is_file());
    if found.is_none() {
        skip(&format!("{name} is not installed"));
    }
    found
}

/// Reports the calling test as skipped. In CI it fails the test instead.
pub fn skip(reason: &str) {
    assert!(
        std::env::var_os("CI").is_none(),
        "{reason}, and tests must not be skipped in CI"
    );
    report_skipped(reason);
}

/// Whether the control plane can serve MutatingAdmissionPolicy.
pub fn has_mutating_policies() -> bool {
    *MINOR_VERSION >= MUTATING_POLICIES_SINCE
}

/// If the control plane has no MutatingAdmissionPolicy, this reports the calling test as skipped.
pub fn skips_mutating_policies() -> bool {
    let reason = "this version of Kubernetes has no MutatingAdmissionPolicy";
    skips_before(MUTATING_POLICIES_SINCE, reason)
}

/// If Kubernetes is older than this minor version, this reports the calling test as skipped.
pub fn skips_before(minor_version: u32, reason: &str) -> bool {
    let is_older = *MINOR_VERSION < minor_version;
    if is_older {
        report_skipped(reason);
    }
    is_older
}

fn report_skipped(reason: &str) {
    // This bypasses the test harness, which hides what passing tests print with `eprintln!`.
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    std::io::stderr()
        .write_all(format!("SKIPPED {test}: {reason}\n").as_bytes())
        .unwrap();
}

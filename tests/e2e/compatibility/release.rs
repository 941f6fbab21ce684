//! The recorded releases: checking a surface against their snapshots, and recording a new one.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::surface::Surface;
use super::{directory, read};
use crate::harness::BINARY;

/// How long a running poolkeeper gets to show its whole surface. Events are rate-limited.
const SETTLE_TIME: Duration = Duration::from_secs(60);

/// What a release is too old to have. It is listed, so that any other missing file is a failure.
const NOT_RECORDED: [(&str, &str); 2] = [("0.1.0", "baselines"), ("0.1.0", "revisions")];

/// The binary under test: this build, or the release that is being recorded.
pub fn binary() -> PathBuf {
    std::env::var_os("RECORD_BINARY").map_or(BINARY.into(), PathBuf::from)
}

/// The directory to record into, if `scripts/record-release.sh` is running the tests.
pub fn being_recorded() -> Option<PathBuf> {
    std::env::var_os("RECORD_DIRECTORY").map(PathBuf::from)
}

/// The directory of each release that the binary under test must be compatible with.
pub fn all() -> Vec<PathBuf> {
    let entries = fs::read_dir(directory().join("releases")).unwrap();
    let mut releases: Vec<PathBuf> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
        .collect();
    assert!(!releases.is_empty(), "no release is recorded");
    releases.sort();
    releases
}

/// The releases that have the snapshot or the stored data `name`.
pub fn all_with(name: &str) -> Vec<PathBuf> {
    let mut releases = all();
    releases.retain(|release| {
        !NOT_RECORDED
            .iter()
            .any(|(version, missing)| release.ends_with(version) && *missing == name)
    });
    releases
}

/// Fails if `current` breaks an entry of any release's snapshot `name`.
pub fn assert_compatible(name: &str, current: &Surface) {
    if let Some(release) = being_recorded() {
        let header = format!("---\nsource: {}\n---\n", file!());
        fs::write(
            snapshot_path(&release, name),
            header + &body(current.len(), current),
        )
        .unwrap();
    }
    for release in all_with(name) {
        let released = load(&release, name);
        let kept = released.as_kept_by(current);
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path(&release);
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.set_description(
            "- is lost or changed, + is stricter. Fix the product; do not accept.",
        );
        settings.bind(|| insta::assert_snapshot!(name, body(released.len(), &kept)));
        assert!(
            kept == released,
            "insta was told to accept a breaking change to {name}"
        );
    }
}

/// Like `assert_compatible`, for a surface that a running poolkeeper fills in over time.
pub fn assert_becomes_compatible(name: &str, observe: impl Fn() -> Surface) {
    let deadline = Instant::now() + SETTLE_TIME;
    let is_complete = |current: &Surface| {
        let mut snapshots = all_with(name)
            .into_iter()
            .map(|release| load(&release, name));
        snapshots.all(|released| released.as_kept_by(current) == released)
    };
    let mut current = observe();
    // A recording has no snapshot to tell it when it is complete, so it waits the whole time.
    while Instant::now() < deadline && (being_recorded().is_some() || !is_complete(&current)) {
        sleep(Duration::from_millis(250));
        current = observe();
    }
    assert_compatible(name, &current);
}

fn snapshot_path(release: &Path, name: &str) -> PathBuf {
    release.join(format!("{name}.snap"))
}

fn body(released_entries: usize, surface: &Surface) -> String {
    format!("{released_entries} entries\n{surface}")
}

fn load(release: &Path, name: &str) -> Surface {
    let path = snapshot_path(release, name);
    let text = read(&path);
    let (_header, body) = text.split_once("\n---\n").unwrap();
    let (count, entries) = body.split_once(" entries\n").unwrap();
    let surface = Surface::parse(entries);
    assert_eq!(
        surface.len().to_string(),
        count,
        "{} has changed since it was recorded; restore it with git",
        path.display()
    );
    surface
}

//! Reports that a release saved, in `releases/VERSION/baselines/`, still work as `--baseline`.

use std::fs;

use serde_json::Value;
use testbed::Scratch;

use super::{copy_inputs, offline, read, release};

/// Each report's file name, its list of findings, and the command that wrote it.
const REPORTS: [(&str, &str, &str); 4] = [
    ("validate.json", "warnings", "validate -f coerced.yaml"),
    (
        "drift.json",
        "findings",
        "drift -f findings.yaml --nodes nodes.yaml",
    ),
    (
        "check.json",
        "findings",
        "check -f gpu.yaml --nodes nodes.yaml --workloads workloads.yaml",
    ),
    (
        "advise.json",
        "findings",
        "advise --terraform-plan plan.json",
    ),
];

#[test]
fn a_released_report_still_accepts_its_findings_as_a_baseline() {
    let files = Scratch::default();
    copy_inputs(&files);
    for (name, list, line) in REPORTS {
        let command = || offline(&files, line).words("-o json");
        if let Some(release) = release::being_recorded() {
            let directory = release.join("baselines");
            fs::create_dir_all(&directory).unwrap();
            fs::write(directory.join(name), command().run().stdout).unwrap();
        }
        for release in release::all_with("baselines") {
            let path = release.join("baselines").join(name);
            let saved: Value = serde_json::from_str(&read(&path)).unwrap();
            let saved_count = saved[list].as_array().unwrap().len();
            assert!(saved_count > 0, "{} has no findings", path.display());

            let report = command().args(["--baseline"]).args([&path]).run().json();
            let findings = report[list].as_array().unwrap();
            let accepted = findings
                .iter()
                .filter(|finding| finding["inBaseline"] == true);
            assert_eq!(
                accepted.count(),
                saved_count,
                "{}: {report:#}",
                path.display()
            );
        }
    }
}

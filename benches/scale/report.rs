//! Renders the results as Markdown: whether each target was met, and then the detailed tables.

use std::{fs, thread};

use testbed::Cluster;

use crate::chart::Panel;
use crate::samples::{Samples, format_figure};
use crate::settings::Settings;

pub const CHART: &str = "performance.svg";
const BEGIN: &str = "<!-- The benchmark writes from here. -->";
const END: &str = "<!-- The benchmark writes up to here. -->";

#[derive(Default)]
pub struct Report {
    setup: String,
    targets: Vec<String>,
    references: Vec<String>,
    tables: Vec<String>,
    pub panels: Vec<Panel>,
    /// The missed targets for request counts. Unlike timings, these do not depend on machine load.
    pub missed_counts: Vec<String>,
}

impl Report {
    pub fn new(settings: &Settings) -> Self {
        let cpu =
            proc_field("/proc/cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.into());
        let kib = proc_field("/proc/meminfo", "MemTotal")
            .unwrap()
            .replace(" kB", "");
        let gib = kib.parse::<f64>().unwrap() / f64::from(1 << 20);
        let cores = thread::available_parallelism().unwrap();
        let build = match &settings.compare {
            Some(_) => "Two binaries",
            None if cfg!(debug_assertions) => "A **debug** build",
            None => "A release build",
        };
        let setup = format!(
            "{build} on {cores} cores of {cpu} with {gib:.0} GiB. Rounds: up to {}, or {} for converging the smaller cluster and against jq.",
            settings.repeats,
            settings.short_repeats()
        );
        Self {
            setup,
            ..Self::default()
        }
    }

    pub fn describe_server(&mut self, cluster: &Cluster) {
        let server = cluster.admin().get("/version").ok()["gitVersion"].take();
        let etcd = testbed::Etcd::of(cluster).version();
        let place = if cluster.files.path().starts_with("/dev/shm") {
            "in memory"
        } else {
            "**on disk**"
        };
        let server = server.as_str().unwrap();
        self.setup += &format!(
            "\nkube-apiserver {server} and etcd {etcd} share those cores, with their data {place}."
        );
    }

    /// Adds a target that `ours` is at most `limit` times `theirs`.
    pub fn ratio(&mut self, measure: &str, [ours, theirs]: [f64; 2], unit: &str, limit: f64) {
        let ratio = ours / theirs;
        let found = format!(
            "{}; {} / {} {unit}",
            format_figure(ratio),
            format_figure(ours),
            format_figure(theirs)
        );
        self.target(measure, &format!("at most {limit}"), &found, ratio <= limit);
    }

    /// Like `ratio`, for turns that were taken in rounds.
    pub fn paired_ratio(&mut self, measure: &str, turns: [&Samples; 2], unit: &str, limit: f64) {
        let (ratios, found) = compare_rounds(turns, unit);
        let [low, high] = ratios.median_interval();
        let mut verdict = verdict(ratios.median() <= limit).to_owned();
        if low <= limit && limit < high {
            verdict += ", within the noise";
        }
        self.targets
            .push(format!("{measure} | at most {limit} | {found} | {verdict}"));
    }

    /// Adds a ratio that has no target, but shows what poolkeeper's requests alone cost.
    pub fn reference_ratio(&mut self, measure: &str, turns: [&Samples; 2], unit: &str) {
        let (_, found) = compare_rounds(turns, unit);
        self.references.push(format!("{measure} | {found}"));
    }

    /// Adds a target that time grows about linearly. `seconds` has the times for ten times the work,
    /// followed by those for the base case.
    pub fn tenfold_growth(&mut self, measure: &str, seconds: [&Samples; 2]) {
        self.paired_ratio(measure, seconds, "s", 12.0);
    }

    pub fn memory(&mut self, subject: &str, mib: f64, limit: f64) {
        let target = format!("at most {limit} MiB");
        let found = format!("{} MiB", format_figure(mib));
        self.target(
            &format!("peak memory of {subject}"),
            &target,
            &found,
            mib <= limit,
        );
    }

    pub fn count(&mut self, measure: &str, found: &[usize], expected: &[usize]) {
        let show = |counts: &[usize]| {
            counts
                .iter()
                .map(usize::to_string)
                .collect::<Vec<_>>()
                .join(" and ")
        };
        self.target(measure, &show(expected), &show(found), found == expected);
        if found != expected {
            self.missed_counts.push(format!("{measure}: {found:?}"));
        }
    }

    fn target(&mut self, measure: &str, target: &str, found: &str, is_met: bool) {
        let verdict = verdict(is_met);
        self.targets
            .push(format!("{measure} | {target} | {found} | {verdict}"));
    }

    /// Adds a table. In `columns` and in each row, cells are separated by `|`.
    pub fn table(&mut self, title: &str, columns: &str, rows: impl IntoIterator<Item = String>) {
        self.tables.push(table(title, columns, rows));
    }

    pub fn markdown(&self) -> String {
        let chart =
            format!("![Time, CPU and memory of each contender, as in the table]({CHART})\n");
        let mut parts = vec![format!("{}\n", self.setup)];
        if !self.panels.is_empty() {
            parts.push(chart);
        }
        parts.push(table(
            "Targets",
            "measure | target | measured | verdict",
            self.targets.clone(),
        ));
        if !self.references.is_empty() {
            parts.push(table(
                "The floor with poolkeeper's requests",
                "measure | measured",
                self.references.clone(),
            ));
        }
        parts.extend(self.tables.iter().cloned());
        parts.join("\n")
    }

    /// Returns the page with the text between its markers replaced by this report.
    pub fn insert_into(&self, page: &str) -> String {
        let (before, rest) = page
            .split_once(BEGIN)
            .expect("the page has its first marker");
        let (_, after) = rest
            .split_once(END)
            .expect("the page has its second marker");
        format!("{before}{BEGIN}\n\n{}\n{END}{after}", self.markdown())
    }
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

/// The ratios and their description. Each is taken within one round, which cancels slow changes in the
/// machine's speed.
fn compare_rounds([ours, theirs]: [&Samples; 2], unit: &str) -> (Samples, String) {
    let rounds = ours.0.iter().zip(&theirs.0);
    let ratios: Samples = rounds.map(|(ours, theirs)| ours / theirs).collect();
    let [low, high] = ratios.median_interval().map(format_figure);
    let [median, ours, theirs] =
        [&ratios, ours, theirs].map(|samples| format_figure(samples.median()));
    (
        ratios,
        format!("{median} [{low}, {high}]; {ours} / {theirs} {unit}"),
    )
}

/// The value of a `name: value` line in a file under /proc.
fn proc_field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let line = text.lines().find(|line| line.starts_with(name))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}

fn table(title: &str, columns: &str, rows: impl IntoIterator<Item = String>) -> String {
    let rule = "---|".repeat(columns.split('|').count());
    let rows: String = rows.into_iter().map(|row| format!("| {row} |\n")).collect();
    format!("### {title}\n\n| {columns} |\n|{rule}\n{rows}")
}

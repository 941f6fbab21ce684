//! Compares poolkeeper with kopf, kubectl and the floor, a minimal client that shows the API
//! server's own cost. docs/performance.md describes the method.
//!
//! `cargo test` runs it on a few nodes to show that it works, and checks only the request counts.

mod arrivals;
mod chart;
mod compare;
mod contender;
mod converge;
mod cost;
mod daemon;
mod fixture;
mod floor;
mod growth;
mod growth_inputs;
mod listing;
mod offline;
mod pods;
mod report;
mod samples;
mod settings;

use std::path::Path;
use std::{env, fs};

use clap::Parser;
use testbed::programs;

use self::contender::POOLKEEPER;
use self::fixture::Fixture;
use self::report::Report;
use self::samples::Samples;
use self::settings::{Section, Settings};

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    if arguments
        .first()
        .is_some_and(|first| first == floor::SUBCOMMAND)
    {
        floor::main(&arguments[1..]);
    } else if arguments.iter().any(|argument| argument == "--bench") {
        bench(&Settings::parse());
    } else if arguments
        .iter()
        .all(|argument| argument.starts_with('-') && argument != "--list")
    {
        // Any other argument is a filter, which means that `cargo test` is running other tests.
        small_run();
    }
}

fn bench(settings: &Settings) {
    assert!(can_measure(), "the benchmark needs Linux, GNU time and jq");
    let report = measure(settings);
    println!("{}", report.markdown());
    let docs = programs::root().join("docs");
    let directory = if settings.write_docs {
        &docs
    } else {
        Path::new(env!("CARGO_TARGET_TMPDIR"))
    };
    if !report.panels.is_empty() {
        let path = directory.join(report::CHART);
        fs::write(&path, chart::svg(&report.panels)).unwrap();
        eprintln!("the chart is in {}", path.display());
    }
    if settings.write_docs {
        fs::write(
            docs.join("performance.md"),
            report.insert_into(&read_performance_page()),
        )
        .unwrap();
    }
}

fn small_run() {
    // These ranks are from a table of the sign test.
    for (count, ranks) in [(1, [1.0, 1.0]), (5, [1.0, 5.0]), (25, [8.0, 18.0])] {
        let samples: Samples = (1..=count).map(f64::from).collect();
        assert_eq!(samples.median_interval(), ranks);
    }
    if !can_measure() {
        eprintln!("SKIPPED the benchmark's small run: it needs Linux, GNU time and jq");
        return;
    }
    let report = measure(&Settings::parse_from([
        "",
        "--nodes=20",
        "--repeats=1",
        "--arrivals=3",
        "--released",
        POOLKEEPER,
    ]));
    assert_eq!(report.missed_counts, [""; 0]);
    assert!(chart::svg(&report.panels).contains("kopf"));
    let page = report.insert_into(&read_performance_page());
    assert!(page.contains(&report.markdown()));
    assert!(
        report.insert_into(&page) == page,
        "writing the figures twice changes the page"
    );
    let comparison = measure(&Settings::parse_from([
        "",
        "--nodes=20",
        "--repeats=1",
        "--compare",
        POOLKEEPER,
        POOLKEEPER,
    ]));
    assert!(comparison.markdown().contains("`run --node`"));
    println!("the benchmark's small run: ok");
}

fn read_performance_page() -> String {
    fs::read_to_string(programs::root().join("docs/performance.md")).unwrap()
}

fn can_measure() -> bool {
    cfg!(target_os = "linux")
        && ["time", "jq"]
            .iter()
            .all(|name| programs::optional(name).is_some())
}

fn measure(settings: &Settings) -> Report {
    let mut report = Report::new(settings);
    if let Some(binaries) = &settings.compare {
        compare::measure(binaries, settings, &mut report);
        return report;
    }
    let share_a_cluster = [Section::Arrivals, Section::Converge, Section::Daemon];
    if share_a_cluster
        .iter()
        .any(|section| settings.includes(*section))
    {
        measure_live(settings, &mut report);
    }
    if settings.includes(Section::Offline) {
        offline::measure(settings, &mut report);
    }
    if settings.includes(Section::Growth) {
        growth::measure(settings, &mut report);
    }
    if settings.includes(Section::Guard) {
        listing::measure_guard(settings, &mut report);
    }
    if settings.includes(Section::Migration) {
        listing::measure_migration(settings, &mut report);
    }
    report
}

/// Runs the sections that need a cluster. They share one that only grows, because creating nodes
/// is slow.
fn measure_live(settings: &Settings, report: &mut Report) {
    let mut fixture = Fixture::start();
    report.describe_server(&fixture.cluster);
    if settings.includes(Section::Arrivals) {
        arrivals::measure(&fixture, settings, report);
    }
    if settings.sections == [Section::Arrivals] {
        return;
    }
    let mut converge = converge::Results::default();
    for size in settings.sizes() {
        fixture.grow_to(size);
        if settings.includes(Section::Converge) {
            converge.measure(&fixture, settings);
        }
        if settings.includes(Section::Daemon) {
            daemon::measure_agent(&fixture, settings, report);
        }
    }
    converge.report(report);
    if settings.includes(Section::Daemon) {
        daemon::measure(&mut fixture, settings, report);
    }
}

//! The output of `migration`, and its progress display.

use serde::Serialize;
use strum::VariantArray;

use super::block::Block;
use super::format::Render;
use super::overview::Overview;
use super::{json, terminal};
use crate::analysis::migration::{BlueProgress, GreenProgress, Startup};
use crate::app::migration::Migration;
use crate::model::message::{join_truncated, pluralize};
use crate::model::migration::Phase;
use crate::model::name::PoolName;
use crate::model::rule::Severity;

const MAX_NAMED: usize = 3;

impl Render for Migration {
    fn json(&self) -> impl Serialize {
        json::MigrationReport::from(self)
    }

    fn blocks(&self) -> Vec<Block> {
        let mut blocks = vec![status(self)];
        if !self.report.findings.is_empty() {
            blocks.extend(self.report.blocks());
        }
        blocks.extend(commands(self));
        blocks
    }

    fn overview(&self) -> Overview<'_> {
        let mut notes = vec![status(self)];
        notes.extend(commands(self));
        Overview {
            headline: Some(title(self)),
            notes,
            ..Overview::new("Migration", &self.report.findings)
        }
    }
}

fn status(migration: &Migration) -> Block {
    Block::Status {
        title: title(migration),
        rows: rows(migration),
    }
}

fn commands(migration: &Migration) -> impl Iterator<Item = Block> {
    [("next", &migration.next), ("way back", &migration.way_back)]
        .into_iter()
        .filter(|(_, lines)| !lines.is_empty())
        .map(|(title, lines)| Block::Commands {
            title,
            lines: lines.clone(),
        })
}

/// What a terminal shows while `--wait` is waiting.
pub fn progress(migration: &Migration) -> String {
    let mut rows = rows(migration);
    let errors = migration
        .report
        .findings
        .iter()
        .filter(|finding| finding.severity == Severity::Error);
    let errors: Vec<String> = errors
        .map(|finding| match &finding.subject.object {
            Some(object) => format!("{} ({object})", finding.rule),
            None => finding.rule.to_string(),
        })
        .collect();
    if !errors.is_empty() {
        rows.push(("errors", join_truncated(errors, MAX_NAMED)));
    }
    let lines = terminal::lines(&Block::Status {
        title: title(migration),
        rows,
    });
    // The progress display writes to the terminal itself, and knows nothing of `NO_COLOR`.
    anstream::adapter::strip_str(&lines.join("\n")).to_string()
}

fn title(migration: &Migration) -> String {
    let phase = migration.progress.phase;
    let first = if migration.green.is_some() {
        Phase::NoGreen
    } else {
        Phase::ReadyToDrain
    };
    let phases = Phase::VARIANTS.iter().filter(|other| **other >= first);
    format!(
        "{} → {} · {phase} ({} of {})",
        migration.blue,
        migration.green.as_deref().unwrap_or("the other pools"),
        phases.clone().filter(|other| **other <= phase).count(),
        phases.count()
    )
}

fn rows(migration: &Migration) -> Vec<(&'static str, String)> {
    let progress = &migration.progress;
    let typo = |pool: &PoolName| match migration.similar_pools.get(pool) {
        Some(similar) => format!("; did you mean {similar}?"),
        None => String::new(),
    };
    let mut rows = Vec::new();
    if let (Some(name), Some(green)) = (&migration.green, &progress.green) {
        rows.push(("green", describe_green(green) + &typo(name)));
    }
    rows.push((
        "blue",
        describe_blue(&progress.blue) + &typo(&migration.blue),
    ));
    for (startup, nodes) in progress.green.iter().flat_map(|green| &green.starting) {
        let reason = match startup {
            Startup::NotReady => "not Ready".to_owned(),
            Startup::Cordoned => "cordoned".to_owned(),
            Startup::Drifted => "not in sync with the policies".to_owned(),
            Startup::Taint(key) => format!("still tainted with {key}"),
            Startup::DaemonSet(id) => format!("without a ready pod of {id}"),
        };
        rows.push((
            "waiting",
            format!(
                "{} {reason}: {}",
                pluralize(nodes.len(), "node"),
                join_truncated(nodes, MAX_NAMED)
            ),
        ));
    }
    if progress.phase == Phase::Draining {
        let on_blue = progress.blue.pods.as_deref().unwrap_or_default();
        for (pods, state) in [
            (on_blue, "still on blue"),
            (&progress.unready_pods, "not ready yet"),
        ] {
            if !pods.is_empty() {
                rows.push((
                    "waiting",
                    format!(
                        "{} {state}: {}",
                        pluralize(pods.len(), "pod"),
                        join_truncated(pods, MAX_NAMED)
                    ),
                ));
            }
        }
    }
    if !migration.has_reached_goal() {
        let goal = migration.goal;
        let text = if progress.phase == Phase::Done {
            format!("a pool that does not exist satisfies only `--for done`, and not {goal}")
        } else {
            format!("{goal} is not reached yet")
        };
        rows.push(("goal", text));
    }
    rows
}

fn describe_green(green: &GreenProgress) -> String {
    match green.nodes {
        0 if green.autoscales => "no node yet, and it autoscales".to_owned(),
        0 if green.is_assumed => "no node yet, so it is taken to be a copy of blue".to_owned(),
        0 => "no node, and it does not autoscale".to_owned(),
        nodes => {
            let starting: usize = green.starting.values().map(Vec::len).sum();
            format!(
                "{} of {} ready and in sync",
                nodes - starting,
                pluralize(nodes, "node")
            )
        }
    }
}

fn describe_blue(blue: &BlueProgress) -> String {
    match blue.nodes {
        0 if blue.autoscales => "no node, but it can still autoscale".to_owned(),
        0 if blue.is_defined => "no node, and it does not autoscale".to_owned(),
        0 => "no node and no definition".to_owned(),
        nodes => {
            let pods = blue.pods.as_ref();
            let mut parts = vec![
                format!("{} of {} cordoned", blue.cordoned, pluralize(nodes, "node")),
                pods.map_or("its pods unknown".to_owned(), |pods| {
                    format!("{} left", pluralize(pods.len(), "pod"))
                }),
            ];
            if blue.attached_volumes > 0 {
                parts.push(format!(
                    "{} attached",
                    pluralize(blue.attached_volumes, "volume")
                ));
            }
            parts.join(", ")
        }
    }
}

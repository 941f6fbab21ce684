//! How long a new node waits for its keys, while nodes arrive at 20 a second.

use std::collections::HashMap;
use std::sync::mpsc;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use serde::Deserialize;
use testbed::{Client, NODES};

use crate::contender::{Contender, as_audited_user, turn_order};
use crate::fixture::{Fixture, NodeKeys, TEAM, TIMEOUT, new_node};
use crate::floor::Tuning;
use crate::report::Report;
use crate::samples::{Samples, format_figure};
use crate::settings::Settings;

const INTERVAL: Duration = Duration::from_millis(50);
/// The benchmark watches only nodes with this label, so that it adds little to the server's work.
const NEW_NODE_LABEL: &str = "example.com/new-node";

/// Registers nodes at a steady rate, and records when each one gets in sync.
pub struct Arrivals<'a> {
    client: &'a Client,
    started: Instant,
    created: HashMap<String, Instant>,
    in_sync: mpsc::Receiver<(String, Instant)>,
}

impl<'a> Arrivals<'a> {
    pub fn observe(client: &'a Client, team: &str) -> Self {
        // `Client::watch` has no selector parameter, but it puts the version in the URL unescaped.
        let query = format!(
            "{}&labelSelector={NEW_NODE_LABEL}",
            client.version_of(NODES)
        );
        let events = client.watch(NODES, &query);
        let team = team.to_owned();
        let (sender, in_sync) = mpsc::channel();
        thread::spawn(move || {
            for event in events.take_while(|event| event["type"] != "DELETED") {
                let now = Instant::now();
                let node = NodeKeys::deserialize(&event["object"]).unwrap();
                if node.is_in_sync(&team) {
                    let _ = sender.send((node.metadata.name, now));
                }
            }
        });
        Self {
            client,
            started: Instant::now(),
            created: HashMap::new(),
            in_sync,
        }
    }

    /// Waits until the next node is due, registers it and returns its name.
    pub fn add(&mut self) -> String {
        if self.created.is_empty() {
            self.started = Instant::now();
        }
        let name = format!("new-node-{}", self.created.len());
        let node = new_node(&name).label(NEW_NODE_LABEL, "true");
        let due = INTERVAL * self.created.len() as u32;
        sleep(due.saturating_sub(self.started.elapsed()));
        self.client.as_kubelet(&name).post(NODES, &node.0).ok();
        self.created.insert(name.clone(), Instant::now());
        name
    }

    /// Deletes the nodes once all are in sync. Returns how long each one waited, in milliseconds
    /// from the response to its registration.
    pub fn finish(mut self) -> Vec<f64> {
        let names: Vec<String> = self.created.keys().cloned().collect();
        let mut waits = Vec::new();
        while !self.created.is_empty() {
            let (name, synced) = self
                .in_sync
                .recv_timeout(TIMEOUT)
                .expect("each node gets in sync");
            if let Some(created) = self.created.remove(&name) {
                waits.push((synced - created).as_secs_f64() * 1000.0);
            }
        }
        for name in names {
            self.client.delete(&format!("{NODES}/{name}")).ok();
        }
        waits
    }
}

pub fn measure(fixture: &Fixture, settings: &Settings, report: &mut Report) {
    let ours = [
        Contender::Floor(Tuning::FOR_NEW_NODES),
        Contender::Run,
        Contender::Floor(Tuning::FOR_NEW_NODES.guarded()),
    ];
    let contenders = Contender::with_peers(&ours, settings);
    let mut waits = vec![Samples::default(); contenders.len()];
    let mut medians = waits.clone();
    for index in turn_order(contenders.len(), settings.repeats) {
        let contender = contenders[index];
        let is_peer = index >= ours.len();
        if is_peer && !waits[index].0.is_empty() {
            continue;
        }
        let _daemon = (contender != Contender::Kubectl).then(|| contender.start(&fixture.cluster));
        // The first nodes show that it is running, and open its connections.
        time_arrivals(fixture, contender, 2);
        let turn = Samples(time_arrivals(fixture, contender, settings.arrivals));
        eprintln!("new nodes, {}: {turn} ms", contender.name());
        medians[index].0.push(turn.median());
        waits[index].0.extend(turn.0);
    }
    let measure = "node created → in sync, p50, against the floor";
    report.paired_ratio(measure, [&medians[1], &medians[0]], "ms", 1.1);
    let measure = "p50 of the guarded floor, against the floor";
    report.reference_ratio(measure, [&medians[2], &medians[0]], "ms");
    // One turn has too few nodes for a p99 of its own.
    let tails = [&waits[1], &waits[0]].map(|waits| waits.percentile(99));
    report.ratio(
        "node created → in sync, p99, against the floor",
        tails,
        "ms",
        1.25,
    );
    let rows = contenders.iter().zip(&waits).map(|(contender, waits)| {
        let figures = [50, 99, 100].map(|percent| format_figure(waits.percentile(percent)));
        format!(
            "{} | {} | {}",
            contender.name(),
            waits.0.len(),
            figures.join(" | ")
        )
    });
    let columns = "contender | nodes | p50, ms | p99, ms | longest, ms";
    report.table(
        "From a new node to its keys, at 20 nodes a second",
        columns,
        rows,
    );
}

/// Registers `count` nodes and returns their waits in milliseconds. kubectl cannot watch, so it is
/// started for each node as soon as the node exists.
fn time_arrivals(fixture: &Fixture, contender: Contender, count: usize) -> Vec<f64> {
    let cluster = &fixture.cluster;
    let mut arrivals = Arrivals::observe(cluster.admin(), TEAM);
    thread::scope(|scope| {
        for _ in 0..count {
            let name = arrivals.add();
            if contender == Contender::Kubectl {
                let commands = contender.commands(cluster, &name).into_iter();
                let commands: Vec<_> = commands
                    .map(|(program, arguments)| {
                        as_audited_user(cluster, cluster.invoke(program).args(arguments))
                    })
                    .collect();
                scope.spawn(|| {
                    for command in commands {
                        command.run().exits(0);
                    }
                });
            }
        }
    });
    arrivals.finish()
}

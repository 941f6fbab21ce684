//! Measures a long-running `run` through a rollout with new nodes arriving, a relist, a restart
//! and heartbeats.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use testbed::{Daemon, Etcd, Request, eventually_within};

use crate::arrivals::Arrivals;
use crate::contender::{Contender, POOLKEEPER, as_audited_user};
use crate::fixture::{Fixture, POLICY_FILE, TEAM, TIMEOUT, is_write_to_existing_node, node_name};
use crate::floor::{self, Tuning};
use crate::report::Report;
use crate::samples::Samples;
use crate::settings::Settings;

const NEXT_TEAM: &str = "research";
const HEARTBEATS: usize = 3000;
const MAX_ROUNDS: usize = 5;
/// How long to wait for any unnecessary request to appear in the audit log.
const SETTLE_TIME: Duration = Duration::from_secs(1);

pub fn measure(fixture: &mut Fixture, settings: &Settings, report: &mut Report) {
    let mut rollout_seconds = Samples::default();
    let mut waits_ms = Samples::default();
    let mut peak_mib = Samples::default();
    let mut file_backed_mib = Samples::default();
    let mut heartbeat_cpu_ms = Samples::default();
    let mut released_cpu_ms = Samples::default();
    let mut receiver_cpu_ms = Samples::default();
    let mut writes_after_restart = 0;
    let mut requests_under_heartbeats = 0;
    for round in 0..settings.repeats.min(MAX_ROUNDS) {
        eprintln!("{} nodes, a rollout, a relist and a restart", fixture.size);
        fixture.reset(fixture.size);
        fixture.set_team(TEAM);
        let daemon = Contender::Run.start(&fixture.cluster);
        fixture.await_writes(fixture.size);
        rollout_seconds
            .0
            .push(measure_rollout(fixture, &mut waits_ms));
        relist(fixture);
        peak_mib.0.push(daemon.memory("VmHWM"));
        file_backed_mib.0.push(daemon.memory("RssFile"));
        daemon.stop();

        fixture.cluster.forget_requests();
        let daemon = Contender::Run.start(&fixture.cluster);
        let requests = await_list(fixture);
        writes_after_restart += requests
            .iter()
            .filter(|request| request.is_node_write())
            .count();

        let others = settings.released.as_ref();
        let others =
            others.map(|binary| [start_released(fixture, binary), start_receiver(fixture)]);
        // The release reports on the nodes at its next tick, and the receiver is still being sent them.
        thread::sleep(2 * SETTLE_TIME);
        let started = Instant::now();
        let watchers: Vec<&Daemon> = [&daemon]
            .into_iter()
            .chain(others.iter().flatten())
            .collect();
        let samples = [
            &mut heartbeat_cpu_ms,
            &mut released_cpu_ms,
            &mut receiver_cpu_ms,
        ];
        for (samples, ms) in samples
            .into_iter()
            .zip(cpu_ms_for_a_heartbeat(fixture, &watchers, round))
        {
            samples.0.push(ms);
        }
        let mut requests = fixture.cluster.take_requests();
        requests.retain(|request| request.user == "poolkeeper");
        // The watch is renewed every 45 to 60 s even when idle, so renewals are not counted.
        let watches = requests
            .iter()
            .filter(|request| request.verb == "watch")
            .count();
        let renewals = watches.min(1 + started.elapsed().as_secs() as usize / 45);
        requests_under_heartbeats += requests.len() - renewals;
    }
    let size = fixture.size;
    let measure = format!("a new node in a {size}-node rollout, p99, against the rollout's time");
    report.ratio(
        &measure,
        [waits_ms.percentile(99) / 1000.0, rollout_seconds.median()],
        "s",
        0.1,
    );
    report.memory(
        &format!("`run` at {size} nodes, with a relist"),
        peak_mib.max(),
        28.0,
    );
    if settings.released.is_some() {
        let measure = "own CPU for a heartbeat, against release 0.1.0";
        report.paired_ratio(measure, [&heartbeat_cpu_ms, &released_cpu_ms], "ms", 0.33);
        let measure = "own CPU to only receive a heartbeat, against release 0.1.0";
        report.reference_ratio(measure, [&receiver_cpu_ms, &released_cpu_ms], "ms");
    }
    report.count(
        "requests under heartbeats",
        &[requests_under_heartbeats],
        &[0],
    );
    report.count("node writes after a restart", &[writes_after_restart], &[0]);
    let rows = [
        format!("a rollout, from its first write to its last, s | {rollout_seconds}"),
        format!(
            "wait of the {} nodes that arrived during the rollouts, ms | {waits_ms}",
            waits_ms.0.len()
        ),
        format!("peak memory after converging, a rollout and a relist, MiB | {peak_mib}"),
        format!(
            "of that, the program's own pages, which the kernel can drop, MiB | {file_backed_mib}"
        ),
        format!("own CPU for a heartbeat, ms | {heartbeat_cpu_ms}"),
    ];
    report.table(&format!("`run` at {size} nodes"), "measure | figure", rows);
}

/// Starts a second daemon, which sees the same heartbeats. It runs as `admin`, who is not audited.
fn start_released(fixture: &Fixture, binary: &Path) -> Daemon {
    let run = fixture.cluster.invoke(binary);
    let daemon = run.args(["run", "-f", POLICY_FILE]).start();
    eventually_within(TIMEOUT, "the release has listed the nodes", || {
        daemon.stderr().contains("nodes listed")
    });
    daemon
}

/// Starts a client that discards the heartbeats unread. It runs as `admin` too.
fn start_receiver(fixture: &Fixture) -> Daemon {
    let cluster = &fixture.cluster;
    let (program, arguments) = Contender::Floor(Tuning::ONLY_RECEIVING)
        .commands(cluster, "")
        .remove(0);
    let receiver =
        floor::with_token(cluster.invoke(program).args(arguments), cluster, "admin").start();
    eventually_within(TIMEOUT, "the receiver is watching", || {
        receiver.stderr().contains(floor::WATCH_OPENED)
    });
    receiver
}

/// Sends heartbeats, and returns what each one has cost each of the watchers.
fn cpu_ms_for_a_heartbeat(fixture: &Fixture, watchers: &[&Daemon], round: usize) -> Vec<f64> {
    let before: Vec<Duration> = watchers.iter().map(|watcher| watcher.cpu()).collect();
    let heartbeats = HEARTBEATS.min(fixture.size);
    for index in 0..heartbeats {
        fixture.cluster.heartbeat(&node_name(index), round);
    }
    thread::sleep(SETTLE_TIME);
    let used = watchers
        .iter()
        .zip(before)
        .map(|(watcher, before)| watcher.cpu() - before);
    used.map(|cpu| cpu.as_secs_f64() * 1000.0 / heartbeats as f64)
        .collect()
}

/// Measures the peak memory of `run --node`.
pub fn measure_agent(fixture: &Fixture, settings: &Settings, report: &mut Report) {
    let peak_mib: Samples = (0..settings.repeats.min(MAX_ROUNDS))
        .map(|round| agent_peak_mib(fixture, Path::new(POOLKEEPER), round))
        .collect();
    report.memory(
        &format!("`run --node` among {} nodes", fixture.size),
        peak_mib.max(),
        16.0,
    );
}

/// The peak memory of an agent that syncs its node and then sees 50 heartbeats. Each call needs a
/// different `round`, so that its heartbeats change the node.
pub fn agent_peak_mib(fixture: &Fixture, binary: &Path, round: usize) -> f64 {
    let cluster = &fixture.cluster;
    let name = node_name(0);
    fixture.reset(1);
    let run = cluster
        .invoke(binary)
        .args(["run", "-f", POLICY_FILE, "--node", &name]);
    let agent = as_audited_user(cluster, run).start();
    fixture.await_writes(1);
    for beat in 0..50 {
        cluster.heartbeat(&name, 1000 * (round + 1) + beat);
    }
    thread::sleep(SETTLE_TIME);
    agent.memory("VmHWM")
}

/// Changes the policy, and returns the seconds from the first write to the last.
fn measure_rollout(fixture: &Fixture, waits_ms: &mut Samples) -> f64 {
    let mut arrivals = Arrivals::observe(fixture.cluster.admin(), NEXT_TEAM);
    fixture.set_team(NEXT_TEAM);
    let written = fixture
        .await_writes(1)
        .into_iter()
        .filter(is_write_to_existing_node)
        .count();
    let started = Instant::now();
    let is_finished = AtomicBool::new(false);
    let time = thread::scope(|scope| {
        scope.spawn(|| {
            arrivals.add();
            while !is_finished.load(Ordering::Relaxed) && started.elapsed() < TIMEOUT {
                arrivals.add();
            }
        });
        fixture.await_writes(fixture.size - written);
        is_finished.store(true, Ordering::Relaxed);
        started.elapsed()
    });
    waits_ms.0.extend(arrivals.finish());
    fixture.assert_in_sync(NEXT_TEAM);
    time.as_secs_f64()
}

/// Forces the daemon to list all nodes again, by restarting the API server at a newer revision.
fn relist(fixture: &mut Fixture) {
    fixture.cluster.stop_api_server();
    fixture.cluster.forget_requests();
    Etcd::of(&fixture.cluster).advance();
    fixture.cluster.start_api_server();
    await_list(fixture);
}

/// Waits until the daemon has listed the nodes, which the watch that follows the list shows.
/// Returns the requests up to `SETTLE_TIME` later. The audit log is used rather than `/readyz`,
/// because that does not show a relist, and serving it would add to the measured memory.
fn await_list(fixture: &Fixture) -> Vec<Request> {
    let mut requests = Vec::new();
    eventually_within(TIMEOUT, "the daemon has listed the nodes", || {
        requests.extend(fixture.cluster.take_requests());
        requests
            .iter()
            .filter(|request| request.user == "poolkeeper" && request.resource == "nodes")
            .skip_while(|request| request.verb != "list")
            .any(|request| request.verb == "watch")
    });
    thread::sleep(SETTLE_TIME);
    requests.extend(fixture.cluster.take_requests());
    requests
}

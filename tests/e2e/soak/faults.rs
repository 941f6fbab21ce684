//! The kinds of fault. Each function returns only after its fault has taken effect, so the reported
//! counts are of faults that really happened.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use testbed::{Action, Call, Etcd, POOL_LABEL, eventually};

use super::fixture::Soak;
use super::keys::{Kind, PAUSE_ANNOTATION};
use super::policies::{CANARY_NODES, EVICTING_TAINT, NEEDED_POOL, POOLS, SHARED_LABELS};
use super::{pods, server_faults};
use crate::harness::{Harness, policy};

#[derive(Clone, Copy)]
pub struct Fault {
    pub name: &'static str,
    pub inject: fn(&mut Soak),
}

const fn fault(name: &'static str, inject: fn(&mut Soak)) -> Fault {
    Fault { name, inject }
}

pub const KILL: Fault = fault("SIGKILL with a write in flight", kill);

/// The faults that the daemon process survives.
pub const SURVIVABLE: [Fault; 25] = [
    fault("SIGSTOP until the standby leads", suspend),
    fault("API server restarted", server_faults::restart_api_server),
    fault("etcd restored", server_faults::restore_etcd),
    fault("throttled to three seats", server_faults::throttle),
    fault("webhook denies writes", server_faults::deny_writes),
    fault("webhook closes connections", server_faults::break_webhook),
    fault("webhook hangs", server_faults::hang_writes),
    fault("webhook drops a taint", server_faults::drop_taint),
    fault("etcd compacted", compact_etcd),
    fault("connections cut", cut_connections),
    fault("connections stalled", stall_connections),
    fault("requests dropped", |soak| {
        fail_requests(soak, Action::Drop, |_| true)
    }),
    fault("requests stalled", |soak| {
        fail_requests(soak, Action::Stall, |_| true)
    }),
    fault("responses truncated", |soak| {
        fail_requests(soak, Action::CutReply, |_| true)
    }),
    fault("responses to writes lost", |soak| {
        fail_requests(soak, Action::SwallowReply, is_write)
    }),
    fault("429 responses", |soak| {
        fail_requests(soak, Action::Respond(429), |_| true)
    }),
    fault("500 responses", |soak| {
        fail_requests(soak, Action::Respond(500), |_| true)
    }),
    // Random edits would rarely hit these races, which test the guarded write.
    fault("write overtaken by a taint", |soak| {
        race(
            soak,
            set(Kind::Taint, "others.example/late:NoSchedule", "yes"),
        );
    }),
    fault("write overtaken by a label", |soak| {
        race(soak, set(Kind::Label, SHARED_LABELS[0], "late"));
    }),
    fault("write overtaken by a change of pool", |soak| {
        race(soak, set(Kind::Label, POOL_LABEL, POOLS[1]));
    }),
    fault("write overtaken by a pause", |soak| {
        let name = race(soak, set(Kind::Annotation, PAUSE_ANNOTATION, "true"));
        soak.workload
            .set(&name, Kind::Annotation, PAUSE_ANNOTATION, None);
    }),
    fault("write overtaken by another poolkeeper", |soak| {
        race(soak, apply_other_policy);
    }),
    fault("write overtaken by a pod", bind_pod_during_write),
    fault("write overtaken by a deletion", |soak| {
        race(soak, |soak, name| soak.workload.delete(name));
    }),
    fault("write overtaken by a new node of that name", |soak| {
        race(soak, |soak, name| {
            soak.workload.delete(name);
            soak.workload.register(name, POOLS[0]);
        });
    }),
];

/// Edits that must not reach every node. Half of the time they are still there for the next fault.
pub const PARTIAL_EDITS: [Fault; 2] = [
    fault("harmful edit held by the guard", |soak| {
        let workload = &mut soak.workload;
        workload.policies.make_harmful_edit(&mut workload.rng);
        workload.register(&workload.unused_name_with_startup_taint(), NEEDED_POOL);
        workload.policies.await_reason("Blocked");
    }),
    fault("canary stopped at its limit", |soak| {
        let workload = &mut soak.workload;
        workload.policies.start_canary(&mut workload.rng);
        workload.policies.await_reason("AtLimit");
        let updated = workload.policies.count_updated_nodes();
        assert!(updated <= CANARY_NODES, "{updated} nodes have the canary");
    }),
];

/// Kills the leader. Its last writes arrive late, after the nodes have changed again.
fn kill(soak: &mut Soak) {
    let leader = soak.replicas.await_leader();
    soak.proxy.set_rule(|call| {
        if is_write(call) {
            Action::Hold
        } else {
            Action::Pass
        }
    });
    soak.workload.change_policy();
    trigger_fault(soak);
    let daemon = &mut soak.replicas.all[leader].daemon;
    daemon.signal("KILL");
    daemon.wait();
    soak.workload.churn();
    soak.replicas.hand_over_from(leader);
    soak.replicas.replace(leader, &soak.cluster, &soak.proxy);
    soak.proxy.clear_rule();
}

/// The suspended leader wakes up with an old view, and at first believes that it still leads.
fn suspend(soak: &mut Soak) {
    let leader = soak.replicas.await_leader();
    soak.workload.change_policy();
    soak.workload.churn();
    soak.replicas.all[leader].daemon.signal("STOP");
    // This outlasts the timeout of every request that is in flight.
    let wake_at = Instant::now() + Duration::from_secs(3);
    soak.replicas.hand_over_from(leader);
    soak.workload.churn();
    sleep(wake_at.saturating_duration_since(Instant::now()));
    soak.replicas.all[leader].daemon.signal("CONT");
}

/// The API server's cache would hide a compaction for over a minute, so the proxy itself sends
/// the resulting 410. The daemon must then relist to find the changes that it missed.
fn compact_etcd(soak: &mut Soak) {
    soak.proxy.set_rule(|call| {
        if call.is_watch() {
            Action::Respond(410)
        } else {
            Action::Pass
        }
    });
    soak.proxy.cut_connections();
    soak.workload.churn();
    let version = soak.workload.heartbeat();
    soak.watcher.await_caught_up(version);
    Etcd::of(&soak.cluster).compact(version);
    trigger_fault(soak);
    soak.proxy.clear_rule();
}

fn cut_connections(soak: &mut Soak) {
    soak.workload.change_policy();
    soak.workload.churn();
    eventually("there is a connection to cut", || {
        soak.proxy.cut_connections() > 0
    });
    soak.workload.churn();
}

fn stall_connections(soak: &mut Soak) {
    eventually("there is a connection to stall", || {
        soak.proxy.stall_connections() > 0
    });
    soak.workload.churn();
}

/// Applies `action` to two out of every three requests for which `applies` is true.
fn fail_requests(soak: &mut Soak, action: Action, applies: fn(&Call) -> bool) {
    let count = AtomicUsize::new(0);
    soak.proxy.set_rule(move |call| {
        if applies(call) && count.fetch_add(1, Ordering::Relaxed) % 3 < 2 {
            action
        } else {
            Action::Pass
        }
    });
    soak.workload.churn();
    trigger_fault(soak);
    soak.proxy.clear_rule();
}

/// Gives the daemon a write to make, and waits until the proxy has injected a fault.
fn trigger_fault(soak: &mut Soak) {
    soak.workload
        .register(&soak.workload.unused_name(), POOLS[0]);
    eventually("the fault is injected", || soak.proxy.fault_count() > 0);
}

/// Holds the first write to a new node until `concurrent_change` has changed the node. Returns the
/// node's name.
fn race(soak: &mut Soak, concurrent_change: impl Fn(&mut Soak, &str)) -> String {
    soak.workload.churn();
    let name = soak.workload.unused_name();
    let held = name.clone();
    let is_held = move |call: &Call| call.written_node() == Some(&held);
    soak.proxy.set_rule(move |call| {
        if is_held(call) {
            Action::Hold
        } else {
            Action::Pass
        }
    });
    trigger_fault(soak);
    concurrent_change(soak, &name);
    soak.proxy.clear_rule();
    name
}

/// Binds a pod while a `NoExecute` taint is on its way to the node. Nothing can prevent that
/// eviction, so it has to be reported.
fn bind_pod_during_write(soak: &mut Soak) {
    soak.replicas.await_leader();
    let workload = &mut soak.workload;
    workload
        .policies
        .add_evicting_taint(POOLS[0], &mut workload.rng);
    let name = workload.unused_name_with_startup_taint();
    let held = name.clone();
    soak.proxy.set_rule(move |call| {
        let sets_taint = String::from_utf8_lossy(&call.body).contains(EVICTING_TAINT);
        if sets_taint && call.written_node() == Some(&held) {
            Action::Hold
        } else {
            Action::Pass
        }
    });
    workload.register(&name, POOLS[0]);
    eventually("the taint is on its way", || soak.proxy.fault_count() > 0);
    pods::bind(soak.cluster.admin(), &name);
    soak.proxy.clear_rule();
    eventually("the evicted pod is reported", || {
        workload.policies.reports_eviction(POOLS[0], &name)
    });
    pods::delete(soak.cluster.admin(), &name);
}

fn set(kind: Kind, key: &str, value: &str) -> impl Fn(&mut Soak, &str) {
    move |soak, name| soak.workload.set(name, kind, key, Some(value))
}

/// Runs a second poolkeeper with another policy. Among the held write's preconditions, this changes
/// only the record. The daemon prunes the extra key later.
fn apply_other_policy(soak: &mut Soak, name: &str) {
    let selector = format!("selector: {{matchLabels: {{kubernetes.io/hostname: {name}}}}}");
    let spec = selector + ", labels: {ours.example/visitor: '{{ pool }}.visitor'}";
    soak.cluster
        .poolkeeper("apply -f -")
        .stdin(policy("visitor", &spec))
        .run()
        .exits(0);
}

fn is_write(call: &Call) -> bool {
    call.written_node().is_some()
}

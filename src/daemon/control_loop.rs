//! The controller's connection to the world: it feeds the controller its inputs and runs its effects.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, interval};
use tracing::{info, warn};

use super::advice::AdviceHandle;
use super::assessor;
use super::controller::{Config, Controller, Effect, Input};
use super::health::Health;
use super::options::Options;
use super::reporter::Reporter;
use super::source::PolicySource;
use crate::cloud::ObservedPools;
use crate::cluster::crd::InstalledCrd;
use crate::cluster::watch::{Relist, Scope, Watch, WatchEvent};
use crate::cluster::{ApiClient, nodes, pods, policies};
use crate::model::node::Node;
use crate::model::pod::Pod;
use crate::reconcile::{request, sleep_until};

const TICK_INTERVAL: Duration = Duration::from_secs(1);

pub struct ControlLoop<'a> {
    pub api: &'a ApiClient,
    pub options: &'a Options,
    pub policies: PolicySource,
    /// `None` for an agent.
    pub advice: Option<AdviceHandle>,
    pub crd_is_stale: watch::Receiver<bool>,
    pub is_leader: watch::Receiver<bool>,
    pub stopping: watch::Receiver<bool>,
    pub health: Arc<Health>,
    pub reporter: Reporter,
}

/// The work that effects have started.
#[derive(Default)]
struct Running<'a> {
    requests: FuturesUnordered<LocalBoxFuture<'a, Input>>,
    pod_watch: Option<Watch<Pod>>,
    node_relist: Relist,
}

impl<'a> ControlLoop<'a> {
    pub async fn run(mut self) {
        let options = self.options;
        let mut controller = Controller::new(config(options));
        let collection = nodes::watched(options.node.as_deref());
        let mut node_watch = Watch::start(
            self.api.clone(),
            collection,
            Scope::ListAndChanges,
            options.watch_timeout,
        );
        let mut watch_log = WatchLog::default();
        let mut running = Running {
            node_relist: node_watch.relist.clone(),
            ..Running::default()
        };
        let mut ticks = interval(TICK_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.policies.policies.mark_changed();
        self.is_leader.mark_changed();
        let mut stopping = self.stopping.clone();
        let mut is_stopping = false;
        let mut ticks_since_report = usize::MAX;

        while !controller.has_stopped() {
            let input = tokio::select! {
                _ = stopping.wait_for(|stopping| *stopping), if !is_stopping => {
                    is_stopping = true;
                    Input::Stop
                }
                Some(event) = node_watch.events.recv() => {
                    watch_log.node_event(&event);
                    Input::Nodes(event)
                }
                Some(event) = next_event(&mut running.pod_watch) => {
                    watch_log.pod_event(&event);
                    Input::Pods(event)
                }
                Some(input) = running.requests.next() => input,
                (active, is_current) = self.policies.changed() => Input::Policies { active, is_current },
                Ok(()) = self.is_leader.changed() => Input::Leadership(*self.is_leader.borrow_and_update()),
                Ok(()) = self.crd_is_stale.changed() => Input::CrdIsStale(*self.crd_is_stale.borrow_and_update()),
                () = sleep_until(controller.next_wakeup(Instant::now())) => Input::Wakeup,
                _ = ticks.tick() => {
                    self.health.heartbeat();
                    self.reporter.set_connected(controller.is_current());
                    ticks_since_report = ticks_since_report.saturating_add(1);
                    if ticks_since_report >= controller.seconds_between_reports()
                        && self.report(&mut controller)
                    {
                        ticks_since_report = 0;
                    }
                    continue;
                }
            };
            for effect in controller.handle(input, Instant::now()) {
                self.run_effect(effect, &mut running);
            }
            if controller.is_fully_planned() {
                self.health.set_ready();
            }
        }
        // The last writes may have found something that no later process can, such as an evicted pod.
        self.report(&mut controller);
    }

    fn run_effect(&self, effect: Effect, running: &mut Running<'a>) {
        let api = self.api;
        match effect {
            Effect::Send(name, request) => running.requests.push(Box::pin(async move {
                let response = request::send(api, &name, request).await;
                Input::Response(name, response)
            })),
            Effect::ListPolicyVersions => running.requests.push(Box::pin(async move {
                let versions = policies::list_versions(api).await.inspect_err(|error| {
                    warn!("cannot confirm that the policies are current; retrying: {error}");
                });
                Input::PolicyVersions(versions.ok())
            })),
            Effect::CheckCrd(ticket) => running.requests.push(Box::pin(async move {
                let obstacle = InstalledCrd::reason_not_to_prune(api).await;
                if let Some(reason) = &obstacle {
                    warn!("nothing is pruned because {reason}");
                }
                Input::CrdChecked {
                    ticket,
                    allows_pruning: obstacle.is_none(),
                }
            })),
            Effect::Assess(assessment) => running.requests.push(Box::pin(assessor::assess(
                api.clone(),
                self.advice.as_ref().map(|advice| advice.catalog.clone()),
                assessment,
            ))),
            Effect::RelistPolicies => {
                info!("the policy watch may be behind; listing the policies again");
                self.policies.relist.request();
            }
            Effect::RelistNodes => {
                warn!("a node's resourceVersion has gone backwards; listing the nodes again");
                running.node_relist.request();
            }
            Effect::WatchPods(is_on) => {
                running.pod_watch = is_on.then(|| {
                    let collection = pods::collection(self.options.node.as_deref());
                    Watch::start(
                        api.clone(),
                        collection,
                        Scope::ChangesOnly,
                        self.options.watch_timeout,
                    )
                });
            }
            Effect::Report(occurrence) => self.reporter.occurrence(occurrence),
        }
    }

    /// Returns whether there was anything to report.
    fn report(&mut self, controller: &mut Controller) -> bool {
        if !controller.needs_report() && !self.reporter.is_due() {
            return false;
        }
        let Some((summary, policies)) = controller.summarize(Instant::now()) else {
            return false;
        };
        self.reporter
            .report(summary, &policies, controller.is_leader());
        if let Some(advice) = &self.advice {
            let pool_keys = &self.options.conventions.pool_keys;
            advice.observe(ObservedPools::of(&controller.cached_nodes(), pool_keys));
        }
        true
    }
}

fn config(options: &Options) -> Config {
    Config {
        conventions: options.conventions.clone(),
        node: options.node.clone(),
        observe: options.observe,
        guard: options.guard,
        concurrency: options.concurrency,
        prune_after: options.prune_after,
        policies_come_from_cluster: options.policy_files.is_empty(),
        seed: fastrand::u64(..),
    }
}

async fn next_event(watch: &mut Option<Watch<Pod>>) -> Option<WatchEvent<Pod>> {
    watch.as_mut()?.events.recv().await
}

/// Logs the state of the watches.
#[derive(Default)]
struct WatchLog {
    listed_nodes: usize,
    node_watch_failed: bool,
    pod_watch_failed: bool,
}

impl WatchLog {
    fn node_event(&mut self, event: &WatchEvent<Node>) {
        match event {
            WatchEvent::ListStarted => self.listed_nodes = 0,
            WatchEvent::Listed(_) => self.listed_nodes += 1,
            WatchEvent::ListFinished => info!(nodes = self.listed_nodes, "nodes listed"),
            WatchEvent::Connected if self.node_watch_failed => {
                self.node_watch_failed = false;
                info!("watching nodes again");
            }
            WatchEvent::Disconnected(error) => {
                self.node_watch_failed = true;
                warn!("node watch failed; retrying: {error}");
            }
            _ => {}
        }
    }

    fn pod_event(&mut self, event: &WatchEvent<Pod>) {
        match event {
            WatchEvent::Connected => self.pod_watch_failed = false,
            WatchEvent::Disconnected(error) if !self.pod_watch_failed => {
                self.pod_watch_failed = true;
                info!("cannot watch pods, so nodes with a held taint are polled instead: {error}");
            }
            _ => {}
        }
    }
}

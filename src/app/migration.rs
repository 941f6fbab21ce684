//! `poolkeeper migration`: where a blue/green replacement stands, what is in the way, and what to
//! run next.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tracing::warn;

use super::definitions::{self, KarpenterPools};
use super::error::Error;
use super::snapshot::ClusterSnapshot;
use super::target::Target;
use crate::analysis::at_risk::PoolTemplates;
use crate::analysis::migration::{self, Inputs, NodeStatuses, Objects, Progress};
use crate::cloud::{self, Definition, MigratingPool, MigrationCommands};
use crate::input::Source;
use crate::model::change::Change;
use crate::model::key::Key;
use crate::model::message::quoted;
use crate::model::migration::{Phase, PoolSize};
use crate::model::name::{NodeName, PoolName};
use crate::model::report::Report;
use crate::model::rule::Severity;
use crate::model::suggest::{did_you_mean, nearest_name};
use crate::{cluster, input};

const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(5);
/// Each reading lists every pod, so the delay after it is at least this many times its length.
const DELAY_PER_READING: u32 = 3;

pub struct Options {
    pub blue: PoolName,
    pub green: Option<PoolName>,
    pub goal: Phase,
    /// How long to wait for the goal.
    pub wait: Option<Duration>,
    /// The dumps to read if the target has a dump of nodes.
    pub workloads: Vec<PathBuf>,
}

pub struct Migration {
    pub blue: PoolName,
    pub green: Option<PoolName>,
    pub goal: Phase,
    pub progress: Progress,
    pub report: Report,
    pub next: Vec<String>,
    pub way_back: Vec<String>,
    /// For blue or green, if it does not exist: a pool whose name it may be a typo for.
    pub similar_pools: BTreeMap<PoolName, PoolName>,
}

impl Migration {
    /// A mistyped blue is `done`, so that phase satisfies no other goal.
    pub fn has_reached_goal(&self) -> bool {
        match self.progress.phase {
            Phase::Done => self.goal == Phase::Done,
            phase => phase >= self.goal,
        }
    }
}

/// Reads until `passes` accepts the result or the wait is over, and returns the last result.
/// `on_waiting` gets each earlier one.
pub async fn migration(
    target: &Target,
    options: &Options,
    passes: impl Fn(&Migration) -> bool,
    on_waiting: impl Fn(&Migration),
) -> Result<Migration, Error> {
    check_usage(target, options)?;
    let deadline = Instant::now() + options.wait.unwrap_or_default();
    let mut delay = FIRST_DELAY;
    let mut is_first = true;
    loop {
        let started = Instant::now();
        let reading = Reading::new(target, options).await;
        let is_last = Instant::now() >= deadline;
        match reading {
            Ok(reading) => {
                let migration = reading.assess(options)?;
                if is_last || passes(&migration) {
                    return Ok(migration);
                }
                on_waiting(&migration);
            }
            Err(error) if is_first || is_last => return Err(error),
            // A cloud may restart the control plane while it adds a pool.
            Err(Error(errors)) => {
                for error in errors {
                    warn!("reading failed; retrying: {}", error.one_line());
                }
            }
        }
        is_first = false;
        let next = Instant::now() + delay.max(started.elapsed() * DELAY_PER_READING);
        sleep_until(next.min(deadline)).await;
        delay = MAX_DELAY.min(delay * 3 / 2);
    }
}

fn check_usage(target: &Target, options: &Options) -> Result<(), Error> {
    if options.green.as_ref() == Some(&options.blue) {
        return Err(Error::new(
            format!("pool {} cannot replace itself", quoted(&options.blue)),
            "name the old pool first, and the new one after --to",
        ));
    }
    if target.node_dump.is_some() && options.workloads.is_empty() {
        return Err(Error::new(
            "with --nodes the cluster is not read, so there are no pods to check",
            format!(
                "pass them with --workloads; {}",
                input::migration::HOW_TO_DUMP
            ),
        ));
    }
    let mut files = target.policy_files.iter().chain(&target.definitions.files);
    if options.wait.is_some() && files.any(|path| Source::is_pipe(path)) {
        return Err(Error::new(
            "--wait reads its inputs again and again, and standard input or a pipe can be read only once",
            "put that input in a file",
        ));
    }
    target.check_stdin(&options.workloads)
}

/// One look at the cluster and the definitions.
struct Reading<'a> {
    snapshot: ClusterSnapshot<'a>,
    statuses: NodeStatuses,
    definitions: Vec<Definition>,
    templates: PoolTemplates,
    sizes: BTreeMap<PoolName, PoolSize>,
    drift: BTreeMap<NodeName, Vec<Change>>,
    objects: Objects,
}

impl<'a> Reading<'a> {
    async fn new(target: &'a Target, options: &Options) -> Result<Self, Error> {
        let (mut snapshot, statuses) = ClusterSnapshot::read_with_statuses(target).await?;
        let objects = match snapshot.api {
            Some(api) => cluster::migration::read(api).await?,
            None => input::migration::read(&options.workloads).map_err(Error)?,
        };
        let definitions = definitions::read(&snapshot, KarpenterPools::List).await?;
        let templates = definitions::templates(&snapshot, &definitions);
        snapshot.decide(&templates, None).await;

        let pool_keys = &target.conventions.pool_keys;
        let mut drift = BTreeMap::new();
        for node in &snapshot.nodes {
            if pool_keys
                .pool_of_node(node)
                .is_some_and(|pool| Some(pool.name) == options.green)
            {
                let plan = snapshot.plan(node).await;
                drift.insert(node.name.clone(), plan.outstanding().cloned().collect());
            }
        }
        Ok(Self {
            sizes: cloud::pool_sizes(&definitions, pool_keys),
            snapshot,
            statuses,
            definitions,
            templates,
            drift,
            objects,
        })
    }

    fn assess(&self, options: &Options) -> Result<Migration, Error> {
        let target = self.snapshot.target;
        let known_pools = self.known_pools();
        // Karpenter's NodePools are definitions too, which need no flag.
        let has_definitions = !target.definitions.is_empty()
            || options
                .green
                .as_ref()
                .is_some_and(|green| self.sizes.contains_key(green));
        if !has_definitions && !known_pools.contains(&options.blue) {
            return Err(unknown_blue(options, &known_pools));
        }
        self.check_blue_has_its_nodes(&options.blue)?;
        let assessment = migration::assess(&Inputs {
            blue: &options.blue,
            green: options.green.as_ref(),
            planner: &self.snapshot.planner,
            nodes: &self.snapshot.nodes,
            statuses: &self.statuses,
            drift: &self.drift,
            templates: &self.templates,
            sizes: &self.sizes,
            objects: &self.objects,
        });
        let commands = MigrationCommands {
            tools: &target.tools(),
            definitions: &self.definitions,
            pool_keys: &target.conventions.pool_keys,
            blue: self.migrating_pool(&options.blue),
            green: options
                .green
                .as_ref()
                .map(|green| self.migrating_pool(green)),
            deletes_empty_dir: assessment.names_empty_dirs,
        };
        let phase = assessment.progress.phase;
        let mut findings = assessment.findings.iter();
        let next = if findings.any(|finding| finding.severity == Severity::Error) {
            commands.check_again(options.goal)
        } else {
            commands.next(phase)
        };
        let mut report = Report::from_findings(assessment.findings);
        target.add_connection_flags(&mut report.findings);
        report.summary.nodes = self.snapshot.nodes.len();
        report.summary.drifted = self
            .drift
            .values()
            .filter(|changes| !changes.is_empty())
            .count();
        Ok(Migration {
            blue: options.blue.clone(),
            green: options.green.clone(),
            goal: options.goal,
            progress: assessment.progress,
            report,
            next,
            way_back: commands.way_back(phase),
            similar_pools: similar_pools(options, &known_pools),
        })
    }

    /// Otherwise blue could look empty while its definition still has nodes with pods.
    fn check_blue_has_its_nodes(&self, blue: &PoolName) -> Result<(), Error> {
        let pool_keys = &self.snapshot.target.conventions.pool_keys;
        let nodes = &self.snapshot.nodes;
        let Some(node) = cloud::node_outside_pool(blue, &self.definitions, nodes, pool_keys) else {
            return Ok(());
        };
        Err(Error::new(
            format!(
                "node {} would be deleted with pool {}, but its keys put it in another pool",
                quoted(&node.name),
                quoted(blue)
            ),
            "leave out --pool-label and --pool-annotation, so that nodes are in their provider's pools",
        ))
    }

    /// The pools that have a node or a definition.
    fn known_pools(&self) -> BTreeSet<PoolName> {
        let pool_keys = &self.snapshot.target.conventions.pool_keys;
        let of_nodes = self
            .snapshot
            .nodes
            .iter()
            .filter_map(|node| pool_keys.pool_of_node(node));
        of_nodes
            .map(|pool| pool.name)
            .chain(self.sizes.keys().cloned())
            .collect()
    }

    fn migrating_pool(&self, name: &PoolName) -> MigratingPool {
        let pool_keys = &self.snapshot.target.conventions.pool_keys;
        let mut keys = BTreeSet::new();
        let mut nodes = Vec::new();
        for node in &self.snapshot.nodes {
            if let Some(pool) = pool_keys
                .pool_of_node(node)
                .filter(|pool| pool.name == *name)
            {
                keys.insert(pool.key);
                nodes.push(node.name.clone());
            }
        }
        // A selector stands for the pool only if it matches all of its nodes and no others.
        let selects_pool = |label: &str| {
            let all = self.snapshot.nodes.iter();
            all.filter(|node| node.labels.get(label) == Some(name.as_text()))
                .count()
                == nodes.len()
        };
        let label = match keys.first() {
            Some(Key::Label(label)) if keys.len() == 1 && selects_pool(label) => {
                Some(label.clone())
            }
            _ => None,
        };
        MigratingPool {
            name: name.clone(),
            label,
            nodes,
        }
    }
}

/// The pools other than blue and green, which often have similar names on purpose.
fn other_pools<'a>(
    options: &Options,
    known: &'a BTreeSet<PoolName>,
) -> impl Iterator<Item = &'a str> {
    let others = known
        .iter()
        .filter(|pool| **pool != options.blue && Some(*pool) != options.green.as_ref());
    others.map(|pool| &**pool)
}

fn similar_pools(options: &Options, known: &BTreeSet<PoolName>) -> BTreeMap<PoolName, PoolName> {
    let named = [&options.blue].into_iter().chain(&options.green);
    let similar = named
        .filter(|pool| !known.contains(*pool))
        .filter_map(|pool| {
            Some((
                pool.clone(),
                PoolName::new(did_you_mean(pool, other_pools(options, known))?),
            ))
        });
    similar.collect()
}

fn unknown_blue(options: &Options, known: &BTreeSet<PoolName>) -> Error {
    let mut message = format!("no node is in pool {}", quoted(&options.blue));
    if let Some(nearest) = nearest_name(&options.blue, other_pools(options, known)) {
        message += &format!("; the nearest is {}", quoted(nearest));
    }
    Error::new(
        message,
        "if the name is right, only the pool's definition shows whether it can still add nodes: pass \
         `--gke projects/P/locations/L/clusters/C`, `--eks CLUSTER_ARN`, `--aks RESOURCE_ID` or `--definitions FILE`",
    )
}

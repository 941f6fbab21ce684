//! Measures how long each contender takes to sync a cluster in which every node has drifted.

use std::collections::BTreeSet;
use std::time::Instant;

use testbed::POOL_LABEL;

use crate::chart::Panel;
use crate::contender::{Contender, as_audited_user, turn_order};
use crate::cost::{Cost, under_time};
use crate::fixture::{Fixture, POOL, TEAM};
use crate::floor::{GUARDED, PATCH_TYPES, Tuning, WATCHING};
use crate::report::Report;
use crate::samples::{Samples, format_figure};
use crate::settings::Settings;

const CONCURRENCIES: [usize; 4] = [4, 8, 16, 32];
/// The concurrency at which the floor's patch types are compared.
const INITIAL_CONCURRENCY: usize = 16;

/// One run of one contender.
struct Turn {
    cost: Cost,
    writes: usize,
    /// Reads of a single node.
    gets: usize,
}

/// All the turns of one contender at one cluster size.
struct Measurements {
    contender: Contender,
    size: usize,
    turns: Vec<Turn>,
}

impl Measurements {
    fn samples(&self, value: fn(&Turn) -> f64) -> Samples {
        self.turns.iter().map(value).collect()
    }

    fn seconds(&self) -> Samples {
        self.samples(|turn| turn.cost.seconds)
    }

    fn cpu(&self) -> Samples {
        self.samples(|turn| turn.cost.cpu_seconds)
    }

    fn peak(&self) -> Samples {
        self.samples(|turn| turn.cost.peak_mib)
    }

    fn table_row(&self) -> String {
        let cells = [
            self.size.to_string(),
            self.contender.name().to_owned(),
            self.seconds().to_string(),
            self.cpu().to_string(),
            self.peak().to_string(),
            self.samples(|turn| turn.writes as f64).to_string(),
        ];
        cells.join(" | ")
    }
}

#[derive(Default)]
pub struct Results {
    /// Each tuning of the floor that was tried, the best first.
    floors: Vec<Measurements>,
    /// For each size, the floor, `apply`, `run`, the floor's two variants and the peers, in that order.
    sizes: Vec<Vec<Measurements>>,
}

impl Results {
    /// Measures every contender at the cluster's current size. The floor is tuned at the first size
    /// and then measured again, so that a lucky run during tuning does not become its result.
    pub fn measure(&mut self, fixture: &Fixture, settings: &Settings) {
        let is_small = self.floors.is_empty();
        if is_small {
            self.tune_floor(fixture, settings.repeats);
        }
        let (_, concurrency) = tuning(&self.floors[0]);
        let [guarded, watching] =
            [GUARDED, WATCHING].map(|variant| floor_with(variant, concurrency));
        let ours = [
            self.floors[0].contender,
            Contender::Apply,
            Contender::Run,
            guarded,
            watching,
        ];
        let repeats = if is_small {
            settings.short_repeats()
        } else {
            settings.repeats
        };
        let mut measured = run_turns(fixture, &ours, repeats);
        // The peers are several times slower, so one turn is enough to tell.
        measured.extend(run_turns(fixture, &Contender::with_peers(&[], settings), 1));
        self.sizes.push(measured);
    }

    /// Finds the fastest patch type, and then the fastest concurrency for that type.
    fn tune_floor(&mut self, fixture: &Fixture, repeats: usize) {
        let by_patch_type = PATCH_TYPES.map(|patch| floor_with(patch, INITIAL_CONCURRENCY));
        self.rank_floors(run_turns(fixture, &by_patch_type, repeats));
        let (best_patch, _) = tuning(&self.floors[0]);
        let by_concurrency: Vec<_> = CONCURRENCIES
            .into_iter()
            .filter(|concurrency| *concurrency != INITIAL_CONCURRENCY)
            .map(|concurrency| floor_with(best_patch, concurrency))
            .collect();
        self.rank_floors(run_turns(fixture, &by_concurrency, repeats));
    }

    fn rank_floors(&mut self, measured: Vec<Measurements>) {
        self.floors.extend(measured);
        self.floors
            .sort_by(|a, b| a.seconds().median().total_cmp(&b.seconds().median()));
    }

    pub fn report(&self, report: &mut Report) {
        let [small, large] = &self.sizes[..] else {
            return;
        };
        report_targets(small, report);
        report_targets(large, report);
        let apply_seconds = [large, small].map(|entries| entries[1].seconds().median());
        report.ratio("ten times the nodes, for `apply`", apply_seconds, "s", 12.0);

        let columns = "nodes | contender | time, s | own CPU, s | peak memory, MiB | writes";
        report.table(
            "Converging",
            columns,
            self.sizes.iter().flatten().map(Measurements::table_row),
        );
        let row = |entry| {
            let (patch, concurrency) = tuning(entry);
            format!("{patch} | {concurrency} | {}", entry.seconds())
        };
        let title = format!("The floor's patch types, on {} nodes", small[0].size);
        let mut seen = BTreeSet::new();
        let best = self
            .floors
            .iter()
            .filter(|entry| seen.insert(tuning(entry).0));
        report.table(&title, "patch | concurrency | time, s", best.map(row));

        let panel = |title: &str, samples: fn(&Measurements) -> Samples| Panel {
            title: format!("{} nodes: {title}", large[0].size),
            bars: large
                .iter()
                .map(|entry| (entry.contender.name(), samples(entry).median()))
                .collect(),
        };
        report.panels.extend([
            panel("time to converge, s", Measurements::seconds),
            panel("own CPU time, s", Measurements::cpu),
            panel("peak memory, MiB", Measurements::peak),
        ]);
    }
}

fn floor_with(patch: &'static str, concurrency: usize) -> Contender {
    Contender::Floor(Tuning {
        patch,
        concurrency: Some(concurrency),
    })
}

/// The patch type and the concurrency of a floor.
fn tuning(floor: &Measurements) -> (&'static str, usize) {
    match floor.contender {
        Contender::Floor(Tuning {
            patch,
            concurrency: Some(concurrency),
        }) => (patch, concurrency),
        _ => unreachable!("only floors are tuned"),
    }
}

fn report_targets(entries: &[Measurements], report: &mut Report) {
    let [floor, apply, run, guarded, watching, ..] = entries else {
        unreachable!()
    };
    let size = floor.size;
    let measure = format!("`apply` on {size} nodes, against the floor");
    report.paired_ratio(&measure, [&apply.seconds(), &floor.seconds()], "s", 1.15);
    let measure = format!("own CPU of `run` on {size} nodes, against the floor's");
    report.paired_ratio(&measure, [&run.cpu(), &floor.cpu()], "s", 2.0);
    let measure = format!("time of the guarded floor on {size} nodes, against the floor");
    report.reference_ratio(&measure, [&guarded.seconds(), &floor.seconds()], "s");
    let measure = format!("own CPU of the watching floor on {size} nodes, against the floor's");
    report.reference_ratio(&measure, [&watching.cpu(), &floor.cpu()], "s");
    for ours in [apply, run] {
        let name = ours.contender.name().replace("poolkeeper ", "");
        // Nothing else writes in a turn, so no write should conflict and be retried.
        let worst = ours
            .turns
            .iter()
            .max_by_key(|turn| turn.writes.abs_diff(size) + turn.gets);
        let Turn { writes, gets, .. } = *worst.unwrap();
        let measure = format!("node writes and GETs of `{name}` on {size} nodes");
        report.count(&measure, &[writes, gets], &[size, 0]);
    }
}

fn run_turns(fixture: &Fixture, contenders: &[Contender], repeats: usize) -> Vec<Measurements> {
    let entry = |&contender| Measurements {
        contender,
        size: fixture.size,
        turns: Vec::new(),
    };
    let mut entries: Vec<Measurements> = contenders.iter().map(entry).collect();
    for index in turn_order(contenders.len(), repeats) {
        let turn = run_turn(fixture, contenders[index]);
        eprintln!(
            "{} nodes, {}: {} s",
            fixture.size,
            contenders[index].name(),
            format_figure(turn.cost.seconds)
        );
        entries[index].turns.push(turn);
    }
    entries
}

/// The time runs from the start of the process to its exit, or for a daemon to its last write.
fn run_turn(fixture: &Fixture, contender: Contender) -> Turn {
    let cluster = &fixture.cluster;
    let commands = contender.commands(cluster, &format!("-l {POOL_LABEL}={POOL}"));
    fixture.reset(fixture.size);
    let mut cost = Cost::default();
    let mut requests = Vec::new();
    let mut daemon = None;
    if matches!(contender, Contender::Run | Contender::Kopf) {
        let started = Instant::now();
        let process = contender.start(cluster);
        requests = fixture.await_writes(fixture.size);
        cost = Cost::so_far(&process, started);
        daemon = Some(process);
    } else {
        for (program, arguments) in commands {
            let timed = under_time(program, &cluster.files).args(arguments);
            let (command_cost, outcome) =
                Cost::measure(as_audited_user(cluster, timed), &cluster.files);
            outcome.exits(0);
            cost = cost.followed_by(command_cost);
        }
    }
    // A daemon keeps running during this check, so that an unnecessary second write is counted.
    fixture.assert_in_sync(TEAM);
    drop(daemon);
    requests.extend(cluster.take_requests());
    let gets = requests
        .iter()
        .filter(|request| request.resource == "nodes" && request.verb == "get")
        .count();
    let writes = requests
        .iter()
        .filter(|request| request.is_node_write())
        .count();
    Turn { cost, writes, gets }
}

//! A result as remarks on lines of files, which is what SARIF and GitHub's annotations carry. Each
//! finding is one, and so is each key of a policy that has drifted.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Component, Path, PathBuf};

use super::block::{heading_parts, message_lines, node_list};
use super::overview::{Drift, Overview, Section};
use crate::model::baseline::fingerprint;
use crate::model::diagnostic::{Diagnostic, SubjectKey, Waiver};
use crate::model::key::Key;
use crate::model::location::{Location, STANDARD_INPUT, Span};
use crate::model::message::{escape_control, join_truncated, pluralize};
use crate::model::name::{NodeName, PolicyName, PoolName};
use crate::model::rule::{Rule, Severity};

const MAX_POOLS_NAMED: usize = 5;
const MAX_CONTEXTS_NAMED: usize = 3;

pub struct Annotation {
    /// `None` for drift.
    pub rule: Option<Rule>,
    pub severity: Severity,
    pub waiver: Waiver,
    /// What it is about, on one line.
    pub title: String,
    /// Control characters in them are escaped, as they are in the title.
    pub lines: Vec<String>,
    /// The primary place comes first. There is none if the subject is in no file.
    pub places: Vec<Place>,
    /// The object, policy or pool that it is about.
    pub subject: Option<String>,
    /// The same in a later run, and different for each pool and cluster.
    pub identity: String,
}

pub struct Place {
    /// Relative to the root of the checkout, unless it is outside.
    pub path: PathBuf,
    pub span: Span,
}

impl Annotation {
    pub fn code(&self) -> &'static str {
        self.rule.map_or("drift", Rule::id)
    }

    /// The title, and below it the lines.
    pub fn text(&self) -> String {
        format!("{}\n{}", self.title, self.lines.join("\n"))
    }

    fn add_contexts_to_title(&mut self, contexts: &[&str]) {
        let noun = match contexts {
            [] => return,
            [_] => "context",
            _ => "contexts",
        };
        let names = join_truncated(contexts, MAX_CONTEXTS_NAMED);
        self.title += &format!(" · {noun} {}", escape_control(&names));
    }
}

/// A cluster's findings, and then its drift. `root` is the `checkout_root`.
pub fn annotations(Section { context, overview }: &Section<'_>, root: &Path) -> Vec<Annotation> {
    let mut annotations = without_context(overview, root);
    if let Some(context) = context {
        for annotation in &mut annotations {
            annotation.add_contexts_to_title(&[*context]);
            annotation.identity += &format!(" {context}");
        }
    }
    annotations
}

/// Those of all clusters. One that several clusters have in the same place and words is given once.
pub fn merged_annotations(sections: &[Section<'_>]) -> Vec<Annotation> {
    let root = checkout_root();
    let mut merged: Vec<(Annotation, Vec<&str>)> = Vec::new();
    let mut positions = BTreeMap::new();
    for Section { context, overview } in sections {
        for annotation in without_context(overview, &root) {
            let place = annotation.places.first();
            let key = (
                annotation.identity.clone(),
                annotation.title.clone(),
                annotation.lines.clone(),
                annotation.severity,
                place.map(|place| (place.path.clone(), place.span)),
            );
            let position = positions.entry(key).or_insert(merged.len());
            let is_of_another_cluster = |(_, contexts): &&mut (_, Vec<&str>)| {
                context.is_some_and(|context| !contexts.contains(&context))
            };
            match merged.get_mut(*position).filter(is_of_another_cluster) {
                Some((_, contexts)) => contexts.extend(*context),
                None => merged.push((annotation, Vec::from_iter(*context))),
            }
        }
    }
    let with_contexts = |(mut annotation, contexts): (Annotation, Vec<&str>)| {
        annotation.add_contexts_to_title(&contexts);
        annotation
    };
    merged.into_iter().map(with_contexts).collect()
}

fn without_context(overview: &Overview<'_>, root: &Path) -> Vec<Annotation> {
    let findings = overview.findings.iter();
    let mut annotations: Vec<_> = findings.map(|finding| of_finding(finding, root)).collect();
    if let Some(drift) = &overview.drift {
        annotations.extend(of_drift(drift, overview, root));
    }
    for annotation in &mut annotations {
        for text in annotation.lines.iter_mut().chain([&mut annotation.title]) {
            *text = escape_control(text).into_owned();
        }
    }
    annotations
}

fn of_finding(finding: &Diagnostic, root: &Path) -> Annotation {
    let places: Vec<Place> = finding
        .locations
        .iter()
        .filter_map(|location| place(location, root))
        .collect();
    let mut title = vec![finding.rule.to_string()];
    title.extend(heading_parts(finding));
    let mut lines: Vec<String> = message_lines(finding)
        .into_iter()
        .map(String::from)
        .collect();
    lines.extend(node_list(&finding.affected.nodes).map(|nodes| format!("on {nodes}")));
    lines.push(format!("fix: {}", finding.fix));
    lines.extend(
        finding
            .commands
            .iter()
            .map(|command| format!("  {command}")),
    );
    let subject = &finding.subject;
    let object = subject.object.as_ref().map(ToString::to_string);
    let policy = subject.policy.as_ref().map(|name| format!("policy {name}"));
    let pool = subject.pool.as_ref().map(|name| format!("pool {name}"));
    Annotation {
        rule: Some(finding.rule),
        severity: finding.severity,
        waiver: finding.waiver,
        title: title.join(" · "),
        lines,
        places,
        identity: format!(
            "{} {}",
            fingerprint(finding),
            pool.as_deref().unwrap_or_default()
        ),
        subject: object.or(policy).or(pool),
    }
}

/// The nodes on which one key of one policy has to change.
#[derive(Default)]
struct DriftedKey<'a> {
    nodes: BTreeSet<&'a NodeName>,
    pools: BTreeSet<&'a PoolName>,
}

fn of_drift(drift: &Drift<'_>, overview: &Overview<'_>, root: &Path) -> Vec<Annotation> {
    let mut keys: BTreeMap<(Option<&PolicyName>, &Key), DriftedKey<'_>> = BTreeMap::new();
    for pool in &drift.pools {
        for (changes, nodes) in &pool.groups {
            for change in *changes {
                let drifted = keys
                    .entry((change.policy.as_ref(), &change.key))
                    .or_default();
                drifted.nodes.extend(nodes);
                drifted.pools.extend(pool.name);
            }
        }
    }
    let origins: BTreeMap<_, _> = overview
        .policies
        .iter()
        .filter_map(|policy| Some((&policy.name, policy.origin.as_ref()?)))
        .collect();
    let mut annotations = Vec::new();
    for ((policy, key), DriftedKey { nodes, pools }) in keys {
        let origin = policy.and_then(|name| origins.get(name));
        let location =
            origin.map(|origin| origin.location_of(Some(&SubjectKey::Node(key.clone()))));
        let subject = policy.map_or("startup taint".to_owned(), |name| format!("policy {name}"));
        let mut message = format!("{key} {} on {}", drift.verb, pluralize(nodes.len(), "node"));
        if !pools.is_empty() {
            let noun = if pools.len() == 1 { "pool" } else { "pools" };
            message += &format!(" in {noun} {}", join_truncated(pools, MAX_POOLS_NAMED));
        }
        annotations.push(Annotation {
            rule: None,
            severity: if drift.is_resolved {
                Severity::Info
            } else {
                Severity::Warning
            },
            waiver: Waiver::default(),
            title: format!("drift · {subject}"),
            lines: vec![
                message,
                format!("on {}", node_list(nodes).unwrap_or_default()),
            ],
            places: Vec::from_iter(location.and_then(|location| place(&location, root))),
            identity: format!("{subject} {key}"),
            subject: Some(subject),
        });
    }
    annotations
}

/// GitHub resolves paths from the root of the checkout, wherever the command was run.
pub fn checkout_root() -> PathBuf {
    let workspace = env::var_os("GITHUB_WORKSPACE").filter(|path| !path.is_empty());
    let root = workspace.map_or(PathBuf::from("."), PathBuf::from);
    root.canonicalize().unwrap_or(root)
}

/// `None` for standard input and for objects from the cluster.
fn place(location: &Location, root: &Path) -> Option<Place> {
    if location.line().is_none() || &*location.file == STANDARD_INPUT {
        return None;
    }
    // Links are not followed, because the path that the user gave is the one in the repository.
    let mut path = PathBuf::new();
    for component in std::path::absolute(&*location.file).ok()?.components() {
        if component == Component::ParentDir {
            path.pop();
        } else {
            path.push(component);
        }
    }
    Some(Place {
        path: path.strip_prefix(root).unwrap_or(&path).to_owned(),
        span: location.span,
    })
}

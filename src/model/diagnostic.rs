//! The one type for everything that poolkeeper reports: a finding in a report, an error in an
//! input file, or the reason that a command failed.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::key::Key;
use super::location::{FieldPath, Location, Span};
use super::name::{NodeName, PolicyName, PoolName};
use super::revision::Revision;
use super::rule::{Rule, Severity};
use super::text::Text;
use super::verdict::Verdict;

/// The larger parts are boxed, because this is also the error type of many functions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub rule: Rule,
    pub severity: Severity,
    pub verdict: Option<Verdict>,
    pub subject: Box<Subject>,
    /// The primary location comes first.
    pub locations: Vec<Location>,
    /// Names no node, so that one message serves for all the affected nodes.
    pub message: String,
    /// What the user can do about it.
    pub fix: String,
    /// Shell commands that carry out the fix.
    pub commands: Vec<String>,
    pub affected: Box<Affected>,
    pub waiver: Waiver,
}

/// Why a finding cannot fail the command. It is reported all the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waiver {
    /// `--allow` accepts it.
    pub allowed: bool,
    /// The report in `--baseline` has it too.
    pub in_baseline: bool,
}

impl Waiver {
    pub fn accepts(self) -> bool {
        self.allowed || self.in_baseline
    }

    /// What a report for people marks the finding with.
    pub fn label(self) -> Option<&'static str> {
        if self.allowed {
            Some("allowed")
        } else if self.in_baseline {
            Some("in the baseline")
        } else {
            None
        }
    }
}

/// What a diagnostic is about.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub policy: Option<PolicyName>,
    /// The revision of the policy, if the diagnostic is about one.
    pub revision: Option<Revision>,
    pub pool: Option<PoolName>,
    /// The pool's cluster, if that is known. With no pool, the diagnostic is about the whole cluster.
    pub cluster: Option<Text>,
    /// A workload, or the address of a Terraform resource.
    pub object: Option<Text>,
    pub key: Option<SubjectKey>,
    /// Distinguishes diagnostics that agree in their rule and in all of the above. It is a fixed
    /// token such as `suspended`, or data such as another policy's name, and never our own prose.
    pub cause: Text,
    /// Like `cause`, for what can change while the problem stays the same, such as a hint or the
    /// best fix. A baseline ignores it.
    pub circumstances: Text,
}

impl Subject {
    /// What may follow the colon in an `--allow` value that accepts findings about this subject,
    /// the narrowest first.
    ///
    /// A cluster often has the same name as a pool, and accepting the pool's replacement must not
    /// accept the cluster's. A cluster therefore gets the prefix `cluster/`, which keeps that meaning
    /// even if a cluster is named `cluster`.
    pub fn allow_scopes(&self) -> Vec<String> {
        match (&self.pool, self.cluster.as_deref()) {
            (Some(pool), None | Some("cluster")) => vec![pool.to_string()],
            (Some(pool), Some(cluster)) => vec![format!("{cluster}/{pool}"), pool.to_string()],
            (None, Some(cluster)) => vec![format!("cluster/{cluster}")],
            (None, None) => Vec::new(),
        }
    }

    /// What may follow the colon in an `--allow` value that accepts findings about this Kubernetes
    /// object: `KIND/NAMESPACE/NAME` and `NAMESPACE/NAME`, or `KIND/NAME` if it has no namespace.
    ///
    /// `cluster/NAME` names a cluster, so an object in a namespace called `cluster` needs its kind.
    pub fn object_scopes(&self) -> Vec<String> {
        let Some((kind, name)) = self.object.as_deref().and_then(|id| id.split_once(' ')) else {
            return Vec::new();
        };
        // A Terraform address can have a space too, inside the quotes of an index.
        if kind.contains('"') {
            return Vec::new();
        }
        let mut scopes = vec![format!("{kind}/{name}")];
        // With no namespace, a lowercase `kind/NAME` would read as `NAMESPACE/NAME`.
        if name.contains('/') {
            scopes.push(format!("{}/{name}", kind.to_lowercase()));
            if !name.starts_with("cluster/") {
                scopes.push(name.to_owned());
            }
        }
        scopes
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SubjectKey {
    /// A label, annotation or taint on nodes.
    Node(Key),
    /// Any other key: a field of a pool's definition, or a key in a workload's selector.
    Named(Text),
}

impl SubjectKey {
    pub fn name(&self) -> &Text {
        match self {
            Self::Node(key) => key.name(),
            Self::Named(name) => name,
        }
    }
}

/// Where a diagnostic's cause has an effect. This changes as nodes and pods come and go.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Affected {
    pub nodes: BTreeSet<NodeName>,
    /// `None` stands for the nodes that are in no pool.
    pub pools: BTreeSet<Option<PoolName>>,
    /// As `namespace/name`.
    pub pods: BTreeSet<String>,
    /// What a held edit would harm.
    pub objects: BTreeSet<String>,
}

impl Affected {
    /// A pool label with an empty value counts as no pool.
    pub fn add_pool(&mut self, pool: Option<&PoolName>) {
        self.pools
            .insert(pool.filter(|pool| !pool.is_empty()).cloned());
    }
}

/// A diagnostic's identity. It does not change when the message is reworded, when lines move in
/// a file, or when the affected nodes change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DiagnosticId {
    pub rule: Rule,
    pub subject: Subject,
}

impl Diagnostic {
    pub fn new(rule: Rule, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            rule,
            severity: rule.severity(),
            verdict: None,
            subject: Box::default(),
            locations: Vec::new(),
            message: message.into(),
            fix: fix.into(),
            commands: Vec::new(),
            affected: Box::default(),
            waiver: Waiver::default(),
        }
    }

    /// An error in an input that no more specific rule describes.
    pub fn invalid_input(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Rule::InvalidInput, message, fix)
    }

    pub fn for_policy<'a>(mut self, policy: impl Into<Option<&'a PolicyName>>) -> Self {
        self.subject.policy = policy.into().cloned();
        self
    }

    pub fn for_revision(mut self, revision: &Revision) -> Self {
        self.subject.revision = Some(revision.clone());
        self
    }

    pub fn for_pool<'a>(mut self, pool: impl Into<Option<&'a PoolName>>) -> Self {
        self.subject.pool = pool.into().cloned();
        self
    }

    pub fn in_cluster(mut self, cluster: Option<&str>) -> Self {
        self.subject.cluster = cluster.map(Text::from);
        self
    }

    pub fn for_object(mut self, object: impl ToString) -> Self {
        self.subject.object = Some(object.to_string().into());
        self
    }

    pub fn for_key(mut self, key: &Key) -> Self {
        self.subject.key = Some(SubjectKey::Node(key.clone()));
        self
    }

    pub fn for_named_key<'a>(mut self, name: impl Into<Option<&'a str>>) -> Self {
        self.subject.key = name.into().map(|name| SubjectKey::Named(name.into()));
        self
    }

    /// Adds to `Subject::cause`. Everything else that the message depends on has to be given here
    /// or to `with_circumstance`, or diagnostics that differ in it are merged.
    pub fn with_cause(mut self, cause: impl ToString) -> Self {
        append_word(&mut self.subject.cause, cause.to_string());
        self
    }

    /// Adds to `Subject::circumstances`.
    pub fn with_circumstance(mut self, circumstance: impl ToString) -> Self {
        append_word(&mut self.subject.circumstances, circumstance.to_string());
        self
    }

    /// The verdict also decides the severity.
    pub fn with_verdict(self, verdict: Verdict) -> Self {
        Self {
            verdict: Some(verdict),
            severity: verdict.severity(),
            ..self
        }
    }

    pub fn with_commands(self, commands: Vec<String>) -> Self {
        Self { commands, ..self }
    }

    pub fn with_pods(mut self, pods: impl IntoIterator<Item = String>) -> Self {
        self.affected.pods.extend(pods);
        self
    }

    pub fn at(mut self, span: Span) -> Self {
        self.location_mut().span = span;
        self
    }

    pub fn at_field(mut self, field: FieldPath) -> Self {
        self.location_mut().field = field;
        self
    }

    pub fn in_file(mut self, file: &str) -> Self {
        self.location_mut().file = file.into();
        self
    }

    pub fn id(&self) -> DiagnosticId {
        DiagnosticId {
            rule: self.rule,
            subject: (*self.subject).clone(),
        }
    }

    /// The primary location.
    pub fn location(&self) -> Option<&Location> {
        self.locations.first()
    }

    /// Leaves out that of a resource in the cluster, which has no line. An error about a whole file
    /// has none either.
    pub fn location_in_file(&self) -> Option<&Location> {
        let location = self.location();
        location.filter(|location| location.line().is_some() || !self.rule.is_finding())
    }

    /// The primary location, which is created if there is none.
    pub fn location_mut(&mut self) -> &mut Location {
        if self.locations.is_empty() {
            self.locations.push(Location::default());
        }
        &mut self.locations[0]
    }

    pub fn span(&self) -> Span {
        self.location()
            .map(|location| location.span)
            .unwrap_or_default()
    }

    pub fn is_about_key(&self, key: &Key) -> bool {
        matches!(&self.subject.key, Some(SubjectKey::Node(own)) if own == key)
    }

    pub fn key_name(&self) -> Option<&Text> {
        self.subject.key.as_ref().map(SubjectKey::name)
    }

    /// The pool that it is about, or else the one pool that all the affected nodes are in.
    pub fn pool(&self) -> Option<&PoolName> {
        let mut affected = self.affected.pools.iter();
        match (&self.subject.pool, affected.next(), affected.next()) {
            (Some(pool), _, _) => Some(pool),
            (None, Some(only), None) => only.as_ref(),
            _ => None,
        }
    }

    /// Every pool that it is about or has an effect in.
    pub fn pools(&self) -> BTreeSet<&PoolName> {
        let affected = self.affected.pools.iter().flatten();
        self.subject.pool.iter().chain(affected).collect()
    }

    /// The location and the message on one line, for a log line or a status.
    pub fn one_line(&self) -> String {
        match self.location() {
            Some(location) => format!("{location}: {}", self.message),
            None => self.message.clone(),
        }
    }

    /// The order in which diagnostics are listed: by severity, then by rule and subject.
    pub fn display_order(&self, other: &Self) -> Ordering {
        self.sort_key().cmp(&other.sort_key())
    }

    fn sort_key(&self) -> impl Ord {
        let Subject {
            policy,
            pool,
            cluster,
            object,
            ..
        } = &*self.subject;
        // A workload's findings follow the order of its manifest.
        let location = self.location().filter(|_| object.is_some());
        let subject = (policy, pool, cluster, object, location, self.key_name());
        (
            self.severity,
            self.rule,
            subject,
            self.verdict,
            &self.message,
        )
    }
}

fn append_word(text: &mut Text, word: String) {
    *text = match &**text {
        "" => word.into(),
        earlier => format!("{earlier} {word}").into(),
    };
}

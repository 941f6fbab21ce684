//! Validates a policy's spec. The result is either a valid `Policy` or a list of all its errors.

use std::collections::BTreeMap;

use super::canonical::canonical_spec;
use super::diagnostic::Diagnostic;
use super::effect::Effect;
use super::key::{Key, MAX_ANNOTATION_BYTES};
use super::label::SyntaxError;
use super::location::FieldPath;
use super::message::quoted;
use super::name::PolicyName;
use super::policy::{DesiredValue, Policy, PolicyOrigin, Scope, ValueSource};
use super::reserved::Conventions;
use super::revision::Revision;
use super::rollout::{self, RolloutSettings};
use super::rule::{Rule, Severity};
use super::selector::{Operator, Selector, Term};
use super::spec::{
    AbsentSpec, AbsentTaintSpec, ExpressionSpec, MAX_KEYS, MAX_NODE_NAME_LENGTH, SelectorSpec,
    Spec, TaintSpec,
};
use super::suggest::missing_space_fix;
use super::template::Template;
use super::text::Text;
use super::{cloud, label, template_faults};

/// A spec after validation.
pub struct ValidatedSpec {
    /// Each error has the path of its field in the policy document.
    pub errors: Vec<Diagnostic>,
    /// Doubts about a spec that is valid all the same, with their paths likewise.
    pub warnings: Vec<Diagnostic>,
    /// The nodes that the spec matches, judging by its valid parts.
    pub scope: Scope,
    desired: BTreeMap<Key, DesiredValue>,
    rollout: Option<RolloutSettings>,
    spec: Spec,
}

impl ValidatedSpec {
    /// `None` if the spec has errors.
    pub fn into_policy(self, name: PolicyName, origin: Option<PolicyOrigin>) -> Option<Policy> {
        if !self.errors.is_empty() {
            return None;
        }
        let mut policy = Policy {
            name,
            scope: self.scope,
            desired: self.desired,
            priority: self.spec.priority,
            allow_eviction: self.spec.allow_eviction,
            suspend: self.spec.suspend,
            cloud: self.spec.cloud,
            revision: Revision::default(),
            rollout: self.rollout,
            approved: self.spec.approved.map(Revision::new),
            origin,
        };
        policy.revision = Revision::of(&canonical_spec(&policy).to_string());
        Some(policy)
    }
}

pub fn validate(spec: Spec, conventions: &Conventions) -> ValidatedSpec {
    let mut validator = SpecValidator {
        conventions,
        desired: BTreeMap::new(),
        first_section: BTreeMap::new(),
        errors: Vec::new(),
        warnings: Vec::new(),
    };
    let scope = validator.build_scope(&spec);
    validator.add_keys(&spec);
    validator.add_absent_keys(&spec.absent);
    validator.check_limits(&spec);
    for diagnostic in cloud::validate(&spec.cloud) {
        match diagnostic.severity {
            Severity::Error => validator.errors.push(diagnostic),
            _ => validator.warnings.push(diagnostic),
        }
    }
    let rollout = spec
        .rollout
        .as_ref()
        .map(|spec| rollout::validate(spec, &mut validator.errors));
    ValidatedSpec {
        rollout,
        errors: validator.errors,
        warnings: validator.warnings,
        scope,
        desired: validator.desired,
        spec,
    }
}

fn spec_field(segments: &[&str]) -> FieldPath {
    FieldPath::new(&[&["spec"], segments].concat())
}

struct SpecValidator<'a> {
    conventions: &'a Conventions,
    desired: BTreeMap<Key, DesiredValue>,
    /// The section, such as `once.labels`, in which each key first appeared.
    first_section: BTreeMap<Key, String>,
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

impl SpecValidator<'_> {
    /// Adds an error, unless the previous one is about the same field. An absent taint without an
    /// effect expands to three keys, which would otherwise repeat each error three times.
    fn report(&mut self, field: &FieldPath, message: impl Into<String>, fix: impl ToString) {
        let previous = self.errors.last().and_then(Diagnostic::location);
        if previous.is_none_or(|previous| previous.field != *field) {
            let error = Diagnostic::new(Rule::InvalidPolicy, message, fix.to_string());
            self.errors.push(error.at_field(field.clone()));
        }
    }

    fn warn(&mut self, field: &FieldPath, key: &Key, mut warning: Diagnostic) {
        warning.severity = Severity::Warning;
        self.warnings
            .push(warning.for_key(key).at_field(field.clone()));
    }

    fn build_scope(&mut self, spec: &Spec) -> Scope {
        if spec.pools.is_none() && spec.names.is_none() && spec.selector.is_none() {
            self.report(
                &spec_field(&["pools"]),
                "the policy does not say which nodes it applies to",
                "add `pools: [NAME]`, `names: [NODE]` or a `selector`; `selector: {}` means every node",
            );
        }
        let pools = spec.pools.as_ref().map(|pools| self.build_pools(pools));
        let names = spec.names.as_ref().map(|names| self.build_names(names));
        let selector = match &spec.selector {
            Some(selector) => self.build_selector(selector),
            None => Selector::default(),
        };
        Scope {
            pools,
            names,
            selector,
        }
    }

    fn build_pools(&mut self, patterns: &[String]) -> Vec<Text> {
        let field = spec_field(&["pools"]);
        if patterns.is_empty() {
            self.report(
                &field,
                "`pools` is empty",
                "name a pool, or remove `pools` and write `selector: {}` for every node",
            );
        }
        for (index, pattern) in patterns.iter().enumerate() {
            if let Err(error) = check_pool_pattern(pattern) {
                let message = format!("{} is not a pool name", quoted(pattern));
                let fix = format!("{error}; `*` is the only wildcard");
                self.report(&field.child(index), message, fix);
            }
        }
        to_texts(patterns)
    }

    fn build_names(&mut self, patterns: &[String]) -> Vec<Text> {
        let field = spec_field(&["names"]);
        if patterns.is_empty() {
            self.report(&field, "`names` is empty", "name a node, or remove `names`");
        }
        for (index, pattern) in patterns.iter().enumerate() {
            if !is_name_pattern(pattern) {
                let message = format!("{} is not a node name", quoted(pattern));
                let fix = format!(
                    "use up to {MAX_NODE_NAME_LENGTH} lowercase letters, digits, `-` and `.`, and begin \
                     and end with a letter or digit; `*` is the only wildcard"
                );
                self.report(&field.child(index), message, fix);
            }
        }
        to_texts(patterns)
    }

    fn build_selector(&mut self, selector: &SelectorSpec) -> Selector {
        let mut terms = Vec::new();
        let field = spec_field(&["selector", "matchLabels"]);
        for (name, value) in &selector.match_labels {
            let key = Key::Label(name.as_str().into());
            self.check_key(&field.child_name(name), &key);
            self.check_value(&field.child(name), &key, value);
            terms.push(Term::equals(name.as_str(), value.as_str()));
        }
        let field = spec_field(&["selector", "matchExpressions"]);
        for (index, expression) in selector.match_expressions.iter().enumerate() {
            if let Some(term) = self.build_term(&field.child(index), expression) {
                terms.push(term);
            }
        }
        Selector(terms)
    }

    fn build_term(&mut self, field: &FieldPath, expression: &ExpressionSpec) -> Option<Term> {
        let key = Key::Label(expression.key.as_str().into());
        let values = &expression.values;
        self.check_key(&field.child("key"), &key);
        for (index, value) in values.iter().enumerate() {
            self.check_value(&field.child("values").child(index), &key, value);
        }
        // The schema check has already reported an unknown operator.
        let operator = Operator::parse(&expression.operator)?;
        let field = field.child("operator");
        if operator.takes_values() && values.is_empty() {
            let message = format!("`{operator}` needs at least one value");
            self.report(&field, message, "add `values: [VALUE]`");
        } else if !operator.takes_values() && !values.is_empty() {
            let message = format!("`{operator}` takes no values");
            self.report(&field, message, "remove `values`, or use In or NotIn");
        }
        Some(Term {
            key: key.name().clone(),
            operator,
            values: to_texts(values),
        })
    }

    /// Adds the keys that the spec gives a value.
    fn add_keys(&mut self, spec: &Spec) {
        use DesiredValue::{Always, Once};
        use Key::{Annotation, Label};

        self.add_map(&["labels"], &spec.labels, Label, Always);
        self.add_map(&["annotations"], &spec.annotations, Annotation, Always);
        self.add_taints(&["taints"], &spec.taints, Always);
        let once = &spec.once;
        self.add_map(&["once", "labels"], &once.labels, Label, Once);
        self.add_map(
            &["once", "annotations"],
            &once.annotations,
            Annotation,
            Once,
        );
        self.add_taints(&["once", "taints"], &once.taints, Once);
    }

    fn add_map(
        &mut self,
        section: &[&str],
        map: &BTreeMap<String, String>,
        to_key: fn(Text) -> Key,
        to_desired: fn(ValueSource) -> DesiredValue,
    ) {
        let field = spec_field(section);
        for (name, value) in map {
            let key = to_key(name.as_str().into());
            let value = self.parse_value(&field.child(name), &key, value);
            self.add_key(section, &field.child_name(name), key, to_desired(value));
        }
    }

    fn add_taints(
        &mut self,
        section: &[&str],
        taints: &[TaintSpec],
        to_desired: fn(ValueSource) -> DesiredValue,
    ) {
        for (index, taint) in taints.iter().enumerate() {
            let field = spec_field(section).child(index);
            let name = Text::from(taint.key.as_str());
            let Some(effect) = Effect::parse(&taint.effect) else {
                // The schema check has reported the effect. Any effect will do to check the key.
                self.check_key(&field.child("key"), &Key::Taint(name, Effect::NoSchedule));
                continue;
            };
            let key = Key::Taint(name, effect);
            let value = self.parse_value(&field.child("value"), &key, &taint.value);
            self.add_key(section, &field.child("key"), key, to_desired(value));
        }
    }

    fn add_absent_keys(&mut self, absent: &AbsentSpec) {
        self.add_absent_names(&["absent", "labels"], &absent.labels, Key::Label);
        self.add_absent_names(
            &["absent", "annotations"],
            &absent.annotations,
            Key::Annotation,
        );
        self.add_absent_taints(&["absent", "taints"], &absent.taints);
    }

    fn add_absent_names(&mut self, section: &[&str], names: &[String], to_key: fn(Text) -> Key) {
        for (index, name) in names.iter().enumerate() {
            let field = spec_field(section).child(index);
            let key = to_key(name.as_str().into());
            self.add_key(section, &field, key, DesiredValue::Absent);
        }
    }

    fn add_absent_taints(&mut self, section: &[&str], taints: &[AbsentTaintSpec]) {
        for (index, taint) in taints.iter().enumerate() {
            let field = spec_field(section).child(index).child("key");
            let only_effect = taint.effect.as_deref();
            for effect in Effect::ALL {
                if only_effect.is_none_or(|name| name == effect.name()) {
                    let key = Key::Taint(taint.key.as_str().into(), effect);
                    self.add_key(section, &field, key, DesiredValue::Absent);
                }
            }
        }
    }

    /// Adds one key, unless it is malformed, reserved or a duplicate.
    fn add_key(&mut self, section: &[&str], field: &FieldPath, key: Key, desired: DesiredValue) {
        if !self.check_key(field, &key) {
            return;
        }
        let section = section.join(".");
        if let Some(owner) = self.conventions.reserved_by(&key) {
            let name = quoted(key.name());
            let message = format!(
                "the {} {name} is reserved: it belongs to {owner}",
                key.kind()
            );
            let fix = "use a key of your own, such as example.com/NAME";
            self.report(field, message, fix);
        } else if let Some(first) = self.first_section.get(&key) {
            let message = if *first == section {
                format!("{key} is listed twice in `{section}`")
            } else {
                format!("{key} is in both `{first}` and `{section}`")
            };
            self.report(field, message, "remove one of the two");
        } else {
            if let Some(provider) = self.conventions.provider_of(&key) {
                let message = format!(
                    "{key} belongs to {provider}, which may revert or refuse a change, or act on it"
                );
                let fix = "use a key of your own, such as example.com/NAME, or change the pool's definition";
                self.warn(
                    field,
                    &key,
                    Diagnostic::new(Rule::ProviderKey, message, fix),
                );
            }
            self.first_section.insert(key.clone(), section);
            self.desired.insert(key, desired);
        }
    }

    fn parse_value(&mut self, field: &FieldPath, key: &Key, value: &str) -> ValueSource {
        if !Template::is_template(value) {
            self.check_value(field, key, value);
            return ValueSource::Literal(value.into());
        }
        match Template::parse(value) {
            Ok(template) => {
                if let Some(fault) = template_faults::find(&template, key) {
                    let message = fault.message(key);
                    let warning = Diagnostic::new(Rule::RenderFailed, message, fault.fix());
                    self.warn(field, key, warning);
                }
                ValueSource::Template(template)
            }
            Err(error) => {
                let message = format!("{} is not a usable template", quoted(value));
                self.report(field, message, error);
                ValueSource::Literal(value.into())
            }
        }
    }

    /// Returns whether the key is valid.
    fn check_key(&mut self, field: &FieldPath, key: &Key) -> bool {
        let Err(error) = key.check() else { return true };
        let article = match key {
            Key::Annotation(_) => "an",
            Key::Label(_) | Key::Taint(..) => "a",
        };
        let message = format!("{} is not {article} {} key", quoted(key.name()), key.kind());
        let fix = match missing_space_fix(key.name()) {
            Some(fix) if field.points_at_name => fix,
            _ => error.to_string(),
        };
        self.report(field, message, fix);
        false
    }

    fn check_value(&mut self, field: &FieldPath, key: &Key, value: &str) {
        if let Err(error) = key.check_value(value) {
            let message = format!("{} is not a valid {} value", quoted(value), key.kind());
            self.report(field, message, error);
        }
    }

    fn check_limits(&mut self, spec: &Spec) {
        let key_count = count_keys(spec);
        if key_count > MAX_KEYS {
            let message = format!("the policy has {key_count} keys, over the limit of {MAX_KEYS}");
            self.report(&spec_field(&[]), message, "split it into several policies");
        }
        let annotation_bytes: usize = spec
            .annotations
            .iter()
            .chain(&spec.once.annotations)
            .map(|(key, value)| key.len() + value.len())
            .sum();
        // Only half of the limit is available, because the record holds a copy of each annotation.
        if annotation_bytes > MAX_ANNOTATION_BYTES / 2 {
            self.report(
                &spec_field(&[]).child_name("annotations"),
                "the annotations exceed the limit of 128 KiB",
                "shorten them: a node holds 256 KiB, and the record needs a copy of each",
            );
        }
    }
}

/// A pool's name is a label value, so a pattern must be one after its wildcards are filled in.
fn check_pool_pattern(pattern: &str) -> Result<(), SyntaxError> {
    if pattern.is_empty() {
        return Err(SyntaxError::Empty);
    }
    label::check_value(&pattern.replace('*', "x"))
}

/// Whether the pattern could match a node's name, which is a DNS subdomain.
fn is_name_pattern(pattern: &str) -> bool {
    let may_be_at_end = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '*');
    pattern.len() <= MAX_NODE_NAME_LENGTH
        && pattern.starts_with(may_be_at_end)
        && pattern.ends_with(may_be_at_end)
        && pattern
            .chars()
            .all(|c| may_be_at_end(c) || c == '-' || c == '.')
}

fn count_keys(spec: &Spec) -> usize {
    let Spec { once, absent, .. } = spec;
    let always = spec.labels.len() + spec.annotations.len() + spec.taints.len();
    let once = once.labels.len() + once.annotations.len() + once.taints.len();
    let absent = absent.labels.len() + absent.annotations.len() + absent.taints.len();
    always + once + absent
}

fn to_texts(strings: &[String]) -> Vec<Text> {
    strings
        .iter()
        .map(|string| string.as_str().into())
        .collect()
}

//! The policies that `import` proposes, as commented YAML or as JSON.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::format::Format;
use super::manifests;
use crate::analysis::at_risk::AtRisk;
use crate::analysis::import::{LeftOut, PoolProposal, Proposal, ProposedPolicy, ProposedScope};
use crate::app::Error;
use crate::model::key::Key;
use crate::model::message::{escape_control, needs_escape, pluralize};
use crate::model::spec::{API_VERSION, KIND};
use crate::model::workflow_command;

const HEADER: &str = "# Policies that keep the keys that were set by hand.";
const NOTHING_TO_IMPORT: &str = "# No key is at risk, so there is no policy to write.\n";
const SECTIONS: [&str; 3] = ["labels", "annotations", "taints"];

pub fn render(proposal: &Proposal, format: Format) -> Result<String, Error> {
    if format == Format::Json {
        let policies: Vec<Value> = proposal.policies().map(policy_object).collect();
        return manifests::render(&policies, format);
    }
    let pools = &proposal.0;
    if pools.is_empty() {
        return Ok(NOTHING_TO_IMPORT.to_owned());
    }
    let effect = if pools.iter().all(|pool| pool.added.is_empty()) {
        "Applying them changes no key."
    } else {
        "Applying them adds the included keys to the nodes that lack them."
    };
    let mut lines = vec![format!("{HEADER} {effect}")];
    lines.extend(pools.iter().flat_map(pool_lines));
    Ok(lines.join("\n") + "\n")
}

fn section_of(key: &Key) -> &'static str {
    match key {
        Key::Label(_) => "labels",
        Key::Annotation(_) => "annotations",
        Key::Taint(..) => "taints",
    }
}

fn policy_object(policy: &ProposedPolicy) -> Value {
    let mut spec = match &policy.scope {
        ProposedScope::Pool(pool) => json!({"pools": [pool]}),
        ProposedScope::Names(names) => json!({"names": names}),
    };
    spec["labels"] = json!({});
    let mut taints = Vec::new();
    for AtRisk { key, value, .. } in &policy.keys {
        match key.effect() {
            Some(effect) => {
                taints.push(json!({"key": key.name(), "value": value, "effect": effect}))
            }
            None => spec[section_of(key)][&**key.name()] = json!(value),
        }
    }
    spec["taints"] = taints.into();
    json!({
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": {"name": policy.name},
        "spec": spec,
    })
}

/// Written line by line, because a YAML serializer cannot emit comments.
fn pool_lines(pool: &PoolProposal) -> Vec<String> {
    let nodes = pluralize(pool.nodes, "node");
    let mut lines = vec![String::new()];
    lines.push(match &pool.pool {
        Some(name) => comment(&format!("Pool {name}, {nodes}.")),
        None => comment(&format!("{nodes} in no pool.")),
    });
    for (key, missing) in &pool.added {
        let nodes = pluralize(*missing, "node");
        lines.push(comment(&format!(
            "Included: {key}, which is added to {nodes}."
        )));
    }
    if !pool.left_out.is_empty() {
        lines.push(comment("Left out, for you to decide:"));
    }
    for LeftOut { key, reason } in &pool.left_out {
        lines.push(comment(&format!("  {key}: {reason}")));
    }
    lines.extend(pool.policies.iter().flat_map(policy_lines));
    lines
}

fn policy_lines(policy: &ProposedPolicy) -> Vec<String> {
    let scope = match &policy.scope {
        ProposedScope::Pool(pool) => format!("  pools: [{}]", string(pool)),
        ProposedScope::Names(names) => {
            let names: Vec<String> = names.iter().map(|name| string(name)).collect();
            format!("  names: [{}]", names.join(", "))
        }
    };
    let mut lines = vec![
        "---".to_owned(),
        format!("apiVersion: {API_VERSION}"),
        format!("kind: {KIND}"),
        "metadata:".to_owned(),
        format!("  name: {}", string(&policy.name)),
        "spec:".to_owned(),
        scope,
    ];
    for section in SECTIONS {
        let keys = policy.keys.iter();
        let keys: Vec<&AtRisk> = keys
            .filter(|risk| section_of(&risk.key) == section)
            .collect();
        lines.extend(section_lines(section, &keys));
    }
    lines
}

fn section_lines(section: &str, keys: &[&AtRisk]) -> Vec<String> {
    if keys.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![format!("  {section}:")];
    let caveats: BTreeSet<&str> = keys
        .iter()
        .filter_map(|risk| risk.evidence.caveat())
        .collect();
    for caveat in caveats {
        lines.push(format!("    # Check these: {caveat}."));
    }
    for risk in keys {
        let name = string(risk.key.name());
        let value = string(&risk.value);
        lines.push(match risk.key.effect() {
            Some(effect) => format!("    - {{key: {name}, value: {value}, effect: {effect}}}"),
            None => format!("    {name}: {value}"),
        });
    }
    lines
}

fn comment(text: &str) -> String {
    format!("# {}", escape_control(text))
}

/// A JSON string is also a YAML string, except that YAML refuses or folds some characters that JSON
/// leaves as they are. Those, and any that could disturb a terminal, are escaped too.
fn string(text: &str) -> String {
    let mut escaped = String::new();
    for c in json!(text).to_string().chars() {
        if needs_escape(c) || matches!(c, '\u{feff}' | '\u{fffd}'..='\u{ffff}') {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    workflow_command::escape_brackets(&escaped).into_owned()
}

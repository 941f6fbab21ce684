//! Every command's flags and arguments. The help text lists them, and the parser confirms them.

use testbed::Scratch;

use super::offline;
use super::release::assert_compatible;
use super::settings::{AKS_CLUSTER, EKS_CLUSTER, ENDPOINT, GKE_CLUSTER};
use super::surface::Surface;

/// Wrapped descriptions are indented further than this.
const MAX_ITEM_INDENT: usize = 6;

/// A command, flag or argument in the help text.
struct HelpItem {
    section: String,
    /// As in `-f, --filename <PATH>`.
    usage: String,
    description: String,
}

impl HelpItem {
    /// The items of a note such as `[possible values: a, b]`.
    fn note(&self, label: &str) -> Vec<&str> {
        let Some((_, rest)) = self.description.split_once(&format!("[{label}: ")) else {
            return Vec::new();
        };
        rest.split(']').next().unwrap().split(", ").collect()
    }
}

fn help_items(files: &Scratch, command: &str) -> Vec<HelpItem> {
    let help = offline(files, command).words("-h").run().exits(0).stdout;
    let mut items: Vec<HelpItem> = Vec::new();
    let mut section = "";
    for line in help.lines().filter(|line| !line.trim().is_empty()) {
        let text = line.trim();
        let indent = line.len() - line.trim_start().len();
        if indent == 0 {
            section = text;
        } else if indent <= MAX_ITEM_INDENT {
            let (usage, description) = text.split_once("  ").unwrap_or((text, ""));
            items.push(HelpItem {
                section: section.into(),
                usage: usage.into(),
                description: description.into(),
            });
        } else if let Some(item) = items.last_mut() {
            item.description += &format!(" {text}");
        }
    }
    items
}

pub fn command_names() -> Vec<String> {
    help_items(&Scratch::default(), "")
        .into_iter()
        .filter(|item| item.section == "Commands:")
        .map(|item| item.usage)
        .collect()
}

/// A valid value for a flag that lists no possible values.
fn sample_value(flag: &str) -> &'static str {
    match flag {
        "--allow" => "no-match",
        "--concurrency" => "1",
        "--definitions-interval" | "--request-timeout" | "--wait" => "1s",
        "--gke" => GKE_CLUSTER,
        "--eks" => EKS_CLUSTER,
        "--aks" => AKS_CLUSTER,
        "--gke-endpoint" | "--eks-endpoint" | "--aks-endpoint" => ENDPOINT,
        "--listen" => "127.0.0.1:0",
        "--log-level" => "info",
        "--approve" => "r3f9a1c2",
        "--selector" => "workload=gpu",
        "--baseline" | "--cluster" | "--config" | "--context" | "--definitions" | "--filename"
        | "--gate-taint" | "--include" | "--kubeconfig" | "--lease-name" | "--namespace"
        | "--node" | "--nodes" | "--pool" | "--pool-annotation" | "--pool-label"
        | "--terraform-plan" | "--to" | "--workloads" => "sample",
        _ => panic!("{flag} has no sample: add a valid value to `sample_value`"),
    }
}

/// `--help` comes last, so the arguments before it are parsed and the command does not run.
fn parses(files: &Scratch, command: &str, arguments: &str) -> bool {
    offline(files, command)
        .words(arguments)
        .words("--help")
        .run()
        .code
        == Some(0)
}

fn add_flag(surface: &mut Surface, files: &Scratch, command: &str, item: &HelpItem) {
    let words = item.usage.split([' ', ',', '[']);
    let mut names: Vec<&str> = words.filter(|word| word.starts_with('-')).collect();
    let long = *names.last().unwrap();
    names.extend(item.note("alias"));
    names.extend(item.note("aliases"));
    let subject = format!("poolkeeper {command} {long}").replace("  ", " ");

    let choices = item.note("possible values");
    let value = if item.usage.contains(" <") {
        choices
            .first()
            .copied()
            .unwrap_or_else(|| sample_value(long))
    } else {
        ""
    };
    let form = if value.is_empty() {
        "without a value"
    } else {
        "with a value"
    };
    for name in names {
        assert!(
            parses(files, command, &format!("{name} {value}")),
            "`poolkeeper {command} {name} {value}` does not parse: fix the flag, or its sample if the flag is new"
        );
        surface.add(&subject, form, name);
    }
    if item.usage.contains("[=") && parses(files, command, &format!("{long}=false")) {
        surface.add(&subject, "accepts", "=false");
    }
    if !value.is_empty() && parses(files, command, &format!("{long} {value} {long} {value}")) {
        surface.add(&subject, "repeats", "yes");
    }
    for choice in choices {
        surface.add(&subject, "accepts", choice);
    }
    // A default of several words is a description, not a value.
    if let [default] = item.note("default")[..]
        && !default.contains(' ')
    {
        surface.add(&subject, "default", default);
    }
}

fn add_command(surface: &mut Surface, files: &Scratch, command: &str) {
    let name = format!("poolkeeper {command}");
    surface.add_subject(name.trim());
    let mut position = 0;
    for item in help_items(files, command) {
        if item.section == "Commands:" && item.usage != "help" {
            add_command(surface, files, format!("{command} {}", item.usage).trim());
        } else if item.section == "Arguments:" {
            position += 1;
            let subject = format!("{name} argument {position}");
            surface.add_subject(&subject);
            if item.usage.starts_with('[') {
                surface.add(&subject, "optional", "yes");
            }
            if item.usage.ends_with("...") {
                surface.add(&subject, "repeats", "yes");
            }
            for choice in item.note("possible values") {
                surface.add(&subject, "accepts", choice);
            }
        } else if item.usage.starts_with('-') {
            add_flag(surface, files, command, &item);
        }
    }
}

#[test]
fn every_command_keeps_its_flags_and_arguments() {
    let mut surface = Surface::default();
    add_command(&mut surface, &Scratch::default(), "");
    assert_compatible("flags", &surface);
}

//! What a command works on: where its nodes, policies and pool definitions come from.

use std::path::{Path, PathBuf};

use tokio::sync::OnceCell;

use super::error::Error;
use super::filter::NodeFilter;
use crate::cloud;
use crate::cluster::{self, ApiClient, Connection};
use crate::input::Source;
use crate::model::node::Node;
use crate::model::reserved::Conventions;
use crate::model::revision::Revision;
use crate::model::shell;

pub struct Target {
    pub connection: Connection,
    pub conventions: Conventions,
    /// If there are none, policies come from the cluster.
    pub policy_files: Vec<PathBuf>,
    /// Whether these are all the policies, so that the keys of any other policy are undone.
    pub prune: bool,
    /// Whether an edit has to pass the guard before it reaches any node.
    pub guard: bool,
    /// The revisions that `--approve` lets through.
    pub approvals: Vec<Revision>,
    /// The nodes to write or report. The guard and the steps of a rollout look at all of them.
    pub filter: NodeFilter,
    /// If it is given, the cluster is not asked for anything, not even for policies.
    pub node_dump: Option<PathBuf>,
    pub definitions: cloud::Sources,
    /// The arguments that would give another command the same `definitions`.
    pub definition_arguments: Vec<String>,
    /// How many nodes are worked on at once.
    pub concurrency: usize,
    /// Created on first use, because a command that works offline needs no kubeconfig.
    pub client: OnceCell<ApiClient>,
}

impl Target {
    pub(super) async fn api(&self) -> Result<&ApiClient, cluster::Error> {
        self.client
            .get_or_try_init(|| ApiClient::new(&self.connection))
            .await
    }

    /// The kubeconfig's name for the cluster, once the command has connected to one.
    pub fn context_in_use(&self) -> Option<String> {
        self.client.get()?;
        self.connection.context_name()
    }

    pub(super) fn policies_come_from_cluster(&self) -> bool {
        self.policy_files.is_empty()
    }

    pub(super) fn selects(&self, node: &Node) -> bool {
        self.filter.selects(node, &self.conventions.pool_keys)
    }

    /// Refuses to read standard input twice, because the second reader would find it empty.
    /// `other_inputs` are the paths in the command's own options.
    pub(super) fn check_stdin(&self, other_inputs: &[PathBuf]) -> Result<(), Error> {
        let inputs = self
            .policy_files
            .iter()
            .chain(&self.definitions.files)
            .chain(&self.node_dump)
            .chain(other_inputs);
        if inputs.filter(|path| *path == Path::new("-")).count() > 1 {
            return Err(Error::new(
                "standard input is named more than once",
                "put all but one of the inputs in files",
            ));
        }
        Ok(())
    }

    /// How the commands that advice suggests reach the same cluster with the same policies.
    pub(super) fn tools(&self) -> cloud::Tools {
        let mut flags = self.input_flags();
        flags.extend(self.definition_flags());
        cloud::Tools {
            connection_flags: self.connection_flags().join(" "),
            poolkeeper_flags: flags.join(" "),
            has_definition_files: !self.definitions.files.is_empty(),
        }
    }

    pub(super) fn connection_flags(&self) -> Vec<String> {
        let mut flags = Vec::new();
        if let Some(path) = &self.connection.kubeconfig {
            flags.push(flag("--kubeconfig", &path.display().to_string()));
        }
        if let Some(context) = &self.connection.context {
            flags.push(flag("--context", context));
        }
        flags
    }

    /// The flags that run another command on the same cluster with the same policies, and on all
    /// of its nodes.
    fn flags(&self) -> Vec<String> {
        let mut flags = self.input_flags();
        if self.prune {
            flags.push("--prune".into());
        }
        if self.guard {
            flags.push("--guard".into());
        }
        for revision in &self.approvals {
            flags.push(flag("--approve", revision));
        }
        flags
    }

    /// Those of `flags` that every command with policies takes.
    fn input_flags(&self) -> Vec<String> {
        let mut flags = file_flags("-f", &self.policy_files, "POLICY_FILE");
        flags.extend(self.connection_flags());
        for key in self.conventions.pool_keys.custom_keys() {
            flags.push(flag(&format!("--pool-{}", key.kind()), key.name()));
        }
        let startup_taint = &self.conventions.startup_taint;
        if *startup_taint != Conventions::default().startup_taint {
            flags.push(flag(
                "--gate-taint",
                startup_taint.as_deref().unwrap_or_default(),
            ));
        }
        flags
    }

    fn definition_flags(&self) -> Vec<String> {
        // A later command could not read standard input or a pipe again.
        if self
            .definitions
            .files
            .iter()
            .any(|path| Source::is_pipe(path))
        {
            return Vec::new();
        }
        let arguments = self.definition_arguments.iter();
        arguments.map(|argument| shell::quote(argument)).collect()
    }

    /// The `import` command that sees the same policies, nodes and definitions.
    pub(super) fn import_command(&self) -> String {
        let mut words = vec!["poolkeeper import".to_owned()];
        words.extend(self.input_flags());
        words.extend(file_flags(
            "--nodes",
            self.node_dump.as_slice(),
            "NODE_DUMP",
        ));
        words.extend(self.definition_flags());
        words.join(" ")
    }

    /// The `apply` command that makes the changes that this target's `drift` shows.
    pub(super) fn apply_command(&self) -> String {
        let mut words = vec![self.apply_command_for_all_nodes()];
        words.extend(self.filter.flags());
        words.join(" ")
    }

    pub(super) fn apply_command_for_all_nodes(&self) -> String {
        let mut words = vec!["poolkeeper apply".to_owned()];
        words.extend(self.flags());
        // The guard counts empty pools, which only their definitions show.
        if self.guard {
            words.extend(self.definition_flags());
        }
        words.join(" ")
    }
}

fn flag(name: &str, value: &str) -> String {
    format!("{name} {}", shell::quote(value))
}

/// A later command could not read the pipes among `paths` again, and without the flag it would read
/// the cluster instead. So one shell variable stands for them, which stops the command if it is unset.
fn file_flags(name: &str, paths: &[PathBuf], variable: &str) -> Vec<String> {
    let mut flags = Vec::new();
    let mut has_pipe = false;
    for path in paths {
        if Source::is_pipe(path) {
            has_pipe = true;
        } else {
            flags.push(flag(name, &path.display().to_string()));
        }
    }
    if has_pipe {
        flags.push(format!("{name} \"${{{variable}:?}}\""));
    }
    flags
}

//! The actions of a blue/green replacement with Terraform. One apply adds the new pool (green), and
//! a later one removes the old pool (blue).

use super::change::Change;
use crate::cloud::runbook::{Action, CloudActions, PoolRef, Runbook};
use crate::cloud::shell::CommandLine;
use crate::cloud::tools::Tools;

const APPLY: &str = "terraform apply";

/// `blue` is the name of the old pool, or `None` if it is unknown or sensitive.
pub fn steps(change: &Change, blue: Option<&str>, tools: &Tools) -> Vec<String> {
    let label = change.resource_type.cloud.pool_label;
    let green = PoolRef::in_variable(label, "green", "GREEN", "the name of the new pool");
    let runbook = Runbook {
        tools,
        cloud: actions(change),
        blue: match blue {
            Some(name) => PoolRef::named(label, name),
            None => PoolRef::in_variable(label, "blue", "BLUE", "the name of the old pool"),
        },
        green: Some(green),
        policy_notes: Vec::new(),
        deletes_empty_dir: true,
    };
    runbook.lines()
}

fn actions(change: &Change) -> CloudActions {
    let apply = || Action::run(vec![CommandLine::new(APPLY)]);
    // The only inline pool that gets a runbook is an AKS cluster's default pool. That pool cannot
    // be removed, so it is recreated once it is empty.
    let (green_resource, last_edit) = if change.resource_type.is_cluster() {
        (
            "an azurerm_kubernetes_cluster_node_pool with the change and mode = \"System\"",
            "Make the edit again, with temporary_name_for_rotation set, while the pool is empty.",
        )
    } else {
        (
            "a copy of it with the change and a new name",
            "Remove it from the configuration.",
        )
    };
    let disable = change.resource_type.cloud.disable_autoscaling;
    CloudActions {
        create_green: apply().with_note(format!(
            "Undo the edit to {}. Add {green_resource}, so that this apply only adds a pool.",
            change.address
        )),
        stop_autoscaling: Some(apply().with_note(format!("If it autoscales, {disable}."))),
        delete_blue: apply().with_note(last_edit),
        restore_autoscaling: apply()
            .with_note("Restore the old pool's autoscaling, and turn off the new pool's."),
        delete_green: apply().with_note("Remove the new pool from the configuration."),
    }
}

//! The AKS steps of a blue/green replacement.

use super::api_call;
use super::commands::{az, disable_autoscaler, enable_autoscaler};
use super::info::AKS_DOMAIN;
use super::pool::{is_autoscaled, is_spot, is_windows};
use crate::cloud::definition::Definition;
use crate::cloud::flags::append_all_flags;
use crate::cloud::provider::{AutoscalingCommands, CreateRequest, NameFormat, PoolReplacement};
use crate::cloud::runbook::Action;
use crate::cloud::shell::CommandLine;
use crate::cloud::values::integer;
use crate::model::label::is_in_domain;

/// The values that AKS gives a new pool, and that no flag of az can ask for.
const IMPLIED_BY_FLAGS: [(&str, &str); 2] = [
    ("securityProfile.sshAccess", "LocalUser"),
    ("workloadRuntime", "OCIContainer"),
];

pub struct AksReplacement;

impl PoolReplacement for AksReplacement {
    fn name_format(&self, pool: &Definition) -> NameFormat {
        NameFormat {
            max_length: if is_windows(pool) { 6 } else { 12 },
            separator: "",
        }
    }

    fn create_request(&self, _blue: &Definition, green: &Definition) -> CreateRequest {
        let mut request = green.clone();
        let mut notes = Vec::new();
        if is_spot(green) {
            for field in ["upgradeSettings.maxSurge", "upgradeSettings.maxUnavailable"] {
                if !green.text(field).is_empty() {
                    notes.push(format!("It has no {field}, because it is a Spot pool."));
                }
                request.unset(field);
            }
        } else {
            request.unset("scaleSetEvictionPolicy");
            request.unset("spotMaxPrice");
        }
        if !is_autoscaled(green) {
            request.unset("minCount");
            request.unset("maxCount");
        }
        // A pool of single virtual machines has its sizes in `virtualMachinesProfile`.
        if green.get("virtualMachinesProfile").is_null() {
            request.set("count", initial_count(&request));
        }
        remove_aks_keys(&mut request);
        CreateRequest {
            pool: request,
            notes,
        }
    }

    fn create_commands(&self, _blue: &Definition, green: &Definition) -> Vec<CommandLine> {
        match append_all_flags(az("add", green), green, &IMPLIED_BY_FLAGS) {
            Some(command) => vec![command],
            None => vec![api_call::create(green), az("wait", green).raw("--created")],
        }
    }

    fn autoscaling_commands(&self, pool: &Definition) -> Option<AutoscalingCommands> {
        if !is_autoscaled(pool) {
            return None;
        }
        Some(AutoscalingCommands {
            disable: vec![disable_autoscaler(pool)],
            restore: Vec::from_iter(enable_autoscaler(pool)),
        })
    }

    fn delete(&self, pool: &Definition) -> Action {
        Action::run(vec![az("delete", pool)])
    }
}

/// At least one node, and within the autoscaler's bounds.
fn initial_count(pool: &Definition) -> i64 {
    let min = integer(pool.get("minCount"));
    let max = integer(pool.get("maxCount"));
    let count = integer(pool.get("count")).max(min).max(1);
    if max > 0 { count.min(max) } else { count }
}

/// AKS adds these keys again where they apply. Copying them would be wrong if, for example, the
/// new pool is no longer a spot pool.
fn remove_aks_keys(pool: &mut Definition) {
    let mut keys = pool.listed_keys();
    keys.labels = keys
        .labels
        .iter()
        .filter(|(key, _)| !is_in_domain(key, AKS_DOMAIN))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    keys.taints
        .retain(|taint| !is_in_domain(&taint.key, AKS_DOMAIN));
    pool.set_listed_keys(&keys);
}

//! The GKE steps of a blue/green replacement.

use super::api_call;
use super::commands::{disable_autoscaling, enable_autoscaling};
use super::flags::SURGE_FIELDS;
use super::gcloud::confirmed;
use super::pool::{is_autoscaled, without_gke_keys};
use crate::cloud::definition::Definition;
use crate::cloud::fields::items;
use crate::cloud::flags::append_all_flags;
use crate::cloud::provider::{AutoscalingCommands, CreateRequest, NameFormat, PoolReplacement};
use crate::cloud::runbook::Action;
use crate::cloud::shell::CommandLine;
use crate::cloud::values::{integer, is_true};

/// The values that gcloud sends without a flag of their own.
const IMPLIED_BY_FLAGS: [(&str, &str); 1] = [(
    "config.reservationAffinity.key",
    "compute.googleapis.com/reservation-name",
)];

pub struct GkeReplacement;

impl PoolReplacement for GkeReplacement {
    fn name_format(&self, _pool: &Definition) -> NameFormat {
        NameFormat {
            max_length: 40,
            separator: "-",
        }
    }

    fn create_request(&self, blue: &Definition, green: &Definition) -> CreateRequest {
        let mut pool = without_gke_keys(green);
        // Green shares blue's range of pod addresses, which cannot be created a second time.
        for field in [
            "networkConfig.createPodRange",
            "networkConfig.podIpv4CidrBlock",
        ] {
            if !blue.differs(green, field) {
                pool.unset(field);
            }
        }

        // The API omits a surge setting that is zero, but gcloud needs both or neither.
        if SURGE_FIELDS.iter().any(|field| !green.get(field).is_null()) {
            for field in SURGE_FIELDS {
                pool.set(field, integer(green.get(field)));
            }
        }

        let count = nodes_per_zone(green);
        pool.set("initialNodeCount", count);
        let note = format!(
            "It starts with {count} in each zone, because a GKE definition does not say how many \
             nodes {} has now.",
            blue.name
        );
        CreateRequest {
            pool,
            notes: vec![note],
        }
    }

    fn create_commands(&self, blue: &Definition, green: &Definition) -> Vec<CommandLine> {
        match append_all_flags(confirmed("create", green), green, &IMPLIED_BY_FLAGS) {
            Some(command) => vec![command],
            None => api_call::create(blue, green),
        }
    }

    fn autoscaling_commands(&self, pool: &Definition) -> Option<AutoscalingCommands> {
        if !is_autoscaled(pool) {
            return None;
        }
        Some(AutoscalingCommands {
            disable: vec![disable_autoscaling(pool)],
            restore: Vec::from_iter(enable_autoscaling(pool)),
        })
    }

    fn delete(&self, pool: &Definition) -> Action {
        let action = Action::run(vec![confirmed("delete", pool)]);
        if is_true(pool.get("nodeDrainConfig.respectPdbDuringNodePoolDeletion")) {
            return action;
        }
        action.with_note("GKE ignores disruption budgets when it deletes a pool.")
    }
}

/// At least one, and otherwise within the autoscaler's bounds.
fn nodes_per_zone(pool: &Definition) -> i64 {
    let number = |field| integer(pool.get(field));
    let mut count = number("initialNodeCount");
    if is_autoscaled(pool) {
        let zones = items(pool.get("locations")).count().max(1) as i64;
        let total_min = number("autoscaling.totalMinNodeCount").saturating_add(zones - 1);
        let min = number("autoscaling.minNodeCount").max(total_min / zones);
        let max =
            number("autoscaling.maxNodeCount").max(number("autoscaling.totalMaxNodeCount") / zones);
        count = count.max(min).min(max);
    }
    count.max(1)
}

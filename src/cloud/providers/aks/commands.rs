//! The `az aks nodepool` commands that update an agent pool.

use super::api_call;
use super::pool::is_autoscaled;
use crate::cloud::definition::Definition;
use crate::cloud::fields::is_within;
use crate::cloud::flags::append_flags;
use crate::cloud::shell::CommandLine;
use crate::cloud::values::{integer, is_true};

/// The fields for which `az aks nodepool update` takes the same flag as `add`.
const UPDATED_BY_FLAGS: [&str; 7] = [
    "nodeLabels",
    "nodeTaints",
    "tags",
    "mode",
    "scaleDownMode",
    "upgradeSettings",
    "osSku",
];

/// The fields that `update` turns on with `--enable-NAME` and off with `--disable-NAME`.
const SWITCHES: [(&str, &str); 4] = [
    ("enableFips", "fips-image"),
    ("securityProfile.enableVtpm", "vtpm"),
    ("securityProfile.enableSecureBoot", "secure-boot"),
    ("artifactStreamingProfile.enabled", "artifact-streaming"),
];

/// A subcommand of `az aks nodepool`, with the flags that identify the pool.
pub fn az(subcommand: &str, pool: &Definition) -> CommandLine {
    let cluster = &pool.cluster;
    CommandLine::new("az aks nodepool")
        .raw(subcommand)
        .flag_or_variable(
            "--resource-group",
            cluster.location.as_deref(),
            "RESOURCE_GROUP",
        )
        .flag_or_variable("--cluster-name", cluster.name.as_deref(), "CLUSTER")
        .flag("--name", &pool.name)
        .optional_flag("--subscription", cluster.account.as_deref())
}

pub fn update(current: &Definition, desired: &Definition, field: &str) -> Option<Vec<CommandLine>> {
    let with_flag = |command| {
        desired
            .provider
            .flag(field)?
            .append_to(command, desired.get(field))
    };
    let command = match field {
        "enableAutoScaling" | "minCount" | "maxCount" => update_autoscaler(current, desired)?,
        // az refuses to scale a pool until its autoscaler is off.
        "count" if is_autoscaled(current) => {
            return Some(vec![
                disable_autoscaler(current),
                with_flag(az("scale", current))?,
            ]);
        }
        "count" => with_flag(az("scale", current))?,
        "orchestratorVersion" => with_flag(az("upgrade", current).raw("--yes"))?,
        _ => {
            let property = field.split('.').next()?;
            update_with_flags(current, desired, field)
                .unwrap_or_else(|| api_call::update(desired, property))
        }
    };
    Some(vec![command])
}

fn update_with_flags(
    current: &Definition,
    desired: &Definition,
    field: &str,
) -> Option<CommandLine> {
    if let Some((_, name)) = SWITCHES.iter().find(|(switch, _)| *switch == field) {
        let verb = if is_true(desired.get(field)) {
            "enable"
        } else {
            "disable"
        };
        return Some(az("update", current).raw(&format!("--{verb}-{name}")));
    }
    let object = UPDATED_BY_FLAGS
        .iter()
        .find(|object| is_within(field, object))?;
    desired.provider.flag(field)?;
    append_flags(az("update", current), desired, |other| {
        is_within(other, object) && current.differs(desired, other)
    })
}

fn update_autoscaler(current: &Definition, desired: &Definition) -> Option<CommandLine> {
    if !is_autoscaled(desired) {
        Some(disable_autoscaler(current))
    } else if is_autoscaled(current) {
        set_autoscaler_bounds(desired, "--update-cluster-autoscaler")
    } else {
        enable_autoscaler(desired)
    }
}

pub fn enable_autoscaler(pool: &Definition) -> Option<CommandLine> {
    set_autoscaler_bounds(pool, "--enable-cluster-autoscaler")
}

pub fn disable_autoscaler(pool: &Definition) -> CommandLine {
    az("update", pool).raw("--disable-cluster-autoscaler")
}

/// Returns `None` if the pool has no maximum size.
fn set_autoscaler_bounds(pool: &Definition, action_flag: &str) -> Option<CommandLine> {
    if integer(pool.get("maxCount")) <= 0 {
        return None;
    }
    let command = az("update", pool).raw(action_flag);
    append_flags(command, pool, |field| {
        matches!(field, "minCount" | "maxCount")
    })
}

//! Weighs the evidence that a person set a key. Who wrote it comes first, and its name second.

use super::platform::{is_device_taint, is_never_manual, is_system, is_system_on};
use crate::model::glob::glob_matches;
use crate::model::key::Key;
use crate::model::node::{FieldManager, Node};
use crate::model::well_known::HOSTNAME_LABEL;

/// Field managers that act for a person or a one-off script. Any other manager is assumed to be a
/// controller, which will set the same keys on a replacement node.
const MANUAL_MANAGERS: [&str; 15] = [
    "kubectl*",
    "oc",
    "k9s*",
    "k3s-kubectl",
    "node-fetch", // Lens
    "Lens*",
    "headlamp*",
    "dashboard*",
    "Mozilla", // any web console
    "GoogleCloudConsole",
    "curl",
    "python-requests",
    "OpenAPI-Generator", // the Python client, and so Ansible
    "Terraform",
    "HashiCorp",
];

/// The evidence that a new node would lack a key. Sorts the strongest first.
///
/// Kubernetes tracks who set each label and annotation. For taints it tracks only who last wrote the
/// whole list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Evidence {
    /// `managedFields` names a manual tool. For a taint, the pool's definition also lacks it.
    Confirmed,
    /// A manual tool wrote the taint list last, but the node may have registered with this taint.
    TaintList,
    /// The node comes from a dump that has no `managedFields`.
    Unrecorded,
    /// The node's record names a policy that is not among the given ones.
    Orphaned,
    /// A manual tool wrote the taint list last and the pool lacks the taint, but its name is a platform's.
    SystemTaint,
    /// A controller wrote the taint list last.
    TaintListRewritten,
    /// Undo restored this key or left it in place, which made poolkeeper its only field manager.
    Restored,
}

impl Evidence {
    /// Explains to the user why the evidence is not conclusive. `None` if it is.
    pub fn caveat(self) -> Option<&'static str> {
        match self {
            Self::Confirmed => None,
            Self::TaintList => Some(
                "Kubernetes records who last changed the taints, not who added each one, \
                 so this taint may also be in the pool's definition",
            ),
            Self::Unrecorded => Some(
                "the dump does not show who set it; \
                 create the dump with `kubectl get nodes -o json --show-managed-fields`",
            ),
            Self::Orphaned => Some("the policy that set it was not found"),
            Self::SystemTaint => Some(
                "a person changed the taints last, but the name of this one belongs to a platform",
            ),
            Self::TaintListRewritten => {
                Some("a controller changed the taints last, which hides who added this one")
            }
            Self::Restored => Some("poolkeeper's undo left it there, which hides who set it first"),
        }
    }

    /// Whether `import` takes the key only if `--include` names it.
    pub fn is_doubtful(self) -> bool {
        self > Self::Unrecorded
    }
}

/// Where the keys that a pool's nodes register with are known from.
#[derive(Clone, Copy, PartialEq)]
pub enum InitialKeys {
    Definition,
    /// Another node of the pool still has the taints that it registered with.
    OtherNode,
    Unknown,
}

/// The evidence that a person set `key`, which is not among the pool's known initial keys. `None` if
/// it seems to come from somewhere else.
pub fn weigh(node: &Node, key: &Key, initial_keys: InitialKeys) -> Option<Evidence> {
    if is_never_manual(node, key) {
        None
    } else if node.field_managers.is_none() {
        may_be_manual(node, key, initial_keys).then_some(Evidence::Unrecorded)
    } else if key.is_taint() {
        weigh_taint(node, key, initial_keys)
    } else {
        weigh_metadata(node, key)
    }
}

/// Goes by the name alone.
fn may_be_manual(node: &Node, key: &Key, initial_keys: InitialKeys) -> bool {
    match key {
        // Nearly all annotations are some controller's notes, under names that no table could list.
        Key::Annotation(_) => false,
        _ if is_device_taint(key) => initial_keys == InitialKeys::Definition,
        _ => !is_system_on(node, key),
    }
}

fn weigh_metadata(node: &Node, key: &Key) -> Option<Evidence> {
    let managers = || node.managers_of(key);
    managers().next()?;
    if managers().all(FieldManager::is_poolkeeper) {
        return (!is_system_on(node, key)).then_some(Evidence::Restored);
    }
    managers().all(is_manual).then_some(Evidence::Confirmed)
}

fn weigh_taint(node: &Node, key: &Key, initial_keys: InitialKeys) -> Option<Evidence> {
    if node.managers_of(key).any(created_node) {
        return None;
    }
    let was_edited_by_hand = node.managers_of(key).any(is_manual);
    if is_system(key) && !is_device_taint(key) {
        let is_suspect = was_edited_by_hand && initial_keys != InitialKeys::Unknown;
        return is_suspect.then_some(Evidence::SystemTaint);
    }
    Some(if !was_edited_by_hand {
        Evidence::TaintListRewritten
    } else if initial_keys == InitialKeys::Definition {
        Evidence::Confirmed
    } else {
        Evidence::TaintList
    })
}

/// Whether this manager created the Node object, whichever tool it used.
pub fn created_node(manager: &FieldManager) -> bool {
    matches!(&*manager.name, "kubelet" | "kubectl-create")
        || manager
            .keys
            .iter()
            .any(|key| &**key.name() == HOSTNAME_LABEL)
}

/// Whether this manager is a person or a script that edited the node after it was created. These
/// are all that `at_risk` needs to find the keys with strong evidence.
pub fn is_manual(manager: &FieldManager) -> bool {
    let is_manual_tool = MANUAL_MANAGERS
        .iter()
        .any(|pattern| glob_matches(pattern, &manager.name));
    is_manual_tool && !created_node(manager)
}

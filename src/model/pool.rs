//! Determines a node's pool from its labels and annotations.

use std::ops::RangeInclusive;

use super::key::Key;
use super::label;
use super::name::PoolName;
use super::node::Node;
use super::string_map::StringMap;
use super::text::Text;
use super::well_known::KARPENTER_POOL_LABEL;

/// Where each platform shows a node's pool, in order of precedence.
const PLATFORMS: [Platform; 18] = [
    Platform::reserved_label("cloud.google.com/gke-nodepool", "GKE"),
    Platform::reserved_label("eks.amazonaws.com/nodegroup", "EKS"),
    Platform::reserved_label("alpha.eksctl.io/nodegroup-name", "eksctl"),
    // Both of AKS's labels are empty on a node from node auto-provisioning, which is Karpenter.
    Platform::reserved_label("kubernetes.azure.com/agentpool", "AKS"),
    Platform::reserved_label(KARPENTER_POOL_LABEL, "Karpenter"),
    Platform::reserved_label("kops.k8s.io/instancegroup", "kOps"),
    Platform::reserved_label("doks.digitalocean.com/node-pool", "DigitalOcean"),
    Platform::reserved_label("lke.linode.com/pool-id", "Linode"),
    Platform::reserved_label("k8s.scaleway.com/pool", "Scaleway"),
    Platform::reserved_label("worker.gardener.cloud/pool", "Gardener"),
    Platform::reserved_label("agentpool", "AKS"),
    Platform::reserved_label("nodepool", "OVH"),
    // The Terraform module terraform-oci-oke puts it in each pool's initial node labels.
    Platform::label("oke.oraclecloud.com/pool.name", "OKE"),
    // Alibaba's own controllers read it, as `NodePoolLabel` and `NodePoolIDLabel`.
    Platform::label("alibabacloud.com/nodepool-id", "ACK"),
    // Seen on nodes, with the pool's UUID as its value.
    Platform::label("nodepool.ngpc.rxt.io/name", "Rackspace Spot"),
    // The cluster autoscaler's OCI provider reads it, as `NodePoolID`.
    Platform::annotation("oci.oraclecloud.com/node-pool-id", "OKE", Naming::Ocid),
    // kubernetes-sigs/cluster-api, `CommonNodeAnnotations` in machine_controller_noderef.go.
    Platform::annotation(
        "cluster.x-k8s.io/owner-name",
        "Cluster API",
        Naming::MachineOwner,
    ),
    // The nodelink controller of OpenShift's Machine API sets it.
    Platform::annotation("machine.openshift.io/machine", "OpenShift", Naming::Machine),
];

/// The kind of the object that `cluster.x-k8s.io/owner-name` names.
pub const OWNER_KIND_ANNOTATION: &str = "cluster.x-k8s.io/owner-kind";
pub const MACHINE_SET: &str = "MachineSet";

/// The characters of a generated suffix (k8s.io/apimachinery, `pkg/util/rand`). With no vowels among
/// them, a word is not mistaken for one.
pub const SUFFIX_CHARACTERS: &str = "bcdfghjklmnpqrstvwxz2456789";
/// Five random characters. Older releases of Cluster API used a hash, alone or before those.
pub const SUFFIX_LENGTHS: RangeInclusive<usize> = 5..=16;
/// A longer name is cut to this length, which removes its dash, before it gets the random characters.
pub const MAX_BASE_LENGTH: usize = 58;

struct Platform {
    key: &'static str,
    provider: &'static str,
    /// `None` for a label.
    naming: Option<Naming>,
    /// Whether policies may not name the key, and a bare `*` matches its pools. For a new row, either
    /// would change what existing policies do.
    is_reserved: bool,
}

impl Platform {
    const fn reserved_label(key: &'static str, provider: &'static str) -> Self {
        Self {
            is_reserved: true,
            ..Self::label(key, provider)
        }
    }

    const fn label(key: &'static str, provider: &'static str) -> Self {
        Self {
            key,
            provider,
            naming: None,
            is_reserved: false,
        }
    }

    const fn annotation(key: &'static str, provider: &'static str, naming: Naming) -> Self {
        Self {
            naming: Some(naming),
            ..Self::label(key, provider)
        }
    }

    fn source(&self) -> PoolSource {
        PoolSource {
            key: match self.naming {
                None => Key::Label(self.key.into()),
                Some(_) => Key::Annotation(self.key.into()),
            },
            provider: self.provider,
            naming: self.naming.unwrap_or(Naming::Value),
            is_reserved: self.is_reserved,
        }
    }
}

/// The pool labels that no policy may name, each with its provider.
pub const POOL_LABELS: [(&str, &str); 12] = {
    let mut labels = [("", ""); 12];
    let mut index = 0;
    while PLATFORMS[index].is_reserved {
        labels[index] = (PLATFORMS[index].key, PLATFORMS[index].provider);
        index += 1;
    }
    labels
};

/// How a key's value becomes a pool's name.
#[derive(Clone, Copy, Debug)]
pub enum Naming {
    Value,
    /// The unique part of `ocid1.nodepool.REALM.REGION.UNIQUE`. The whole is too long for a name.
    Ocid,
    /// A MachineSet's name without its suffix, which is its MachineDeployment's name and so outlasts
    /// a rollout. Any other owner, such as a MachinePool, keeps its name.
    MachineOwner,
    /// The MachineSet in `NAMESPACE/MACHINESET-SUFFIX`. A Machine without a suffix has no MachineSet.
    Machine,
}

/// A label or annotation that shows a node's pool.
#[derive(Clone, Debug)]
pub struct PoolSource {
    pub key: Key,
    pub provider: &'static str,
    pub naming: Naming,
    /// Whether policies may not name the key, and a bare `*` matches its pools.
    pub is_reserved: bool,
}

impl PoolSource {
    fn pool_name(&self, labels: &StringMap, annotations: &StringMap) -> Option<Text> {
        let Key::Annotation(key) = &self.key else {
            let value = labels.get(self.key.name());
            return value.filter(|value| !value.is_empty()).cloned();
        };
        let value: &str = annotations.get(key)?;
        let name = match self.naming {
            Naming::Value => value,
            Naming::Ocid => value.rsplit('.').next()?,
            Naming::MachineOwner => match annotations.get(OWNER_KIND_ANNOTATION) {
                Some(kind) if &**kind == MACHINE_SET => without_suffix(value).unwrap_or(value),
                _ => value,
            },
            Naming::Machine => without_suffix(value.rsplit('/').next()?)?,
        };
        // An annotation can hold any text, but policies and commands can name only a label value.
        (!name.is_empty() && label::check_value(name).is_ok()).then(|| name.into())
    }
}

/// `None` if the name does not end in a generated suffix.
fn without_suffix(name: &str) -> Option<&str> {
    let is_generated = |suffix: &str| suffix.chars().all(|c| SUFFIX_CHARACTERS.contains(c));
    if let Some((base, suffix)) = name.rsplit_once('-')
        && SUFFIX_LENGTHS.contains(&suffix.len())
        && is_generated(suffix)
    {
        return Some(base);
    }
    let (base, suffix) = name.split_at_checked(MAX_BASE_LENGTH)?;
    (suffix.len() == *SUFFIX_LENGTHS.start() && is_generated(suffix)).then_some(base)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    pub name: PoolName,
    /// The label or annotation that the name came from.
    pub key: Key,
    pub provider: &'static str,
    /// Whether a bare `*` in a policy's `pools` matches it.
    pub matches_bare_star: bool,
}

/// The keys that show a node's pool: the custom label, the custom annotation, then `PLATFORMS`.
#[derive(Clone, Debug)]
pub struct PoolKeys {
    sources: Vec<PoolSource>,
}

impl PoolKeys {
    /// The arguments are the values of `--pool-label` and `--pool-annotation`.
    pub fn new(label: Option<&str>, annotation: Option<&str>) -> Self {
        let platforms: Vec<PoolSource> = PLATFORMS.iter().map(Platform::source).collect();
        let label = label.map(|name| Key::Label(name.into()));
        let annotation = annotation.map(|name| Key::Annotation(name.into()));
        let mut sources = Vec::new();
        for key in label.into_iter().chain(annotation) {
            let known = platforms.iter().find(|source| source.key == key);
            sources.push(PoolSource {
                key,
                provider: known.map_or("custom", |source| source.provider),
                naming: known.map_or(Naming::Value, |source| source.naming),
                is_reserved: true,
            });
        }
        sources.extend(platforms);
        Self { sources }
    }

    /// In order of precedence. Those that are reserved come before the others.
    pub fn sources(&self) -> &[PoolSource] {
        &self.sources
    }

    pub fn source_with(&self, key: &Key) -> Option<&PoolSource> {
        self.sources.iter().find(|source| source.key == *key)
    }

    /// Whether `key` is an annotation that a node's pool may depend on.
    pub fn reads_annotation(&self, key: &Key) -> bool {
        matches!(key, Key::Annotation(name)
            if &**name == OWNER_KIND_ANNOTATION || self.source_with(key).is_some())
    }

    /// The keys that `--pool-label` and `--pool-annotation` name.
    pub fn custom_keys(&self) -> impl Iterator<Item = &Key> {
        let count = self.sources.len() - PLATFORMS.len();
        self.sources[..count].iter().map(|source| &source.key)
    }

    /// The labels among the sources.
    pub fn keys(&self) -> impl Iterator<Item = &Text> {
        self.sources
            .iter()
            .filter_map(|source| label_name(&source.key))
    }

    /// The keys whose arrival or change could put a node that is in `pool` into another one. A key
    /// that takes precedence over a reserved one is left out, to keep the usual write small.
    pub fn deciding_keys(&self, pool: Option<&Pool>) -> Vec<Key> {
        let mut keys = match pool {
            Some(pool) if pool.matches_bare_star => vec![pool.key.clone()],
            _ => Vec::from_iter(self.sources.iter().map(|source| source.key.clone())),
        };
        if keys.iter().any(|key| matches!(key, Key::Annotation(_))) {
            keys.push(Key::Annotation(OWNER_KIND_ANNOTATION.into()));
        }
        keys
    }

    pub fn pool_of_node(&self, node: &Node) -> Option<Pool> {
        self.find(&node.labels, &node.annotations)
    }

    /// For what has no annotations, such as a pool's definition. For a node, use `pool_of_node`.
    pub fn pool_of(&self, labels: &StringMap) -> Option<Pool> {
        self.find(labels, &StringMap::default())
    }

    pub fn find(&self, labels: &StringMap, annotations: &StringMap) -> Option<Pool> {
        self.sources.iter().find_map(|source| {
            Some(Pool {
                name: PoolName::new(source.pool_name(labels, annotations)?),
                key: source.key.clone(),
                provider: source.provider,
                matches_bare_star: source.is_reserved,
            })
        })
    }
}

fn label_name(key: &Key) -> Option<&Text> {
    matches!(key, Key::Label(_)).then(|| key.name())
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWNER: &str = "cluster.x-k8s.io/owner-name";
    const MACHINE: &str = "machine.openshift.io/machine";

    fn name_from(annotations: &[(&str, &str)]) -> Option<String> {
        let annotations = StringMap::from_iter(annotations.iter().copied());
        let pool = PoolKeys::new(None, None).find(&StringMap::default(), &annotations)?;
        Some(pool.name.to_string())
    }

    #[test]
    fn the_first_pool_label_wins_and_a_custom_label_comes_first() {
        for first in 0..POOL_LABELS.len() {
            let labels: StringMap = POOL_LABELS[first..]
                .iter()
                .map(|(key, _)| (*key, *key))
                .collect();
            let pool = PoolKeys::new(None, None).pool_of(&labels).unwrap();
            assert_eq!((&*pool.name, pool.provider), POOL_LABELS[first]);
        }
        let labels = StringMap::from_iter([("agentpool", "theirs"), ("example.com/pool", "own")]);
        let pool = PoolKeys::new(Some("example.com/pool"), None)
            .pool_of(&labels)
            .unwrap();
        assert_eq!(&*pool.name, "own");
    }

    #[test]
    fn reserved_sources_come_before_the_others() {
        let sources = PoolKeys::new(Some("a"), Some("b")).sources;
        assert!(sources.is_sorted_by_key(|source| !source.is_reserved));
    }

    #[test]
    fn a_cluster_api_pool_keeps_its_name_through_a_rollout() {
        let long = "a".repeat(MAX_BASE_LENGTH);
        for (kind, owner, expected) in [
            ("MachineSet", "prod-md-0-x7k2p", "prod-md-0"),
            ("MachineSet", "prod-md-0-9bqwz", "prod-md-0"),
            ("MachineSet", "prod-md-0-6d8f7b9c54", "prod-md-0"),
            ("MachineSet", "prod-md-0-6d8f7b9c54x9bqwz", "prod-md-0"),
            ("MachineSet", "prod-md-0-h4t6m-x7k2p", "prod-md-0-h4t6m"),
            ("MachineSet", &format!("{long}x7k2p"), &long),
            ("MachineSet", "gpu-large", "gpu-large"),
            ("MachinePool", "prod-mp-x7k2p", "prod-mp-x7k2p"),
            ("KubeadmControlPlane", "prod-cp", "prod-cp"),
        ] {
            let name = name_from(&[(OWNER_KIND_ANNOTATION, kind), (OWNER, owner)]);
            assert_eq!(name.as_deref(), Some(expected), "{kind} {owner}");
        }
    }

    #[test]
    fn an_openshift_pool_is_the_machine_set() {
        for (machine, expected) in [
            ("machines/c1-j8v2n-infra-a-q4wzt", Some("c1-j8v2n-infra-a")),
            ("machines/c1-j8v2n-master-0", None),
            ("machines/c1-j8v2n-master-q4wzt-1", None),
            ("machines/-q4wzt", None),
            ("", None),
        ] {
            let name = name_from(&[(MACHINE, machine)]);
            assert_eq!(name.as_deref(), expected, "{machine}");
        }
    }

    #[test]
    fn an_annotation_that_no_policy_could_name_is_no_pool() {
        for value in ["", "two words", "a\nb", "é", &"a".repeat(64)] {
            assert_eq!(name_from(&[(OWNER, value)]), None, "{value:?}");
        }
    }
}

//! The field table for GKE. The flags are those of `gcloud container node-pools create`.

use super::flags::{
    format_accelerator, format_count, format_reservation, format_sandbox, format_taints,
};
use crate::cloud::field::FlagFormat::{
    CommaSeparated, Custom, OptionalSwitch, Scalar, Switch, SwitchOr,
};
use crate::cloud::field::{Evidence, Field, alias, attributes, field, output_only, unknown};
use crate::model::verdict::Verdict::{InPlace, ReplacePool, Roll, Shrink};

const UPDATE_REQUEST: Evidence = Evidence::new("`UpdateNodePoolRequest`");
const NOT_IN_UPDATE: Evidence = Evidence::new("`UpdateNodePoolRequest` has no such field");
const SET_AUTOSCALING: Evidence = Evidence::new("`SetNodePoolAutoscalingRequest`");
const SET_MANAGEMENT: Evidence = Evidence::new("`SetNodePoolManagementRequest`");
const UPDATE_HELP: Evidence = Evidence::new("`gcloud container node-pools update --help`");
const UPGRADE_HELP: Evidence = Evidence::new("`gcloud container clusters upgrade --help`");
const CHANGES_PAGE: Evidence = Evidence::at(
    "GKE's page on managing clusters",
    "https://cloud.google.com/kubernetes-engine/docs/concepts/managing-clusters",
);
const CONTAINERD_PAGE: Evidence = Evidence::at(
    "GKE's page on containerd",
    "https://cloud.google.com/kubernetes-engine/docs/how-to/customize-containerd-configuration",
);
const RECREATES_BY_DEFAULT: Evidence =
    Evidence::new("`UpdateNodePoolRequest` has it, and by default recreates the nodes");
const IMMUTABLE: Evidence = Evidence::new("`NodeNetworkConfig` says that it cannot be changed");
const FORCES_NEW: Evidence = Evidence::new("the google provider replaces the pool");
const DRAIN_CONFIG: Evidence =
    Evidence::new("`NodeDrainConfig` applies only when a node is drained");
const CLUSTER_HELP: Evidence = Evidence::new("`gcloud container clusters update --help`");
const NOT_LISTED: Evidence = Evidence::at(
    "inferred: not a setting of the nodes, and not among GKE's changes that recreate them",
    "https://cloud.google.com/kubernetes-engine/docs/concepts/managing-clusters",
);
const MAINTENANCE_PAGE: Evidence = Evidence::at(
    "GKE's page on maintenance exclusions",
    "https://cloud.google.com/kubernetes-engine/docs/concepts/maintenance-windows-and-exclusions",
);
const DNS_PAGE: Evidence = Evidence::at(
    "GKE's page on Cloud DNS",
    "https://cloud.google.com/kubernetes-engine/docs/how-to/cloud-dns",
);
const LUSTRE_PAGE: Evidence = Evidence::new("GKE's page on the Managed Lustre CSI driver");
const ENCRYPTION_PAGE: Evidence = Evidence::new("GKE's page on inter-node transparent encryption");
const PROVIDER: Evidence = Evidence::at(
    "the google provider's source",
    "https://github.com/hashicorp/terraform-provider-google/tree/e03b7622a2/google/services/container",
);

/// A `NodePool`, and `google_container_node_pool`.
#[rustfmt::skip]
pub const POOL: &[Field] = &[
    field("version", Roll, UPGRADE_HELP).terraform(&["version"]).flag("--node-version", Scalar),
    field("initialNodeCount", ReplacePool, NOT_IN_UPDATE).flag("--num-nodes", Scalar),
    // `verdict_override` looks at the zones. This is the worst case, which is removing one.
    field("locations", Shrink, UPDATE_REQUEST)
        .terraform(&["node_locations"])
        .in_terraform(InPlace, UPDATE_REQUEST)
        .flag("--node-locations", CommaSeparated),

    field("config.machineType", Roll, UPDATE_REQUEST)
        .terraform(&["node_config.machine_type"])
        .flag("--machine-type", Scalar)
        .default("e2-medium"),
    field("config.imageType", Roll, UPGRADE_HELP)
        .terraform(&["node_config.image_type"])
        .flag("--image-type", Scalar),
    field("config.diskType", Roll, UPDATE_REQUEST)
        .terraform(&["node_config.disk_type"])
        .flag("--disk-type", Scalar)
        .default("pd-standard"),
    field("config.diskSizeGb", Roll, UPDATE_REQUEST)
        .terraform(&["node_config.disk_size_gb"])
        .flag("--disk-size", Scalar)
        .default("100"),
    field("config.bootDisk", Roll, UPDATE_REQUEST).terraform(&["node_config.boot_disk"]),
    alias("config.bootDisk.sizeGb", "config.diskSizeGb"),
    alias("config.bootDisk.diskType", "config.diskType"),
    field("config.bootDisk.provisionedIops", Roll, UPDATE_REQUEST)
        .flag("--boot-disk-provisioned-iops", Scalar),
    field("config.bootDisk.provisionedThroughput", Roll, UPDATE_REQUEST)
        .flag("--boot-disk-provisioned-throughput", Scalar),
    field("config.bootDiskKmsKey", ReplacePool, NOT_IN_UPDATE).flag("--boot-disk-kms-key", Scalar),
    field("config.storagePools", Roll, CHANGES_PAGE).terraform(&["node_config.storage_pools"]),
    field("config.spot", ReplacePool, NOT_IN_UPDATE).flag("--spot", Switch),
    field("config.preemptible", ReplacePool, NOT_IN_UPDATE).flag("--preemptible", Switch),
    field("config.accelerators", Roll, RECREATES_BY_DEFAULT)
        .flag("--accelerator", Custom(format_accelerator)),
    field("config.serviceAccount", ReplacePool, NOT_IN_UPDATE)
        .flag("--service-account", Scalar)
        .default("default"),
    field("config.oauthScopes", ReplacePool, NOT_IN_UPDATE).flag("--scopes", CommaSeparated),
    field("config.labels", InPlace, UPDATE_HELP)
        .terraform(&["node_config.labels"])
        .flag("--node-labels", CommaSeparated),
    field("config.taints", InPlace, UPDATE_HELP)
        .terraform(&["node_config.taint", "node_config.effective_taints"])
        .flag("--node-taints", Custom(format_taints)),
    field("config.taintConfig", InPlace, CHANGES_PAGE).terraform(&["node_config.taint_config"]),
    field("config.tags", InPlace, UPDATE_HELP)
        .terraform(&["node_config.tags"])
        .flag("--tags", CommaSeparated),
    field("config.resourceManagerTags", InPlace, CHANGES_PAGE)
        .terraform(&["node_config.resource_manager_tags"]),
    field("config.resourceLabels", Roll, UPDATE_HELP)
        .terraform(&["node_config.resource_labels"])
        .flag("--labels", CommaSeparated),
    field("config.metadata", ReplacePool, NOT_IN_UPDATE).flag("--metadata", CommaSeparated),
    field("config.minCpuPlatform", ReplacePool, NOT_IN_UPDATE).flag("--min-cpu-platform", Scalar),
    field("config.nodeGroup", ReplacePool, NOT_IN_UPDATE).flag("--node-group", Scalar),
    field("config.soleTenantConfig", ReplacePool, NOT_IN_UPDATE),
    field("config.localSsdCount", ReplacePool, NOT_IN_UPDATE).flag("--local-ssd-count", Scalar),
    field("config.localNvmeSsdBlockConfig", ReplacePool, NOT_IN_UPDATE),
    field("config.localNvmeSsdBlockConfig.localSsdCount", ReplacePool, NOT_IN_UPDATE)
        .flag("--local-nvme-ssd-block", Custom(format_count)),
    field("config.ephemeralStorageLocalSsdConfig", ReplacePool, NOT_IN_UPDATE),
    field("config.ephemeralStorageLocalSsdConfig.localSsdCount", ReplacePool, NOT_IN_UPDATE)
        .flag("--ephemeral-storage-local-ssd", Custom(format_count)),
    field("config.localSsdEncryptionMode", ReplacePool, NOT_IN_UPDATE),
    field("config.secondaryBootDisks", ReplacePool, NOT_IN_UPDATE),
    field("config.advancedMachineFeatures", ReplacePool, NOT_IN_UPDATE),
    field("config.advancedMachineFeatures.threadsPerCore", ReplacePool, NOT_IN_UPDATE)
        .flag("--threads-per-core", Scalar),
    field("config.advancedMachineFeatures.enableNestedVirtualization", ReplacePool, NOT_IN_UPDATE)
        .flag("--enable-nested-virtualization", Switch),
    field("config.sandboxConfig", ReplacePool, NOT_IN_UPDATE),
    field("config.sandboxConfig.type", ReplacePool, NOT_IN_UPDATE)
        .flag("--sandbox", Custom(format_sandbox)),
    field("config.reservationAffinity", ReplacePool, NOT_IN_UPDATE),
    field("config.reservationAffinity.consumeReservationType", ReplacePool, NOT_IN_UPDATE)
        .flag("--reservation-affinity", Custom(format_reservation)),
    field("config.reservationAffinity.values", ReplacePool, NOT_IN_UPDATE)
        .flag("--reservation", CommaSeparated),
    field("config.workloadMetadataConfig.mode", Roll, RECREATES_BY_DEFAULT)
        .terraform(&["node_config.workload_metadata_config"])
        .flag("--workload-metadata", Scalar),
    field("config.shieldedInstanceConfig.enableSecureBoot", ReplacePool, NOT_IN_UPDATE)
        .flag("--shielded-secure-boot", SwitchOr("--no-shielded-secure-boot")),
    field("config.shieldedInstanceConfig.enableIntegrityMonitoring", ReplacePool, NOT_IN_UPDATE)
        .flag("--shielded-integrity-monitoring", SwitchOr("--no-shielded-integrity-monitoring")),
    field("config.enableConfidentialStorage", ReplacePool, NOT_IN_UPDATE)
        .flag("--enable-confidential-storage", Switch),
    field("config.confidentialNodes", Roll, UPDATE_HELP).terraform(&["node_config.confidential_nodes"]),
    field("config.confidentialNodes.enabled", Roll, UPDATE_HELP)
        .flag("--enable-confidential-nodes", SwitchOr("--no-enable-confidential-nodes")),
    field("config.gvnic.enabled", Roll, UPDATE_HELP)
        .terraform(&["node_config.gvnic"])
        .flag("--enable-gvnic", SwitchOr("--no-enable-gvnic")),
    field("config.fastSocket", Roll, UPDATE_HELP).terraform(&["node_config.fast_socket"]),
    field("config.gcfsConfig.enabled", Roll, CHANGES_PAGE)
        .terraform(&["node_config.gcfs_config"])
        .flag("--enable-image-streaming", SwitchOr("--no-enable-image-streaming")),
    field("config.loggingConfig.variantConfig.variant", Roll, CHANGES_PAGE)
        .terraform(&["node_config.logging_variant"])
        .default("DEFAULT"),
    field("config.containerdConfig", Roll, CONTAINERD_PAGE).terraform(&["node_config.containerd_config"]),
    field("config.kubeletConfig", Roll, UPDATE_HELP).terraform(&["node_config.kubelet_config"]),
    field("config.kubeletConfig.insecureKubeletReadonlyPortEnabled", Roll, UPDATE_HELP).flag(
        "--enable-insecure-kubelet-readonly-port",
        OptionalSwitch("--no-enable-insecure-kubelet-readonly-port"),
    ),
    field("config.kubeletConfig.cpuCfsQuota", Roll, UPDATE_HELP).default("true"),
    field("config.kubeletConfig.cpuManagerPolicy", Roll, UPDATE_HELP).default("none"),
    field("config.linuxNodeConfig", Roll, UPDATE_HELP).terraform(&["node_config.linux_node_config"]),
    field("config.windowsNodeConfig", Roll, RECREATES_BY_DEFAULT)
        .terraform(&["node_config.windows_node_config"]),
    field("config.flexStart", Roll, RECREATES_BY_DEFAULT),
    field("config.maxRunDuration", Roll, RECREATES_BY_DEFAULT),
    field("config.lustreConfig", Roll, RECREATES_BY_DEFAULT),
    field("config.nodeImageConfig", Roll, RECREATES_BY_DEFAULT),
    field("config.nodeImageConfig.imageFamily", ReplacePool, NOT_IN_UPDATE),
    field("config.ubuntuKernelTrack", ReplacePool, NOT_IN_UPDATE),
    field("config.gpuDirectConfig", ReplacePool, NOT_IN_UPDATE),
    field("config.capacityWaitDuration", ReplacePool, NOT_IN_UPDATE),
    field("config.consolidationDelay", InPlace, CHANGES_PAGE),

    field("networkConfig.podRange", ReplacePool, IMMUTABLE).flag("--pod-ipv4-range", Scalar),
    field("networkConfig.createPodRange", ReplacePool, IMMUTABLE),
    field("networkConfig.podIpv4CidrBlock", ReplacePool, IMMUTABLE),
    field("networkConfig.network", ReplacePool, IMMUTABLE),
    field("networkConfig.subnetwork", ReplacePool, IMMUTABLE).flag("--subnetwork", Scalar),
    field("networkConfig.acceleratorNetworkProfile", ReplacePool, IMMUTABLE),
    field("networkConfig.additionalNodeNetworkConfigs", ReplacePool, FORCES_NEW),
    field("networkConfig.additionalPodNetworkConfigs", ReplacePool, FORCES_NEW),
    unknown("networkConfig.podCidrOverprovisionConfig"),
    unknown("networkConfig.datapathProvider"),
    field("networkConfig.enablePrivateNodes", Roll, RECREATES_BY_DEFAULT)
        .terraform(&["network_config.enable_private_nodes"])
        .flag("--enable-private-nodes", OptionalSwitch("--no-enable-private-nodes")),
    field("networkConfig.networkPerformanceConfig", Roll, CHANGES_PAGE)
        .terraform(&["network_config.network_performance_config"]),
    field("maxPodsConstraint.maxPodsPerNode", ReplacePool, NOT_IN_UPDATE)
        .flag("--max-pods-per-node", Scalar)
        .default("110"),
    field("placementPolicy.type", ReplacePool, NOT_IN_UPDATE).flag("--placement-type", Scalar),
    field("placementPolicy.policyName", ReplacePool, NOT_IN_UPDATE).flag("--placement-policy", Scalar),
    field("placementPolicy.tpuTopology", ReplacePool, NOT_IN_UPDATE).flag("--tpu-topology", Scalar),
    field("queuedProvisioning", Roll, RECREATES_BY_DEFAULT),
    field("bestEffortProvisioning", ReplacePool, NOT_IN_UPDATE),
    field("autopilotConfig", ReplacePool, NOT_IN_UPDATE),

    field("autoscaling.enabled", InPlace, SET_AUTOSCALING)
        .terraform(&["autoscaling"])
        .flag("--enable-autoscaling", SwitchOr("--no-enable-autoscaling")),
    field("autoscaling.minNodeCount", InPlace, SET_AUTOSCALING).flag("--min-nodes", Scalar),
    field("autoscaling.maxNodeCount", InPlace, SET_AUTOSCALING).flag("--max-nodes", Scalar),
    field("autoscaling.totalMinNodeCount", InPlace, SET_AUTOSCALING).flag("--total-min-nodes", Scalar),
    field("autoscaling.totalMaxNodeCount", InPlace, SET_AUTOSCALING).flag("--total-max-nodes", Scalar),
    field("autoscaling.locationPolicy", InPlace, SET_AUTOSCALING).flag("--location-policy", Scalar),
    field("autoscaling.autoprovisioned", InPlace, SET_AUTOSCALING)
        .warning("GKE may delete a pool that is auto-provisioned"),
    field("nodeDrainConfig", InPlace, DRAIN_CONFIG).terraform(&["node_drain_config"]),
    field("maintenancePolicy", InPlace, MAINTENANCE_PAGE),
    field("management.autoRepair", InPlace, SET_MANAGEMENT)
        .terraform(&["management.auto_repair"])
        .flag("--enable-autorepair", SwitchOr("--no-enable-autorepair")),
    field("management.autoUpgrade", InPlace, SET_MANAGEMENT)
        .terraform(&["management.auto_upgrade"])
        .flag("--enable-autoupgrade", SwitchOr("--no-enable-autoupgrade")),
    field("upgradeSettings", InPlace, UPDATE_REQUEST).terraform(&["upgrade_settings"]),
    field("upgradeSettings.strategy", InPlace, UPDATE_REQUEST).default("SURGE"),
    field("upgradeSettings.maxSurge", InPlace, UPDATE_REQUEST).flag("--max-surge-upgrade", Scalar),
    field("upgradeSettings.maxUnavailable", InPlace, UPDATE_REQUEST)
        .flag("--max-unavailable-upgrade", Scalar),

    attributes(&["node_count", "deletion_policy", "timeouts"], InPlace, PROVIDER),

    output_only("name"),
    output_only("selfLink"),
    output_only("instanceGroupUrls"),
    output_only("status"),
    output_only("statusMessage"),
    output_only("conditions"),
    output_only("podIpv4CidrSize"),
    output_only("updateInfo"),
    output_only("etag"),
    output_only("kubeletCertInfo"),
    output_only("management.upgradeOptions"),
    output_only("config.effectiveCgroupMode"),
    output_only("config.kubeletConfig.reservedResourcesConfig.effectiveCpuReservedMillicore"),
    output_only("config.kubeletConfig.reservedResourcesConfig.effectiveMemoryReservedMib"),
    output_only("networkConfig.podIpv4RangeUtilization"),
    output_only("networkConfig.networkTierConfig"),
    output_only("maintenancePolicy.exclusionUntilEndOfSupport.startTime"),
    output_only("maintenancePolicy.exclusionUntilEndOfSupport.endTime"),
];

/// The settings of `google_container_cluster` outside its inline pools.
#[rustfmt::skip]
pub const CLUSTER: &[Field] = &[
    attributes(&[
        "deletion_protection", "deletion_policy", "remove_default_node_pool", "timeouts",
    ], InPlace, PROVIDER),
    attributes(&["node_locations"], InPlace, CLUSTER_HELP),
    attributes(&["min_master_version", "release_channel", "gke_auto_upgrade_config"], InPlace, CHANGES_PAGE)
        .warning("GKE later upgrades the nodes of pools that have auto-upgrade"),
    attributes(&["logging_config", "logging_service", "cluster_autoscaling"], InPlace, CHANGES_PAGE),
    attributes(&["maintenance_policy"], InPlace, MAINTENANCE_PAGE),
    attributes(&["private_cluster_config.enable_private_nodes"], InPlace, CLUSTER_HELP)
        .warning("existing pools keep their addresses"),
    attributes(&[
        "node_pool_auto_config.network_tags", "node_pool_auto_config.resource_manager_tags",
    ], InPlace, CHANGES_PAGE),
    // Metadata, and the control plane.
    attributes(&[
        "resource_labels", "effective_labels", "terraform_labels", "enterprise_config", "fleet",
        "notification_config", "cost_management_config", "resource_usage_export_config",
        "master_authorized_networks_config", "control_plane_endpoints_config",
        "private_cluster_config.enable_private_endpoint",
        "private_cluster_config.master_global_access_config", "database_encryption",
        "enable_k8s_beta_apis", "enable_legacy_abac", "rbac_binding_config",
        "anonymous_authentication_config", "authenticator_groups_config", "identity_service_config",
        "workload_identity_config", "binary_authorization", "service_external_ips_config",
        "allow_net_admin", "autopilot_privileged_admission", "autopilot_cluster_policy_config",
        "pod_autoscaling", "vertical_pod_autoscaling",
    ], InPlace, NOT_LISTED),
    // Load balancers, and ranges for later pools.
    attributes(&[
        "gateway_api_config", "enable_l4_ilb_subsetting", "disable_l4_lb_firewall_reconciliation",
        "ip_allocation_policy.additional_pod_ranges_config",
        "ip_allocation_policy.additional_ip_ranges_config", "ip_allocation_policy.auto_ipam_config",
    ], InPlace, NOT_LISTED),
    // Add-ons that run as pods.
    attributes(&[
        "monitoring_config", "monitoring_service", "security_posture_config", "mesh_certificates",
        "secret_manager_config", "secret_sync_config", "enable_fqdn_network_policy",
        "enable_cilium_clusterwide_network_policy", "addons_config.horizontal_pod_autoscaling",
        "addons_config.http_load_balancing", "addons_config.cloudrun_config",
        "addons_config.config_connector_config", "addons_config.gke_backup_agent_config",
        "addons_config.gce_persistent_disk_csi_driver_config",
        "addons_config.gcp_filestore_csi_driver_config", "addons_config.gcs_fuse_csi_driver_config",
        "addons_config.ray_operator_config", "addons_config.stateful_ha_config",
    ], InPlace, NOT_LISTED),
    attributes(&["node_version"], Roll, CHANGES_PAGE),
    attributes(&[
        "enable_shielded_nodes", "network_policy", "addons_config.network_policy_config",
        "enable_intranode_visibility", "addons_config.dns_cache_config",
        "node_pool_defaults.node_config_defaults.gcfs_config",
    ], Roll, CHANGES_PAGE)
        .warning("GKE recreates the nodes of every pool, and may wait for a maintenance window"),
    attributes(&[
        "network_performance_config", "node_pool_auto_config.node_kubelet_config",
        "node_pool_auto_config.linux_node_config",
        "node_pool_defaults.node_config_defaults.insecure_kubelet_readonly_port_enabled",
    ], Roll, CHANGES_PAGE),
    attributes(&[
        "datapath_provider", "node_pool_defaults.node_config_defaults.containerd_config",
    ], Roll, CLUSTER_HELP),
    attributes(&["dns_config"], Roll, DNS_PAGE)
        .warning("you have to recreate the nodes yourself, and DNS can fail until you do"),
    attributes(&["addons_config.lustre_csi_driver_config"], Roll, LUSTRE_PAGE),
    attributes(&["in_transit_encryption_config"], Roll, ENCRYPTION_PAGE),
];

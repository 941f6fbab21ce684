//! Advice about pools' cloud-side definitions.

pub mod advise;
mod aks_api;
mod cluster;
mod commands;
mod credentials;
mod daemon;
mod eks_api;
mod files;
pub mod fixtures;
mod gke_api;
mod keys;
mod live;
pub mod mock_api;
mod moto;
mod recorded;
mod refusals;
mod runbook;
mod shell;
mod verdicts;

//! Analyses of nodes, policies and workloads that change nothing. Nothing here does I/O or reads
//! a clock.

pub mod at_risk;
pub mod health;
pub mod impact;
pub mod import;
pub mod migration;
mod resources;
pub mod workloads;

//! The chart, the kustomize bases, the alerts and the image, against a real API server.

mod admission;
mod argo;
mod bases;
mod chart;
mod controllers;
mod definitions;
mod dist;
mod guard;
mod helm;
mod image;
mod json;
mod lifecycle;
mod modes;
mod monitoring;
mod new_machine;
mod overlays;
mod permissions;
mod placement;
mod pod;
mod rollouts;
mod stale_crd;
mod status;
mod wait;
mod workloads;

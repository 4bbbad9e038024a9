//! The whole controller against the simulator.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod alternatives;
mod buffers;
mod class_drift;
mod class_takeover;
mod collection;
mod commands;
mod consolidation;
mod dashboards;
mod decision_log;
mod drains;
mod drift;
mod dry_runs;
mod families;
mod faults;
mod forecasts;
mod hints;
mod interruptions;
mod late_items;
mod leaders;
mod many_classes;
mod measured_memory;
mod metrics;
mod odd_claims;
mod overlays;
mod placement;
mod provisioning;
mod recovery;
mod removals;
mod repair;
mod reports;
mod reservations;
mod reserved_savings;
mod scrape;
mod shadow;
mod small_world;
mod standby;
mod static_pools;
mod status_checks;
mod takeover;
mod templates;
mod unsuitable_nodes;
mod volumes;
mod world;
mod zonal_shifts;

use std::time::Duration;

use clap::Args;
use tenon_actors::Config;
use tenon_model::{LateItems, Patterns};

use super::Unused;
use super::feature_gates::FeatureGates;
use super::values::{self, Switch};

// The settings that shape a plan. Every command that plans takes them, so that it plans as the controller would.
#[derive(Args, Clone, Debug)]
pub struct Policies {
    /// Comma-separated Name=bool pairs; a gate that is left out keeps its default
    #[arg(long, env, default_value = FeatureGates::defaults())]
    feature_gates: FeatureGates,
    /// Whether plans follow pods' preferred affinities and ScheduleAnyway spreads
    #[arg(long, env, default_value = "Respect", value_parser = ["Respect", "Ignore"])]
    preference_policy: String,
    /// Whether a pool whose minValues cannot be met launches nothing, or the most varied choice that it has
    #[arg(long, env, default_value = "Strict", value_parser = ["Strict", "BestEffort"])]
    min_values_policy: String,
    /// Must be true: pods with resource claims get no node
    #[arg(long, env, fixed_switch(true, "DRA simulation"))]
    ignore_dra_requests: bool,
    /// The fraction of an instance's memory that its kernel and hypervisor keep
    #[arg(long, env, default_value = "0.075", value_parser = values::fraction, allow_negative_numbers = true)]
    vm_memory_overhead_percent: f64,
    /// Network interfaces of each node that hold no pods
    #[arg(long, env, default_value = "0", value_parser = values::count, allow_negative_numbers = true)]
    reserved_enis: u32,
    /// Comma-separated globs of resources, and of label keys, that nodes gain after they boot
    #[arg(long, env)]
    ignored_resource_requests: Option<Patterns>,
    /// Comma-separated globs of label keys that nodes gain after they boot
    #[arg(long, env)]
    ignored_node_selector_requirements: Option<Patterns>,
    /// How long after it registers a node may still gain an ignored resource or label
    #[arg(long, env = "TENON_LATE_ITEM_TIMEOUT", default_value = "5m", value_parser = values::duration)]
    late_item_timeout: Duration,
    /// How long one plan may search before it settles for the best so far
    #[arg(long, env = "TENON_PLANNING_DEADLINE", default_value = "10s", value_parser = values::duration)]
    planning_deadline: Duration,
}

impl Policies {
    /// Call it once there is a log: it warns of gates that do not exist.
    pub fn apply(&self, config: &mut Config) {
        for name in &self.feature_gates.unknown {
            Unused::important(format!("FEATURE_GATES {name}"), "there is no such gate").log();
        }
        config.gates = self.feature_gates.gates;
        config.ignores_preferences = self.preference_policy == "Ignore";
        config.relaxes_min_values = self.min_values_policy == "BestEffort";
        config.vm_memory_overhead = self.vm_memory_overhead_percent;
        config.reserved_enis = self.reserved_enis;
        config.late_items = LateItems {
            resources: self.ignored_resource_requests.clone().unwrap_or_default(),
            labels: self.ignored_node_selector_requirements.clone().unwrap_or_default(),
        };
        config.late_item_timeout = self.late_item_timeout;
        config.planning_deadline = self.planning_deadline;
    }
}

//! What a command takes for granted about the controller, whose settings it does not read from the cluster.

use serde_json::Value;
use tenon_actors::Gates;

use crate::settings::GivenPolicies;
use crate::source::Input;

const NO_SHIFT: &str = "Zonal shifts are not read, so every zone is taken to be in service.";

pub fn notes(input: &Input, given: &GivenPolicies, gates: Gates) -> Vec<String> {
    let mut notes = Vec::new();
    let mut recorded = input.recorded.as_ref().map(|it| it.settings.clone()).unwrap_or_default();
    recorded.retain(|name, _| !given.0.contains_key(name));
    if !recorded.is_empty() {
        let flags: Vec<_> = GivenPolicies(recorded).flags().collect();
        notes.push(format!("The snapshot's settings are used: {}.", flags.join(" ")));
    }
    let has = |kind| input.objects.all(kind).next().is_some();
    let mut pools = input.objects.all("NodePool").filter_map(|json| serde_json::from_str::<Value>(json).ok());
    let has_static_pool = pools.any(|pool| !pool["spec"]["replicas"].is_null());
    for (is_present, what, is_on, gate) in [
        (has("NodeOverlay"), "a NodeOverlay", gates.node_overlay, "NodeOverlay"),
        (has("CapacityBuffer"), "a CapacityBuffer", gates.capacity_buffer, "CapacityBuffer"),
        (has_static_pool, "a pool with replicas", gates.static_capacity, "StaticCapacity"),
    ] {
        if is_present && !is_on {
            notes.push(format!(
                "There is {what}, but its gate is off here. If the controller has it on, give --feature-gates {gate}=true."
            ));
        }
    }
    notes.push(NO_SHIFT.to_owned());
    notes
}

//! When spot nodes may be replaced by other spot nodes.
//!
//! EC2 launches whichever alternative is least likely to be interrupted, and seldom the cheapest. A node that could be
//! replaced whenever one type is cheaper would be replaced again and again, until it had the scarcest type of all.

use tenon_model::CapacityType;

use super::mover::Mover;
use crate::problem::Problem;

/// A replacement lists no more types than this, so that the node which it becomes does not have so many cheaper ones.
pub const SPOT_TYPES: usize = 15;
pub const GATE_IS_OFF: &str = "spot is not replaced by spot while the feature gate SpotToSpotConsolidation is off";

pub fn has_spot(group: &[&Mover]) -> bool {
    group.iter().any(|node| node.is_bought_as(CapacityType::Spot))
}

/// Whether anything can replace a spot node. A reservation needs no gate.
pub fn is_replaceable(problem: &Problem) -> bool {
    problem.snapshot.replaces_spot || problem.shelves.iter().any(|shelf| shelf.has_free_reservation())
}

pub fn choice_needed() -> String {
    format!("a spot node is replaced only with a choice of {SPOT_TYPES} cheaper instance types")
}

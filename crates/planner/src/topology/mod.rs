//! Topology spread, pod affinity and pod anti-affinity, with the meanings that kube-scheduler gives them.
//!
//! Each rule becomes a check on a *tally*: a count, for each domain, of the pods that the rule cares about. Tallies
//! over hostnames are kept with their nodes, in [`Neighbours`], and all others in the [`Census`].

mod census;
mod rules;
mod selectors;

pub use census::{Census, Gate, Neighbours, Reach};
pub use rules::{Axis, Check, Place, Rule, Rules, Ties};
pub use selectors::Selectors;

//! What each resource is worth: the dual prices of the cheapest fleet, were nodes and pods cut into fractions.

use tenon_model::{Resources, Symbol, keys};

use super::simplex::maximise;

/// At these rates no node is worth more than it costs, so no nodes can hold pods for less than the pods' worth.
#[derive(Clone, Default)]
pub struct Rates {
    /// Of CPU, memory and pod slots.
    pub main: [f64; 3],
    others: Vec<(Symbol, f64)>,
    /// Of a node as such, when pods that keep apart need more nodes than their sizes do.
    pub node: f64,
}

pub fn main_amounts(resources: &Resources) -> [f64; 3] {
    [resources.cpu, resources.memory, resources.pods].map(|amount| amount.max(0) as f64)
}

impl Rates {
    /// `offers` are the room and the cost of each kind of node. All rates are zero if they cannot meet the demand.
    pub fn new(demand: &Resources, least_nodes: u32, offers: &[(&Resources, f64)]) -> Self {
        let is_offered = |(name, _): &(&str, i64)| offers.iter().any(|(room, _)| room.get(name) > 0);
        let demand: Vec<_> = demand.iter().filter(is_offered).collect();

        // Each variable is the worth of all of one demand, which keeps the coefficients within one.
        let shares = |(name, wanted): &(&str, i64)| {
            offers.iter().map(|(room, _)| (room.get(name) as f64 / *wanted as f64).clamp(0.0, 1.0)).collect()
        };
        let (mut gains, mut uses) = (vec![1.0; demand.len()], demand.iter().map(shares).collect::<Vec<_>>());
        if least_nodes > 1 {
            gains.push(f64::from(least_nodes));
            uses.push(vec![1.0; offers.len()]);
        }
        let mut rates = Self::default();
        let Some(totals) = maximise(&gains, uses, offers.iter().map(|(_, cost)| *cost).collect()) else { return rates };
        rates.node = totals.get(demand.len()).copied().unwrap_or(0.0);
        for ((name, wanted), total) in demand.into_iter().zip(totals) {
            let rate = total / wanted as f64;
            match [keys::CPU, keys::MEMORY, keys::PODS].iter().position(|main| *main == name) {
                Some(index) => rates.main[index] = rate,
                None if rate > 0.0 => rates.others.push((name.into(), rate)),
                None => {}
            }
        }
        rates
    }

    pub fn main_worth(&self, amounts: [f64; 3]) -> f64 {
        self.main[0] * amounts[0] + self.main[1] * amounts[1] + self.main[2] * amounts[2]
    }

    pub fn worth(&self, amounts: &Resources) -> f64 {
        let others = self.others.iter().map(|(name, rate)| amounts.get(name).max(0) as f64 * rate);
        self.main_worth(main_amounts(amounts)) + others.sum::<f64>()
    }
}

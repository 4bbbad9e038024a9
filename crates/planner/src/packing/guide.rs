//! What the pods that are left say about which nodes to try, and how to fill them.

use tenon_model::Resources;

use super::rates::{Rates, main_amounts};
use super::yard::{Bin, Yard};
use super::{Load, Node};

/// A resource that is plentiful still has this share of the fleet's cost, so that every pod is worth something.
const LEAST_SHARE: f64 = 0.003;
/// A node's free room keeps a shape that this share of the pods, taken from either extreme, could fill.
const EXTREME: f64 = 0.3;
const TINY_MILLICORES: i64 = 4000;
/// kube-scheduler shuffles spread pods among the nodes that have room for them. Each such node strands about this much
/// of its largest.
const STRANDED: f64 = 0.25;

#[derive(Clone)]
pub struct Guide {
    pub rates: Rates,
    /// Of one pod of each item.
    pub worth: Vec<f64>,
    /// The item whose pods call for more nodes than any other's, and what each is worth for that alone.
    pub loner: Option<(usize, f64)>,
    /// Of each bin, were it full.
    pub capacity: Vec<f64>,
    /// For each item: the least that a bin which can take it costs for its capacity.
    pub premium: Vec<f64>,
    /// For each main resource: the least and the most of it that pods use for a unit of worth.
    pub density: [(f64, f64); 3],
    /// For each bin: how far its ratio of memory to CPU is from that of the pods.
    pub misfit: Vec<f64>,
}

impl Guide {
    pub fn new(yard: &Yard, stock: &Load) -> Self {
        let demand = yard.requests(stock);
        let nodes_for = |(item, pods): &(usize, u32)| pods.div_ceil(yard.items[*item].per_node);
        let loner = stock.iter().max_by_key(|entry| nodes_for(entry));
        let rates_over = |is_counted: &dyn Fn(&Bin) -> bool| {
            let mut offers: Vec<_> =
                yard.bins.iter().filter(|bin| is_counted(bin)).map(|bin| (bin.room, bin.cost)).collect();
            offers.dedup();
            Rates::new(&demand, loner.map_or(0, nodes_for), &offers)
        };
        let mut rates = rates_over(&|_| true);
        // Tiny types can be the cheapest by far. Their rates say nothing about the pods that do not fit on them.
        let is_tiny = |bin: &Bin| {
            let too_large = stock.iter().filter(|(item, _)| !yard.items[*item].needs.requests.fits_in(bin.room));
            let share = |(item, pods): &(usize, u32)| {
                yard.items[*item].needs.requests.cpu as f64 * f64::from(*pods) / demand.cpu.max(1) as f64
            };
            !bin.exotic && bin.room.cpu < TINY_MILLICORES && too_large.map(share).sum::<f64>() > EXTREME
        };
        if rates.node <= 0.0 && yard.bins.iter().any(|bin| rates.worth(bin.room) > 0.99 * bin.cost && is_tiny(bin)) {
            rates = rates_over(&|bin| !is_tiny(bin));
        }

        let least = LEAST_SHARE * rates.worth(&demand).max(yard.bins.first().map_or(1.0, |bin| bin.cost));
        let wanted = main_amounts(&demand);
        let is_scarce = [0, 1, 2].map(|index| rates.main[index] * wanted[index] > least);
        rates.main = [0, 1, 2].map(|index| rates.main[index].max(least / wanted[index].max(1.0)));
        let useful = |room: &Resources| demand.iter().map(|(name, all)| (name, room.get(name).min(all))).collect();
        let capacity: Vec<f64> = yard.bins.iter().map(|bin| rates.worth(&useful(bin.room)) + rates.node).collect();
        let dearness: Vec<f64> = yard.bins.iter().zip(&capacity).map(|(bin, capacity)| bin.cost / capacity).collect();
        let mut premium = vec![1.0; yard.items.len()];
        for (item, _) in stock {
            premium[*item] = yard.bins_for(*item).map(|(bin, _)| dearness[bin]).fold(f64::MAX, f64::min);
        }

        let ratio = |[cpu, memory, _]: [f64; 3]| (memory.max(1.0) / cpu.max(1.0)).ln();
        Self {
            worth: yard
                .items
                .iter()
                .zip(&premium)
                .map(|(item, more)| rates.worth(&item.needs.requests) * more)
                .collect(),
            loner: loner.map(|(item, _)| (*item, rates.node / f64::from(yard.items[*item].per_node))),
            density: [0, 1, 2].map(|index| {
                let (least, most) = density(yard, stock, &rates, index);
                (least, if is_scarce[index] { most } else { f64::INFINITY })
            }),
            misfit: yard.bins.iter().map(|bin| (ratio(main_amounts(bin.room)) - ratio(wanted)).abs()).collect(),
            rates,
            capacity,
            premium,
        }
    }

    pub fn worth_of(&self, item: usize, pods: u32) -> f64 {
        let apart = self.loner.filter(|(loner, _)| *loner == item).map_or(0.0, |(_, worth)| worth);
        (self.worth[item] + apart) * f64::from(pods)
    }

    pub fn total(&self, load: &Load) -> f64 {
        load.iter().map(|(item, pods)| self.worth_of(*item, *pods)).sum()
    }

    /// What is minimised.
    pub fn cost(&self, yard: &Yard, node: &Node) -> f64 {
        let spread = node.pods.iter().filter(|(item, _)| yard.items[*item].ties.is_spread());
        yard.bins[node.bin].cost + STRANDED * spread.map(|(item, _)| self.worth[*item]).fold(0.0, f64::max)
    }
}

impl Yard<'_> {
    pub fn requests(&self, load: &Load) -> Resources {
        let mut total = Resources::default();
        load.iter().for_each(|(item, pods)| total.add_times(&self.items[*item].needs.requests, (*pods).into()));
        total
    }
}

fn density(yard: &Yard, stock: &Load, rates: &Rates, resource: usize) -> (f64, f64) {
    let weigh = |(item, pods): &(usize, u32)| {
        let amounts = main_amounts(&yard.items[*item].needs.requests);
        let worth = rates.main_worth(amounts).max(f64::MIN_POSITIVE);
        (amounts[resource] / worth, worth * f64::from(*pods))
    };
    let mut weighed: Vec<_> = stock.iter().map(weigh).collect();
    weighed.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    let extreme = EXTREME * weighed.iter().map(|(_, weight)| weight).sum::<f64>();
    let mean = |from_an_end: &mut dyn Iterator<Item = &(f64, f64)>| {
        let (mut wanted, mut sum) = (extreme, 0.0);
        for (density, weight) in from_an_end {
            sum += density * weight.min(wanted);
            wanted -= weight.min(wanted);
        }
        sum / extreme
    };
    (mean(&mut weighed.iter()), mean(&mut weighed.iter().rev()))
}

//! Takes one node at a time: for the first pod in turn, the one that holds the most worth for a dollar.

use std::borrow::Cow;
use std::collections::BTreeMap;

use fastrand::Rng;

use super::guide::Guide;
use super::headroom::Headroom;
use super::yard::Yard;
use super::{Load, Node};

/// The rates are worked out again when this share of the worth that they were for is left.
const REPRICE_AT: f64 = 0.8;
/// Among nodes that are nearly as good, one of the pods' own shape leaves a better mix for the rest.
const MISFIT_WEIGHT: f64 = 0.02;
/// A node that could at best be this much better than one in hand is not tried.
const NEAR_TIE: f64 = 1.003;
/// A limit on nodes is taken to be met when each holds this much of its share.
const ENOUGH: f64 = 0.98;
const TRIED: usize = 12;
const TRIED_AT_RANDOM: usize = 4;
/// A good node is repeated until it has taken this share of the pods that are left.
const REPEATED_UP_TO: f64 = 0.03;

pub struct Builder<'a> {
    yard: &'a Yard<'a>,
    guide: Cow<'a, Guide>,
    /// For a search: how far to misjudge each node, as a share of its merit.
    whim: Option<(&'a mut Rng, f64)>,
    /// It spares the limits, rather than money.
    is_frugal: bool,
}

/// A bin, with the most that its merit could be.
struct Prospect {
    bin: usize,
    /// Turns the worth of a load into its merit.
    scale: f64,
    hope: f64,
    /// The worth of the pods that it could take, were it large enough.
    audience: f64,
}

impl<'a> Builder<'a> {
    pub fn first(yard: &'a Yard, guide: &'a Guide) -> Self {
        Self { yard, guide: Cow::Borrowed(guide), whim: None, is_frugal: false }
    }

    pub fn frugal(yard: &'a Yard, guide: &'a Guide) -> Self {
        Self { is_frugal: true, ..Self::first(yard, guide) }
    }

    pub fn whimsical(yard: &'a Yard, guide: &'a Guide, random: &'a mut Rng, whim: f64) -> Self {
        Self { whim: Some((random, whim)), ..Self::first(yard, guide) }
    }

    /// Leaves out the pods that the limits leave no node for.
    pub fn build(mut self, mut stock: Load, headroom: &mut Headroom) -> Vec<Node> {
        let mut nodes: Vec<Node> = Vec::new();
        let mut priced_for = self.guide.total(&stock);
        // Greedy choices end in ever smaller nodes, which one node for all that was left often undercuts.
        let (mut spent, mut ending) = (0.0, None::<(f64, usize, Node)>);
        while !stock.is_empty() {
            if let Some(last) = self.cheapest_holding(&stock, headroom) {
                let total = spent + self.guide.cost(self.yard, &last);
                if ending.as_ref().is_none_or(|(best, ..)| total < *best) {
                    ending = Some((total, nodes.len(), last));
                }
            }
            if self.whim.is_none() && self.guide.total(&stock) < REPRICE_AT * priced_for {
                self.guide = Cow::Owned(Guide::new(self.yard, &stock));
                priced_for = self.guide.total(&stock);
            }
            let Some(node) = self.choose(&stock, headroom) else {
                stock.remove(0);
                spent = f64::INFINITY;
                continue;
            };
            let node = self.cheapest_holding(&node.pods, headroom).unwrap_or(node);
            let copies = (REPEATED_UP_TO * self.guide.total(&stock) / self.guide.total(&node.pods)) as usize;
            for _ in 0..copies.max(1) {
                if !headroom.affords(&self.yard.bins[node.bin]) || !take(&mut stock, &node.pods) {
                    break;
                }
                // No second node can be founded.
                stock.retain(|(item, left)| {
                    *left > 0 && !(*item == node.pods[0].0 && self.yard.items[*item].founds_node)
                });
                spent += self.guide.cost(self.yard, &node);
                headroom.charge(&self.yard.bins[node.bin]);
                nodes.push(node.clone());
            }
        }
        if let Some((_, step, last)) = ending.filter(|(total, ..)| *total < spent) {
            nodes.drain(step..).for_each(|replaced| headroom.refund(&self.yard.bins[replaced.bin]));
            headroom.charge(&self.yard.bins[last.bin]);
            nodes.push(last);
        }
        nodes
    }

    fn cheapest_holding(&self, load: &Load, headroom: &Headroom) -> Option<Node> {
        let requests = self.yard.requests(load);
        let (bin, _) = self.yard.bins_for(load.first()?.0).find(|(_, bin)| {
            requests.fits_in(bin.room)
                && headroom.affords(bin)
                && load.iter().all(|(item, _)| bin.suits[self.yard.items[*item].group])
        })?;
        self.yard.are_compatible(load).then(|| Node { bin, pods: load.clone() })
    }

    fn choose(&mut self, stock: &Load, headroom: &Headroom) -> Option<Node> {
        let (needed, seed) = (self.worth_needed(stock, headroom), &self.yard.items[stock.first()?.0]);
        let must_try_all = needed > 0.0 || seed.founds_node;
        let most = match self.whim {
            _ if must_try_all => usize::MAX,
            Some(_) => TRIED_AT_RANDOM,
            None => TRIED,
        };
        let prospects = self.prospects(stock, headroom, most);
        let (yard, guide) = (self.yard, &*self.guide);
        // How well it meets what comes before price, and then its merit.
        let mut best: Option<((f64, f64), Node)> = None;
        for prospect in prospects {
            let is_beaten =
                |((duty, merit), _): &((f64, f64), Node)| *duty >= needed && prospect.hope <= merit * NEAR_TIE;
            if !seed.founds_node && best.as_ref().is_some_and(is_beaten) {
                break;
            }
            let Some(node) = yard.fill(guide, prospect.bin, stock) else { continue };
            let worth = guide.total(&node.pods);
            let duty = if seed.founds_node { f64::from(node.pods[0].1) } else { worth.min(needed) };
            let standing = (duty, worth * prospect.scale);
            if best.as_ref().is_none_or(|(known, _)| standing > *known) {
                best = Some((standing, node));
            }
        }
        best.map(|(_, node)| node)
    }

    /// The most hopeful first.
    fn prospects(&mut self, stock: &Load, headroom: &Headroom, most: usize) -> Vec<Prospect> {
        let (yard, guide, seed) = (self.yard, &*self.guide, stock[0].0);
        let mut of_group = vec![0.0; yard.groups.len()];
        for (index, left) in stock {
            let item = &yard.items[*index];
            of_group[item.group] += guide.worth_of(*index, item.per_node.min(*left));
        }
        let premium = guide.premium[seed];
        let mut prospects: Vec<Prospect> = Vec::new();
        let mut previous = (0.0, 0.0, None);
        for (index, bin) in yard.bins_for(seed).filter(|(_, bin)| headroom.affords(bin)) {
            let audience = of_group.iter().zip(&bin.suits).filter(|(_, suits)| **suits).map(|(worth, _)| worth).sum();
            // The same type in another zone, for the same pods.
            if std::mem::replace(&mut previous, (audience, bin.cost, Some(bin.room))) == previous {
                continue;
            }
            let error = self.whim.as_mut().map_or(0.0, |(random, whim)| random.f64() * *whim);
            let outlay = if self.is_frugal { headroom.share(bin).max(f64::EPSILON) } else { bin.cost };
            let scale = (1.0 + error) / (1.0 + MISFIT_WEIGHT * guide.misfit[index]) / outlay;
            let hope = (guide.capacity[index] * premium).min(audience) * scale;
            prospects.push(Prospect { bin: index, scale, hope, audience });
        }
        let order = |a: &Prospect, b: &Prospect| {
            b.hope.total_cmp(&a.hope).then(b.audience.total_cmp(&a.audience)).then(a.bin.cmp(&b.bin))
        };
        if most < prospects.len() {
            prospects.select_nth_unstable_by(most, order);
            prospects.truncate(most);
        }
        prospects.sort_unstable_by(order);
        prospects
    }

    /// Where the number of nodes is limited, each must take its share of what is left.
    fn worth_needed(&self, stock: &Load, headroom: &Headroom) -> f64 {
        let seed = stock[0].0;
        let pools = self.yard.bins_for(seed).map(|(_, bin)| Some((bin.pool, headroom.nodes_left(bin.pool)?)));
        match pools.collect::<Option<BTreeMap<_, _>>>() {
            Some(left) if !self.yard.items[seed].needs_exotic => {
                ENOUGH * self.guide.total(stock) / left.values().map(|nodes| *nodes as f64).sum::<f64>().max(1.0)
            }
            _ => 0.0,
        }
    }
}

/// Takes all of a load that is in the stock's order, or else none of it.
fn take(stock: &mut Load, load: &Load) -> bool {
    let mut entries = stock.iter_mut();
    let find = |(item, pods): &(usize, u32)| entries.find(|(known, _)| known == item).filter(|(_, left)| left >= pods);
    let Some(found) = load.iter().map(find).collect::<Option<Vec<_>>>() else { return false };
    found.into_iter().zip(load).for_each(|((_, left), (_, pods))| *left -= pods);
    true
}

//! Chooses new nodes for lots of pods.
//!
//! A pod is worth the least that its share of any node would cost. For the dearest pod left, each offering of a
//! shortlist is filled greedily, and the one that holds the most worth for a dollar is taken.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tenon_model::{OfferingSet, Resources};

use crate::assign::Lot;
use crate::feasibility::{Template, Usage};
use crate::problem::Problem;
use crate::room::Room;

/// Within this ratio of the best price, fewer and larger nodes win.
const NEAR_TIE: f64 = 1.02;
/// A pool's templates differ only in their custom labels, so trying a few is nearly as good as trying all.
const TEMPLATES_TRIED_PER_POOL: usize = 4;

#[derive(Clone)]
pub struct Proposal {
    pub template: usize,
    pub offering: usize,
    /// Lots, and how many pods of each.
    pub pods: Vec<(usize, u32)>,
}

/// The pools of one weight. Those that a pod would rather avoid are open to it only in a last resort.
#[derive(Clone, Copy, PartialEq)]
struct Tier {
    weight: i32,
    last_resort: bool,
}

/// A lot, as one tier sees it.
struct Item<'a> {
    lot: usize,
    /// Of one pod, in the unit of prices.
    worth: f64,
    offers: BTreeMap<usize, &'a OfferingSet>,
}

#[derive(Clone)]
struct Candidate {
    proposal: Proposal,
    worth: f64,
    price: f64,
    pods: u64,
}

struct Packer<'a> {
    problem: &'a Problem<'a>,
    lots: &'a [Lot<'a>],
    left: Vec<u32>,
    usage: Vec<Usage<'a>>,
    launchable: Vec<OfferingSet>,
}

/// Pods for which no node can be had are left out.
pub fn pack<'a>(problem: &'a Problem, lots: &'a [Lot], usage: &[Usage<'a>]) -> Vec<Proposal> {
    let mut packer = Packer {
        problem,
        lots,
        left: lots.iter().map(|lot| lot.pods).collect(),
        usage: usage.to_vec(),
        launchable: usage.iter().map(Usage::launchable).collect(),
    };
    let tiers = |last_resort| problem.shelves.iter().map(move |shelf| Tier { weight: shelf.pool.weight, last_resort });
    let mut tiers: Vec<Tier> = tiers(false).chain(tiers(true)).collect();
    tiers.dedup();
    tiers.into_iter().flat_map(|tier| packer.pack_tier(tier)).map(|node| node.proposal).collect()
}

impl<'a> Packer<'a> {
    fn pack_tier(&mut self, tier: Tier) -> Vec<Candidate> {
        let mut items: Vec<Item> = (0..self.lots.len()).filter_map(|lot| self.item(lot, tier)).collect();
        let role = |item: &Item| self.problem.classes[self.lots[item.lot].class].role;
        items.sort_by(|a, b| role(a).cmp(&role(b)).then(b.worth.total_cmp(&a.worth)));

        let mut nodes: Vec<Candidate> = Vec::new();
        // For each step at which one node could have held all that was left, the cheapest such node.
        let mut endings: Vec<(usize, Candidate)> = Vec::new();
        for seed in &items {
            while self.left[seed.lot] > 0 {
                let others: Vec<&Item> =
                    items.iter().filter(|item| item.lot != seed.lot && self.left[item.lot] > 0).collect();
                let is_first = self.left[seed.lot] == self.lots[seed.lot].pods;
                let candidates = self.candidates(seed, &others, is_first && self.lots[seed.lot].founds_node);
                let Some(chosen) = self.choose(&candidates, seed, &others) else { break };
                let left: u64 = others.iter().chain([&seed]).map(|item| u64::from(self.left[item.lot])).sum();
                let ending =
                    candidates.iter().filter(|node| node.pods == left).min_by(|a, b| a.price.total_cmp(&b.price));
                endings.extend(ending.map(|node| (nodes.len(), node.clone())));
                self.open(&chosen.proposal);
                nodes.push(chosen);
            }
        }

        // Greedy choices end in ever smaller nodes, which one node often undercuts.
        let saving = |(step, node): &(usize, Candidate)| {
            nodes[*step..].iter().map(|replaced| replaced.price).sum::<f64>() * NEAR_TIE - node.price
        };
        if let Some((step, node)) =
            endings.iter().max_by(|a, b| saving(a).total_cmp(&saving(b))).filter(|e| saving(e) > 0.0)
        {
            nodes.drain(*step..).for_each(|replaced| self.cancel(&replaced.proposal));
            self.open(&node.proposal);
            nodes.push(node.clone());
        }
        nodes
    }

    fn item(&self, index: usize, tier: Tier) -> Option<Item<'a>> {
        let lot = self.lots.get(index).filter(|_| self.left[index] > 0)?;
        let class = &self.problem.classes[lot.class];
        let mut item = Item { lot: index, worth: f64::INFINITY, offers: BTreeMap::new() };
        for (id, set) in lot.offers {
            let template = &self.problem.templates[*id];
            let pool = template.shelf.pool;
            if pool.weight == tier.weight && (tier.last_resort || !class.avoids(&pool.taints)) {
                item.offers.insert(*id, set);
                for offering in template.shortlist(set, &class.needs.requests) {
                    item.worth = item
                        .worth
                        .min(price(template, offering) * share(&class.needs.requests, template.room(offering)));
                }
            }
        }
        item.worth.is_finite().then_some(item)
    }

    fn candidates(&self, seed: &Item, others: &[&Item], is_founder: bool) -> Vec<Candidate> {
        let requests = &self.problem.classes[self.lots[seed.lot].class].needs.requests;
        let mut tried = vec![0; self.usage.len()];
        let mut candidates = Vec::new();
        for (id, set) in &seed.offers {
            let template = &self.problem.templates[*id];
            if tried[template.pool] < TEMPLATES_TRIED_PER_POOL {
                let shortlist = template.shortlist(&(*set & &self.launchable[template.pool]), requests);
                tried[template.pool] += usize::from(!shortlist.is_empty());
                candidates.extend(self.fill_each(*id, shortlist, seed, others, is_founder));
            }
        }
        if !candidates.iter().all(|node| self.is_exotic(node)) {
            candidates.retain(|node| !self.is_exotic(node));
        }
        if is_founder {
            // No second node can be founded, so the first must hold as many of them as any can.
            let founders = |node: &Candidate| node.proposal.pods.first().map(|(_, pods)| *pods);
            let most = candidates.iter().map(founders).max().flatten();
            candidates.retain(|node| founders(node) == most);
        }
        candidates
    }

    fn fill_each(
        &self,
        id: usize,
        offerings: Vec<usize>,
        seed: &Item,
        others: &[&Item],
        is_founder: bool,
    ) -> Vec<Candidate> {
        let template = &self.problem.templates[id];
        let entries = [&seed].into_iter().chain(others).filter_map(|item| {
            let class = self.lots[item.lot].class;
            Some((*item, *item.offers.get(&id)?, self.problem.classes[class].needs, &self.problem.ties[class]))
        });
        let entries: Vec<_> = entries.collect();
        let fill = |offering: usize| {
            let mut room = Room::with_free(template.room(offering).clone());
            let proposal = Proposal { template: id, offering, pods: Vec::new() };
            let mut node = Candidate { proposal, worth: 0.0, price: price(template, offering), pods: 0 };
            for (item, suited, needs, ties) in &entries {
                let is_seed = item.lot == seed.lot;
                let pods =
                    if suited.contains(offering) { room.capacity(needs, ties, is_founder && is_seed) } else { 0 };
                let pods = pods.min(self.left[item.lot]);
                if pods > 0 {
                    room.add(needs, ties, pods);
                    node.proposal.pods.push((item.lot, pods));
                    node.worth += item.worth * f64::from(pods);
                    node.pods += u64::from(pods);
                } else if is_seed {
                    return None;
                }
            }
            Some(node)
        };
        offerings.into_iter().filter_map(fill).collect()
    }

    fn choose(&self, candidates: &[Candidate], seed: &Item, others: &[&Item]) -> Option<Candidate> {
        let most = candidates.iter().map(|node| node.worth).fold(0.0, f64::max);
        let least = self.worth_needed(candidates, seed, others).min(most);
        let best = best_value(candidates.iter().filter(|node| node.worth >= least))?;
        if others.is_empty() || self.lots[seed.lot].founds_node {
            return Some(best.clone());
        }
        // The same type in another zone, or bought another way, may suit more of the other pods.
        let Proposal { template: id, offering, .. } = best.proposal;
        let template = &self.problem.templates[id];
        let offerings = template.shelf.catalog.offerings();
        let alike = seed.offers.get(&id)?.intersection(&self.launchable[template.pool]);
        let alike = alike.filter(|other| offerings[*other].instance_type == offerings[offering].instance_type);
        let variants = self.fill_each(id, alike.collect(), seed, others, false);
        best_value(variants.iter().filter(|node| node.worth > best.worth).chain([best])).cloned()
    }

    /// Where the number of nodes is limited, each must take its share of what is left.
    fn worth_needed(&self, candidates: &[Candidate], seed: &Item, others: &[&Item]) -> f64 {
        let mut pools: Vec<usize> = seed.offers.keys().map(|id| self.problem.templates[*id].pool).collect();
        pools.dedup();
        match pools.iter().map(|pool| self.usage[*pool].nodes_left().map(|nodes| nodes as f64)).sum::<Option<f64>>() {
            Some(nodes) if !candidates.iter().any(|node| self.is_exotic(node)) => {
                let left = others.iter().chain([&seed]).map(|item| item.worth * f64::from(self.left[item.lot]));
                left.sum::<f64>() / nodes.max(1.0) / NEAR_TIE
            }
            _ => 0.0,
        }
    }

    fn is_exotic(&self, node: &Candidate) -> bool {
        self.problem.templates[node.proposal.template].shelf.exotic.contains(node.proposal.offering)
    }

    fn open(&mut self, proposal: &Proposal) {
        let Template { pool, shelf, .. } = self.problem.templates[proposal.template];
        proposal.pods.iter().for_each(|(lot, pods)| self.left[*lot] -= pods);
        self.usage[pool].charge(shelf.charge(proposal.offering));
        self.launchable[pool] = self.usage[pool].launchable();
    }

    fn cancel(&mut self, proposal: &Proposal) {
        let Template { pool, shelf, .. } = self.problem.templates[proposal.template];
        proposal.pods.iter().for_each(|(lot, pods)| self.left[*lot] += pods);
        self.usage[pool].refund(shelf.charge(proposal.offering));
        self.launchable[pool] = self.usage[pool].launchable();
    }
}

/// The most worth for a dollar or, on a near tie, the node that holds the most.
fn best_value<'a>(candidates: impl Iterator<Item = &'a Candidate> + Clone) -> Option<&'a Candidate> {
    let best = candidates.clone().map(|node| node.worth / node.price).fold(0.0, f64::max);
    let near = candidates.filter(|node| node.worth / node.price * NEAR_TIE >= best);
    near.min_by_key(|node| (Reverse(node.worth as u64), node.price as u64))
}

/// Never zero, so that it can divide.
fn price(template: &Template, offering: usize) -> f64 {
    template.price(offering).0.max(1) as f64
}

/// The largest part of any resource that a pod takes.
fn share(requests: &Resources, room: &Resources) -> f64 {
    requests.iter().map(|(name, wanted)| wanted as f64 / room.get(name).max(1) as f64).fold(0.0, f64::max)
}

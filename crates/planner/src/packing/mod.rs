//! Chooses new nodes for lots of pods.
//!
//! A `yard` lists the pods and the offerings that are worth trying. A linear programme gives each resource its `rates`,
//! and so each pod a worth. `greedy` then keeps taking the node whose `fill` holds the most worth for a dollar, and
//! `search` packs a few nodes at a time again for as long as that finds cheaper ones.

mod fill;
mod greedy;
mod guide;
mod headroom;
mod rates;
mod search;
mod simplex;
mod yard;

use self::greedy::Builder;
use self::guide::Guide;
use self::headroom::Headroom;
pub use self::rates::Rates;
use self::yard::{Tier, Yard};
use crate::Effort;
use crate::assign::Lot;
use crate::feasibility::Usage;
use crate::problem::Problem;

#[derive(Clone)]
pub struct Proposal {
    pub template: usize,
    pub offering: usize,
    /// Lots, and how many pods of each.
    pub pods: Vec<(usize, u32)>,
}

/// How long the search goes on.
#[derive(Clone, Copy)]
pub struct Care {
    searches: usize,
    most_steps: usize,
}

impl Care {
    /// For one of many trials.
    pub const QUICK: Self = Self { searches: 1, most_steps: 16 };
    /// For one of a few.
    pub const CLOSE: Self = Self { searches: 1, most_steps: 200 };
    pub const THOROUGH: Self = Self { searches: 4, most_steps: 800 };
}

/// Items of the yard, and how many pods of each.
type Load = Vec<(usize, u32)>;

#[derive(Clone)]
struct Node {
    bin: usize,
    pods: Load,
}

/// Pods for which no node can be had are left out.
pub fn pack<'a>(problem: &'a Problem, lots: &'a [Lot], usage: &Usage<'a>, care: Care) -> Vec<Proposal> {
    let (mut left, mut usage) = (lots.iter().map(|lot| lot.pods).collect::<Vec<_>>(), usage.clone());
    let mut proposals = Vec::new();
    for tier in Tier::all(problem) {
        while left.iter().any(|pods| *pods > 0) {
            let (yard, before) = (Yard::new(problem, lots, &left, &usage, tier), proposals.len());
            for node in pack_yard(&yard, &left, &Headroom::new(&usage), care, problem.snapshot.effort) {
                let bin = &yard.bins[node.bin];
                usage.charge(bin.pool, bin.offering, problem.shelves[bin.pool].charge(bin.offering));
                let pods: Vec<_> = node.pods.iter().map(|(item, pods)| (yard.items[*item].lot, *pods)).collect();
                pods.iter().for_each(|(lot, pods)| left[*lot] -= pods);
                proposals.push(Proposal { template: bin.template, offering: bin.offering, pods });
            }
            // A yard leaves out a reservation that is no better than another, which may now be full.
            if !tier.is_reserved || proposals.len() == before {
                break;
            }
        }
    }
    proposals
}

fn pack_yard(yard: &Yard, left: &[u32], headroom: &Headroom, care: Care, effort: Effort) -> Vec<Node> {
    if yard.items.is_empty() {
        return Vec::new();
    }
    let mut stock: Load = yard.items.iter().map(|item| left[item.lot]).enumerate().collect();
    let guide = Guide::new(yard, &stock);
    stock.sort_by(|(a, _), (b, _)| yard.turn(*a).cmp(&yard.turn(*b)).then(guide.worth[*b].total_cmp(&guide.worth[*a])));
    let (nodes, headroom) = build(yard, &guide, &stock, headroom);
    search::improve(yard, &guide, nodes, &headroom, care, effort)
}

/// The cheapest nodes can use up a limit that others would have been within. Also returns the headroom that is left.
fn build(yard: &Yard, guide: &Guide, stock: &Load, headroom: &Headroom) -> (Vec<Node>, Headroom) {
    let with = |builder: Builder| {
        let mut left = headroom.clone();
        (builder.build(stock.clone(), &mut left), left)
    };
    let cheap = with(Builder::first(yard, guide));
    if pod_count(&cheap.0) == stock.iter().map(|(_, pods)| *pods as usize).sum() {
        return cheap;
    }
    let frugal = with(Builder::frugal(yard, guide));
    if pod_count(&frugal.0) > pod_count(&cheap.0) { frugal } else { cheap }
}

fn pod_count(nodes: &[Node]) -> usize {
    nodes.iter().flat_map(|node| &node.pods).map(|(_, pods)| *pods as usize).sum()
}

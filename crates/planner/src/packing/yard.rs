//! One tier's pods and offerings as plain values, which several threads can search.

use std::collections::BTreeSet;

use tenon_model::{Needs, OfferingSet, Resources};

use crate::assign::Lot;
use crate::classes::Role;
use crate::feasibility::{Shelf, Template, Usage};
use crate::interner::Interner;
use crate::problem::Problem;
use crate::room::Room;
use crate::topology::Ties;

/// A pool's templates differ only in their custom labels, so trying a few is nearly as good as trying all.
const TEMPLATES_TRIED_PER_POOL: usize = 4;
/// With no more groups than this, nodes that two of them could share are looked for too.
const FEW_GROUPS: usize = 12;
/// What a node costs beside its instance, in the unit of prices: about a root volume. It settles ties for fewer nodes.
const NODE_FEE: f64 = 0.002e9;
/// A node counts as 1% dearer for each this many cores: its loss takes more pods, and it is harder to empty.
const CORES_PER_PERCENT: f64 = 64.0;
/// Where it costs nothing, a workload's replicas go on at least this many nodes.
const NODES_PER_WORKLOAD: u32 = 3;

/// The pools of one weight. Those that a pod would rather avoid are open to it only in a last resort.
#[derive(Clone, Copy, PartialEq)]
pub struct Tier {
    pub weight: i32,
    pub last_resort: bool,
    /// Only their reservations. Those cost next to nothing and run out, so their rates say nothing about other nodes.
    pub is_reserved: bool,
}

impl Tier {
    /// In the order in which they are packed.
    pub fn all(problem: &Problem) -> Vec<Self> {
        let mut tiers = Vec::new();
        for last_resort in [false, true] {
            for shelves in problem.shelves.chunk_by(|a, b| a.pool.weight == b.pool.weight) {
                let tier = Self { weight: shelves[0].pool.weight, last_resort, is_reserved: false };
                tiers.extend(
                    shelves.iter().any(Shelf::has_free_reservation).then_some(Self { is_reserved: true, ..tier }),
                );
                tiers.push(tier);
            }
        }
        tiers
    }
}

/// A lot, as one tier sees it.
pub struct Item<'a> {
    pub lot: usize,
    pub needs: &'a Needs,
    pub ties: &'a Ties,
    pub role: Role,
    pub founds_node: bool,
    /// Items of one group are suited by the same offerings.
    pub group: usize,
    /// The most that a node of any size can take.
    pub per_node: u32,
    /// The most that a node takes while other pods could use its room.
    pub helping: u32,
    pub needs_exotic: bool,
    /// It could go to another tier, if a limit or a reservation ran out in this one.
    has_way_out: bool,
}

pub struct Group {
    /// Cheapest first.
    pub bins: Vec<usize>,
    is_restricted: bool,
}

/// An offering that is worth trying.
pub struct Bin<'a> {
    pub template: usize,
    pub offering: usize,
    pub pool: usize,
    pub room: &'a Resources,
    /// Its price, weighted for its size.
    pub cost: f64,
    pub exotic: bool,
    /// For each group.
    pub suits: Vec<bool>,
    /// Against each of its pool's limits.
    pub charge: Vec<i64>,
    /// Into [`Usage::stock`].
    pub reservation: Option<usize>,
}

pub struct Yard<'a> {
    pub items: Vec<Item<'a>>,
    pub groups: Vec<Group>,
    /// Cheapest first.
    pub bins: Vec<Bin<'a>>,
}

/// By template.
type Choice = Vec<(usize, OfferingSet)>;
/// Templates and offerings.
type Shortlist = BTreeSet<(usize, usize)>;

impl<'a> Yard<'a> {
    pub fn new(problem: &'a Problem, lots: &[Lot], left: &[u32], usage: &Usage, tier: Tier) -> Self {
        let mut launchable = usage.all_launchable();
        if tier.is_reserved {
            launchable.iter_mut().zip(problem.shelves).for_each(|(set, shelf)| set.intersect_with(&shelf.reserved));
        }
        let (mut choices, mut shortlists, mut items) = (Interner::<Choice>::default(), Vec::new(), Vec::new());
        for (index, lot) in lots.iter().enumerate().filter(|(index, _)| left[*index] > 0) {
            let (class, ties) = (&problem.classes[lot.class], &problem.ties[lot.class]);
            let in_tier = lot.offers.iter().filter_map(|(id, set)| {
                let Template { pool, shelf, .. } = problem.templates[*id];
                let is_open =
                    shelf.pool.weight == tier.weight && (tier.last_resort || !class.avoids(&shelf.pool.taints));
                is_open.then(|| (*id, &**set & &launchable[pool]))
            });
            let choice: Choice = in_tier.collect();
            let (found, needs_exotic) = shortlist(problem, &choice, &class.needs.requests);
            if found.is_empty() {
                continue;
            }
            let is_limited = |(id, _): &(usize, _)| !problem.templates[*id].shelf.pool.limits.0.is_empty();
            let has_way_out = match tier.is_reserved {
                true => lot.offers.iter().any(|(id, set)| {
                    let template = &problem.templates[*id];
                    set.difference(&template.shelf.reserved).any(|at| class.needs.requests.fits_in(template.room(at)))
                }),
                false => choice.len() < lot.offers.len() && choice.iter().all(is_limited),
            };
            let group = choices.intern(choice);
            shortlists.resize_with(choices.values().len(), Vec::new);
            shortlists[group].extend(found);
            let replicas = u32::try_from(class.pods.len()).unwrap_or(u32::MAX);
            items.push(Item {
                lot: index,
                needs: &class.needs,
                ties,
                role: class.role,
                founds_node: lot.founds_node,
                group,
                per_node: Room::default().capacity_at_any_size(&class.needs, ties, true).max(1),
                helping: replicas.div_ceil(NODES_PER_WORKLOAD),
                needs_exotic,
                has_way_out,
            });
        }
        let choices = choices.values();
        let shortlists: Vec<Shortlist> = shortlists.into_iter().map(Shortlist::from_iter).collect();
        let are_few = choices.len() <= FEW_GROUPS;
        let mut all: Shortlist = shortlists.iter().flatten().copied().collect();
        if are_few {
            all.extend(shared(problem, choices));
        }
        let mut bins: Vec<_> = all.into_iter().map(|found| Bin::new(problem, found, choices, usage)).collect();
        bins.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let group = |(group, own): (usize, &Shortlist)| {
            let is_tried = |bin: &Bin| bin.suits[group] && (are_few || own.contains(&(bin.template, bin.offering)));
            Group {
                bins: (0..bins.len()).filter(|bin| is_tried(&bins[*bin])).collect(),
                is_restricted: bins.iter().any(|bin| !bin.exotic && !bin.suits[group]),
            }
        };
        Self { items, groups: shortlists.iter().enumerate().map(group).collect(), bins }
    }

    /// Those with the fewest chances come first, and the others fill what they leave.
    pub fn turn(&self, item: usize) -> (Role, [bool; 4]) {
        let Item { role, per_node, group, needs_exotic, has_way_out, .. } = self.items[item];
        (role, [has_way_out, !needs_exotic, per_node == u32::MAX, !self.groups[group].is_restricted])
    }

    /// The bins that may be opened for an item, cheapest first.
    pub fn bins_for(&self, item: usize) -> impl Iterator<Item = (usize, &Bin<'a>)> {
        let item = &self.items[item];
        let all = self.groups[item.group].bins.iter().map(|bin| (*bin, &self.bins[*bin]));
        all.filter(|(_, bin)| (item.needs_exotic || !bin.exotic) && item.needs.requests.fits_in(bin.room))
    }
}

/// Also whether they are exotic, which they are only if nothing else will do.
fn shortlist(problem: &Problem, choice: &Choice, requests: &Resources) -> (Vec<(usize, usize)>, bool) {
    let (mut tried, mut found) = (vec![0; problem.shelves.len()], Vec::new());
    for (id, set) in choice {
        let template = &problem.templates[*id];
        if tried[template.pool] < TEMPLATES_TRIED_PER_POOL {
            let offerings = template.shortlist(set, requests);
            tried[template.pool] += usize::from(!offerings.is_empty());
            found.extend(offerings.into_iter().map(|offering| (*id, offering)));
        }
    }
    let is_exotic = |(id, offering): &(usize, usize)| problem.templates[*id].shelf.exotic.contains(*offering);
    let needs_exotic = found.iter().all(is_exotic);
    found.retain(|one| needs_exotic || !is_exotic(one));
    (found, needs_exotic)
}

/// What is best for each two groups together, such as one architecture in one zone.
fn shared(problem: &Problem, choices: &[Choice]) -> Shortlist {
    let mut found = Shortlist::new();
    for (index, first) in choices.iter().enumerate() {
        for second in &choices[index + 1..] {
            let both = first.iter().filter_map(|(id, set)| {
                let (_, other) = second.iter().find(|(known, _)| known == id)?;
                let is_new = !set.is_disjoint(other) && !set.is_subset(other) && !other.is_subset(set);
                is_new.then(|| (*id, set & other))
            });
            found.extend(shortlist(problem, &both.collect(), &Resources::default()).0);
        }
    }
    found
}

impl<'a> Bin<'a> {
    fn new(problem: &'a Problem, (id, offering): (usize, usize), choices: &[Choice], usage: &Usage) -> Self {
        let template = &problem.templates[id];
        let capacity = template.shelf.charge(offering);
        let surcharge = capacity.cpu as f64 / 1000.0 / CORES_PER_PERCENT / 100.0;
        let suits = |choice: &Choice| choice.iter().any(|(known, set)| *known == id && set.contains(offering));
        Self {
            template: id,
            offering,
            pool: template.pool,
            room: template.room(offering),
            cost: template.price(offering).0 as f64 * (1.0 + surcharge) + NODE_FEE,
            exotic: template.shelf.exotic.contains(offering),
            suits: choices.iter().map(suits).collect(),
            charge: template.shelf.pool.limits.0.keys().map(|name| capacity.get(name)).collect(),
            reservation: template
                .shelf
                .reservation(offering)
                .and_then(|own| usage.stock().position(|(id, _)| id == own.id)),
        }
    }
}

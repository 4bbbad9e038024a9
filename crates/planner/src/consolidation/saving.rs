//! Removing nodes to save money: first each whose pods fit elsewhere, and then groups that cheaper nodes can replace.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tenon_model::DisruptionReason::Underutilized;
use tenon_model::{CapacityType, OfferingSet, Price, Resources, keys};

use super::bargain::Threshold;
use super::groups::groups;
use super::mover::{Mover, Party};
use super::spot::{self, GATE_IS_OFF, SPOT_TYPES, has_spot};
use super::trial::{Group, Sketch, Slack, Trial, requests};
use super::{Prospects, Review};
use crate::classes::Role;
use crate::draft::Draft;
use crate::packing::{Care, Rates};
use crate::problem::Problem;

/// Bounds the packing that one review does for groups. A trial counts as its pods and `TRIAL_WORK` more.
const MOST_WORK: usize = 8000;
const TRIAL_WORK: usize = 20;
/// With no more candidates than this, a deletion too must beat the other offers, and each is packed with more care.
const FEW_NODES: usize = 10;
/// From this many on, there may be a deletion in every round, so replacements do not wait for a round with none.
const MANY_NODES: usize = 200;
const UNSCHEDULABLE: &str = "kube-scheduler might leave one of its pods without a node";
const UNTRIED: &str = "a cheaper node may hold its pods, and is left for a later round";
const DEFERRED: &str = "its move cannot run at once with another, and is left for a later round";
const PREPAID: &str = "it runs on a capacity reservation, which is paid for anyway";

pub struct Saver<'a, 'b> {
    trial: &'b mut Trial<'a>,
    prospects: &'b Prospects,
    destinations: &'b [usize],
    review: &'b mut Review,
    /// Why each node that has been examined would stay, by berth.
    causes: BTreeMap<usize, (&'a Mover<'a>, String)>,
    work: usize,
    are_few: bool,
    is_spot_replaceable: bool,
}

/// A node that cannot simply be deleted.
struct Lead<'a> {
    node: &'a Mover<'a>,
    /// The most that replacing it could save beyond its threshold.
    hope: f64,
    /// It seems to have a cheaper twin, or to need none.
    saves_alone: bool,
}

struct Offer<'a> {
    sketch: Sketch<'a>,
    /// Into [`Slack::STEPS`].
    step: usize,
    surplus: Price,
    /// How many moves there were when it was sketched.
    moves: usize,
}

impl<'a, 'b> Saver<'a, 'b> {
    pub fn new(
        trial: &'b mut Trial<'a>,
        prospects: &'b Prospects,
        berths: &'b [usize],
        review: &'b mut Review,
    ) -> Self {
        Self {
            is_spot_replaceable: spot::is_replaceable(trial.board.problem),
            trial,
            prospects,
            destinations: berths,
            review,
            causes: BTreeMap::new(),
            work: 0,
            are_few: prospects.candidates.len() <= FEW_NODES,
        }
    }

    /// `ranked` has first the nodes that save most for the disruption that they cause.
    pub fn run(mut self, ranked: &[&'a Mover<'a>]) {
        let (reserved, paid): (Vec<_>, Vec<_>) =
            ranked.iter().partition(|node| node.is_bought_as(CapacityType::Reserved));
        let earlier = self.review.moves.len();
        self.save(&paid);
        // The room on reserved nodes goes first to the pods of nodes that cost money.
        if self.review.moves.len() == earlier {
            self.free_reservations(&reserved);
        }
        for (node, cause) in self.causes.into_values() {
            if self.trial.may_take(&[node], Underutilized) {
                let only_waits = cause == UNSCHEDULABLE && self.trial.has_deferred(node);
                self.review.keep(node, Underutilized, if only_waits { DEFERRED.to_owned() } else { cause });
            }
        }
    }

    /// Deletes each reserved node whose pods fit on other reserved nodes. Any other move would save nothing, and leave
    /// a place in the reservation for the same pods to be moved back to.
    fn free_reservations(&mut self, nodes: &[&'a Mover<'a>]) {
        let berths = self.trial.board.problem.berths;
        let is_reserved = |berth: &usize| {
            berths[*berth]
                .host
                .labels
                .get(keys::CAPACITY_TYPE)
                .is_some_and(|way| way == CapacityType::Reserved.as_str())
        };
        let destinations: Vec<usize> = self.destinations.iter().copied().filter(is_reserved).collect();
        for node in nodes {
            if !self.trial.may_take(&[node], Underutilized) || self.trial.is_spent() {
                continue;
            }
            let sketch = self.trial.spill(vec![node], node.pods.clone(), &destinations, Slack::STEPS[0]);
            let is_worth_it = !Threshold::of(&[node], &self.prospects.totals).is_balanced;
            if is_worth_it && sketch.left.is_empty() && self.trial.would_schedule(&sketch) {
                self.review.moves.push(self.trial.adopt(sketch, Underutilized, Some(Price(0))));
            } else {
                self.causes.insert(node.berth, (node, PREPAID.to_owned()));
            }
        }
    }

    fn is_only_deleted(&self, group: &[&Mover]) -> bool {
        !self.is_spot_replaceable && has_spot(group)
    }

    fn save(&mut self, ranked: &[&'a Mover<'a>]) {
        let (rates, earlier) = (rates(self.trial.board.problem, ranked), self.review.moves.len());
        let mut leads: Vec<Lead> = ranked.iter().filter_map(|node| self.examine(node, &rates)).collect();
        leads.retain(|lead| self.trial.may_take(&[lead.node], Underutilized));
        // The pods of deleted nodes would rush to a replacement, and take the room of those that it was launched for.
        if self.review.moves.len() > earlier && ranked.len() < MANY_NODES {
            return self.causes.clear();
        }
        leads.sort_by(|a, b| (b.hope / b.node.upset()).total_cmp(&(a.hope / a.node.upset())));

        let (mut offers, mut tried) = (Vec::new(), BTreeSet::new());
        for members in self.hopeful_groups(&leads) {
            // A group must beat its members alone, or nodes with nothing to gain would ride along.
            let alone = members.iter().filter(|at| leads[**at].saves_alone).map(|at| vec![*at]);
            for members in alone.chain([members.clone()]) {
                if self.work < MOST_WORK / 2 && !self.trial.is_spent() && tried.insert(members.clone()) {
                    offers.extend(self.offer(members.iter().map(|at| leads[*at].node).collect(), 0));
                }
            }
        }
        self.take_best(offers, MOST_WORK);
        // Most of these do save, so the budget's slots bound them. Chance keeps the others from always coming first.
        let mut random = Rng::with_seed(self.prospects.seed);
        let mut singles: Vec<_> = leads.iter().filter(|lead| lead.saves_alone).collect();
        random.shuffle(&mut singles);
        for lead in singles {
            if self.trial.may_take(&[lead.node], Underutilized) && self.work < 2 * MOST_WORK && !self.trial.is_spent() {
                let offer = self.offer(vec![lead.node], 0);
                self.take_best(offer.into_iter().collect(), 2 * MOST_WORK);
            }
        }
    }

    /// Deletes the node if it can.
    fn examine(&mut self, node: &'a Mover<'a>, rates: &Rates) -> Option<Lead<'a>> {
        if !self.trial.may_take(&[node], Underutilized) || self.trial.is_spent() {
            return None;
        }
        let threshold = Threshold::of(&[node], &self.prospects.totals);
        let sketch = self.trial.spill(vec![node], node.pods.clone(), self.destinations, Slack::STEPS[0]);
        let (least_price, is_deletion) = (Price(rates.worth(&requests(&sketch.left)) as u64), sketch.left.is_empty());
        let ceiling = Price(node.price().0.saturating_sub(threshold.saving.0));
        let cause = match threshold.surplus(node.price(), least_price) {
            Ok(_) if is_deletion && !self.are_few && self.trial.would_schedule(&sketch) => {
                self.review.moves.push(self.trial.adopt(sketch, Underutilized, Some(threshold.saving)));
                return None;
            }
            Ok(_) if is_deletion => UNSCHEDULABLE.to_owned(),
            Err(cause) if is_deletion => cause,
            _ if let Some((pod, need)) =
                sketch.left.iter().find_map(|(_, pod)| Some((pod, pod.needs.unsupported?))) =>
            {
                format!("the pod {} would get no node: {need}", pod.path())
            }
            _ if has_spot(&[node]) && !self.prospects.snapshot.replaces_spot => GATE_IS_OFF.to_owned(),
            _ => format!("no cheaper node would hold its pods and save {}", threshold.saving),
        };
        let hope = ceiling.0 as f64 - least_price.0 as f64;
        let may_be_replaced = hope >= 0.0 && !is_deletion && !self.is_only_deleted(&[node]);
        let has_cheaper_twin = may_be_replaced && one_node_holds(self.trial.board.problem, &sketch.left, ceiling);
        self.causes.insert(node.berth, (node, if has_cheaper_twin { UNTRIED.to_owned() } else { cause }));
        Some(Lead { node, hope, saves_alone: has_cheaper_twin || (is_deletion && hope >= 0.0) })
    }

    /// Roughly the most hopeful first. Chance gives each a turn over several reviews.
    fn hopeful_groups(&self, leads: &[Lead<'a>]) -> Vec<Vec<usize>> {
        let nodes: Vec<_> = leads.iter().map(|lead| lead.node).collect();
        let mut random = Rng::with_seed(self.prospects.seed);
        let weigh = |members: Vec<usize>| {
            let group: Group = members.iter().map(|at| nodes[*at]).collect();
            let hope = members.iter().map(|at| leads[*at].hope).sum::<f64>() / (group.len() as f64).sqrt();
            let is_worth_a_trial = hope >= 0.0
                && (self.are_few || !self.is_only_deleted(&group))
                && self.trial.may_take(&group, Underutilized);
            is_worth_a_trial.then(|| (hope / (0.02 + random.f64()).sqrt(), members))
        };
        let mut weighed: Vec<_> = groups(self.trial.board.problem, &nodes).into_iter().filter_map(weigh).collect();
        weighed.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        weighed.into_iter().map(|(_, members)| members).collect()
    }

    fn offer(&mut self, group: Group<'a>, step: usize) -> Option<Offer<'a>> {
        let slack = *Slack::STEPS.get(step)?;
        let threshold = Threshold::of(&group, &self.prospects.totals);
        let (removed, alone) =
            (group.iter().map(|node| node.price()).sum(), group.first().filter(|_| group.len() == 1).copied());
        let pods: Party = group.iter().flat_map(|node| node.pods.iter().copied()).collect();
        let is_tied = |(class, _): &(usize, _)| self.trial.board.problem.classes[*class].role != Role::Independent;
        let tied = pods.iter().any(is_tied).then(|| group.clone());
        self.work += TRIAL_WORK + pods.len();
        let sketch = self.trial.spill(group, pods, self.destinations, slack);
        if !sketch.left.is_empty() && self.is_only_deleted(&sketch.group) {
            return None;
        }
        let outcome =
            self.trial.launch(sketch, slack, if self.are_few { Care::CLOSE } else { Care::QUICK }).and_then(|sketch| {
                threshold.surplus(removed, self.trial.least_price(&sketch))?;
                let sketch = self.trial.commit_to_ways(sketch)?;
                let surplus =
                    threshold.surplus(removed, self.trial.price(&sketch)).map_err(|_| too_few_cheaper(&sketch))?;
                Ok(Offer { sketch, step, surplus, moves: self.review.moves.len() })
            });
        if let Some(node) = alone.filter(|_| step == 0) {
            let cause = outcome.as_ref().err().map_or(UNSCHEDULABLE, String::as_str);
            self.causes.insert(node.berth, (node, cause.to_owned()));
        }
        // Pods that must be together can be parted by the room that old nodes have.
        outcome.ok().or_else(|| self.offer(tied.filter(|_| step < Slack::ALL_NEW)?, Slack::ALL_NEW))
    }

    /// An offer that kube-scheduler might spoil is made again with more slack, and so is one from before the last move.
    fn take_best(&mut self, mut offers: Vec<Offer<'a>>, most_work: usize) {
        while let Some(best) = (0..offers.len()).rev().max_by_key(|at| offers[*at].surplus) {
            let Offer { sketch, step, moves, .. } = offers.remove(best);
            let is_current = moves == self.review.moves.len();
            if self.trial.is_spent() || !self.trial.may_take(&sketch.group, Underutilized) {
                continue;
            }
            if is_current && self.trial.would_schedule(&sketch) {
                let least = Threshold::of(&sketch.group, &self.prospects.totals).saving;
                self.review.moves.push(self.trial.adopt(sketch, Underutilized, Some(least)));
            } else if self.work < most_work {
                offers.extend(self.offer(sketch.group, step + usize::from(is_current)));
            }
        }
    }
}

/// For a move that would save enough, but for the alternatives that its nodes must keep.
fn too_few_cheaper(sketch: &Sketch) -> String {
    let is_held_by_spot = |draft: &Draft| {
        draft.most_types == SPOT_TYPES
            && draft.variety.as_ref().is_some_and(|kept| kept.alternatives.types.len() == SPOT_TYPES)
    };
    match sketch.drafts.iter().any(is_held_by_spot) {
        true => format!("{}, and fewer would save enough", spot::choice_needed()),
        false => "too few instance types would save enough to meet minValues".to_owned(),
    }
}

/// Over every offering that the pods could be given, so that their worth is the least that new nodes could cost.
fn rates(problem: &Problem, nodes: &[&Mover]) -> Rates {
    let mut demand = Resources::default();
    nodes.iter().for_each(|node| demand += &requests(&node.pods));
    let mut offers = Vec::new();
    for template in &problem.templates {
        let on_sale = &template.usable & &template.shelf.available;
        let mut ordinary = on_sale.clone();
        ordinary.difference_with(&template.shelf.exotic);
        let has_devices =
            |offering: &usize| ordinary.is_clear() || template.room(*offering).extended().next().is_some();
        let exotic = template.frontier(&on_sale & &template.shelf.exotic);
        let best: Vec<_> =
            exotic.iter().copied().filter(has_devices).chain(template.frontier(ordinary.clone()).to_vec()).collect();
        offers.extend(best.iter().map(|offering| (template.room(*offering), template.price(*offering).0 as f64)));
    }
    offers.sort_by(|a, b| a.0.cmp(b.0).then(a.1.total_cmp(&b.1)));
    offers.dedup_by_key(|(room, _)| *room);
    Rates::new(&demand, 0, &offers)
}

/// Whether some offering up to a price suits all of the pods and has room for them, topology and limits aside.
fn one_node_holds(problem: &Problem, pods: &Party, ceiling: Price) -> bool {
    let total = requests(pods);
    problem.templates.iter().enumerate().any(|(id, template)| {
        let narrow = |mut all: OfferingSet, (class, _): &(usize, _)| {
            all.intersect_with(problem.offers[*class].get(&id)?);
            Some(all)
        };
        pods.iter().try_fold(template.shelf.available.clone(), narrow).is_some_and(|suited| {
            let mut cheap = suited.ones().take_while(|offering| template.price(*offering) <= ceiling);
            cheap.any(|offering| total.fits_in(template.room(offering)))
        })
    })
}

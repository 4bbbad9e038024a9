//! The cluster as the moves so far would leave it, and what it would do without some of its nodes.

use std::collections::BTreeMap;
use std::rc::Rc;

use tenon_model::{CapacityType, DisruptionReason, MinValues, Pod, Price, Resources, Shortfall, Symbol, keys};

use super::board::Board;
use super::crossings::{Crossings, Traffic};
use super::mover::{Mover, Party, in_turn};
use super::replay::{Convoy, Replay, most_work};
use super::seating::{Rooms, Seating};
use super::spot::{self, GATE_IS_OFF, SPOT_TYPES, has_spot};
use super::{Move, Prospects, bargain};
use crate::claim::claims;
use crate::draft::Draft;
use crate::feasibility::Usage;
use crate::packing::Care;
use crate::problem::Problem;
use crate::progress::Progress;
use crate::provision::settle;
use crate::reasons::explain;
use crate::topology::Census;
use crate::variety::{Variety, Ways};
use crate::{Placement, Plan, PodRef};

pub type Group<'a> = Vec<&'a Mover<'a>>;

/// How much room a move leaves for kube-scheduler to waste.
#[derive(Clone, Copy)]
pub struct Slack {
    /// The share of the pods, largest first, that get new nodes even if old ones have room.
    held_back: f64,
    /// The share of their requests that the new nodes have to spare.
    spare: f64,
}

impl Slack {
    /// Into [`Self::STEPS`]: the first that sends no pod to an old node.
    pub const ALL_NEW: usize = 4;
    /// Tightest first.
    pub const STEPS: [Self; 8] = [
        Self { held_back: 0.0, spare: 0.0 },
        Self { held_back: 0.1, spare: 0.0 },
        Self { held_back: 0.3, spare: 0.0 },
        Self { held_back: 0.6, spare: 0.0 },
        Self { held_back: 1.0, spare: 0.0 },
        Self { held_back: 0.3, spare: 0.15 },
        Self { held_back: 1.0, spare: 0.08 },
        Self { held_back: 1.0, spare: 0.25 },
    ];
}

/// A move that is being considered.
pub struct Sketch<'a> {
    pub group: Group<'a>,
    /// Each pod that goes to a berth, with its class and that berth.
    seats: Vec<(usize, &'a Pod, usize)>,
    /// The pods that need new nodes.
    pub left: Party<'a>,
    pub drafts: Vec<Draft>,
    census: Census<'a>,
    usage: Usage<'a>,
}

pub struct Trial<'a> {
    pub board: &'a Board<'a>,
    seating: Seating<'a>,
    usage: Usage<'a>,
    slots: BTreeMap<(Symbol, DisruptionReason), usize>,
    /// For each berth: a move removes it.
    leaving: Vec<bool>,
    /// For each berth: a move removes it, or counts on its room.
    engaged: Vec<bool>,
    /// For each berth: a move for it could not run at once with those before.
    deferred: Vec<bool>,
    /// The moves since `start`.
    convoy: Convoy,
    /// The class and the berth of each pod that those moves send to one.
    seats: Vec<(usize, usize)>,
    start: Seating<'a>,
    crossings: Crossings,
    wave: Option<usize>,
    replay_work: usize,
    first_wave_work: Option<usize>,
    has_moves: bool,
}

impl<'a> Trial<'a> {
    pub fn new(board: &'a Board<'a>, prospects: &Prospects) -> Self {
        let problem = board.problem;
        let mut seating = Seating { census: problem.census.clone(), rooms: Rooms::default() };
        seating.rooms.extend(problem.rooms.iter().cloned());
        Self {
            board,
            start: seating.clone(),
            seating,
            usage: Usage::new(problem.shelves),
            slots: prospects.slots.clone(),
            leaving: vec![false; problem.berths.len()],
            engaged: vec![false; problem.berths.len()],
            deferred: vec![false; problem.berths.len()],
            convoy: Convoy::default(),
            seats: Vec::new(),
            crossings: Crossings::new(problem.ties),
            wave: prospects.wave,
            replay_work: 0,
            first_wave_work: None,
            has_moves: false,
        }
    }

    pub fn may_take(&self, group: &[&Mover], reason: DisruptionReason) -> bool {
        group.iter().all(|node| {
            let pool = &node.candidate.pool.meta.name;
            let slots = self.slots.get(&(pool.clone(), reason)).copied().unwrap_or(0);
            !self.engaged[node.berth]
                && group.iter().filter(|other| other.candidate.pool.meta.name == *pool).count() <= slots
        })
    }

    /// A review that has found nothing goes on, or the same nodes would be left out every time.
    pub fn is_spent(&self) -> bool {
        self.has_moves
            && (self.replay_work > most_work(self.first_wave_work) || self.board.problem.snapshot.effort.is_spent())
    }

    /// Gives each pod the first of `destinations` that has room for it.
    pub fn spill(&mut self, group: Group<'a>, pods: Party<'a>, destinations: &[usize], slack: Slack) -> Sketch<'a> {
        let problem = self.board.problem;
        let mut census = self.seating.census.clone();
        for node in &group {
            for ties in node.pods.iter().map(|(class, _)| &problem.ties[*class]) {
                census.uncount(ties, &problem.berths[node.berth].position(ties));
            }
        }
        let stays = |berth: &usize| !self.leaving[*berth] && group.iter().all(|node| node.berth != *berth);
        let destinations: Vec<usize> = destinations.iter().copied().filter(stays).collect();
        let (mut left, mut seats) = (in_turn(pods.into_iter()), Vec::new());
        let mut waiting = left.split_off(held_back(&left, slack.held_back));
        let rooms = &mut self.seating.rooms;
        loop {
            let (before, mut refused) = (seats.len(), None);
            waiting.retain(|(class, pod)| {
                let untried = Some(*class).filter(|class| refused != Some(*class));
                let Some(berth) = untried.and_then(|class| self.board.first_fit(&census, rooms, class, &destinations))
                else {
                    refused = Some(*class);
                    return true;
                };
                let ties = &problem.ties[*class];
                census.count_pending(ties, &problem.berths[berth].position(ties));
                rooms.add(berth, &problem.classes[*class].needs, ties);
                seats.push((*class, *pod, berth));
                false
            });
            left.extend(waiting.extract_if(.., |(class, _)| !problem.ties[*class].depends_on_others()));
            if seats.len() == before || waiting.is_empty() {
                break;
            }
        }
        for (class, _, berth) in seats.iter().rev() {
            rooms.remove(*berth, &problem.classes[*class].needs, &problem.ties[*class]);
        }
        left.append(&mut waiting);
        Sketch { group, seats, left, drafts: Vec::new(), census, usage: Usage::default() }
    }

    /// Finds new nodes for the pods that are left, or says why it cannot.
    pub fn launch(&self, mut sketch: Sketch<'a>, slack: Slack, care: Care) -> Result<Sketch<'a>, String> {
        let problem = self.board.problem;
        if sketch.left.is_empty() {
            return Ok(sketch);
        }
        // A node does not count against the limits that its own replacement must keep.
        let mut usage = self.usage.clone();
        for (pool, shelf) in problem.shelves.iter().enumerate() {
            let own = sketch.group.iter().filter(|node| node.candidate.pool.meta.name == shelf.pool.meta.name);
            own.for_each(|node| usage.discount(pool, &node.candidate.footprint));
        }
        let mut waiting = vec![0; problem.classes.len()];
        sketch.left.iter().for_each(|(class, _)| waiting[*class] += 1);
        let mut progress = Progress::launching(problem, waiting, sketch.census, usage);
        let outlooks = settle(problem, &mut progress, care);
        if let Some((class, pod)) = sketch.left.iter().find(|(class, _)| progress.waiting[*class] > 0) {
            let reason = explain(problem, &progress, *class, &outlooks[*class]);
            return Err(format!("the pod {} would get no node: {reason}", pod.path()));
        }
        if let Some(pool) = self.pool_to_wait_for(&sketch.group, &progress.drafts) {
            return Err(format!(
                "other nodes that are being replaced hold part of the limits of its NodePool {pool:?}"
            ));
        }
        if slack.spare > 0.0 {
            progress.add_spare_room(slack.spare);
        }
        (sketch.drafts, sketch.census, sketch.usage) = (progress.drafts, progress.census, progress.usage);
        Ok(sketch)
    }

    /// A node and its replacement both count against a limit for a while. That must not push pods to a lighter pool.
    fn pool_to_wait_for(&self, group: &Group<'a>, drafts: &[Draft]) -> Option<&'a Symbol> {
        let problem = self.board.problem;
        let lightest = drafts.iter().map(|draft| problem.templates[draft.template].shelf.pool.weight).min()?;
        let is_losing_nodes = |pool: &&Symbol| {
            let mut leaving =
                problem.berths.iter().zip(&self.leaving).filter(|(berth, now)| berth.host.leaving || **now);
            leaving.any(|(berth, _)| berth.host.labels.get(keys::NODE_POOL) == Some(pool))
        };
        let pools = group.iter().map(|node| &node.candidate.pool);
        pools
            .filter(|pool| pool.weight > lightest && !pool.limits.0.is_empty())
            .map(|pool| &pool.meta.name)
            .find(is_losing_nodes)
    }

    /// Keeps each new node to the capacity type that it is planned as, so that its price has a bound.
    pub fn commit_to_ways(&self, mut sketch: Sketch<'a>) -> Result<Sketch<'a>, String> {
        let (problem, is_merger) = (self.board.problem, sketch.drafts.len() < sketch.group.len());
        for draft in &mut sketch.drafts {
            let anchor = draft.anchor(problem);
            let is_spot_to_spot = anchor.offering().capacity_type == CapacityType::Spot && has_spot(&sketch.group);
            if is_spot_to_spot && !problem.snapshot.replaces_spot {
                return Err(GATE_IS_OFF.to_owned());
            } else if is_spot_to_spot {
                draft.most_types = SPOT_TYPES;
            }
            let met = draft.variety.as_ref().map(|variety| variety.met.clone()).unwrap_or_default();
            // Mergers come to an end by themselves.
            let for_spot = (is_spot_to_spot && !is_merger).then(|| (keys::INSTANCE_TYPE.into(), SPOT_TYPES));
            let wanted: MinValues = met.iter().map(|(key, least)| (key.clone(), least)).chain(for_spot).collect();
            if wanted.is_empty() {
                continue;
            }
            draft.refund(problem, &mut sketch.usage);
            let found = Variety::find(problem, draft, &sketch.usage, &wanted, Ways::AsPlanned);
            if let Some(shortfall) = found.shortfall(anchor.shelf, &met) {
                return Err(format!("a replacement has one capacity type, and its pool's {shortfall}"));
            } else if let Some(Shortfall { found, .. }) = found.shortfall(anchor.shelf, &wanted) {
                return Err(format!("{}, and only {found} would hold its pods", spot::choice_needed()));
            }
            draft.variety = Some(Rc::new(Variety { met, ..found }));
            draft.charge(problem, &mut sketch.usage);
        }
        Ok(sketch)
    }

    /// Of its new nodes, as planned.
    pub fn least_price(&self, sketch: &Sketch) -> Price {
        sketch.drafts.iter().map(|draft| draft.anchor(self.board.problem).offering().price).sum()
    }

    /// The same, but a node that must keep dearer alternatives counts as the dearest.
    pub fn price(&self, sketch: &Sketch) -> Price {
        sketch.drafts.iter().map(|draft| draft.price(self.board.problem)).sum()
    }

    /// Whether spreads and affinities let it run at once with the moves before it.
    pub fn can_run_alongside(&mut self, sketch: &Sketch) -> bool {
        let traffic = traffic(self.board.problem, sketch);
        let can = self.crossings.admit(traffic, self.board, &self.seating.census, &mut self.replay_work);
        sketch.group.iter().for_each(|node| self.deferred[node.berth] |= !can);
        can
    }

    pub fn has_deferred(&self, node: &Mover) -> bool {
        self.deferred[node.berth] && !self.leaving[node.berth]
    }

    /// Whether kube-scheduler would find room for its pods, and for those of the moves before it.
    pub fn would_schedule(&mut self, sketch: &Sketch) -> bool {
        if !self.can_run_alongside(sketch) {
            return false;
        }
        let (mut alone, mut together, mut leaving) = (Convoy::default(), self.convoy.clone(), self.leaving.clone());
        join(&mut alone, sketch);
        join(&mut together, sketch);
        sketch.group.iter().for_each(|node| leaving[node.berth] = true);
        let mut ends_well = |start: &mut Seating, convoy| {
            Replay { board: self.board, leaving: &leaving, convoy }.ends_well(start, &mut self.replay_work)
        };
        // A long convoy is played too few times to show the risk of one small move.
        (together.replays() == alone.replays() || ends_well(&mut self.seating, &alone))
            && ends_well(&mut self.start, &together)
    }

    /// From here on, replays take the moves so far to have gone as planned.
    pub fn take_as_done(&mut self) {
        let problem = self.board.problem;
        for (class, berth) in self.seats.drain(..) {
            self.start.rooms.add(berth, &problem.classes[class].needs, &problem.ties[class]);
        }
        (self.start.census, self.convoy) = (self.seating.census.clone(), Convoy::default());
    }

    /// Later moves are planned as if this one had happened. It must have been sketched since the last one was adopted.
    /// With `least_saving`, its claims are narrowed to what saves that much.
    pub fn adopt(&mut self, sketch: Sketch<'a>, reason: DisruptionReason, least_saving: Option<Price>) -> Move {
        let problem = self.board.problem;
        let removed: Price = sketch.group.iter().map(|node| node.price()).sum();
        let markup = least_saving.map(|least| bargain::markup(removed, self.price(&sketch), least));
        join(&mut self.convoy, &sketch);
        self.crossings.add(traffic(problem, &sketch));
        let Sketch { group, seats, mut left, drafts, census, usage } = sketch;
        let mut plan = Plan { claims: claims(problem, &drafts, usage, markup), ..Plan::default() };
        for (claim, draft) in plan.claims.iter_mut().zip(&drafts) {
            for (class, count) in &draft.pods {
                let pods = left.extract_if(.., |(own, _)| own == class).take(*count as usize);
                claim.pods.extend(pods.map(|(_, pod)| PodRef::from(pod)));
            }
            self.usage.charge(problem.templates[draft.template].pool, draft.offering, &claim.reserved);
        }
        let mut by_berth: BTreeMap<usize, Vec<PodRef>> = BTreeMap::new();
        for (class, pod, berth) in seats {
            self.seating.rooms.add(berth, &problem.classes[class].needs, &problem.ties[class]);
            self.seats.push((class, berth));
            self.engaged[berth] = true;
            by_berth.entry(berth).or_default().push(PodRef::from(pod));
        }
        let placement = |(berth, pods): (usize, _)| Placement { host: problem.berths[berth].host.id.clone(), pods };
        plan.placements = by_berth.into_iter().map(placement).collect();
        (self.seating.census, self.has_moves) = (census, true);
        for node in &group {
            (self.leaving[node.berth], self.engaged[node.berth]) = (true, true);
            let of_pool = self.slots.iter_mut().filter(|((pool, _), _)| *pool == node.candidate.pool.meta.name);
            of_pool.for_each(|(_, free)| *free = free.saturating_sub(1));
        }
        if Some(self.convoy.moves) == self.wave {
            self.take_as_done();
            self.first_wave_work.get_or_insert(self.replay_work);
        }
        let dearest = || bargain::dearest(&plan.claims, &problem.snapshot.supplies);
        let saving = least_saving.map_or(Price(0), |_| Price(removed.0.saturating_sub(dearest().0)));
        Move { reason, hosts: group.iter().map(|node| node.candidate.host.clone()).collect(), plan, saving }
    }
}

fn join(convoy: &mut Convoy, sketch: &Sketch) {
    let berth_of = |pod: &Pod| {
        let has = |node: &&&Mover| node.pods.iter().any(|(_, own)| std::ptr::eq(*own, pod));
        sketch.group.iter().find(has).map(|node| node.berth)
    };
    let pods = sketch.seats.iter().map(|(class, pod, _)| (*class, *pod)).chain(sketch.left.iter().copied());
    convoy.pods.extend(pods.filter_map(|(class, pod)| Some((class, berth_of(pod)?))));
    convoy.launches.extend(sketch.drafts.iter().map(|draft| (draft.template, draft.offering)));
    convoy.moves += 1;
}

fn traffic(problem: &Problem, sketch: &Sketch) -> Traffic {
    let at = |class: usize, berth: usize| (class, problem.berths[berth].position(&problem.ties[class]));
    let departures = sketch.group.iter().flat_map(|node| node.pods.iter().map(|(class, _)| at(*class, node.berth)));
    let mut arrivals: Vec<_> = sketch.seats.iter().map(|(class, _, berth)| at(*class, *berth)).collect();
    for draft in &sketch.drafts {
        for (class, count) in &draft.pods {
            let position = problem.templates[draft.template].position(&problem.ties[*class], draft.offering);
            arrivals.extend(std::iter::repeat_n((*class, position), *count as usize));
        }
    }
    Traffic { departures: departures.collect(), arrivals }
}

/// How many of the first pods make up a share of the CPU or of the memory of all.
fn held_back(pods: &Party, share: f64) -> usize {
    if share >= 1.0 {
        return pods.len();
    }
    let (all, mut so_far) = (requests(pods), Resources::default());
    let is_short = |(_, pod): &&(usize, &Pod)| {
        let part = |some: i64, all: i64| some as f64 / all.max(1) as f64;
        let short = part(so_far.cpu, all.cpu).max(part(so_far.memory, all.memory)) < share;
        so_far += &pod.needs.requests;
        short
    };
    pods.iter().take_while(is_short).count()
}

pub fn requests(pods: &Party) -> Resources {
    let mut total = Resources::default();
    pods.iter().for_each(|(_, pod)| total += &pod.needs.requests);
    total
}

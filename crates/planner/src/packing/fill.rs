//! Fills one node: large pods first, but only while the room that is left has a shape that other pods can use.

use super::guide::Guide;
use super::rates::main_amounts;
use super::yard::{Bin, Item, Yard};
use super::{Load, Node};
use crate::classes::Role;
use crate::room::Room;

/// The share of a resource that may be left unusable.
const TOLERANCE: f64 = 0.01;

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// Also leaves some of each workload's replicas for other nodes.
    Sharing,
    Shaping,
    Any,
}

/// The bounds on each main resource of the free room, for a unit of that room's worth.
struct Shape<'a> {
    guide: &'a Guide,
    bounds: [(f64, f64); 3],
    tolerance: [f64; 3],
}

impl<'a> Shape<'a> {
    fn new(guide: &'a Guide, bin: &Bin) -> Self {
        let room = main_amounts(bin.room);
        let own = room.map(|amount| amount / guide.rates.main_worth(room).max(f64::MIN_POSITIVE));
        let bounds = [0, 1, 2].map(|at| (guide.density[at].0.min(own[at]), guide.density[at].1.max(own[at])));
        Self { guide, bounds, tolerance: room.map(|amount| amount * TOLERANCE) }
    }

    /// Most pods that fit are refused, so that answer takes no division.
    fn allows(&self, item: &Item, room: &Room) -> u32 {
        let (free, size) = (main_amounts(&room.free), main_amounts(&item.needs.requests));
        let (worth_free, worth) = (self.guide.rates.main_worth(free), self.guide.rates.main_worth(size));
        // For each bound: how far the room is within it, and how much of that a pod uses.
        let mut limits = [(0.0, 0.0); 6];
        for (at, (low, high)) in self.bounds.into_iter().enumerate() {
            limits[at] = (free[at] - low * worth_free + self.tolerance[at], size[at] - low * worth);
            if high.is_finite() {
                limits[at + 3] = (high * worth_free - free[at] + self.tolerance[at], high * worth - size[at]);
            }
        }
        if limits.iter().any(|(margin, used)| *used > margin.max(0.0)) {
            return 0;
        }
        let counts = limits.iter().filter(|(_, used)| *used > 0.0).map(|(margin, used)| (margin / used) as u32);
        counts.min().unwrap_or(u32::MAX)
    }
}

impl Yard<'_> {
    /// Takes from the stock in its order, and at least one pod of its first item. The load is in the same order.
    pub fn fill(&self, guide: &Guide, index: usize, stock: &Load) -> Option<Node> {
        let bin = &self.bins[index];
        let (shape, mut room) = (Shape::new(guide, bin), Room::with_free(bin.room.clone()));
        // Where each item that may yet fit is in the stock, and how many of it have been taken.
        let suited = (0..stock.len()).filter(|at| bin.suits[self.items[stock[*at].0].group]);
        let mut open: Vec<(usize, u32)> = suited.map(|at| (at, 0)).collect();
        let mut taken = Vec::new();
        for pass in [Pass::Sharing, Pass::Shaping, Pass::Any] {
            open.retain_mut(|(at, so_far)| {
                let (item, left) = (&self.items[stock[*at].0], stock[*at].1 - *so_far);
                let wanted = match pass {
                    _ if item.role != Role::Independent || !item.needs.requests.fits_in(&room.free) => u32::MAX,
                    Pass::Sharing => shape.allows(item, &room).min(item.helping).max(u32::from(*at == 0)),
                    Pass::Shaping => shape.allows(item, &room),
                    Pass::Any => u32::MAX,
                };
                if wanted == 0 {
                    return true;
                }
                let fitting = room.capacity(item.needs, item.ties, item.founds_node && *at == 0).min(left);
                let pods = wanted.min(fitting);
                if pods > 0 {
                    room.add(item.needs, item.ties, pods);
                    *so_far += pods;
                }
                if pods == fitting && *so_far > 0 {
                    taken.push((*at, *so_far));
                }
                pods < fitting
            });
        }
        taken.sort_unstable();
        let pods = taken.iter().map(|(at, pods)| (stock[*at].0, *pods)).collect();
        (taken.first()?.0 == 0).then_some(Node { bin: index, pods })
    }

    /// Whether one node could hold all of these pods, were it large enough.
    pub fn are_compatible(&self, load: &Load) -> bool {
        let mut room = Room::default();
        load.iter().enumerate().all(|(at, (item, pods))| {
            let item = &self.items[*item];
            let is_welcome = room.capacity_at_any_size(item.needs, item.ties, item.founds_node && at == 0) >= *pods;
            room.add(item.needs, item.ties, *pods);
            is_welcome
        })
    }
}

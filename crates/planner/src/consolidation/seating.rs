//! What changes as pods move.

use std::ops::{Index, Range};

use tenon_model::{Needs, Resources};

use crate::room::Room;
use crate::topology::{Census, Ties};

#[derive(Clone)]
pub struct Seating<'a> {
    pub census: Census<'a>,
    /// For each berth.
    pub rooms: Rooms,
}

/// CPU and memory, rounded. Rounding keeps their order, so what fits exactly also fits roughly.
#[derive(Clone, Copy)]
pub struct Rough([f32; 2]);

impl Rough {
    pub fn of(amounts: &Resources) -> Self {
        Self([amounts.cpu, amounts.memory].map(|amount| amount.max(0) as f32))
    }

    fn fits_in(self, room: Self) -> bool {
        (self.0[0] <= room.0[0]) & (self.0[1] <= room.0[1])
    }

    /// The shares of a node's CPU and memory that are left when `wanted` is taken from this.
    pub fn shares_without(self, wanted: Self, size: Self) -> [f32; 2] {
        [0, 1].map(|at| (self.0[at] - wanted.0[at]) / size.0[at].max(1.0))
    }
}

/// Most rooms of a fleet are too small for a pod. A compact copy of their sizes rules those out quickly.
#[derive(Clone, Default)]
pub struct Rooms {
    all: Vec<Room>,
    free: Vec<Rough>,
}

impl Rooms {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn free(&self, site: usize) -> Rough {
        self.free[site]
    }

    pub fn may_hold(&self, site: usize, wanted: Rough) -> bool {
        wanted.fits_in(self.free[site])
    }

    /// The sites that may hold so much, in order. They are judged a word of bits at a time, with no branch to mispredict.
    pub fn that_may_hold(&self, sites: Range<usize>, wanted: Rough) -> impl Iterator<Item = usize> {
        const WORD: usize = u32::BITS as usize;
        sites.clone().step_by(WORD).zip(self.free[sites].chunks(WORD)).flat_map(move |(first, rooms)| {
            let mut bits = rooms.iter().rev().fold(0, |bits, room| bits << 1 | u32::from(wanted.fits_in(*room)));
            std::iter::from_fn(move || {
                let lowest = bits.trailing_zeros() as usize;
                bits &= bits.checked_sub(1)?;
                Some(first + lowest)
            })
        })
    }

    pub fn add(&mut self, site: usize, needs: &Needs, ties: &Ties) {
        self.all[site].add(needs, ties, 1);
        self.free[site] = Rough::of(&self.all[site].free);
    }

    /// Takes back the pod that was added last.
    pub fn remove(&mut self, site: usize, needs: &Needs, ties: &Ties) {
        self.all[site].remove(needs, ties);
        self.free[site] = Rough::of(&self.all[site].free);
    }

    pub fn extend(&mut self, more: impl Iterator<Item = Room>) {
        for room in more {
            self.free.push(Rough::of(&room.free));
            self.all.push(room);
        }
    }

    pub fn truncate(&mut self, count: usize) {
        self.all.truncate(count);
        self.free.truncate(count);
    }
}

impl Index<usize> for Rooms {
    type Output = Room;

    fn index(&self, site: usize) -> &Room {
        &self.all[site]
    }
}

#[cfg(test)]
mod tests {
    use tenon_model::keys;

    use super::*;

    #[test]
    fn no_room_that_holds_a_pod_is_ruled_out() {
        let random = &mut fastrand::Rng::with_seed(1);
        // These differ by less than a rough size can tell.
        let mut amounts =
            || Resources::from_iter([(keys::CPU, random.i64(-2..4)), (keys::MEMORY, (1 << 34) + random.i64(0..9000))]);
        let mut rooms = Rooms::default();
        rooms.extend((0..100).map(|_| Room::with_free(amounts())));
        for first in 0..100 {
            let wanted = amounts();
            let found: Vec<_> = rooms.that_may_hold(first..100, Rough::of(&wanted)).collect();
            assert!(found.iter().copied().eq((first..100).filter(|site| rooms.may_hold(*site, Rough::of(&wanted)))));
            assert!((first..100).all(|site| found.contains(&site) || !wanted.fits_in(&rooms[site].free)));
            assert!(found.iter().all(|site| wanted.cpu <= rooms[*site].free.cpu.max(0)));
        }
    }
}

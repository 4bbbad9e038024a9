//! What the limits and the reservations leave for more nodes, as plain values.

use tenon_model::keys;

use super::yard::Bin;
use crate::feasibility::Usage;

#[derive(Clone)]
pub struct Headroom {
    /// For each pool: what is left of each limit, and which of them is on nodes.
    pools: Vec<(Vec<i64>, Option<usize>)>,
    /// For each reservation.
    stock: Vec<i64>,
}

impl Headroom {
    pub fn new(usage: &Usage) -> Self {
        let of_pool = |pool| {
            (
                usage.left(pool).map(|(_, left)| left).collect(),
                usage.left(pool).position(|(name, _)| name == keys::NODES),
            )
        };
        Self { pools: usage.pools().map(of_pool).collect(), stock: usage.stock().map(|(_, left)| left).collect() }
    }

    /// One of so many equal parts.
    pub fn part(&self, parts: usize) -> Self {
        let mut part = self.clone();
        let all = part.pools.iter_mut().flat_map(|(left, _)| left).chain(&mut part.stock);
        all.for_each(|left| *left = (*left).min(*left / parts as i64));
        part
    }

    pub fn affords(&self, bin: &Bin) -> bool {
        self.pools[bin.pool].0.iter().zip(&bin.charge).all(|(left, charge)| charge <= left)
            && bin.reservation.is_none_or(|reservation| self.stock[reservation] > 0)
    }

    /// The largest share that a bin would take of what is left of any limit.
    pub fn share(&self, bin: &Bin) -> f64 {
        let limits = self.pools[bin.pool].0.iter().zip(&bin.charge);
        limits.map(|(left, charge)| *charge as f64 / (*left).max(1) as f64).fold(0.0, f64::max)
    }

    pub fn charge(&mut self, bin: &Bin) {
        self.pools[bin.pool].0.iter_mut().zip(&bin.charge).for_each(|(left, charge)| *left -= charge);
        bin.reservation.into_iter().for_each(|reservation| self.stock[reservation] -= 1);
    }

    pub fn refund(&mut self, bin: &Bin) {
        self.pools[bin.pool].0.iter_mut().zip(&bin.charge).for_each(|(left, charge)| *left += charge);
        bin.reservation.into_iter().for_each(|reservation| self.stock[reservation] += 1);
    }

    /// `None` if the pool may have any number.
    pub fn nodes_left(&self, pool: usize) -> Option<i64> {
        let (left, nodes) = &self.pools[pool];
        Some(left[(*nodes)?].max(0))
    }
}

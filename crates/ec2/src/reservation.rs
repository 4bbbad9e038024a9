//! Capacity reservations, and how much room they have left.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tenon_model::{Labels, Symbol, after, keys};

use crate::wire::Filter;

/// EC2 begins to terminate a block's instances 30 minutes before its end.
const BLOCK_NOTICE: Duration = Duration::from_secs(40 * 60);

/// One DescribeCapacityReservations, which has no filter for ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReservationQuery {
    Id(String),
    Matching(Vec<Filter>),
}

/// In the order that a launch prefers them at equal prices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReservationKind {
    #[default]
    Ordinary,
    Block,
    Interruptible,
}

impl ReservationKind {
    /// As [`keys::RESERVATION_TYPE`] and a class's status spell it.
    pub fn type_name(self) -> &'static str {
        if self == Self::Block { "capacity-block" } else { "default" }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reservation {
    pub id: String,
    pub instance_type: Symbol,
    pub zone: Symbol,
    pub owner_id: String,
    /// `open` or `targeted`.
    pub match_criteria: String,
    pub kind: ReservationKind,
    pub dedicated: bool,
    /// How many more instances it has room for.
    pub free: u32,
    pub ends_at: Option<Timestamp>,
}

impl Reservation {
    /// When launches into it stop. The nodes of a block are drained then.
    pub fn closes_at(&self) -> Option<Timestamp> {
        let notice = if self.kind == ReservationKind::Block { BLOCK_NOTICE } else { Duration::ZERO };
        self.ends_at.map(|end| end.checked_sub(notice).unwrap_or(Timestamp::MIN))
    }

    pub fn is_closed(&self, now: Timestamp) -> bool {
        self.closes_at().is_some_and(|time| time <= now)
    }

    pub fn target(&self) -> ReservationTarget {
        ReservationTarget { id: self.id.clone(), kind: self.kind }
    }
}

/// All that a launch needs to know of its reservation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReservationTarget {
    pub id: String,
    pub kind: ReservationKind,
}

impl ReservationTarget {
    pub fn labels(&self) -> Labels {
        let interruptible = if self.kind == ReservationKind::Interruptible { "true" } else { "false" };
        Labels::from_iter([
            (keys::RESERVATION_ID, self.id.as_str()),
            (keys::RESERVATION_TYPE, self.kind.type_name()),
            (keys::RESERVATION_INTERRUPTIBLE, interruptible),
        ])
    }

    /// Of an offering or a claim.
    pub fn of(labels: &Labels) -> Option<Self> {
        let kind = match labels.get(keys::RESERVATION_TYPE) {
            Some(name) if name == ReservationKind::Block.type_name() => ReservationKind::Block,
            _ if labels.is_true(keys::RESERVATION_INTERRUPTIBLE) => ReservationKind::Interruptible,
            _ => ReservationKind::Ordinary,
        };
        Some(Self { id: labels.get(keys::RESERVATION_ID)?.to_string(), kind })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub enum ReservationUse {
    /// EC2's default: any open reservation that happens to match.
    #[default]
    Open,
    Never,
    Only(ReservationTarget),
}

/// An instance has taken a place in a reservation, or given it back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Movement {
    pub reservation_id: String,
    pub instance_id: String,
    pub is_arrival: bool,
}

/// The movements that EC2's last counts may not show. A repeat, as of a replayed launch, counts once.
#[derive(Debug, Default)]
pub struct Tally(BTreeMap<Movement, Timestamp>);

impl Tally {
    /// Counts are read every minute, so only an outage needs more.
    const KEPT_FOR: Duration = Duration::from_secs(60 * 60);

    pub fn note(&mut self, movement: Movement, now: Timestamp) {
        self.0.retain(|_, time| now < after(*time, Self::KEPT_FOR));
        self.0.entry(movement).or_insert(now);
    }

    /// The reservation with the room that it has now. `counted_at` is when EC2 was asked.
    pub fn adjust(&self, reservation: &Reservation, counted_at: Timestamp, now: Timestamp) -> Reservation {
        let since = self.0.iter().filter(|(one, time)| one.reservation_id == reservation.id && **time >= counted_at);
        let change = since.map(|(one, _)| if one.is_arrival { -1 } else { 1 }).sum();
        let free = if reservation.is_closed(now) { 0 } else { reservation.free.saturating_add_signed(change) };
        Reservation { free, ..reservation.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(minute: i64) -> Timestamp {
        Timestamp::from_second(minute * 60).unwrap()
    }

    #[test]
    fn each_instance_counts_once_and_only_until_ec2_has_counted_it() {
        let reservation = Reservation { id: "cr-1".into(), free: 2, ..Reservation::default() };
        let mut tally = Tally::default();
        let mut free_after = |id: &str, instance: &str, is_arrival, counted| {
            tally.note(Movement { reservation_id: id.into(), instance_id: instance.into(), is_arrival }, at(5));
            tally.adjust(&reservation, at(counted), at(6)).free
        };
        assert_eq!(free_after("cr-1", "i-1", true, 0), 1);
        assert_eq!(free_after("cr-1", "i-1", true, 0), 1);
        assert_eq!(free_after("cr-2", "i-2", true, 0), 1);
        assert_eq!(free_after("cr-1", "i-1", false, 0), 2);
        assert_eq!(free_after("cr-1", "i-3", true, 6), 2);
    }

    #[test]
    fn a_block_closes_forty_minutes_early_and_any_other_at_its_end() {
        for (kind, closes) in [(ReservationKind::Block, 60), (ReservationKind::Interruptible, 100)] {
            let reservation = Reservation { kind, free: 1, ends_at: Some(at(100)), ..Reservation::default() };
            let free = [closes - 1, closes].map(|minute| Tally::default().adjust(&reservation, at(0), at(minute)).free);
            assert_eq!(free, [1, 0]);
            assert_eq!(ReservationTarget::of(&reservation.target().labels()), Some(reservation.target()));
        }
    }
}

//! Capacity reservations, which exist only once they are made, and placement groups, which are made up on demand.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tenon_ec2::wire::{
    FleetOverride, GroupSelector, LaunchTemplate, PlacementGroup, Reservation, ReservationQuery, ReservationUse, Tags,
};
use tenon_model::Symbol;

use super::filters::passes;
use super::instances::Seat;
use super::{Reply, State};
use crate::Simulation;
use crate::json::digest;

const PARTITIONS: u8 = 3;
const MOST_IN_A_SPREAD_ZONE: usize = 7;

#[derive(Default)]
pub(super) struct Capacity {
    /// By id. Here `free` is the room in all.
    pub reservations: BTreeMap<String, (Reservation, Tags)>,
    /// By id.
    groups: BTreeMap<String, PlacementGroup>,
    group_edition: u32,
}

impl Capacity {
    pub fn active(&self, id: &str, now: Timestamp) -> Option<&Reservation> {
        let (reservation, _) = self.reservations.get(id)?;
        reservation.ends_at.is_none_or(|end| now < end).then_some(reservation)
    }
}

impl State {
    fn seats(&self) -> impl Iterator<Item = (&Symbol, &Seat)> {
        let alive = self.instances.all.values().filter(|instance| instance.is_alive());
        alive.filter_map(|instance| Some((&instance.zone, self.instances.seats.get(&instance.id)?)))
    }

    fn counted(&self, id: &str, now: Timestamp) -> Option<Reservation> {
        let reservation = self.capacity.active(id, now)?;
        let taken = self.seats().filter(|(_, seat)| seat.reservation_id.as_deref() == Some(id)).count();
        Some(Reservation { free: reservation.free.saturating_sub(taken as u32), ..reservation.clone() })
    }

    pub(super) fn describe_reservations(&self, query: &ReservationQuery, now: Timestamp) -> Reply<Vec<Reservation>> {
        let mut found = Vec::new();
        for (id, (reservation, tags)) in &self.capacity.reservations {
            let is_meant = match query {
                ReservationQuery::Id(wanted) => wanted == id,
                ReservationQuery::Matching(filters) => passes(filters, tags, |filter| match filter {
                    "owner-id" => Some(&reservation.owner_id),
                    "instance-match-criteria" => Some(&reservation.match_criteria),
                    _ => None,
                })?,
            };
            found.extend(self.counted(id, now).filter(|_| is_meant));
        }
        Ok(found)
    }

    /// It has the strategy `partition` or `spread` if its name says so, and else `cluster`.
    pub(super) fn placement_group(&mut self, selector: &GroupSelector) -> Option<PlacementGroup> {
        let (id, name) = match selector {
            GroupSelector::Id(id) => (id.clone(), id),
            GroupSelector::Name(name) => (format!("pg-{:x}{:016x}", self.capacity.group_edition, digest(name)), name),
        };
        if self.discovery.missing.contains(name) {
            return None;
        }
        let strategy = ["partition", "spread"].into_iter().find(|word| name.contains(word)).unwrap_or("cluster");
        let partitions = if strategy == "partition" { PARTITIONS } else { 0 };
        let group = PlacementGroup { id: id.clone(), strategy: strategy.into(), partitions };
        Some(self.capacity.groups.entry(id).or_insert(group).clone())
    }

    /// Where in its reservation and its group an instance would go, or the code and cause of EC2's refusal.
    pub(super) fn seat(
        &self,
        template: &LaunchTemplate,
        offer: &FleetOverride,
        now: Timestamp,
    ) -> Result<Seat, (&'static str, &'static str)> {
        let mut seat = Seat { subnet_id: offer.subnet_id.clone(), ..Seat::default() };
        if let ReservationUse::Only(target) = &template.reservation {
            let suits = |one: &Reservation| {
                (&one.instance_type, &one.zone, one.kind, one.dedicated)
                    == (&offer.instance_type, &offer.zone, target.kind, template.placement.dedicated)
            };
            if !self.counted(&target.id, now).is_some_and(|one| one.free > 0 && suits(&one)) {
                return Err(("ReservationCapacityExceeded", "has no room in its reservation in"));
            }
            seat.reservation_id = Some(target.id.clone());
        }
        if let Some(id) = &template.placement.group {
            let group =
                self.capacity.groups.get(id.as_str()).ok_or(("InvalidPlacementGroup.Unknown", "has no group in"))?;
            let neighbours =
                || self.seats().filter(|(zone, seat)| **zone == offer.zone && seat.group.as_ref() == Some(id));
            if group.strategy == "spread" && neighbours().count() >= MOST_IN_A_SPREAD_ZONE {
                let cause = "has reached the limit of instances in this spread placement group in";
                return Err(("InsufficientInstanceCapacity", cause));
            }
            let crowding = |number: &u8| neighbours().filter(|(_, seat)| seat.partition == Some(*number)).count();
            seat.partition = template.placement.partition.or((1..=group.partitions).min_by_key(crowding));
            seat.group = Some(id.clone());
        }
        Ok(seat)
    }
}

impl Simulation {
    /// Makes or replaces a reservation with room for `free` instances in all.
    pub fn reserve(&self, reservation: Reservation, tags: Tags) {
        self.account.state().capacity.reservations.insert(reservation.id.clone(), (reservation, tags));
    }

    /// Its instances keep running, on demand.
    pub fn cancel_reservation(&self, id: &str) {
        self.account.state().capacity.reservations.remove(id);
    }

    /// Selectors by name now find other placement groups.
    pub fn replace_placement_groups(&self) {
        self.account.state().capacity.group_edition += 1;
    }
}

//! The places in capacity reservations that launches under way are about to take.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{Offering, Uid, after, keys};

/// A claim that is deleted in mid-launch never says so.
const KEPT_FOR: Duration = Duration::from_secs(60);

/// By claim: the reservation's id, and since when.
#[derive(Default)]
pub(super) struct StockHolds(BTreeMap<Uid, (String, Timestamp)>);

impl StockHolds {
    pub fn hold(&mut self, claim: &Uid, reservation_id: &str, now: Timestamp) {
        self.0.retain(|_, (_, since)| now < after(*since, KEPT_FOR));
        self.0.insert(claim.clone(), (reservation_id.to_owned(), now));
    }

    pub fn release(&mut self, claim: &Uid) {
        self.0.remove(claim);
    }

    pub fn leave_room_in(&self, offering: &Offering, now: Timestamp) -> bool {
        let Some((stock, id)) = offering.stock.zip(offering.labels.get(keys::RESERVATION_ID)) else { return true };
        let holds = self.0.values().filter(|(held, since)| held == id.as_str() && now < after(*since, KEPT_FOR));
        holds.count() < stock as usize
    }
}

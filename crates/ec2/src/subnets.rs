//! Which subnet of each zone a launch should use.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{Symbol, after};

use crate::wire::Subnet;

/// The addresses that recent launches will take, which EC2's counts do not show yet.
#[derive(Debug, Default)]
pub struct AddressHolds {
    /// By client token.
    holds: BTreeMap<String, Hold>,
}

#[derive(Debug)]
struct Hold {
    since: Timestamp,
    subnet_ids: Vec<String>,
    addresses: i64,
}

impl AddressHolds {
    /// By then a node has started its pods or never will.
    const KEPT_FOR: Duration = Duration::from_secs(15 * 60);

    /// In each zone, the subnet with most addresses left. `counted_at` is when EC2 gave its counts.
    pub fn roomiest<'a>(
        &self,
        subnets: impl IntoIterator<Item = &'a Subnet>,
        counted_at: Timestamp,
    ) -> BTreeMap<Symbol, String> {
        let left = |subnet: &Subnet| {
            let holds = self.holds.values().filter(|hold| hold.since >= counted_at);
            let ours = holds.filter(|hold| hold.subnet_ids.contains(&subnet.id));
            ours.fold(subnet.free_addresses, |left, hold| left.saturating_sub(hold.addresses))
        };
        let mut subnets: Vec<_> = subnets.into_iter().collect();
        subnets.sort_by_cached_key(|subnet| (left(subnet), std::cmp::Reverse(&subnet.id)));
        // The last of a zone stays in the map.
        subnets.into_iter().map(|subnet| (subnet.zone.clone(), subnet.id.clone())).collect()
    }

    /// Any of the subnets may be chosen, so all are charged until the launch is [settled](Self::settle).
    pub fn hold(&mut self, token: &str, subnet_ids: Vec<String>, addresses: i64, now: Timestamp) {
        self.holds.retain(|_, hold| now < after(hold.since, Self::KEPT_FOR));
        self.holds.insert(token.to_owned(), Hold { since: now, subnet_ids, addresses });
    }

    pub fn settle(&mut self, token: &str, used_subnet: Option<&str>) {
        if let Some(hold) = self.holds.get_mut(token) {
            hold.subnet_ids.retain(|id| Some(id.as_str()) == used_subnet);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launches_count_against_a_subnet_until_refunded_or_recounted() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let subnets = [("a1", "a", 100), ("a2", "a", 90), ("b1", "b", 0)].map(|(id, zone, free_addresses)| Subnet {
            id: id.into(),
            zone: zone.into(),
            zone_id: None,
            free_addresses,
        });
        let chosen =
            |holds: &AddressHolds, counted| holds.roomiest(&subnets, at(counted)).into_values().collect::<Vec<_>>();
        let mut holds = AddressHolds::default();
        assert_eq!(chosen(&holds, 0), ["a1", "b1"], "a low count excludes nothing");
        holds.hold("first", vec!["a1".into(), "b1".into()], 29, at(5));
        assert_eq!(chosen(&holds, 0), ["a2", "b1"]);
        holds.settle("first", Some("b1"));
        assert_eq!(chosen(&holds, 0), ["a1", "b1"]);
        holds.hold("second", vec!["a1".into(), "b1".into()], 29, at(6));
        holds.settle("second", Some("a1"));
        assert_eq!(chosen(&holds, 0), ["a2", "b1"]);
        assert_eq!(chosen(&holds, 60), ["a1", "b1"]);
    }
}

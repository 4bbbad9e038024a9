//! The fields of an EC2NodeClass that choose an instance's capacity, hardware and network interfaces.

use serde::Serialize;
use tenon_api::ec2::{CapacityReservationSelectorTerm, EC2NodeClassSpec};

use crate::selectors::tag_filters;
use crate::settings::{Invalid, given};
use crate::wire::{Filter, GroupSelector, ReservationQuery};

pub(crate) const EFA: &str = "vpc.amazonaws.com/efa";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Interface {
    pub card: i32,
    pub device: i32,
    /// `interface`, `efa` or `efa-only`.
    pub kind: String,
}

impl Interface {
    /// EC2 refuses address settings on one that carries no IP traffic.
    pub fn takes_addresses(&self) -> bool {
        self.kind != "efa-only"
    }
}

/// In seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ConnectionTracking {
    pub tcp_established: Option<i32>,
    pub udp_stream: Option<i32>,
    pub udp: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LaunchOptions {
    pub reservations: Vec<ReservationQuery>,
    pub placement_group: Option<GroupSelector>,
    pub(crate) interfaces: Vec<Interface>,
    pub(crate) prefix_count: Option<i32>,
    pub(crate) connection_tracking: Option<ConnectionTracking>,
    pub(crate) nested_virtualization: Option<bool>,
}

fn selects_nothing(field: &str) -> Invalid {
    Invalid { reason: "InvalidField", message: format!("spec.{field} has a term with nothing to select by") }
}

/// A term with both an id and other fields selects by each. An owner only narrows, so an empty term selects none.
fn queries(term: &CapacityReservationSelectorTerm) -> Vec<ReservationQuery> {
    let mut filters: Vec<_> = term.tags.iter().flat_map(tag_filters).collect();
    filters.extend(given(&term.instance_match_criteria).map(|how| Filter::new("instance-match-criteria", [how])));
    let matching = (!filters.is_empty()).then(|| {
        filters.extend(given(&term.owner_id).map(|owner| Filter::new("owner-id", [owner])));
        ReservationQuery::Matching(filters)
    });
    given(&term.id).map(ReservationQuery::Id).into_iter().chain(matching).collect()
}

impl LaunchOptions {
    pub(crate) fn read(spec: &EC2NodeClassSpec) -> Result<Self, Invalid> {
        let group = spec.placement_group_selector.as_ref().map(|selector| {
            let by_name = given(&selector.name).map(GroupSelector::Name);
            given(&selector.id)
                .map(GroupSelector::Id)
                .or(by_name)
                .ok_or_else(|| selects_nothing("placementGroupSelector"))
        });
        let interfaces = spec.network_interfaces.iter().flatten().map(|one| Interface {
            card: one.network_card_index,
            device: one.device_index,
            kind: one.interface_type.clone(),
        });
        let timeouts = spec.connection_tracking.as_ref().map(|tracking| ConnectionTracking {
            tcp_established: tracking.tcp_established_timeout,
            udp_stream: tracking.udp_stream_timeout,
            udp: tracking.udp_timeout,
        });
        let nested = spec.cpu_options.as_ref().and_then(|options| given(&options.nested_virtualization));
        Ok(Self {
            reservations: spec.capacity_reservation_selector_terms.iter().flatten().flat_map(queries).collect(),
            placement_group: group.transpose()?,
            interfaces: interfaces.collect(),
            prefix_count: spec.ip_prefix_count,
            connection_tracking: timeouts.filter(|timeouts| *timeouts != ConnectionTracking::default()),
            nested_virtualization: nested.map(|state| state == "enabled"),
        })
    }

    /// The class's own, or else one for each EFA. Device 0 of the first card is the primary interface, and the other
    /// cards keep that index free.
    pub(crate) fn interfaces(&self, efa_count: i32) -> Vec<Interface> {
        match self.interfaces.is_empty() {
            true => (0..efa_count).map(|card| Interface { card, device: card.min(1), kind: "efa".into() }).collect(),
            false => self.interfaces.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{read, settings};

    #[test]
    fn each_id_and_each_set_of_filters_is_a_call_of_its_own() {
        let terms = json!([
            {"id": "cr-1"},
            {"tags": {"team": "*"}, "ownerID": "123456789012"},
            {"id": "cr-2", "instanceMatchCriteria": "open"},
        ]);
        let expected = [
            ReservationQuery::Id("cr-1".into()),
            ReservationQuery::Matching(vec![
                Filter::new("tag-key", ["team"]),
                Filter::new("owner-id", ["123456789012"]),
            ]),
            ReservationQuery::Id("cr-2".into()),
            ReservationQuery::Matching(vec![Filter::new("instance-match-criteria", ["open"])]),
        ];
        assert_eq!(settings(json!({"capacityReservationSelectorTerms": terms})).launch.reservations, expected);
    }

    #[test]
    fn a_placement_group_must_be_named() {
        let refused = read(json!({"placementGroupSelector": {"name": ""}}));
        assert_eq!(refused.unwrap_err(), selects_nothing("placementGroupSelector"));
    }
}

//! Capacity reservations, placement groups and zonal shifts.

use aws_sdk_arczonalshift::operation::get_managed_resource::GetManagedResourceOutput;
use aws_sdk_ec2::Client;
use aws_sdk_ec2::types as sdk;
use tenon_ec2::wire::{
    Filter, GroupSelector, PlacementGroup, Reservation, ReservationKind, ReservationQuery, ZonalShift,
};

use crate::error::{Reply, failed};
use crate::listing::{PAGE_SIZE, Page, all_matching, to_sdk};
use crate::records::{identity, text, time};

/// Those that EC2 calls malformed are ids that the schema allows and that cannot exist.
const NO_SUCH_RESERVATION: [&str; 2] =
    ["InvalidCapacityReservationId.NotFound", "InvalidCapacityReservationId.Malformed"];
const NO_SUCH_GROUP: [&str; 3] =
    ["InvalidPlacementGroup.Unknown", "InvalidPlacementGroupId.Malformed", "InvalidPlacementGroupId.NotFound"];

pub(crate) async fn reservations(ec2: &Client, query: &ReservationQuery) -> Reply<Vec<Reservation>> {
    let call = ec2.describe_capacity_reservations();
    let (call, filters) = match query {
        // EC2 refuses a page size beside an id.
        ReservationQuery::Id(id) => (call.capacity_reservation_ids(id), &[][..]),
        ReservationQuery::Matching(filters) => (call.max_results(PAGE_SIZE), &filters[..]),
    };
    let fetch = |filters, token| async {
        let call = call.clone().set_filters(filters).set_next_token(token);
        let reply = call.send().await.map_err(failed("DescribeCapacityReservations"))?;
        Ok(Page::new(reply.capacity_reservations().iter().filter_map(reservation), reply.next_token()))
    };
    let filters = [filters, &[Filter::new("state", ["active"])]].concat();
    match all_matching(&filters, |found: &Reservation| &found.id, fetch).await {
        Err(error) if NO_SUCH_RESERVATION.contains(&error.code.as_str()) => Ok(Vec::new()),
        listed => listed,
    }
}

/// One of a kind that EC2 adds later is left out: nothing says how to launch into it.
fn reservation(record: &sdk::CapacityReservation) -> Option<Reservation> {
    let kind = match text(record.reservation_type()) {
        "capacity-block" => ReservationKind::Block,
        "default" | "" if record.interruptible == Some(true) => ReservationKind::Interruptible,
        "default" | "" => ReservationKind::Ordinary,
        _ => return None,
    };
    let match_criteria = Some(text(record.instance_match_criteria())).filter(|how| ["open", "targeted"].contains(how));
    Some(Reservation {
        id: identity(record.capacity_reservation_id())?.into(),
        instance_type: identity(record.instance_type())?.into(),
        zone: identity(record.availability_zone())?.into(),
        owner_id: identity(record.owner_id())?.into(),
        match_criteria: match_criteria?.into(),
        kind,
        dedicated: text(record.tenancy()) == "dedicated",
        free: record.available_instance_count.and_then(|count| count.try_into().ok()).unwrap_or(0),
        ends_at: time(record.end_date),
    })
}

pub(crate) async fn placement_group(ec2: &Client, selector: &GroupSelector) -> Reply<Option<PlacementGroup>> {
    let call = ec2.describe_placement_groups().filters(to_sdk(Filter::new("state", ["available"])));
    let call = match selector {
        GroupSelector::Id(id) => call.group_ids(id),
        GroupSelector::Name(name) => call.group_names(name),
    };
    let read = |group: &sdk::PlacementGroup| {
        let strategy = identity(group.strategy())?;
        let partitions = group.partition_count.filter(|_| strategy == "partition").and_then(|n| n.try_into().ok());
        let id = identity(group.group_id())?.into();
        Some(PlacementGroup { id, strategy: strategy.into(), partitions: partitions.unwrap_or(0) })
    };
    match call.send().await.map_err(failed("DescribePlacementGroups")) {
        Ok(reply) => Ok(reply.placement_groups().iter().find_map(read)),
        Err(error) if NO_SUCH_GROUP.contains(&error.code.as_str()) => Ok(None),
        Err(error) => Err(error),
    }
}

/// A shift that another outranks is listed too, as not applied.
pub(crate) fn shifts(resource: &GetManagedResourceOutput) -> Vec<ZonalShift> {
    let by_hand =
        resource.zonal_shifts().iter().map(|one| (one.applied_status.as_str(), &one.away_from, Some(one.expiry_time)));
    let by_aws = resource.autoshifts().iter().map(|one| (one.applied_status.as_str(), &one.away_from, None));
    let applied = by_hand.chain(by_aws).filter(|(status, ..)| *status == "APPLIED");
    applied.map(|(_, zone_id, until)| ZonalShift { zone_id: zone_id.into(), until: time(until) }).collect()
}

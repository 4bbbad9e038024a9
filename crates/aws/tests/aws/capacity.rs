//! Capacity reservations, placement groups and zonal shifts.

use serde_json::json;
use tenon_actors::ports::Cloud;
use tenon_ec2::wire::{
    Filter, GroupSelector, PlacementGroup, Reservation, ReservationKind, ReservationQuery, ZonalShift,
};
use tenon_model::CapacityType;

use crate::scenario::with_cloud;

fn reservation(id: &str, rest: &str) -> String {
    format!(
        "<item><capacityReservationId>{id}</capacityReservationId><instanceType>zz9.plural</instanceType>
         <availabilityZone>us-east-1a</availabilityZone><ownerId>123456789012</ownerId>
         <instanceMatchCriteria>targeted</instanceMatchCriteria>{rest}</item>"
    )
}

#[test]
fn reservations_are_read_to_the_last_page_and_those_of_an_unknown_kind_are_left_out() {
    with_cloud(async |server, cloud| {
        let block = "<reservationType>capacity-block</reservationType><tenancy>dedicated</tenancy>
            <availableInstanceCount>3</availableInstanceCount><endDate>2026-08-01T11:30:00Z</endDate>";
        let first =
            [reservation("cr-1", block), reservation("cr-2", "<reservationType>new</reservationType>")].concat();
        let second =
            [reservation("cr-3", "<interruptible>true</interruptible>"), reservation("cr-4", ""), "<item/>".into()]
                .concat();
        for (items, token) in [(first, "2"), (second, "")] {
            let page =
                format!("<capacityReservationSet>{items}</capacityReservationSet><nextToken>{token}</nextToken>");
            server.ec2("DescribeCapacityReservations", &page);
        }
        let query = ReservationQuery::Matching(vec![Filter::new("tag:team", ["ml"])]);
        let found = cloud.describe_reservations(&query).await.unwrap();
        let expected = Reservation {
            id: "cr-1".into(),
            instance_type: "zz9.plural".into(),
            zone: "us-east-1a".into(),
            owner_id: "123456789012".into(),
            match_criteria: "targeted".into(),
            kind: ReservationKind::Block,
            dedicated: true,
            free: 3,
            ends_at: "2026-08-01T11:30:00Z".parse().ok(),
        };
        assert_eq!(found[0], expected);
        let rest: Vec<_> = found[1..].iter().map(|one| (one.id.as_str(), one.kind, one.free)).collect();
        assert_eq!(rest, [("cr-3", ReservationKind::Interruptible, 0), ("cr-4", ReservationKind::Ordinary, 0)]);
        let [_, second] = server.take();
        second.assert_form(
            "Action=DescribeCapacityReservations \n MaxResults=1000 \n NextToken=2
             Filter.1.Name=tag:team \n Filter.1.Value.1=ml \n Filter.2.Name=state \n Filter.2.Value.1=active",
        );
    });
}

#[test]
fn a_reservation_is_asked_for_by_id_with_no_page_size_and_is_absent_only_when_ec2_says_so() {
    with_cloud(async |server, cloud| {
        let query = ReservationQuery::Id("cr-1".into());
        server.ec2_error(400, "InvalidCapacityReservationId.NotFound", "no");
        assert_eq!(cloud.describe_reservations(&query).await, Ok(Vec::new()));
        let [call] = server.take();
        call.assert_form(
            "Action=DescribeCapacityReservations \n CapacityReservationId.1=cr-1
             Filter.1.Name=state \n Filter.1.Value.1=active",
        );
        server.ec2_error(403, "UnauthorizedOperation", "no");
        assert!(cloud.describe_reservations(&query).await.is_err());
    });
}

#[test]
fn an_instance_is_reserved_only_if_it_was_launched_to_be() {
    with_cloud(async |server, cloud| {
        let instance = |id: &str, preference: &str, reservation: &str, partition: u8| {
            format!(
                "<item><instanceId>{id}</instanceId><capacityReservationId>{reservation}</capacityReservationId>
                 <capacityReservationSpecification><capacityReservationPreference>{preference}\
                 </capacityReservationPreference></capacityReservationSpecification>
                 <placement><availabilityZoneId>use1-az1</availabilityZoneId>
                 <partitionNumber>{partition}</partitionNumber></placement></item>"
            )
        };
        let only = "capacity-reservations-only";
        let items =
            [instance("i-1", only, "cr-1", 2), instance("i-2", "open", "cr-1", 0), instance("i-3", only, "", 0)]
                .concat();
        let page = format!("<reservationSet><item><instancesSet>{items}</instancesSet></item></reservationSet>");
        server.ec2("DescribeInstances", &page);
        let listed = cloud.describe_instances(&[]).await.unwrap();
        let found: Vec<_> =
            listed.iter().map(|one| (one.capacity_type, one.reservation_id.as_deref(), one.partition)).collect();
        let on_demand = (CapacityType::OnDemand, None, None);
        assert_eq!(found, [(CapacityType::Reserved, Some("cr-1"), Some(2)), on_demand, on_demand]);
        assert_eq!(listed[0].zone_id.as_deref(), Some("use1-az1"));
    });
}

#[test]
fn a_placement_group_is_found_by_name_or_id_and_is_absent_only_when_ec2_says_so() {
    with_cloud(async |server, cloud| {
        let (name, id) = (GroupSelector::Name("racks".into()), GroupSelector::Id("pg-1".into()));
        let item = "<groupId>pg-1</groupId><strategy>partition</strategy><partitionCount>7</partitionCount>";
        server.ec2("DescribePlacementGroups", &format!("<placementGroupSet><item>{item}</item></placementGroupSet>"));
        let group = PlacementGroup { id: "pg-1".into(), strategy: "partition".into(), partitions: 7 };
        assert_eq!(cloud.describe_placement_group(&name).await, Ok(Some(group)));
        server.ec2("DescribePlacementGroups", "");
        assert_eq!(cloud.describe_placement_group(&id).await, Ok(None));
        let available = "Action=DescribePlacementGroups \n Filter.1.Name=state \n Filter.1.Value.1=available";
        let [by_name, by_id] = server.take();
        by_name.assert_form(&format!("{available} \n GroupName.1=racks"));
        by_id.assert_form(&format!("{available} \n GroupId.1=pg-1"));

        server.ec2_error(400, "InvalidPlacementGroup.Unknown", "no");
        assert_eq!(cloud.describe_placement_group(&name).await, Ok(None));
        server.ec2_error(403, "UnauthorizedOperation", "no");
        assert!(cloud.describe_placement_group(&name).await.is_err());
    });
}

#[test]
fn only_applied_shifts_count_whoever_began_them() {
    with_cloud(async |server, cloud| {
        let shift =
            |zone, status| json!({"awayFrom": zone, "appliedStatus": status, "expiryTime": 1000, "startTime": 1});
        let (by_hand, by_aws) = ([shift("az1", "APPLIED"), shift("az2", "NOT_APPLIED")], [shift("az3", "APPLIED")]);
        server.reply(200, json!({"appliedWeights": {}, "zonalShifts": by_hand, "autoshifts": by_aws}));
        let expected = vec![
            ZonalShift { zone_id: "az1".into(), until: jiff::Timestamp::from_second(1000).ok() },
            ZonalShift { zone_id: "az3".into(), until: None },
        ];
        assert_eq!(cloud.zonal_shifts("arn:aws:eks:us-east-1:1:cluster/demo").await, Ok(expected));
        let [call] = server.take();
        assert_eq!(call.head.uri.path(), "/managedresources/arn%3Aaws%3Aeks%3Aus-east-1%3A1%3Acluster%2Fdemo");
        assert_eq!(call.signed_as()[2], "arc-zonal-shift");
    });
}

//! A class's capacity reservations and placement group, for a preview. Its status says too little of either.

use std::collections::BTreeSet;

use tenon_ec2::Settings;
use tenon_ec2::wire::{PlacementGroup, Reservation};

use super::Surroundings;
use crate::classes::discovery;
use crate::classes::object::ClassObject;

impl Surroundings<'_> {
    /// With the ids of all that its selectors match, if that is known.
    pub(super) async fn reservations(
        &self,
        class: &ClassObject,
        settings: &Settings,
        notes: &mut Vec<String>,
    ) -> (Vec<Reservation>, Option<BTreeSet<String>>) {
        let queries = &settings.launch.reservations;
        if !self.uses_reservations || queries.is_empty() {
            return (Vec::new(), self.uses_reservations.then(BTreeSet::new));
        }
        if let Some(cloud) = self.cloud
            && let Ok(mut found) = discovery::reservations(cloud, queries, self.now).await
        {
            found.by_id.iter_mut().filter(|one| one.is_closed(self.now)).for_each(|one| one.free = 0);
            let ids = found.by_id.iter().map(|one| one.id.clone()).collect();
            return (found.by_id, Some(ids));
        }
        notes.push(format!(
            "Only AWS can say what room the capacity reservations of the EC2NodeClass {} have. They are taken to be full.",
            class.meta.name
        ));
        let stored = class.status.capacity_reservations.iter().map(|one| Reservation {
            id: one.id.clone(),
            instance_type: (&one.instance_type).into(),
            zone: (&one.availability_zone).into(),
            ..Reservation::default()
        });
        (stored.collect(), None)
    }

    pub(super) async fn placement_group(
        &self,
        class: &ClassObject,
        settings: &Settings,
        notes: &mut Vec<String>,
    ) -> Result<Option<PlacementGroup>, String> {
        let Some(selector) = &settings.launch.placement_group else { return Ok(None) };
        if let Some(cloud) = self.cloud
            && let Ok(found) = cloud.describe_placement_group(selector).await
        {
            return found.map(Some).ok_or_else(|| "nothing usable matches spec.placementGroupSelector".to_owned());
        }
        notes.push(format!(
            "Only AWS can say what the placement group of the EC2NodeClass {} allows. It is planned without one.",
            class.meta.name
        ));
        Ok(None)
    }
}

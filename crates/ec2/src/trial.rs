//! A launch that is only tried, to learn whether IAM would allow it.

use tenon_model::{CapacityType, Claim, ClassRef, Offering, Pool, Requirements, keys};

use crate::placement::demands_dedicated;
use crate::template::{NamedTemplate, Order, ResolvedClass};
use crate::wire::{FleetOverride, FleetRequest, FleetTemplate, Placement};

/// Karpenter tries these too, so a policy that limits instance types is likeliest to allow them.
const USUAL_TYPES: [&str; 2] = ["m5.large", "m6g.large"];

#[derive(Debug)]
pub struct Trial {
    pub template: NamedTemplate,
    /// For one instance type on demand, in one subnet of each zone.
    pub request: FleetRequest,
}

impl ResolvedClass {
    /// As like a launch of the pool as it can be, since policies may turn on types, tags and tenancy. `None` if the
    /// pool has nothing to launch on demand.
    pub fn trial(&self, class: &ClassRef, pool: Option<&Pool>) -> Option<Trial> {
        let wanted = pool.map(|pool| pool.requirements.intersection(&Requirements::exactly(&pool.labels)));
        let wanted = wanted.unwrap_or_default();
        let apart = [keys::CAPACITY_TYPE, keys::TENANCY, keys::RESERVATION_ID, keys::RESERVATION_TYPE];
        let of_type = wanted.iter().filter(|(key, _)| !apart.contains(&key.as_str()));
        let matching = self.catalog.matching(&of_type.map(|(key, values)| (key.clone(), values.clone())).collect());
        let on_demand = || self.catalog.members(&matching).filter(|one| one.capacity_type == CapacityType::OnDemand);
        let chosen = on_demand().min_by_key(|one| {
            let kind = self.catalog.type_of(one);
            (!USUAL_TYPES.contains(&kind.name.as_str()), kind.exotic)
        })?;
        let kind = self.catalog.type_of(chosen);
        let place = |Offering { zone, .. }: &Offering| {
            let subnet_id = self.subnets.iter().find(|subnet| subnet.zone == *zone)?.id.clone();
            Some(FleetOverride { instance_type: kind.name.clone(), subnet_id, zone: zone.clone(), rank: None })
        };
        let of_kind = on_demand().filter(|one| one.instance_type == chosen.instance_type);
        let mut overrides: Vec<_> = of_kind.filter_map(place).collect();
        overrides.dedup();

        let labels = pool.iter().map(|pool| (keys::NODE_POOL, pool.meta.name.clone())).collect();
        let claim = Claim { labels, class: class.clone(), ..Claim::default() };
        let group = Placement::of(&chosen.labels).group;
        let placement = Placement { dedicated: demands_dedicated(&wanted), group, partition: None };
        let template =
            self.template(&claim, &Order { placement, ..Order::ON_DEMAND }, self.boot(&claim, kind)?).ok()?;
        let (name, image_id) = (template.name.clone(), template.contents.image_id.clone());
        let request = FleetRequest {
            client_token: String::new(),
            capacity_type: CapacityType::OnDemand,
            reservation: None,
            templates: vec![FleetTemplate { name, image_id, overrides }],
            tags: template.contents.tags.clone(),
            context: None,
        };
        Some(Trial { template, request })
    }
}

//! The choice of what to ask EC2 for, on behalf of one claim.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tenon_model::{Claim, Labels, LateItems, Offering, OfferingSet, Symbol, keys, whole_seconds};

use crate::attempt::Attempt;
use crate::candidates::{self, Candidates};
use crate::settings::Invalid;
use crate::tags;
use crate::template::{Boot, NamedTemplate, ResolvedClass, has_efa};
use crate::wire::{FleetOverride, FleetRequest, FleetTemplate};

/// EC2's limit for one request.
const MOST_TEMPLATES: usize = 50;

/// What can be had right now.
pub struct Supply {
    pub offerings: OfferingSet,
    /// The subnet to use in each zone.
    pub subnets: BTreeMap<Symbol, String>,
    /// The annotations that say how NodeOverlays have changed the catalogue for this claim.
    pub overlay_marks: Labels,
    /// Too little variety for the claim's `minValues` will do.
    pub relaxes_min_values: bool,
}

#[derive(Debug)]
pub struct LaunchPlan {
    pub attempt: Attempt,
    /// They must exist before the request is sent.
    pub templates: Vec<NamedTemplate>,
    /// The fewest pods that any of the instance types holds.
    pub addresses: i64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unlaunchable {
    NoOffering(String),
    Invalid(Invalid),
}

impl ResolvedClass {
    pub fn plan_launch(
        &self,
        claim: &Claim,
        late: &LateItems,
        supply: &Supply,
        now: Timestamp,
    ) -> Result<LaunchPlan, Unlaunchable> {
        let Candidates { order, offerings } =
            candidates::choose(&self.catalog, claim, late, supply).map_err(Unlaunchable::NoOffering)?;
        let mut groups: Vec<(Boot<'_>, Vec<FleetOverride>)> = Vec::new();
        // EC2 knows only its own prices, so others are given to it as an order.
        let is_repriced = supply.overlay_marks.contains(keys::PRICE_OVERLAY_APPLIED);
        let rank = |price| is_repriced.then(|| offerings.partition_point(|other| other.price < price) as u32);
        let mut seen = vec![];
        let mut addresses = i64::MAX;
        for cheapest in &offerings {
            let kind = self.catalog.type_of(cheapest);
            let Some(boot) = self.boot(claim, kind).filter(|_| !seen.contains(&cheapest.instance_type)) else {
                continue;
            };
            let places = offerings.iter().filter(|other| other.instance_type == cheapest.instance_type);
            let places = places.filter_map(|Offering { zone, price, .. }| {
                let subnet_id = supply.subnets.get(zone)?.clone();
                Some(FleetOverride {
                    instance_type: kind.name.clone(),
                    subnet_id,
                    zone: zone.clone(),
                    rank: rank(*price),
                })
            });
            let is_full = groups.len() == MOST_TEMPLATES;
            match groups.iter_mut().find(|(known, _)| *known == boot) {
                Some((_, overrides)) => overrides.extend(places),
                None if is_full => continue,
                None => groups.push((boot, places.collect())),
            }
            seen.push(cheapest.instance_type);
            addresses = addresses.min(kind.capacity.pods);
        }

        // Storing an attempt changes the claim's version, so the next one has a new token.
        let client_token = format!("{}-{}", claim.meta.uid, claim.meta.version);
        let mut tags = tags::for_launch(&self.settings.tags, &self.cluster.name, claim);
        tags.insert(tags::CLIENT_TOKEN.into(), client_token.clone());
        let mut request = FleetRequest {
            client_token,
            capacity_type: order.capacity_type,
            reservation: order.reservation.clone(),
            templates: Vec::new(),
            tags,
            context: self.settings.context.clone().filter(|_| !claim.annotations.is_true(keys::MIN_VALUES_RELAXED)),
        };
        let mut templates = Vec::new();
        for (boot, overrides) in groups {
            let template = self.template(claim, &order, boot).map_err(Unlaunchable::Invalid)?;
            let (name, image_id) = (template.name.clone(), template.contents.image_id.clone());
            request.templates.push(FleetTemplate { name, image_id, overrides });
            templates.push(template);
        }
        let attempt = Attempt {
            request,
            made_at: whole_seconds(now),
            instance_profile: self.instance_profile.clone(),
            class_hash: self.hash.clone(),
            class_hash_version: self.hash_version.into(),
            has_partitions: self.placement_group.as_ref().is_some_and(|group| group.partitions > 0),
            placement: order.placement,
            has_efa: has_efa(&self.settings, claim),
            overlay_marks: supply.overlay_marks.clone(),
        };
        Ok(LaunchPlan { attempt, templates, addresses })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Arc;

    use serde_json::json;
    use tenon_model::{CapacityType, Catalog, ValueSet};

    use super::*;
    use crate::fixtures::{claim, resolved};

    fn wanting(requirements: &[(&str, &[&str])], requests: &[(&str, i64)]) -> Claim {
        let requirements = requirements.iter().map(|(key, values)| (*key, ValueSet::one_of(values.iter().copied())));
        Claim { requirements: requirements.collect(), requests: requests.iter().copied().collect(), ..claim() }
    }

    fn plan_without(
        class: &ResolvedClass,
        claim: &Claim,
        is_short: impl Fn(&Offering) -> bool,
    ) -> Result<LaunchPlan, Unlaunchable> {
        let subnets = class.subnets.iter().map(|subnet| (subnet.zone.clone(), subnet.id.clone())).collect();
        let offerings = class.catalog.select(|offering| !is_short(offering));
        let supply = Supply { offerings, subnets, overlay_marks: Labels::default(), relaxes_min_values: false };
        let late = LateItems { resources: "late.example/*".parse().unwrap(), ..LateItems::default() };
        class.plan_launch(claim, &late, &supply, Timestamp::UNIX_EPOCH)
    }

    fn plan(class: &ResolvedClass, claim: &Claim) -> LaunchPlan {
        plan_without(class, claim, |_| false).unwrap()
    }

    fn types(plan: &LaunchPlan) -> BTreeSet<&str> {
        let overrides = plan.attempt.request.templates.iter().flat_map(|template| &template.overrides);
        overrides.map(|place| place.instance_type.as_str()).collect()
    }

    #[test]
    fn an_open_claim_asks_for_the_sixty_cheapest_types_in_a_small_record() {
        let class = resolved(json!({}));
        let claim = wanting(&[(keys::CAPACITY_TYPE, &["on-demand"])], &[(keys::CPU, 7000), ("late.example/kvm", 1)]);
        let plan = plan(&class, &claim);
        let mut expected = BTreeSet::new();
        for offering in class.catalog.offerings().iter().filter(|one| one.capacity_type == CapacityType::OnDemand) {
            let kind = class.catalog.type_of(offering);
            if expected.len() < 60 && kind.allocatable.cpu >= 7000 && !kind.exotic {
                expected.insert(kind.name.as_str());
            }
        }
        assert_eq!(types(&plan), expected);
        assert_eq!(plan.attempt.request.client_token, "0b6a2f0e-7c1d-4a55-9d3e-5f1c2b8a9e47-1234");
        assert_eq!(tags::launched_for(&plan.attempt.request.tags), Some("0b6a2f0e-7c1d-4a55-9d3e-5f1c2b8a9e47"));
        let text = plan.attempt.encode();
        assert!(text.len() < 4096, "{} bytes", text.len());
        assert_eq!(Attempt::decode(&text).unwrap(), plan.attempt);
        assert_eq!(class.templates_of(&claim, &plan.attempt), plan.templates);
        assert_eq!(resolved(json!({"detailedMonitoring": true})).templates_of(&claim, &plan.attempt), []);
    }

    #[test]
    fn spot_is_preferred_unless_it_is_short_or_dearer_than_on_demand() {
        let class = resolved(json!({}));
        let claim = wanting(&[(keys::INSTANCE_TYPE, &["m5.large", "m5.8xlarge"])], &[]);
        let first = plan(&class, &claim);
        assert_eq!((first.attempt.request.capacity_type, types(&first)), (CapacityType::Spot, ["m5.large"].into()));
        let small_spot = |offering: &Offering| {
            offering.capacity_type == CapacityType::Spot && class.catalog.type_of(offering).name == "m5.large"
        };
        let second = plan_without(&class, &claim, small_spot).unwrap();
        assert_eq!(second.attempt.request.capacity_type, CapacityType::OnDemand);
        assert_eq!((types(&second), second.addresses), (["m5.8xlarge", "m5.large"].into(), 29));
    }

    #[test]
    fn metal_and_gpus_are_used_only_when_nothing_else_will_do() {
        let class = resolved(json!({}));
        let offered = [(keys::INSTANCE_TYPE, &["m5.24xlarge", "m5.metal", "g5.xlarge"][..])];
        assert_eq!(types(&plan(&class, &wanting(&offered, &[]))), ["m5.24xlarge"].into());
        let gpu = plan(&class, &wanting(&offered, &[("nvidia.com/gpu", 1)]));
        assert_eq!(types(&gpu), ["g5.xlarge"].into());
        assert_eq!(gpu.templates[0].contents.image_id, "ami-x86_64-nvidia");
    }

    #[test]
    fn under_min_values_dear_and_exotic_types_stay_and_the_sixty_hold_the_variety() {
        let class = resolved(json!({"context": "ctx"}));
        let least = |key: &str, count, claim| Claim { min_values: [(key, count)].into_iter().collect(), ..claim };
        let mixed = wanting(&[(keys::INSTANCE_TYPE, &["m5.large", "m5.metal", "g5.xlarge"])], &[]);
        let all = plan(&class, &least(keys::INSTANCE_TYPE, 3, mixed.clone()));
        assert_eq!((all.attempt.request.capacity_type, types(&all).len()), (CapacityType::Spot, 3));
        let Err(Unlaunchable::NoOffering(why)) = plan_without(&class, &least(keys::INSTANCE_TYPE, 4, mixed), |_| false)
        else {
            panic!("three types met a minimum of four")
        };
        assert!(why.starts_with("minValues asks for 4"), "{why}");

        let size = "karpenter.k8s.aws/instance-size";
        let sizes = |plan: &LaunchPlan| {
            types(plan).iter().filter_map(|name| name.split('.').nth(1)).collect::<BTreeSet<_>>().len()
        };
        let mut open = least(size, 12, claim());
        let varied = plan(&class, &open);
        assert!(sizes(&plan(&class, &claim())) < 12 && sizes(&varied) >= 12 && types(&varied).len() == 60);

        open.annotations = open.annotations.with(keys::MIN_VALUES_RELAXED, "true");
        assert_eq!([varied, plan(&class, &open)].map(|plan| plan.attempt.request.context), [Some("ctx".into()), None]);
    }

    #[test]
    fn a_claim_that_nothing_suits_is_told_from_one_that_must_wait() {
        let class = resolved(json!({}));
        let why = |claim: &Claim, short: bool| match plan_without(&class, claim, |_| short) {
            Err(Unlaunchable::NoOffering(message)) => message,
            other => panic!("{other:?}"),
        };
        assert!(why(&wanting(&[], &[("example.com/dongle", 1)]), false).contains("holds example.com/dongle=1"));
        assert!(why(&claim(), true).contains("out of capacity"));
    }

    #[test]
    fn claims_of_a_pool_share_templates_across_types_and_zones() {
        let class = resolved(json!({}));
        let name = |instance_type: &str, zone: &str| {
            let mut claim = wanting(&[(keys::INSTANCE_TYPE, &[instance_type]), (keys::ZONE, &[zone])], &[]);
            claim.labels = claim.labels.merged(&claim.requirements.sole_values());
            claim.meta.uid = instance_type.into();
            plan(&class, &claim).templates[0].name.clone()
        };
        assert_eq!(name("m5.large", "us-east-1a"), name("c5.large", "us-east-1b"));
        assert_ne!(
            name("m5.large", "us-east-1a"),
            name("m5.xlarge", "us-east-1a"),
            "they hold different numbers of pods"
        );
    }

    #[test]
    fn a_request_names_at_most_fifty_templates() {
        let class = resolved(json!({}));
        let mut types = class.catalog.types().to_vec();
        for (kind, pods) in types.iter_mut().zip(10..) {
            kind.capacity.pods = pods;
        }
        let catalog = Arc::new(Catalog::new(types, class.catalog.offerings().to_vec()));
        let claim = wanting(&[(keys::CAPACITY_TYPE, &["on-demand"])], &[]);
        assert_eq!(plan(&ResolvedClass { catalog, ..class }, &claim).attempt.request.templates.len(), 50);
    }
}

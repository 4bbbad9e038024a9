//! Instant fleets of one instance.

use std::sync::Arc;

use jiff::Timestamp;
use tenon_ec2::wire::{
    FleetChoice, FleetError, FleetInstance, FleetOverride, FleetReply, FleetRequest, LaunchTemplate,
};
use tenon_model::CapacityType;

use super::{Instance, MARKET, Reply, State, refused};

const MOST_TEMPLATES: usize = 50;

impl State {
    pub(super) fn create_fleet(&mut self, request: &FleetRequest, now: Timestamp) -> Reply<FleetReply> {
        match self.instances.fleets.get(&request.client_token) {
            Some((first, reply)) if first == request => return Ok(reply.clone()),
            Some(_) => return Err(refused("IdempotentParameterMismatch", "the token was used for another request")),
            None => {}
        }
        if request.templates.len() > MOST_TEMPLATES {
            return Err(refused("InvalidParameterValue", "a fleet takes at most 50 launch templates"));
        }
        let reply = self.launch_cheapest(request, now)?;
        self.instances.fleets.insert(request.client_token.clone(), (request.clone(), reply.clone()));
        Ok(reply)
    }

    pub(super) fn usable_template(&self, name: &str) -> Reply<Arc<LaunchTemplate>> {
        let template = self.instances.template(name)?;
        // A profile that the account has never heard of is the user's own.
        if self.profiles.get(&template.instance_profile).is_some_and(|profile| profile.role.is_none()) {
            return Err(refused("InvalidParameterValue", "iamInstanceProfile.name has no role"));
        }
        Ok(template)
    }

    fn launch_cheapest(&mut self, request: &FleetRequest, now: Timestamp) -> Reply<FleetReply> {
        let mut offers = Vec::new();
        for group in &request.templates {
            let template = self.usable_template(&group.name)?;
            for offer in &group.overrides {
                let price =
                    MARKET.prices.get(&(offer.instance_type.clone(), offer.zone.clone(), request.capacity_type));
                offers.push((price, offer, &group.image_id, template.clone()));
            }
        }
        // Equal prices differ by zone or not at all, and EC2 has no favourite zone.
        self.instances.random.shuffle(&mut offers);
        offers.sort_by_key(|(price, offer, ..)| (offer.rank, *price));

        let mut reply = FleetReply::default();
        for (price, offer, image_id, template) in offers {
            let FleetOverride { instance_type, subnet_id, zone, .. } = offer.clone();
            let choice = FleetChoice {
                instance_type: Some(instance_type.clone()),
                subnet_id: Some(subnet_id),
                zone: Some(zone.clone()),
            };
            let is_reserved = request.capacity_type == CapacityType::Reserved;
            let shape = MARKET.shapes.get(&instance_type).filter(|_| price.is_some() || is_reserved);
            let seat = match shape.filter(|shape| self.sells(&shape.name)) {
                None => Err(("Unsupported", "is not sold that way in")),
                Some(shape) if !self.discovery.runs_on(image_id, &shape.architecture) => {
                    Err(("InvalidParameterValue", "has another architecture than its image in"))
                }
                Some(_) if !is_reserved && self.instances.is_short(offer, request.capacity_type) => {
                    Err(("InsufficientInstanceCapacity", "is out of capacity in"))
                }
                Some(_) => self.seat(&template, offer, now),
            };
            let seat = match seat {
                Ok(seat) => seat,
                Err((code, cause)) => {
                    let message = format!("{instance_type} {cause} {zone}");
                    reply.errors.push(FleetError { code: code.into(), message, choice });
                    continue;
                }
            };
            let instance = Instance {
                id: self.instances.new_id(),
                instance_type,
                zone,
                capacity_type: request.capacity_type,
                image_id: image_id.clone(),
                client_token: request.client_token.clone(),
                tags: request.tags.clone(),
                node_name: self.instances.free_node_name(),
                launched_at: now,
                stopped_at: None,
                template: Some(template),
                machines: self.machines.clone(),
            };
            reply.instances.push(FleetInstance { id: instance.id.clone(), choice });
            self.instances.seats.insert(instance.id.clone(), seat);
            self.instances.start(instance);
            break;
        }
        Ok(reply)
    }
}

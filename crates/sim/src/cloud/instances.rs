//! Launch templates, fleets and the instances that they start.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_actors::ports::CloudError;
use tenon_ec2::wire::{
    self, Filter, FleetChoice, FleetError, FleetInstance, FleetOverride, FleetReply, FleetRequest, InstanceShape,
    InstanceState, LaunchTemplate, Network, Tags,
};
use tenon_model::{CapacityType, Price, Symbol, after};

use super::filters::passes;
use super::{MARKET, Reply, State, refused};
use crate::machines::Machines;
use crate::sync::Feed;

const LISTED_AFTER_TERMINATION: Duration = Duration::from_secs(3600);
const LONGEST_USER_DATA: usize = 16 * 1024;
const MOST_TEMPLATES: usize = 50;

/// Offerings that are out of capacity. A field that is `None` matches anything.
#[derive(Clone, Debug, Default)]
pub struct Shortage {
    pub instance_type: Option<Symbol>,
    pub zone: Option<Symbol>,
    pub capacity_type: Option<CapacityType>,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub id: String,
    pub instance_type: Symbol,
    pub zone: Symbol,
    pub capacity_type: CapacityType,
    pub image_id: String,
    pub client_token: String,
    pub tags: Tags,
    /// The name of the Node that it creates.
    pub node_name: Symbol,
    pub launched_at: Timestamp,
    /// When it was told to terminate.
    pub stopped_at: Option<Timestamp>,
    /// `None` for an instance recovered from its Node, which has booted already.
    pub template: Option<Arc<LaunchTemplate>>,
    pub(crate) machines: Machines,
}

impl Instance {
    pub fn is_alive(&self) -> bool {
        self.stopped_at.is_none()
    }

    pub fn price(&self) -> Price {
        let offering = (self.instance_type.clone(), self.zone.clone(), self.capacity_type);
        MARKET.prices.get(&offering).copied().unwrap_or_default()
    }

    pub(crate) fn shape(&self) -> Option<&'static InstanceShape> {
        MARKET.shapes.get(&self.instance_type)
    }

    /// As DescribeInstances shows it, with the name of its state, for as long as it does.
    fn described(&self, subnet_id: Option<String>, now: Timestamp) -> Option<(wire::Instance, &'static str)> {
        let (state, name) = match self.stopped_at.map(|at| after(at, self.machines.shutdown_time)) {
            None if now < after(self.launched_at, self.machines.boot_time) => (InstanceState::Alive, "pending"),
            None => (InstanceState::Alive, "running"),
            Some(end) if now < end => (InstanceState::ShuttingDown, "shutting-down"),
            Some(end) if now < after(end, LISTED_AFTER_TERMINATION) => (InstanceState::Terminated, "terminated"),
            Some(_) => return None,
        };
        let Self { id, instance_type, zone, capacity_type, image_id, tags, launched_at, template, .. } = self.clone();
        let security_group_ids = template.iter().flat_map(|template| template.security_group_ids.clone()).collect();
        let network = Network { subnet_id, security_group_ids };
        let profile = template.map(|template| template.instance_profile.clone());
        Some((
            wire::Instance {
                id,
                instance_type,
                zone,
                capacity_type,
                image_id,
                state,
                tags,
                launched_at,
                network,
                profile,
            },
            name,
        ))
    }
}

fn not_found(id: &str) -> CloudError {
    refused("InvalidInstanceID.NotFound", format!("there is no instance {id}"))
}

pub(crate) struct Instances {
    /// By the name of their Node.
    pub all: BTreeMap<Symbol, Instance>,
    pub templates: BTreeMap<String, Arc<LaunchTemplate>>,
    pub shortages: Vec<Shortage>,
    /// An instance as it is launched, and again as it is told to terminate.
    pub changes: Feed<Instance>,
    /// For this long after its launch, the API knows nothing of an instance.
    pub(super) listing_lag: Duration,
    /// By instance id. That of a recovered instance is not known.
    subnets: BTreeMap<String, String>,
    fleets: BTreeMap<String, (FleetRequest, FleetReply)>,
    random: fastrand::Rng,
}

impl Instances {
    pub fn new(seed: u64) -> Self {
        let (all, templates, shortages, changes, listing_lag, subnets, fleets) = Default::default();
        Self {
            all,
            templates,
            shortages,
            changes,
            listing_lag,
            subnets,
            fleets,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    pub(super) fn describe_templates(&self, filters: &[Filter]) -> Reply<Vec<String>> {
        let mut names = Vec::new();
        for (name, template) in &self.templates {
            if passes(filters, &template.tags, |filter| (filter == "launch-template-name").then_some(name))? {
                names.push(name.clone());
            }
        }
        Ok(names)
    }

    pub(super) fn create_template(&mut self, name: &str, template: &LaunchTemplate) -> Reply<()> {
        if template.user_data.len() > LONGEST_USER_DATA {
            return Err(refused("InvalidUserData.Malformed", "User data is limited to 16384 bytes"));
        }
        if self.templates.contains_key(name) {
            return Err(refused("InvalidLaunchTemplateName.AlreadyExistsException", format!("{name} exists")));
        }
        self.templates.insert(name.to_owned(), Arc::new(template.clone()));
        Ok(())
    }

    pub(super) fn delete_template(&mut self, name: &str) -> Reply<()> {
        self.template(name)?;
        self.templates.remove(name);
        Ok(())
    }

    fn template(&self, name: &str) -> Reply<Arc<LaunchTemplate>> {
        let missing = || refused("InvalidLaunchTemplateName.NotFoundException", format!("{name} does not exist"));
        self.templates.get(name).cloned().ok_or_else(missing)
    }

    pub(super) fn describe(&self, filters: &[Filter], now: Timestamp) -> Reply<Vec<wire::Instance>> {
        let mut found = Vec::new();
        // Most calls name an instance, and describing all the others first would take the square of the fleet.
        let by_id: Vec<_> = filters.iter().filter(|filter| filter.name == "instance-id").cloned().collect();
        for instance in self.listed(now) {
            if !passes(&by_id, &instance.tags, |_| Some(&instance.id))? {
                continue;
            }
            let subnet_id = self.subnets.get(&instance.id).cloned();
            let Some((described, state)) = instance.described(subnet_id, now) else { continue };
            let attribute = |filter: &str| match filter {
                "instance-id" => Some(instance.id.as_str()),
                "client-token" => Some(instance.client_token.as_str()),
                "instance-state-name" => Some(state),
                _ => None,
            };
            if passes(filters, &instance.tags, attribute)? {
                found.push(described);
            }
        }
        Ok(found)
    }

    pub(super) fn listed(&self, now: Timestamp) -> impl Iterator<Item = &Instance> {
        self.all.values().filter(move |instance| now >= after(instance.launched_at, self.listing_lag))
    }

    /// The instance, if the API has heard of it yet.
    pub(super) fn known(&mut self, id: &str, now: Timestamp) -> Reply<&mut Instance> {
        let lag = self.listing_lag;
        Some(self.with_id(id)?).filter(|instance| now >= after(instance.launched_at, lag)).ok_or_else(|| not_found(id))
    }

    pub fn terminate(&mut self, id: &str, now: Timestamp) -> Reply<()> {
        let instance = self.with_id(id)?;
        if instance.is_alive() {
            instance.stopped_at = Some(now);
            let stopped = instance.clone();
            self.changes.publish(&stopped);
        }
        Ok(())
    }

    pub(super) fn with_id(&mut self, id: &str) -> Reply<&mut Instance> {
        let instance = self.all.values_mut().find(|instance| instance.id == id);
        instance.ok_or_else(|| not_found(id))
    }

    fn is_short(&self, offer: &FleetOverride, capacity_type: CapacityType) -> bool {
        self.shortages.iter().any(|shortage| {
            shortage.instance_type.as_ref().is_none_or(|name| *name == offer.instance_type)
                && shortage.zone.as_ref().is_none_or(|zone| *zone == offer.zone)
                && shortage.capacity_type.is_none_or(|short| short == capacity_type)
        })
    }

    pub(super) fn new_id(&mut self) -> String {
        format!("i-0{:016x}", self.random.u64(..))
    }

    pub(super) fn start(&mut self, instance: Instance) {
        self.changes.publish(&instance);
        self.all.insert(instance.node_name.clone(), instance);
    }

    pub(super) fn free_node_name(&mut self) -> Symbol {
        loop {
            let [a, b, c] = [(); 3].map(|()| self.random.u8(1..255));
            let name = Symbol::from(format!("ip-10-{a}-{b}-{c}.ec2.internal"));
            if !self.all.contains_key(&name) {
                return name;
            }
        }
    }
}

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

    fn launch_cheapest(&mut self, request: &FleetRequest, now: Timestamp) -> Reply<FleetReply> {
        let mut offers = Vec::new();
        for group in &request.templates {
            let template = self.instances.template(&group.name)?;
            // A profile that the account has never heard of is the user's own.
            if self.profiles.get(&template.instance_profile).is_some_and(|profile| profile.role.is_none()) {
                return Err(refused("InvalidParameterValue", "iamInstanceProfile.name has no role"));
            }
            for offer in &group.overrides {
                let price =
                    MARKET.prices.get(&(offer.instance_type.clone(), offer.zone.clone(), request.capacity_type));
                offers.push((price, offer, &group.image_id, template.clone()));
            }
        }
        // Equal prices differ by zone or not at all, and EC2 has no favourite zone.
        self.instances.random.shuffle(&mut offers);
        offers.sort_by_key(|(price, ..)| *price);

        let mut reply = FleetReply::default();
        for (price, offer, image_id, template) in offers {
            let FleetOverride { instance_type, subnet_id, zone } = offer.clone();
            let choice = FleetChoice {
                instance_type: Some(instance_type.clone()),
                subnet_id: Some(subnet_id.clone()),
                zone: Some(zone.clone()),
            };
            let refusal = match price.and(MARKET.shapes.get(&instance_type)).filter(|shape| self.sells(&shape.name)) {
                None => Some(("Unsupported", "is not sold that way in")),
                Some(shape) if !self.discovery.runs_on(image_id, &shape.architecture) => {
                    Some(("InvalidParameterValue", "has another architecture than its image in"))
                }
                Some(_) if self.instances.is_short(offer, request.capacity_type) => {
                    Some(("InsufficientInstanceCapacity", "is out of capacity in"))
                }
                Some(_) => None,
            };
            if let Some((code, cause)) = refusal {
                reply.errors.push(FleetError {
                    code: code.into(),
                    message: format!("{instance_type} {cause} {zone}"),
                    choice,
                });
                continue;
            }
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
            self.instances.subnets.insert(instance.id.clone(), subnet_id);
            self.instances.start(instance);
            break;
        }
        Ok(reply)
    }
}

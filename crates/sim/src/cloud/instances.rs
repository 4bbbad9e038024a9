//! Launch templates and instances.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_actors::ports::CloudError;
use tenon_ec2::catalogue::ZONES;
use tenon_ec2::wire::{
    self, Filter, FleetOverride, FleetReply, FleetRequest, InstanceShape, InstanceState, LaunchTemplate, Network, Tags,
};
use tenon_model::{CapacityType, Price, Symbol, after};

use super::capacity::Capacity;
use super::filters::passes;
use super::{MARKET, Reply, refused};
use crate::machines::Machines;
use crate::sync::Feed;

const LISTED_AFTER_TERMINATION: Duration = Duration::from_secs(3600);
const LONGEST_USER_DATA: usize = 16 * 1024;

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

/// Where EC2 put an instance.
#[derive(Clone, Default)]
pub(super) struct Seat {
    pub subnet_id: String,
    pub reservation_id: Option<String>,
    pub group: Option<Symbol>,
    pub partition: Option<u8>,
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
    fn described(
        &self,
        seat: Option<&Seat>,
        capacity: &Capacity,
        now: Timestamp,
    ) -> Option<(wire::Instance, &'static str)> {
        let (state, name) = match self.stopped_at.map(|at| after(at, self.machines.shutdown_time)) {
            None if now < after(self.launched_at, self.machines.boot_time) => (InstanceState::Alive, "pending"),
            None => (InstanceState::Alive, "running"),
            Some(end) if now < end => (InstanceState::ShuttingDown, "shutting-down"),
            Some(end) if now < after(end, LISTED_AFTER_TERMINATION) => (InstanceState::Terminated, "terminated"),
            Some(_) => return None,
        };
        let Self { id, instance_type, zone, capacity_type, image_id, tags, launched_at, template, .. } = self.clone();
        let security_group_ids = template.iter().flat_map(|template| template.security_group_ids.clone()).collect();
        let network = Network { subnet_id: seat.map(|seat| seat.subnet_id.clone()), security_group_ids };
        let reservation_id =
            seat.and_then(|seat| seat.reservation_id.clone()).filter(|id| capacity.active(id, now).is_some());
        let has_lapsed = capacity_type == CapacityType::Reserved && reservation_id.is_none();
        let profile = template.map(|template| template.instance_profile.clone());
        Some((
            wire::Instance {
                id,
                instance_type,
                zone_id: ZONES.iter().find(|(name, _)| zone == *name).map(|(_, id)| (*id).into()),
                zone,
                capacity_type: if has_lapsed { CapacityType::OnDemand } else { capacity_type },
                reservation_id,
                partition: seat.and_then(|seat| seat.partition),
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
    pub(super) seats: BTreeMap<String, Seat>,
    pub(super) fleets: BTreeMap<String, (FleetRequest, FleetReply)>,
    pub(super) random: fastrand::Rng,
}

impl Instances {
    pub fn new(seed: u64) -> Self {
        let (all, templates, shortages, changes, listing_lag, seats, fleets) = Default::default();
        Self { all, templates, shortages, changes, listing_lag, seats, fleets, random: fastrand::Rng::with_seed(seed) }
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

    pub(super) fn template(&self, name: &str) -> Reply<Arc<LaunchTemplate>> {
        let missing = || refused("InvalidLaunchTemplateName.NotFoundException", format!("{name} does not exist"));
        self.templates.get(name).cloned().ok_or_else(missing)
    }

    pub(super) fn describe(
        &self,
        filters: &[Filter],
        capacity: &Capacity,
        now: Timestamp,
    ) -> Reply<Vec<wire::Instance>> {
        let mut found = Vec::new();
        // Most calls name an instance, and describing all the others first would take the square of the fleet.
        let by_id: Vec<_> = filters.iter().filter(|filter| filter.name == "instance-id").cloned().collect();
        for instance in self.listed(now) {
            if !passes(&by_id, &instance.tags, |_| Some(&instance.id))? {
                continue;
            }
            let seat = self.seats.get(&instance.id);
            let Some((described, state)) = instance.described(seat, capacity, now) else { continue };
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

    pub(super) fn is_short(&self, offer: &FleetOverride, capacity_type: CapacityType) -> bool {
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

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_ec2::wire::{
    FleetError, FleetOverride, FleetReply, FleetRequest, Instance, InstanceState, instance_id, provider_id,
};
use tenon_ec2::{
    AddressHolds, Attempt, Invalid, LaunchPlan, Movement, Outcome, ResolvedClass, Shortage, Supply, TEMPLATE_NOT_FOUND,
    Unlaunchable, Zones, demands_dedicated, failure_reason, offering_labels, with_dedicated, zones_of,
};
use tenon_model::{Claim, Labels, LateItems, after, keys};
use tokio::time::timeout;

use super::holds::StockHolds;
use super::pacer::Pacer;
use super::{LaunchFailure, Launched, OverlayScope, Shortages, Templates};
use crate::classes::{Classes, Readiness};
use crate::metrics::{Metrics, karpenter};
use crate::ports::{Cloud, CloudError, CloudFailure};
use crate::{Clock, Config};

/// How long a launch waits for its class to be resolved.
const CLASS_PATIENCE: Duration = Duration::from_secs(15);
/// How long an attempt is remembered as not yet sent.
const UNSENT_MEMORY: Duration = Duration::from_secs(5 * 60);
/// How long a new template is given to become visible to CreateFleet.
const TEMPLATE_PROPAGATION: Duration = Duration::from_millis(500);
/// How often a new instance is looked for, a second apart, before its launch is put off for a replay.
const LISTING_TRIES: u32 = 5;
const THROTTLED: &str = "RequestLimitExceeded";
const TOKEN_REUSED: &str = "IdempotentParameterMismatch";

pub(crate) struct Launcher {
    cloud: Arc<dyn Cloud>,
    clock: Clock,
    late_items: LateItems,
    relaxes_min_values: bool,
    classes: Classes,
    templates: Rc<Templates>,
    shortages: Shortages,
    addresses: RefCell<AddressHolds>,
    stock: RefCell<StockHolds>,
    /// The tokens of attempts that were made in this term and not yet sent, with when. Any other may have launched.
    unsent: RefCell<BTreeMap<String, Timestamp>>,
    fleet_calls: Pacer,
    instances: Pacer,
    metrics: Metrics,
    /// Of the zones that launches have been prepared for, since EC2's errors give only the name.
    zone_ids: RefCell<Zones>,
}

fn reason_of(error: &CloudError) -> &'static str {
    if error.failure == CloudFailure::Throttled { THROTTLED } else { failure_reason(&error.code, &error.message) }
}

fn unknown(error: &CloudError) -> LaunchFailure {
    LaunchFailure::Unknown { reason: reason_of(error), message: error.to_string() }
}

/// An instance's id, its override, and the partition that EC2 chose for it.
type Obtained = (String, FleetOverride, Option<u8>);

fn adopt(attempt: &Attempt, instance: Instance) -> Result<Obtained, LaunchFailure> {
    let Instance { id, instance_type, zone, partition, state, .. } = instance;
    // Pods that spread over partitions must find the label on the Node from the start.
    if attempt.leaves_partition_to_ec2() && partition.is_none() && state == InstanceState::Alive {
        let message = format!("EC2 has launched {id} and does not yet say in which partition");
        return Err(LaunchFailure::Unknown { reason: "LaunchFailed", message });
    }
    let mut places = attempt.request().templates.iter().flat_map(|template| &template.overrides);
    let subnet_id = places.find(|place| place.zone == zone).map(|place| place.subnet_id.clone()).unwrap_or_default();
    Ok((id, FleetOverride { instance_type, subnet_id, zone, rank: None }, partition))
}

impl Launcher {
    pub(super) fn new(
        cloud: Arc<dyn Cloud>,
        config: &Config,
        clock: Clock,
        shortages: Shortages,
        classes: Classes,
        templates: Rc<Templates>,
    ) -> Self {
        Self {
            cloud,
            clock,
            late_items: config.late_items.clone(),
            relaxes_min_values: config.relaxes_min_values,
            classes,
            templates,
            shortages,
            addresses: RefCell::default(),
            stock: RefCell::default(),
            unsent: RefCell::default(),
            fleet_calls: Pacer::new(50, 5, clock, config.seed),
            instances: Pacer::new(1000, 2, clock, config.seed),
            metrics: Metrics::default(),
            zone_ids: RefCell::default(),
        }
    }

    pub(super) fn with_metrics(self, metrics: Metrics) -> Self {
        Self { metrics, ..self }
    }

    /// EC2 also reports the offerings that it tried before one that it launched.
    fn meter_errors(&self, request: &FleetRequest, reply: &FleetReply) {
        let zone_ids = self.zone_ids.borrow();
        for FleetError { code, message, choice } in &reply.errors {
            let zone = choice.zone.as_deref().unwrap_or_default();
            let zone_id = zone_ids.get(zone).and_then(Option::as_deref).unwrap_or_default();
            let labels = [zone, zone_id, request.capacity_type.as_str(), failure_reason(code, message)];
            self.metrics.of(&karpenter::LAUNCH_FAILURES, labels).inc();
        }
    }

    async fn class_of(&self, claim: &Claim) -> Result<Arc<ResolvedClass>, LaunchFailure> {
        let name = &claim.class.name;
        let unsure = |cause: &str| LaunchFailure::Definite {
            reason: "NodeClassReadinessUnknown",
            message: format!("the node class {name} is not resolved: {cause}"),
        };
        match timeout(CLASS_PATIENCE, self.classes.readiness(name.clone())).await.unwrap_or(Readiness::Resolving) {
            Readiness::Ready(class) => Ok(class),
            Readiness::NotReady(cause) => {
                Err(LaunchFailure::ClassNotReady(format!("the node class {name} is not ready: {cause}")))
            }
            Readiness::Unknown(cause) => Err(unsure(&cause)),
            Readiness::Resolving => Err(unsure("its lookups have not finished")),
        }
    }

    fn plan(&self, class: &ResolvedClass, claim: &Claim, overlay_marks: Labels) -> Result<LaunchPlan, LaunchFailure> {
        let now = self.clock.now();
        self.shortages.close_full_zones(&claim.class.name, &class.subnets, now);
        let has_room = |id: &str| self.shortages.short_until(&Shortage::Subnet(id.to_owned()), now).is_none();
        let mut addresses = self.addresses.borrow_mut();
        let subnets = addresses.roomiest(class.subnets.iter().filter(|one| has_room(&one.id)), class.subnets_read_at);
        let mut stock = self.stock.borrow_mut();
        stock.release(&claim.meta.uid);
        let mut offerings = self.shortages.available(&claim.class.name, &class.catalog, now);
        offerings &= class.catalog.select(|offering| stock.leave_room_in(offering, now));
        let supply = Supply { offerings, subnets, overlay_marks, relaxes_min_values: self.relaxes_min_values };
        let plan = class.plan_launch(claim, &self.late_items, &supply, now).map_err(|cause| match cause {
            Unlaunchable::NoOffering(message) => LaunchFailure::NoCapacity(message),
            Unlaunchable::Invalid(Invalid { reason, message }) => LaunchFailure::Definite { reason, message },
        })?;
        addresses.hold(
            &plan.attempt.request().client_token,
            supply.subnets.into_values().collect(),
            plan.addresses,
            now,
        );
        if let Some(reservation) = &plan.attempt.request().reservation {
            stock.hold(&claim.meta.uid, &reservation.id, now);
        }
        Ok(plan)
    }

    /// Gives back what the attempt held, but for the addresses of the subnet that it used.
    fn settle(&self, claim: &Claim, attempt: &Attempt, used_subnet: Option<&str>) {
        self.addresses.borrow_mut().settle(&attempt.request().client_token, used_subnet);
        self.stock.borrow_mut().release(&claim.meta.uid);
    }

    /// The claim's instance is gone, so its reservation has room again.
    pub async fn note_termination(&self, claim: &Claim) {
        let instance = claim.provider_id.as_deref().and_then(instance_id);
        if let Some((reservation, instance)) = claim.labels.get(keys::RESERVATION_ID).zip(instance) {
            let (reservation_id, instance_id) = (reservation.to_string(), instance.to_owned());
            self.classes.count(Movement { reservation_id, instance_id, is_arrival: false }).await;
        }
    }

    /// Decides what to ask EC2 for, and creates the launch templates that this needs. It launches nothing.
    pub async fn prepare(&self, claim: &Claim, scope: &OverlayScope) -> Result<Attempt, LaunchFailure> {
        self.shortages.shifts.await_first_reading().await;
        let mut class = Arc::unwrap_or_clone(self.class_of(claim).await?);
        if demands_dedicated(&claim.requirements) {
            class.catalog = Arc::new(with_dedicated(&class.catalog));
        }
        let overlaid = scope.apply(&class.catalog);
        let marks = overlaid.annotations(&claim.requirements);
        class.catalog = overlaid.catalog;
        let LaunchPlan { attempt, templates, .. } = self.plan(&class, claim, marks)?;
        if let Some(size) = templates.iter().map(|template| template.contents.user_data.len()).max() {
            self.metrics.of(&karpenter::USER_DATA, [&claim.class.name]).set(size as f64);
        }
        self.zone_ids.borrow_mut().extend(zones_of(&class.subnets));
        let token = &attempt.request().client_token;
        if let Err(error) = self.templates.ensure(&templates).await {
            self.settle(claim, &attempt, None);
            let message = format!("cannot create a launch template: {error}");
            return Err(LaunchFailure::Definite { reason: reason_of(&error), message });
        }
        let (now, mut unsent) = (self.clock.now(), self.unsent.borrow_mut());
        unsent.retain(|_, since| now < after(*since, UNSENT_MEMORY));
        unsent.insert(token.clone(), now);
        Ok(attempt)
    }

    /// Sends the attempt's request, for the first time or again. However often, it launches one instance at most.
    pub async fn launch(
        &self,
        claim: &Claim,
        attempt: &Attempt,
        scope: &OverlayScope,
    ) -> Result<Launched, LaunchFailure> {
        let (instance_id, place, partition) = self.obtain(claim, attempt).await?;
        self.launched(claim, attempt, scope, &instance_id, place, partition).await
    }

    async fn obtain(&self, claim: &Claim, attempt: &Attempt) -> Result<Obtained, LaunchFailure> {
        let request = attempt.request();
        let is_first = self.unsent.borrow_mut().remove(&request.client_token).is_some();
        let reply = match self.send(claim, attempt).await {
            Ok(reply) => {
                self.meter_errors(request, &reply);
                reply
            }
            Err(error) if error.failure != CloudFailure::Refused => return Err(unknown(&error)),
            // EC2 checks a request before its token, so a refusal says nothing of an earlier send.
            Err(error) => {
                let is_doubtful = !is_first || error.code == TOKEN_REUSED;
                match self.instance_of(attempt).await {
                    Ok(Some(instance)) => return adopt(attempt, instance),
                    // That send may have been a moment ago, however old the attempt is, and listings lag.
                    _ if is_doubtful => return Err(unknown(&error)),
                    _ => {}
                }
                let errors = vec![FleetError { code: error.code, message: error.message, ..FleetError::default() }];
                FleetReply { instances: Vec::new(), errors }
            }
        };
        self.shortages.mark(tenon_ec2::shortages(request, attempt.placement(), &reply), self.clock.now());
        let failure = match tenon_ec2::outcome(request, &reply) {
            Outcome::Launched { instance_id, place: Some(place) } if !attempt.leaves_partition_to_ec2() => {
                return Ok((instance_id, place, None));
            }
            Outcome::Launched { instance_id, .. } => {
                let message = format!("EC2 has launched {instance_id} and does not yet say what or where it is");
                let instance = self.await_instance(attempt).await.map_err(|error| unknown(&error))?;
                let instance = instance.ok_or(LaunchFailure::Unknown { reason: "LaunchFailed", message })?;
                return adopt(attempt, instance);
            }
            Outcome::NoCapacity(message) => LaunchFailure::NoCapacity(message),
            Outcome::Failed { reason, message } => LaunchFailure::Definite { reason, message },
        };
        if matches!(failure, LaunchFailure::Definite { reason: TEMPLATE_NOT_FOUND, .. }) {
            request.templates.iter().for_each(|template| self.templates.forget(&template.name));
        }
        self.settle(claim, attempt, None);
        Err(failure)
    }

    /// A template that has vanished is made again, if the class still gives the same one.
    async fn send(&self, claim: &Claim, attempt: &Attempt) -> Result<FleetReply, CloudError> {
        let request = attempt.request();
        request.templates.iter().for_each(|template| drop(self.templates.touch(&template.name)));
        self.instances.wait_for_token().await;
        let error = match self.create_fleet(request).await {
            Err(error) if reason_of(&error) == TEMPLATE_NOT_FOUND => error,
            reply => return reply,
        };
        request.templates.iter().for_each(|template| self.templates.forget(&template.name));
        let remade = self.class_of(claim).await.map(|class| class.templates_of(claim, attempt)).unwrap_or_default();
        if remade.len() < request.templates.len() || self.templates.ensure(&remade).await.is_err() {
            return Err(error);
        }
        tokio::time::sleep(TEMPLATE_PROPAGATION).await;
        self.create_fleet(request).await
    }

    async fn create_fleet(&self, request: &FleetRequest) -> Result<FleetReply, CloudError> {
        let tells_of_throttle = |reply: &FleetReply| reply.errors.iter().any(|error| error.code == THROTTLED);
        self.fleet_calls.call_checking(async || self.cloud.create_fleet(request).await, tells_of_throttle).await
    }

    /// The id of the instance that the attempt launched, if EC2 lists one. A new one may be missing for minutes.
    pub async fn find(&self, attempt: &Attempt) -> Result<Option<String>, CloudError> {
        Ok(self.instance_of(attempt).await?.map(|instance| instance.id))
    }

    async fn instance_of(&self, attempt: &Attempt) -> Result<Option<Instance>, CloudError> {
        let found = self.cloud.describe_instances(&[attempt.instance_filter()]).await?;
        Ok(found.into_iter().min_by_key(|instance| (instance.state != InstanceState::Alive, instance.id.clone())))
    }

    async fn await_instance(&self, attempt: &Attempt) -> Result<Option<Instance>, CloudError> {
        for _ in 1..LISTING_TRIES {
            match self.instance_of(attempt).await? {
                Some(one) if one.partition.is_some() || !attempt.leaves_partition_to_ec2() => return Ok(Some(one)),
                _ => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        }
        self.instance_of(attempt).await
    }

    async fn launched(
        &self,
        claim: &Claim,
        attempt: &Attempt,
        scope: &OverlayScope,
        instance_id: &str,
        FleetOverride { instance_type, subnet_id, zone, .. }: FleetOverride,
        partition: Option<u8>,
    ) -> Result<Launched, LaunchFailure> {
        let request = attempt.request();
        if let Some(reservation) = &request.reservation {
            let (reservation_id, instance_id) = (reservation.id.clone(), instance_id.to_owned());
            self.classes.count(Movement { reservation_id, instance_id, is_arrival: true }).await;
        }
        self.settle(claim, attempt, Some(&subnet_id));
        let asking = self.classes.describe(claim.class.name.clone(), instance_type.clone(), zone.clone());
        let Ok(Ok(description)) = timeout(CLASS_PATIENCE, asking).await else {
            let message = format!("EC2 has launched {instance_id}, but its instance types cannot be listed");
            return Err(LaunchFailure::Unknown { reason: "InstanceTypeResolutionFailed", message });
        };
        let placed = offering_labels(&zone, description.zone_id.as_deref(), request.capacity_type);
        let placed = placed.merged(&attempt.labels(partition));
        let mut templates = request.templates.iter();
        let template = templates.find(|one| one.overrides.iter().any(|place| place.instance_type == instance_type));
        let image_id = template.map(|template| template.image_id.clone()).unwrap_or_default();
        let kind = description.instance_type.unwrap_or_default();
        let kind = attempt.as_launched(scope.resize(kind, &image_id, &zone, request.capacity_type, &placed));
        Ok(Launched {
            provider_id: provider_id(&zone, instance_id),
            image_id,
            labels: kind.labels.merged(&placed).with(keys::INSTANCE_TYPE, instance_type),
            annotations: attempt.annotations(),
            capacity: kind.capacity,
            allocatable: kind.allocatable.without_volume_slots(),
        })
    }
}

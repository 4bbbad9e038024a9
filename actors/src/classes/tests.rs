//! The machine, with its jobs answered by hand.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_ec2::wire::{Image, SecurityGroup, Subnet};
use tenon_ec2::{ClusterFacts, Market, Overheads, catalogue, choose_images};
use tenon_model::{Truth, Version, keys};

use super::discovery::{Images, Parameters, Subnets};
use super::drift::Findings;
use super::machine::{Done, Effect, Event, Job, Resolver};
use super::object::ClassObject;
use super::{Classes, Readiness};
use crate::metrics::runtime::ActorMeter;
use crate::ports::{CloudError, CloudFailure};
use crate::shell::{Machine, Unstarted};
use crate::watch::{Change, Seen};
use crate::{ActorName, Clock, Config};

/// One class in an API server, and an AWS account that can fail.
struct World {
    machine: Resolver,
    now: i64,
    class: Value,
    /// The lookups of subnets and images fail in this way.
    failure: Option<CloudFailure>,
    zones: Vec<&'static str>,
    has_claims: bool,
}

pub(super) fn market() -> Arc<Market> {
    let mut market = Market::new(catalogue::REGION, Overheads { vm_memory: 0.075, reserved_enis: 0 });
    let name = "m5.large";
    market.set_shapes(catalogue::shapes().into_iter().filter(|shape| shape.name == name).collect());
    market.set_offerings(catalogue::offerings().into_iter().filter(|sold| sold.instance_type == name).collect());
    Arc::new(market)
}

/// The simulator's tests cover dry runs.
fn resolver() -> Resolver {
    Resolver::new(&Config { dry_run: false, ..Config::new("demo") }, Arc::default())
}

fn seen(class: &Value) -> Seen<Arc<ClassObject>> {
    let object = ClassObject::read(&class.to_string()).unwrap();
    Seen { key: object.meta.name.clone(), version: object.meta.version, value: Some(object) }
}

impl World {
    fn new() -> Self {
        let terms = json!([{"tags": {"karpenter.sh/discovery": "demo"}}]);
        let class = json!({
            "metadata": {"name": "default", "uid": "uid", "resourceVersion": "1", "generation": 1},
            "spec": {
                "role": "nodes",
                "amiSelectorTerms": [{"alias": "al2023@latest"}],
                "subnetSelectorTerms": terms,
                "securityGroupSelectorTerms": terms,
            },
        });
        let machine = resolver();
        let mut world = Self { machine, now: 0, class, failure: None, zones: vec!["us-east-1a"], has_claims: false };
        world.begin_term();
        world
    }

    fn ready() -> Self {
        let mut world = Self::new();
        world.settle();
        assert_eq!(world.condition("Ready").0, Truth::True);
        world
    }

    fn time(&self) -> Timestamp {
        Timestamp::from_second(self.now).unwrap()
    }

    fn tell(&mut self, event: Event) {
        self.machine.handle(event, self.time());
    }

    fn begin_term(&mut self) {
        self.machine = resolver();
        self.tell(Event::Changed(Change::Listed { version: Version(1), objects: vec![seen(&self.class)] }));
        self.tell(Event::Market(Ok(market())));
    }

    fn store(&mut self) -> Arc<ClassObject> {
        self.class["metadata"]["resourceVersion"] = json!(Version(seen(&self.class).version.0 + 1));
        seen(&self.class).value.unwrap()
    }

    fn edit(&mut self, part: &str, field: &str, value: Value) {
        self.class[part][field] = value;
        self.class["metadata"]["generation"] = json!(self.store().meta.generation + 1);
        self.tell(Event::Changed(Change::Watched(seen(&self.class))));
    }

    fn answer<T>(&self, value: T) -> Result<T, CloudError> {
        self.failure.map_or(Ok(value), |failure| Err(CloudError::new(failure, format!("{failure:?}"), "no")))
    }

    fn subnets(&self) -> Done {
        let subnet = |zone: &&str| Subnet { id: format!("subnet-{zone}"), zone: (*zone).into(), ..Subnet::default() };
        Done::Subnets(
            self.answer(Subnets { roomiest_first: self.zones.iter().map(subnet).collect(), read_at: self.time() }),
        )
    }

    fn run(&mut self, job: Job) -> (&'static str, Done) {
        match job {
            Job::FindSubnets(_) => ("subnets", self.subnets()),
            Job::FindSecurityGroups(_) => {
                ("groups", Done::SecurityGroups(Ok(vec![SecurityGroup { id: "sg-1".into(), name: "nodes".into() }])))
            }
            Job::FindImages { .. } => {
                let image = Image { id: "ami-1".into(), architecture: "x86_64".into(), ..Image::default() };
                let chosen = choose_images(vec![(image, None)], self.time());
                ("images", Done::Images(self.answer(Images { chosen, parameters: Parameters::new() })))
            }
            Job::FindReservations(_) | Job::FindPlacementGroup(_) | Job::DryRun(_) => panic!("{job:?}"),
            Job::EnsureProfile { role, .. } => ("profile", Done::Profile(Ok(format!("for-{role}")))),
            Job::AddFinalizer => {
                self.class["metadata"]["finalizers"] = json!([keys::CLASS_FINALIZER]);
                ("finalizer", Done::Wrote(self.store()))
            }
            Job::WriteStatus(status) => {
                self.class["status"] = json!(status);
                ("status", Done::Wrote(self.store()))
            }
            Job::Finalize { .. } if self.has_claims => ("wait", Done::ClaimsRemain),
            Job::Finalize { .. } => {
                self.class["metadata"]["finalizers"] = json!([]);
                ("release", Done::Wrote(self.store()))
            }
        }
    }

    fn poll(&mut self) -> Vec<Effect> {
        let mut effects = Vec::new();
        self.machine.poll(self.time(), &mut effects);
        // The simulator's tests cover drift.
        if effects.extract_if(.., |effect| matches!(effect, Effect::Judge(_))).count() > 0 {
            self.tell(Event::Judged(Findings::default()));
        }
        effects
    }

    /// Performs effects until none is due, and names them. Those that were open together are joined by `+`.
    fn settle(&mut self) -> String {
        let mut rounds = Vec::new();
        loop {
            let names: Vec<_> = self.poll().into_iter().map(|effect| self.perform(effect)).collect();
            if names.is_empty() {
                return rounds.join(" ");
            }
            rounds.push(names.join("+"));
            assert!(rounds.len() < 20, "{rounds:?}");
        }
    }

    fn perform(&mut self, effect: Effect) -> String {
        let (name, event) = match effect {
            Effect::DescribeCluster => {
                let facts = ClusterFacts { service_cidr: "172.20.0.0/16".into(), ..ClusterFacts::default() };
                ("cluster".into(), Event::Cluster(Ok(facts)))
            }
            Effect::FindServiceCidr => ("cidr".into(), Event::ServiceCidr(Ok("172.20.0.0/16".into()))),
            Effect::Offer(offers) => match &offers["default"] {
                Some((generation, catalog)) => {
                    (format!("offer({generation},{})", catalog.offerings().len()), Event::Offered)
                }
                None => ("withdraw".into(), Event::Offered),
            },
            Effect::Job(class, job) => {
                let (name, done) = self.run(job);
                (name.into(), Event::Done(class, done))
            }
            Effect::Judge(_) => ("judge".into(), Event::Judged(Findings::default())),
        };
        self.tell(event);
        name
    }

    fn after(&mut self, seconds: i64) -> String {
        self.now += seconds;
        self.settle()
    }

    fn condition(&self, kind: &str) -> (Truth, String, String) {
        let class = seen(&self.class).value.unwrap();
        let found = class.status.conditions.get(kind).unwrap();
        assert_eq!(found.observed_generation, class.meta.generation);
        (found.status, found.reason.to_string(), found.message.clone())
    }
}

/// An actor whose class `default` is ready with m5.large in two zones, and is never refreshed.
pub(crate) fn ready_actor(clock: Clock) -> (Classes, impl Future<Output = ()>) {
    let mut world = World { zones: vec!["us-east-1a", "us-east-1b"], ..World::new() };
    world.settle();
    let meter = ActorMeter::new(&Default::default(), ActorName::Classes, &Config::new("demo"));
    let actor = Unstarted::new(meter, clock);
    (Classes(actor.mailbox()), actor.run(world.machine, async |_| None))
}

#[test]
fn the_finalizer_precedes_the_profile_and_the_catalogue_precedes_ready() {
    let mut world = World::new();
    assert_eq!(world.settle(), "cluster+subnets+groups+finalizer images+profile offer(1,2) status");
    assert_eq!(world.condition("Ready"), (Truth::True, "Ready".into(), String::new()));
    assert_eq!(world.class["status"]["conditions"].as_array().unwrap().len(), 8);
    assert_eq!(world.class["status"]["instanceProfile"], "for-nodes");
    let arch = json!([{"key": keys::ARCH, "operator": "In", "values": ["amd64"]}]);
    assert_eq!(world.class["status"]["amis"][0]["requirements"], arch);
    assert!(matches!(world.machine.readiness("default"), Readiness::Ready(_)));
}

#[test]
fn a_refresh_or_a_new_leader_writes_only_what_has_changed() {
    let mut world = World::ready();
    assert_eq!(world.after(60), "subnets+images");
    world.zones.push("us-east-1b");
    assert_eq!(world.after(60), "subnets+images offer(1,4) status");
    world.begin_term();
    assert_eq!(world.settle(), "cluster+subnets+groups+profile images offer(1,4)");
}

#[test]
fn an_edit_repeats_only_the_lookups_that_it_touches() {
    let mut world = World::ready();
    world.edit("spec", "tags", json!({"team": "payments"}));
    assert_eq!(world.settle(), "offer(2,2) status");
    world.edit("spec", "role", json!("other"));
    assert_eq!(world.settle(), "profile+withdraw offer(3,2) status");
    assert_eq!(world.class["status"]["instanceProfile"], "for-other");
}

#[test]
fn an_answer_to_an_outdated_selector_is_dropped() {
    let mut world = World::ready();
    world.now += 60;
    let open = world.poll();
    world.edit("spec", "subnetSelectorTerms", json!([{"id": "subnet-2"}]));
    open.into_iter().for_each(|effect| drop(world.perform(effect)));
    world.zones.clear();
    assert_eq!(world.settle(), "subnets+withdraw status");
    assert_eq!(world.condition("SubnetsReady").1, "SubnetsNotFound");
    assert_eq!(world.condition("Ready").0, Truth::False);
    assert!(
        matches!(world.machine.readiness("default"), Readiness::NotReady(why) if why.contains("subnetSelectorTerms"))
    );
}

#[test]
fn a_failed_refresh_is_reported_and_takes_nothing_away() {
    for failure in [CloudFailure::Throttled, CloudFailure::Unavailable, CloudFailure::Refused] {
        let mut world = World::ready();
        world.failure = Some(failure);
        assert_eq!(world.after(60), "subnets+images status");
        let note = format!("cannot look up AMIs: {failure:?}: no");
        assert_eq!(world.condition("AMIsReady"), (Truth::True, "AMIsReady".into(), note));
        assert_eq!(
            (world.condition("Ready").0, &world.class["status"]["amis"][0]["id"]),
            (Truth::True, &json!("ami-1"))
        );
        world.failure = None;
        assert_eq!(world.after(1), "subnets+images status");
        assert_eq!(world.condition("AMIsReady").2, "");
    }
}

#[test]
fn a_leader_that_starts_in_an_outage_leaves_the_class_ready_and_deletes_no_claim() {
    let mut world = World::ready();
    world.failure = Some(CloudFailure::Unavailable);
    world.begin_term();
    assert!(matches!(world.machine.readiness("default"), Readiness::Resolving));
    world.settle();
    assert_eq!((world.condition("Ready").0, &world.class["status"]["amis"][0]["id"]), (Truth::True, &json!("ami-1")));
    assert!(matches!(world.machine.readiness("default"), Readiness::Unknown(_)));
}

#[test]
fn a_first_failure_is_unknown_and_a_first_denial_is_false() {
    for (failure, truth) in [(CloudFailure::Throttled, Truth::Unknown), (CloudFailure::Refused, Truth::False)] {
        let mut world = World { failure: Some(failure), ..World::new() };
        world.settle();
        let message = format!("cannot list subnets: {failure:?}: no");
        assert_eq!(world.condition("SubnetsReady"), (truth, "SubnetResolutionFailed".into(), message));
        assert_eq!(world.condition("Ready").0, truth);
    }
}

#[test]
fn an_unsupported_field_stops_its_own_class_only() {
    let mut world = World::ready();
    let mut other = world.class.clone();
    other["metadata"]["name"] = json!("other");
    other["spec"]["newKnob"] = json!(1);
    world.tell(Event::Changed(Change::Watched(seen(&other))));
    let effects = world.poll();
    let [Effect::Job(_, Job::WriteStatus(status))] = &effects[..] else { panic!("{effects:?}") };
    let ready = status.conditions.get("Ready").unwrap();
    assert!(ready.status == Truth::False && ready.message.contains("spec.newKnob"), "{ready:?}");
    assert!(matches!(world.machine.readiness("default"), Readiness::Ready(_)));
}

#[test]
fn a_deleted_class_is_withdrawn_and_then_waits_for_its_claims() {
    let mut world = World { has_claims: true, ..World::ready() };
    world.edit("metadata", "deletionTimestamp", json!("2026-08-01T00:00:00Z"));
    assert_eq!(world.settle(), "withdraw wait");
    assert!(matches!(world.machine.readiness("default"), Readiness::NotReady(_)));
    let described = world.machine.describe("default", "m5.large", "us-east-1a").unwrap().unwrap();
    assert_eq!(described.instance_type.unwrap().capacity.cpu, 2000, "a launch can still be finished");
    world.has_claims = false;
    assert_eq!(world.after(5), "release");
    assert_eq!(world.after(600), "cluster");
}

#[test]
fn cleaning_up_waits_for_a_profile_that_is_being_made() {
    let mut world = World::ready();
    world.edit("spec", "role", json!("other"));
    let (making, offer) = world.poll().into_iter().partition::<Vec<_>, _>(|effect| matches!(effect, Effect::Job(..)));
    offer.into_iter().for_each(|effect| drop(world.perform(effect)));
    world.edit("metadata", "deletionTimestamp", json!("2026-08-01T00:00:00Z"));
    assert_eq!(world.settle(), "");
    making.into_iter().for_each(|effect| drop(world.perform(effect)));
    assert_eq!(world.settle(), "release");
}

#[test]
fn a_class_is_gone_only_once_a_listing_lacks_it() {
    assert!(matches!(resolver().readiness("default"), Readiness::Resolving));
    let mut world = World::ready();
    world.tell(Event::Changed(Change::Listed { version: Version(99), objects: Vec::new() }));
    assert_eq!(world.settle(), "withdraw");
    assert!(matches!(world.machine.readiness("default"), Readiness::NotReady(_)));
}

#[test]
fn a_late_watch_event_does_not_undo_a_write() {
    let mut world = World::new();
    let first = seen(&world.class);
    world.settle();
    world.tell(Event::Changed(Change::Watched(first)));
    assert_eq!(world.settle(), "");
}

use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use tenon_ec2::Attempt;
use tenon_ec2::wire::{FleetError, FleetReply, LaunchTemplate};
use tenon_model::{CapacityType, Claim, ClassRef, Meta, Version, keys};
use tokio::time::sleep;

use super::{LaunchFailure, Launcher, OverlayScope, Shortages, Templates};
use crate::classes::Classes;
use crate::classes::fake_cloud::FakeCloud;
use crate::classes::tests::ready_actor;
use crate::ports::CloudFailure;
use crate::{Clock, Config};

const MINUTE: Duration = Duration::from_secs(60);
static PLAIN: LazyLock<OverlayScope> = LazyLock::new(OverlayScope::default);

struct World {
    cloud: Arc<FakeCloud>,
    clock: Clock,
    classes: Classes,
}

impl World {
    async fn run(test: impl AsyncFnOnce(&Self)) {
        let clock = Clock::starting_at(Timestamp::UNIX_EPOCH);
        let (classes, actor) = ready_actor(clock);
        let world = Self { cloud: Arc::default(), clock, classes };
        tokio::select! {
            () = actor => panic!("the classes actor stopped"),
            () = test(&world) => {}
        }
    }

    fn templates(&self) -> Rc<Templates> {
        Rc::new(Templates::new(self.cloud.clone(), &Config::new("demo"), self.clock))
    }

    fn launcher_with(&self, templates: Rc<Templates>) -> Launcher {
        let (config, shortages) = (Config::new("demo"), Shortages::default());
        Launcher::new(self.cloud.clone(), &config, self.clock, shortages, self.classes.clone(), templates)
    }

    /// One that remembers nothing, as after a crash.
    fn launcher(&self) -> Launcher {
        self.launcher_with(self.templates())
    }

    fn fail_fleet(&self, failure: CloudFailure, code: &'static str) {
        self.cloud.account().failures.push(("CreateFleet", failure, code));
    }

    /// An attempt that has launched `i-0`, as its record gives it back.
    async fn launched_attempt(&self) -> Attempt {
        let launcher = self.launcher();
        let attempt = launcher.prepare(&claim(1), &PLAIN).await.unwrap();
        launcher.launch(&claim(1), &attempt, &PLAIN).await.unwrap();
        Attempt::decode(&attempt.encode()).unwrap()
    }
}

fn claim(version: u64) -> Claim {
    Claim {
        meta: Meta { uid: "uid".into(), version: Version(version), ..Meta::default() },
        class: ClassRef { name: "default".into(), ..ClassRef::default() },
        ..Claim::default()
    }
}

#[tokio::test(start_paused = true)]
async fn a_replay_after_a_crash_gives_the_same_instance_even_if_its_template_is_gone() {
    World::run(async |world| {
        let attempt = world.launched_attempt().await;
        world.cloud.account().templates.clear();
        world.cloud.account().instances_are_hidden = true;
        let launched = world.launcher().launch(&claim(2), &attempt, &PLAIN).await.unwrap();
        assert_eq!((launched.provider_id.as_str(), launched.image_id.as_str()), ("aws:///us-east-1a/i-0", "ami-1"));
        assert_eq!((launched.capacity.cpu, launched.allocatable.cpu), (2000, 1930));
        let labels =
            [keys::ZONE, keys::CAPACITY_TYPE, keys::ARCH].map(|key| launched.labels.get(key).unwrap().as_str());
        assert_eq!(labels, ["us-east-1a", "spot", "amd64"]);
        assert_eq!(launched.annotations.get(keys::INSTANCE_PROFILE_NAME).unwrap(), "for-nodes");
        assert_eq!(world.cloud.account().instances.len(), 1);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_refused_replay_is_not_believed_however_old_the_attempt_is() {
    World::run(async |world| {
        let (attempt, launcher) = (world.launched_attempt().await, world.launcher());
        let replay = async |hidden| {
            world.cloud.account().instances_are_hidden = hidden;
            world.fail_fleet(CloudFailure::Refused, "UnauthorizedOperation");
            launcher.launch(&claim(2), &attempt, &PLAIN).await
        };
        assert!(matches!(replay(true).await, Err(LaunchFailure::Unknown { reason: "Unauthorized", .. })));
        assert_eq!(launcher.find(&attempt).await, Ok(None));
        assert_eq!(replay(false).await.unwrap().provider_id, "aws:///us-east-1a/i-0");
        assert_eq!(launcher.find(&attempt).await, Ok(Some("i-0".into())));
        sleep(60 * MINUTE).await;
        world.cloud.account().failures.push(("DescribeInstances", CloudFailure::Throttled, "RequestLimitExceeded"));
        assert!(matches!(replay(true).await, Err(LaunchFailure::Unknown { .. })));
        assert!(matches!(replay(true).await, Err(LaunchFailure::Unknown { .. })));

        let unsent = launcher.prepare(&claim(3), &PLAIN).await.unwrap();
        sleep(60 * MINUTE).await;
        world.fail_fleet(CloudFailure::Refused, "IdempotentParameterMismatch");
        assert!(matches!(launcher.launch(&claim(3), &unsent, &PLAIN).await, Err(LaunchFailure::Unknown { .. })));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_throttle_inside_a_reply_is_definite_and_pauses_other_launches_for_longer_each_time() {
    World::run(async |world| {
        let (launcher, mut times) = (world.launcher(), Vec::new());
        for claim in [1, 2, 3].map(claim) {
            let attempt = launcher.prepare(&claim, &PLAIN).await.unwrap();
            let errors = vec![FleetError { code: "RequestLimitExceeded".into(), ..FleetError::default() }];
            let reply = FleetReply { instances: Vec::new(), errors };
            world.cloud.account().fleets.insert(attempt.request().client_token.clone(), reply);
            let failure = launcher.launch(&claim, &attempt, &PLAIN).await.unwrap_err();
            assert!(matches!(failure, LaunchFailure::Definite { reason: "RequestLimitExceeded", .. }));
            times.push(world.clock.now().as_millisecond());
        }
        assert_eq!(world.cloud.count("CreateFleet"), 3, "the same token would get the same reply");
        assert!(times[1] - times[0] >= 500 && times[2] - times[1] > 1001, "{times:?}");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_first_send_is_definite_when_refused_and_unknown_when_unanswered() {
    World::run(async |world| {
        let launcher = world.launcher();
        let first_send = async |version, failure, code| {
            let attempt = launcher.prepare(&claim(version), &PLAIN).await.unwrap();
            world.fail_fleet(failure, code);
            launcher.launch(&claim(version), &attempt, &PLAIN).await.unwrap_err()
        };
        let denied = first_send(1, CloudFailure::Refused, "UnauthorizedOperation").await;
        assert!(matches!(denied, LaunchFailure::Definite { reason: "Unauthorized", .. }));
        assert!(matches!(first_send(2, CloudFailure::Unavailable, "Timeout").await, LaunchFailure::Unknown { .. }));
        let reused = first_send(3, CloudFailure::Refused, "IdempotentParameterMismatch").await;
        assert!(matches!(reused, LaunchFailure::Unknown { .. }));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn shortages_steer_later_launches_to_other_zones_and_then_to_on_demand() {
    World::run(async |world| {
        let launcher = world.launcher();
        let try_with = async |version, zone| {
            world.cloud.account().zones_out_of_capacity.push(zone);
            let attempt = launcher.prepare(&claim(version), &PLAIN).await.unwrap();
            let asked = (attempt.request().capacity_type, attempt.request().templates[0].overrides.len());
            (asked, launcher.launch(&claim(version), &attempt, &PLAIN).await.is_ok())
        };
        assert_eq!(try_with(1, "us-east-1a").await, ((CapacityType::Spot, 2), true));
        assert_eq!(try_with(2, "us-east-1b").await, ((CapacityType::Spot, 1), false));
        assert_eq!(try_with(3, "us-east-1b").await, ((CapacityType::OnDemand, 2), false));
        assert!(matches!(launcher.prepare(&claim(4), &PLAIN).await, Err(LaunchFailure::NoCapacity(_))));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_claim_of_a_missing_class_is_given_up() {
    World::run(async |world| {
        let claim = Claim { class: ClassRef { name: "missing".into(), ..ClassRef::default() }, ..claim(1) };
        assert!(matches!(world.launcher().prepare(&claim, &PLAIN).await, Err(LaunchFailure::ClassNotReady(_))));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn claims_that_come_together_create_their_template_once() {
    World::run(async |world| {
        let (launcher, claims) = (world.launcher(), [1, 2, 3].map(claim));
        assert!(join_all(claims.iter().map(|claim| launcher.prepare(claim, &PLAIN))).await.iter().all(Result::is_ok));
        assert_eq!(world.cloud.count("CreateTemplate"), 1);
        assert!(world.launcher().prepare(&claims[0], &PLAIN).await.is_ok(), "one that already exists will do");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn templates_go_half_an_hour_after_their_last_use_or_the_start_of_the_term() {
    World::run(async |world| {
        let found = ["karpenter.k8s.aws/old", "the-users-own"];
        world.cloud.account().templates.extend(found.map(|name| (name.to_owned(), LaunchTemplate::default())));
        let templates = world.templates();
        let launcher = world.launcher_with(templates.clone());
        let left_after = async |minutes| {
            sleep(minutes * MINUTE).await;
            world.cloud.account().templates.len()
        };
        let test = async {
            assert_eq!(left_after(25).await, 2);
            launcher.prepare(&claim(1), &PLAIN).await.unwrap();
            assert_eq!([left_after(4).await, left_after(2).await, left_after(28).await], [3, 2, 2]);
            assert_eq!(left_after(2).await, 1);
            assert!(world.cloud.account().templates.contains_key("the-users-own"));
        };
        tokio::select! {
            () = templates.sweep_for_ever() => {}
            () = test => {}
        }
    })
    .await;
}

//! What `tenon plan` predicts is what the controller then does.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey, Part};
use tenon_actors::preview::{
    BlockerKind, Fate, Forecast, Listing, Objects, Pace, PodOutcome, Preview, Prospect, Reason, Scene,
};
use tenon_actors::{Config, Gates};
use tenon_model::{Labels, keys};

use crate::small_world::minutes;
use crate::world::*;

const KINDS: [Kind; 11] = [
    Kind::NODE_OVERLAY,
    Kind::CAPACITY_BUFFER,
    DEPLOYMENT,
    Kind::POD,
    Kind::NODE,
    Kind::NODE_CLAIM,
    Kind::NODE_POOL,
    Kind::DAEMON_SET,
    Kind::NAMESPACE,
    Kind::DISRUPTION_BUDGET,
    NODE_CLASS,
];

pub fn on_demand(disruption: Value) -> Value {
    let mut pool = pool(json!({"disruption": disruption}));
    let requirements = pool["spec"]["template"]["spec"]["requirements"].as_array_mut().unwrap();
    requirements.push(json!({"key": keys::CAPACITY_TYPE, "operator": "In", "values": ["on-demand"]}));
    pool
}

pub fn sized(app: &str, replicas: u32, cpu: &str) -> Value {
    let container = json!({"name": "main", "image": "pause", "resources": {"requests": {"cpu": cpu}}});
    deployment(app, replicas, json!({"containers": [container]}))
}

/// Gates change nothing in a cluster without their objects, so every preview has them.
fn gated() -> Config {
    let gates = Gates {
        node_repair: true,
        node_overlay: true,
        static_capacity: true,
        capacity_buffer: true,
        ..Gates::default()
    };
    Config { gates, ..config() }
}

fn listed(world: &World, kind: Kind) -> Vec<Box<str>> {
    world.api().list(kind).iter().map(|object| object.json().into()).collect()
}

/// Stops the controller, makes the change, and reads the cluster as `--change` gives it.
fn preview_of(world: &mut World, change: impl FnOnce(&mut World)) -> Preview {
    let (replica, classes_before) = (world.replica, listed(world, NODE_CLASS));
    world.crash(replica);
    change(world);
    world.run_for(seconds(1));
    let by_kind = KINDS.map(|kind| (kind, listed(world, kind))).into();
    let objects = Objects { read_at: world.now(), by_kind, classes_before, kubernetes_version: Some("1.34".into()) };
    let (scene, (_, cloud), now) = (Scene::read(objects, &gated()), world.ports(replica), world.now());
    let mut preview = world.block_on(async {
        let listing = Listing::from_aws(&*cloud, &config(), now).await.unwrap();
        // As a snapshot stores it.
        let listing: Listing = serde_json::from_str(&serde_json::to_string(&listing).unwrap()).unwrap();
        Preview::new(scene, &listing, Some(&*cloud), gated()).await
    });
    preview.pace = Pace { boot: seconds(31), drain: seconds(6) };
    preview
}

fn kind_of(labels: &Labels) -> String {
    format!("{} {}", labels.get(keys::CAPACITY_TYPE).unwrap(), labels.get(keys::INSTANCE_TYPE).unwrap())
}

/// The pods of the DaemonSet `agent` are evicted too, but move nowhere.
fn workload_evictions(world: &World) -> usize {
    let events = world.api().list(Kind::EVENT).into_iter().map(|it| serde_json::from_str::<Value>(it.json()).unwrap());
    let is_daemon = |event: &Value| event["involvedObject"]["name"].as_str().unwrap().starts_with("agent");
    events.filter(|event| event["reason"] == "Evicted" && !is_daemon(event)).count()
}

/// Lets the controller run until it rests, and holds it to the plan. Returns how long it took.
#[track_caller]
fn assert_comes_true(world: &mut World, plan: &Forecast) -> Duration {
    let present: BTreeSet<_> = world.nodes().into_iter().map(|node| node.meta.name).collect();
    let (began, instances, evictions) = (world.elapsed(), world.instances().len(), workload_evictions(world));
    let fleet =
        |world: &World| world.claims().into_iter().map(|it| (it.meta.name, it.meta.deleted_at)).collect::<Vec<_>>();
    let mut changed_at = began;
    world.restart_leader();
    while world.elapsed() < (began + seconds(plan.seconds)).max(changed_at) + minutes(4) {
        let before = fleet(world);
        world.run_for(seconds(5));
        if fleet(world) != before {
            changed_at = world.elapsed();
        }
    }

    let context = format!("{}\n{}", serde_json::to_string_pretty(&plan.actions).unwrap(), world.history());
    let planned = |fates: &[Fate]| {
        plan.nodes.iter().filter(|it| fates.contains(&it.fate)).map(|it| &it.machine).collect::<Vec<_>>()
    };
    let (stayed, launched): (Vec<_>, Vec<_>) =
        world.nodes().into_iter().partition(|it| present.contains(&it.meta.name));
    let stayed: BTreeSet<_> = stayed.iter().map(|node| &node.meta.name).collect();
    assert_eq!(BTreeSet::from_iter(planned(&[Fate::Stays]).iter().map(|it| &it.name)), stayed, "{context}");
    let mut kinds = BTreeMap::<String, i32>::new();
    launched.iter().for_each(|node| *kinds.entry(kind_of(&node.labels)).or_default() += 1);
    for machine in planned(&[Fate::Launched]) {
        *kinds.entry(format!("{} {}", machine.capacity_type, machine.instance_type)).or_default() -= 1;
    }
    assert!(kinds.values().all(|surplus| *surplus == 0), "launched beyond the plan: {kinds:?}\n{context}");
    assert_eq!(planned(&[Fate::Launched, Fate::Interim]).len(), world.instances().len() - instances, "{context}");
    assert_eq!(plan.evictions, workload_evictions(world) - evictions, "{context}");
    let pending = world.pods().into_iter().filter(|pod| pod.node.is_none()).map(|pod| pod.path()).collect::<Vec<_>>();
    assert_eq!(plan.unplaced.iter().flat_map(|left| left.pods.clone()).collect::<Vec<_>>(), pending);
    assert!(plan.is_at_rest);

    let again = preview_of(world, |_| ()).plan_in_turn();
    assert_eq!((again.before, again.actions.len()), (plan.after, 0));
    changed_at - began
}

#[track_caller]
fn assert_about(took: Duration, plan: &Forecast) {
    assert!(took.as_secs().abs_diff(plan.seconds) <= 30 + plan.seconds / 10, "{took:?} for {} s", plan.seconds);
}

fn drifts(plan: &Forecast) -> Vec<&str> {
    plan.nodes.iter().filter_map(|node| node.drift.as_deref()).collect()
}

fn edit_class(world: &World, spec: Value) {
    patch(world.api(), &ObjectKey::global(NODE_CLASS, "default"), &json!({"spec": spec}));
}

#[test]
fn pending_pods_get_the_nodes_that_were_planned() {
    let mut agent = sized("agent", 0, "300m");
    agent["kind"] = json!("DaemonSet");
    agent["spec"].as_object_mut().unwrap().remove("replicas");
    let mut world = World::serving([on_demand(json!({})), agent, web(1)], 1);
    let preview = preview_of(&mut world, |world| {
        world.apply([sized("api", 4, "3500m"), sized("huge", 1, "40")]).unwrap();
    });
    let plan = preview.plan();
    assert_eq!((plan.actions[0].reason, plan.unplaced.len()), (Reason::Pending, 1));
    for pod in world.pods().iter().filter(|pod| pod.is_workload()) {
        let expected = match pod.labels.get("app").unwrap().as_str() {
            "web" => PodOutcome::Bound,
            "api" => PodOutcome::NewNode,
            _ => PodOutcome::Unplaced,
        };
        assert_eq!(preview.explain_pod("default", &pod.name).unwrap().outcome, expected, "{}", pod.name);
    }
    assert_comes_true(&mut world, &plan);
}

/// One c5.4xlarge, whose pod of 14 cores is then replaced by a small one.
pub fn oversized(disruption: Value) -> World {
    let mut world = World::serving([on_demand(disruption), sized("large", 1, "14")], 1);
    world.apply([sized("small", 1, "1")]).unwrap();
    world.await_running(2);
    world
}

pub fn shrink(world: &mut World) {
    world.scale(DEPLOYMENT, "large", 0).unwrap();
    world.run_for(seconds(40));
}

#[test]
fn consolidation_waits_for_the_timer_and_buys_what_was_planned() {
    let mut world = oversized(json!({"consolidateAfter": "10m"}));
    shrink(&mut world);
    let preview = preview_of(&mut world, |_| ());
    let plan = preview.plan();
    assert_eq!(plan.actions.iter().map(|action| action.reason).collect::<Vec<_>>(), [Reason::Underutilized]);
    let [timer] = &plan.blockers[..] else { panic!("{:?}", plan.blockers) };
    assert_eq!((timer.kind, timer.saving_usd_per_month), (BlockerKind::Timer, -plan.actions[0].usd_per_month));
    let launch = preview.explain_node(&world.only_node().meta.name).unwrap().launch;
    assert!(launch.starts_with("Tenon launched it for 1 pod (default/large-"), "{launch}");
    assert_about(assert_comes_true(&mut world, &plan), &plan);
}

#[test]
fn an_edited_pool_is_replaced_at_the_pace_of_its_budget() {
    let times = ["1", "4"].map(|nodes| {
        let mut world = World::serving([on_demand(json!({"budgets": [{"nodes": nodes}]})), web(4)], 4);
        let plan = preview_of(&mut world, |world| world.drift()).plan();
        assert_eq!(drifts(&plan), ["NodePoolDrifted"; 4]);
        assert_about(assert_comes_true(&mut world, &plan), &plan);
        plan.seconds
    });
    assert_eq!(times[0], 4 * times[1]);
}

#[test]
fn wide_rounds_give_the_same_times_as_waves_and_a_plan_that_is_cut_short_says_so() {
    let mut world = World::serving([on_demand(json!({"budgets": [{"nodes": "2"}]})), web(5)], 5);
    let mut preview = preview_of(&mut world, |world| world.drift());
    let starts =
        |plan: Forecast| (plan.actions.iter().map(|it| it.starts_after_seconds).collect::<Vec<_>>(), plan.is_at_rest);
    assert_eq!(starts(preview.plan()), (vec![0, 0, 37, 37, 74], true));
    preview.rounds = Some(1);
    assert!(preview.plan().basis.notes.iter().any(|note| note.contains("not at rest after 1 round")));
    assert_eq!(starts(preview.plan()), (vec![0, 0, 37, 37, 74], false));
}

#[test]
fn a_closed_window_is_waited_for() {
    let mut world = World::serving([on_demand(json!({})), web(2)], 2);
    let opened = world.now().strftime("%M %H * * *").to_string();
    let budgets = json!([{"nodes": "0", "schedule": opened, "duration": "20m"}]);
    let mut preview = preview_of(&mut world, |world| {
        world.drift();
        world.edit_pool(json!({"disruption": {"budgets": budgets}}));
    });
    let plan = preview.plan();
    let opens_in = plan.blockers[0].until.unwrap().duration_since(plan.basis.read_at).as_secs();
    assert_eq!((plan.blockers[0].kind, opens_in), (BlockerKind::Budget, plan.actions[0].starts_after_seconds as i64));
    assert!((19 * 60 - 5..=20 * 60).contains(&opens_in));
    preview.rounds = Some(2);
    assert_eq!(preview.plan().seconds, plan.seconds);
    assert_about(assert_comes_true(&mut world, &plan), &plan);
}

#[test]
fn an_edited_class_drifts_its_nodes_for_the_controllers_reason() {
    for (spec, reason) in [
        (json!({"tags": {"team": "shop"}}), Some("NodeClassDrift")),
        (json!({"amiSelectorTerms": [{"alias": "al2023@v20260801"}]}), Some("AMIDrift")),
        (json!({"securityGroupSelectorTerms": [{"id": "sg-0123"}]}), Some("SecurityGroupDrift")),
        (json!({"subnetSelectorTerms": [{"id": "subnet-0123"}]}), Some("SubnetDrift")),
        (json!({"subnetSelectorTerms": [{"tags": {"same": "subnets"}}]}), None),
    ] {
        let mut world = World::serving([on_demand(json!({})), web(1)], 1);
        let plan = preview_of(&mut world, |world| edit_class(world, spec.clone())).plan();
        assert_eq!(drifts(&plan), Vec::from_iter(reason), "{spec}");
        assert_comes_true(&mut world, &plan);
    }
}

#[test]
fn blocked_nodes_stay_and_lifting_the_blocker_saves_what_was_said() {
    let mut world = oversized(json!({}));
    world.apply([pod_budget("small", 0)]).unwrap();
    shrink(&mut world);
    let plan = preview_of(&mut world, |_| ()).plan();
    let [blocker] = &plan.blockers[..] else { panic!("{:?}", plan.blockers) };
    assert_eq!((blocker.kind, &*blocker.subject), (BlockerKind::PodDisruptionBudget, "default/small"));
    assert!(!plan.has_changes && blocker.sole_saving_usd_per_month > 0.0);
    assert_comes_true(&mut world, &plan);

    let lifted = preview_of(&mut world, |world| world.apply([pod_budget("small", 1)]).unwrap()).plan();
    assert_eq!(lifted.actions[0].usd_per_month, -blocker.sole_saving_usd_per_month);
    assert_comes_true(&mut world, &lifted);
}

#[test]
fn a_budget_that_is_too_small_for_a_merger_is_named() {
    let mut world = World::serving([on_demand(json!({"budgets": [{"nodes": "1"}]})), sized("a", 1, "1200m")], 1);
    world.edit_pool(json!({"disruption": {"budgets": [{"nodes": "0"}]}}));
    for (count, app) in [(2, "b"), (3, "c")] {
        world.apply([sized(app, 1, "1200m")]).unwrap();
        world.await_running(count);
    }
    world.run_for(seconds(60));
    let budget =
        |nodes| move |world: &mut World| world.edit_pool(json!({"disruption": {"budgets": [{"nodes": nodes}]}}));
    let tight = preview_of(&mut world, budget("1")).plan();
    assert_eq!(
        tight.blockers.iter().map(|it| (it.kind, it.nodes.len())).collect::<Vec<_>>(),
        [(BlockerKind::Budget, 3)]
    );
    assert_comes_true(&mut world, &tight);
    let loose = preview_of(&mut world, budget("3")).plan();
    assert!((loose.actions[0].usd_per_month + tight.blockers[0].saving_usd_per_month).abs() < 0.02);
    assert_comes_true(&mut world, &loose);
}

#[test]
fn a_paused_cluster_is_planned_as_it_will_be_once_the_pause_is_lifted() {
    let mut world = oversized(json!({}));
    world.pause(Some("true"));
    shrink(&mut world);
    let preview = preview_of(&mut world, |_| ());
    let (plan, node) = (preview.plan(), preview.explain_nodes().nodes.remove(0));
    assert!(plan.is_paused && matches!(node.unblocked, Prospect::Goes { .. }));
    assert_eq!((plan.blockers[0].kind, node.blockers[0].kind), (BlockerKind::Pause, BlockerKind::Pause));
    assert_eq!(plan.blockers[0].saving_usd_per_month, -plan.actions[0].usd_per_month);
    world.pause(None);
    assert_comes_true(&mut world, &plan);
}

#[test]
fn work_that_is_half_done_is_finished() {
    let is_launching: fn(&World) -> bool = |world| world.instances().len() == 2;
    let is_fenced: fn(&World) -> bool = |world| world.tainted() == 1 && world.instances().len() == 2;
    let delete: fn(&World) = |world| world.api().delete(&world.node_key()).unwrap();
    for (begin, is_half_done) in [((|world| world.scale_web(2)) as fn(&World), is_launching), (World::drift, is_fenced)]
    {
        let mut world = World::serving([on_demand(json!({})), web(1)], 1);
        begin(&world);
        world.until(60, "the work to begin", is_half_done);
        world.until(120, "the new node to register", |world| world.nodes().len() == 2);
        let plan = preview_of(&mut world, |_| ()).plan();
        assert_comes_true(&mut world, &plan);
    }
    let mut world = World::serving([on_demand(json!({})), web(1)], 1);
    let plan = preview_of(&mut world, |world| delete(world)).plan();
    assert_eq!(plan.actions.iter().map(|action| action.reason).collect::<Vec<_>>(), [Reason::Leaving; 2]);
    assert_comes_true(&mut world, &plan);
}

fn gated_world(objects: impl IntoIterator<Item = Value>) -> World {
    let mut world = World::small(gated(), objects);
    world.run_for(minutes(2));
    world
}

fn reasons(plan: &Forecast) -> Vec<Reason> {
    plan.actions.iter().map(|action| action.reason).collect()
}

#[test]
fn a_static_pool_grows_drifts_and_shrinks() {
    let mut fixed = on_demand(json!({}));
    fixed["spec"]["replicas"] = json!(1);
    let mut world = gated_world([fixed, web(1)]);
    for (edit, expected) in [
        (json!({"replicas": 2}), vec![Reason::Replicas]),
        (json!({"template": {"metadata": {"labels": {"release": "2"}}}}), vec![Reason::Drifted; 2]),
        (json!({"replicas": 1}), vec![Reason::Replicas]),
    ] {
        let plan = preview_of(&mut world, |world| world.edit_pool(edit)).plan();
        assert_eq!(reasons(&plan), expected);
        assert_comes_true(&mut world, &plan);
    }
}

#[test]
fn a_buffer_gets_its_room_and_keeps_it() {
    let mut world = gated_world([on_demand(json!({})), web(1)]);
    let buffer = json!({
        "apiVersion": "autoscaling.x-k8s.io/v1beta1", "kind": "CapacityBuffer",
        "metadata": {"name": "spare", "namespace": "default"},
        "spec": {"scalableRef": {"apiGroup": "apps", "kind": "Deployment", "name": "web"}, "replicas": 2},
    });
    let plan = preview_of(&mut world, |world| world.apply([buffer]).unwrap()).plan();
    assert_eq!(reasons(&plan), [Reason::Headroom; 2]);
    assert_comes_true(&mut world, &plan);
    let blockers = preview_of(&mut world, |_| ()).explain_nodes().blockers;
    assert!(blockers.iter().any(|it| it.title.contains("CapacityBuffer") && it.nodes.len() == 2), "{blockers:?}");
}

#[test]
fn an_overlay_decides_the_type_and_the_bill() {
    let mut world = gated_world([on_demand(json!({})), web(1)]);
    let requirements = json!([{"key": keys::INSTANCE_TYPE, "operator": "In", "values": ["m5.xlarge"]}]);
    let overlay = json!({
        "apiVersion": "karpenter.sh/v1alpha1", "kind": "NodeOverlay", "metadata": {"name": "bargain"},
        "spec": {"requirements": requirements, "price": "0.001"},
    });
    let plan = preview_of(&mut world, |world| world.apply([overlay]).unwrap()).plan();
    assert_eq!((reasons(&plan), plan.after.usd_per_hour.usd_per_hour()), (vec![Reason::Underutilized], 0.001));
    assert_comes_true(&mut world, &plan);
}

#[test]
fn a_node_that_has_been_unhealthy_for_too_long_is_replaced() {
    let mut world = gated_world([on_demand(json!({})), web(1)]);
    let condition =
        |kind, status| json!({"type": kind, "status": status, "lastTransitionTime": "2020-01-01T00:00:00Z"});
    let status = json!({"status": {"conditions": [condition("Ready", "True"), condition("KernelReady", "False")]}});
    let plan =
        preview_of(&mut world, |world| drop(world.api().patch(&world.node_key(), Part::Status, &status).unwrap()))
            .plan();
    assert_eq!(reasons(&plan), [Reason::Unhealthy; 2]);
    assert_comes_true(&mut world, &plan);
}

//! A ledger with one ready pool, and the objects that the models race over.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_actors::Config;
use tenon_actors::ledger::{Change, Granted, Intent, Ledger, Observation, Proposal, Request, Seen};
use tenon_ec2::NoticeKind;
use tenon_model::condition_types::{INITIALIZED, READY};
use tenon_model::{
    Allowance, Budget, CapacityType, Catalog, Claim, ClassRef, Conditions, DisruptionReason, InstanceType, Labels,
    Limits, Meta, Needs, Node, Offering, Pod, Pool, Price, Resources, SharedNeeds, Symbol, Taint, Version, keys,
};
use tenon_planner::{HostId, Move, Placement, Plan, PlannedClaim, PodRef};

pub const NOW: Timestamp = Timestamp::constant(3600, 0);

pub fn meta(name: &str, version: u64) -> Meta {
    Meta { name: name.into(), uid: name.into(), version: Version(version), ..Meta::default() }
}

fn true_since_the_start(kind: &str) -> Conditions {
    let mut conditions = Conditions::default();
    conditions.set_true(kind, 0, Timestamp::UNIX_EPOCH);
    conditions
}

/// What each pod asks for, and each node has.
fn one_pod() -> Resources {
    Resources::from_iter([(keys::PODS, 1)])
}

fn catalog() -> Arc<Catalog> {
    let labels = Labels::default().with(keys::INSTANCE_TYPE, "small");
    let small =
        InstanceType { name: "small".into(), labels, capacity: one_pod(), allocatable: one_pod(), exotic: false };
    let labels = Labels::default().with(keys::ZONE, "zone").with(keys::CAPACITY_TYPE, "spot");
    let offering = Offering {
        instance_type: 0,
        zone: "zone".into(),
        capacity_type: CapacityType::Spot,
        price: Price(1),
        labels,
        stock: None,
    };
    Arc::new(Catalog::new(vec![small], vec![offering]))
}

pub fn pool(budget: usize, most_nodes: i64) -> Pool {
    Pool {
        meta: meta("pool", 1),
        consolidate_after: Some(Duration::ZERO),
        budgets: vec![Budget { allowance: Allowance::Nodes(budget), reasons: Vec::new(), window: None }],
        limits: Limits([(keys::NODES.into(), most_nodes)].into()),
        ..Pool::default()
    }
}

pub fn claim(name: &str, version: u64) -> Claim {
    Claim { meta: meta(name, version), labels: Labels::default().with(keys::NODE_POOL, "pool"), ..Claim::default() }
}

/// The instance has the claim's name as its id.
pub fn provider_id(claim: &str) -> Option<Symbol> {
    Some(tenon_ec2::wire::provider_id("zone", claim))
}

pub fn node(name: &str) -> Node {
    let labels = Labels::default().with(keys::INITIALIZED, "true").with(keys::REGISTERED, "true");
    Node {
        meta: meta(name, 1),
        labels,
        provider_id: provider_id(name),
        ready: true,
        allocatable: one_pod(),
        ..Node::default()
    }
}

fn pod(name: &str, node: Option<&str>) -> Pod {
    let needs = SharedNeeds::new(Needs { namespace: "default".into(), requests: one_pod(), ..Needs::default() });
    Pod {
        name: name.into(),
        uid: name.into(),
        needs,
        unschedulable: node.is_none(),
        node: node.map(Symbol::from),
        ..Pod::default()
    }
}

pub fn seen<T>(key: &str, version: u64, value: Option<T>) -> Seen<T> {
    Seen { key: key.into(), version: Version(version), value }
}

pub fn host(claim: &str) -> HostId {
    HostId::Claim(claim.into())
}

/// Each node has room for one pod, and runs the one named beside it, if any.
pub fn cluster(pool: Pool, nodes: &[(&str, Option<&str>)], pending: &[&str]) -> Ledger {
    let mut ledger = Ledger::new(&Config::new("model"), Vec::new());
    ledger.begin_term(Version(1), NOW);
    ledger.offer_catalog(ClassRef::default(), Some((0, catalog())));
    let change = Change::Replied(seen("", 1, Some((Meta::default(), true_since_the_start(READY)))));
    ledger.observe(Observation::Class { group: "".into(), kind: "".into(), change }, NOW);
    ledger.observe(pool.into(), NOW);
    for (name, _) in nodes {
        let mut claim =
            Claim { provider_id: provider_id(name), conditions: true_since_the_start(INITIALIZED), ..claim(name, 1) };
        claim.meta.finalizers.push(keys::TERMINATION_FINALIZER.into());
        ledger.observe(claim.into(), NOW);
        ledger.observe(node(name).into(), NOW);
    }
    let bound = nodes.iter().filter_map(|(node, name)| Some(pod((*name)?, Some(node))));
    for pod in bound.chain(pending.iter().map(|name| pod(name, None))) {
        ledger.observe(Observation::Pod(Change::Replied(seen(&pod.path(), 1, Some(pod)))), NOW);
    }
    ledger
}

pub fn onto(claim: &str, name: &str) -> Plan {
    Plan {
        placements: vec![Placement { host: host(claim), pods: vec![PodRef::from(&pod(name, None))] }],
        ..Plan::default()
    }
}

pub fn onto_a_new_node(name: &str) -> Plan {
    let (reserved, pods) = (Resources::from_iter([(keys::NODES, 1)]), vec![PodRef::from(&pod(name, None))]);
    Plan {
        claims: vec![PlannedClaim {
            pool: "pool".into(),
            reserved,
            requests: one_pod(),
            pods,
            ..PlannedClaim::default()
        }],
        ..Plan::default()
    }
}

/// The names of the new claims, if the plan is granted.
pub fn propose(ledger: &mut Ledger, plan: Plan) -> Option<Vec<Symbol>> {
    let orders = ledger.propose(&Proposal { plan, pools: vec![Arc::new(pool(0, 0))] }, NOW).ok()?;
    Some(orders.iter().map(|order| order.name.clone()).collect())
}

/// With an empty plan, the node is removed as empty.
pub fn request(ledger: &mut Ledger, claim: &str, plan: Plan) -> Option<Granted> {
    let is_empty = plan.claims.is_empty() && plan.placements.is_empty();
    let reason = if is_empty { DisruptionReason::Empty } else { DisruptionReason::Underutilized };
    let moves = vec![Move { reason, hosts: vec![host(claim)], plan, saving: Price(1) }];
    ledger.request(&Request { moves, pools: vec![Arc::new(pool(0, 0))], ..Request::default() }, NOW).pop()?.ok()
}

pub fn intent(ledger: &Ledger, claim: &str) -> Option<Intent> {
    ledger.case(&host(claim))?.intent
}

/// The reply to the write that fences the node, if one is wanted, and the review that follows.
pub fn store_fence(ledger: &mut Ledger, claim: &str) {
    if let Some(Intent::Fence(record)) = intent(ledger, claim) {
        let fenced = Node {
            meta: meta(claim, 2),
            taints: vec![Taint::disrupted()],
            command_record: Some(record.encode()),
            ..node(claim)
        };
        ledger.observe(fenced.into(), NOW);
    }
    ledger.review_commands(NOW);
}

/// Whether the instance was known.
pub fn warn(ledger: &mut Ledger, instance: &str) -> bool {
    let impact = ledger.interrupt(&[(instance.to_owned(), NoticeKind::SpotInterruption)]);
    assert!(!impact.affected.is_empty() || !impact.launching.is_empty(), "the notice would have been deleted unheeded");
    !impact.affected.is_empty()
}

//! A ledger with one ready pool, and the objects that the models race over.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_actors::Config;
use tenon_actors::ledger::{Change, Grant, Ledger, Observation, Proposal, Seen};
use tenon_model::condition_types::{INITIALIZED, READY};
use tenon_model::{
    Allowance, Budget, Claim, ClassRef, Conditions, Labels, Limits, Meta, Needs, Node, Pod, Pool, SharedNeeds, Symbol,
    Version, keys,
};
use tenon_planner::{HostId, Placement, Plan, PodRef};

use crate::explore::Mailbox;

pub const NOW: Timestamp = Timestamp::constant(3600, 0);

pub fn meta(name: &str, version: u64) -> Meta {
    Meta { name: name.into(), uid: name.into(), version: Version(version), ..Meta::default() }
}

fn true_since_the_start(kind: &str) -> Conditions {
    let mut conditions = Conditions::default();
    conditions.set_true(kind, 0, Timestamp::UNIX_EPOCH);
    conditions
}

/// It may lose one node at a time, and have three.
fn pool() -> Pool {
    Pool {
        meta: meta("pool", 1),
        consolidate_after: Some(Duration::ZERO),
        budgets: vec![Budget { allowance: Allowance::Nodes(1), reasons: Vec::new() }],
        limits: Limits([(keys::NODES.into(), 3)].into()),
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

fn pending_pod(name: &str) -> Pod {
    let needs = SharedNeeds::new(Needs { namespace: "default".into(), ..Needs::default() });
    Pod { name: name.into(), uid: name.into(), needs, unschedulable: true, ..Pod::default() }
}

pub fn pod_ref(name: &str) -> PodRef {
    PodRef::from(&pending_pod(name))
}

pub fn seen<T>(key: &str, version: u64, value: Option<T>) -> Seen<T> {
    Seen { key: key.into(), version: Version(version), value }
}

pub fn host(claim: &str) -> HostId {
    HostId::Claim(claim.into())
}

/// The empty nodes `a` and `b`, and the pending pods `p` and `q`.
pub fn two_empty_nodes() -> Ledger {
    let mut ledger = Ledger::new(&Config::new("model"), Vec::new());
    ledger.begin_term();
    ledger.offer_catalog(ClassRef::default(), Some((0, Arc::default())));
    let change = Change::Replied(seen("", 1, Some((Meta::default(), true_since_the_start(READY)))));
    ledger.observe(Observation::Class { group: "".into(), kind: "".into(), change }, NOW);
    ledger.observe(pool().into(), NOW);
    for name in ["a", "b"] {
        let (provider_id, conditions) = (provider_id(name), true_since_the_start(INITIALIZED));
        ledger.observe(Claim { provider_id: provider_id.clone(), conditions, ..claim(name, 1) }.into(), NOW);
        let labels = Labels::default().with(keys::INITIALIZED, "true");
        ledger.observe(Node { meta: meta(name, 1), labels, provider_id, ready: true, ..Node::default() }.into(), NOW);
    }
    for name in ["p", "q"] {
        ledger.observe(
            Observation::Pod(Change::Replied(seen(&format!("default/{name}"), 1, Some(pending_pod(name))))),
            NOW,
        );
    }
    ledger
}

pub fn proposal(plan: Plan) -> Proposal {
    Proposal { plan, pools: vec![Arc::new(pool())] }
}

pub fn request_removal(ledger: &mut Ledger, claim: &str) -> Option<Grant> {
    ledger.request_removals(&[claim.into()], 1, NOW).pop()?.ok()
}

/// Proposes to put `p` on `a`.
pub fn nominate_a(ledger: &Mailbox) -> bool {
    let plan = Plan { placements: vec![Placement { host: host("a"), pods: vec![pod_ref("p")] }], ..Plan::default() };
    ledger.ask(move |ledger| {
        let granted = ledger.propose(&proposal(plan), NOW).is_ok();
        assert!(!(granted && is_held(ledger, "a")), "a pod was promised a node that is being removed");
        granted
    })
}

/// Asks for `a`, aborts, and reports the taint as lifted: three messages, as in the controller.
pub fn remove_a_and_abort(ledger: &Mailbox) -> bool {
    let Some(grant) = ledger.ask(|ledger| request_removal(ledger, "a")) else { return false };
    let (claim, command) = (grant.claim().clone(), grant.command().clone());
    ledger.tell(|ledger| ledger.abort(grant));
    ledger.tell(move |ledger| ledger.end_command(&claim, &command));
    true
}

/// Whether the lifecycle has been told to taint it, and has not yet lifted the taint.
pub fn is_held(ledger: &Ledger, claim: &str) -> bool {
    ledger.case(&host(claim)).is_some_and(|case| case.intent.is_some())
}

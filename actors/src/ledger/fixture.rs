//! A small ledger for tests. Its nodes count only pods.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::condition_types::{INITIALIZED, READY, REGISTERED};
use tenon_model::{
    CapacityType, Catalog, Claim, ClassRef, Conditions, InstanceType, Labels, Meta, Needs, Node, Offering, Pod, Pool,
    Price, Resources, Version, keys,
};
use tenon_planner::HostId;

use super::{Change, ClassVerdict, Ledger, Observation, Seen};
use crate::Config;

pub const NOW: Timestamp = Timestamp::constant(3600, 0);

pub fn meta(name: &str) -> Meta {
    Meta { name: name.into(), uid: name.into(), version: Version(1), ..Meta::default() }
}

pub fn seen<T>(key: &str, version: u64, value: T) -> Change<T> {
    Change::Replied(Seen { key: key.into(), version: Version(version), value: Some(value) })
}

pub fn long_true(kinds: &[&str]) -> Conditions {
    let mut conditions = Conditions::default();
    kinds.iter().for_each(|kind| conditions.set_true(kind, 0, Timestamp::UNIX_EPOCH));
    conditions
}

pub fn slots(count: i64) -> Resources {
    Resources::from_iter([(keys::PODS, count)])
}

pub fn host(name: &str) -> HostId {
    HostId::Claim(name.into())
}

pub fn pool() -> Pool {
    Pool { meta: meta("pool"), consolidate_after: Some(Duration::ZERO), ..Pool::default() }
}

pub fn pod(name: &str) -> Pod {
    let needs = Needs { namespace: "default".into(), requests: slots(1), ..Needs::default() };
    Pod { name: name.into(), uid: name.into(), needs: needs.into(), ..Pod::default() }
}

pub fn add_node(ledger: &mut Ledger, name: &str, room: i64) {
    let provider_id = Some(tenon_ec2::wire::provider_id("zone", name));
    let labels = Labels::default().with(keys::NODE_POOL, "pool");
    let conditions = long_true(&[REGISTERED, INITIALIZED]);
    let claim = Claim { meta: meta(name), labels, provider_id: provider_id.clone(), conditions, ..Claim::default() };
    let labels = Labels::default().with(keys::INITIALIZED, "true").with(keys::REGISTERED, "true");
    let node = Node { meta: meta(name), labels, provider_id, ready: true, allocatable: slots(room), ..Node::default() };
    ledger.observe(claim.into(), NOW);
    ledger.observe(node.into(), NOW);
}

pub fn bind(ledger: &mut Ledger, name: &str, node: &str) {
    let pod = Pod { node: Some(node.into()), ..pod(name) };
    ledger.observe(Observation::Pod(seen(&pod.path(), 1, pod)), NOW);
}

pub fn drift(ledger: &mut Ledger, name: &str) {
    let (restamp, relabel) = Default::default();
    let drift = Some("AMIDrift");
    ledger.report_class_drift(vec![ClassVerdict { claim: name.into(), uid: name.into(), drift, restamp, relabel }]);
}

/// Each node with the number of pods that it has room for.
pub fn fleet(nodes: &[(&str, i64)]) -> Ledger {
    let mut ledger = Ledger::new(&Config::new("demo"), Vec::new());
    ledger.begin_term(Version(1), NOW);
    let kind = InstanceType { name: "small".into(), capacity: slots(1), allocatable: slots(1), ..Default::default() };
    let offering = Offering {
        instance_type: 0,
        zone: "zone".into(),
        capacity_type: CapacityType::Spot,
        price: Price(1),
        labels: Labels::default(),
        stock: None,
    };
    ledger.offer_catalog(ClassRef::default(), Some((0, Arc::new(Catalog::new(vec![kind], vec![offering])))));
    let change = seen("", 1, (Meta::default(), long_true(&[READY])));
    ledger.observe(Observation::Class { group: "".into(), kind: "".into(), change }, NOW);
    ledger.observe(pool().into(), NOW);
    nodes.iter().for_each(|(name, room)| add_node(&mut ledger, name, *room));
    ledger
}

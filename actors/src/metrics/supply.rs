//! The series of pools, of their nodes in sum, and of what they can launch.

use std::collections::BTreeMap;
use std::io;

use tenon_model::{Price, keys};

use super::nodes::measure;
use super::text::Text;
use super::{Family, label, reason_label};
use crate::launcher::Shortages;
use crate::ledger::{Census, CountedPool, Tally};

const BY_RESOURCE: [&str; 2] = ["nodepool", "resource_type"];
const LIMIT: Family<2> = Family::gauge("karpenter_nodepools_limit", "A pool's limits", BY_RESOURCE);
const USAGE: Family<2> = Family::gauge("karpenter_nodepools_usage", "The capacity of a pool's nodes", BY_RESOURCE);
const COST: Family<1> = Family::gauge("karpenter_nodepools_cost_total", "Dollars an hour for a pool", ["nodepool"]);
const BY_REASON: [&str; 2] = ["nodepool", "reason"];
const ALLOWED: Family<2> =
    Family::gauge("karpenter_nodepools_allowed_disruptions", "Nodes that a pool's budgets let go at once", BY_REASON);
const CONSUMING: Family<2> =
    Family::gauge("karpenter_nodepools_nodes_consuming_budgets", "Nodes that count against those budgets", BY_REASON);
const ELIGIBLE: Family<1> = Family::gauge(
    "karpenter_voluntary_disruption_eligible_nodes",
    "Nodes that could go, given a budget and a plan",
    ["reason"],
);
const NODE_COUNT: Family<0> =
    Family::gauge("karpenter_cluster_state_node_count", "Nodes, and launched claims that have none yet", []);

const TYPE: [&str; 1] = ["instance_type"];
const CORES: Family<1> = Family::gauge("karpenter_cloudprovider_instance_type_cpu_cores", "vCPUs", TYPE);
const MEMORY: Family<1> = Family::gauge("karpenter_cloudprovider_instance_type_memory_bytes", "Nominal memory", TYPE);
const OFFERING: [&str; 3] = ["instance_type", "capacity_type", "zone"];
const AVAILABLE: Family<3> = Family::gauge(
    "karpenter_cloudprovider_instance_type_offering_available",
    "0 while an offering is avoided",
    OFFERING,
);
const PRICE: Family<3> =
    Family::gauge("karpenter_cloudprovider_instance_type_offering_price_estimate", "Dollars an hour", OFFERING);

const BILL: Family<2> =
    Family::gauge("tenon_bill_usd_per_hour", "The price of the instances that run now", ["nodepool", "capacity_type"]);
const UNPRICED: Family<1> = Family::gauge("tenon_unpriced_nodes", "Instances that the bill leaves out", ["nodepool"]);
const NODES: Family<2> = Family::gauge("tenon_nodes", "NodeClaims, by how far they have come", ["nodepool", "state"]);
const LONGEST_IN_STATE: Family<2> = Family::gauge(
    "tenon_oldest_node_state_seconds",
    "The longest that a node has been launching, starting or leaving",
    ["nodepool", "state"],
);
const CAN_LAUNCH: Family<1> =
    Family::gauge("tenon_nodepool_can_launch", "1 if a pool is valid and its class is ready", ["nodepool"]);
const OPEN_COMMANDS: Family<1> = Family::gauge("tenon_commands_open", "Commands under way", ["reason"]);
const PAUSED: Family<0> = Family::gauge("tenon_disruption_paused", "1 while voluntary disruption is paused", []);

pub(super) fn write(out: &mut Text, census: &Census, shortages: &Shortages) -> io::Result<()> {
    write_pools(out, &census.pools)?;
    write_fleet(out, census)?;
    write_offerings(out, census, shortages)?;
    let reasons = &census.disruption.reasons;
    reasons.iter().try_for_each(|one| out.sample(&ELIGIBLE, [reason_label(one.reason)], one.eligible as f64))?;
    reasons.iter().try_for_each(|one| out.sample(&OPEN_COMMANDS, [reason_label(one.reason)], one.open as f64))?;
    let budgets = || census.disruption.budgets.iter().map(|budget| (budget, format!("{:?}", budget.reason)));
    // No budget at all is Karpenter's largest number.
    let most = i32::MAX as usize;
    budgets().try_for_each(|(one, reason)| out.sample(&ALLOWED, [&one.pool, &reason], one.allowed.min(most) as f64))?;
    budgets().try_for_each(|(one, reason)| out.sample(&CONSUMING, [&one.pool, &reason], one.used as f64))?;
    out.sample(&PAUSED, [], census.disruption.is_paused.into())?;
    out.sample(&NODE_COUNT, [], census.node_count as f64)
}

fn write_pools(out: &mut Text, pools: &[CountedPool]) -> io::Result<()> {
    for CountedPool { pool, .. } in pools {
        for (resource, limit) in pool.limits.0.iter().map(|(name, limit)| measure(name, *limit)) {
            out.sample(&LIMIT, [&pool.meta.name, &resource], limit)?;
        }
    }
    for CountedPool { pool, in_use, .. } in pools {
        // Usage over limit must have a value for a pool with no nodes, too.
        let always = [keys::CPU, keys::MEMORY, keys::PODS, keys::EPHEMERAL_STORAGE, keys::NODES];
        let names = always.into_iter().chain(pool.limits.0.keys().map(|name| name.as_str()));
        let amounts: BTreeMap<_, _> = names.map(|name| (name, 0)).chain(in_use.iter()).collect();
        for (resource, amount) in amounts.into_iter().map(|(name, amount)| measure(name, amount)) {
            out.sample(&USAGE, [&pool.meta.name, &resource], amount)?;
        }
    }
    pools.iter().try_for_each(|one| out.sample(&CAN_LAUNCH, [&one.pool.meta.name], one.can_launch.into()))
}

fn write_fleet(out: &mut Text, census: &Census) -> io::Result<()> {
    let mut bill = BTreeMap::<[&str; 2], Price>::new();
    let pools = census.pools.iter().map(|counted| (counted.pool.meta.name.as_str(), (Price(0), 0)));
    let mut by_pool: BTreeMap<&str, (Price, usize)> = pools.collect();
    let mut by_state = BTreeMap::<[&str; 2], Tally>::new();
    for counted in &census.claims {
        let [pool, capacity_type] = [keys::NODE_POOL, keys::CAPACITY_TYPE].map(|key| label(&counted.claim.labels, key));
        let (cost, unpriced) = by_pool.entry(pool).or_default();
        match counted.price {
            Some(price) => {
                for sum in [cost, bill.entry([pool, capacity_type]).or_default()] {
                    *sum = [*sum, price].into_iter().sum();
                }
            }
            None => *unpriced += usize::from(counted.claim.provider_id.is_some()),
        }
        by_state.entry([pool, counted.state]).or_default().add(counted.since);
    }
    by_pool.iter().try_for_each(|(pool, (cost, _))| out.sample(&COST, [pool], cost.usd_per_hour()))?;
    by_pool.iter().try_for_each(|(pool, (_, unpriced))| out.sample(&UNPRICED, [pool], *unpriced as f64))?;
    bill.iter().try_for_each(|(labels, price)| out.sample(&BILL, *labels, price.usd_per_hour()))?;
    by_state.iter().try_for_each(|(labels, nodes)| out.sample(&NODES, *labels, nodes.count as f64))?;
    let mut timed = by_state.iter().filter(|(_, nodes)| nodes.oldest.is_some());
    timed.try_for_each(|(labels, nodes)| out.sample(&LONGEST_IN_STATE, *labels, nodes.oldest_age(census.now)))
}

/// Classes overlap. An offering is available if it is to any of them, at the lowest of their prices.
fn write_offerings(out: &mut Text, census: &Census, shortages: &Shortages) -> io::Result<()> {
    let types = census.catalogs.iter().flat_map(|(_, catalog)| catalog.types());
    let types: BTreeMap<_, _> = types.map(|kind| (kind.name.as_str(), &kind.labels)).collect();
    for (family, key, unit) in
        [(CORES, "karpenter.k8s.aws/instance-cpu", 1.0), (MEMORY, "karpenter.k8s.aws/instance-memory", 1048576.0)]
    {
        let mut sizes = types.iter().filter_map(|(name, labels)| Some((name, label(labels, key).parse::<f64>().ok()?)));
        sizes.try_for_each(|(name, size)| out.sample(&family, [name], size * unit))?;
    }
    let mut offerings = BTreeMap::<[&str; 3], (bool, Price)>::new();
    for (class, catalog) in &census.catalogs {
        let available = shortages.available(class, catalog, census.now);
        for (index, offering) in catalog.offerings().iter().enumerate() {
            let labels = [&*catalog.type_of(offering).name, offering.capacity_type.as_str(), &offering.zone];
            let (is_available, price) = offerings.entry(labels).or_insert((false, offering.price));
            (*is_available, *price) = (*is_available || available.contains(index), offering.price.min(*price));
        }
    }
    offerings
        .iter()
        .try_for_each(|(labels, (is_available, _))| out.sample(&AVAILABLE, *labels, (*is_available).into()))?;
    offerings.iter().try_for_each(|(labels, (_, price))| out.sample(&PRICE, *labels, price.usd_per_hour()))
}

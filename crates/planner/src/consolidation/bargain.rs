//! Whether a consolidation is sure to save money, and enough of it.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{CapacityType, ConsolidationPolicy, Price, Symbol, ValueSet, keys};

use super::{Candidate, PoolTotals, Purchase, disruption_cost};
use crate::{PlannedClaim, Supply};

/// The Balanced policy's least share of a pool's price saved, for each share of its disruption cost.
const LEAST_BALANCE: f64 = 0.5;

/// Narrows the replacement to what is cheaper than the group whatever EC2 picks, and returns the least that it saves.
pub(super) fn strike(
    group: &[&Candidate],
    claim: Option<&mut PlannedClaim>,
    supplies: &[Supply],
) -> Result<Price, String> {
    let bought: Vec<&Purchase> = group.iter().filter_map(|node| node.purchase.as_ref()).collect();
    let removed: Price = bought.iter().map(|purchase| purchase.price).sum();
    let Some(claim) = claim else { return Ok(removed) };
    let nothing_cheaper = || "no cheaper node would hold its pods".to_owned();
    let supply = supplies.iter().find(|supply| supply.pool.meta.name == claim.pool).ok_or_else(nothing_cheaper)?;
    let catalog = &supply.catalog;

    // A launch prefers spot. Falling back to on-demand could cost more than what is removed.
    let on_sale = &catalog.matching(&claim.requirements) & &supply.available;
    let capacity_type =
        catalog.members(&on_sale).map(|offering| offering.capacity_type).min().ok_or_else(nothing_cheaper)?;
    if capacity_type == CapacityType::Spot && bought.iter().all(|purchase| purchase.capacity_type == CapacityType::Spot)
    {
        return Err("a spot node is not replaced by another spot node".to_owned());
    }
    let mut requirements = claim.requirements.clone();
    requirements.require(keys::CAPACITY_TYPE, ValueSet::one_of([capacity_type.as_str()]));
    let allowed = catalog.matching(&requirements);
    let dearest: BTreeMap<&Symbol, Price> =
        catalog.members(&allowed).map(|offering| (&catalog.type_of(offering).name, offering.price)).collect();

    // Swapping several nodes for one of their own kind moves pods that could have stayed where they are.
    let is_offered = |purchase: &&&Purchase| group.len() > 1 && dearest.contains_key(&purchase.instance_type);
    let ceiling = bought.iter().filter(is_offered).map(|purchase| purchase.price).min().unwrap_or(removed);
    let types: BTreeSet<&Symbol> =
        dearest.iter().filter(|(_, price)| **price < ceiling).map(|(name, _)| *name).collect();
    requirements.require(keys::INSTANCE_TYPE, ValueSet::one_of(types.iter().copied().cloned()));

    let narrowed = catalog.matching(&requirements);
    let available = &narrowed & &supply.available;
    let cheapest = catalog.members(&available).next().ok_or_else(nothing_cheaper)?;
    let worst = catalog.members(&narrowed).last().unwrap_or(cheapest).price;
    claim.reserved = catalog.largest_capacity(&narrowed);
    claim.reserved.set(keys::NODES, 1);
    (claim.instance_type, claim.price) = (catalog.type_of(cheapest).name.clone(), cheapest.price);
    claim.requirements = requirements;
    Ok(Price(removed.0.saturating_sub(worst.0)))
}

/// Each Balanced pool of the group is credited with the saving in proportion to the price that it gives up.
pub(super) fn weigh(group: &[&Candidate], saving: Price, totals: &BTreeMap<Symbol, PoolTotals>) -> Result<(), String> {
    let price = |node: &Candidate| node.purchase.as_ref().map_or(0.0, |purchase| purchase.price.0 as f64);
    let removed: f64 = group.iter().map(|node| price(node)).sum();
    for pool in group.iter().map(|node| &node.pool).filter(|pool| pool.policy == ConsolidationPolicy::Balanced) {
        let total = totals.get(&pool.meta.name).copied().unwrap_or_default();
        let own = || group.iter().filter(|node| node.pool.meta.name == pool.meta.name);
        let saved = saving.0 as f64 * own().map(|node| price(node)).sum::<f64>() / removed.max(1.0);
        let saved = saved / (total.price.0 as f64).max(1.0);
        let disrupted = own().map(|node| disruption_cost(&node.pods)).sum::<f64>() / total.disruption.max(1.0);
        if saved < LEAST_BALANCE * disrupted {
            let [saved, disrupted] = [saved, disrupted].map(|share| share * 100.0);
            return Err(format!(
                "it would save {saved:.1}% of its Balanced pool's price, and disrupt {disrupted:.1}% of it"
            ));
        }
    }
    Ok(())
}

//! Zones that the cluster is shifted away from. No node there is disrupted voluntarily: it could not be terminated.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tenon_model::{Pool, Symbol, keys};

use super::hosts::Member;
use super::{Blocker, Ledger};

/// A pool, and a shifted zone that it could otherwise launch in.
#[derive(Clone, Debug)]
pub(crate) struct Exposure {
    pub pool: Arc<Pool>,
    pub zone: Symbol,
    pub zone_id: Symbol,
}

impl Ledger {
    pub(super) fn shift_zones(&mut self, zone_ids: BTreeSet<Symbol>) -> Vec<Exposure> {
        if self.term.shifted_zone_ids != zone_ids {
            self.term.shifted_zone_ids = zone_ids;
            self.supply_changed();
            self.stir();
        }
        let (shifted, mut exposures) = (&self.term.shifted_zone_ids, Vec::new());
        for pool in self.pools.values().filter(|_| !shifted.is_empty()) {
            let Some(catalog) = self.catalog_for(pool) else { continue };
            let permitted = catalog.matching(&pool.requirements);
            let zones = catalog.members(&permitted).filter_map(|one| Some((one.labels.get(keys::ZONE_ID)?, &one.zone)));
            for (zone_id, zone) in zones.filter(|(id, _)| shifted.contains(*id)).collect::<BTreeMap<_, _>>() {
                exposures.push(Exposure { pool: pool.clone(), zone: zone.clone(), zone_id: zone_id.clone() });
            }
        }
        exposures
    }

    pub(super) fn check_zone(&self, member: &Member<'_>) -> Result<(), Blocker> {
        let zone_id = member.claim.and_then(|claim| claim.labels.get(keys::ZONE_ID));
        let shifted = zone_id.filter(|id| self.term.shifted_zone_ids.contains(*id));
        shifted.map_or(Ok(()), |id| Err(Blocker::ZoneShifted(id.clone())))
    }
}

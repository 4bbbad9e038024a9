//! Each pool's catalogue as the NodeOverlays change it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use tenon_model::condition_types::VALIDATION_SUCCEEDED;
use tenon_model::{Catalog, ClassRef, Labels, Overlays, Symbol, Truth, Uid};

use super::{Ledger, StatusPatch};
use crate::ports::{Kind, ObjectKey};

/// An overlaid catalogue is costly to make, so it is kept until what it was made from changes.
#[derive(Default)]
pub(super) struct Overlaid {
    pub overlays: Arc<Overlays>,
    editions: Vec<(Uid, i64)>,
    by_pool: BTreeMap<Symbol, OfPool>,
}

struct OfPool {
    labels: Labels,
    plain: Arc<Catalog>,
    overlaid: Arc<Catalog>,
}

impl Ledger {
    /// The class's catalogue as this pool sees it.
    pub(super) fn overlaid_catalog(&self, pool: Option<&Symbol>, class: &ClassRef) -> Option<&Arc<Catalog>> {
        let (_, plain) = self.term.catalogs.get(class)?;
        let of_pool = pool.and_then(|pool| self.term.overlaid.by_pool.get(pool));
        Some(of_pool.filter(|known| Arc::ptr_eq(&known.plain, plain)).map_or(plain, |known| &known.overlaid))
    }

    /// To be called when an overlay, a pool or a catalogue may have changed.
    pub(super) fn apply_overlays(&mut self) {
        let editions: Vec<_> = self.overlays.values().map(|one| (one.meta.uid.clone(), one.meta.generation)).collect();
        let pools = self.pools.values().filter(|_| !editions.is_empty());
        let pools: Vec<_> = pools.filter_map(|pool| Some((pool, &self.term.catalogs.get(&pool.class)?.1))).collect();
        let known = &self.term.overlaid;
        let is_known = pools.iter().all(|(pool, plain)| {
            let made = known.by_pool.get(&pool.meta.name);
            made.is_some_and(|made| made.labels == pool.labels && Arc::ptr_eq(&made.plain, plain))
        });
        if is_known && pools.len() == known.by_pool.len() && editions == known.editions {
            return;
        }
        // Pools that no overlay can tell apart share the work and its result.
        let is_asked = |key: &str| self.overlays.values().any(|overlay| overlay.requirements.get(key).is_some());
        let (mut scopes, mut scope_of) = (Vec::<(Labels, &Arc<Catalog>)>::new(), Vec::new());
        for (pool, plain) in &pools {
            let asked = pool.labels.filtered(is_asked);
            let same = scopes.iter().position(|(labels, other)| *labels == asked && Arc::ptr_eq(other, plain));
            scope_of.push(same.unwrap_or(scopes.len()));
            scopes.extend(same.is_none().then_some((asked, *plain)));
        }
        let judged: Vec<_> = scopes.iter().map(|(labels, plain)| (labels, &***plain)).collect();
        let overlays = Arc::new(Overlays::new(self.overlays.values().cloned(), &judged));
        let rules_hold = editions == known.editions && overlays.has_verdicts_of(&known.overlays);
        let overlaid = scopes.iter().map(|(labels, plain)| {
            let is_same = |made: &&OfPool| Arc::ptr_eq(&made.plain, plain) && made.labels.filtered(is_asked) == *labels;
            let made = rules_hold.then(|| known.by_pool.values().find(is_same)).flatten();
            made.map_or_else(|| overlays.apply(labels, plain).catalog, |made| made.overlaid.clone())
        });
        let overlaid: Vec<_> = overlaid.collect();
        let by_pool = pools.into_iter().zip(scope_of).map(|((pool, plain), scope)| {
            let made = OfPool { labels: pool.labels.clone(), plain: plain.clone(), overlaid: overlaid[scope].clone() };
            (pool.meta.name.clone(), made)
        });
        self.term.overlaid = Overlaid { by_pool: by_pool.collect(), overlays, editions };
    }

    pub(super) fn overlay_patches(&self, now: Timestamp) -> impl Iterator<Item = StatusPatch> {
        // A conflict shows only in a catalogue, and a new leader has none at first.
        let is_due = |pool: &Arc<tenon_model::Pool>| self.has_ready_class(pool) && self.catalog_for(pool).is_none();
        let is_judged = !self.pools.values().any(|pool| pool.problem.is_none() && is_due(pool));
        self.overlays.values().filter(move |_| is_judged).filter_map(move |overlay| {
            let (mut conditions, generation) = (overlay.conditions.clone(), overlay.meta.generation);
            match self.term.overlaid.overlays.verdict(&overlay.meta.name)?.fault() {
                Some((reason, message)) => {
                    conditions.set(VALIDATION_SUCCEEDED, Truth::False, reason, message, generation, now);
                }
                None => conditions.set_true(VALIDATION_SUCCEEDED, generation, now),
            }
            conditions.summarize(&[VALIDATION_SUCCEEDED], generation, now);
            (conditions != overlay.conditions).then(|| StatusPatch {
                object: ObjectKey::global(Kind::NODE_OVERLAY, overlay.meta.name.clone()),
                version: overlay.meta.version,
                status: json!({ "conditions": conditions }),
            })
        })
    }
}

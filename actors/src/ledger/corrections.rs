//! Each class's catalogue as real nodes have corrected it: their memory, their volume limits, and their want of room.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tenon_model::{Catalog, Claim, ClassRef, InstanceType, Node, Resources, Symbol, keys};
use tenon_planner::HostId;

use super::Ledger;
use super::hosts::Member;

/// A catalogue as its class offered it.
pub(super) struct Prediction {
    pub catalog: Arc<Catalog>,
    /// By instance type: the allocatable of a node that was too small for its pod.
    too_small: BTreeMap<Symbol, Resources>,
}

impl Ledger {
    pub fn offer_catalog(&mut self, class: ClassRef, offer: Option<(i64, Arc<Catalog>)>) {
        self.term.predictions.remove(&class);
        self.term.catalogs.remove(&class);
        if let Some((generation, catalog)) = offer {
            let prediction = Prediction { catalog: catalog.clone(), too_small: BTreeMap::new() };
            self.term.predictions.insert(class.clone(), prediction);
            self.term.catalogs.insert(class.clone(), (generation, catalog));
            self.correct_catalogs(|other, _| *other == class);
        }
        self.supply_changed();
    }

    pub(super) fn note_memory(&mut self, host: &HostId) {
        let Some(Member { claim: Some(claim), node: Some(node), .. }) = self.member(host) else { return };
        let Some((kind, image)) = claim.labels.get(keys::INSTANCE_TYPE).zip(claim.image_id.as_ref()) else { return };
        if node.is_registered() && self.memory.is_news(kind, image, node.capacity.memory) {
            let (kind, image, bytes) = (kind.clone(), image.clone(), node.capacity.memory);
            Arc::make_mut(&mut self.memory).note(&kind, &image, bytes);
            self.correct_catalogs(|_, catalog| catalog.boots(&image) && catalog.type_named(&kind).is_some());
            self.supply_changed();
        }
    }

    /// Plans this instance type as no larger than it really is, until its class is next resolved to a new catalogue.
    pub(super) fn believe_size(&mut self, claim: &Claim, node: &Node) {
        let Some(kind) = claim.labels.get(keys::INSTANCE_TYPE) else { return };
        let Some(prediction) = self.term.predictions.get_mut(&claim.class) else { return };
        let mut size = prediction.too_small.get(kind).unwrap_or(&node.allocatable).clone();
        cap(&mut size, &node.allocatable);
        // Each of the node's pods says the same, and a correction reads the whole catalogue.
        if prediction.too_small.insert(kind.clone(), size.clone()) != Some(size) {
            self.correct_catalogs(|class, _| *class == claim.class);
        }
    }

    /// Classes that offered one catalogue, and whose nodes have shown the same, go on sharing one.
    pub(super) fn correct_catalogs(&mut self, is_affected: impl Fn(&ClassRef, &Catalog) -> bool) {
        let affected = self.term.predictions.iter().filter(|(class, offered)| is_affected(class, &offered.catalog));
        let mut stale: BTreeSet<_> = affected.map(|(class, _)| class.clone()).collect();
        while let Some(class) = stale.pop_first() {
            let corrected = self.corrected_catalog(&class, |other| *other != class && !stale.contains(other));
            if let Some(((_, catalog), corrected)) = self.term.catalogs.get_mut(&class).zip(corrected) {
                *catalog = corrected;
            }
        }
        self.apply_overlays();
    }

    fn corrected_catalog(&self, class: &ClassRef, is_current: impl Fn(&ClassRef) -> bool) -> Option<Arc<Catalog>> {
        let (own, (_, present)) = (self.term.predictions.get(class)?, self.term.catalogs.get(class)?);
        let twin = self.term.predictions.iter().find(|(other, theirs)| {
            Arc::ptr_eq(&theirs.catalog, &own.catalog)
                && theirs.too_small == own.too_small
                && self.first_reports.get(*other) == self.first_reports.get(class)
                && is_current(other)
        });
        if let Some((twin, _)) = twin {
            return Some(self.term.catalogs.get(twin)?.1.clone());
        }
        let mut types = self.memory.types_of(&own.catalog);
        for InstanceType { name, allocatable, .. } in &mut types {
            own.too_small.get(name).into_iter().for_each(|real| cap(allocatable, real));
        }
        self.set_volume_limits(class, &own.catalog, &mut types);
        Some(if types == present.types() { present.clone() } else { Arc::new(own.catalog.resized(types)) })
    }
}

fn cap(room: &mut Resources, most: &Resources) {
    for name in [keys::CPU, keys::MEMORY, keys::PODS, keys::EPHEMERAL_STORAGE] {
        room.set(name, room.get(name).min(most.get(name)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    #[test]
    fn classes_share_a_corrected_catalogue_until_a_node_sets_one_apart() {
        let memory = |bytes| Resources::from_iter([(keys::MEMORY, bytes)]);
        let kind =
            InstanceType { name: "large".into(), capacity: memory(100), allocatable: memory(80), ..Default::default() };
        let offered = Arc::new(Catalog::new(vec![kind], Vec::new()));
        let classes = ["a", "b", "c"].map(|name| ClassRef { name: name.into(), ..ClassRef::default() });
        let mut ledger = Ledger::new(&Config::new("demo"), Vec::new());
        Arc::make_mut(&mut ledger.memory).note(&"large".into(), &"image".into(), 110);
        classes.iter().for_each(|class| ledger.offer_catalog(class.clone(), Some((1, offered.clone()))));
        let catalogs = |ledger: &Ledger| classes.each_ref().map(|class| ledger.term.catalogs[class].1.clone());
        let before = catalogs(&ledger);
        assert!(before.iter().all(|catalog| Arc::ptr_eq(catalog, &before[0])));

        let labels = [(keys::INSTANCE_TYPE, "large")].into_iter().collect();
        let claim = Claim { labels, class: classes[1].clone(), ..Claim::default() };
        ledger.believe_size(&claim, &Node { allocatable: memory(50), ..Node::default() });
        ledger.correct_catalogs(|_, _| true);
        let after = catalogs(&ledger);
        assert_eq!(after.each_ref().map(|catalog| catalog.types()[0].allocatable.memory), [90, 50, 90]);
        assert_eq!(after.each_ref().map(|catalog| Arc::ptr_eq(catalog, &before[0])), [true, false, true]);
    }
}

//! The memory that nodes turn out to have, which replaces the estimate for their instance type.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Catalog, InstanceType, Symbol};

/// By instance type and then by image, as each kernel keeps another amount: the least capacity that a node has reported.
#[derive(Clone, Debug, Default)]
pub struct MeasuredMemory(BTreeMap<Symbol, BTreeMap<Symbol, i64>>);

impl MeasuredMemory {
    /// A Node that has yet to report has no bytes.
    pub fn is_news(&self, instance_type: &str, image: &str, bytes: i64) -> bool {
        bytes > 0 && self.0.get(instance_type).and_then(|images| images.get(image)).is_none_or(|least| bytes < *least)
    }

    pub fn note(&mut self, instance_type: &Symbol, image: &Symbol, bytes: i64) {
        if self.is_news(instance_type, image, bytes) {
            self.0.entry(instance_type.clone()).or_default().insert(image.clone(), bytes);
        }
    }

    /// What is reserved stays as it was predicted.
    pub fn correct(&self, kind: &mut InstanceType, boots: impl Fn(&Symbol) -> bool) {
        let reports = self.0.get(&kind.name).into_iter().flatten();
        let Some(bytes) = reports.filter(|(image, _)| boots(image)).map(|(_, bytes)| *bytes).min() else { return };
        // With nothing left for pods, it is not known by how much the reservations exceed the estimate.
        if kind.allocatable.memory > 0 {
            kind.allocatable.memory = bytes.saturating_sub(kind.capacity.memory - kind.allocatable.memory).max(0);
        }
        kind.capacity.memory = bytes;
    }

    /// The catalogue's types, each corrected.
    pub fn types_of(&self, catalog: &Catalog) -> Vec<InstanceType> {
        let mut types = catalog.types().to_vec();
        types.iter_mut().for_each(|kind| self.correct(kind, |image| catalog.boots(image)));
        types
    }

    pub fn applied_to(&self, catalog: &Arc<Catalog>) -> Arc<Catalog> {
        if self.0.is_empty() { catalog.clone() } else { Arc::new(catalog.resized(self.types_of(catalog))) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Resources, keys};

    /// The capacity and allocatable of a type that is estimated at 100, once nodes have made these reports.
    fn corrected(allocatable: i64, reports: &[(&str, &str, i64)]) -> (i64, i64) {
        let mut measured = MeasuredMemory::default();
        reports.iter().for_each(|&(name, image, bytes)| measured.note(&name.into(), &image.into(), bytes));
        let [capacity, allocatable] = [100, allocatable].map(|bytes| Resources::from_iter([(keys::MEMORY, bytes)]));
        let kind = InstanceType { name: "large".into(), capacity, allocatable, ..InstanceType::default() };
        let catalog = Catalog::new(vec![kind], Vec::new()).booting(["new".into()]);
        let kind = measured.types_of(&catalog).remove(0);
        (kind.capacity.memory, kind.allocatable.memory)
    }

    #[test]
    fn the_least_report_of_the_same_type_and_image_replaces_the_estimate() {
        assert_eq!(corrected(80, &[("large", "new", 105), ("large", "new", 103), ("large", "new", 104)]), (103, 83));
        assert_eq!(corrected(80, &[("large", "new", 90)]), (90, 70));
        assert_eq!(corrected(80, &[("large", "old", 105), ("small", "new", 50), ("large", "new", 0)]), (100, 80));
    }

    #[test]
    fn room_is_never_negative_and_none_does_not_grow() {
        assert_eq!(corrected(80, &[("large", "new", 10)]), (10, 0));
        assert_eq!(corrected(0, &[("large", "new", 105)]), (105, 0));
    }
}

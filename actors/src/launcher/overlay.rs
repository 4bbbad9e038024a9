//! NodeOverlays and measured memory, as one claim's launch sees them. Its plan counted on both.

use std::sync::Arc;

use tenon_model::{
    CapacityType, Catalog, InstanceType, Labels, MeasuredMemory, Offering, Overlaid, Overlays, Price, Symbol,
};

#[derive(Default)]
pub(crate) struct OverlayScope {
    pub overlays: Arc<Overlays>,
    pub memory: Arc<MeasuredMemory>,
    /// Those of the claim's pool, or its own if it has none.
    pub labels: Labels,
}

impl OverlayScope {
    pub(super) fn apply(&self, catalog: &Arc<Catalog>) -> Overlaid {
        self.overlays.apply(&self.labels, &self.memory.applied_to(catalog))
    }

    /// The type of an instance that has been launched, which its class may have stopped offering since.
    pub(super) fn resize(
        &self,
        kind: InstanceType,
        image: &str,
        zone: &Symbol,
        how: CapacityType,
        labels: &Labels,
    ) -> InstanceType {
        let offering = Offering {
            instance_type: 0,
            zone: zone.clone(),
            capacity_type: how,
            price: Price::default(),
            labels: labels.clone(),
            stock: None,
        };
        let overlaid = self.apply(&Arc::new(Catalog::new(vec![kind], vec![offering]).booting([image.into()])));
        overlaid.catalog.types().first().cloned().unwrap_or_default()
    }
}

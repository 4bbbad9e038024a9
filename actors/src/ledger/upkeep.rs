//! The routine work of static pools, buffers and overlays.

use jiff::Timestamp;
use serde_json::Value;
use tenon_model::Version;

use super::Ledger;
use crate::ports::ObjectKey;

/// What this version of an object should have as its status.
#[derive(Debug)]
pub(crate) struct StatusPatch {
    pub object: ObjectKey,
    pub version: Version,
    pub status: Value,
}

impl Ledger {
    pub(super) fn upkeep(&mut self, now: Timestamp) -> Vec<StatusPatch> {
        self.note_shortfalls();
        self.accept_successors();
        self.overlay_patches(now).chain(self.buffer_patches(now)).collect()
    }
}

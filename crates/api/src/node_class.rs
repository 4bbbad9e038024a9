use tenon_model::{Conditions, Meta};

/// A provider's description of its machines, which pools and claims refer to.
pub trait NodeClass {
    const GROUP: &'static str;
    const VERSION: &'static str;
    const KIND: &'static str;
    const PLURAL: &'static str;

    fn identity(&self) -> Meta;

    /// A class can be launched from while `Ready` is true for its current generation.
    fn conditions(&self) -> Conditions;
}

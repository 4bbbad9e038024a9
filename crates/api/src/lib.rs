//! The custom resources as the API server stores them, and the conversion of API objects to model values.

mod meta;
mod node_class;

pub use meta::read_meta;
pub use node_class::NodeClass;

//! Where a class could go if it were alone: which offerings, and which hosts.

mod host;
mod limits;
mod reservations;
mod shelf;
mod template;

pub use host::Berth;
pub use limits::{Excess, Usage};
pub use reservations::Stock;
pub use shelf::Shelf;
pub use template::{Offers, Template};

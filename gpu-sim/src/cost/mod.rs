//! What a memory request costs: the plain rules, and the fast paths that must equal them.

mod bound;
mod footprint;
mod meter;
mod rules;

pub use bound::Requests;
pub(crate) use footprint::{Footprint, Pattern};
pub(crate) use meter::{Meter, Pieces, Spent};
pub use rules::{Cost, Request};
pub(crate) use rules::{LINE, SECTOR};

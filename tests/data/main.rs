//! Data files, through the public interface. Expected values are worked by hand or laid out from a format's spec.

mod formats;
mod json;
mod matrices;
mod npy;
mod properties;
mod stated;
mod support;
mod tables;
mod writing;

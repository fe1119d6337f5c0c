//! All that is NVIDIA's: [`ptx`] in and out, the [`compilers`] of CUDA, the driver of a real [`Gpu`], and a
//! [`runtime`] for whole programs.
//!
//! Nothing of NVIDIA's is needed to build this, since libraries and programs are looked for when they are wanted.
//! In WebAssembly, where there are none, [`compilers::compile`] and [`Gpu::open`] say so, and the rest works.
//!
//! This is a part of Heddle. Only what the crate `heddle` of the package `heddle-lang` re-exports is stable.

pub mod compilers;
mod driver;
mod library;
mod program;
pub mod ptx;
pub mod runtime;

pub use driver::{DriverError, Gpu};
pub use program::Ptx;

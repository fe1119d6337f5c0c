//! PTX written by hand, which needs none of NVIDIA's tools. `tests/cuda/` has what compilers write.

mod constants;
mod devices;
mod emitted;
mod float_atomics;
mod fusion;
mod instructions;
mod launches;
mod matrices;
mod memory;
mod modules;
mod operands;
mod refusals;
mod sanitizer;
mod small;
mod support;
mod textures;
mod threads;

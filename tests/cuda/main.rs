//! CUDA kernels against plain Rust, built by NVRTC with and without `-G`, and by clang at `-O0` and `-O2`.
//! They need those compilers, so run them with `cargo test --test cuda -- --ignored`.

/// Each kernel's test has its name.
macro_rules! kernels {
    ($(fn $name:ident() $body:block)*) => {$(
        #[test]
        #[ignore = "needs NVRTC and clang"]
        fn $name() $body
    )*};
}

mod atomics;
mod blocks;
mod control;
mod emitted;
mod faults;
mod fusion;
mod groups;
mod memory;
mod numbers;
mod occupancy;
mod source;
mod support;
mod warps;

//! Whole CUDA programs under `heddle exec`. Most need nvcc, so run them with `cargo test --test exec -- --include-ignored`.
#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

macro_rules! with_nvcc {
    ($(fn $name:ident() $body:block)*) => {$(
        #[test]
        #[ignore = "needs nvcc"]
        fn $name() $body
    )*};
}

mod command;
mod driver;
mod features;
mod mistakes;
mod runtime;
mod support;

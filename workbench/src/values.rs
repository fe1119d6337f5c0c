//! Readers of the values that options take, on a command line, in a session and in an experiment file.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use clap::builder::TypedValueParser;
use heddle_calculus::{Code, named};
use heddle_compiler::WarpId;
pub use heddle_compiler::{reduction, strategy};
use heddle_interpreter::{Actor, Standard, VARIANTS, Variant, combined};
use heddle_lab::{PROPERTIES, Property};

use crate::environment::Environment;
use crate::variant_file;

/// `NAME=VALUE`.
pub fn binding(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// The premises that a program can be checked without.
pub fn droppable() -> Vec<Code> {
    Code::ALL.iter().copied().filter(|code| code.is_droppable()).collect()
}

/// The name of one of those.
pub fn premise(text: &str) -> Result<Code, String> {
    named(text, "premises that can be dropped", &droppable(), |code| code.name())
}

/// One name, several with `+` or commas between them, or a `.toml` file.
pub fn variant(text: &str) -> Result<&'static dyn Variant, String> {
    variant_in(text, &Environment::default())
}

/// All of these at once. A file says all that its variant changes, so it combines with no other.
pub fn all_variants(variants: &[&'static dyn Variant]) -> Result<&'static dyn Variant, String> {
    let Some(&file) = variants.iter().rfind(|variant| variant_file::is_file(variant.name())) else {
        return Ok(combined(variants));
    };
    match variants.iter().find(|other| ![file.name(), Standard.name()].contains(&other.name())) {
        Some(other) => Err(format!(
            "a variant's file combines with no other: put what `{}` changes into {}",
            other.name(),
            file.name()
        )),
        None => Ok(file),
    }
}

pub(crate) fn variant_in(text: &str, environment: &Environment) -> Result<&'static dyn Variant, String> {
    if variant_file::is_file(text) {
        return variant_file::read(text, environment).map_err(|failure| failure.message().to_owned());
    }
    let parts = text.split(['+', ',']).map(|name| named(name.trim(), "variants", VARIANTS, |variant| variant.name()));
    Ok(combined(&parts.collect::<Result<Vec<_>, _>>()?))
}

/// For an option whose values are named as they display.
pub(crate) fn one_of<T: Copy + ToString + Send + Sync>(
    all: &'static [T],
) -> impl Fn(&str) -> Result<T, String> + Clone {
    move |text: &str| {
        let names: Vec<_> = all.iter().map(T::to_string).collect();
        let position = names.iter().position(|name| name == text);
        position.map(|index| all[index]).ok_or_else(|| format!("expected one of {}", names.join(", ")))
    }
}

/// For an option that may be repeated, and whose last value counts: each value is combined with those before it.
pub(crate) fn variants() -> impl TypedValueParser<Value = &'static dyn Variant> {
    let given = Arc::new(Mutex::new(Vec::new()));
    move |text: &str| {
        let mut given = given.lock().unwrap_or_else(PoisonError::into_inner);
        given.push(variant(text)?);
        all_variants(&given)
    }
}

/// The name of a built-in property.
pub fn property(text: &str) -> Result<&'static dyn Property, String> {
    named(text, "properties", PROPERTIES, |property| property.name())
}

/// `WARP=N`.
pub fn warp(text: &str) -> Result<u32, String> {
    let size = binding(text).ok().filter(|(name, _)| name == "WARP").and_then(|(_, size)| size.parse().ok());
    size.filter(|size| (1..=64).contains(size)).ok_or_else(|| "expected WARP=N, with N from 1 to 64".to_owned())
}

/// `b1.w0`, as a schedule names it, or `2:b1.w0` in the third launch.
pub fn warp_id(text: &str) -> Result<WarpId, String> {
    let (launch, warp) = text.split_once(':').unwrap_or(("0", text));
    match (launch.parse(), warp.parse()) {
        (Ok(launch), Ok(Actor::Warp { block, warp })) => Ok(WarpId { launch, block, warp }),
        _ => Err("expected a block and a warp, such as b12.w3, or 2:b12.w3 in the third launch".to_owned()),
    }
}

/// A number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero())
        .ok_or_else(|| "expected a number of seconds above 0, such as 10 or 0.5".to_owned())
}

/// `1000000`, `1_000_000` or `1e6`.
pub fn count(text: &str) -> Result<u64, String> {
    let text = text.replace('_', "");
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
    let value = || digits.parse::<u64>().ok()?.checked_mul(10u64.checked_pow(exponent.parse().ok()?)?);
    value().filter(|&n| n > 0).ok_or_else(|| "expected a whole number from 1 to 1e19, such as 100000 or 1e9".to_owned())
}

/// Bytes, as in `1000000`, `512M` or `16G`.
pub fn size(text: &str) -> Result<u64, String> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = text[number.len()..].to_ascii_uppercase();
    let power =
        ["", "K", "M", "G", "T"].iter().position(|prefix| *prefix == unit.trim_end_matches('B').trim_end_matches('I'));
    let bytes = power.zip(count(number.trim()).ok()).and_then(|(power, n)| n.checked_mul(1 << (10 * power)));
    bytes.ok_or_else(|| "expected a size, such as 1000000, 512M or 16G".to_owned())
}

/// A number of workers.
pub fn jobs(text: &str) -> Result<NonZeroUsize, String> {
    let jobs = text.parse().ok().filter(|jobs: &NonZeroUsize| jobs.get() <= 1024);
    jobs.ok_or_else(|| "expected a number from 1 to 1024".to_owned())
}

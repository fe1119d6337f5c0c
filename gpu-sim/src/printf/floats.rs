//! The conversions of doubles. Rust's own decimal digits are exact and round ties to even, as C's do.

use super::{Field, Specification};

/// No double has more decimal places than this, and Rust refuses a precision that is far larger.
const MOST_PLACES: usize = 1100;
const FRACTION_BITS: usize = 52;

/// The digits, with a point if any follow it, and the exponent with its letter.
type Parts = (String, String);

pub fn field(specification: Specification<'_>, value: f64, precision: Option<usize>) -> Field {
    let mut prefix = specification.sign(value.is_sign_negative());
    let mut body = String::from(if value.is_nan() { "nan" } else { "inf" });
    if value.is_finite() {
        let is_alternative = specification.has(b'#');
        let (digits, exponent) = match specification.letter.to_ascii_lowercase() {
            b'a' => {
                prefix += "0x";
                hexadecimal(value.abs(), precision)
            }
            b'e' => scientific(value.abs(), precision.unwrap_or(6)).0,
            b'f' => fixed(value.abs(), precision.unwrap_or(6)),
            _ => general(value.abs(), precision.unwrap_or(6).max(1), is_alternative),
        };
        let point = if is_alternative && !digits.contains('.') { "." } else { "" };
        body = digits + point + &exponent;
    }
    if specification.letter.is_ascii_uppercase() {
        prefix.make_ascii_uppercase();
        body.make_ascii_uppercase();
    }
    Field { prefix, body: body.into(), may_pad_with_zeros: value.is_finite() }
}

fn zeros_beyond(most: usize, places: usize) -> String {
    "0".repeat(places.saturating_sub(most))
}

fn without_last_zeros(digits: &str) -> String {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }.to_owned()
}

fn fixed(value: f64, places: usize) -> Parts {
    (format!("{value:.*}{}", places.min(MOST_PLACES), zeros_beyond(MOST_PLACES, places)), String::new())
}

/// With the exponent as a number.
fn scientific(value: f64, places: usize) -> (Parts, i64) {
    let text = format!("{value:.*e}", places.min(MOST_PLACES));
    let (digits, exponent) = text.split_once('e').expect("the text is scientific");
    let exponent = exponent.parse().expect("an exponent is an integer");
    ((digits.to_owned() + &zeros_beyond(MOST_PLACES, places), format!("e{exponent:+03}")), exponent)
}

fn general(value: f64, significant: usize, keeps_zeros: bool) -> Parts {
    let (mut parts, exponent) = scientific(value, significant - 1);
    if (-4..significant as i64).contains(&exponent) {
        parts = fixed(value, (significant as i64 - 1 - exponent) as usize);
    } else if exponent == significant as i64 && scientific(value, MOST_PLACES).1 < exponent {
        // Where only rounding made the number too long to be fixed, glibc drops the zeros even under `#`.
        parts.0.truncate(1);
    }
    if keeps_zeros { parts } else { (without_last_zeros(&parts.0), parts.1) }
}

/// A subnormal number starts with 0, and one that rounds up may start with 2.
fn hexadecimal(value: f64, precision: Option<usize>) -> Parts {
    const ALL_PLACES: usize = FRACTION_BITS / 4;
    let biased = (value.to_bits() >> FRACTION_BITS) as i64;
    let exponent = if value == 0.0 { 0 } else { biased.max(1) - 1023 };
    let significand = value.to_bits() & ((1 << FRACTION_BITS) - 1) | u64::from(biased > 0) << FRACTION_BITS;
    let places = precision.unwrap_or(ALL_PLACES).min(ALL_PLACES);
    let unit = 1u64 << (4 * (ALL_PLACES - places));
    let rounded = (significand as f64 / unit as f64).round_ties_even() as u64;
    let mut digits = format!("{rounded:0width$x}", width = places + 1);
    if places > 0 {
        digits.insert(1, '.');
    }
    let digits = match precision {
        Some(places) => digits + &zeros_beyond(ALL_PLACES, places),
        None => without_last_zeros(&digits),
    };
    (digits, format!("p{exponent:+}"))
}

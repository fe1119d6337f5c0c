//! Random conversions, against glibc's own `snprintf`.

#![allow(unsafe_code, reason = "the C library is the reference")]

use std::ffi::CString;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// Where the format, a string and the arguments lie in the memory of a test.
const FORMAT: usize = 8;
const STRING: usize = 128;
const ARGUMENTS: usize = 256;

#[derive(Clone, Debug)]
enum Value {
    Int(i32),
    Long(u64),
    Double(f64),
    String(Option<String>),
}

/// The arguments are two counts, the value and a 7, which shows whether the value took its right size.
fn by_glibc(format: &str, counts: [i32; 2], value: &Value) -> Vec<u8> {
    let format = CString::new(format).unwrap();
    let mut text = vec![0u8; 8192];
    macro_rules! print_with {
        ($value:expr) => {
            // SAFETY: the buffer has that length, the strings end in zeros, and each format takes just these arguments.
            unsafe {
                libc::snprintf(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), counts[0], counts[1], $value, 7)
            }
        };
    }
    let length = match value {
        Value::Int(int) => print_with!(*int),
        Value::Long(long) => print_with!(*long),
        Value::Double(double) => print_with!(*double),
        Value::String(string) => {
            let string = string.as_deref().map(|string| CString::new(string).unwrap());
            print_with!(string.as_ref().map_or(std::ptr::null(), |string| string.as_ptr()))
        }
    };
    text[..usize::try_from(length).unwrap()].to_vec()
}

fn by_heddle(format: &str, counts: [i32; 2], value: &Value) -> (Vec<u8>, i32) {
    let mut memory = vec![0; ARGUMENTS];
    memory[FORMAT..][..format.len()].copy_from_slice(format.as_bytes());
    memory.extend(counts.into_iter().flat_map(i32::to_le_bytes));
    match value {
        Value::Int(int) => memory.extend(int.to_le_bytes()),
        Value::Long(long) => memory.extend(long.to_le_bytes()),
        Value::Double(double) => memory.extend(double.to_le_bytes()),
        Value::String(None) => memory.extend([0; 8]),
        Value::String(Some(string)) => {
            memory[STRING..][..string.len()].copy_from_slice(string.as_bytes());
            memory.extend((STRING as u64).to_le_bytes());
        }
    }
    memory.extend(7i32.to_le_bytes());
    super::format(&mut |address| memory.get(address as usize).copied(), FORMAT as u64, ARGUMENTS as u64).unwrap()
}

/// Any bits; ties in both bases; numbers about a power of ten, where the notation changes; and the ends of the range.
fn doubles() -> impl Strategy<Value = f64> {
    let ends = [0.0, f64::INFINITY, f64::NAN, f64::MAX, f64::MIN_POSITIVE, 5e-324, 2e-308, 1.0];
    let magnitudes = prop_oneof![
        any::<u64>().prop_map(f64::from_bits),
        (0..100_000, -16..8).prop_map(|(digits, power)| f64::from(digits) * 2f64.powi(power)),
        (-7..12, 0..12).prop_map(|(power, nines)| 10f64.powi(power) - 0.5 * 10f64.powi(power - nines)),
        (-7..20).prop_map(|power| 10f64.powi(power)),
        select(ends.to_vec()),
    ];
    (magnitudes, any::<bool>()).prop_map(|(magnitude, negates)| if negates { -magnitude } else { magnitude })
}

/// A length modifier and a letter, with a value of their type.
fn conversions() -> impl Strategy<Value = (String, Value)> {
    let longs =
        || prop_oneof![Just(0), Just(1 << 63), (any::<i64>(), 0..64).prop_map(|(bits, by)| (bits >> by) as u64)];
    prop_oneof![
        2 => ("(hh|h)?[diouxX]", longs().prop_map(|long| Value::Int(long as i32))),
        2 => ("(l|ll|j|z|t|q|L)[diouxX]", longs().prop_map(Value::Long)),
        8 => ("l?[aAeEfFgG]", doubles().prop_map(Value::Double)),
        1 => ("c", any::<i32>().prop_map(Value::Int)),
        1 => ("p", longs().prop_map(Value::Long)),
        1 => ("s", prop::option::of("[a-z é%]{0,12}").prop_map(Value::String)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 10_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_conversion_prints_what_glibc_does(
        flags in "[-+ #0']{0,3}",
        width in r"|[1-9]|[1-3][0-9]|\*",
        precision in r"||\.|\.[0-9]|\.[0-9]|\.[0-3][0-9]|\.1[0-2]00|\.\*",
        (conversion, value) in conversions(),
        counts in [-30..30, -5..30],
    ) {
        // A count that no `*` takes is printed.
        let stars = width.matches('*').count() + precision.matches('*').count();
        let format = format!("{}[%{flags}{width}{precision}{conversion}] 5%% %d", "%d ".repeat(2 - stars));
        let (text, taken) = by_heddle(&format, counts, &value);
        prop_assert_eq!(text.escape_ascii().to_string(), by_glibc(&format, counts, &value).escape_ascii().to_string());
        prop_assert_eq!(taken, 4);
    }
}

#[test]
fn odd_formats_print_what_glibc_does() {
    for format in ["%4$d %3$*2$.*1$f %3$g", "%y %d %5% %d %-k", "%lc%C"] {
        let counts = [65, 66];
        assert_eq!(by_heddle(format, counts, &Value::Double(2.5)).0, by_glibc(format, counts, &Value::Double(2.5)));
    }
}

#[test]
fn a_precision_bounds_what_is_read_and_a_field_is_bounded_too() {
    // The format, a pointer, and a string that does not end.
    let print = |format: &[u8; 8]| {
        let memory = [&[0; 8], format, &24u64.to_le_bytes(), &b"abc"[..]].concat();
        super::format(&mut |address| memory.get(address as usize).copied(), 8, 16).map(|printed| printed.0)
    };
    assert_eq!(print(b"%.3s\0\0\0\0"), Ok(b"abc".to_vec()));
    assert_eq!(print(b"%.4s\0\0\0\0"), Err(27));
    let (text, _) = by_heddle("%*.*f", [i32::MIN, i32::MAX], &Value::Double(1.0));
    assert_eq!(text.len(), super::LONGEST_FIELD + 2);
}

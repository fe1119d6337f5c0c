//! The header of a `.npy` file: a Python dictionary with the element type, the order and the shape.

use std::io::Read;

use heddle_calculus::ScalarType;

use super::number::Number;
use crate::data::NPY_MAGIC;
use crate::data::error::{Fault, Result, quote, refuse};

/// The longest header. NumPy writes about a hundred bytes.
const LONGEST: usize = 1 << 16;
/// The most dimensions, as in NumPy.
const MOST_DIMENSIONS: usize = 64;

pub struct Header {
    pub dtype: Dtype,
    pub is_fortran: bool,
    pub extents: Vec<usize>,
    /// Where the data starts in the file.
    pub length: usize,
}

/// How one element is stored.
#[derive(Clone, Copy)]
pub struct Dtype {
    /// NumPy's letter: `b` for bool, `i`, `u` or `f`.
    pub kind: char,
    pub bytes: usize,
    pub is_big_endian: bool,
}

impl Header {
    pub fn read(input: &mut dyn Read) -> Result<Self> {
        let mut take = |length| {
            let mut bytes = vec![0; length];
            input.read_exact(&mut bytes).map(|()| bytes).map_err(|_| Fault::new("the file ends inside its header"))
        };
        if !take(NPY_MAGIC.len()).is_ok_and(|magic| magic == NPY_MAGIC) {
            refuse!("the file does not start with `\\x93NUMPY`, as a `.npy` file does; save it with `numpy.save`");
        }
        let length_bytes = match take(2)?[0] {
            1 => 2,
            2 | 3 => 4,
            version => refuse!("found `.npy` version {version}, expected 1, 2 or 3"),
        };
        let text_length = take(length_bytes)?.iter().rev().fold(0, |length, &byte| length << 8 | usize::from(byte));
        if text_length > LONGEST {
            refuse!("found a header of {text_length} bytes, expected at most {LONGEST}");
        }
        let text = String::from_utf8_lossy(&take(text_length)?).into_owned();
        let compact: String = text.replace('"', "'").split_whitespace().collect();
        if compact.contains("'descr':[") {
            refuse!("found a structured array, expected plain numbers; save each field as a file of its own");
        }
        let Some((descr, is_fortran, extents)) = parse_dictionary(&compact) else {
            refuse!("found the header {}, expected `descr`, `fortran_order` and `shape`", quote(text.trim()));
        };
        Ok(Self {
            dtype: Dtype::parse(descr)?,
            is_fortran,
            extents,
            length: NPY_MAGIC.len() + 2 + length_bytes + text_length,
        })
    }
}

/// The three entries of a dictionary that has no spaces and only single quotes.
fn parse_dictionary(text: &str) -> Option<(&str, bool, Vec<usize>)> {
    let text = text.strip_prefix('{').filter(|text| text.ends_with('}'))?;
    let between = |open: &str, close: &[char]| Some(text.split_once(open)?.1.split_once(close)?.0);
    let is_fortran = match between("'fortran_order':", &[',', '}'])? {
        "True" => true,
        "False" => false,
        _ => return None,
    };
    // Python 2 wrote `3L`.
    let extents = between("'shape':(", &[')'])?.split_terminator(',').map(|n| n.trim_end_matches('L').parse().ok());
    let extents = extents.collect::<Option<Vec<_>>>().filter(|extents| extents.len() <= MOST_DIMENSIONS)?;
    Some((between("'descr':'", &['\''])?, is_fortran, extents))
}

impl Dtype {
    fn parse(descr: &str) -> Result<Self> {
        let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
        if !["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"].contains(&code) {
            refuse!(
                "found the dtype {}, expected bool, an integer or a float of at most 64 bits; convert it with `astype`",
                quote(descr)
            );
        }
        let is_big_endian = descr.starts_with('>') || (cfg!(target_endian = "big") && !descr.starts_with('<'));
        Ok(Self { kind: code.as_bytes()[0].into(), bytes: usize::from(code.as_bytes()[1] - b'0'), is_big_endian })
    }

    /// Whether the stored bytes are already those of `ty` in memory. A stored bool may be any byte, so it never is.
    pub fn is_native(self, ty: ScalarType) -> bool {
        // The names of the other types start with NumPy's letters.
        self.kind != 'b'
            && ty.name().starts_with(self.kind)
            && self.bytes == ty.bytes()
            && self.is_big_endian == cfg!(target_endian = "big")
    }

    /// The number in one element's bytes.
    #[inline]
    pub fn decode(self, bytes: &[u8]) -> Number {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if self.is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) };
        let spare = 64 - 8 * self.bytes;
        match (self.kind, self.bytes) {
            ('b', _) => Number::Integer((bits != 0).into()),
            ('i', _) => Number::Integer(((bits << spare) as i64 >> spare).into()),
            ('u', _) => Number::Integer(bits.into()),
            (_, 2) => Number::Float(half(bits as u16)),
            (_, 4) => Number::Float(f32::from_bits(bits as u32).into()),
            (_, _) => Number::Float(f64::from_bits(bits)),
        }
    }
}

/// The value of an IEEE 754 half-precision float.
fn half(bits: u16) -> f64 {
    // Its bits are those of an `f32` whose exponent is 112 less, unless the exponent is the greatest.
    let moved = u32::from(bits & 0x8000) << 16 | u32::from(bits & 0x7fff) << 13;
    let is_finite = bits & 0x7c00 != 0x7c00;
    if is_finite {
        f64::from(f32::from_bits(moved)) * (1u128 << 112) as f64
    } else {
        f32::from_bits(moved | 0x7f80_0000).into()
    }
}

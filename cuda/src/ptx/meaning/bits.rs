//! Logic, shifts and bit fields.

use heddle_gpu_sim::ir::Alu;
use heddle_gpu_sim::ir::foreign::{Effort, VectorOp};

use super::super::types::{Modifiers, Ty};
use super::{Meaning, simple};

/// For each mode of `prmt` and each selector, the generic selector that does the same.
const PERMUTATIONS: [(&str, [u64; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

/// The lowest `count` bits.
fn ones(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count.min(64) as u32)
}

pub fn of(name: &str, ty: Ty, modifiers: &mut Modifiers<'_>) -> Option<Meaning> {
    let width = u64::from(ty.bits);
    let easy = simple(ty);
    let word = Ty::U32;
    // The PTX ISA reads one byte of a field's start and length, and the code for 64 bits reads all of them.
    let field_mask = if ty.bits == 64 { u64::MAX } else { 0xff };
    Some(match (name, ty.bits) {
        ("and", _) => Meaning::wrapping(Alu::And, ty, 2),
        ("or", _) => Meaning::wrapping(Alu::Or, ty, 2),
        ("xor", _) => Meaning::wrapping(Alu::Xor, ty, 2),
        ("not", 16) => Meaning::scalar(ty, &[ty], easy, |[a, ..]| !a),
        ("not", _) => Meaning::wrapping(Alu::Not, ty, 1),
        ("cnot", 16..) => Meaning::scalar(ty, &[ty], easy, |[a, ..]| (a == 0).into()),
        ("shl", 16) => Meaning::scalar(ty, &[ty, word], easy, |[a, by, ..]| a << by.min(16)),
        ("shr", 16) => Meaning::scalar(ty, &[ty, word], easy, move |[a, by, ..]| (ty.value(a) >> by.min(16)) as u64),
        ("shl", 32..) => Meaning::vector(VectorOp::ShiftLeft, Alu::Shl, ty, &[ty, word]),
        ("shr", 32..) => Meaning::vector(VectorOp::ShiftRight, Alu::Shr, ty, &[ty, word]),
        ("popc", 32..) => Meaning::alu(Alu::Popc, word, &[ty]),
        ("clz", 32..) => Meaning::alu(Alu::Clz, word, &[ty]),
        ("brev", 32..) => {
            Meaning::scalar(ty, &[ty], Effort::Special(false), move |[a, ..]| a.reverse_bits() >> (64 - width))
        }
        ("bfind", 32..) => {
            let from_top = modifiers.has("shiftamt");
            Meaning::scalar(word, &[ty], Effort::Special(false), move |[a, ..]| {
                let position = (ty.value(a).max(!ty.value(a))).checked_ilog2().map(u64::from);
                position.map_or(u64::MAX, |position| if from_top { width - 1 - position } else { position })
            })
        }
        ("bfe", 32..) => Meaning::scalar(ty, &[ty, word, word], easy, move |[a, start, length, _]| {
            let start = start & field_mask;
            let length = length & field_mask;
            let is_negative = ty.is_signed() && length > 0 && a >> (start + length - 1).min(width - 1) & 1 == 1;
            let kept = ones(length.min(width.saturating_sub(start)));
            a.unbounded_shr(start as u32) & kept | if is_negative { !kept } else { 0 }
        }),
        ("bfi", 32..) => Meaning::scalar(ty, &[ty, ty, word, word], easy, move |[a, b, start, length]| {
            let moved = |bits: u64| bits.unbounded_shl((start & field_mask) as u32);
            let field = moved(ones(length & field_mask));
            b & !field | moved(a) & field
        }),
        ("fns", 32) => Meaning::scalar(ty, &[ty; 3], easy, |[mask, base, offset, _]| {
            let base = base & 31;
            let offset = offset as i32;
            let is_set = |position: &u64| mask >> position & 1 == 1;
            let found = match offset {
                0 => Some(base).filter(is_set),
                1.. => (base..32).filter(is_set).nth(offset as usize - 1),
                _ => (0..=base).rev().filter(is_set).nth(offset.unsigned_abs() as usize - 1),
            };
            found.unwrap_or(u64::MAX)
        }),
        ("lop3", 32) => Meaning::scalar(ty, &[ty; 4], easy, |[a, b, c, table]| {
            let pick = |row: u64, bit: u64, bits: u64| if row & bit == 0 { !bits } else { bits };
            let rows = (0..8).filter(|row| table >> row & 1 == 1);
            rows.fold(0, |all, row| all | pick(row, 4, a) & pick(row, 2, b) & pick(row, 1, c))
        }),
        ("prmt", 32) => {
            let mode = modifiers.choice(&PERMUTATIONS);
            Meaning::scalar(ty, &[ty; 3], easy, move |[a, b, c, _]| {
                let bytes = (b << 32 | a).to_le_bytes();
                let selectors = mode.map_or(c, |table| table[c as usize % 4]);
                let byte = |selector: u64| {
                    if selector & 8 == 0 {
                        bytes[selector as usize % 8]
                    } else {
                        (bytes[selector as usize % 8] as i8 >> 7) as u8
                    }
                };
                u32::from_le_bytes([0, 4, 8, 12].map(|shift| byte(selectors >> shift))).into()
            })
        }
        ("shf" | "szext" | "bmsk", 32) => counted(name, ty, modifiers)?,
        _ => return None,
    })
}

/// Those whose counts either stop at 32 or wrap there.
fn counted(name: &str, ty: Ty, modifiers: &mut Modifiers<'_>) -> Option<Meaning> {
    let clamps = modifiers.choice(&[("clamp", true), ("wrap", false)])?;
    let easy = simple(ty);
    let count = move |operand: u64| if clamps { operand.min(32) } else { operand & 31 };
    Some(match (name, modifiers.one_of(&["l", "r"])) {
        ("shf", Some("l")) => Meaning::scalar(ty, &[ty; 3], easy, move |[a, b, c, _]| (b << 32 | a) << count(c) >> 32),
        ("shf", Some(_)) => Meaning::scalar(ty, &[ty; 3], easy, move |[a, b, c, _]| (b << 32 | a) >> count(c)),
        ("bmsk", None) => {
            Meaning::scalar(ty, &[ty; 2], easy, move |[start, length, ..]| ones(count(length)) << count(start))
        }
        ("szext", None) => Meaning::scalar(ty, &[ty; 2], easy, move |[a, length, ..]| match count(length) {
            0 => 0,
            bits => Ty { bits: bits as u32, ..ty }.value(a) as u64,
        }),
        _ => return None,
    })
}

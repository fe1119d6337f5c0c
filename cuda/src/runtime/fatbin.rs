//! Takes the PTX out of a fat binary.
//!
//! A fat binary is a header and then entries, each of which is a header and an image: machine code or PTX, for one
//! architecture. NVIDIA does not document it. The offsets here are those of what nvcc 12.6 and 13.0 write.

use std::io::Read;

use super::Stop;

pub const MAGIC: u32 = 0xba55_ed50;
/// That of what nvcc registers, which points to a fat binary.
pub const WRAPPER_MAGIC: u32 = 0x4662_43b1;
pub const HEADER_BYTES: u64 = 16;

const PTX: u64 = 1;
const LZ4: u64 = 0x2000;
const ZSTANDARD: u64 = 0x8000;
const MOST_PTX_BYTES: u64 = 1 << 30;

fn damaged(cause: impl ToString) -> Stop {
    Stop::Damaged(cause.to_string())
}

fn part(bytes: &[u8], start: u64, length: u64) -> Result<&[u8], Stop> {
    let part = bytes.get(start as usize..).and_then(|rest| rest.get(..length as usize));
    part.ok_or_else(|| damaged("the fat binary is cut short"))
}

fn number(bytes: &[u8], start: u64, length: u64) -> Result<u64, Stop> {
    Ok(part(bytes, start, length)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

/// The size of a whole fat binary, given its header.
pub fn size(header: &[u8]) -> Result<u64, Stop> {
    if number(header, 0, 4)? != MAGIC.into() {
        return Err(damaged("they are in no fat binary"));
    }
    Ok(number(header, 6, 2)?.saturating_add(number(header, 8, 8)?))
}

/// The PTX for the newest architecture up to `capability`, as in 80, or else for the oldest.
pub fn ptx(fatbin: &[u8], capability: u32) -> Result<String, Stop> {
    let mut rest = &part(fatbin, 0, size(fatbin)?)?[number(fatbin, 6, 2)? as usize..];
    let mut candidates = Vec::new();
    while !rest.is_empty() {
        let length = number(rest, 4, 4)?.max(HEADER_BYTES).saturating_add(number(rest, 8, 8)?);
        let entry = part(rest, 0, length)?;
        if number(entry, 0, 2)? == PTX {
            candidates.push((number(entry, 28, 4)?, entry));
        }
        rest = &rest[entry.len()..];
    }
    let rank =
        |&(architecture, _): &(u64, _)| (architecture > capability.into(), architecture.abs_diff(capability.into()));
    let text = image(candidates.into_iter().min_by_key(rank).ok_or(Stop::NoPtx)?.1)?;
    Ok(String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned())
}

fn image(entry: &[u8]) -> Result<Vec<u8>, Stop> {
    let start = number(entry, 4, 4)?;
    let flags = number(entry, 40, 8)?;
    if flags & (LZ4 | ZSTANDARD) == 0 {
        return Ok(part(entry, start, number(entry, 8, 8)?)?.to_vec());
    }
    let packed = part(entry, start, number(entry, 16, 4)?)?;
    let length = number(entry, 56, 8)?.min(MOST_PTX_BYTES);
    if flags & LZ4 != 0 {
        return lz4_flex::block::decompress(packed, length as usize).map_err(damaged);
    }
    let mut text = Vec::new();
    let decoder = ruzstd::decoding::StreamingDecoder::new(packed).map_err(damaged)?;
    decoder.take(length).read_to_end(&mut text).map_err(damaged)?;
    Ok(text)
}

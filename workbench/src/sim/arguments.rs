//! The values of `--arg` and `--set`: scalars and buffers of C's types.

use std::fmt;
use std::path::PathBuf;

use heddle_cuda::ptx::{Argument, Bytes, Numbers, Texel, Texture};
use rustc_apfloat::ieee::{Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use crate::data::{self, RawArray};
use crate::environment::Environment;
use crate::failure::{Failure, Status};
use crate::values::count;

const TYPES: &str = "the types are bool, i8, u8, i16, u16, i32, u32, i64, u64, f16, f32 and f64";
const FORMS: &str = "expected a scalar such as i32:5 or f32:2.5, or a buffer: @x.npy, zeros:f32:1024 or iota:f32:1024";
const ELEMENTS_SHOWN: usize = 8;

#[derive(Clone, Copy, Debug)]
struct Element {
    /// NumPy's letter: `b`, `i`, `u` or `f`.
    kind: char,
    size: usize,
}

impl Element {
    fn named(name: &str) -> Result<Self, String> {
        Ok(match name.split_at_checked(1) {
            _ if name == "bool" => Self { kind: 'b', size: 1 },
            Some((kind @ ("i" | "u"), bits @ "8") | (kind @ ("i" | "u" | "f"), bits @ ("16" | "32" | "64"))) => {
                Self { kind: kind.chars().next().unwrap_or('u'), size: bits.parse().unwrap_or(8) / 8 }
            }
            _ => return Err(format!("`{name}` is no type; {TYPES}")),
        })
    }

    /// That of a C++ number, or of a vector of them, unless it is a byte.
    fn of_cpp(ty: &str) -> Option<Self> {
        let words = ty.split(' ').filter(|word| !["const", "volatile", "unsigned"].contains(word));
        let name = words.collect::<String>();
        let stem = name.strip_suffix(['1', '2', '3', '4']).unwrap_or(&name);
        let bits = match stem.strip_prefix('u').unwrap_or(stem) {
            "short" => "16",
            "int" => "32",
            "long" | "longlong" => "64",
            "__half" => return Self::named("f16").ok(),
            "float" => return Self::named("f32").ok(),
            "double" => return Self::named("f64").ok(),
            _ => return None,
        };
        let sign = if ty.starts_with('u') { 'u' } else { 'i' };
        Self::named(&format!("{sign}{bits}")).ok()
    }

    fn float_bits(self, value: f64) -> u64 {
        match self.size {
            2 => FloatConvert::<Half>::convert(
                rustc_apfloat::ieee::Double::from_bits(value.to_bits().into()),
                &mut false,
            )
            .value
            .to_bits() as u64,
            4 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    fn parse(self, text: &str) -> Result<u64, String> {
        let Self { kind, size: bytes } = self;
        let digits = text.replace('_', "");
        if kind == 'f' {
            let single = || digits.parse::<f32>().map(f64::from);
            let value =
                if bytes == 4 { single() } else { digits.parse() }.map_err(|_| format!("`{text}` is no number"))?;
            return Ok(self.float_bits(value));
        }
        let (least, most) = match kind {
            'b' => (0, 1),
            'i' => (-1 << (8 * bytes - 1), (1 << (8 * bytes - 1)) - 1),
            _ => (0, (1 << (8 * bytes)) - 1),
        };
        let value = match digits.strip_prefix("0x") {
            Some(hex) => i128::from_str_radix(hex, 16).ok(),
            None if kind == 'b' && digits.parse::<bool>().is_ok() => Some((digits == "true").into()),
            None => digits.parse().ok().or(count(&digits).ok().map(i128::from)),
        };
        let value = value.filter(|value| (least..=most).contains(value));
        value.map(|value| value as u64).ok_or_else(|| format!("`{text}` is no whole number from {least} to {most}"))
    }

    fn shown(self, bytes: &[u8]) -> String {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let spare = 64 - 8 * self.size;
        match (self.kind, self.size) {
            ('f', 2) => {
                let single: Single = Half::from_bits(bits.into()).convert(&mut false).value;
                format!("{:?}", f32::from_bits(single.to_bits() as u32))
            }
            ('f', 4) => format!("{:?}", f32::from_bits(bits as u32)),
            ('f', _) => format!("{:?}", f64::from_bits(bits)),
            ('i', _) => ((bits << spare) as i64 >> spare).to_string(),
            _ => bits.to_string(),
        }
    }
}

/// How to show and save a buffer.
#[derive(Clone, Debug)]
pub struct Layout {
    /// As in `arg2`, or `arg2.1` for a field.
    pub name: String,
    element: Element,
    extents: Vec<usize>,
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind, 8 * self.size)
    }
}

impl Layout {
    /// Refuses it for a parameter of this C++ type, if that points to other numbers. Bytes fit anything, and signs do not count.
    pub fn fit(&self, parameter: &str) -> Result<(), String> {
        let own = self.element;
        let pointee = parameter.rsplit_once('*').and_then(|(pointee, _)| Element::of_cpp(pointee));
        match pointee {
            Some(wanted) if own.size > 1 && (own.size != wanted.size || (own.kind == 'f') != (wanted.kind == 'f')) => {
                Err(format!("the kernel takes `{parameter}`, and this is a buffer of {own}; give it one of {wanted}"))
            }
            _ => Ok(()),
        }
    }

    /// One with a channel, whose first coordinate is the last axis.
    fn texture(&self) -> Result<Texture, String> {
        let numbers = match self.element.kind {
            'i' => Numbers::Signed,
            'f' => Numbers::Float,
            _ => Numbers::Unsigned,
        };
        let texel = Texel::new(numbers, 8 * self.element.size as u32, 1);
        let texel = texel.ok_or_else(|| format!("a texture cannot hold {}", self.element))?;
        if self.extents.len() > 3 || self.extents.contains(&0) {
            return Err("a texture has up to three axes, and none is empty".to_owned());
        }
        let mut extents = self.extents.iter().rev();
        Ok(Texture::new(texel, [(); 3].map(|()| extents.next().map_or(1, |&extent| extent as u32))))
    }

    pub fn preview(&self, bytes: &[u8]) -> String {
        let mut cells = bytes.chunks(self.element.size);
        let mut shown: Vec<_> = cells.by_ref().take(ELEMENTS_SHOWN).map(|cell| self.element.shown(cell)).collect();
        if cells.len() > 0 {
            shown.push(format!("… {} more", cells.len()));
        }
        format!("{}: [{}]", self.name, shown.join(", "))
    }
}

/// A buffer that a kernel was given. It displays as its name and its first elements.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub(super) layout: Layout,
    pub(super) contents: Bytes,
}

impl Buffer {
    /// As in `arg2`, or `arg2.1` for a field of a structure. Both numbers count from 0.
    pub fn name(&self) -> &str {
        &self.layout.name
    }

    /// A copy of its elements, with their type and their shape.
    pub fn array(&self) -> RawArray {
        let Element { kind, size } = self.layout.element;
        RawArray { kind, size, extents: self.layout.extents.clone(), bytes: self.contents.to_vec() }
    }
}

impl fmt::Display for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.layout.preview(&self.contents))
    }
}

/// Reads values, within one budget of memory.
pub struct Reader<'e> {
    pub environment: &'e Environment,
    pub room: u64,
    /// Of each buffer so far.
    pub layouts: Vec<Layout>,
    /// Those that it has read.
    pub files: Vec<PathBuf>,
}

impl Reader<'_> {
    pub fn argument(&mut self, position: usize, text: &str) -> Result<Argument, Failure> {
        let name = format!("arg{position}");
        let option = format!("--arg {text}");
        // A file's own name may hold a comma.
        if !text.contains(',') || text.strip_prefix('@').is_some_and(|name| self.environment.locate(name).exists()) {
            return self.value(name, text, &option);
        }
        let fields =
            text.split(',').enumerate().map(|(number, extent)| self.value(format!("{name}.{number}"), extent, &option));
        Ok(Argument::Fields(fields.collect::<Result<_, _>>()?))
    }

    /// Values that commas join lie side by side, each aligned to its size.
    pub fn setting(&mut self, name: &str, text: &str) -> Result<Bytes, Failure> {
        let mut all = Vec::new();
        let known = self.layouts.len();
        for field in text.split(',') {
            match self.value(String::new(), field, &format!("--set {name}={text}"))? {
                Argument::Integer { bits, bytes } | Argument::Float { bits, bytes } => {
                    all.resize(all.len().next_multiple_of(bytes), 0);
                    all.extend(&bits.to_le_bytes()[..bytes]);
                }
                Argument::Buffer(bytes) => all.extend(&bytes[..]),
                _ => {
                    return Err(Failure::bad_input(
                        "argument",
                        format!("--set {name}={text}: a texture can only be an argument"),
                    ));
                }
            }
        }
        self.layouts.truncate(known);
        Ok(all[..].into())
    }

    fn value(&mut self, name: String, text: &str, option: &str) -> Result<Argument, Failure> {
        let bad = |cause: String| Failure::bad_input("argument", format!("{option}: {cause}"));
        if let Some(buffer) = text.trim().strip_prefix("texture:") {
            let value = self.value(name, buffer.trim_start_matches("texture:"), option)?;
            let (Argument::Buffer(texels), Some(layout)) = (value, self.layouts.last()) else {
                return Err(bad("a texture is made of a buffer, as in texture:iota:f32:32x32".to_owned()));
            };
            return Ok(Argument::Texture(texels, layout.texture().map_err(bad)?));
        }
        if let Some(file) = text.trim().strip_prefix('@') {
            let (words, path) = self.environment.split_name(file);
            let array = data::read_raw(
                &self.environment.locate_after(words, path),
                usize::try_from(self.room).unwrap_or(usize::MAX),
            );
            let array = array.map_err(|error| Failure::of_data("data", error))?;
            self.files.push(self.environment.locate(path));
            self.room -= array.bytes.len() as u64;
            self.layouts.push(Layout {
                name,
                element: Element { kind: array.kind, size: array.size },
                extents: array.extents,
            });
            return Ok(Argument::Buffer(array.bytes[..].into()));
        }
        match text.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            [fill @ ("zeros" | "iota"), ty, shape] => {
                let element = Element::named(ty).map_err(bad)?;
                let extents = shape.split('x').map(|extent| if extent == "0" { Ok(0) } else { count(extent) });
                let extents = extents
                    .collect::<Result<Vec<_>, _>>()
                    .map_err(|_| bad(format!("`{shape}` is no size, such as 1024 or 32x32")))?;
                let size = extents.iter().fold(element.size as u64, |all, &extent| all.saturating_mul(extent));
                self.room = self.room.checked_sub(size).ok_or_else(|| {
                    Failure::new(
                        Status::Limit,
                        "memory",
                        format!("{option}: the buffers outgrow the memory allowed; raise `--max-memory`"),
                    )
                })?;
                let size = u32::try_from(size).map_err(|_| bad("a buffer must be under 4 GiB".to_owned()))?;
                let mut bytes = Bytes::zeroed(size as usize);
                for (number, cell) in (0u64..).zip(bytes.chunks_mut(element.size)).filter(|_| fill == "iota") {
                    let bits = if element.kind == 'f' { element.float_bits(number as f64) } else { number };
                    cell.copy_from_slice(
                        &(if element.kind == 'b' { bits & 1 } else { bits }).to_le_bytes()[..element.size],
                    );
                }
                self.layouts.push(Layout {
                    name,
                    element,
                    extents: extents.into_iter().map(|extent| extent as usize).collect(),
                });
                Ok(Argument::Buffer(bytes))
            }
            [ty, value] if ty != "zeros" && ty != "iota" => {
                let element = Element::named(ty).map_err(bad)?;
                let bits = element.parse(value).map_err(bad)?;
                let bytes = element.size;
                Ok(if element.kind == 'f' {
                    Argument::Float { bits, bytes }
                } else {
                    Argument::Integer { bits, bytes }
                })
            }
            _ => Err(bad(FORMS.to_owned())),
        }
    }
}

//! Arrays, and texture and surface objects, for the runtime and the driver.
//!
//! An array is an allocation of the device, whose rows have no gaps. An object is the address of its description.

use std::collections::{HashMap, HashSet};

use super::copies::{ANY_DIRECTION, Extent, Mode, Side};
use super::memory::Kind;
use super::{Code, Done, Runtime, Stop};
use crate::ptx::{Edge, Numbers, Texel, Texture};

const NUMBERS: [Numbers; 3] = [Numbers::Signed, Numbers::Unsigned, Numbers::Float];
const EDGES: [Edge; 4] = [Edge::Wrap, Edge::Clamp, Edge::Mirror, Edge::Border];

/// The flags of an array.
const IS_FOR_SURFACES: u32 = 2;
const IS_CUBE: u32 = 4;

/// The kinds of resource.
const ARRAY: u32 = 0;
const LINEAR: u32 = 2;
const PITCHED: u32 = 3;

#[derive(Clone, Copy)]
struct Array {
    address: u64,
    texel: Texel,
    /// As they were asked for, with 0 for an axis that it lacks.
    extents: Extent,
    flags: u32,
}

impl Array {
    /// From a byte of a row of a slice on.
    fn side(&self, start: Extent) -> Side {
        Side { address: self.address, pitch: self.size()[0], height: self.size()[1] }.moved(start)
    }

    /// The bytes of a row, its rows and its slices.
    fn size(&self) -> Extent {
        let [width, height, depth] = self.extents;
        [width.saturating_mul(self.texel.bytes().into()), height.max(1), depth.max(1)]
    }

    /// Where a box lies in it.
    fn part(&self, start: Extent, extent: Extent) -> Done<Side> {
        let size = self.size();
        if (0..3).any(|axis| start[axis].saturating_add(extent[axis]) > size[axis]) {
            let cause = format!("{extent:?} bytes, rows and slices from {start:?} on are outside an array of {size:?}");
            return Err(Code::InvalidValue.because(cause));
        }
        Ok(self.side(start))
    }
}

#[derive(Default)]
pub struct Textures {
    /// By handle.
    arrays: HashMap<u64, Array>,
    objects: HashSet<u64>,
}

fn unsupported<T>(what: &str) -> Done<T> {
    Err(Stop::Unsupported(what.to_owned()).into())
}

/// Of a `cudaChannelFormatDesc`.
fn texel_of([bits @ .., kind]: [u32; 5]) -> Done<Texel> {
    const NONE: u32 = 3;
    if kind > NONE {
        return unsupported("a texture whose format is compressed, planar or normalised in itself");
    }
    let channels = bits.iter().filter(|&&bits| bits > 0).count() as u32;
    let texel = NUMBERS.get(kind as usize).and_then(|&numbers| Texel::new(numbers, bits[0], channels));
    texel.filter(|texel| texel.channel_bits() == bits).ok_or_else(bad_format)
}

/// Of a `CUarray_format` and a number of channels.
fn texel_of_driver(format: u32, channels: u32) -> Done<Texel> {
    let (numbers, bits) = match format {
        1..=3 => (Numbers::Unsigned, 4 << format),
        8..=10 => (Numbers::Signed, 1 << (format - 5)),
        16 | 32 => (Numbers::Float, format),
        _ => return unsupported("a texture whose format is compressed, planar or normalised in itself"),
    };
    Texel::new(numbers, bits, channels).ok_or_else(bad_format)
}

fn bad_format() -> super::Failed {
    Code::InvalidChannelDescriptor.because("a texel has 1, 2 or 4 channels of one size, which is 8, 16 or 32 bits")
}

fn format_of(texel: Texel) -> [u32; 5] {
    let [x, y, z, w] = texel.channel_bits();
    [x, y, z, w, texel.numbers() as u32]
}

/// The texture that a `cudaTextureDesc` makes of some texels, or the driver's `CUDA_TEXTURE_DESC`.
fn sampled(mut texture: Texture, words: [u32; 14], is_of_driver: bool) -> Done<Texture> {
    let [x, y, z, filter, reading, ..] = words;
    let can_be_fractions = texture.texel.unit().is_some();
    let (reads_fractions, is_normalised, is_srgb, border) = if is_of_driver {
        (reading & 1 == 0 && can_be_fractions, reading & 2 != 0, reading & 16 != 0, 10)
    } else {
        (reading != 0, words[10] != 0, words[5] != 0, 6)
    };
    let is_float = texture.texel.numbers() == Numbers::Float;
    if is_srgb {
        return unsupported("a texture in sRGB");
    } else if x.max(y).max(z) as usize >= EDGES.len() || filter > 1 {
        return Err(Code::InvalidValue.because("a mode of addressing or of filtering is out of range"));
    } else if reads_fractions && !can_be_fractions && !is_float {
        return Err(Code::InvalidNormSetting.because("integers of 32 bits cannot be read as normalised floats"));
    } else if filter == 1 && !reads_fractions && !is_float {
        return Err(Code::InvalidFilterSetting.because("only a texture that gives floats can be filtered"));
    }
    texture.edges = [x, y, z].map(|mode| EDGES[mode as usize]);
    texture.border.copy_from_slice(&words[border..][..4]);
    texture.is_normalised = is_normalised;
    texture.is_filtered = filter == 1;
    texture.reads_fractions = reads_fractions;
    Ok(texture)
}

impl Runtime<'_> {
    pub(super) fn of_textures(&mut self, name: &str) -> Done<bool> {
        let [a, b, c, d, e, _, width, height, depth, ..] = self.call.words;
        match name {
            "cudaMallocArray" => {
                let texel = texel_of(self.link.get(b)?)?;
                self.create_array(a, texel, [c, d, 0], e as u32)?;
            }
            "cudaMalloc3DArray" => {
                let texel = texel_of(self.link.get(b)?)?;
                self.create_array(a, texel, [width, height, depth], c as u32)?;
            }
            "cuArrayCreate" => {
                let [format, channels] = self.link.get(b + 16)?;
                let [width, height] = self.link.get(b)?;
                self.create_array(a, texel_of_driver(format, channels)?, [width, height, 0], 0)?;
            }
            "cuArray3DCreate" => {
                let [format, channels, flags] = self.link.get(b + 24)?;
                let extents = self.link.get(b)?;
                self.create_array(a, texel_of_driver(format, channels)?, extents, flags)?;
            }
            "cudaFreeArray" if a == 0 => {}
            "cudaFreeArray" | "cuArrayDestroy" => {
                self.free(self.array(a)?.address, &[Kind::Device], true)?;
                self.textures.arrays.remove(&a);
            }
            "cudaGetChannelDesc" => self.link.set(a, format_of(self.array(b)?.texel))?,
            "cudaArrayGetInfo" => {
                let array = self.array(d)?;
                self.link.offer(a, format_of(array.texel))?;
                self.link.offer(b, array.extents)?;
                self.link.offer(c, array.flags)?;
            }
            "cudaCreateTextureObject" | "cuTexObjectCreate" if d != 0 => return unsupported("a view of a texture"),
            "cudaCreateTextureObject" | "cuTexObjectCreate" => {
                let (address, texels) = self.resource(b)?;
                let texture = sampled(texels, self.link.get(c)?, self.call.is_of_driver())?;
                self.create_object(a, address, texture)?;
            }
            "cudaCreateSurfaceObject" | "cuSurfObjectCreate" => {
                let [kind, handle]: [u64; 2] = self.link.get(b)?;
                if kind as u32 != ARRAY || self.array(handle)?.flags & IS_FOR_SURFACES == 0 && !self.call.is_of_driver()
                {
                    return Err(Code::InvalidValue.because("a surface needs an array with `cudaArraySurfaceLoadStore`"));
                }
                let (address, texels) = self.resource(b)?;
                self.create_object(a, address, texels)?;
            }
            "cudaDestroyTextureObject" | "cudaDestroySurfaceObject" | "cuTexObjectDestroy" | "cuSurfObjectDestroy" => {
                if self.textures.objects.remove(&a) {
                    _ = self.memory.free(a);
                } else if a != 0 {
                    return Err(Code::InvalidValue.because("there is no such object"));
                }
            }
            _ => return self.of_array_copies(name),
        }
        Ok(true)
    }

    fn of_array_copies(&mut self, name: &str) -> Done<bool> {
        let [a, b, c, d, e, f, g, h, i, ..] = self.call.words;
        let (stem, is_async) = name.strip_suffix("Async").map_or((name, false), |stem| (stem, true));
        let mode = |stream| if is_async { Mode::Async(stream) } else { Mode::Blocking };
        let at = |handle, byte, row| self.array(handle).map(|array| array.side([byte, row, 0]).address);
        let part = |handle, byte, row, extent| self.array(handle)?.part([byte, row, 0], extent);
        match stem {
            "cudaMemcpyToArray" => self.copy_bytes(at(a, b, c)?, d, e, f, mode(g))?,
            "cudaMemcpyFromArray" => self.copy_bytes(a, at(b, c, d)?, e, f, mode(g))?,
            "cudaMemcpyArrayToArray" => self.copy_bytes(at(a, b, c)?, at(d, e, f)?, g, h, Mode::Blocking)?,
            "cudaMemcpy2DToArray" => {
                self.copy(part(a, b, c, [f, g, 1])?, Side::pitched(d, e), [f, g, 1], h, mode(i))?
            }
            "cudaMemcpy2DFromArray" => {
                self.copy(Side::pitched(a, b), part(c, d, e, [f, g, 1])?, [f, g, 1], h, mode(i))?
            }
            "cudaMemcpy2DArrayToArray" => {
                let extent = [g, h, 1];
                self.copy(part(a, b, c, extent)?, part(d, e, f, extent)?, extent, i, Mode::Blocking)?;
            }
            "cudaMemcpy3D" => self.copy_in_three_dimensions(a, mode(b))?,
            "cuMemcpyHtoA" | "cuMemcpyDtoA" => self.copy_bytes(at(a, b, 0)?, c, d, ANY_DIRECTION, mode(e))?,
            "cuMemcpyAtoH" | "cuMemcpyAtoD" => self.copy_bytes(a, at(b, c, 0)?, d, ANY_DIRECTION, mode(e))?,
            "cuMemcpy2D" | "cuMemcpy2DUnaligned" => {
                let sides: [[u64; 7]; 2] = self.link.get(a)?;
                let [bytes, rows] = self.link.get(a + 112)?;
                let deepened = |[x, y, kind, host, device, array, pitch]: [u64; 7]| {
                    [x, y, 0, 0, kind, host, device, array, 0, pitch, 0]
                };
                self.copy_for_driver(sides.map(deepened), [bytes, rows, 1], mode(b))?;
            }
            "cuMemcpy3D" => {
                let sides = self.link.get(a)?;
                let extent = self.link.get(a + 176)?;
                self.copy_for_driver(sides, extent, mode(b))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// By a `cudaMemcpy3DParms`: for the source and then the target, an array, a position and a pitched pointer. Widths
    /// count the texels of an array, if there is one.
    fn copy_in_three_dimensions(&mut self, parameters: u64, mode: Mode) -> Done {
        let [from, to]: [[u64; 8]; 2] = self.link.get(parameters)?;
        let [width, height, depth, direction] = self.link.get::<[u64; 4]>(parameters + 128)?;
        let texel_bytes = match from[0].max(to[0]) {
            0 => 1,
            handle => self.array(handle)?.texel.bytes().into(),
        };
        let extent = [width.saturating_mul(texel_bytes), height, depth];
        let side = |[array, x, y, z, address, pitch, _, height]: [u64; 8]| match array {
            0 => Ok(Side { address, pitch, height }.moved([x, y, z])),
            _ => self.array(array)?.part([x.saturating_mul(texel_bytes), y, z], extent),
        };
        self.copy(side(to)?, side(from)?, extent, direction, mode)
    }

    /// The sides are as in a `CUDA_MEMCPY3D`, with the source first.
    fn copy_for_driver(&mut self, [from, to]: [[u64; 11]; 2], extent: Extent, mode: Mode) -> Done {
        let side = |[x, y, z, _, kind, host, device, array, _, pitch, height]: [u64; 11]| {
            let pitch = if pitch == 0 && extent[1] == 1 { extent[0] } else { pitch };
            match kind as u32 {
                1 => Ok(Side { address: host, pitch, height }.moved([x, y, z])),
                2 | 4 => Ok(Side { address: device, pitch, height }.moved([x, y, z])),
                3 => self.array(array)?.part([x, y, z], extent),
                kind => Err(Code::InvalidValue.because(format!("{kind} is no type of memory"))),
            }
        };
        self.copy(side(to)?, side(from)?, extent, ANY_DIRECTION, mode)
    }

    fn array(&self, handle: u64) -> Done<Array> {
        let found = self.textures.arrays.get(&handle).filter(|array| self.allocations.at(array.address).is_some());
        found.copied().ok_or_else(|| Code::InvalidResourceHandle.because("there is no such array"))
    }

    fn create_array(&mut self, result: u64, texel: Texel, extents: Extent, flags: u32) -> Done {
        let [width, height, depth] = extents;
        if width == 0 {
            return Err(Code::InvalidValue.because("an array cannot have a width of 0"));
        } else if flags & IS_CUBE != 0 && (width != height || depth == 0 || depth % 6 != 0) {
            return Err(Code::InvalidValue.because("a cubemap has square faces, and six of them in each layer"));
        }
        let mut array = Array { address: 0, texel, extents, flags };
        array.address = self.allocate(Kind::Device, array.size().into_iter().fold(1, u64::saturating_mul), 0)?;
        let handle = self.new_handle();
        self.textures.arrays.insert(handle, array);
        self.link.set(result, handle)
    }

    /// The address and the layout of the texels that a `cudaResourceDesc` names, or the driver's `CUDA_RESOURCE_DESC`.
    fn resource(&mut self, description: u64) -> Done<(u64, Texture)> {
        let [kind, address]: [u64; 2] = self.link.get(description)?;
        let kind = kind as u32;
        if kind == ARRAY {
            let array = self.array(address)?;
            return Ok((array.address, Texture::new(array.texel, array.extents.map(|extent| extent.max(1) as u32))));
        } else if kind != LINEAR && kind != PITCHED {
            return Err(Code::InvalidValue.because("the resource is no array and no linear or pitched memory"));
        }
        let (texel, sizes) = if self.call.is_of_driver() {
            let [format, channels] = self.link.get(description + 16)?;
            (texel_of_driver(format, channels)?, description + 24)
        } else {
            (texel_of(self.link.get(description + 16)?)?, description + 40)
        };
        let texel_bytes = u64::from(texel.bytes());
        let [width, height, pitch] = match self.link.get::<[u64; 3]>(sizes)? {
            [bytes, ..] if kind == LINEAR => [bytes / texel_bytes, 1, bytes],
            sizes => sizes,
        };
        let row_bytes = width.saturating_mul(texel_bytes);
        let is_misaligned = address % texel_bytes != 0 || height > 1 && pitch % texel_bytes != 0;
        if self.allocations.at(address).is_none() || is_misaligned {
            return Err(Code::InvalidValue.because("the texels are in no allocation, or are not aligned"));
        } else if pitch < row_bytes || [width, height, pitch].iter().any(|size| !(1..=i32::MAX as u64).contains(size)) {
            return Err(Code::InvalidValue
                .because(format!("there cannot be {height} rows of {width} texels, {pitch} bytes apart")));
        }
        let mut texture = Texture::new(texel, [width as u32, height as u32, 1]);
        texture.pitch = pitch as u32;
        Ok((self.expose(address)?, texture))
    }

    fn create_object(&mut self, result: u64, texels: u64, texture: Texture) -> Done {
        let object = self.memory.allocate("a texture object", texture.description(texels));
        let object = object.map_err(|error| Code::MemoryAllocation.because(error))?;
        self.textures.objects.insert(object);
        self.link.set(result, object)
    }
}

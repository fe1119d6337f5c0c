//! Texture and surface objects. Each is the address of its description in global memory, which `tex` and the like read.

use heddle_gpu_sim::Bytes;

/// What a channel's bits are, as CUDA numbers that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Numbers {
    Signed,
    Unsigned,
    Float,
}

/// The format of a texture's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Texel {
    numbers: Numbers,
    channel_bits: u32,
    channels: u32,
}

impl Texel {
    /// `None` unless it has 1, 2 or 4 channels, of 8, 16 or 32 bits, and at least 16 for floats.
    pub fn new(numbers: Numbers, channel_bits: u32, channels: u32) -> Option<Self> {
        let has_size = matches!(channel_bits, 16 | 32) || channel_bits == 8 && numbers != Numbers::Float;
        (has_size && matches!(channels, 1 | 2 | 4)).then_some(Self { numbers, channel_bits, channels })
    }

    /// Its size.
    pub fn bytes(self) -> u32 {
        self.channel_bits / 8 * self.channels
    }

    /// What its channels are.
    pub fn numbers(self) -> Numbers {
        self.numbers
    }

    /// The size of each of four channels, which is 0 for one that it lacks.
    pub fn channel_bits(self) -> [u32; 4] {
        [0, 1, 2, 3].map(|channel| if channel < self.channels { self.channel_bits } else { 0 })
    }

    /// The integer that is 1 as a fraction, if its channels can be read as fractions.
    pub fn unit(self) -> Option<u32> {
        let value_bits = self.channel_bits - u32::from(self.numbers == Numbers::Signed);
        (self.numbers != Numbers::Float && self.channel_bits < 32).then(|| (1 << value_bits) - 1)
    }
}

/// What lies beyond a texture's ends, as CUDA numbers that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Edge {
    Wrap,
    Clamp,
    Mirror,
    Border,
}

/// The texels of a texture or a surface, and how they are sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Texture {
    /// Their format.
    pub texel: Texel,
    /// Those of a row, the rows of a slice, and the slices. A layer is a slice, and so is a face of a cube.
    pub extents: [u32; 3],
    /// The bytes from one row to the next.
    pub pitch: u32,
    /// By axis. Only normalised coordinates wrap or mirror, and others are clamped instead.
    pub edges: [Edge; 3],
    /// The bits of each channel beyond a [`Edge::Border`].
    pub border: [u32; 4],
    /// Whether coordinates run from 0 to 1.
    pub is_normalised: bool,
    /// Whether neighbouring texels are interpolated.
    pub is_filtered: bool,
    /// Whether integers of 8 or 16 bits are read as fractions of the [largest](Texel::unit).
    pub reads_fractions: bool,
}

/// Where each field is among the words of a description.
pub mod word {
    pub const ADDRESS: usize = 0;
    pub const EXTENTS: usize = 2;
    pub const PITCH: usize = 5;
    pub const TEXEL_BYTES: usize = 6;
    pub const CHANNEL_BITS: usize = 7;
    pub const NUMBERS: usize = 8;
    /// A float, which is 0 unless it reads fractions.
    pub const UNIT: usize = 9;
    pub const IS_NORMALISED: usize = 10;
    pub const IS_FILTERED: usize = 11;
    pub const EDGES: usize = 12;
    pub const BORDER: usize = 15;
    pub const COUNT: usize = 19;
}

impl Texture {
    /// One with no gaps between its rows, which gives the nearest texel as it is.
    pub fn new(texel: Texel, extents: [u32; 3]) -> Self {
        Self {
            texel,
            extents,
            pitch: extents[0].saturating_mul(texel.bytes()),
            edges: [Edge::Clamp; 3],
            border: [0; 4],
            is_normalised: false,
            is_filtered: false,
            reads_fractions: false,
        }
    }

    /// What an object for the texels at this address points to.
    pub fn description(&self, address: u64) -> Bytes {
        let unit = self.texel.unit().filter(|_| self.reads_fractions).unwrap_or(0);
        let edges = self.edges.map(|edge| if self.is_normalised || edge == Edge::Border { edge } else { Edge::Clamp });
        let mut words = [0u32; word::COUNT];
        let mut put = |first: usize, values: &[u32]| words[first..][..values.len()].copy_from_slice(values);
        put(word::ADDRESS, &[address as u32, (address >> 32) as u32]);
        put(word::EXTENTS, &self.extents);
        put(word::PITCH, &[self.pitch]);
        put(word::TEXEL_BYTES, &[self.texel.bytes()]);
        put(word::CHANNEL_BITS, &[self.texel.channel_bits]);
        put(word::NUMBERS, &[self.texel.numbers as u32]);
        put(word::UNIT, &[(unit as f32).to_bits()]);
        put(word::IS_NORMALISED, &[self.is_normalised.into()]);
        put(word::IS_FILTERED, &[self.is_filtered.into()]);
        put(word::EDGES, &edges.map(|edge| edge as u32));
        put(word::BORDER, &self.border);
        bytemuck::cast_slice::<u32, u8>(&words).into()
    }
}

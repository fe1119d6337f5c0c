//! `tex`, `tld4`, `suld` and `sust`, as ordinary requests to global memory. So they go through L1, which is the texture
//! cache too, and the sanitizer sees them.
//!
//! A texture's format and modes are known only at run time. So each instruction reads its object's description, for free,
//! and branches on that. A sample is a weighted sum over the *corners* of a cell of texels, by the formulas of the CUDA
//! programming guide. Only its requests are counted. A corner that has no weight is not read, so an unfiltered sample is one.
//!
//! A term is computed where it is first used. One that is used both inside a branch and after it must be `kept` before.

use heddle_gpu_sim::Bytes;
use heddle_gpu_sim::formula::{Finish, Format, Formula, Round};
use heddle_gpu_sim::ir::{Access, Alu, Op, Operand, Register, Space, Type};

use super::super::layout::Exit;
use super::super::syntax::{self, Instruction, VECTORS};
use super::super::term::Term;
use super::super::texture::{Edge, Numbers, word};
use super::super::types::{Modifiers, Ty};
use super::memory::Pointer;
use super::{Lowerer, Lowering};

/// A weight is a multiple of one over this.
const WEIGHT_STEPS: f32 = 256.0;
/// No index is further from 0, so none overflows.
const FURTHEST: f32 = (1 << 30) as f32;
const FACES: u64 = 6;

/// What an instruction's coordinates are.
#[derive(Clone, Copy)]
struct Geometry {
    /// How many follow any layer.
    rank: usize,
    is_layered: bool,
    is_cube: bool,
}

const GEOMETRIES: [(&str, Geometry); 7] = {
    const fn of(rank: usize, is_layered: bool, is_cube: bool) -> Geometry {
        Geometry { rank, is_layered, is_cube }
    }
    [
        ("1d", of(1, false, false)),
        ("2d", of(2, false, false)),
        ("3d", of(3, false, false)),
        ("a1d", of(1, true, false)),
        ("a2d", of(2, true, false)),
        ("cube", of(3, false, true)),
        ("acube", of(3, true, true)),
    ]
};

/// The words of an object's description.
type Description = [Term; word::COUNT];

/// Where a sample falls.
struct Sample {
    /// By axis, the index of its first corner, and the weight of the next.
    axes: Vec<(Term, Term)>,
    /// Unless that is an axis.
    slice: Term,
    /// Whether its edges are those of the description.
    has_edges: bool,
}

fn integer(value: u32) -> Term {
    Term::constant(Ty::U32, value.into())
}

fn float(value: f32) -> Term {
    integer(value.to_bits())
}

fn floats<const N: usize>(op: Alu, operands: [Term; N]) -> Term {
    Term::alu(op, Type::F32, Type::F32, operands)
}

fn float_of(value: Term) -> Term {
    Term::alu(Alu::Cvt, Type::S32, Type::F32, [value])
}

fn is(value: &Term, bits: u32) -> Term {
    value.clone().compared(Alu::Eq, bits.into())
}

/// An index as a signed number, kept from 0 to one less than the extent.
fn clamped(index: Term, extent: Term) -> Term {
    index.with(Alu::Min, Ty::S32, extent - 1).with(Alu::Max, Ty::S32, integer(0))
}

/// The address of a byte of a row of a slice.
fn address(description: &Description, [byte, row, slice]: [Term; 3]) -> Term {
    let wide = |position: usize| description[position].clone().resized(Ty::U64);
    let row = slice * description[word::EXTENTS + 1].clone() + row;
    let offset = row * description[word::PITCH].clone() + byte;
    (wide(word::ADDRESS + 1) << 32 | wide(word::ADDRESS)) + offset.resized(Ty::U64)
}

/// The face that a direction points to, and the normalised coordinates there.
fn on_cube(direction: &[Term]) -> (Term, Vec<Term>) {
    let [x, y, z] = [0, 1, 2].map(|axis| direction[axis].clone());
    let [far_x, far_y, far_z] = [&x, &y, &z].map(|value| floats(Alu::Abs, [value.clone()]));
    let is_z = far_z.clone().is(Alu::Ge, Ty::F32, floats(Alu::Max, [far_x.clone(), far_y.clone()]));
    let is_y = far_y.is(Alu::Ge, Ty::F32, far_x);
    let by_axis = |[for_x, for_y, for_z]: [Term; 3]| is_z.clone().select(for_z, is_y.clone().select(for_y, for_x));
    let major = by_axis([x.clone(), y.clone(), z.clone()]);
    let is_back = major.clone().is(Alu::Lt, Ty::F32, float(0.0));
    let minus = |value: &Term| floats(Alu::Neg, [value.clone()]);
    let turned = |value: &Term| is_back.clone().select(minus(value), value.clone());
    let across = by_axis([turned(&minus(&z)), x.clone(), turned(&x)]);
    let down = by_axis([minus(&y), turned(&z), minus(&y)]);
    let normalised = |value| floats(Alu::Fma, [floats(Alu::Div, [value, turned(&major)]), float(0.5), float(0.5)]);
    let face = by_axis([0, 2, 4].map(integer)) + is_back.clone().select(integer(1), integer(0));
    (face, vec![normalised(across), normalised(down)])
}

impl<'m> Lowerer<'m> {
    fn kept(&mut self, term: Term) -> Term {
        let value = self.part(term);
        self.term(value)
    }

    fn held(&self, register: Register) -> Term {
        self.term(Operand::Register(register))
    }

    fn word_from(&mut self, term: Term) -> Register {
        let register = self.kernel.register(Type::U32);
        self.assign(register, &term, None);
        register
    }

    fn when(&mut self, condition: Term, body: impl FnOnce(&mut Self) -> Lowering) -> Lowering {
        let condition = self.part(condition);
        self.only_if(condition, body)
    }

    /// Reads an operand such as `[object, {x, y}]`. It gives the description, the layer and the coordinates.
    fn locate(
        &mut self,
        operand: &syntax::Operand,
        geometry: Geometry,
        ty: Ty,
    ) -> Lowering<(Description, Term, Vec<Term>)> {
        let syntax::Operand::Located(parts) = operand else {
            return Err(self.invalid("expected an object and its coordinates in square brackets"));
        };
        let [object, coordinates] = &parts[..] else {
            return Err(self.unsupported("a sampler apart from its texture"));
        };
        if self.symbol_of(object).is_some() && self.register_type(object).is_none() {
            return Err(self.unsupported("a texture or surface reference, as CUDA had before version 12,"));
        }
        let first = usize::from(geometry.is_layered);
        let given = self.exact_elements(coordinates, (first + geometry.rank).next_power_of_two() as u32)?;
        let layer = if geometry.is_layered { self.source(&given[0], Ty::U32)? } else { self.part(integer(0)) };
        let coordinates = given[first..][..geometry.rank].iter().map(|coordinate| self.source(coordinate, ty));
        let coordinates = coordinates.collect::<Lowering<Vec<_>>>()?;
        let pointer = self.source(object, Ty::U64)?;
        let words = [(); word::COUNT].map(|()| self.kernel.register(Type::U32));
        self.emit(Op::Peek { to: words.to_vec(), pointer }, None);
        let coordinates = coordinates.into_iter().map(|coordinate| self.term(coordinate)).collect();
        Ok((words.map(|word| self.held(word)), self.term(layer), coordinates))
    }

    /// `tex` or `tld4`. No texture has mipmaps, so the level of detail changes nothing.
    pub(super) fn texture(
        &mut self,
        name: &str,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'_>,
    ) -> Lowering {
        let gathered = modifiers.choice(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)]);
        let details = modifiers.choice(&[("base", 0), ("level", 1), ("grad", 2)]).unwrap_or(0);
        let form = (modifiers.choice(&GEOMETRIES), modifiers.has("v4"), modifiers.ty(), modifiers.ty());
        let (Some(geometry), true, Some(result @ Ty { bits: 32, .. }), Some(ty @ (Ty::F32 | Ty::S32))) = form else {
            return Err(self.unknown(instruction));
        };
        let can_gather = geometry.is_cube || geometry.rank == 2;
        let is_known = (name == "tld4") == gathered.is_some() && (can_gather || gathered.is_none());
        if !is_known || ty == Ty::S32 && (geometry.is_cube || gathered.is_some()) {
            return Err(self.unknown(instruction));
        }
        self.understood(instruction, modifiers)?;
        let (to, place) = match &instruction.operands[..] {
            [syntax::Operand::Pair(_), ..] => return Err(self.unsupported("a sparse texture")),
            [to, place, rest @ ..] if rest.len() == details => (to, place),
            all if all.len() > 2 + details => return Err(self.unsupported("a texture's offset or comparison of depth")),
            _ => return Err(self.miscounted(instruction, 2 + details)),
        };
        let (description, layer, coordinates) = self.locate(place, geometry, ty)?;
        let channels = if ty == Ty::S32 {
            self.fetch(&description, layer, coordinates)?
        } else {
            let is_filtered = gathered.map_or(description[word::IS_FILTERED].clone(), |_| integer(1));
            let sample = self.sample(&description, geometry, (layer, coordinates), is_filtered);
            match gathered {
                Some(channel) => self.gather(&description, &sample, channel)?,
                None => self.filter(&description, &sample)?,
            }
        };
        for (target, channel) in self.exact_elements(to, 4)?.iter().zip(channels) {
            let target = self.target(target, result)?;
            self.copy(target, Operand::Register(channel));
        }
        Ok(())
    }

    /// The texel at some indices, or zeros if there is none.
    fn fetch(&mut self, description: &Description, layer: Term, indices: Vec<Term>) -> Lowering<[Register; 4]> {
        let mut place = [integer(0), integer(0), layer];
        place[..indices.len()].clone_from_slice(&indices);
        let [x, y, z] =
            [0, 1, 2].map(|axis| place[axis].clone().is(Alu::Lt, Ty::U32, description[word::EXTENTS + axis].clone()));
        let channels = [0; 4].map(|zero| self.word_from(integer(zero)));
        self.when(x & y & z, |lowerer| lowerer.read_texel(description, place, channels))?;
        Ok(channels)
    }

    fn sample(
        &mut self,
        description: &Description,
        geometry: Geometry,
        (layer, coordinates): (Term, Vec<Term>),
        is_filtered: Term,
    ) -> Sample {
        let slices = description[word::EXTENTS + 2].clone();
        let (slice, coordinates) = if geometry.is_cube {
            let (face, coordinates) = on_cube(&coordinates);
            let layer = clamped(layer, slices.with(Alu::DivTotal, Ty::U32, integer(FACES as u32)));
            (layer * FACES + face, coordinates)
        } else {
            (clamped(layer, slices), coordinates)
        };
        let is_normalised = if geometry.is_cube { integer(1) } else { description[word::IS_NORMALISED].clone() };
        let is_filtered = is(&is_filtered, 1);
        let mut axes = Vec::new();
        for (axis, coordinate) in coordinates.into_iter().enumerate() {
            let scale = is(&is_normalised, 1).select(float_of(description[word::EXTENTS + axis].clone()), float(1.0));
            let shift = is_filtered.clone().select(float(0.5), float(0.0));
            let position = floats(Alu::Sub, [floats(Alu::Mul, [coordinate, scale]), shift]);
            let position = floats(Alu::Min, [floats(Alu::Max, [position, float(-FURTHEST)]), float(FURTHEST)]);
            let whole = floats(Alu::Floor, [position.clone()]);
            let fraction = floats(Alu::Sub, [position, whole.clone()]);
            let steps = floats(Alu::Floor, [floats(Alu::Fma, [fraction, float(WEIGHT_STEPS), float(0.5)])]);
            let weight = is_filtered.clone().select(floats(Alu::Mul, [steps, float(1.0 / WEIGHT_STEPS)]), float(0.0));
            axes.push((self.kept(Term::alu(Alu::Cvt, Type::F32, Type::S32, [whole])), self.kept(weight)));
        }
        Sample { axes, slice: self.kept(slice), has_edges: !geometry.is_cube }
    }

    /// A corner that has all the weight gives its bits, so integers pass through too.
    fn filter(&mut self, description: &Description, sample: &Sample) -> Lowering<[Register; 4]> {
        let sums = [0; 4].map(|zero| self.word_from(integer(zero)));
        let corners = self.kept(integer(1) << (description[word::IS_FILTERED].clone() * sample.axes.len() as u64));
        let counter = self.word_from(integer(0));
        let corner = self.held(counter);
        let top = self.new_node();
        self.end(Exit::Jump(top), false, top);
        let mut weight = float(1.0);
        for (axis, (_, next)) in sample.axes.iter().enumerate() {
            let first = floats(Alu::Sub, [float(1.0), next.clone()]);
            weight = floats(Alu::Mul, [weight, is(&(corner.clone() & (1 << axis)), 0).select(first, next.clone())]);
        }
        let weight = self.kept(weight);
        self.when(!is(&weight, 0), |lowerer| {
            let channels = lowerer.read_corner(description, sample, &corner)?;
            let is_alone = is(&weight, 1f32.to_bits());
            for (sum, channel) in sums.into_iter().zip(channels) {
                let added = floats(Alu::Fma, [weight.clone(), lowerer.held(channel), lowerer.held(sum)]);
                lowerer.assign(sum, &is_alone.clone().select(lowerer.held(channel), added), None);
            }
            Ok(())
        })?;
        self.assign(counter, &(corner.clone() + 1), None);
        let has_more = self.part(corner.is(Alu::Lt, Ty::U32, corners));
        self.end_and_go_on(|next| Exit::Branch(has_more, [top, next]), false);
        Ok(sums)
    }

    /// One channel of each of four corners, anticlockwise from the lower left.
    fn gather(&mut self, description: &Description, sample: &Sample, channel: usize) -> Lowering<[Register; 4]> {
        let mut of = |corner| Ok::<_, super::Error>(self.read_corner(description, sample, &integer(corner))?[channel]);
        Ok([of(0b10)?, of(0b11)?, of(0b01)?, of(0b00)?])
    }

    /// Each bit of `corner` says whether it is one further along an axis.
    fn read_corner(&mut self, description: &Description, sample: &Sample, corner: &Term) -> Lowering<[Register; 4]> {
        let is_border = self.word_from(integer(0));
        let mut place = [integer(0), integer(0), sample.slice.clone()];
        for (axis, (first, _)) in sample.axes.iter().enumerate() {
            let register = self.word_from(first.clone() + (corner.clone() >> axis as u32 & 1));
            let index = self.held(register);
            let extent = &description[word::EXTENTS + axis];
            let edge =
                if sample.has_edges { description[word::EDGES + axis].clone() } else { integer(Edge::Clamp as u32) };
            self.when(index.clone().is(Alu::Ge, Ty::U32, extent.clone()), |lowerer| {
                let has = |kind: Edge| is(&edge, kind as u32);
                // Before the start, an index is reflected to one after it.
                let is_before = index.clone().is(Alu::Lt, Ty::S32, integer(0));
                let distance = is_before.clone().select(!index.clone(), index.clone());
                let forwards = distance.clone().with(Alu::RemTotal, Ty::U32, extent.clone());
                let backwards = extent.clone() - forwards.clone() - 1;
                let is_odd = is(&(distance.with(Alu::DivTotal, Ty::U32, extent.clone()) & 1), 1);
                let is_reversed = has(Edge::Mirror) & is_odd | has(Edge::Wrap) & is_before;
                let repeated = is_reversed.select(backwards, forwards);
                lowerer.assign(
                    register,
                    &has(Edge::Clamp).select(clamped(index.clone(), extent.clone()), repeated),
                    None,
                );
                lowerer.assign(is_border, &has(Edge::Border).select(integer(1), lowerer.held(is_border)), None);
                Ok(())
            })?;
            place[axis] = index;
        }
        let channels = [0, 1, 2, 3].map(|channel| self.word_from(description[word::BORDER + channel].clone()));
        self.when(is(&self.held(is_border), 0), |lowerer| lowerer.read_texel(description, place, channels))?;
        Ok(channels)
    }

    /// Loads a texel that exists, and gives each channel a word.
    fn read_texel(&mut self, description: &Description, [x, y, z]: [Term; 3], channels: [Register; 4]) -> Lowering {
        let size = &description[word::TEXEL_BYTES];
        let pointer = Pointer { base: self.part(address(description, [x * size.clone(), y, z])), offset: 0 };
        channels.iter().for_each(|&channel| self.assign(channel, &integer(0), None));
        for bytes in [4, 16, 8, 2, 1u32] {
            self.when(is(size, bytes), |lowerer| {
                let words = channels[..bytes.div_ceil(4) as usize].to_vec();
                let load = Access { is_invariant: true, ..pointer.load(Some(Space::Global), bytes.min(4), words) };
                lowerer.access(load);
                Ok(())
            })?;
        }
        self.when(!is(&description[word::CHANNEL_BITS], 32), |lowerer| lowerer.unpack(description, channels))
    }

    /// Spreads the narrow channels that the first two words hold, and makes floats of those that are read so.
    fn unpack(&mut self, description: &Description, channels: [Register; 4]) -> Lowering {
        let [bits, numbers, unit] = [word::CHANNEL_BITS, word::NUMBERS, word::UNIT].map(|word| &description[word]);
        let [low, high] = [0, 1].map(|word| self.held(channels[word]).resized(Ty::U64));
        let packed = self.kept(high << 32 | low);
        for (number, channel) in (0..).zip(channels) {
            let field = (packed.clone() >> (bits.clone() * number)).resized(Ty::U32);
            let [signed, unsigned] = [Ty::S32, Ty::U32].map(|ty| field.clone().extended(ty, bits.clone()));
            let value = is(numbers, Numbers::Signed as u32).select(signed, unsigned);
            let fraction = floats(Alu::Max, [floats(Alu::Div, [float_of(value.clone()), unit.clone()]), float(-1.0)]);
            self.assign(channel, &is(unit, 0).select(value, fraction), None);
        }
        self.when(is(numbers, Numbers::Float as u32), |lowerer| {
            for channel in channels {
                let widening = Formula::Convert {
                    from: Format::Half,
                    flushes: false,
                    to: Format::Single,
                    round: Round::Nearest,
                    finish: Finish::default(),
                };
                lowerer.assign(channel, &Term::formula(widening, Ty::F32, [lowerer.held(channel)]), None);
            }
            Ok(())
        })
    }

    /// `suld.b` or `sust.b`, whose first coordinate counts bytes.
    pub(super) fn surface(
        &mut self,
        name: &str,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'_>,
    ) -> Lowering {
        let is_store = name == "sust";
        modifiers.one_of(&["ca", "cg", "cs", "cv", "wb", "wt"]);
        let count = modifiers.choice(&VECTORS).unwrap_or(1);
        let outside = modifiers.one_of(&["trap", "clamp", "zero"]);
        let (true, Some(geometry @ Geometry { is_cube: false, .. }), Some(ty), Some(outside)) =
            (modifiers.has("b"), modifiers.choice(&GEOMETRIES), modifiers.ty(), outside)
        else {
            return Err(self.unknown(instruction));
        };
        let bytes = ty.bits / 8 * count;
        if !(1..=16).contains(&bytes) {
            return Err(self.unknown(instruction));
        }
        let [first, second] = self.operands(instruction, modifiers)?;
        let (place, data) = if is_store { (first, second) } else { (second, first) };
        let (description, layer, coordinates) = self.locate(place, geometry, Ty::S32)?;
        let mut place = [integer(0), integer(0), layer];
        place[..coordinates.len()].clone_from_slice(&coordinates);
        let mut limits = [0, 1, 2].map(|axis| description[word::EXTENTS + axis].clone());
        limits[0] = limits[0].clone() * description[word::TEXEL_BYTES].clone() - u64::from(bytes - 1);
        let nearest = [0, 1, 2].map(|axis| clamped(place[axis].clone(), limits[axis].clone()));
        let [x, y, z] = [0, 1, 2].map(|axis| place[axis].clone().is(Alu::Eq, Ty::U32, nearest[axis].clone()));
        let is_inside = self.kept(x & y & z);
        let pointer = Pointer { base: self.part(address(&description, nearest)), offset: 0 };

        let elements = self.exact_elements(data, count)?;
        let mut targets = Vec::new();
        let mut values = Vec::new();
        for element in elements.iter() {
            let register = self.at_least(element, ty);
            if is_store {
                values.push(self.source(element, register)?);
            } else {
                let target = self.target(element, register)?;
                self.assign(target, &Term::constant(register, 0), None);
                targets.push(target);
            }
        }
        if outside == "trap" {
            let text = Bytes::from(&b"the coordinates are inside the surface\0"[..]);
            let text = self.variables.placer.allocate("an assertion".to_owned(), Space::Global, text)?;
            self.when(!is_inside.clone(), |lowerer| {
                lowerer.trap(Some(super::constant(Ty::U64, text)), false);
                Ok(())
            })?;
        }
        let space = Some(Space::Global);
        let access = if is_store {
            pointer.store(space, ty.bits / 8, values)
        } else {
            pointer.load(space, ty.bits / 8, targets)
        };
        let request = |lowerer: &mut Self| {
            lowerer.access(access);
            Ok(())
        };
        if outside == "zero" { self.when(is_inside, request) } else { request(self) }
    }
}

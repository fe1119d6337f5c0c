//! The tensor cores: `mma`, `wmma` and `ldmatrix`, as shuffles, sums of products and ordinary accesses.
//!
//! A warp holds a matrix in *tiles* of eight lines. Each four lanes have one line of a tile, and each of those a *run* of
//! neighbouring elements in it. The lines are rows in A and C, and columns in B. That is the layout that the PTX ISA gives for
//! `mma`. The one of `wmma` is opaque, so it is the same here.

use heddle_gpu_sim::formula::Format;
use heddle_gpu_sim::ir::{Alu, Effort, End, Exchange, Op, Operand, Register, Shuffle, Special, Type};

use super::super::layout::Exit;
use super::super::meaning;
use super::super::syntax::{self, Instruction};
use super::super::term::Term;
use super::super::types::{Modifiers, Ty};
use super::memory::Pointer;
use super::{Lowerer, Lowering, constant};

const SHAPES: [(&str, [u32; 3]); 11] = [
    ("m8n8k4", [8, 8, 4]),
    ("m8n8k16", [8, 8, 16]),
    ("m16n8k4", [16, 8, 4]),
    ("m16n8k8", [16, 8, 8]),
    ("m16n8k16", [16, 8, 16]),
    ("m16n8k32", [16, 8, 32]),
    ("m16n16k8", [16, 16, 8]),
    ("m16n16k16", [16, 16, 16]),
    ("m32n8k16", [32, 8, 16]),
    ("m8n32k16", [8, 32, 16]),
    ("m8n8", [8, 8, 8]),
];

/// The bits of a float that `tf32` has.
const TF32_BITS: u64 = 0xffff_e000;

/// The type of a matrix's elements, by its name in an opcode.
#[derive(Clone, Copy)]
struct Element<'t> {
    name: &'t str,
    ty: Ty,
}

impl<'t> Element<'t> {
    fn named(name: &'t str) -> Option<Self> {
        let is_known = ["f16", "bf16", "tf32", "f32", "f64", "s8", "u8", "s32"].contains(&name);
        Some(Self { name, ty: Ty::named(name).unwrap_or(Ty::F32) }).filter(|_| is_known)
    }

    fn register(self) -> Ty {
        Ty::unsigned(self.ty.bits.max(32))
    }

    fn per_register(self) -> u32 {
        self.register().bits / self.ty.bits
    }

    /// The type that products of such are summed in.
    fn sum(self) -> Ty {
        match self.ty.format() {
            Some(Format::Double) => self.ty,
            Some(_) => Ty::F32,
            None => Ty::U32,
        }
    }

    /// One of those in a register, as a [sum](Self::sum).
    fn widened(self, register: Term, position: u32) -> Term {
        let field = |target| register.clone().field(self.register(), position * self.ty.bits, self.ty, target);
        match self.name {
            "f16" => converted("cvt.f32.f16", register.clone() >> (16 * position) & 0xffff),
            "bf16" => register.clone() >> (16 * position) << 16,
            "tf32" => register.clone() & TF32_BITS,
            "s8" | "u8" => field(Ty::S32),
            _ => register.clone(),
        }
    }
}

fn converted(opcode: &str, value: Term) -> Term {
    meaning::conversion(&mut Modifiers::of(opcode).1, None, None).expect("PTX has this conversion").of([value])
}

/// A warp's part of one matrix.
#[derive(Clone, Copy)]
struct Fragment<'t> {
    element: Element<'t>,
    /// How many tiles there are across the lines and along them, and the length of a run.
    across: u32,
    along: u32,
    run: u32,
}

impl<'t> Fragment<'t> {
    /// Of A or B, with so many lines of this length.
    fn factor(element: Element<'t>, lines: u32, length: u32) -> Option<Self> {
        let run = element.per_register();
        length.is_multiple_of(4 * run).then_some(Self { element, across: lines / 8, along: length / (4 * run), run })
    }

    fn accumulator(element: Element<'t>, rows: u32, columns: u32) -> Option<Self> {
        (element.ty.bits > 8).then_some(Self { element, across: rows / 8, along: columns / 8, run: 2 })
    }

    /// The positions of each tile across the lines and along them, in the order of their registers.
    fn tiles(self) -> impl Iterator<Item = (u32, u32)> {
        (0..self.along).flat_map(move |along| (0..self.across).map(move |across| (across, along)))
    }

    fn registers(self) -> usize {
        (self.across * self.along * self.run / self.element.per_register()) as usize
    }
}

impl<'m> Lowerer<'m> {
    pub(super) fn matrix(
        &mut self,
        name: &str,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'m>,
    ) -> Lowering {
        self.needs_whole_warps(&instruction.opcode)?;
        _ = (modifiers.has("sync"), modifiers.has("aligned"));
        let done = match (name, modifiers.choice(&SHAPES), modifiers.one_of(&["mma", "load", "store"])) {
            ("ldmatrix", Some([8, 8, 8]), None) => self.load_tiles(instruction, modifiers),
            ("mma", Some(shape), None) => self.multiply(shape, false, instruction, modifiers),
            ("wmma", Some(shape), Some("mma")) => self.multiply(shape, true, instruction, modifiers),
            ("wmma", Some(shape), Some(verb)) => self.move_fragment(shape, verb == "store", instruction, modifiers),
            _ => Ok(None),
        };
        done?.ok_or_else(|| self.unsupported(format!("this use of the tensor cores, `{}`,", instruction.opcode)))
    }

    /// The line of a tile that the lane has a run in, and which of the four runs that is.
    fn place_in_tile(&self) -> [Term; 2] {
        let lane = self.term(Operand::Special(Special::Lane));
        [lane.clone() >> 2, lane & 3]
    }

    /// What another lane has, as a part of the instruction in hand.
    fn lanes_value(&mut self, value: Term, lane: &Term) -> Term {
        if value.register_type().bits == 64 {
            let low = self.lanes_value(value.clone().resized(Ty::U32), lane);
            let high = self.lanes_value((value >> 32).resized(Ty::U32), lane);
            return high.resized(Ty::U64) << 32 | low.resized(Ty::U64);
        }
        let operands =
            vec![constant(Ty::U32, u32::MAX.into()), self.part(value), self.part(lane.clone()), constant(Ty::U32, 31)];
        let to = self.kernel.register(Type::U32);
        self.end_and_go_on(|next| Exit::Meet(End::Exchange(Exchange::Shuffle(Shuffle::Index), operands), next), false);
        self.emit(Op::Collect(vec![to]), None);
        self.term(Operand::Register(to))
    }

    /// A fragment of `wmma` may have more registers than it needs, and those repeat the others.
    fn fragment_sources(&mut self, operand: &syntax::Operand, fragment: Fragment<'_>) -> Lowering<Vec<Term>> {
        let count = self.elements(operand).map_or(1, |elements| elements.len()).max(fragment.registers());
        let elements = self.exact_elements(operand, count as u32)?;
        let each = elements.iter().take(fragment.registers());
        each.map(|element| self.source(element, fragment.element.register()).map(|value| self.term(value))).collect()
    }

    /// Every value is computed before any register is written.
    fn set_fragment(&mut self, operand: &syntax::Operand, ty: Ty, values: Vec<Term>) -> Lowering {
        let values: Vec<_> = values.into_iter().map(|value| self.part(value)).collect();
        let count = self.elements(operand).map_or(1, |elements| elements.len()).max(values.len());
        for (element, &value) in self.exact_elements(operand, count as u32)?.iter().zip(values.iter().cycle()) {
            let to = self.target(element, ty)?;
            self.copy(to, value);
        }
        Ok(())
    }

    /// Each eight lanes give the addresses of the rows of one tile.
    fn load_tiles(&mut self, instruction: &'m Instruction, modifiers: &mut Modifiers<'_>) -> Lowering<Option<()>> {
        let count = modifiers.choice(&[("x1", 1), ("x2", 2), ("x4", 4)]);
        let is_transposed = modifiers.has("trans");
        let space = modifiers.space();
        let Some(count) = count.filter(|_| modifiers.has("b16")) else { return Ok(None) };
        let [to, address] = self.operands(instruction, modifiers)?;
        let pointer = self.pointer(address)?;
        let [line, run] = self.place_in_tile();
        let mut tiles = Vec::new();
        for tile in 0..count {
            let row = self.lanes_value(self.term(pointer.base), &(line.clone() + 8 * tile));
            let base = self.part(row.clone() + (run.clone() << 2).resized(row.register_type()));
            let pair = self.kernel.register(Type::U32);
            self.access(Pointer { base, ..pointer }.load(space, 4, vec![pair]));
            let pair = self.term(Operand::Register(pair));
            tiles.push(if is_transposed {
                let [low, high] = [0, 4].map(|further| {
                    let holder = (run.clone() << 3) + further + (line.clone() >> 1);
                    self.lanes_value(pair.clone(), &holder) >> ((line.clone() & 1) << 4) & 0xffff
                });
                high << 16 | low
            } else {
                pair
            });
        }
        self.set_fragment(to, Ty::U32, tiles).map(Some)
    }

    /// A run that lies together in memory is one request, and any other is one for each element.
    fn move_fragment(
        &mut self,
        [m, n, k]: [u32; 3],
        is_store: bool,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'m>,
    ) -> Lowering<Option<()>> {
        let matrix = modifiers.one_of(if is_store { &["d"] } else { &["a", "b", "c"] });
        let layout = modifiers.one_of(&["row", "col"]);
        let space = modifiers.space();
        let fragment = modifiers.take(Element::named).zip(layout).and_then(|(element, _)| match matrix? {
            "a" => Fragment::factor(element, m, k),
            "b" => Fragment::factor(element, n, k),
            _ => Fragment::accumulator(element, m, n),
        });
        self.understood(instruction, modifiers)?;
        let (Some(fragment), [first, second, stride @ ..]) = (fragment, &instruction.operands[..]) else {
            return Ok(None);
        };
        let (address, data) = if is_store { (first, second) } else { (second, first) };
        let is_together = (layout == Some("col")) == (matrix == Some("b"));
        let dense = if is_together { 4 * fragment.run * fragment.along } else { 8 * fragment.across };
        let stride =
            stride.first().map_or(Ok(constant(Ty::U32, dense.into())), |stride| self.source(stride, Ty::U32))?;
        let pointer = self.pointer(address)?;
        let Fragment { element, run: length, .. } = fragment;
        let register = element.register();
        let size = element.ty.bits / 8;
        let [line, run] = self.place_in_tile();
        let mut stored = if is_store { self.fragment_sources(data, fragment)? } else { Vec::new() }.into_iter();
        let mut loaded = Vec::new();
        for (across, along) in fragment.tiles() {
            let place = |lowerer: &mut Self, position: u32| {
                let line = line.clone() + u64::from(8 * across);
                let within = run.clone() * u64::from(length) + u64::from(4 * length * along + position);
                let (outer, inner) = if is_together { (line, within) } else { (within, line) };
                let start = lowerer.term(pointer.base);
                let offset = (outer * lowerer.term(stride) + inner).resized(start.register_type()) * u64::from(size);
                Pointer { base: lowerer.part(start + offset), ..pointer }
            };
            let count = length / element.per_register();
            if is_store {
                let values: Vec<_> = stored.by_ref().take(count as usize).collect();
                if is_together {
                    let values = values.into_iter().map(|value| self.part(value)).collect();
                    let pointer = place(self, 0);
                    self.access(pointer.store(space, register.bits / 8, values));
                    continue;
                }
                for position in 0..length {
                    let shift = position % element.per_register() * element.ty.bits;
                    let value = self.part(values[(position / element.per_register()) as usize].clone() >> shift);
                    let pointer = place(self, position);
                    self.access(pointer.store(space, size, vec![value]));
                }
                continue;
            }
            let pieces = if is_together { count } else { length };
            let targets: Vec<Register> = (0..pieces).map(|_| self.kernel.register(register.ir_bits())).collect();
            if is_together {
                let pointer = place(self, 0);
                self.access(pointer.load(space, register.bits / 8, targets.clone()));
            } else {
                for (position, &target) in (0..).zip(&targets) {
                    let pointer = place(self, position);
                    self.access(pointer.load(space, size, vec![target]));
                }
            }
            loaded.extend(targets.chunks((pieces / count) as usize).map(|parts| {
                let placed =
                    (0..).zip(parts).map(|(at, &part)| self.term(Operand::Register(part)) << (at * element.ty.bits));
                placed.fold(Term::constant(register, 0), |all, part| all | part)
            }));
        }
        if is_store { Ok(Some(())) } else { self.set_fragment(data, register, loaded).map(Some) }
    }

    /// D = A B + C. Each lane fetches the runs of its rows of A and of its columns of B, and adds their products in order.
    fn multiply(
        &mut self,
        [m, n, k]: [u32; 3],
        is_wmma: bool,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'m>,
    ) -> Lowering<Option<()>> {
        let layouts = [(); 2].map(|()| modifiers.one_of(&["row", "col"]));
        let elements: Vec<_> = std::iter::from_fn(|| modifiers.take(Element::named)).collect();
        modifiers.has("rn");
        let half = Element::named("f16").expect("it is among the types");
        let [d, a, b, c] = match elements[..] {
            [d, c] if is_wmma => [d, half, half, c],
            [d, a, b, c] if is_wmma || layouts == [Some("row"), Some("col")] => [d, a, b, c],
            _ => return Ok(None),
        };
        let sum = a.sum();
        let factors = Fragment::factor(a, m, k).zip(Fragment::factor(b, n, k));
        let is_alike = a.ty.bits == b.ty.bits && [b, c, d].iter().all(|other| other.sum() == sum);
        let are_sums = [c, d].iter().all(|element| ["f16", "f32", "f64", "s32"].contains(&element.name));
        let (Some((left, right)), Some(added), true) = (factors, Fragment::accumulator(c, m, n), is_alike && are_sums)
        else {
            return Ok(None);
        };
        let [to, rows, columns, addends] = self.operands(instruction, modifiers)?;
        let rows = self.fragment_sources(rows, left)?;
        let columns = self.fragment_sources(columns, right)?;
        let addends = self.fragment_sources(addends, added)?;
        let unpacked = |element: Element<'_>, register: &Term| -> Vec<_> {
            (0..element.per_register()).map(|position| element.widened(register.clone(), position)).collect()
        };
        let mut sums: Vec<_> = addends.iter().flat_map(|register| unpacked(c, register)).collect();
        let op = if sum.is_integer() { Alu::MulAdd } else { Alu::Fma };
        let [line, run] = self.place_in_tile();
        for (rows, columns) in rows.chunks(left.across as usize).zip(columns.chunks(right.across as usize)) {
            for holder in 0..4 {
                let in_row = (line.clone() << 2) + holder;
                let in_columns = [0, 4].map(|further| (run.clone() << 3) + (further + holder));
                let rows: Vec<_> =
                    rows.iter().map(|row| unpacked(a, &self.lanes_value(row.clone(), &in_row))).collect();
                let columns = columns.iter().flat_map(|column| in_columns.iter().map(move |lane| (column, lane)));
                let columns: Vec<_> =
                    columns.map(|(column, lane)| unpacked(b, &self.lanes_value(column.clone(), lane))).collect();
                let places =
                    added.tiles().flat_map(|(across, along)| [0, 1].map(|position| (across, 2 * along + position)));
                for (total, (row, column)) in sums.iter_mut().zip(places) {
                    let pairs = rows[row as usize].iter().zip(&columns[column as usize]);
                    let add =
                        |all, (x, y): (&Term, &Term)| Term::alu(op, sum.ir(), sum.ir(), [x.clone(), y.clone(), all]);
                    let computed = self.part(pairs.fold(total.clone(), add));
                    *total = self.term(computed);
                }
            }
        }
        if d.name == "f16" {
            let narrowed = |total: &Term| converted("cvt.rn.f16.f32", total.clone());
            sums = sums.chunks(2).map(|pair| narrowed(&pair[1]) << 16 | narrowed(&pair[0])).collect();
        }
        self.emit(Op::Nothing, Some(Effort::Issue));
        self.set_fragment(to, d.register(), sums).map(Some)
    }
}

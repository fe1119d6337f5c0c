//! The IR as text, for people.

use std::fmt::{Debug, Write};

use super::{
    Access, Address, Alu, Base, Counted, End, Instruction, Kernel, Op, Operand, Position, Register, Site, Special,
    Type, Update, Verb,
};
use crate::formula::Format;

fn lower(name: impl Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn axis_name(axis: u8) -> &'static str {
    ["x", "y", "z"][usize::from(axis)]
}

impl Kernel {
    /// The text of a valid kernel. `note` says where a site is, and a note is shown where it changes.
    pub fn listing(&self, note: impl Fn(Site) -> String) -> String {
        let [x, y, z] = self.threads;
        let mut text = format!(".kernel {} .threads {x}, {y}, {z}\n", self.name);
        for (name, ty) in &self.params {
            _ = writeln!(text, "  .param.{} {name}", lower(ty));
        }
        for buffer in &self.buffers {
            let extent = |axis: usize| buffer.extents.map_or("_".to_owned(), |it| it[axis].to_string());
            let extents = (0..buffer.rank).map(extent).collect::<Vec<_>>().join(", ");
            let (space, mode) = (lower(buffer.space), lower(buffer.mode));
            let element = buffer.record.as_ref().map_or(lower(buffer.element), |record| record.name.clone());
            _ = writeln!(text, "  .{space}.{mode}.{element} {}[{extents}]", buffer.name);
        }
        let mut shown = String::new();
        for (number, block) in self.blocks.iter().enumerate() {
            _ = writeln!(text, "B{number}:");
            let lines = block.instructions.iter().filter_map(|it| Some((it.site, self.instruction_text(it)?)));
            for (site, line) in lines.chain(self.end_text(number).map(|line| (block.end_site, line))) {
                let place = note(site);
                _ = if place == shown { writeln!(text, "  {line}") } else { writeln!(text, "  {line:<48} // {place}") };
                shown = place;
            }
        }
        text
    }

    /// One line of a valid kernel's listing. `None` for a jump to the next block, which has none.
    pub fn text_at(&self, Position { basic_block, index }: Position) -> Option<String> {
        match self.blocks.get(basic_block)?.instructions.get(index) {
            Some(instruction) => self.instruction_text(instruction),
            None => self.end_text(basic_block),
        }
    }

    fn register_text(&self, register: Register) -> String {
        format!(
            "%{}{}",
            ["p", "r", "r", "rd", "rd", "f", "fd", "rs", "rs", "rs", "rs", "h"][self.registers[register.0] as usize],
            register.0
        )
    }

    fn operand_text(&self, operand: Operand) -> String {
        match operand {
            Operand::Register(register) => self.register_text(register),
            Operand::Immediate(Type::Pred, bits) => (bits != 0).to_string(),
            Operand::Immediate(Type::S8, bits) => (bits as i8).to_string(),
            Operand::Immediate(Type::S16, bits) => (bits as i16).to_string(),
            Operand::Immediate(Type::S32, bits) => (bits as i32).to_string(),
            Operand::Immediate(Type::S64, bits) => (bits as i64).to_string(),
            Operand::Immediate(Type::U8 | Type::U16 | Type::U32 | Type::U64, bits) => bits.to_string(),
            Operand::Immediate(Type::F16, bits) => format!("{:?}", Format::Half.widen(bits)),
            Operand::Immediate(Type::F32, bits) => format!("{:?}", f32::from_bits(bits as u32)),
            Operand::Immediate(Type::F64, bits) => format!("{:?}", f64::from_bits(bits)),
            Operand::Special(Special::Thread(axis)) => format!("%tid.{}", axis_name(axis)),
            Operand::Special(Special::Block(axis)) => format!("%ctaid.{}", axis_name(axis)),
            Operand::Special(Special::Blocks(axis)) => format!("%nctaid.{}", axis_name(axis)),
            Operand::Special(Special::Lane) => "%laneid".to_owned(),
            Operand::Special(Special::Warp) => "%warpid".to_owned(),
            Operand::Param(param) => self.params[param].0.clone(),
            Operand::Extent { buffer, axis } => format!("{}.dim{axis}", self.buffers[buffer].name),
        }
    }

    fn base_text(&self, base: &Base) -> String {
        let names = base.buffers().iter().map(|&it| self.buffers[it].name.as_str()).collect::<Vec<_>>().join("|");
        match base {
            Base::Buffer(_) => names,
            Base::Chosen { register, .. } => format!("({}: {names})", self.register_text(*register)),
        }
    }

    fn address_text(&self, address: &Address) -> String {
        match address {
            Address::Cell { base, indices } => {
                let indices: Vec<_> = indices.iter().map(|&index| self.operand_text(index)).collect();
                format!("{}[{}]", self.base_text(base), indices.join(", "))
            }
            Address::Pointer { pointer, offset, .. } => format!("[{}{offset:+}]", self.operand_text(*pointer)),
        }
    }

    /// As in `.x` or `{.x .y}`.
    fn fields_text(&self, access: &Access) -> String {
        let fields = access.base().map_or(&[][..], |base| self.buffer(base).fields_of(access));
        let paths = Vec::from_iter(fields.iter().map(|field| field.path.as_str())).join(" ");
        if fields.len() > 1 { format!("{{{paths}}}") } else { paths }
    }

    fn access_name(&self, access: &Access) -> String {
        let verb = match access.verb {
            Verb::Load | Verb::Update(Update::Load, _) => "ld".to_owned(),
            Verb::Store | Verb::Update(Update::Store, _) => "st".to_owned(),
            Verb::Update(op, _) => format!("{}.{}", if access.is_reduction { "red" } else { "atom" }, lower(op)),
            Verb::Apply { .. } => "atom".to_owned(),
        };
        let space = self.space_of(access).map_or("generic".to_owned(), lower);
        let element = match access.base() {
            Some(_) if access.count() > 1 => format!("b{}", 8 * access.bytes()),
            Some(base) => lower(self.buffer(base).type_of(access)),
            None => format!("b{}", 8 * access.element),
        };
        let strength = access.strength.map_or(String::new(), |strength| format!(".{strength}"));
        format!("{verb}{strength}.{space}.{element}")
    }

    fn instruction_text(&self, Instruction { op, counted, .. }: &Instruction) -> Option<String> {
        let name = match (counted, op) {
            (Counted::Not, _) => return None,
            (Counted::As(text, _), _) => return Some(text.to_string()),
            (_, Op::Compute { op, ty, result, .. }) => match op {
                Alu::Cvt => format!("cvt.{}.{}", lower(result), lower(ty)),
                Alu::Eq | Alu::Ne | Alu::Lt | Alu::Le | Alu::Gt | Alu::Ge => {
                    format!("setp.{}.{}", lower(op), lower(ty))
                }
                Alu::AddSat => format!("add.sat.{}", lower(ty)),
                Alu::DivUp => format!("div.up.{}", lower(ty)),
                _ => format!("{}.{}", lower(op), lower(ty)),
            },
            (_, Op::Access(access)) => self.access_name(access),
            (_, Op::Shuffle { mode, value, width, mask, .. }) => {
                let sync = if mask.is_some() { ".sync" } else { "" };
                let width = width.map_or(String::new(), |width| format!(".w{width}"));
                format!("shfl{sync}.{}{width}.{}", lower(mode), lower(self.type_of(*value)))
            }
            (_, Op::Vote { vote, .. }) => format!("vote.sync.{}", lower(vote)),
            (_, Op::Fence(strength)) => format!("fence.{strength}"),
            (_, Op::Ballot { .. }) => "vote.ballot".to_owned(),
            (_, Op::Line { .. }) => "print".to_owned(),
            (_, Op::WarpBarrier) => "bar.warp.sync".to_owned(),
            (_, Op::AssertPositive(_)) => "assert.positive".to_owned(),
            _ => lower(op).split([' ', '(']).take(1).collect(),
        };
        let address = op.access().map(|access| self.address_text(&access.address) + &self.fields_text(access));
        let memory = address.or_else(|| op.base().map(|base| self.base_text(base)));
        let targets = op.targets().iter().map(|&target| self.register_text(target));
        let values = op.values().into_iter().map(|value| self.operand_text(value));
        let operands: Vec<_> = targets.chain(memory).chain(values).collect();
        Some(format!("{name} {}", operands.join(", ")).trim_end().to_owned())
    }

    fn end_text(&self, block: usize) -> Option<String> {
        match (&self.blocks[block].end_counted, &self.blocks[block].end) {
            (Counted::Not, _) => return None,
            (Counted::As(text, _), End::Jump(to) | End::Branch { then: to, .. }) => {
                return Some(format!("{text} (B{to})"));
            }
            (Counted::As(text, _), _) => return Some(text.to_string()),
            (Counted::Itself, _) => {}
        }
        Some(match self.blocks[block].end {
            End::Jump(to) if to == block + 1 => return None,
            End::Jump(to) => format!("bra B{to}"),
            End::Branch { condition, then, otherwise } => match self.operand_text(condition) {
                condition if then == block + 1 => format!("@!{condition} bra B{otherwise}"),
                condition if otherwise == block + 1 => format!("@{condition} bra B{then}"),
                condition => format!("@{condition} bra B{then} else B{otherwise}"),
            },
            End::Barrier(_) => "bar.sync".to_owned(),
            End::Exchange(exchange, _) => lower(exchange),
            End::Exit => "exit".to_owned(),
        })
    }
}

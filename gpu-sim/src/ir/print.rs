//! The IR as text, for people.

use std::fmt::{Debug, Write};

use super::{Address, Alu, Base, End, Kernel, Op, Operand, Position, Register, Site, Special, Type};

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
            let (space, mode, element) = (lower(buffer.space), lower(buffer.mode), lower(buffer.element));
            _ = writeln!(text, "  .{space}.{mode}.{element} {}[{extents}]", buffer.name);
        }
        let mut shown = String::new();
        for (number, block) in self.blocks.iter().enumerate() {
            _ = writeln!(text, "B{number}:");
            let lines = block.instructions.iter().filter_map(|it| Some((it.site, self.op_text(&it.op)?)));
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
            Some(instruction) => self.op_text(&instruction.op),
            None => self.end_text(basic_block),
        }
    }

    fn register_text(&self, register: Register) -> String {
        format!("%{}{}", ["p", "r", "r", "rd", "rd", "f", "fd"][self.registers[register.0] as usize], register.0)
    }

    fn operand_text(&self, operand: Operand) -> String {
        match operand {
            Operand::Register(register) => self.register_text(register),
            Operand::Immediate(Type::Pred, bits) => (bits != 0).to_string(),
            Operand::Immediate(Type::S32, bits) => (bits as i32).to_string(),
            Operand::Immediate(Type::S64, bits) => (bits as i64).to_string(),
            Operand::Immediate(Type::U32 | Type::U64, bits) => bits.to_string(),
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
        let indices: Vec<_> = address.indices.iter().map(|&index| self.operand_text(index)).collect();
        format!("{}[{}]", self.base_text(&address.base), indices.join(", "))
    }

    fn op_text(&self, op: &Op) -> Option<String> {
        let values = op.values();
        let ty = || lower(self.type_of(values[0]));
        let place = |base| format!("{}.{}", lower(self.buffer(base).space), lower(self.buffer(base).element));
        let name = match op {
            Op::Compute { op: Alu::Cvt, to, .. } => format!("cvt.{}.{}", lower(self.registers[to.0]), ty()),
            Op::Compute { op: op @ (Alu::Eq | Alu::Ne | Alu::Lt | Alu::Le | Alu::Gt | Alu::Ge), .. } => {
                format!("setp.{}.{}", lower(op), ty())
            }
            Op::Compute { op: Alu::AddSat, .. } => format!("add.sat.{}", ty()),
            Op::Compute { op: Alu::DivUp, .. } => format!("div.up.{}", ty()),
            Op::Compute { op, .. } => format!("{}.{}", lower(op), ty()),
            Op::Extent { .. } => "extent".to_owned(),
            Op::Load { address, .. } => format!("ld.{}", place(&address.base)),
            Op::Store { address, .. } => format!("st.{}", place(&address.base)),
            Op::Atomic { op, to, address, .. } => {
                format!("{}.{}.{}", if to.is_some() { "atom" } else { "red" }, lower(op), place(&address.base))
            }
            Op::Shuffle { mode, .. } => format!("shfl.{}.{}", lower(mode), ty()),
            Op::Ballot { .. } => "vote.ballot".to_owned(),
            Op::WarpBarrier => return Some("bar.warp.sync".to_owned()),
            Op::Foreign(foreign) => return foreign.text.as_deref().map(str::to_owned),
            Op::Assert(_) => "assert".to_owned(),
            Op::AssertPositive(_) => "assert.positive".to_owned(),
        };
        let memory = op.address().map(|it| self.address_text(it)).or_else(|| op.base().map(|it| self.base_text(it)));
        let target = op.target().map(|to| self.register_text(to));
        let operands = target.into_iter().chain(memory).chain(values.iter().map(|&it| self.operand_text(it)));
        Some(format!("{name} {}", operands.collect::<Vec<_>>().join(", ")))
    }

    fn end_text(&self, block: usize) -> Option<String> {
        if let Some(ptx) = &self.ptx {
            let text = ptx.ends[block].as_deref()?;
            return Some(match self.blocks[block].end {
                End::Jump(to) | End::Branch { then: to, .. } => format!("{text} (B{to})"),
                _ => text.to_owned(),
            });
        }
        Some(match self.blocks[block].end {
            End::Jump(to) if to == block + 1 => return None,
            End::Jump(to) => format!("bra B{to}"),
            End::Branch { condition, then, otherwise } => match self.operand_text(condition) {
                condition if then == block + 1 => format!("@!{condition} bra B{otherwise}"),
                condition if otherwise == block + 1 => format!("@{condition} bra B{then}"),
                condition => format!("@{condition} bra B{then} else B{otherwise}"),
            },
            End::Barrier => "bar.sync".to_owned(),
            End::Exit => "exit".to_owned(),
        })
    }
}

//! From the warp IR to PTX for a GPU.
//!
//! An entry takes each buffer that a launch gives as a pointer followed by its extents, and then the scalars. A
//! tuple or a struct is a parameter for each of its scalars.

mod arithmetic;
mod layout;
mod lines;
mod masks;
mod maths;
mod memory;
mod small;
mod wide;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Write;

use heddle_gpu_sim::ir::{
    Alu, Barrier, End, Invalid, Kernel, Op, Operand, Register, Shuffle, Site, Special, Type, Update, Verb,
};

use super::SourceLine;
pub(crate) use lines::fit_printf;

/// A module of PTX for sm_70 and later.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Emitted {
    pub text: String,
    /// For each kernel, its entry's name and the bytes of dynamic shared memory that a launch must give it.
    pub entries: Vec<(String, u32)>,
}

/// The memory that a machine allows.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// For one block.
    pub shared_bytes: u32,
    /// For one thread.
    pub local_bytes: u32,
}

/// Writes kernels for warps of 32 lanes. If `checks`, each fault but a race is a `trap`. A kernel whose buffers fit the
/// `room` fits it as PTX too. `locate` gives the source of a site in the kernel at a position.
pub fn emit(
    kernels: &[Kernel],
    checks: bool,
    room: Room,
    locate: impl Fn(usize, Site) -> Option<SourceLine>,
) -> Result<Emitted, Invalid> {
    let mut names = HashSet::new();
    let mut entries = Vec::new();
    let mut bodies = String::new();
    let mut functions = BTreeSet::new();
    let mut files = Vec::new();
    let mut strings = lines::Strings::default();
    for (position, kernel) in kernels.iter().enumerate() {
        kernel.validate()?;
        if !is_writable(kernel) {
            return Err(Invalid { site: None, cause: "the kernel has operations that only PTX gives" });
        }
        fit_printf(kernel)?;
        let mut name = identifier(&kernel.name);
        while !names.insert(name.clone()) {
            name.push('_');
        }
        let mut writer = Writer { strings, ..Writer::new(kernel, checks) };
        let layout = layout::Layout::new(kernel, &name, checks, room);
        let parameters = writer.prologue(&layout);
        bodies += &layout.module_variables();
        writer.blocks(|site| {
            let SourceLine { file, line, column } = locate(position, site)?;
            if !files.contains(&file) {
                files.push(file.clone());
            }
            Some(format!(".loc {} {line} {column}", 1 + files.iter().position(|known| *known == file)?))
        });
        let [x, y, z] = kernel.threads;
        let parameters = parameters.join(",\n  ");
        _ = write!(
            bodies,
            "\n.visible .entry {name}(\n  {parameters}\n)\n.reqntid {x}, {y}, {z}\n{}",
            writer.code.body()
        );
        functions.extend(writer.functions);
        strings = writer.strings;
        entries.push((name, layout.dynamic_bytes as u32));
    }
    let mut text = ".version 6.4\n.target sm_70\n.address_size 64\n".to_owned();
    for (number, file) in (1..).zip(&files) {
        let is_safe = |character: char| character.is_ascii() && !character.is_control() && character != '"';
        _ = writeln!(
            text,
            ".file {number} \"{}\"",
            file.replace('\\', "/").replace(|character| !is_safe(character), "?")
        );
    }
    if entries.iter().any(|&(_, dynamic_bytes)| dynamic_bytes > 0) {
        _ = writeln!(text, ".extern .shared .align 16 .b8 {}[];", layout::DYNAMIC);
    }
    Ok(Emitted { text: text + &strings.declarations() + &maths::library(&functions) + &bodies, entries })
}

/// Whether it has only what Heddle's compiler makes.
fn is_writable(kernel: &Kernel) -> bool {
    use Alu::*;
    let ends = kernel.blocks.iter().all(|block| match block.end {
        End::Barrier(barrier) => barrier == Barrier::WHOLE,
        End::Exchange(..) => false,
        End::Jump(_) | End::Branch { .. } | End::Exit => true,
    });
    ends && kernel.ops().all(|op| match op {
        Op::Compute { op, .. } => {
            !matches!(op, MulAdd | MulHigh | MulWide | DivTotal | RemTotal | ShlClamped | ShrClamped | Select)
        }
        Op::Access(access) => match access.verb {
            Verb::Apply { .. } | Verb::Update(Update::AddFlushing | Update::Inc | Update::Dec, _) => false,
            _ => access.base().is_some(),
        },
        Op::Extent { .. }
        | Op::Shuffle { .. }
        | Op::Ballot { .. }
        | Op::Vote { .. }
        | Op::Iterate { .. }
        | Op::Line { .. }
        | Op::Fence(_)
        | Op::WarpBarrier
        | Op::Assert(_)
        | Op::AssertPositive(_) => true,
        _ => false,
    })
}

/// Every name of the emitter's own has a `$`, so none of these is one.
fn identifier(name: &str) -> String {
    let name = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && !["WARP_SZ", "function_name", "inlined_at", "vprintf"].contains(&&*name);
    if is_plain { name } else { format!("k{name}") }
}

/// A small type has that of its loads and stores.
fn suffix(ty: Type) -> &'static str {
    ["pred", "s32", "u32", "s64", "u64", "f32", "f64", "u8", "u8", "u16", "u16", "u16"][ty as usize]
}

fn untyped(ty: Type) -> &'static str {
    if ty.is_small() { "b32" } else { ["pred", "b32", "b32", "b64", "b64", "b32", "b64"][ty as usize] }
}

fn literal(ty: Type, bits: u64) -> String {
    match ty {
        Type::F32 => format!("0f{bits:08X}"),
        Type::F64 => format!("0d{bits:016X}"),
        Type::S32 => (bits as i32).to_string(),
        Type::S64 | Type::U64 => format!("{bits:#x}"),
        Type::Pred | Type::U32 | Type::S8 | Type::U8 | Type::S16 | Type::U16 | Type::F16 => bits.to_string(),
    }
}

fn register(ty: Type, number: usize) -> String {
    format!("%{}{number}", if ty.is_small() { "r" } else { ["p", "r", "r", "rd", "rd", "r", "rd"][ty as usize] })
}

/// The body of a function. Its registers are untyped, and numbered in one series.
#[derive(Default)]
struct Code {
    text: String,
    registers: usize,
    /// Those of 16 bits have a series of their own.
    halves: usize,
}

impl Code {
    fn line(&mut self, text: impl std::fmt::Display) {
        _ = writeln!(self.text, "  {text};");
    }

    fn label(&mut self, name: &str) {
        _ = writeln!(self.text, "{name}:");
    }

    fn fresh(&mut self, ty: Type) -> String {
        self.registers += 1;
        register(ty, self.registers - 1)
    }

    /// An instruction whose result goes to a new register.
    fn op(&mut self, opcode: impl std::fmt::Display, result: Type, operands: &[&str]) -> String {
        let to = self.fresh(result);
        self.line(format!("{opcode} {to}, {}", operands.join(", ")));
        to
    }

    fn body(&self) -> String {
        let count = self.registers.max(1);
        let halves = if self.halves > 0 { format!("  .reg .b16 %h<{}>;\n", self.halves) } else { String::new() };
        let others = format!("  .reg .pred %p<{count}>;\n  .reg .b32 %r<{count}>;\n  .reg .b64 %rd<{count}>;\n");
        format!("{{\n{others}{halves}{}}}\n", self.text)
    }
}

struct Writer<'k> {
    kernel: &'k Kernel,
    checks: bool,
    code: Code,
    /// The registers that the prologue has filled.
    preset: HashMap<Operand, String>,
    buffers: Vec<memory::Located>,
    functions: BTreeSet<maths::Function>,
    /// The address of the count of threads that hold the block's slot in the pool of flags, if it has one.
    holders: Option<String>,
    masks: masks::Masks,
    /// Those of the whole module.
    strings: lines::Strings,
}

impl<'k> Writer<'k> {
    fn new(kernel: &'k Kernel, checks: bool) -> Self {
        let code = Code { registers: kernel.registers.len(), ..Code::default() };
        Self {
            kernel,
            checks,
            code,
            preset: Default::default(),
            buffers: Default::default(),
            functions: Default::default(),
            holders: None,
            masks: Default::default(),
            strings: Default::default(),
        }
    }

    /// Gives the declarations of the parameters.
    fn prologue(&mut self, layout: &layout::Layout) -> Vec<String> {
        let kernel = self.kernel;
        let mut parameters = Vec::new();
        self.locate_buffers(layout, &mut parameters);
        for (position, (name, ty)) in kernel.params.iter().enumerate() {
            let value = self.parameter(&mut parameters, name, *ty);
            self.preset.insert(Operand::Param(position), value);
        }
        for operand in kernel.ops().flat_map(Op::operands) {
            if let (Operand::Special(special), false) = (operand, self.preset.contains_key(&operand)) {
                let value = self.special(special);
                self.preset.insert(operand, value);
            }
        }
        self.count_loops();
        self.make_room_for_lines();
        for to in kernel.read_first() {
            self.code.line(format!("mov.{} {}, 0", untyped(kernel.registers[to.0]), self.register(to)));
        }
        parameters
    }

    /// Declares a parameter and loads it.
    fn parameter(&mut self, parameters: &mut Vec<String>, name: &str, ty: Type) -> String {
        let name = format!("{}${}", identifier(name), parameters.len());
        let stored = if ty == Type::Pred { "u8" } else { suffix(ty) };
        parameters.push(format!(".param .{stored} {name}"));
        self.load("param", ty, &name)
    }

    fn special(&mut self, special: Special) -> String {
        let (name, axis) = match special {
            Special::Thread(axis) => ("%tid.", axis),
            Special::Block(axis) => ("%ctaid.", axis),
            Special::Blocks(axis) => ("%nctaid.", axis),
            Special::Lane => return self.code.op("mov.u32", Type::U32, &["%laneid"]),
            // `%warpid` may change while a thread runs.
            Special::Warp => {
                let thread = self.thread();
                return self.code.op("shr.u32", Type::U32, &[&thread, "5"]);
            }
        };
        self.code.op("mov.u32", Type::U32, &[&format!("{name}{}", ["x", "y", "z"][usize::from(axis)])])
    }

    /// The thread's number in its block.
    fn thread(&mut self) -> String {
        let [x, y, z] = [0, 1, 2].map(|axis| self.special(Special::Thread(axis)));
        let [width, height, _] = self.kernel.threads;
        let row = self.code.op("mad.lo.u32", Type::U32, &[&z, &height.to_string(), &y]);
        self.code.op("mad.lo.u32", Type::U32, &[&row, &width.to_string(), &x])
    }

    fn register(&self, Register(number): Register) -> String {
        register(self.kernel.registers[number], number)
    }

    fn value(&mut self, operand: Operand) -> String {
        match operand {
            Operand::Register(register) => self.register(register),
            Operand::Immediate(Type::Pred, bits) => self.code.op("setp.ne.u32", Type::Pred, &[&bits.to_string(), "0"]),
            Operand::Immediate(ty, bits) => literal(ty, bits),
            Operand::Extent { buffer, axis } => self.buffers[buffer].extents[usize::from(axis)].clone(),
            Operand::Special(_) | Operand::Param(_) => self.preset[&operand].clone(),
        }
    }

    fn assign(&mut self, to: Register, value: &str) {
        self.code.line(format!("mov.{} {}, {value}", untyped(self.kernel.registers[to.0]), self.register(to)));
    }

    fn trap_if(&mut self, test: impl std::fmt::Display, operands: &[&str]) {
        if self.checks {
            let fails = self.code.op(test, Type::Pred, operands);
            self.code.line(format!("@{fails} trap"));
        }
    }

    fn blocks(&mut self, mut location: impl FnMut(Site) -> Option<String>) {
        let kernel = self.kernel;
        let mut shown = None;
        let mut locate = |code: &mut Code, site| {
            let new = location(site);
            if let Some(text) = new.as_ref().filter(|_| new != shown) {
                _ = writeln!(code.text, "  {text}");
            }
            shown = new;
        };
        for (number, block) in kernel.blocks.iter().enumerate() {
            self.code.label(&format!("$B{number}"));
            for instruction in &block.instructions {
                locate(&mut self.code, instruction.site);
                self.instruction(number, &instruction.op);
            }
            locate(&mut self.code, block.end_site);
            let to = match block.end {
                End::Jump(to) => to,
                End::Branch { condition, then, otherwise } => {
                    let condition = self.value(condition);
                    let falls = then == number + 1;
                    self.code.line(if falls {
                        format!("@!{condition} bra $B{otherwise}")
                    } else {
                        format!("@{condition} bra $B{then}")
                    });
                    if falls { then } else { otherwise }
                }
                End::Barrier(_) | End::Exchange(..) => {
                    self.code.line("bar.sync 0");
                    number + 1
                }
                End::Exit => {
                    self.release_slot();
                    self.code.line("ret");
                    number + 1
                }
            };
            if to != number + 1 {
                self.code.line(format!("bra $B{to}"));
            }
        }
    }

    fn instruction(&mut self, block: usize, op: &Op) {
        let values: Vec<_> = op.values().into_iter().map(|operand| self.value(operand)).collect();
        let values: Vec<_> = values.iter().map(String::as_str).collect();
        match *op {
            Op::Compute { op, ty, result, to, .. } => self.compute(op, [ty, result], to, &values),
            Op::Shuffle { mode, to, width, .. } => {
                let source = self.source(mode, values[1], width.map_or(32, u32::from));
                let mask = values.get(2).map_or("-1".to_owned(), |mask| self.members(block, mask, Some(&source)));
                self.shuffle(to, values[0], &source, &mask);
            }
            Op::Vote { vote, to, .. } => self.vote(block, vote, to, values[0], values[1]),
            Op::Line { ref template, values: ref operands } => self.line(template, operands, &values),
            Op::Iterate { .. } => self.iterate(block),
            Op::Ballot { to, .. } => {
                let votes = self.code.op("vote.sync.ballot.b32", Type::U32, &[values[0], "-1"]);
                self.code.line(format!("cvt.u64.u32 {}, {votes}", self.register(to)));
            }
            Op::Fence(strength) => self.fence(strength),
            Op::WarpBarrier => self.code.line("bar.warp.sync -1"),
            Op::Assert(_) => self.trap_if("not.pred", &values),
            Op::AssertPositive(_) => self.trap_if("setp.lt.s32", &[values[0], "1"]),
            _ => self.access(op, &values),
        }
    }

    /// PTX takes a distance modulo 32, so the lane that a shuffle reads is worked out here.
    fn source(&mut self, mode: Shuffle, by: &str, width: u32) -> String {
        let lane = self.special(Special::Lane);
        let code = &mut self.code;
        let in_group = (width - 1).to_string();
        let start = (width < 32).then(|| code.op("and.b32", Type::U32, &[&lane, &(32 - width).to_string()]));
        if mode == Shuffle::Index {
            let offset = code.op("and.b32", Type::U32, &[by, &in_group]);
            return start.map_or(offset.clone(), |start| code.op("or.b32", Type::U32, &[&start, &offset]));
        }
        let opcode = ["", "add.u32", "sub.u32", "xor.b32"][mode as usize];
        let other = code.op(opcode, Type::U32, &[&lane, by]);
        let (position, end) = match start {
            None => (other.clone(), width.to_string()),
            Some(start) if mode == Shuffle::Xor => {
                (other.clone(), code.op("add.u32", Type::U32, &[&start, &width.to_string()]))
            }
            Some(start) => (code.op("sub.u32", Type::U32, &[&other, &start]), width.to_string()),
        };
        let is_inside = code.op("setp.lt.u32", Type::Pred, &[&position, &end]);
        code.op("selp.b32", Type::U32, &[&other, &lane, &is_inside])
    }

    fn shuffle(&mut self, to: Register, value: &str, source: &str, mask: &str) {
        let ty = self.kernel.registers[to.0];
        let code = &mut self.code;
        let word = |code: &mut Code, word: &str| code.op("shfl.sync.idx.b32", Type::U32, &[word, source, "31", mask]);
        let received = match ty.bytes() {
            _ if ty == Type::Pred => {
                let own = code.op("selp.b32", Type::U32, &["1", "0", value]);
                let other = word(code, &own);
                code.op("setp.ne.u32", ty, &[&other, "0"])
            }
            ..=4 => word(code, value),
            _ => {
                let whole = code.op("mov.b64", ty, &[value]);
                let [low, high] = [(); 2].map(|()| code.fresh(Type::U32));
                code.line(format!("mov.b64 {{{low}, {high}}}, {whole}"));
                let both = format!("{{{}, {}}}", word(code, &low), word(code, &high));
                code.op("mov.b64", ty, &[&both])
            }
        };
        self.assign(to, &received);
    }
}

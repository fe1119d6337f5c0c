//! Kernels, the procedures that they call, and their simple statements.

use heddle_calculus::ScalarType::{self, I32, U64};
use heddle_calculus::Space;
use heddle_interpreter::AccessKind;

use super::buffers::{Buffer, Handle, SEEN};
use super::indices::{Ordered, Permutation};
use super::scope::Scope;
use super::setting::{Level, Role};
use super::text::{atom, block, call, commas};
use super::{Generator, Slip};

const DEEPEST: usize = 3;

/// What a launch must know of a kernel.
#[derive(Clone)]
pub struct Signature {
    pub name: String,
    pub buffers: Vec<Handle>,
    pub takes_n: bool,
}

#[derive(Clone, Copy)]
enum Kind {
    Store,
    Assign,
    Read,
    Accumulate,
    Barrier,
    Handover,
    Branch,
    Loop,
    Exit,
    Let,
    Procedure,
    Move,
    Assert,
    Protocol,
    StrongStore,
    StrongLoad,
    Fence,
    Masked,
    Print,
}

impl Generator<'_> {
    /// How deeply the expressions of a statement may nest.
    pub fn depth(&mut self) -> usize {
        self.choices.weighted(if self.recipe.slips { &[3, 6, 1] } else { &[1, 5, 4] })
    }

    pub fn kernel(&mut self) -> Signature {
        self.uses.clear();
        let percent = match self.careless {
            None => 25,
            Some(Slip::Strength) => 95,
            Some(_) => 5,
        };
        self.synchronises = self.choices.chance(percent);
        let most = if self.recipe.slips { 1 + self.choices.dice(2) } else { 4 };
        let ((head, body), scope) =
            self.inside(Scope { role: Role::Kernel, is_device: true, ..Scope::default() }, |this| {
                let mut body = this.statements(1, most);
                body.extend(this.part("digest", Self::digest));
                (this.part("prologue", Self::prologue), body)
            });
        let buffers: Vec<_> = scope.buffers.iter().copied().filter(|it| !it.buffer.space.is_kernel_owned()).collect();
        let mut params: Vec<_> = buffers.iter().map(|&handle| self.parameter(handle, Role::Kernel)).collect();
        params.extend(scope.uses_n.then(|| "n: i32".to_owned()));
        let name = format!("k{}", "_again".repeat(self.kernels.len()));
        let threads = commas([self.geometry.width].into_iter().chain(self.geometry.height));
        let body = block(&[scope.declarations, head, body].concat());
        self.items.push(format!("kernel {name}({}) threads({threads}) {body}", commas(params)));
        Signature { name, buffers, takes_n: scope.uses_n }
    }

    /// Allocates the kernel's own buffers, and most often fills those that it reads.
    fn prologue(&mut self) -> Vec<String> {
        let own: Vec<_> = self.scope().buffers.iter().copied().filter(|it| it.buffer.space.is_kernel_owned()).collect();
        let mut lines: Vec<_> =
            own.iter().map(|it| format!("let {} = {};", it.name(), self.allocation(it.buffer))).collect();
        let filled: Vec<_> =
            own.iter().filter(|it| it.is_read && self.choices.chance(99)).map(|it| it.buffer).collect();
        lines.extend(filled.iter().map(|&buffer| self.initialisation(buffer)));
        lines.extend(filled.iter().any(|it| it.space == Space::Shared).then(|| "sync;".to_owned()));
        lines
    }

    /// Makes the variables part of the program's result.
    fn digest(&mut self) -> Option<String> {
        let scope = self.scope();
        let variables: Vec<_> = scope.vars.iter().chain(&scope.bindings).cloned().collect();
        if variables.is_empty() || !self.choices.chance(if self.recipe.slips { 5 } else { 95 }) {
            return None;
        }
        let cell = self.cell_of(SEEN, AccessKind::Write, Level::Lane, 0, true).text;
        let digest = variables.into_iter().map(|it| match it.ty {
            ty if ty.is_float() => call("to_bits", [it.name]).cast(ScalarType::U32, U64),
            ty => atom(it.name).cast(ty, U64),
        });
        digest.reduce(|so_far, next| so_far.with("*", 31).infix("+", &next)).map(|digest| format!("{cell} = {digest};"))
    }

    pub fn statements(&mut self, least: u32, most: u32) -> Vec<String> {
        self.list("statement", least, most, Self::statement)
    }

    fn statement(&mut self) -> Vec<String> {
        let nesting: usize = self.scopes.iter().map(|it| it.nesting).sum();
        let (nests, in_kernel) = (u32::from(nesting < DEEPEST), u32::from(self.scope().role == Role::Kernel));
        let (in_loop, at_top) = (u32::from(!self.scope().loops.is_empty()), u32::from(self.scope().nesting == 0));
        let (levels, orders) = (self.dwells(&[Slip::Level, Slip::Control]), self.dwells(&[Slip::Order, Slip::Credit]));
        let (accesses, has_vars) = (self.dwells(&[Slip::Access]), !self.scope().vars.is_empty());
        let assignments = if !self.recipe.slips {
            12
        } else if has_vars {
            20
        } else {
            3
        };
        let strong = u32::from(self.synchronises) * self.dwells(&[Slip::Strength]);
        let kind = self.choices.among(
            "statement",
            [
                (6, Kind::Store),
                (assignments * levels.max(accesses), Kind::Assign),
                (3 * accesses, Kind::Read),
                (3, Kind::Accumulate),
                (8 * levels, Kind::Barrier),
                (5 * nests * orders, Kind::Handover),
                (5 * nests * self.dwells(&[Slip::Control]), Kind::Branch),
                (5 * nests * levels.max(orders).max(self.dwells(&[Slip::Index])).isqrt(), Kind::Loop),
                ((1 + 5 * in_loop) * self.dwells(&[Slip::Control]).pow(1 + in_loop), Kind::Exit),
                (2 * accesses.pow(2), Kind::Let),
                (2 * nests * in_kernel * accesses, Kind::Procedure),
                (at_top * in_kernel, Kind::Move),
                (1, Kind::Assert),
                (20 * strong * nests, Kind::Protocol),
                (6 * strong, Kind::StrongStore),
                (3 * strong, Kind::StrongLoad),
                (3 * strong, Kind::Fence),
                (3 * nests * u32::from(self.may_leave_model() && !self.recipe.slips), Kind::Masked),
                (2 * self.prints(), Kind::Print),
            ],
        );
        let line = match kind {
            Kind::Barrier => return self.barrier(),
            Kind::Handover => return self.handover(),
            Kind::Loop => return self.repetition(None),
            Kind::Protocol => return self.protocol(),
            Kind::Masked => return self.masked_statement(),
            Kind::Print => self.print(),
            Kind::StrongStore => self.strong_store(),
            Kind::StrongLoad => self.strong_load(),
            Kind::Fence => self.fence(),
            Kind::Store => self.store(None).0,
            Kind::Assign => self.assignment(),
            Kind::Read => self.read(None).0,
            Kind::Accumulate => self.accumulation(None).0,
            Kind::Branch => self.branch(None),
            Kind::Exit => self.exit(),
            Kind::Let => self.binding(),
            Kind::Procedure => self.procedure(),
            Kind::Move => self.move_cursor(),
            Kind::Assert => self.assertion(),
        };
        vec![line]
    }

    pub fn store(&mut self, wanted: Option<Buffer>) -> (String, Buffer) {
        let depth = self.depth();
        let cell = self.cell(AccessKind::Write, Level::Lane, depth, wanted);
        let op = if self.choices.chance(20) { "+=" } else { "=" };
        if op == "+=" {
            self.scope().buffers.iter_mut().for_each(|it| it.is_read = true);
        }
        (format!("{} {op} {};", cell.text, self.scalar(cell.ty, Level::Lane, depth)), cell.buffer)
    }

    pub fn read(&mut self, wanted: Option<Buffer>) -> (String, Buffer) {
        let cell = self.cell(AccessKind::Read, Level::Lane, 1, wanted);
        let name = self.fresh("x");
        self.scope().bindings.push(super::scope::Variable { name: name.clone(), ty: cell.ty, level: Level::Lane });
        (format!("let {name} = {};", cell.text), cell.buffer)
    }

    pub fn accumulation(&mut self, wanted: Option<Buffer>) -> (String, Buffer) {
        let depth = self.depth();
        let cell = self.cell(AccessKind::Update, Level::Lane, depth, wanted);
        let bitwise = u32::from(!cell.ty.is_float());
        let extreme = u32::from(!cell.ty.is_float() || self.may_leave_model());
        let ops = [(5, "add"), (extreme, "min"), (extreme, "max"), (bitwise, "and"), (bitwise, "or"), (bitwise, "xor")];
        let op = self.choices.among("accumulation", ops);
        (format!("accum_{op}({}, {});", cell.text, self.scalar(cell.ty, Level::Lane, depth)), cell.buffer)
    }

    pub fn assignment(&mut self) -> String {
        let (ty, depth) = (self.scalar_type(), self.depth());
        let mut var = self.var(ty, Level::Lane);
        if var.level < self.control() && !self.slips(Slip::Control) {
            return self.binding();
        }
        let fixed = self.scope().bindings.iter().find(|it| it.name.starts_with('x')).cloned();
        if let Some(fixed) = fixed.filter(|_| self.slips(Slip::Access)) {
            var = fixed;
        }
        let op = if var.ty != ScalarType::Bool && self.choices.chance(30) { "+=" } else { "=" };
        let level = if var.level < Level::Lane && self.scope().is_device && self.slips(Slip::Level) {
            Level::Lane
        } else {
            var.level
        };
        format!("{} {op} {};", var.name, self.scalar(var.ty, level, depth))
    }

    pub fn binding(&mut self) -> String {
        let (ty, depth, is_device) = (self.scalar_type(), self.depth(), self.scope().is_device);
        let level =
            if is_device { self.choices.pick(&[Level::Lane, Level::Block]).max(self.control()) } else { Level::Block };
        if is_device && self.slips(Slip::Access) {
            let foreign = ["[1, 2]", "alloc global [i32; 1]", "if true { alloc shared [i32; 1] } else { return; }"];
            return format!("let _ = {};", self.choices.pick(&foreign));
        }
        let value = self.scalar(ty, level, depth);
        let structures = u32::from(is_device || !self.recipe.is_first_order);
        match self.choices.weighted(&[6, structures, structures * u32::from(ty == I32)]) {
            0 => format!("let {} = {value};", self.bind("x", ty, level)),
            1 => {
                let second = self.scalar(I32, level, depth);
                format!("let ({}, {}) = ({value}, {second});", self.bind("x", ty, level), self.bind("x", I32, level))
            }
            _ => {
                self.require("struct Pair { first: i32, second: i32 }");
                let (other, field) = (self.scalar(I32, level, depth), self.choices.pick(&["first", "second"]));
                format!("let {} = Pair {{ second: {value}, first: {other} }}.{field};", self.bind("x", I32, level))
            }
        }
    }

    fn assertion(&mut self) -> String {
        let condition =
            if self.choices.chance(10) { self.condition(Level::Lane, 1) } else { self.id(Level::Lane).with(">=", 0) };
        format!("assert({condition});")
    }

    pub fn move_cursor(&mut self) -> String {
        let permutation = self.choices.pick(&[Permutation::Reverse, Permutation::Rotate, Permutation::Identity]);
        let (cursor, thread) = (self.cursor(), self.thread());
        self.scope().cursor = permutation;
        format!("{cursor} = {};", self.permuted(thread, permutation))
    }

    /// A call of a new function, which is given the buffers that it uses.
    fn procedure(&mut self) -> String {
        let before = self.orderings();
        let scope =
            Scope { role: Role::Procedure, is_device: true, branches: self.control(), nesting: 1, ..Scope::default() };
        let (body, scope) = self.inside(scope, |this| this.statements(1, 3));
        if scope.exits > 0 {
            self.weaken(&before, Ordered::No);
        }
        let (mut params, mut arguments) = (Vec::new(), Vec::new());
        for handle in scope.buffers {
            params.push(self.parameter(handle, Role::Procedure));
            arguments.push(self.handle(handle.buffer, handle.is_read, handle.is_written));
        }
        params.extend(scope.uses_n.then(|| "n: i32".to_owned()));
        arguments.extend(scope.uses_n.then(|| atom("n")));
        self.scope().uses_n |= scope.uses_n;
        let name = self.fresh("p");
        self.items.push(format!("fn {name}({}) {}", commas(params), block(&[scope.declarations, body].concat())));
        format!("{};", call(&name, arguments))
    }
}

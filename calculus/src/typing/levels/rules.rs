//! The rules for uniformity, on the kernel core.
//!
//! Levels are `grid ⊑ block ⊑ warp ⊑ lane`. `c; Δ ⊢ s ⊣ Δ′; X` says that under control level `c`, statement `s`
//! takes the variables' levels from `Δ` to `Δ′`, and that `X` has the level of each exit that leaves it.
//! `Δ(view)` is the widest group whose threads have acquired the same writes. It starts at `grid`.

use super::{Exits, Integer, Level, Levels, LoopHead, Origin, Varying, merge};
use crate::Code;
use crate::kernel::{Cell, Expr, Label, Op, Stmt, Var};
use crate::term::{Exchange, Lanes, Scope};

impl Levels<'_> {
    /// Applies the statement's rule, and gives its name and the exits that leave the statement.
    pub(super) fn apply(&mut self, stmt: &Stmt, control: Varying) -> (&'static str, Exits) {
        let rule = match &stmt.op {
            Op::If { then, otherwise, .. } => return ("U-If", self.branch(stmt, [then, otherwise], control)),
            Op::Loop(body) => return ("U-Loop", self.repeat(body, control)),
            Op::Labelled(label, body) => return ("U-Label", self.labelled(*label, body, control)),
            Op::Exit(label) => return ("U-Exit", self.exit(stmt, *label, control)),
            Op::Assign { to, value } => self.assign(stmt, *to, value, control),
            Op::Load { to, cell } => self.load(stmt, *to, cell, control),
            Op::Rmw { op, to, .. } if op.is_atomic() => self.atomic(stmt, op.name(), *to, control),
            Op::Fence(_) => self.fence(stmt),
            Op::Store { .. } | Op::Rmw { .. } | Op::Assert(_) | Op::CheckStep(_) | Op::Print { .. } => Self::effect(),
            Op::Barrier(Scope::Block) => self.sync(stmt, control),
            Op::Barrier(Scope::Warp) => self.sync_warp(stmt, control),
            Op::Exchange { op, lanes, to, .. } if lanes.is_masked => self.masked(stmt, op.name(*lanes), *to, control),
            Op::Exchange { op, lanes, to, operands } => self.exchange(stmt, *op, *lanes, *to, operands, control),
        };
        (rule, Exits::new())
    }

    /// After a statement that some threads may leave, the rest runs under the control of that exit.
    ///
    /// ```text
    /// c; Δ ⊢ s₁ ⊣ Δ₁; X₁   c ⊔ X₁; Δ₁ ⊢ s₂ ⊣ Δ₂; X₂
    /// ────────────────────────────────────────────── U-Seq
    /// c; Δ ⊢ s₁; s₂ ⊣ Δ₂; X₁ ∪ X₂
    /// ```
    pub(super) fn sequence(&mut self, statements: &[Stmt], mut control: Varying) -> Exits {
        let mut all = Exits::new();
        for stmt in statements {
            for (label, exit) in self.statement(stmt, control) {
                if self.options.keeps(Code::ExitControl) {
                    control = control.join(exit);
                }
                match all.iter_mut().find(|(known, _)| *known == label) {
                    Some((_, known)) => *known = known.join(exit),
                    None => all.push((label, exit)),
                }
            }
        }
        all
    }

    /// Control flows into what is assigned or chosen under it. Kernel arguments are `grid`, `block.x` is
    /// `block`, `warp` is `warp`, and `thread.x` is `lane`.
    ///
    /// ```text
    /// ℓ = c ⊔ Δ(a₁) ⊔ … ⊔ Δ(aₙ)
    /// ───────────────────────────────────── U-Assign
    /// c; Δ ⊢ x = ⊕(a₁, …, aₙ) ⊣ Δ[x ↦ ℓ]; ∅
    /// ```
    fn assign(&mut self, stmt: &Stmt, to: Var, value: &Expr, control: Varying) -> &'static str {
        let operands = self.operands(stmt);
        let integer = self.computed(value);
        if operands.level == Level::Lane && integer.is_uniform() {
            return self.align(to, operands, integer, control);
        }
        self.set_integer(to, operands, integer, control);
        "U-Assign"
    }

    /// A warp may agree on a result and not on its operands. So `Δ` also gives an integer a pattern: in each lane it
    /// is `u + s·t + r`. The lanes share `u`, whose remainder by some modulus is known; `t` has the thread's
    /// coordinates; and `r` lies in a known range. `δ` carries patterns through `+`, `-`, `*`, shifts, masks and casts,
    /// and notes what cannot be negative. The warp agrees where `s` and `r` cancel, as in `thread.x - lane`, and where
    /// no multiple of `n` can come between two lanes: on `a >> k` and `a & -n` with `n` the `k`th power of two, on
    /// `a / n` if `a` is not negative, and on `a < b` and `a >= b` if `b` is a multiple of `n` that the warp agrees on.
    /// What is assigned under `lane` control has no pattern.
    ///
    /// ```text
    /// δ(⊕, Δ(a₁), …, Δ(aₙ)) = u   ℓ = c ⊔ warp
    /// ──────────────────────────────────────── U-Align
    /// c; Δ ⊢ x = ⊕(a₁, …, aₙ) ⊣ Δ[x ↦ ℓ]; ∅
    /// ```
    fn align(&mut self, to: Var, operands: Varying, integer: Integer, control: Varying) -> &'static str {
        self.set_integer(to, Varying { level: Level::Warp, ..operands }, integer, control);
        "U-Align"
    }

    /// Threads that read one cell read one value, or they would race with its writer. A `shared` buffer is
    /// `block`, and a `local` one `lane`. But a flag or a lock can order a write between two loads, so a
    /// `checked` buffer that the kernel changes varies as much as what its readers have acquired.
    ///
    /// ```text
    /// ℓ = c ⊔ Δ(b) ⊔ Δ(i) ⊔ (Δ(view) if b is checked and changed)
    /// ─────────────────────────────────────────────────────────── U-Load
    /// c; Δ ⊢ x = b[i] ⊣ Δ[x ↦ ℓ]; ∅
    /// ```
    fn load(&mut self, stmt: &Stmt, to: Var, cell: &Cell, control: Varying) -> &'static str {
        let named = if self.options.keeps(Code::IndexLevel) { self.operands(stmt) } else { self.atom(cell.buffer) };
        let view = self.view_of_load(cell, to);
        self.set(to, named.join(view), control);
        "U-Load"
    }

    /// Each thread may see another old value. `atomic_store` has no `x`.
    ///
    /// ```text
    /// ν = lane if o acquires, or if it reads a b that is checked and changed; else ν = Δ(view)
    /// ──────────────────────────────────────────────────────────────────────────────────────── U-Atomic
    /// c; Δ ⊢ x = atomic(b[i], a, o) ⊣ Δ[x ↦ lane, view ↦ ν]; ∅
    /// ```
    fn atomic(&mut self, stmt: &Stmt, name: &'static str, to: Option<Var>, control: Varying) -> &'static str {
        let level = if self.options.keeps(Code::AtomicLevel) { Level::Lane } else { self.operands(stmt).level };
        if let Some(to) = to {
            self.set(to, Varying::new(level, Origin::Result(name, stmt.span)), control);
        }
        self.note_acquire(stmt);
        "U-Atomic"
    }

    /// No thread waits at a fence, so it may run under any control.
    ///
    /// ```text
    /// ν = lane if o acquires; else ν = Δ(view)
    /// ──────────────────────────────────────── U-Fence
    /// c; Δ ⊢ fence(o) ⊣ Δ[view ↦ ν]; ∅
    /// ```
    fn fence(&mut self, stmt: &Stmt) -> &'static str {
        self.note_acquire(stmt);
        "U-Fence"
    }

    /// Accumulations, assertions and `print` are alike: they may run under any control, and change no level.
    ///
    /// ```text
    /// ────────────────────── U-Effect
    /// c; Δ ⊢ b[i] = a ⊣ Δ; ∅
    /// ```
    fn effect() -> &'static str {
        "U-Effect"
    }

    /// Both sides run under the condition's level, and the threads meet again after them.
    ///
    /// ```text
    /// c ⊔ Δ(a); Δ ⊢ sᵢ ⊣ Δᵢ; Xᵢ
    /// ──────────────────────────────────────────────────── U-If
    /// c; Δ ⊢ if a { s₁ } else { s₂ } ⊣ Δ₁ ⊔ Δ₂; X₁ ∪ X₂
    /// ```
    fn branch(&mut self, stmt: &Stmt, [then, otherwise]: [&[Stmt]; 2], control: Varying) -> Exits {
        let inside = control.join(Varying { condition: Some(stmt.span), exit: None, ..self.operands(stmt) });
        let before = self.vars.clone();
        let mut exits = self.sequence(then, inside);
        let after_then = std::mem::replace(&mut self.vars, before);
        exits.extend(self.sequence(otherwise, inside));
        merge(&mut self.vars, after_then.as_ref());
        exits
    }

    /// An exit from the loop raises the whole body's control, since the threads that stay run it again.
    ///
    /// ```text
    /// c ⊔ X; Δ′ ⊢ s ⊣ Δ₁; X   Δ ⊑ Δ′   Δ₁ ⊑ Δ′
    /// ──────────────────────────────────────── U-Loop
    /// c; Δ ⊢ loop { s } ⊣ Δ′; X
    /// ```
    fn repeat(&mut self, body: &[Stmt], control: Varying) -> Exits {
        let number = self.loops_seen;
        self.loops_seen += 1;
        self.loops.resize_with(self.loops.len().max(number + 1), LoopHead::default);
        merge(&mut self.vars, self.loops[number].vars.as_ref());
        self.loops[number].vars = self.vars.clone();
        let exits = self.sequence(body, control.join(self.loops[number].control));
        let head = &mut self.loops[number];
        // A body that always exits is not run again.
        if let Some(vars) = self.vars.take() {
            if self.options.keeps(Code::LoopLevels) {
                self.rose |= merge(&mut head.vars, Some(&vars));
            }
            if self.options.keeps(Code::LoopControl) {
                exits.iter().for_each(|(_, exit)| self.rose |= head.control.raise(*exit));
            }
        }
        exits
    }

    /// The threads that left for a label meet the others there, so control falls back to what it was.
    ///
    /// ```text
    /// c; Δ ⊢ s ⊣ Δ₁; X   Δ₂ is the join of Δ at each exit to L
    /// ──────────────────────────────────────────────────────── U-Label
    /// c; Δ ⊢ L: { s } ⊣ Δ₁ ⊔ Δ₂; X without L
    /// ```
    fn labelled(&mut self, label: Label, body: &[Stmt], control: Varying) -> Exits {
        let mut exits = self.sequence(body, control);
        exits.retain(|(target, _)| *target != label);
        merge(&mut self.vars, self.at_label.remove(&label).flatten().as_ref());
        exits
    }

    /// `break`, `continue` and `return` are all exits.
    ///
    /// ```text
    /// ─────────────────────────── U-Exit
    /// c; Δ ⊢ exit L ⊣ Δ; {L ↦ c}
    /// ```
    fn exit(&mut self, stmt: &Stmt, label: Label, control: Varying) -> Exits {
        merge(self.at_label.entry(label).or_default(), self.vars.take().as_ref());
        vec![(label, Varying { exit: control.exit.or(Some(stmt.span)), ..control })]
    }

    /// The whole block arrives, or none of it. Each thread then has what any of them has acquired.
    ///
    /// ```text
    /// c ⊑ block
    /// ────────────────────────────────────────── U-Sync
    /// c; Δ ⊢ sync ⊣ Δ[view ↦ Δ(view) ⊓ block]; ∅
    /// ```
    fn sync(&mut self, stmt: &Stmt, control: Varying) -> &'static str {
        self.require_uniform(stmt, "U-Sync", "sync", Code::SyncUniform, control);
        self.share_view(Level::Block);
        "U-Sync"
    }

    /// The whole warp arrives, or none of it.
    ///
    /// ```text
    /// c ⊑ warp   the block is whole warps
    /// ────────────────────────────────────────────── U-SyncWarp
    /// c; Δ ⊢ sync warp ⊣ Δ[view ↦ Δ(view) ⊓ warp]; ∅
    /// ```
    fn sync_warp(&mut self, stmt: &Stmt, control: Varying) -> &'static str {
        self.require_uniform(stmt, "U-SyncWarp", "sync warp", Code::WarpUniform, control);
        self.share_view(Level::Warp);
        "U-SyncWarp"
    }

    /// `ballot`, and `shuffle` from a lane that the warp agrees on, give `warp`. Any other shuffle gives `lane`, and
    /// so does one within groups that are smaller than the warp.
    ///
    /// ```text
    /// c ⊑ warp   the block is whole warps   ℓ = warp ⊔ Δ(from)
    /// ──────────────────────────────────────────────────────── U-Exchange
    /// c; Δ ⊢ x = shuffle(a, from) ⊣ Δ[x ↦ ℓ]; ∅
    /// ```
    fn exchange(
        &mut self,
        stmt: &Stmt,
        op: Exchange,
        lanes: Lanes,
        to: Var,
        operands: &[crate::kernel::Atom],
        control: Varying,
    ) -> &'static str {
        self.require_uniform(stmt, "U-Exchange", op.name(lanes), Code::WarpUniform, control);
        let least = if self.options.keeps(Code::ExchangeLevel) { Level::Warp } else { Level::Grid };
        let is_one_group = lanes.width.is_none_or(|width| u32::from(width) == self.warp);
        let level = match op {
            Exchange::Ballot | Exchange::Any | Exchange::All => least,
            _ if !self.options.keeps(Code::ShuffleLevel) => least,
            Exchange::Shuffle if is_one_group => self.atom(operands[1]).level.max(least),
            Exchange::Shuffle | Exchange::Down | Exchange::Up | Exchange::Xor => Level::Lane,
        };
        self.set(to, Varying::new(level, Origin::Result(op.name(lanes), stmt.span)), control);
        "U-Exchange"
    }

    /// The other exchanges under a mask are alike. Each may run under any control, since a lane that does not come is a
    /// trap. Lanes with different masks get different results.
    ///
    /// ```text
    /// ───────────────────────────────────────────────────── U-Masked
    /// c; Δ ⊢ x = shuffle_sync(m, a, from) ⊣ Δ[x ↦ lane]; ∅
    /// ```
    fn masked(&mut self, stmt: &Stmt, name: &'static str, to: Var, control: Varying) -> &'static str {
        self.set(to, Varying::new(Level::Lane, Origin::Result(name, stmt.span)), control);
        "U-Masked"
    }
}

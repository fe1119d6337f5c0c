//! Where statements go: to the host in the root space, and otherwise to the open kernel.
//!
//! A kernel's launch is placed when it closes. So the host can still prepare something for it while it is open, and must
//! close it before reading what it makes.

use heddle_calculus::term::Form;
use heddle_calculus::{Permission, ScalarType, Type};

use super::value::{Atom, Node, ROOT, Reads, Register, SpaceId};
use super::{Flattened, Flattener, Open, Scope, Stop};
use crate::lower::build::forms::{self, buffer_type, several};
use crate::lower::build::{Builder, Expr, Kernel, Mapping, Spill, TEMPORARY};

/// Whether a value must be worked out even if nothing uses it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    None,
    MayTrap,
}

impl Flattener<'_> {
    pub(super) fn host_scope(&mut self) -> &mut Scope {
        self.host.last_mut().expect("a function is being built")
    }

    /// The innermost scope of the host or of a kernel for the current space.
    pub(super) fn scope(&mut self) -> Flattened<&mut Scope> {
        if self.space == ROOT {
            return Ok(self.host_scope());
        }
        Ok(self.opened()?.scopes.last_mut().expect("a kernel has a body"))
    }

    pub(super) fn emit(&mut self, statement: Expr) -> Flattened<()> {
        let statement = statement.placed(self.span);
        self.scope().map(|scope| scope.statements.push(statement))
    }

    /// It goes before the open kernel's launch.
    pub(super) fn emit_on_host(&mut self, statement: Expr) {
        let statement = statement.placed(self.span);
        self.host_scope().statements.push(statement);
    }

    /// Has the host bind a value, if something uses it.
    pub(super) fn host_let(&mut self, name: &str, value: Expr) -> Expr {
        let variable = self.build.variable(name, value.ty().clone());
        let definition = self.build.definition(&variable, value);
        self.emit_on_host(definition);
        variable
    }

    /// Likewise for the results, each with a name and a type, of a module's function in the standard library.
    pub(super) fn host_call<const N: usize>(
        &mut self,
        results: [(&str, Type); N],
        (module, function): (&str, &str),
        arguments: &[&Expr],
    ) -> [Expr; N] {
        let variables = results.map(|(name, ty)| self.build.variable(name, ty));
        let all = several(variables.to_vec());
        let call = self.build.call_library(module, function, all.ty().clone(), arguments);
        let definition = self.build.definition(&all, call);
        self.emit_on_host(definition);
        variables
    }

    /// A count as a name or a literal, so that it can be used many times.
    pub(super) fn host_count(&mut self, name: &str, value: Expr) -> Expr {
        let is_plain = matches!(value.term().form, Form::Var(_) | Form::Const(_) | Form::Value(_));
        if is_plain { value } else { self.host_let(name, value) }
    }

    /// A buffer of zeros, with a cell for each instance of `space`.
    pub(super) fn allocate(&mut self, name: &str, ty: ScalarType, space: SpaceId) -> Expr {
        self.host_let(name, forms::alloc(ty, &self.spaces[space].count))
    }

    pub(super) fn opened(&mut self) -> Flattened<&mut Open> {
        if self.open.as_ref().is_none_or(|open| open.space != self.space) {
            self.close()?;
            self.open_kernel(Mapping::Thread);
        }
        Ok(self.open.as_mut().expect("it has just been opened"))
    }

    pub(super) fn open_kernel(&mut self, mapping: Mapping) {
        let kernel = self.build.begin_kernel(self.span, self.count(), mapping);
        self.open = Some(Open { kernel, space: self.space, scopes: vec![Scope::default()], is_after: false });
    }

    pub(super) fn kernel(&mut self) -> Flattened<&mut Kernel> {
        let kernel = self.opened()?.kernel;
        Ok(&mut self.build.kernels[kernel])
    }

    /// Names the open kernel after what it does, and gives its number.
    pub(super) fn name_kernel(&mut self, name: &str) -> Flattened<usize> {
        name.clone_into(&mut self.kernel()?.name);
        Ok(self.opened()?.kernel)
    }

    /// Lets the open kernel write a buffer.
    pub(super) fn may_write(&mut self, buffer: &Expr, permission: Permission) -> Flattened<()> {
        self.kernel().map(|kernel| kernel.writes.push((buffer.clone(), permission)))
    }

    /// The premise of whatever needs a launch of its own.
    pub(super) fn unconfined(&self) -> Flattened<()> {
        if self.confined.is_some() { Err(Stop::Unfit) } else { Ok(()) }
    }

    pub(super) fn close(&mut self) -> Flattened<()> {
        self.unconfined()?;
        if let Some(Open { kernel, mut scopes, is_after, .. }) = self.open.take() {
            let Kernel { after, body, .. } = &mut self.build.kernels[kernel];
            *if is_after { after } else { body } = scopes.swap_remove(0).statements;
            self.emit_on_host(Builder::launch(kernel));
        }
        Ok(())
    }

    /// A new variable for a scalar, on the host or in the open kernel, and the atom that stands for it.
    pub(super) fn fresh(&mut self, name: &str, ty: ScalarType) -> Flattened<(Expr, Atom)> {
        let variable = self.build.variable(name, Type::Scalar(ty));
        if self.space == ROOT {
            return Ok((variable.clone(), Atom::host(variable)));
        }
        Ok((variable.clone(), Atom::new(ty, Node::Register(self.register(variable)?))))
    }

    fn register(&mut self, value: Expr) -> Flattened<Register> {
        let open = self.opened()?;
        Ok(Register { kernel: open.kernel, space: open.space, depth: open.scopes.len() - 1, value })
    }

    /// Works out a value here and now.
    pub(super) fn compute(&mut self, value: Expr, effect: Effect) -> Flattened<Atom> {
        let (variable, atom) = self.fresh(TEMPORARY, value.scalar_type())?;
        let statement = match effect {
            Effect::None => self.build.definition(&variable, value),
            Effect::MayTrap => forms::bind(&variable, value),
        };
        self.emit(statement).map(|()| atom)
    }

    /// Works out here and now a value that cannot trap.
    pub(super) fn define<const N: usize>(
        &mut self,
        operands: [&Atom; N],
        make: impl FnOnce([Expr; N]) -> Expr,
    ) -> Flattened<Atom> {
        let operands = self.exprs(operands)?;
        self.compute(make(operands), Effect::None)
    }

    pub(super) fn statement<const N: usize>(
        &mut self,
        operands: [&Atom; N],
        make: impl FnOnce([Expr; N]) -> Expr,
    ) -> Flattened<()> {
        let operands = self.exprs(operands)?;
        self.emit(make(operands))
    }

    /// Traps unless `0 <= index < extent`.
    pub(super) fn assert_inside(&mut self, index: &Atom, extent: &Atom) -> Flattened<()> {
        self.statement([index, extent], |[index, extent]| forms::assert(is_inside(&index, &extent)))
    }

    pub(super) fn exprs<const N: usize>(&mut self, atoms: [&Atom; N]) -> Flattened<[Expr; N]> {
        let all = self.all_exprs(atoms)?;
        Ok(std::array::from_fn(|position| all[position].clone()))
    }

    pub(super) fn all_exprs<'a>(&mut self, atoms: impl IntoIterator<Item = &'a Atom>) -> Flattened<Vec<Expr>> {
        atoms.into_iter().map(|atom| self.expr(atom)).collect()
    }

    /// What gives the atom here.
    pub(super) fn expr(&mut self, atom: &Atom) -> Flattened<Expr> {
        Ok(self.placed(atom)?.0)
    }

    /// With how many branches and loops it is declared inside.
    fn placed(&mut self, atom: &Atom) -> Flattened<(Expr, usize)> {
        let (value, depth) = heddle_calculus::deeper(|| match &*atom.node {
            Node::Host(value) => Ok((value.clone(), 0)),
            Node::Deferred(name, value) => Ok((self.deferred(name, value), 0)),
            _ if self.space == ROOT => Ok((self.fetch(atom)?, 0)),
            Node::Index(space) if *space == self.space => Ok((self.kernel()?.index.clone(), 0)),
            Node::Index(space) => self.placed(&self.owner(self.space, *space).named("owner")),
            Node::Register(register) if register.kernel == self.opened()?.kernel => {
                Ok((register.value.clone(), register.depth))
            }
            Node::Register(register) => {
                let column = self.spill(atom, register);
                self.placed(&column)
            }
            Node::Formula { template, operands, .. } => self.hoisted(template, operands),
        })?;
        if let Some(hint) = &atom.hint {
            self.build.hint(&value, hint);
        }
        Ok((value, depth))
    }

    /// A formula is worked out once, as far out as its operands allow.
    fn hoisted(&mut self, template: &Expr, operands: &[Atom]) -> Flattened<(Expr, usize)> {
        let (operands, depths): (Vec<_>, Vec<_>) =
            operands.iter().map(|operand| self.placed(operand)).collect::<Flattened<_>>()?;
        let value = template.filled(&operands);
        let depth = depths.into_iter().max().unwrap_or(0);
        if let Some(variable) = self.opened()?.scopes[depth].known.get(&value) {
            return Ok((variable.clone(), depth));
        }
        let variable = self.build.variable(TEMPORARY, value.ty().clone());
        let definition = self.build.definition(&variable, value.clone()).placed(self.span);
        let scope = &mut self.opened()?.scopes[depth];
        scope.statements.push(definition);
        scope.known.insert(value, variable.clone());
        Ok((variable, depth))
    }

    fn deferred(&mut self, name: &str, value: &Expr) -> Expr {
        if let Some(variable) = self.host.iter().find_map(|scope| scope.known.get(value)) {
            return variable.clone();
        }
        let variable = self.host_let(name, value.clone());
        self.host_scope().known.insert(value.clone(), variable.clone());
        variable
    }

    /// Brings a scalar of the root space to the host.
    fn fetch(&mut self, atom: &Atom) -> Flattened<Expr> {
        if let Some((_, variable)) = self.host.iter().flat_map(|scope| &scope.fetched).find(|known| known.0 == *atom) {
            return Ok(variable.clone());
        }
        let buffer = match &*atom.node {
            Node::Formula { template, operands, reads: Reads::Nothing } => {
                return Ok(template.filled(&self.all_exprs(operands)?));
            }
            Node::Formula { reads: Reads::Column(buffer, space), .. }
                if self.spaces[*space].count.known() == Some(1) =>
            {
                buffer.clone()
            }
            _ => {
                let single = self.single_space();
                self.within(single, |this| {
                    let buffer = this.column(atom)?;
                    this.name_kernel("fetch").map(|_| buffer)
                })?
            }
        };
        self.close()?;
        let variable = self.host_let(TEMPORARY, forms::first_cell(&buffer));
        self.host_scope().fetched.push((atom.clone(), variable.clone()));
        Ok(variable)
    }

    /// Has a kernel store the register that holds `atom`, and gives the column.
    pub(super) fn spill(&mut self, atom: &Atom, register: &Register) -> Atom {
        let known = self.build.kernels[register.kernel].spills.iter().find(|spill| spill.register == register.value);
        let buffer = known.map(|spill| spill.buffer.clone()).unwrap_or_else(|| {
            let name = format!("all_{}", atom.hint.as_deref().unwrap_or("values"));
            let buffer = self.build.variable(&name, buffer_type(atom.ty));
            let spill = Spill { register: register.value.clone(), buffer: buffer.clone() };
            self.build.kernels[register.kernel].spills.push(spill);
            buffer
        });
        Atom { hint: atom.hint.clone(), ..Atom::column(&buffer, register.space) }
    }

    /// A buffer with the atom of each instance of the current space. The open kernel may have yet to fill it.
    pub(super) fn column(&mut self, atom: &Atom) -> Flattened<Expr> {
        self.unconfined()?;
        let stored = match &*atom.node {
            _ if atom.buffer_over(self.space).is_some() => atom.clone(),
            Node::Register(register) if register.space == self.space => self.spill(atom, register),
            _ => {
                let value = self.expr(atom)?;
                let register = self.register(value)?;
                self.spill(atom, &register)
            }
        };
        Ok(stored.buffer_over(self.space).expect("a spill is a column").clone())
    }
}

/// `0 <= index && index < extent`
pub fn is_inside(index: &Expr, extent: &Expr) -> Expr {
    Expr::from(0).at_most(index).and(index.below(extent))
}

//! Writes a host for the model: `main` itself if it is first-order, and otherwise the launches that it made.
//!
//! The model has no arrays, so an array of scalars becomes a `host` buffer that is written once.

use heddle_calculus::term::{Form, Pattern, Term};
use heddle_calculus::{
    Permission, Prim, Program, Scalar, ScalarType, Shape, Space, StreamOp, Strength, Type, Value, deeper,
};

use crate::text::{DISCARD, Sort, bits, declarations, list, literal, operation, primitive, variable};
use crate::trace::{Given, Launch};

/// The model's `main`, and the operands that hold its result.
pub struct Main {
    pub code: String,
    pub results: String,
}

impl Main {
    /// `None` if it is outside the fragment.
    pub fn of(program: &Program, arguments: &[Value]) -> Option<Self> {
        let body = &program.functions[program.main?].body;
        let mut host = Host { slots: vec![None; body.locals.len()], ..Host::default() };
        for (param, argument) in body.params.iter().zip(arguments) {
            let Pattern::Bind(slot) = param.pattern else { return None };
            let value = host.data(argument)?;
            host.slots[slot.0] = Some(host.copied(&[value]));
        }
        let results = host.term(program, &body.term)?;
        Some(host.finish(&results))
    }

    /// Makes each launch on new buffers with the contents that it began with.
    pub fn making(program: &Program, launches: &[Launch]) -> Self {
        let mut host = Host::default();
        for launch in launches {
            let grid = launch.blocks[..program.kernels[launch.kernel].rank].iter();
            let mut operands: Vec<_> = grid.map(|&extent| integer(extent)).collect();
            operands.extend(launch.arguments.iter().map(|argument| match argument {
                Given::Scalar(scalar) => constant(*scalar),
                Given::Buffer(buffer, cells) => {
                    host.filled(buffer.space, buffer.element.scalar_at(0), buffer.shape, cells)
                }
            }));
            host.effect(&format!("(Launch {})", launch.kernel), &operands);
        }
        host.finish(&[])
    }
}

#[derive(Clone)]
struct Operand {
    text: String,
    sort: Sort,
}

/// A value as its leaves: none for `()`, and several for a tuple.
type Leaves = Vec<Operand>;

fn constant(scalar: Scalar) -> Operand {
    Operand { text: literal(scalar), sort: Sort::Scalar(scalar.ty()) }
}

fn integer(n: u32) -> Operand {
    constant(Scalar::I32(n as i32))
}

/// Whether each part is one leaf.
fn is_flat_tuple(ty: &Type) -> bool {
    matches!(ty, Type::Tuple(parts) if !parts.iter().any(|it| matches!(it, Type::Tuple(_))))
}

#[derive(Default)]
struct Host {
    variables: Vec<Sort>,
    statements: Vec<String>,
    slots: Vec<Option<Leaves>>,
    /// For each enclosing loop, the label of `break`. That of `continue` is the next.
    loops: Vec<usize>,
    /// For each enclosing `on`, how many loops are around it, and the stream that was current before it.
    outer_streams: Vec<(usize, Operand)>,
    labels: usize,
}

impl Host {
    fn finish(self, results: &[Operand]) -> Main {
        let code = format!("{} {}", declarations(self.variables), list(self.statements));
        Main { code, results: list(results.iter().map(|it| &it.text)) }
    }

    fn emit(&mut self, to: &str, op: &str, operands: &[Operand]) {
        self.statements.push(operation(to, op, operands.iter().map(|it| &it.text)));
    }

    fn effect(&mut self, op: &str, operands: &[Operand]) {
        self.emit(&DISCARD.to_string(), op, operands);
    }

    fn fresh(&mut self, sort: Sort) -> Operand {
        self.variables.push(sort);
        Operand { text: variable(self.variables.len() - 1).to_string(), sort }
    }

    fn define(&mut self, sort: Sort, op: &str, operands: &[Operand]) -> Operand {
        let to = self.fresh(sort);
        self.emit(&to.text, op, operands);
        to
    }

    fn copied(&mut self, value: &[Operand]) -> Leaves {
        value.iter().map(|leaf| self.define(leaf.sort, "Assign", std::slice::from_ref(leaf))).collect()
    }

    /// `None` if the types differ, since the model's variable would need their join.
    fn assign(&mut self, to: &[Operand], value: &[Operand]) -> Option<()> {
        to.iter().map(|it| it.sort).eq(value.iter().map(|it| it.sort)).then(|| {
            to.iter().zip(value).for_each(|(to, leaf)| self.emit(&to.text, "Assign", std::slice::from_ref(leaf)));
        })
    }

    fn allocate(&mut self, space: Space, permission: Permission, element: ScalarType, extents: &[Operand]) -> Operand {
        let sort = Sort::Buffer { space, permission, element, rank: extents.len() };
        self.define(sort, &format!("(Alloc {space:?} {permission:?} {element:?})"), extents)
    }

    fn filled(&mut self, space: Space, element: ScalarType, shape: Shape, cells: &[Scalar]) -> Operand {
        let extents: Vec<_> = shape.extents().iter().map(|&extent| integer(extent)).collect();
        let buffer = self.allocate(space, Permission::Mut, element, &extents);
        let fill = format!("(Fill {element:?} {} {})", list(shape.extents()), list(cells.iter().copied().map(bits)));
        self.effect(&fill, std::slice::from_ref(&buffer));
        buffer
    }

    fn data(&mut self, value: &Value) -> Option<Operand> {
        let scalar = |it: Value| if let Value::Scalar(scalar) = it { Some(scalar) } else { None };
        let Value::Array(array) = value else { return scalar(value.clone()).map(constant) };
        let cells = array.iter().map(scalar).collect::<Option<Vec<_>>>()?;
        Some(self.filled(Space::Host, cells.first()?.ty(), *array.shape(), &cells))
    }

    fn moved(&mut self, to: Space, timing: &str, from: &Operand) -> Option<Operand> {
        let Sort::Buffer { element, rank, .. } = from.sort else { return None };
        let extent = |axis| self.define(Sort::Scalar(ScalarType::I32), "Dim", &[from.clone(), integer(axis)]);
        let extents: Vec<_> = (0..rank as u32).map(extent).collect();
        let buffer = self.allocate(to, Permission::Mut, element, &extents);
        self.effect(&format!("(Copy {timing})"), &[buffer.clone(), from.clone()]);
        Some(buffer)
    }

    fn nested(&mut self, inside: impl FnOnce(&mut Self) -> Option<()>) -> Option<String> {
        let outer = std::mem::take(&mut self.statements);
        inside(self)?;
        Some(list(std::mem::replace(&mut self.statements, outer)))
    }

    fn term(&mut self, program: &Program, term: &Term) -> Option<Leaves> {
        deeper(|| match &term.form {
            Form::Seq => term.operands.iter().try_fold(Leaves::new(), |_, statement| self.term(program, statement)),
            Form::While(body) => {
                self.repeat(program, |this| this.term(program, &term.operands[0])?.pop(), body, |_| {})
            }
            _ => {
                let operands = term.operands.iter().map(|it| self.term(program, it)).collect::<Option<Vec<_>>>()?;
                self.form(program, term, &operands.concat())
            }
        })
    }

    fn form(&mut self, program: &Program, term: &Term, operands: &[Operand]) -> Option<Leaves> {
        let scalar = |it: &Operand| if let Sort::Scalar(ty) = it.sort { Some(ty) } else { None };
        let leaf = match &term.form {
            Form::Value(Value::Scalar(scalar)) => constant(*scalar),
            Form::Const(index) if let Value::Scalar(scalar) = program.constants[*index].value => constant(scalar),
            Form::Prim(op) => {
                let ty = op.result_type(&operands.iter().map(scalar).collect::<Option<Vec<_>>>()?)?;
                self.define(Sort::Scalar(ty), &primitive(*op), operands)
            }
            Form::Dim => self.define(Sort::Scalar(ScalarType::I32), "Dim", operands),
            Form::Index if let Sort::Buffer { element, .. } = operands.first()?.sort => {
                self.define(Sort::Scalar(element), "Load", operands)
            }
            Form::Array(element) => {
                let cells = term.operands.iter().map(Term::literal).collect::<Option<Vec<_>>>()?;
                let element = cells.first().map(|it| it.ty()).or(element.scalar())?;
                self.filled(Space::Host, element, Shape::new(&[cells.len()])?, &cells)
            }
            &Form::Alloc { permission, space, element } => {
                self.allocate(space, permission, element.scalar()?, operands)
            }
            Form::Upload(_) => self.moved(Space::Global, "AtOnce", operands.first()?)?,
            Form::Download => self.moved(Space::Host, "Waiting", operands.first()?)?,
            Form::View => self.define(operands.first()?.sort, "(Command View)", operands),
            Form::Stream(op) => {
                let command = format!("(Command {op:?})");
                match op {
                    StreamOp::Devices => self.define(Sort::Scalar(ScalarType::I32), &command, operands),
                    StreamOp::New => self.define(Sort::Stream, &command, operands),
                    StreamOp::Record => self.define(Sort::Event, &command, operands),
                    StreamOp::After | StreamOp::Wait => {
                        self.effect(&command, operands);
                        return Some(Leaves::new());
                    }
                }
            }
            Form::Rmw(op, Strength { order, scope }, _) => {
                let Sort::Buffer { element, rank, .. } = operands.first()?.sort else { return None };
                let (indices, values) = operands[1..].split_at_checked(rank)?;
                let (op, operands) = (
                    format!("(Rmw {op:?} {order:?} {scope:?} {element:?})"),
                    [&operands[..1], values, indices].concat(),
                );
                if term.ty.scalar().is_none() {
                    self.effect(&op, &operands);
                    return Some(Leaves::new());
                }
                self.define(Sort::Scalar(element), &op, &operands)
            }
            Form::Value(_)
            | Form::Var(_)
            | Form::Tuple
            | Form::Let { .. }
            | Form::Assign { .. }
            | Form::Store(_)
            | Form::Assert
            | Form::Copy
            | Form::CopyAsync
            | Form::Fence(_)
            | Form::On(_)
            | Form::Launch(_)
            | Form::If(_)
            | Form::Logic { .. }
            | Form::For { .. }
            | Form::Break
            | Form::Continue => return self.control(program, term, operands),
            Form::Seq | Form::While(_) => unreachable!("`term` takes these"),
            // The model's host has none of these.
            Form::Number(_)
            | Form::Const(_)
            | Form::Lambda(_)
            | Form::Id(_)
            | Form::Struct { .. }
            | Form::Field(_)
            | Form::Builtin(_)
            | Form::Index
            | Form::Print(_)
            | Form::Scratch(_)
            | Form::Sync(_)
            | Form::Exchange(..)
            | Form::Call
            | Form::Return
            | Form::Comprehension(_)
            | Form::OnDevice(_)
            | Form::Frame(_)
            | Form::Resume { .. } => return None,
        };
        Some(vec![leaf])
    }

    fn control(&mut self, program: &Program, term: &Term, operands: &[Operand]) -> Option<Leaves> {
        match &term.form {
            Form::Value(Value::Unit) | Form::Let { pattern: Pattern::Ignore, .. } => {}
            Form::Tuple => return Some(operands.to_vec()),
            Form::Var(slot) => return Some(self.copied(&self.slots[slot.0].clone()?)),
            // A buffer's declared type may take away its permission.
            Form::Let { pattern: Pattern::Bind(slot), ty, .. } if !ty.as_ref().is_some_and(|it| it.holds_buffer()) => {
                self.slots[slot.0] = Some(self.copied(operands));
            }
            Form::Let { pattern: Pattern::Tuple(parts), ty: None, .. } if is_flat_tuple(&term.operands[0].ty) => {
                for (part, leaf) in parts.iter().zip(operands.chunks(1)) {
                    let Pattern::Bind(slot) = part else { return None };
                    self.slots[slot.0] = Some(self.copied(leaf));
                }
            }
            Form::Assign { slot, path } if path.is_empty() => self.assign(&self.slots[slot.0].clone()?, operands)?,
            Form::Store(_) => {
                let mut operands = operands.to_vec();
                operands[1..].rotate_right(1);
                self.effect("Store", &operands);
            }
            Form::Assert => self.effect("Assert", operands),
            Form::Copy => self.effect("(Copy Waiting)", operands),
            Form::CopyAsync => self.effect("(Copy Queued)", operands),
            Form::Fence(Strength { order, scope }) => self.effect(&format!("(Fence {order:?} {scope:?})"), operands),
            Form::On(body) => {
                let outer = self.switch(operands.first()?);
                self.outer_streams.push((self.loops.len(), outer.clone()));
                let result = self.term(program, body)?;
                self.outer_streams.pop();
                self.switch(&outer);
                return Some(result);
            }
            Form::Launch(index) => {
                let mut operands = operands.to_vec();
                operands.rotate_right(program.kernels[*index].rank);
                self.effect(&format!("(Launch {index})"), &operands);
            }
            Form::If(branches) => return self.branch(program, operands.first()?, branches.each_ref()),
            Form::Logic { conjunction, right } => {
                let decided = Term::value(term.span, Scalar::Bool(!conjunction));
                let sides = if *conjunction { [&**right, &decided] } else { [&decided, &**right] };
                return self.branch(program, operands.first()?, sides);
            }
            Form::For { counter, body, .. } => {
                let [first, end, step] = operands else { return None };
                self.effect("CheckStep", std::slice::from_ref(step));
                let index = self.define(first.sort, "Assign", std::slice::from_ref(first));
                self.slots[counter.0] = Some(vec![index.clone()]);
                let test = |this: &mut Self| {
                    Some(this.define(
                        Sort::Scalar(ScalarType::Bool),
                        &primitive(Prim::Lt),
                        &[index.clone(), end.clone()],
                    ))
                };
                let advance = |this: &mut Self| this.emit(&index.text, "Advance", &[index.clone(), step.clone()]);
                return self.repeat(program, test, body, advance);
            }
            Form::Break => self.leave(*self.loops.last()?),
            Form::Continue => self.leave(self.loops.last()? + 1),
            _ => return None,
        }
        Some(Leaves::new())
    }

    /// Makes a stream current, and gives the one that was.
    fn switch(&mut self, stream: &Operand) -> Operand {
        self.define(Sort::Stream, "(Command On)", std::slice::from_ref(stream))
    }

    /// An exit from an iteration also ends each `on` inside it.
    fn leave(&mut self, label: usize) {
        if let Some((_, outer)) = self.outer_streams.iter().find(|(loops, _)| *loops == self.loops.len()).cloned() {
            self.switch(&outer);
        }
        self.statements.push(format!("(Exit {label})"));
    }

    fn branch(&mut self, program: &Program, condition: &Operand, [then, otherwise]: [&Term; 2]) -> Option<Leaves> {
        let mut result = Leaves::new();
        let then = self.nested(|this| this.term(program, then).map(|value| result = this.copied(&value)))?;
        let otherwise =
            self.nested(|this| this.term(program, otherwise).and_then(|value| this.assign(&result, &value)))?;
        self.statements.push(format!("(If {} {then} {otherwise})", condition.text));
        Some(result)
    }

    fn repeat(
        &mut self,
        program: &Program,
        test: impl FnOnce(&mut Self) -> Option<Operand>,
        body: &Term,
        advance: impl FnOnce(&mut Self),
    ) -> Option<Leaves> {
        let exit = self.labels + 1;
        self.labels += 2;
        let iteration = self.nested(|this| {
            let condition = test(this)?;
            this.statements.push(format!("(If {} () ((Exit {exit})))", condition.text));
            this.loops.push(exit);
            let body = this.nested(|this| this.term(program, body).map(drop))?;
            this.loops.pop();
            this.statements.push(format!("(Labelled {} {body})", exit + 1));
            advance(this);
            Some(())
        })?;
        self.statements.push(format!("(Labelled {exit} ((Loop {iteration})))"));
        Some(Leaves::new())
    }
}

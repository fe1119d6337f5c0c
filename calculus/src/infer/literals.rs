//! Gives each literal the type that its context asks for, and each closure parameter likewise.
//!
//! One walk gives each term a type that may have unknowns in it, and unifies those that must agree. Where a type
//! follows from one that is still unknown, as an element's does from its array's, that projection waits until the end.
//! Then each hole is filled with what its unknown has become, or with a default. These types are only as exact as the
//! holes need, and are not kept.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::forms;
use super::unify::{Class, Node, Ty, Unifier};
use crate::term::{Body, Digits, Field, Form, Number, Pattern, Scratch, Term};
use crate::{
    BufferType, Builtin, CellType, Code, Diagnostic, Extents, Prim, Scalar, ScalarType, Span, StructType, Type, Value,
};

/// What a body can name, while its program is still being elaborated.
pub trait Items {
    fn type_of_function(&self, index: usize) -> Type;
    fn type_of_constant(&self, index: usize) -> Type;
    fn params_of_kernel(&self, index: usize) -> &[Type];
    fn scratch(&self) -> &[Scratch];
    fn instance(&mut self, template: &StructType, arguments: Vec<Type>) -> Type;
}

/// What is found out about a body.
pub struct Found {
    pub ty: Type,
    /// An error for each literal that does not fit its type.
    pub misfits: Vec<Diagnostic>,
    /// The place and the name of each closure's parameter that is an `i32` only because nothing says otherwise.
    pub undecided: Vec<(Span, String)>,
    /// By place: the tuple of type arguments at each placeholder, and the type of each `==` or shuffle of more than a scalar.
    pub choices: FxHashMap<Span, Type>,
}

/// Something in the body that waits for a type.
enum Hole<'t> {
    Literal(&'t mut Form, Number, Span),
    Type(&'t mut Type),
    Param(&'t mut Type, Span, String),
    Scalar(&'t mut ScalarType),
    Cell(&'t mut CellType),
    Choice(Span),
}

/// How one type follows from another, which may not be known until later.
enum Projection {
    Element,
    Field(Field),
    /// The integer with a float's bits, or the other way round.
    Bits,
    Flattened,
    Downloaded,
    Uploaded,
    Viewed,
}

struct Inference<'t> {
    items: &'t mut dyn Items,
    types: Unifier,
    holes: Vec<(Hole<'t>, Ty)>,
    waiting: Vec<(Ty, Projection, Ty)>,
    slots: Vec<Ty>,
    result: Ty,
    breaks: bool,
}

/// Fills in the body.
pub fn give_types(items: &mut dyn Items, body: &mut Body) -> Found {
    let mut types = Unifier::default();
    let result = types.fresh();
    let mut pass =
        Inference { items, types, holes: Vec::new(), waiting: Vec::new(), slots: Vec::new(), result, breaks: false };
    let declared = body.result.clone();
    let (_, result) = pass.body(body, &[]);
    pass.settle();
    let mut misfits = Vec::new();
    let mut choices = FxHashMap::default();
    let mut undecided = Vec::new();
    for (hole, ty) in std::mem::take(&mut pass.holes) {
        let is_open = matches!(pass.types.node(ty), Node::Unknown(Class::Any));
        let ty = pass.resolve(ty);
        let scalar = ty.scalar().unwrap_or(ScalarType::I32);
        match hole {
            Hole::Type(hole) => *hole = ty,
            Hole::Param(hole, span, name) => {
                undecided.extend(is_open.then_some((span, name)));
                *hole = ty;
            }
            Hole::Scalar(hole) => *hole = scalar,
            Hole::Cell(hole) => *hole = CellType::of(&ty).unwrap_or(scalar.into()),
            Hole::Choice(span) => choices.extend(matches!(ty, Type::Tuple(_) | Type::Struct(_)).then_some((span, ty))),
            Hole::Literal(form, number, span) => {
                *form = Form::Value(Value::Scalar(number.at(scalar).unwrap_or_else(|| {
                    misfits.push(misfit(number, scalar).at(span).in_rule("T-Value"));
                    number.wrapped(scalar)
                })));
            }
        }
    }
    Found { ty: declared.unwrap_or_else(|| pass.resolve(result)), misfits, undecided, choices }
}

fn misfit(number: Number, ty: ScalarType) -> Diagnostic {
    let error = Diagnostic::new(Code::LiteralFits, format!("this literal does not fit `{ty}`"));
    match (number.digits, ty) {
        (Digits::Integer(..0), _) if ty.is_integer() && !ty.is_signed() => {
            error.advise(format!("a `{ty}` is never negative: use a signed type, or `{ty}::MAX` for all bits set"))
        }
        (_, ScalarType::I64 | ScalarType::U64 | ScalarType::F64) => {
            error.advise(format!("no type is wider: stay between `{ty}::MIN` and `{ty}::MAX`"))
        }
        (_, ScalarType::F16) => error.advise("the largest `f16` is 65504: use `f32`, or `f16::INFINITY`"),
        _ if ty.is_small() => {
            let [least, most] = ty.bounds();
            error.advise(format!("`{ty}` goes from {least} to {most}: use a wider type"))
        }
        _ => error,
    }
}

impl<'t> Inference<'t> {
    fn body(&mut self, body: &'t mut Body, captures: &[(usize, Ty)]) -> (Vec<Ty>, Ty) {
        let mut slots: Vec<_> = body.locals.iter().map(|_| self.types.fresh()).collect();
        captures.iter().for_each(|&(inner, ty)| slots[inner] = ty);
        let result = body.result.as_ref().map_or(self.types.fresh(), |ty| self.types.import(ty));
        let outer_slots = std::mem::replace(&mut self.slots, slots);
        let outer_result = std::mem::replace(&mut self.result, result);
        let mut params = Vec::new();
        for param in &mut body.params {
            let ty = if param.declared { self.types.import(&param.ty) } else { self.types.fresh() };
            self.bind(&param.pattern, ty);
            if !param.declared {
                let name = if let Pattern::Bind(slot) = param.pattern { &body.locals[slot.0].name } else { "_" };
                self.holes.push((Hole::Param(&mut param.ty, param.span, name.to_owned()), ty));
            }
            params.push(ty);
        }
        let value = self.term(&mut body.term);
        self.types.unify(value, result);
        self.slots = outer_slots;
        self.result = outer_result;
        (params, result)
    }

    fn resolve(&mut self, ty: Ty) -> Type {
        self.types.resolve(ty, &mut |template, arguments| self.items.instance(template, arguments))
    }

    fn bind(&mut self, pattern: &Pattern, ty: Ty) {
        match pattern {
            Pattern::Bind(slot) => self.types.unify(ty, self.slots[slot.0]),
            Pattern::Ignore => {}
            Pattern::Tuple(patterns) => {
                let parts: Vec<_> = patterns.iter().map(|_| self.types.fresh()).collect();
                self.expect(ty, Node::Tuple(parts.clone()));
                patterns.iter().zip(parts).for_each(|(pattern, part)| self.bind(pattern, part));
            }
        }
    }

    fn expect(&mut self, actual: Ty, expected: Node) {
        let expected = self.types.add_as(expected, true);
        self.types.unify(actual, expected);
    }

    fn expect_all<'x>(&mut self, actual: &[Ty], expected: impl IntoIterator<Item = &'x Type>) {
        for (&actual, expected) in actual.iter().zip(expected) {
            let expected = self.types.import_as(expected, true);
            self.types.unify(actual, expected);
        }
    }

    fn integers(&mut self, actual: &[Ty]) {
        self.expect_all(actual, std::iter::repeat(&Type::I32));
    }

    /// The one type of several terms. A term that gives no value has no say in it.
    fn alike(&mut self, types: &[Ty]) -> Ty {
        let Some(&first) = types.iter().find(|&&ty| !self.types.is_never(ty)).or(types.first()) else {
            return self.types.fresh();
        };
        types.iter().for_each(|&ty| self.types.unify(first, ty));
        first
    }

    /// The element type of what must be a one-dimensional array.
    fn elements(&mut self, array: Ty) -> Ty {
        let element = self.types.fresh();
        self.expect(array, Node::Array(element, Extents::unknown(1)));
        element
    }

    fn project(&mut self, from: Ty, projection: Projection) -> Ty {
        self.projected(from, &projection).unwrap_or_else(|| {
            let to = self.types.fresh();
            self.waiting.push((from, projection, to));
            to
        })
    }

    fn projected(&mut self, from: Ty, projection: &Projection) -> Option<Ty> {
        match (projection, self.types.node(from).clone()) {
            (Projection::Element, _) => self.types.element(from),
            (Projection::Field(field), _) => self.types.field(from, field),
            (Projection::Bits, Node::Known(Type::Scalar(ty))) => {
                let other = Prim::ToBits.result_type(&[ty]).or(Prim::FromBits.result_type(&[ty]))?;
                Some(self.types.scalar(other))
            }
            (Projection::Flattened, Node::Array(element, extents)) => {
                let element = if extents.rank() == 1 { self.elements(element) } else { element };
                Some(self.types.array(element))
            }
            (Projection::Downloaded, Node::Known(Type::Buffer(buffer))) => {
                Some(self.types.import(&forms::downloaded(&buffer)))
            }
            (Projection::Viewed, Node::Known(Type::Buffer(buffer))) => Some(self.types.import(&forms::viewed(&buffer))),
            (Projection::Downloaded, Node::Cells(buffer, element)) => {
                Some(self.types.add(Node::Array(element, buffer.extents)))
            }
            (Projection::Viewed, Node::Cells(mut buffer, element)) => {
                buffer.extents.0[0] = None;
                Some(self.types.add(Node::Cells(buffer, element)))
            }
            (Projection::Uploaded, Node::Array(element, extents)) => {
                let node = match *self.types.node(element) {
                    Node::Unknown(_) => return None,
                    Node::Known(Type::Scalar(ty)) => Node::Known(Type::Buffer(forms::uploaded(ty.into(), extents))),
                    _ => Node::Cells(forms::uploaded(ScalarType::I32.into(), extents), element),
                };
                Some(self.types.add(node))
            }
            _ => None,
        }
    }

    /// Follows the projections that had to wait. When none can go on, the first one's source takes its default.
    fn settle(&mut self) {
        let mut waiting: Vec<_> = std::mem::take(&mut self.waiting).into_iter().map(Some).collect();
        (0..waiting.len()).for_each(|number| self.follow(&mut waiting, number));
        for first in 0..waiting.len() {
            while let Some(number) = self.types.next_woken() {
                self.follow(&mut waiting, number);
            }
            if let Some((from, projection, to)) = waiting[first].take() {
                self.take_default(from, &projection, to);
            }
        }
    }

    /// Follows one waiting projection, or leaves it until more is known of its source.
    fn follow(&mut self, waiting: &mut [Option<(Ty, Projection, Ty)>], number: usize) {
        let Some((from, ref projection, to)) = waiting[number] else { return };
        match self.projected(from, projection) {
            Some(known) => {
                self.types.unify(known, to);
                waiting[number] = None;
            }
            None => self.types.watch(from, number),
        }
    }

    fn take_default(&mut self, from: Ty, projection: &Projection, to: Ty) {
        let default = match (projection, self.resolve(from)) {
            (Projection::Bits, Type::I32) => Type::Scalar(ScalarType::U32),
            (Projection::Bits | Projection::Uploaded, ty) => ty,
            _ => return,
        };
        self.expect_all(&[from], [&default]);
        self.projected(from, projection).inspect(|&known| self.types.unify(known, to));
    }

    fn term(&mut self, term: &'t mut Term) -> Ty {
        let Term { span, form, operands, ty } = term;
        // Only a placeholder has a type yet: the tuple of its open arguments, with what it stands for.
        if !matches!(ty, Type::Unknown) {
            let both = self.types.import_open(ty, FxHashMap::default());
            let [arguments, own] = [0, 1].map(|part| self.project(both, Projection::Field(Field::Position(part))));
            self.holes.push((Hole::Choice(*span), arguments));
            return own;
        }
        if let (Form::Prim(Prim::Cast(to)), [Term { form: Form::Number(number), .. }]) = (&*form, &mut operands[..]) {
            number.suffix = number.suffix.or(number.at(*to).map(|_| *to));
        }
        if let Form::Number(number) = *form {
            let class = if matches!(number.digits, Digits::Integer(_)) { Class::Integer } else { Class::Float };
            let ty = self.types.add(number.suffix.map_or(Node::Unknown(class), |ty| Node::Known(Type::Scalar(ty))));
            self.holes.push((Hole::Literal(form, number, *span), ty));
            return ty;
        }
        let taken_apart = match form {
            Form::Prim(Prim::Eq | Prim::Ne) => Some(0),
            Form::Exchange(op, lanes) if op.vote_type().is_none() => Some(usize::from(lanes.is_masked)),
            _ => None,
        };
        crate::deeper(|| {
            let always = operands.first().and_then(Term::literal) == Some(Scalar::Bool(true));
            let operands: Vec<_> = operands.iter_mut().map(|operand| self.term(operand)).collect();
            self.holes.extend(taken_apart.map(|operand| (Hole::Choice(*span), operands[operand])));
            let ty = self.form(form, &operands, always);
            operands.into_iter().find(|&operand| self.types.is_never(operand)).unwrap_or(ty)
        })
    }

    /// `always` says that the first operand is the literal `true`.
    fn form(&mut self, form: &'t mut Form, operands: &[Ty], always: bool) -> Ty {
        if matches!(form, Form::If(_) | Form::Logic { .. } | Form::While(_)) {
            self.expect_all(operands, [&Type::BOOL]);
        }
        let known = match form {
            Form::Value(Value::Scalar(scalar)) => Type::Scalar(scalar.ty()),
            Form::Value(Value::Function(index)) => self.items.type_of_function(*index),
            Form::Var(slot) => return self.slots[slot.0],
            Form::Const(index) => self.items.type_of_constant(*index),
            Form::Lambda(lambda) => {
                let lambda = Arc::get_mut(lambda).expect("a closure is shared only once it is finished");
                let captures = lambda.captures.iter().map(|(outer, inner)| (inner.0, self.slots[outer.0]));
                let (params, result) = self.body(&mut lambda.body, &captures.collect::<Vec<_>>());
                return self.types.add(Node::Function(params, result));
            }
            Form::Call => {
                let result = self.types.fresh();
                self.expect(operands[0], Node::Function(operands[1..].to_vec(), result));
                return result;
            }
            Form::Prim(op) => return self.prim(*op, operands),
            Form::Tuple => return self.types.add(Node::Tuple(operands.to_vec())),
            Form::Struct { ty, order } => {
                self.expect_all(operands, order.iter().map(|&position| &ty.fields[position].1));
                Type::Struct(ty.clone())
            }
            Form::Field(field) => return self.project(operands[0], Projection::Field(field.clone())),

            Form::Seq => return operands[operands.len() - 1],
            Form::Let { pattern, ty, .. } => {
                self.expect_all(operands, &*ty);
                let declared = ty.as_ref().map_or(operands[0], |ty| self.types.import(ty));
                self.bind(pattern, declared);
                Type::unit()
            }
            Form::Assign { slot, path } => {
                let whole = self.slots[slot.0];
                let target = path.iter().fold(whole, |of, field| self.project(of, Projection::Field(field.clone())));
                self.types.unify(operands[0], target);
                Type::unit()
            }
            Form::If(branches) => {
                let branches = branches.each_mut().map(|branch| self.term(branch));
                return self.alike(&branches);
            }
            Form::Logic { right, .. } => {
                let right = self.term(right);
                return self.alike(&[operands[0], right]);
            }
            Form::While(body) => {
                let breaks = self.loop_breaks(body);
                if always && !breaks { Type::Never } else { Type::unit() }
            }
            Form::For { counter, body, .. } => {
                self.integers(operands);
                self.integers(&[self.slots[counter.0]]);
                self.loop_breaks(body);
                Type::unit()
            }
            Form::Break => {
                self.breaks = true;
                Type::Never
            }
            Form::Continue => Type::Never,
            Form::Return => {
                self.types.unify(operands[0], self.result);
                Type::Never
            }

            Form::Array(hole) => {
                let element = self.alike(operands);
                if operands.is_empty() {
                    self.holes.push((Hole::Type(hole), element));
                }
                return self.types.add(Node::Array(element, Extents(vec![Some(operands.len() as u32)])));
            }
            Form::Comprehension(parts) => {
                let element = self.elements(operands[0]);
                self.bind(&parts.pattern, element);
                if let Some(filter) = &mut parts.filter {
                    self.term(filter);
                }
                let element = self.term(&mut parts.element);
                return self.types.array(element);
            }
            Form::Builtin(Builtin::Sum(hole)) => {
                let element = self.project(operands[0], Projection::Element);
                self.holes.push((Hole::Scalar(hole), element));
                return element;
            }
            Form::Builtin(builtin) => return self.builtin(*builtin, operands),
            Form::OnDevice(body) | Form::On(body) => return self.term(body),

            Form::Id(_) => Type::I32,
            Form::Dim => {
                self.integers(&operands[1..]);
                Type::I32
            }
            Form::Index => return self.cell(operands, &[], 0),
            Form::Store(path) => {
                self.cell(operands, path, 1);
                Type::unit()
            }
            Form::Rmw(op, _, path) => match self.cell(operands, path, op.operands()) {
                element if op.gives_old() => return element,
                _ => Type::unit(),
            },
            &mut Form::Alloc { permission, space, element } => {
                self.integers(operands);
                Type::Buffer(BufferType { permission, space, element, extents: Extents::unknown(operands.len()) })
            }
            Form::Scratch(index) => Type::Buffer(self.items.scratch()[*index].ty()),
            Form::Upload(hole) => {
                let element = self.project(operands[0], Projection::Element);
                let buffer = self.project(operands[0], Projection::Uploaded);
                let cell = self.project(buffer, Projection::Element);
                self.types.unify(element, cell);
                self.holes.push((Hole::Cell(hole), element));
                return buffer;
            }
            Form::Download => return self.project(operands[0], Projection::Downloaded),
            Form::View => {
                self.integers(&operands[1..]);
                return self.project(operands[0], Projection::Viewed);
            }
            Form::Stream(op) => {
                self.expect_all(operands, &op.operand());
                op.result()
            }
            Form::Copy | Form::CopyAsync => {
                let elements = [0, 1].map(|side| self.project(operands[side], Projection::Element));
                self.alike(&elements);
                Type::unit()
            }
            Form::Launch(index) => {
                let params = self.items.params_of_kernel(*index).to_vec();
                self.expect_all(operands, params.iter().chain(std::iter::repeat(&Type::I32)));
                Type::unit()
            }
            Form::Exchange(op, lanes) => {
                let (mask, values) = lanes.split(operands);
                self.expect_all(mask, [&Type::Scalar(ScalarType::U64)]);
                self.integers(&values[1..]);
                let Some(ty) = op.vote_type() else { return values[0] };
                Type::Scalar(ty)
            }
            Form::Value(_) | Form::Assert | Form::Print(_) | Form::Sync(_) | Form::Fence(_) => Type::unit(),
            Form::Number(_) | Form::Frame(_) | Form::Resume { .. } => {
                unreachable!("`term` takes numbers, and a program's text has no form of a running state")
            }
        };
        self.types.import(&known)
    }

    fn loop_breaks(&mut self, body: &'t mut Term) -> bool {
        let outer = std::mem::take(&mut self.breaks);
        self.term(body);
        std::mem::replace(&mut self.breaks, outer)
    }

    /// The type of what `operands` and `path` select, which is also that of the last `values` of them.
    fn cell(&mut self, operands: &[Ty], path: &[Field], values: usize) -> Ty {
        let (indices, values) = operands[1..].split_at(operands.len() - 1 - values);
        self.integers(indices);
        let cell = self.project(operands[0], Projection::Element);
        let element = path.iter().fold(cell, |of, field| self.project(of, Projection::Field(field.clone())));
        values.iter().for_each(|&value| self.types.unify(value, element));
        element
    }

    fn prim(&mut self, op: Prim, operands: &[Ty]) -> Ty {
        match op {
            Prim::Cast(to) => self.types.scalar(to),
            Prim::Shl | Prim::Shr => operands[0],
            Prim::Popcount | Prim::LeadingZeros => self.types.scalar(ScalarType::I32),
            Prim::ToBits | Prim::FromBits => {
                let result = self.project(operands[0], Projection::Bits);
                self.waiting.push((result, Projection::Bits, operands[0]));
                result
            }
            _ => match self.alike(operands) {
                _ if op.compares() => self.types.scalar(ScalarType::Bool),
                ty => ty,
            },
        }
    }

    fn builtin(&mut self, builtin: Builtin, operands: &[Ty]) -> Ty {
        let integer = self.types.scalar(ScalarType::I32);
        let mut elements = |n: usize| self.elements(operands[n]);
        let element = match builtin {
            Builtin::Range | Builtin::Sum(_) => self.alike(&[&[integer], operands].concat()),
            Builtin::Zip => {
                let parts = (0..operands.len()).map(elements).collect();
                self.types.add(Node::Tuple(parts))
            }
            Builtin::Concat => {
                let sides = [0, 1].map(elements);
                self.alike(&sides)
            }
            Builtin::Flatten => return self.project(operands[0], Projection::Flattened),
            Builtin::Partition => {
                let [element, length] = [0, 1].map(elements);
                self.integers(&[length]);
                self.types.array(element)
            }
            Builtin::Scatter => {
                let [element, index, value] = [0, 1, 2].map(elements);
                self.integers(&[index]);
                self.alike(&[element, value])
            }
            Builtin::Reduce | Builtin::Scan | Builtin::ReduceByIndex => {
                let element = elements(operands.len() - 1);
                if builtin == Builtin::ReduceByIndex {
                    let index = elements(3);
                    self.integers(&[operands[2], index]);
                }
                let element = self.alike(&[element, operands[1]]);
                self.expect(operands[0], Node::Function(vec![element, element], element));
                if builtin == Builtin::Reduce {
                    return element;
                }
                element
            }
            Builtin::Tabulate2 => {
                let element = self.types.fresh();
                self.integers(&operands[..2]);
                self.expect(operands[2], Node::Function(vec![integer, integer], element));
                return self.types.add(Node::Array(element, Extents::unknown(2)));
            }
        };
        self.types.array(element)
    }
}

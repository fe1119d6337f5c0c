//! Takes the recursive calls out of a loop, so that `for child in children { total += f(child); }` makes them all at once.
//!
//! A term of the body is *settled* if it uses nothing that an iteration changes, and no result of such a call. A call whose
//! arguments are settled, and the conditions above it too, is made for all iterations by a comprehension before the loop.
//! That repeats the settled `let`s, assertions and loops before the call. The loop then reads the results. Each call is one that
//! the source makes, unless the source traps first, so only the order of two traps can differ.

use std::collections::{BTreeSet, HashSet};

use heddle_calculus::term::{Comprehension, Field, Form, Pattern, Slot, Term};
use heddle_calculus::{Builtin, Extents, Item, Prim, Program, Scalar, Type, Value, reachable};

use super::value::Val;
use super::variables::{assigned, free};
use super::{Flattened, Flattener};

/// The functions that take or give a recursive type, and may call themselves.
pub fn recursions_on_trees(program: &Program) -> BTreeSet<usize> {
    let mentions = |item: Item| item.mentions(program);
    let is_one = |&index: &usize| {
        let signature = &program.functions[index].signature;
        let own = Item::Function(index);
        signature.params.iter().chain([&signature.result]).any(|ty| ty.holds_recursion())
            && reachable(mentions(own), mentions).contains(&own)
    };
    (0..program.functions.len()).filter(is_one).collect()
}

/// Whether a term names one of these functions.
pub fn names_any(term: &Term, functions: &BTreeSet<usize>) -> bool {
    term.descendants()
        .any(|inner| matches!(inner.form, Form::Value(Value::Function(index)) if functions.contains(&index)))
}

/// What an iteration has done on its way to a term.
enum Step {
    Statement(Term),
    /// It found that the condition has this value.
    Test(Term, bool),
    /// It is in an inner loop, with this counter and these bounds.
    Loop(Slot, [Term; 2]),
}

fn has_unit_step(bounds_and_step: &[Term]) -> bool {
    bounds_and_step[2].literal() == Some(Scalar::I32(1))
}

/// The number of a loop's iteration, from 0.
fn iteration(counter: Slot, from: Term) -> Term {
    Term::new(from.span, Form::Prim(Prim::Sub), vec![Term::new(from.span, Form::Var(counter), Vec::new()), from])
}

/// `[element for counter in from..to]`
fn for_each(counter: Slot, bounds: [Term; 2], element: Term) -> Term {
    let span = element.span;
    let each = Comprehension { pattern: Pattern::Bind(counter), filter: None, element };
    Term::new(
        span,
        Form::Comprehension(each.into()),
        vec![Term::new(span, Form::Builtin(Builtin::Range), bounds.into())],
    )
}

struct Search<'f> {
    recursions: &'f BTreeSet<usize>,
    unsettled: HashSet<Slot>,
    path: Vec<Step>,
    /// The variable for the results of all the calls, which are a tuple for each iteration, and the place of this one's.
    results: Slot,
    iteration: Term,
    /// For each call that was found, a term that gives an array of its result, or an empty one if it is not reached.
    /// Each inner loop adds an array around that.
    calls: Vec<Term>,
}

impl Search<'_> {
    fn is_settled(&self, term: &Term) -> bool {
        let is_known = free(term).iter().all(|slot| !self.unsettled.contains(slot));
        is_known && assigned(term).is_empty() && !names_any(term, self.recursions)
    }

    fn is_settled_call(&self, term: &Term) -> bool {
        let (Form::Call, [callee, arguments @ ..]) = (&term.form, &term.operands[..]) else { return false };
        matches!(callee.form, Form::Value(Value::Function(index)) if self.recursions.contains(&index))
            && arguments.iter().all(|argument| self.is_settled(argument))
    }

    fn visit(&mut self, term: &mut Term) {
        if self.is_settled_call(term) {
            return self.take(term);
        }
        let steps = self.path.len();
        if !matches!(term.form, Form::While(_)) {
            heddle_calculus::deeper(|| term.operands.iter_mut().for_each(|operand| self.visit(operand)));
        }
        self.path.truncate(steps);
        let is_settled = term.operands.iter().all(|operand| self.is_settled(operand));
        match &mut term.form {
            Form::Let { mutable: false, .. } | Form::Assert if is_settled => {
                self.path.push(Step::Statement(term.clone()))
            }
            Form::Let { pattern, .. } => self.unsettled.extend(pattern.slots()),
            Form::If(ways) if is_settled => {
                for (way, truth) in ways.iter_mut().zip([true, false]) {
                    self.path.push(Step::Test(term.operands[0].clone(), truth));
                    self.visit(way);
                    self.path.truncate(steps);
                }
            }
            Form::For { counter, body, .. } if is_settled && has_unit_step(&term.operands) => {
                self.path.push(Step::Loop(*counter, [0, 1].map(|end| term.operands[end].clone())));
                self.visit(body);
                self.path.truncate(steps);
            }
            _ => {}
        }
    }

    /// Replaces a call by its result.
    fn take(&mut self, call: &mut Term) {
        let (span, mut element) = (call.span, call.ty.clone());
        let new = |form, operands| Term::new(span, form, operands);
        let own = new(Form::Index, vec![new(Form::Var(self.results), Vec::new()), self.iteration.clone()]);
        let mut own = new(Form::Field(Field::Position(self.calls.len())), vec![own]);
        for step in &self.path {
            if let Step::Loop(counter, [from, _]) = step {
                own = new(Form::Index, vec![own, iteration(*counter, from.clone())]);
            }
        }
        let call = std::mem::replace(call, new(Form::Index, vec![own, Term::value(span, 0)]));
        let made = new(Form::Array(element.clone()), vec![call]);
        let on_its_path = self.path.iter().rev().fold(made, |rest, step| match step {
            Step::Statement(statement) => new(Form::Seq, vec![statement.clone(), rest]),
            Step::Test(condition, truth) => {
                let none = new(Form::Array(element.clone()), Vec::new());
                new(Form::If(Box::new(if *truth { [rest, none] } else { [none, rest] })), vec![condition.clone()])
            }
            Step::Loop(counter, bounds) => {
                element = Type::Array(element.clone().into(), Extents::unknown(1));
                for_each(*counter, bounds.clone(), rest)
            }
        });
        self.calls.push(on_its_path);
    }
}

impl Flattener<'_> {
    /// Makes the calls of a `for` that can go ahead of it, and gives the loop that is left, if there were any.
    pub(super) fn calls_ahead(&mut self, term: &Term, bounds: &[Val]) -> Flattened<Option<Term>> {
        let Form::For { counter, body, .. } = &term.form else { return Ok(None) };
        let is_exit = |inner: &Term| matches!(inner.form, Form::Break | Form::Continue | Form::Return);
        let is_plain = has_unit_step(&term.operands) && !body.descendants().any(is_exit);
        if !is_plain || !names_any(body, &self.recursions_on_trees) {
            return Ok(None);
        }
        let [from, to, results] = self.new_slots();
        let new = |form, operands| Term::new(term.span, form, operands);
        let var = |slot| new(Form::Var(slot), Vec::new());
        let mut search = Search {
            recursions: &self.recursions_on_trees,
            unsettled: assigned(term).into_iter().chain([results]).collect(),
            path: Vec::new(),
            results,
            iteration: iteration(*counter, var(from)),
            calls: Vec::new(),
        };
        let mut rest = term.clone();
        rest.children_mut().last().into_iter().for_each(|body| search.visit(body));
        if search.calls.is_empty() {
            return Ok(None);
        }
        let calls = for_each(*counter, [var(from), var(to)], new(Form::Tuple, search.calls));
        self.set(from, &bounds[0]);
        self.set(to, &bounds[1]);
        let all = self.term(&calls)?;
        self.set(results, &all);
        Ok(Some(rest))
    }
}

//! Questions as SMT-LIB, so that another solver can confirm each refutation.
//!
//! Division, choice and products are given by their meaning, not by the laws that the search uses. What was refuted
//! by enumeration is put in bit-vectors wide enough that nothing overflows, since solvers enumerate those well.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::formulas::Shape;
use super::{Atom, Formula, Function, Node, Proof, Question, Range, Term, Terms};

/// A fact about a product `p` of `n` and `q`, which a check may cite.
macro_rules! signs {
    () => {
        "(define-fun signs ((n Int) (q Int) (p Int)) Bool
  (or (and (or (= n 0) (= q 0)) (= p 0))
      (and (>= n 1) (>= q 1) (>= p (+ n q (- 1)))) (and (<= n (- 1)) (<= q (- 1)) (>= p (- 0 n q 1)))
      (and (>= n 1) (<= q (- 1)) (<= p (+ (- q n) 1))) (and (<= n (- 1)) (>= q 1) (<= p (+ (- n q) 1)))))
"
    };
}

/// What every script starts with: the proof of the fact about signs.
pub const SMT_PRELUDE: &str = concat!(
    "; Every check below must answer unsat. This one proves a fact that others cite.\n(set-logic ALL)\n(push 1)\n",
    signs!(),
    "(declare-const n Int)\n(declare-const q Int)\n(assert (not (signs n q (* n q))))\n(check-sat)\n(reset)\n"
);

/// Among integers, `&` and `^` are spelled out bit by bit on operands this small, and bound by their laws elsewhere.
const EXACT_BITS: u32 = 12;
const WIDEST_VECTOR: u32 = 80;

/// Each operation on integers, and the same on signed bit-vectors.
const OPERATIONS: [(&str, &str); 6] =
    [("+", "bvadd"), ("-", "bvneg"), ("*", "bvmul"), ("<=", "bvsle"), ("mod", "bvsmod"), ("Int", "_ BitVec")];

fn call(function: &str, arguments: impl IntoIterator<Item = String>) -> String {
    let arguments: Vec<_> = arguments.into_iter().collect();
    if arguments.is_empty() { function.to_owned() } else { format!("({function} {})", arguments.join(" ")) }
}

/// The bits that hold every value of a range, with its sign.
fn width_of(range: Range) -> u32 {
    range.ends().map_or(u32::MAX, |(low, high)| 129 - (low.unsigned_abs() | high.unsigned_abs()).leading_zeros())
}

struct Script<'t> {
    terms: &'t Terms,
    /// Of the bit-vectors, or `None` for integers.
    width: Option<u32>,
    /// The width that what has been written so far would need.
    needed: u32,
    text: String,
    atoms: FxHashSet<Atom>,
    formulas: FxHashSet<Formula>,
    functions: FxHashSet<String>,
}

impl Terms {
    /// One check, or one for each lemma of the proof.
    pub fn smt(&mut self, question: &Question, proof: &Proof) -> String {
        if let Proof::Lemmas(lemmas) = proof {
            return lemmas.iter().map(|(lemma, proof)| self.smt(lemma, proof)).collect();
        }
        let is_bitwise = |atom: &Atom| matches!(self.node(*atom), Node::Apply(Function::And | Function::Xor, _));
        let bitwise: Vec<_> = self.atoms_of(question).into_iter().filter(is_bitwise).collect();
        let mut laws = self.relations(&bitwise);
        laws.extend(bitwise.iter().map(|&atom| self.law(atom)));
        let signs = if let Proof::Search { signs } = proof { &signs[..] } else { &[] };
        let products: Vec<_> = signs.iter().map(|&(n, q)| [n, q, self.expand(n, q)]).collect();
        let mut script = Script::of(self, None, question, &laws, &products);
        if matches!(proof, Proof::Enumeration) && script.needed <= WIDEST_VECTOR {
            script = Script::of(self, Some(script.needed), question, &[], &[]);
        }
        // A scope selects Z3's incremental solver, which is much the better one on products of integers.
        let scope = if script.width.is_none() { "(push 1)\n" } else { "" };
        let cited = if products.is_empty() { "" } else { signs!() };
        format!("(set-logic ALL)\n{scope}{cited}{}(check-sat)\n(reset)\n", script.text)
    }
}

impl<'t> Script<'t> {
    fn of(terms: &'t Terms, width: Option<u32>, question: &Question, laws: &[Formula], products: &[[Term; 3]]) -> Self {
        let (text, atoms, formulas, functions) = Default::default();
        let mut script = Self { terms, width, needed: 8, text, atoms, formulas, functions };
        let mut assertions: Vec<_> =
            question.equal.iter().map(|&(a, b)| call("=", [script.term(a), script.term(b)])).collect();
        assertions
            .extend(question.facts.iter().chain(laws).filter(|&&it| it != Formula::TRUE).map(|&it| script.formula(it)));
        assertions.extend(products.iter().map(|terms| call("signs", terms.map(|it| script.term(it)))));
        assertions.iter().for_each(|it| _ = writeln!(script.text, "(assert {it})"));
        script
    }

    fn op(&self, name: &str, arguments: impl IntoIterator<Item = String>) -> String {
        let on_vectors = OPERATIONS.iter().find(|it| it.0 == name).filter(|_| self.width.is_some());
        call(on_vectors.map_or(name, |it| it.1), arguments)
    }

    fn sort(&self) -> String {
        self.op("Int", self.width.map(|it| it.to_string()))
    }

    fn number(&self, value: i128) -> String {
        let size = value.unsigned_abs();
        let size = self.width.map_or(size.to_string(), |width| format!("(_ bv{} {width})", size % (1 << width)));
        if value < 0 { self.op("-", [size]) } else { size }
    }

    /// Sums and products of bit-vectors are right modulo their width, so only the whole has to fit.
    fn term(&mut self, term: Term) -> String {
        let (terms, mut products) = (self.terms, Vec::new());
        self.needed = self.needed.max(width_of(terms.range(term)).saturating_add(1));
        for &(monomial, coefficient) in terms.parts(term).iter() {
            let factors = terms.factors(monomial);
            let size = (coefficient != 1 || factors.is_empty()).then(|| self.number(coefficient));
            let each: Vec<_> = size.into_iter().chain(factors.iter().map(|&atom| self.atom(atom))).collect();
            products.push(if let [only] = &each[..] { only.clone() } else { self.op("*", each) });
        }
        match &products[..] {
            [] => self.number(0),
            [only] => only.clone(),
            _ => self.op("+", products),
        }
    }

    fn name(&self, declared: usize) -> String {
        let plain = self.terms.name(declared).replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
        format!("${}.{declared}", plain.trim_matches('_'))
    }

    fn declared(&mut self, function: String, arguments: Vec<String>) -> String {
        if self.functions.insert(function.clone()) {
            let sort = self.sort();
            _ = writeln!(self.text, "(declare-fun {function} ({}) {sort})", vec![&sort[..]; arguments.len()].join(" "));
        }
        call(&function, arguments)
    }

    /// Gives its name, and defines it first if it is new.
    fn atom(&mut self, atom: Atom) -> String {
        let (node, range) = (self.terms.node(atom), self.terms.atoms[atom.0 as usize]);
        let name = match *node {
            Node::Symbol { declared, is_second } => self.name(declared) + if is_second { "!2" } else { "" },
            _ => format!("a{}", atom.0),
        };
        if !self.atoms.insert(atom) {
            return name;
        }
        self.needed = self.needed.max(width_of(range));
        let definition = crate::deeper(|| match *node {
            Node::Symbol { .. } => None,
            Node::Choice(condition, then, otherwise) => {
                Some(call("ite", [self.formula(condition), self.term(then), self.term(otherwise)]))
            }
            Node::Apply(function, ref arguments) => Some(self.application(function, arguments)),
        });
        let mut assertions: Vec<_> = definition.map(|it| call("=", [name.clone(), it])).into_iter().collect();
        if matches!(node, Node::Symbol { .. } | Node::Apply(Function::Unknown(_) | Function::And | Function::Xor, _)) {
            assertions.extend(range.low.map(|low| self.op("<=", [self.number(low), name.clone()])));
            assertions.extend(range.high.map(|high| self.op("<=", [name.clone(), self.number(high)])));
        }
        _ = writeln!(self.text, "(declare-const {name} {})", self.sort());
        assertions.iter().for_each(|it| _ = writeln!(self.text, "(assert {it})"));
        name
    }

    fn application(&mut self, function: Function, arguments: &[Term]) -> String {
        let each: Vec<_> = arguments.iter().map(|&it| self.term(it)).collect();
        let (a, b) = (each.first().cloned().unwrap_or_default(), each.last().cloned().unwrap_or_default());
        match (function, self.width) {
            (Function::Floor, None) => call("div", each),
            (Function::Floor, _) => format!("(bvsdiv (bvsub {a} (bvsmod {a} {b})) {b})"),
            (Function::Quotient, None) => format!("(ite (>= {a} 0) (div {a} {b}) (- (div (- {a}) {b})))"),
            (Function::Quotient, _) => call("bvsdiv", each),
            (Function::Modulo, _) => self.op("mod", each),
            (Function::Whole, _) => a,
            (Function::Sum, _) => self.op("+", each),
            (Function::Product, _) => self.op("*", each),
            (Function::Unknown(declared), _) => self.declared(self.name(declared), each),
            (Function::Power, _) => (0..63).rev().fold(self.number(1 << 63), |above, n| {
                call("ite", [self.op("<=", [a.clone(), self.number(n)]), self.number(1 << n), above])
            }),
            (Function::And, Some(_)) => call("bvand", each),
            (Function::Xor, Some(_)) => call("bvxor", each),
            (Function::And | Function::Xor, None) => {
                let op = if function == Function::And { "and" } else { "xor" };
                let bit = |n: u32| {
                    format!("(ite ({op} (= 1 (mod (div {a} {0}) 2)) (= 1 (mod (div {b} {0}) 2))) {0} 0)", 1 << n)
                };
                let (most, exact) = ((1 << EXACT_BITS) - 1, call("+", (0..EXACT_BITS).map(bit)));
                format!(
                    "(ite (and (<= 0 {a} {most}) (<= 0 {b} {most})) {exact} {})",
                    self.declared(format!("wide-{op}"), each)
                )
            }
        }
    }

    fn formula(&mut self, formula: Formula) -> String {
        let (connective, parts) = match self.terms.shape(formula) {
            Shape::NonNegative(term) => {
                let sides = [self.number(0), self.term(*term)];
                return self.op("<=", sides);
            }
            Shape::Zero(term) => return call("=", [self.number(0), self.term(*term)]),
            Shape::All(parts) | Shape::Any(parts) if parts.is_empty() => return (formula == Formula::TRUE).to_string(),
            Shape::All(parts) => ("and", parts),
            Shape::Any(parts) => ("or", parts),
        };
        if self.formulas.insert(formula) {
            let body = crate::deeper(|| call(connective, parts.iter().map(|&it| self.formula(it))));
            _ = writeln!(self.text, "(define-fun f{} () Bool {body})", formula.0);
        }
        format!("f{}", formula.0)
    }
}

//! The functions that are no polynomials: their values, their ranges, and the cases in which they simplify.

use super::terms::{LARGEST, content};
use super::{Node, Range, Term, Terms};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// A quotient rounded down. It is unspecified unless the divisor is positive.
    Floor,
    /// What `Floor` leaves over, for a positive constant divisor.
    Modulo,
    /// A quotient rounded towards zero. It is unspecified if the divisor is zero.
    Quotient,
    /// On two's complement of unlimited width.
    And,
    Xor,
    /// Two to the power of its argument, which is first brought into 0 to 63.
    Power,
    /// Its argument, as one factor. Products with it stay small, and show their structure.
    Whole,
    Sum,
    Product,
    /// A declared function, of which only the range is known.
    Unknown(usize),
}

impl Function {
    /// Its value, where that is specified and fits.
    pub(super) fn on(self, arguments: &[i128]) -> Option<i128> {
        match (self, arguments) {
            (Self::Floor, &[a, b]) if b > 0 => Some(a.div_euclid(b)),
            (Self::Modulo, &[a, b]) if b > 0 => Some(a.rem_euclid(b)),
            (Self::Quotient, &[a, b]) => a.checked_div(b),
            (Self::And, &[a, b]) => Some(a & b),
            (Self::Xor, &[a, b]) => Some(a ^ b),
            (Self::Power, &[a]) => Some(1 << a.clamp(0, 63)),
            (Self::Whole, &[a]) => Some(a),
            (Self::Sum, &[a, b]) => a.checked_add(b),
            (Self::Product, &[a, b]) => a.checked_mul(b),
            _ => None,
        }
    }
}

impl Terms {
    pub(super) fn range_of(&self, node: &Node) -> Range {
        let (function, arguments) = match *node {
            Node::Symbol { declared, .. } | Node::Apply(Function::Unknown(declared), _) => {
                return self.declared[declared].1;
            }
            Node::Choice(_, then, otherwise) => return self.range(then).hull(self.range(otherwise)),
            Node::Apply(function, ref arguments) => (function, arguments),
        };
        let (a, b) = (self.range(arguments[0]), self.range(arguments[arguments.len() - 1]));
        let power = |end: Option<i128>, unbounded| 1 << end.unwrap_or(unbounded).clamp(0, 63);
        match function {
            Function::Floor => a.floored(b),
            Function::Modulo => Range { low: Some(0), high: b.high.map(|it| it - 1) },
            Function::Power => Range::new(power(a.low, 0), power(a.high, 63)),
            Function::Whole => a,
            Function::Sum => a.plus(b),
            Function::Product => a.times(b),
            Function::And if a.at_least(0) || b.at_least(0) => Range {
                low: Some(0),
                high: [a, b].into_iter().filter(|it| it.at_least(0)).filter_map(|it| it.high).min(),
            },
            Function::Xor if a.at_least(0) && b.at_least(0) => Range { low: Some(0), high: a.plus(b).high },
            _ => Range::ALL,
        }
    }

    pub fn apply(&mut self, function: Function, arguments: &[Term]) -> Term {
        let constants: Option<Vec<_>> = arguments.iter().map(|&it| self.as_constant(it)).collect();
        if let Some(value) = constants.and_then(|it| function.on(&it)).filter(|it| it.unsigned_abs() <= LARGEST) {
            return self.constant(value);
        }
        match (function, arguments) {
            (Function::Floor | Function::Quotient, &[dividend, Term::ONE]) => dividend,
            (Function::Quotient, &[a, b]) if self.range(a).at_least(0) && self.range(b).at_least(1) => {
                self.apply(Function::Floor, &[a, b])
            }
            (Function::Floor | Function::Modulo, &[a, b])
                if self.takes_multiples_out
                    && let Some(simpler) = self.with_multiples_out(function, a, b) =>
            {
                simpler
            }
            (Function::Modulo, &[a, b])
                if self.range(a).floored(self.range(b)).ends().is_some_and(|(low, high)| low == high) =>
            {
                let turns = self.apply(Function::Floor, &[a, b]);
                let excess = self.expand(turns, b);
                self.sub(a, excess)
            }
            (Function::Whole, &[only]) if self.parts(only).len() < 2 => only,
            (Function::And | Function::Xor, &[a, b]) => self.bitwise(function, a, b),
            _ => self.atom(Node::Apply(function, arguments.into())),
        }
    }

    /// Whether every bit that `high` can have is above every bit that `low` can.
    fn is_above(&self, high: Term, low: Term) -> bool {
        let zeros = content(self.parts(high)).trailing_zeros().min(100);
        self.range(low).is_within(Range::new(0, (1 << zeros) - 1))
    }

    /// With a constant operand, these are sums of the other's fields of bits.
    fn bitwise(&mut self, function: Function, a: Term, b: Term) -> Term {
        let (value, mask) = match (self.as_constant(a), self.as_constant(b)) {
            (Some(mask), _) => (b, mask),
            (_, Some(mask)) => (a, mask),
            _ if self.is_above(a, b) || self.is_above(b, a) => {
                return if function == Function::And { Term::ZERO } else { self.add(a, b) };
            }
            _ => return self.atom(Node::Apply(function, [a.min(b), a.max(b)].into())),
        };
        // Each bit that differs from the one below starts or ends a field. A negative mask's last field has no end.
        let (mut and, mut edges) = (Term::ZERO, (0..=100).filter(|bit| (mask ^ mask << 1) >> bit & 1 == 1));
        while let Some(start) = edges.next() {
            let above = self.floor(value, 1 << start);
            let field = edges.next().map_or(above, |end| self.wrap(above, 0, 1 << (end - start)));
            let placed = self.scale(field, 1 << start);
            and = self.add(and, placed);
        }
        if function == Function::And {
            return and;
        }
        let (sum, twice) = (self.add(a, b), self.scale(and, 2));
        self.sub(sum, twice)
    }

    pub fn floor(&mut self, dividend: Term, divisor: i128) -> Term {
        let divisor = self.constant(divisor);
        self.apply(Function::Floor, &[dividend, divisor])
    }

    /// The value in `low..low + modulus` that differs from `term` by a multiple of the modulus.
    pub fn wrap(&mut self, term: Term, low: i128, modulus: i128) -> Term {
        let (above, modulus) = (self.offset(term, -low), self.constant(modulus));
        let rest = self.apply(Function::Modulo, &[above, modulus]);
        self.offset(rest, low)
    }
}

//! Constant expressions, as `ptxas` folds them.
//!
//! They have C's operators, on 64-bit integers and on doubles, which do not mix. The tokens are put in order by
//! Dijkstra's shunting yard, whose stacks are on the heap, so that no depth of brackets can overflow the thread's.

use std::cmp::Ordering;

use super::syntax::Number;

/// The cause of a failure.
type Folded<T> = Result<T, &'static str>;

const MALFORMED: &str = "has brackets, or a `?` and a `:`, that do not match";
const NOT_AN_INTEGER: &str = "has a float where only an integer can be";
const DIVIDES_BY_ZERO: &str = "divides by zero";

/// The binary operators, from the loosest to the tightest. The conditional one is looser still.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

#[derive(Clone, Copy)]
pub struct Value {
    pub number: Number,
    pub is_unsigned: bool,
}

#[derive(Clone, Copy)]
pub enum Token<'t> {
    Value(Value),
    Open,
    Close,
    /// A sign, `!`, `~`, or the type of a cast.
    Prefix(&'t str),
    /// With `?` and `:`.
    Infix(&'t str),
}

impl Token<'_> {
    /// How tightly an operator binds. It is 0 for those that wait for a partner.
    fn strength(self) -> usize {
        match self {
            Self::Prefix(_) => usize::MAX,
            Self::Infix(":") => 1,
            Self::Infix(name) => LEVELS.iter().position(|level| level.contains(&name)).map_or(0, |level| level + 2),
            Self::Value(_) | Self::Open | Self::Close => 0,
        }
    }
}

#[derive(Default)]
pub struct Expression<'t> {
    values: Vec<Value>,
    operators: Vec<Token<'t>>,
}

impl<'t> Expression<'t> {
    pub fn push(&mut self, token: Token<'t>) -> Folded<()> {
        match token {
            Token::Value(value) => self.values.push(value),
            Token::Open | Token::Prefix(_) => self.operators.push(token),
            Token::Close => {
                self.apply_from(1)?;
                let Some(Token::Open) = self.operators.pop() else { return Err(MALFORMED) };
            }
            Token::Infix(":") => {
                self.apply_from(1)?;
                let Some(Token::Infix("?")) = self.operators.pop() else { return Err(MALFORMED) };
                self.operators.push(token);
            }
            Token::Infix(_) => {
                // A `?` leaves an earlier `:` waiting, since conditionals group from the right.
                self.apply_from(token.strength().max(2))?;
                self.operators.push(token);
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Folded<Number> {
        self.apply_from(1)?;
        if self.operators.is_empty() { Ok(self.pop()?.number) } else { Err(MALFORMED) }
    }

    fn pop(&mut self) -> Folded<Value> {
        self.values.pop().ok_or(MALFORMED)
    }

    /// Applies the waiting operators that are at least so strong.
    fn apply_from(&mut self, strength: usize) -> Folded<()> {
        while let Some(operator) = self.operators.pop_if(|operator| operator.strength() >= strength) {
            let last = self.pop()?;
            let value = match operator {
                Token::Prefix(name) => unary(name, last)?,
                Token::Infix(":") => {
                    let first = self.pop()?;
                    if self.pop()?.bits()? != 0 { first } else { last }
                }
                Token::Infix(name) => binary(name, self.pop()?, last)?,
                Token::Value(_) | Token::Open | Token::Close => return Err(MALFORMED),
            };
            self.values.push(value);
        }
        Ok(())
    }
}

impl Value {
    pub fn integer(bits: u64, is_unsigned: bool) -> Self {
        Self { number: Number::Integer(bits), is_unsigned }
    }

    fn truth(holds: bool) -> Self {
        Self::integer(holds.into(), false)
    }

    fn bits(self) -> Folded<u64> {
        if let Number::Integer(bits) = self.number { Ok(bits) } else { Err(NOT_AN_INTEGER) }
    }
}

fn unary(operator: &str, value: Value) -> Folded<Value> {
    let signed = |number| Value { number, ..value };
    Ok(match (operator, value.number) {
        ("+", _) => value,
        ("-", Number::Integer(bits)) => signed(Number::Integer(bits.wrapping_neg())),
        ("-", Number::Single(bits)) => signed(Number::Single(bits ^ 1 << 31)),
        ("-", Number::Double(double)) => signed(Number::Double(-double)),
        ("!", _) => Value::truth(value.bits()? == 0),
        ("~", _) => Value::integer(!value.bits()?, true),
        (cast, _) => Value::integer(value.bits()?, cast == ".u64"),
    })
}

fn binary(operator: &str, left: Value, right: Value) -> Folded<Value> {
    match (left.number, right.number) {
        (Number::Integer(_), Number::Integer(_)) => of_integers(operator, left, right),
        (Number::Double(a), Number::Double(b)) => of_doubles(operator, a, b),
        (Number::Single(_), _) | (_, Number::Single(_)) => Err("computes with a `0f` literal, which must stand alone"),
        _ => Err("mixes an integer with a float"),
    }
}

/// `None` if the operator is no comparison.
fn compared(operator: &str, order: Option<Ordering>) -> Option<Value> {
    Some(Value::truth(match operator {
        "==" => order.is_some_and(Ordering::is_eq),
        "!=" => order.is_none_or(Ordering::is_ne),
        "<" => order.is_some_and(Ordering::is_lt),
        "<=" => order.is_some_and(Ordering::is_le),
        ">" => order.is_some_and(Ordering::is_gt),
        ">=" => order.is_some_and(Ordering::is_ge),
        _ => return None,
    }))
}

/// Unlike C's, a remainder is always unsigned, and the count of a shift wraps.
fn of_integers(operator: &str, left: Value, right: Value) -> Folded<Value> {
    let a = left.bits()?;
    let b = right.bits()?;
    let is_unsigned = left.is_unsigned || right.is_unsigned;
    let usual = |bits| Value::integer(bits, is_unsigned);
    Ok(match operator {
        "+" => usual(a.wrapping_add(b)),
        "-" => usual(a.wrapping_sub(b)),
        "*" => usual(a.wrapping_mul(b)),
        "/" | "%" if b == 0 => return Err(DIVIDES_BY_ZERO),
        "/" if is_unsigned => usual(a / b),
        "/" => usual((a as i64).wrapping_div(b as i64) as u64),
        "%" => Value::integer(a % b, true),
        "&" => usual(a & b),
        "|" => usual(a | b),
        "^" => usual(a ^ b),
        "<<" => Value::integer(a.wrapping_shl(b as u32), left.is_unsigned),
        ">>" if left.is_unsigned => Value::integer(a.wrapping_shr(b as u32), true),
        ">>" => Value::integer((a as i64).wrapping_shr(b as u32) as u64, false),
        "&&" => Value::truth(a != 0 && b != 0),
        "||" => Value::truth(a != 0 || b != 0),
        _ => {
            let order = if is_unsigned { a.cmp(&b) } else { (a as i64).cmp(&(b as i64)) };
            compared(operator, Some(order)).ok_or(MALFORMED)?
        }
    })
}

fn of_doubles(operator: &str, a: f64, b: f64) -> Folded<Value> {
    let double = match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" if b == 0.0 => return Err(DIVIDES_BY_ZERO),
        "/" => a / b,
        _ => return compared(operator, a.partial_cmp(&b)).ok_or(NOT_AN_INTEGER),
    };
    Ok(Value { number: Number::Double(double), is_unsigned: false })
}

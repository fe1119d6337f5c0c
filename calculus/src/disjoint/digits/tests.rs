//! Refutation by digits against brute force, on indices that take a number apart and put it together, often wrongly.

use std::cell::Cell;
use std::collections::HashSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};

use super::*;

/// The values of a thread's own number, and of each of the three radices.
const NUMBERS: (i128, i128) = (-6, 40);
const RADICES: (i128, i128) = (-2, 3);

#[derive(Clone, Debug)]
enum Expr {
    Number,
    Radix(usize),
    Constant(i128),
    /// `w` wraps the product of its operands to 32 bits.
    Binary(char, Box<[Expr; 2]>),
}

fn binary(a: &Expr, op: char, b: &Expr) -> Expr {
    Expr::Binary(op, Box::new([a.clone(), b.clone()]))
}

impl Expr {
    /// `None` where it divides by zero.
    fn value(&self, number: i128, radices: [i128; 3]) -> Option<i128> {
        match self {
            Self::Number => Some(number),
            Self::Radix(position) => Some(radices[*position]),
            Self::Constant(value) => Some(*value),
            Self::Binary(op, operands) => {
                let a = operands[0].value(number, radices)?;
                let b = operands[1].value(number, radices)?;
                match op {
                    '+' => Some(a + b),
                    '-' => Some(a - b),
                    '*' => Some(a * b),
                    'w' => Some(((a * b) as u32).into()),
                    '/' => a.checked_div(b),
                    _ => a.checked_rem(b),
                }
            }
        }
    }

    fn term(&self, terms: &mut Terms, number: Term, radices: [Term; 3], facts: &mut Vec<Formula>) -> Term {
        let (op, [a, b]) = match self {
            Self::Number => return number,
            Self::Radix(position) => return radices[*position],
            Self::Constant(value) => return terms.constant(*value),
            Self::Binary(op, operands) => {
                (*op, operands.each_ref().map(|side| side.term(terms, number, radices, facts)))
            }
        };
        match op {
            '+' => terms.add(a, b),
            '-' => terms.sub(a, b),
            '*' => terms.mul(a, b),
            'w' => {
                let product = terms.mul(a, b);
                terms.wrap(product, 0, 1 << 32)
            }
            _ => {
                let divisor = terms.apply(Function::Whole, &[b]);
                facts.push(terms.unequal(divisor, Term::ZERO));
                let quotient = terms.apply(Function::Quotient, &[a, divisor]);
                let multiple = terms.mul(quotient, divisor);
                let remainder = terms.sub(a, multiple);
                if op == '/' { quotient } else { terms.apply(Function::Whole, &[remainder]) }
            }
        }
    }
}

/// Mostly the right one, and otherwise a slip.
fn radix(position: usize) -> impl Strategy<Value = Expr> {
    let right = Expr::Radix(position);
    let near = [('+', 1), ('-', 1), ('*', 2), ('w', 1), ('w', 1 << 31)]
        .map(|(op, by)| binary(&right, op, &Expr::Constant(by)));
    prop_oneof![
        20 => Just(right),
        1 => (0..3usize).prop_map(Expr::Radix),
        2 => select(near.to_vec()),
        1 => (2..4i128).prop_map(Expr::Constant),
    ]
}

/// Three digits of the number, each found in one of several ways, and then put together in any order.
fn indices() -> impl Strategy<Value = Expr> {
    let order = Just(vec![0, 1, 2]).prop_shuffle();
    (radix(1), radix(2), [0..3usize, 0..3, 0..3], order, [radix(0), radix(1), radix(2)]).prop_map(
        |(rows, columns, ways, order, weights)| {
            let number = &Expr::Number;
            let size = binary(&rows, '*', &columns);
            let batch = binary(number, '/', &size);
            let rest = binary(number, '%', &size);
            let line = binary(number, '/', &columns);
            let by_hand = binary(number, '-', &binary(&batch, '*', &size));
            let digits = [
                [batch.clone(), binary(&line, '/', &rows), binary(&binary(number, '/', &rows), '/', &columns)],
                [binary(&rest, '/', &columns), binary(&line, '%', &rows), binary(&by_hand, '/', &columns)],
                [binary(&rest, '%', &columns), binary(number, '%', &columns), binary(&by_hand, '%', &columns)],
            ];
            let digit = |position: usize| &digits[position][ways[position]];
            let append = |high: Expr, &low: &usize| binary(&binary(&high, '*', &weights[low]), '+', digit(low));
            order[1..].iter().fold(digit(order[0]).clone(), append)
        },
    )
}

/// Pairs `(a, b)` with `a < b`: most of those that a kernel would have.
fn guards() -> impl Strategy<Value = Vec<(Expr, Expr)>> {
    let volume = binary(&binary(&Expr::Radix(0), '*', &Expr::Radix(1)), '*', &Expr::Radix(2));
    let mut all = vec![(Expr::Constant(-1), Expr::Number), (Expr::Number, volume)];
    all.extend((0..3).map(|position| (Expr::Constant(0), Expr::Radix(position))));
    prop::sample::subsequence(all, 3..=5)
}

fn has_collision(index: &Expr, guards: &[(Expr, Expr)]) -> bool {
    let values = || RADICES.0..=RADICES.1;
    let mut launches = values().flat_map(|a| values().flat_map(move |b| values().map(move |c| [a, b, c])));
    launches.any(|radices| {
        let passes = |&number: &i128| guards.iter().all(|(a, b)| a.value(number, radices) < b.value(number, radices));
        let mut seen = HashSet::new();
        let mut cells = (NUMBERS.0..=NUMBERS.1).filter(passes).filter_map(|number| index.value(number, radices));
        cells.any(|cell| !seen.insert(cell))
    })
}

fn is_refuted(index: &Expr, guards: &[(Expr, Expr)]) -> bool {
    let terms = &mut Terms::new();
    let radices = ["a", "b", "c"].map(|name| terms.symbol(name, Range::new(RADICES.0, RADICES.1)));
    let first = terms.symbol("number", Range::new(NUMBERS.0, NUMBERS.1));
    let second = terms.second(first);
    let mut facts = vec![terms.unequal(first, second)];
    let [own, other] = [first, second].map(|number| {
        for (a, b) in guards {
            let [a, b] = [a, b].map(|side| side.term(terms, number, radices, &mut facts));
            facts.push(terms.less(a, b));
        }
        index.term(terms, number, radices, &mut facts)
    });
    refutation(terms, &Question { equal: vec![(own, other)], facts }, &mut Budget(50 * GLANCE)).is_some()
}

#[test]
fn no_index_with_a_collision_is_refuted_and_most_others_are() {
    let cases = std::env::var("PROPTEST_CASES").map_or(400, |cases| cases.parse().unwrap());
    let config =
        ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() };
    let [colliding, refuted] = [(); 2].map(|()| Cell::new(0));
    let result = TestRunner::new(config).run(&(indices(), guards()), |(index, guards)| {
        let collides = has_collision(&index, &guards);
        let is_refuted = is_refuted(&index, &guards);
        prop_assert!(!(collides && is_refuted));
        colliding.set(colliding.get() + u32::from(collides));
        refuted.set(refuted.get() + u32::from(is_refuted));
        Ok(())
    });
    result.unwrap();
    let [colliding, refuted] = [colliding, refuted].map(|count| f64::from(count.get()) / f64::from(cases));
    println!("{colliding} collide, {refuted} refuted");
    assert!(colliding > 0.25 && refuted > 0.25 && refuted > 0.6 * (1.0 - colliding));
}

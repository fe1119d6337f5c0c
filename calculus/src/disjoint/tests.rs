//! The procedure against brute force, on random questions over small domains.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::*;

/// Two threads' copies of two symbols, and two symbols that they share.
const DOMAINS: [(i128, i128); 6] = [(0, 5), (0, 5), (0, 2), (0, 2), (-3, 4), (1, 3)];

#[derive(Clone, Debug)]
enum Expr {
    Symbol(usize),
    Constant(i128),
    Binary(char, Box<[Expr; 2]>),
    /// The first is compared with the second, to choose between the third and the fourth.
    Choice(char, Box<[Expr; 4]>),
}

type Comparison = (char, Expr, Expr);

fn expressions() -> impl Strategy<Value = Expr> {
    let leaf = prop_oneof![3 => (0..6usize).prop_map(Expr::Symbol), 2 => (-3..9i128).prop_map(Expr::Constant)];
    leaf.prop_recursive(3, 10, 2, |inner| {
        let ops = prop::sample::select("+++--****/f&^p".chars().collect::<Vec<_>>());
        let binary = (ops, [inner.clone(), inner.clone()]).prop_map(|(op, it)| Expr::Binary(op, it.into()));
        let choice = (relations(), prop::array::uniform(inner)).prop_map(|(op, it)| Expr::Choice(op, Box::new(it)));
        prop_oneof![9 => binary, 1 => choice]
    })
}

fn relations() -> impl Strategy<Value = char> {
    prop::sample::select(&['<', '<', '=', '≠', '≤'][..])
}

fn compare(op: char, a: i128, b: i128) -> bool {
    matches!((op, a.cmp(&b) as i8), ('<', -1) | ('=', 0) | ('≠', -1 | 1) | ('≤', -1 | 0))
}

impl Expr {
    /// A divisor `d` stands for `2d + 1`, which is never zero, or for a quotient rounded down for `d² + 1`.
    fn value(&self, at: &[i128]) -> i128 {
        match self {
            Self::Symbol(it) => at[*it],
            Self::Constant(it) => *it,
            Self::Choice(op, it) => it[if compare(*op, it[0].value(at), it[1].value(at)) { 2 } else { 3 }].value(at),
            Self::Binary(op, it) => match (op, it[0].value(at), it[1].value(at)) {
                ('+', a, b) => a + b,
                ('-', a, b) => a - b,
                ('*', a, b) => a * b,
                ('/', a, b) => a / (2 * b + 1),
                ('f', a, b) => a.div_euclid(b * b + 1),
                ('&', a, b) => a & b,
                ('^', a, b) => a ^ b,
                (_, a, b) => a << b.rem_euclid(3),
            },
        }
    }

    fn term(&self, terms: &mut Terms, symbols: &[Term]) -> Term {
        let (op, [a, b]) = match self {
            Self::Symbol(it) => return symbols[*it],
            Self::Constant(it) => return terms.constant(*it),
            Self::Choice(op, it) => {
                let [a, b, then, otherwise] = it.each_ref().map(|it| it.term(terms, symbols));
                let condition = formula(terms, *op, a, b);
                return terms.choice(condition, then, otherwise);
            }
            Self::Binary(op, it) => (op, it.each_ref().map(|it| it.term(terms, symbols))),
        };
        match op {
            '+' => terms.add(a, b),
            '-' => terms.sub(a, b),
            '*' => terms.mul(a, b),
            '/' | 'f' => {
                let (function, even) = if *op == '/' {
                    (Function::Quotient, terms.scale(b, 2))
                } else {
                    (Function::Floor, terms.mul(b, b))
                };
                let sum = terms.offset(even, 1);
                let divisor = terms.apply(Function::Whole, &[sum]);
                terms.apply(function, &[a, divisor])
            }
            '&' => terms.apply(Function::And, &[a, b]),
            '^' => terms.apply(Function::Xor, &[a, b]),
            _ => {
                let count = terms.wrap(b, 0, 3);
                let power = terms.apply(Function::Power, &[count]);
                terms.mul(a, power)
            }
        }
    }
}

fn formula(terms: &mut Terms, op: char, a: Term, b: Term) -> Formula {
    let relation = [
        ('<', Terms::less as fn(&mut Terms, _, _) -> _),
        ('=', Terms::equal),
        ('≠', Terms::unequal),
        ('≤', Terms::at_most),
    ];
    relation.into_iter().find(|it| it.0 == op).unwrap().1(terms, a, b)
}

fn points() -> impl Iterator<Item = [i128; 6]> {
    let count: i128 = DOMAINS.iter().map(|(low, high)| high - low + 1).product();
    (0..count).map(|mut number| {
        DOMAINS.map(|(low, high)| {
            let size = high - low + 1;
            let digit = number % size;
            number /= size;
            low + digit
        })
    })
}

fn pose(equal: &[Expr; 2], clauses: &[Vec<Comparison>]) -> (Terms, Vec<Term>, Question) {
    let (mut terms, mut symbols) = (Terms::new(), Vec::new());
    for (position, (low, high)) in DOMAINS.into_iter().enumerate() {
        symbols.push(if matches!(position, 1 | 3) {
            terms.second(symbols[position - 1])
        } else {
            terms.symbol("x", Range::new(low, high))
        });
    }
    let [a, b] = equal.each_ref().map(|it| it.term(&mut terms, &symbols));
    let mut facts = vec![terms.unequal(symbols[0], symbols[1])];
    for clause in clauses {
        let each = clause.iter().map(|(op, a, b)| {
            let [a, b] = [a, b].map(|it| it.term(&mut terms, &symbols));
            formula(&mut terms, *op, a, b)
        });
        let each: Vec<_> = each.collect();
        facts.push(terms.any(each));
    }
    (terms, symbols, Question { equal: vec![(a, b)], facts })
}

#[test]
fn every_means_agrees_with_brute_force() {
    let cases = std::env::var("PROPTEST_CASES").map_or(1500, |it| it.parse().unwrap());
    let config =
        ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() };
    let clauses = prop::collection::vec(prop::collection::vec((relations(), expressions(), expressions()), 1..3), 0..4);
    let [refuted, satisfied, enumerated] = [(); 3].map(|()| Cell::new(0));
    let result = TestRunner::new(config).run(&([expressions(), expressions()], clauses), |(equal, clauses)| {
        let holds = |at: &[i128]| {
            let is_true = |(op, a, b): &Comparison| compare(*op, a.value(at), b.value(at));
            at[0] != at[1]
                && equal[0].value(at) == equal[1].value(at)
                && clauses.iter().all(|it| it.iter().any(is_true))
        };
        let solution = points().find(|at| holds(at));
        let (mut terms, symbols, question) = pose(&equal, &clauses);
        let mut answers = vec![decide(&mut terms, &question, &mut Budget(10 * THOROUGH))];
        answers.extend(
            [Effort::Values, Effort::AllProducts].map(|it| Search::run(&mut terms, &question, it, &mut Budget(GLANCE))),
        );
        refuted.set(refuted.get() + u32::from(matches!(answers[0], Answer::Never(_))));
        satisfied.set(satisfied.get() + u32::from(matches!(answers[0], Answer::At(_))));
        for answer in answers {
            match answer {
                Answer::Never(_) => prop_assert_eq!(solution, None),
                Answer::At(mut valuation) => {
                    let at: Vec<_> = symbols
                        .iter()
                        .zip(DOMAINS)
                        .map(|(&it, (low, _))| valuation.term(&terms, it).unwrap_or(low))
                        .collect();
                    prop_assert!(holds(&at), "{at:?} is no solution");
                }
                Answer::Undecided => {}
            }
        }
        if digits::refutation(&mut terms, &question, &mut Budget(THOROUGH)).is_some() {
            prop_assert_eq!(solution, None);
        }
        if enumerate::refutes(&mut terms, &question, &mut Budget(THOROUGH)) {
            enumerated.set(enumerated.get() + 1);
            prop_assert_eq!(solution, None);
        }
        Ok(())
    });
    result.unwrap();
    let [refuted, satisfied, enumerated] =
        [refuted, satisfied, enumerated].map(|it| f64::from(it.get()) / f64::from(cases));
    println!("{refuted} refuted, {satisfied} satisfied, {enumerated} enumerated");
    assert!(refuted > 0.25 && satisfied > 0.25 && refuted + satisfied > 0.95 && enumerated > 0.15);
}

/// Pugh's example, which has real solutions and no integer one; with one bound looser, (2, 1) is its only one.
#[test]
fn the_gap_between_the_shadows_is_searched() {
    for (bound, solution) in [(4, None), (5, Some([2, 1]))] {
        let mut terms = Terms::new();
        let symbols = ["x", "y"].map(|name| terms.symbol(name, Range::ALL));
        let facts = [(11, 13, -27), (-11, -13, 45), (7, -9, 10), (-7, 9, bound)].map(|(a, b, c)| {
            let [ax, by] = [terms.scale(symbols[0], a), terms.scale(symbols[1], b)];
            let sum = terms.add(ax, by);
            let whole = terms.offset(sum, c);
            terms.non_negative(whole)
        });
        let found =
            match glance(&mut terms, &Question { equal: Vec::new(), facts: facts.to_vec() }, &mut Budget(GLANCE)) {
                Answer::At(mut valuation) => Some(symbols.map(|it| valuation.term(&terms, it).unwrap())),
                Answer::Never(_) => None,
                Answer::Undecided => panic!("it is small enough to decide"),
            };
        assert_eq!(found, solution);
    }
}

#[test]
fn without_steps_nothing_is_refuted() {
    let (mut terms, _, question) = pose(&[Expr::Symbol(0), Expr::Symbol(1)], &[]);
    assert!(matches!(decide(&mut terms, &question, &mut Budget(1000)), Answer::Never(_)));
    assert!(matches!(decide(&mut terms, &question, &mut Budget(0)), Answer::Undecided));
}

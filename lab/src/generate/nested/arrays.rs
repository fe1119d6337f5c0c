//! Arrays, and operators to fold them with.

use super::{Nested, Ty};
use crate::generate::text::{Expr, atom, block, call, commas, loose};

/// Operators with their units, the lawful ones first. The others are not associative, or have a unit that is not
/// neutral, or trap or loop on some operands; some show that only on rare data.
const ON_INTEGERS: [(&str, &str); 16] = [
    ("$a + $b", "0"),
    ("max($a, $b)", "i32::MIN"),
    ("$a ^ $b", "0"),
    ("$a | $b | 0", "0"),
    ("if $b != 0 { $b } else { $a }", "0"),
    ("if $b < $a { $b } else { $a }", "3"),
    ("$a * $b", "1"),
    ("{ var x = $a; var y = $b; while y != 0 { let rest = x % y; x = y; y = rest; } x }", "0"),
    ("$a + $b", "i32::MAX - 9"),
    ("if $b != 0 { $b } else { $a }", "5"),
    ("$a - $b", "0"),
    ("if $b > 0 { $a + 1 } else { $a }", "0"),
    ("if $b == 7 { $a } else { $a + $b }", "0"),
    ("($a * 3 + $b) & 1023", "1"),
    ("$a + 60 / ($b + 1) + [0, 1, 4, 9, 16, 25, 36, 49][$b]", "0"),
    ("{ var x = $a; while x != $b & 7 { x = (x + 1) % 8; } x + 8 }", "0"),
];
const ON_FLOATS: [(&str, &str); 5] = [
    ("$a + $b", "0.0f64"),
    ("$a + $b", "-0.0f64"),
    ("max($a, $b)", "1.0f64"),
    ("$a - $b", "0.0f64"),
    ("if $b > 0.0 { $a + 1.0 } else { $a }", "0.0f64"),
];
const ON_TRUTHS: [(&str, &str); 4] =
    [("$a || $b", "false"), ("$a && $b", "true"), ("$a != $b", "true"), ("!$a || $b", "false")];
const ON_ARRAYS: [&str; 4] =
    ["concat($a, $b)", "concat($b, $a)", "concat($a, concat($b, $b))", "if len($b) > len($a) { $b } else { $a }"];
/// The orders come first. The others contradict themselves, so that a sort may trap.
const COMPARISONS: [&str; 5] = [
    "key(a) < key(b)",
    "key(b) & 3 < key(a) & 3",
    "key(a) <= key(b)",
    "key(a) != key(b)",
    "(key(a) ^ key(b) >> 1) & 1 == 0",
];
const ON_TREES: [&str; 2] = ["if let Tree::Leaf(_) = $b { $a } else { $b }", "Tree::Fork { key: 1, kids: [$a, $b] }"];

fn empty(element: &Ty) -> Expr {
    loose(format!("{{ let none: [{element}] = []; none }}"))
}

#[derive(Clone, Copy)]
enum Way {
    Comprehension,
    Listed,
    Concat,
    Flatten,
    Scan,
    Zip,
    Partition,
    Scatter,
    ByIndex,
    Table,
    Sort,
    SortBy,
    Empty,
}

impl Nested<'_, '_> {
    /// Its rows, if it has any, differ in length, and some are empty.
    pub(super) fn plain_array(&mut self, element: &Ty) -> Expr {
        let count = match self.choices.weighted(&[6, 6, 3, 1, 1]) {
            1 if self.place.variables.iter().any(|it| it.ty == Ty::Int) => atom(format!("({})", self.small(0, 3))),
            choice => atom([3, 2, 5, 0, if self.place.variables.len() < 2 { 37 } else { 1 }][choice]),
        };
        if *element == Ty::Int && !self.choices.chance(50) {
            return loose(format!("0..{count}"));
        }
        self.part("elements", |this| {
            this.seal();
            let name = this.declare(&Ty::Int, false);
            atom(format!("[{} for {name} in 0..{count}]", this.term(element, 0)))
        })
    }

    pub(super) fn source(&mut self, element: &Ty, depth: u32) -> String {
        self.term(&element.array(), depth).at_least(1).into()
    }

    pub(super) fn array(&mut self, element: &Ty, depth: u32) -> Expr {
        let (ty, nests) = (element.array(), u32::from(matches!(element, Ty::Array(_))));
        let pairs = u32::from(matches!(element, Ty::Pair(_)));
        let ways = [
            (30, Way::Comprehension),
            (4, Way::Listed),
            (4, Way::Concat),
            (4, Way::Flatten),
            (4, Way::Scan),
            (8 * pairs, Way::Zip),
            (4 * nests, Way::Partition),
            (2, Way::Scatter),
            (3, Way::ByIndex),
            (1, Way::Table),
            (1, Way::Empty),
            (2 * u32::from(element.has_order()), Way::Sort),
            (2, Way::SortBy),
        ];
        match (self.choices.among("nested array", ways), element) {
            (Way::Comprehension, _) => self.comprehension(element, depth),
            (Way::Listed, _) => {
                let count = self.choices.pick(&[2, 1, 3, 9]);
                atom(format!("[{}]", commas((0..count).map(|at| self.term(element, if at < 2 { depth } else { 0 })))))
            }
            (Way::Concat, _) => call("concat", [self.term(&ty, depth), self.term(&ty, depth)]),
            (Way::Flatten, _) => call("flatten", [self.term(&ty.array(), depth + 1)]),
            (Way::Scan, _) => {
                let [op, unit] = self.operator(element);
                call("scan", [op, unit, self.term(&ty, depth)])
            }
            (Way::Zip, Ty::Pair(parts)) => self.over(&parts[0], depth, |this, name| {
                call("zip", [atom(name), this.mapped(name, &parts[0], &parts[1], depth)])
            }),
            (Way::Partition, Ty::Array(inner)) => self.over(inner, depth, |_, name| {
                atom(format!("partition({name}, [len({name}) / 2, 0, len({name}) - len({name}) / 2])"))
            }),
            (Way::Scatter, _) => self.over(element, depth, |this, name| {
                let targets =
                    format!("[at * {} % len({name}) for at in 0..len({name})]", this.choices.pick(&[2, 1, 0]));
                call("scatter", [atom(name), atom(targets), this.mapped(name, element, element, depth)])
            }),
            (Way::ByIndex, _) => self.over(element, depth, |this, name| {
                let ([op, unit], count) = (this.operator(element), this.choices.pick(&[2, 1, 5]));
                let targets =
                    atom(format!("[(key & 7) % {count} for key in {}]", this.mapped(name, element, &Ty::Int, 1)));
                call("reduce_by_index", [op, unit, atom(count), targets, atom(name)])
            }),
            (Way::Table, _) => self.column_of_table(element, depth),
            (Way::Sort, _) => call("sort", [self.term(&ty, depth)]),
            (Way::SortBy, _) => call("sort_by", [self.comparison(element), self.term(&ty, depth)]),
            _ => empty(element),
        }
    }

    /// A closure that compares two elements by a key.
    fn comparison(&mut self, element: &Ty) -> Expr {
        self.part("comparison", |this| {
            this.seal();
            let name = this.declare(element, false);
            let key = format!("let key = |{name}: {element}| -> i32 {{ {} }};", this.term(&Ty::Int, 1));
            loose(format!("|a: {element}, b: {element}| {{ {key} {} }}", this.choices.pick(&COMPARISONS)))
        })
    }

    /// One element for each row of a two-dimensional array.
    fn column_of_table(&mut self, element: &Ty, depth: u32) -> Expr {
        self.part("grid", |this| {
            let (rows, columns) = (this.small(0, 3), this.small(0, 3));
            this.seal();
            let [row, column] = [(); 2].map(|()| this.declare(&Ty::Int, false));
            let grid = format!("tabulate2({rows}, {columns}, |{row}, {column}| {})", this.term(&Ty::Int, depth));
            let name = this.fresh("grid");
            let cell =
                format!("{{ let {row} = {name}[at, 0]; let {column} = dim({name}, 1); {} }}", this.term(element, 0));
            loose(block(&[
                format!("let {name} = {grid};"),
                format!("[{cell} for at in 0..len({name}) if dim({name}, 1) > 0]"),
            ]))
        })
    }

    /// Names an array, for a built-in whose operands must agree in length.
    fn over(&mut self, element: &Ty, depth: u32, with: impl FnOnce(&mut Self, &str) -> Expr) -> Expr {
        let (array, name) = (self.term(&element.array(), depth), self.declare(&element.array(), false));
        loose(block(&[format!("let {name}: [{element}] = {array};"), with(self, &name).to_string()]))
    }

    fn mapped(&mut self, source: &str, from: &Ty, to: &Ty, depth: u32) -> Expr {
        self.part("elements", |this| {
            this.seal();
            let name = this.declare(from, false);
            atom(format!("[{} for {name} in {source}]", this.term(to, depth)))
        })
    }

    fn comprehension(&mut self, element: &Ty, depth: u32) -> Expr {
        let known = self
            .place
            .variables
            .iter()
            .rev()
            .filter_map(|it| if let Ty::Array(it) = &it.ty { Some((**it).clone()) } else { None });
        let known: Vec<_> = known.take(4).collect();
        let from = if !known.is_empty() && self.choices.chance(60) { self.choices.pick(&known) } else { self.ty(1) };
        let source = self.source(&from, depth.saturating_sub(1));
        // Now and then the elements assign a variable or return, and must be taken in order.
        let outer = self.place.clone();
        self.seal();
        if self.choices.chance(10) {
            self.place = super::Place { is_in_loop: false, ..outer };
        }
        let pattern = match &from {
            Ty::Pair(parts) => format!("({})", commas(parts.iter().map(|it| self.declare(it, false)))),
            _ => self.declare(&from, false),
        };
        let filter =
            if self.choices.chance(30) { format!(" if {}", self.term(&Ty::Bool, depth.max(1))) } else { String::new() };
        atom(format!("[{} for {pattern} in {source}{filter}]", self.term(element, depth)))
    }

    /// An operator and its unit.
    pub(super) fn operator(&mut self, ty: &Ty) -> [Expr; 2] {
        let (combined, unit) = self.part("operator", |this| this.combined(ty, ["a", "b"].map(str::to_owned)));
        [loose(format!("|a: {ty}, b: {ty}| {combined}")), loose(unit)]
    }

    fn combined(&mut self, ty: &Ty, [a, b]: [String; 2]) -> (String, String) {
        let mut part = |ty: &Ty, field: &str| self.combined(ty, [&a, &b].map(|whole| format!("{whole}.{field}")));
        let filled = |text: &str| text.replace("$a", &a).replace("$b", &b);
        let (text, unit) = match ty {
            Ty::Pair(parts) => {
                let first = part(&parts[0], "0");
                let second = part(&parts[1], "1");
                return (format!("({}, {})", first.0, second.0), format!("({}, {})", first.1, second.1));
            }
            Ty::Node => {
                let key = part(&Ty::Int, "key");
                let kids = part(&Ty::Int.array(), "kids");
                let node = |key, kids| format!("Node {{ key: {key}, kids: {kids} }}");
                return (node(key.0, kids.0), node(key.1, kids.1));
            }
            Ty::Array(element) => return (filled(self.choices.pick(&ON_ARRAYS)), empty(element).to_string()),
            Ty::Tree => (self.choices.pick(&ON_TREES), "Tree::Leaf(0)"),
            Ty::Float => self.choices.pick(&ON_FLOATS),
            Ty::Bool => self.choices.pick(&ON_TRUTHS),
            Ty::Int => self.choices.pick(&ON_INTEGERS),
        };
        (filled(text), unit.to_owned())
    }
}

//! The host's own computations: arrays, comprehensions, folds, constants, recursion and `on device`.

use heddle_calculus::ScalarType::I32;

use super::buffers::{OUT, XS};
use super::setting::Level;
use super::text::{Expr, atom, call, commas, loose};
use super::{Generator, Slip};

impl Generator<'_> {
    fn integer(&mut self, depth: usize) -> Expr {
        self.scalar(I32, Level::Block, depth)
    }

    /// An `i32` that takes more than scalars to compute.
    pub fn by_arrays(&mut self, depth: usize) -> Expr {
        match self
            .choices
            .among("by arrays", [(3, 0), (1, 1), (2, 2), (2, 3), (4 * self.dwells(&[Slip::Access]), 4), (1, 5), (1, 6)])
        {
            0 => call("sum", [self.array(depth + 1)]),
            1 => call("len", [self.array(depth + 1)]),
            2 => call("concat", [self.array(depth + 1), atom("[1, 2]")]).postfix("[1]"),
            3 => call("reduce", [self.operator(), atom(0), self.array(depth + 1)]),
            4 => {
                let outer = std::mem::replace(&mut self.scope().is_on_device, true);
                let inner = if self.slips(Slip::Access) { self.host_cell(false) } else { self.integer(depth + 1) };
                self.scope().is_on_device = outer;
                loose(format!("on device {{ {inner} }}"))
            }
            5 => {
                self.require("const LIMIT = 2 + 3;");
                atom("LIMIT")
            }
            _ => {
                self.require("fn triangle(n: i32) -> i32 { if n <= 0 { 0 } else { n + triangle(n - 1) } }");
                call("triangle", [self.integer(depth).with("&", 3)])
            }
        }
    }

    /// Associative and commutative, as the array built-ins ask, though 0 is not every one's unit.
    fn operator(&mut self) -> Expr {
        atom(self.choices.pick(&["|p, q| p ^ q", "|p, q| p | q", "|p, q| p + q"]))
    }

    /// An `[i32]`.
    fn array(&mut self, depth: usize) -> Expr {
        self.part("array", |this| {
            let (inner, has_memory) = (u32::from(depth > 0), u32::from(!this.scope().is_on_device));
            let depth = depth.saturating_sub(1);
            let kinds = [3, 3, 2 * has_memory, 5 * inner, inner, 2 * inner, inner, inner, inner, inner];
            match this.choices.weighted(&kinds) {
                0 => atom(format!("[{}]", commas([this.integer(depth), this.integer(0)]))),
                1 => loose(format!("0..{}", this.choices.pick(&[3, 0, 1]))),
                2 => {
                    let buffer = this.choices.pick(&[XS, OUT]);
                    call("download", [this.handle(buffer, true, false)])
                }
                3 => {
                    let source = this.array(depth);
                    this.under(Level::Block, |this| {
                        let name = this.bind("x", I32, Level::Block);
                        let filter =
                            this.choices.chance(40).then(|| format!(" if {}", this.condition(Level::Block, 0)));
                        atom(format!("[{} for {name} in {source}{}]", this.integer(depth), filter.unwrap_or_default()))
                    })
                }
                4 => call("concat", [this.array(depth), this.array(depth)]),
                5 => call("scan", [this.operator(), atom(0), this.array(depth)]),
                6 => atom(format!("flatten(partition([{}, 5, 6], [1, 0, 2]))", this.integer(depth))),
                7 => atom(format!("scatter([p - q for (p, q) in zip(0..2, [4, 1])], [1], [{}])", this.integer(depth))),
                8 => atom(format!(
                    "reduce_by_index({}, 0, 2, [1, 0, 1], [3, {}, 1])",
                    this.operator(),
                    this.integer(depth)
                )),
                _ => atom(format!(
                    "flatten(tabulate2(2, 2, |r, c| r * c ^ {}))",
                    this.integer(depth).at_least(usize::MAX)
                )),
            }
        })
    }
}

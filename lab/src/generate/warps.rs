//! Values made from the thread's number on which a warp agrees, and their near misses, on which it may not.

use heddle_calculus::ScalarType::{Bool, I32, U32};

use super::Generator;
use super::text::{Expr, atom, loose};

impl Generator<'_> {
    /// An `i32` on which the lanes of a warp agree.
    pub fn aligned(&mut self) -> Expr {
        self.by_warps(0)
    }

    /// One of the same forms, with one number off.
    pub fn misaligned(&mut self) -> Expr {
        let error = self.choices.pick(&[1, -1]);
        self.by_warps(error)
    }

    fn by_warps(&mut self, error: i32) -> Expr {
        let thread = self.thread();
        let warp = self.geometry.warp as i32;
        let size = self.geometry.size() as i32;
        let bits = u32::from(self.geometry.warp.is_power_of_two());
        let shift = warp.ilog2();
        let shifted = if error == 0 { thread.clone() } else { thread.clone().with("+", error.abs()) };
        let (compare, bound) = self.choices.pick(&[("<", warp), (">=", warp), ("<=", warp - 1), (">", warp - 1)]);
        let whole_warps = u32::from(self.geometry.has_whole_warps());
        match self.choices.weighted(&[3, 4, 2, 2 * whole_warps, 1, bits, bits, bits, 2]) {
            0 => shifted.with("/", warp),
            1 => thread.with(compare, bound + error).cast(Bool, I32),
            2 => thread.infix(if error == 0 { "-" } else { "+" }, &atom("lane")),
            3 => atom("block.x").with("*", size + error).infix("+", &thread).with("/", "WARP"),
            4 => thread.with("*", 2).with("+", 1 + error.abs()).with("/", 2 * warp),
            5 => shifted.with("&", format!("!{}", warp - 1)),
            // A shift rounds down, but a division rounds what is negative up.
            6 if error == 0 => thread.with("-", warp).with(">>", shift),
            6 => thread.with("-", warp).with("/", warp),
            7 => thread.cast(I32, U32).with("-", warp + error).with(">>", shift).with("&", 3).cast(U32, I32),
            _ => {
                let sum = self.fresh("sum");
                let counter = self.fresh("i");
                let (end, step) = self.choices.pick(&[(2 * warp + error, warp), (2 * warp, (warp + error).max(1))]);
                let body = format!("{sum} += {counter} / {warp};");
                loose(format!("{{ var {sum} = 0; for {counter} in {thread}..{end} step {step} {{ {body} }} {sum} }}"))
            }
        }
    }
}

//! Calls of `print`, on the host and in kernels.

use heddle_calculus::ScalarType::I32;

use super::Generator;
use super::setting::Level;

const ENUM: &str = "enum Sign { Zero, Plus(i32), Minus { by: i32 } }";
const SIGN: &str = "fn sign(n: i32) -> Sign { if n == 0 { Sign::Zero } else if n > 0 { Sign::Plus(n) } else { Sign::Minus { by: n } } }";

impl Generator<'_> {
    /// The weight of a `print` among statements.
    pub fn prints(&self) -> u32 {
        u32::from(self.may_leave_model() && !self.recipe.slips)
    }

    pub fn print(&mut self) -> String {
        let level = if self.scope().is_device { Level::Lane } else { Level::Block };
        let depth = self.depth();
        let ty = self.scalar_type();
        let value = self.scalar(ty, level, depth);
        let text = self.choices.pick(&["", "x = ", "{{100%}} ", "\\\"é\\\" // "]);
        match self.choices.weighted(&[4, 3, 1, 1, 1]) {
            0 => format!("print(\"{text}{{}}\", {value});"),
            1 => {
                let own = if ty.is_float() { [".2", "09.3"] } else { ["x", "#06x"] };
                let styles = ["7", "<7", ">7", "07", own[0], own[1]];
                let style = self.choices.pick(&styles[..if ty.is_float() || ty.is_integer() { 6 } else { 4 }]);
                format!("print(\"{text}{{:{style}}}|\", {value});")
            }
            2 => format!("print(\"{text}{{1}} {{0}} {{{}}}\", ({value},), ());", self.var(I32, level).name),
            3 => format!("print(\"{text}{{}}\", ({value}, ({}, true)));", self.scalar(I32, level, depth)),
            _ => {
                self.require(ENUM);
                self.require(SIGN);
                format!("print(\"{text}{{}} {{}}\", {value}, sign({}));", self.scalar(I32, level, depth))
            }
        }
    }
}

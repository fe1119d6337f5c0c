//! Applies an operator to operands that the source may never give it.
//!
//! A *guess* is the operator's own code, changed so that it always gives a value: signed arithmetic wraps, a bad divisor
//! becomes 1, a bad index reads zeros, assertions go, and loops stop when their fuel runs out. If the fuel lasts and the
//! operator itself would not trap, the guess is the operator's value.

use heddle_calculus::{Prim, ScalarType};

use super::emit::Effect;
use super::value::{Array, Atom, Val};
use super::{Flattened, Flattener, Reductions, Stop};

/// The iterations that the loops of one guess may take in all. Euclid's algorithm takes under 100.
const FUEL: i32 = 1024;

/// The text of `op` on `$0` and `$1` of type `ty`, which gives some value wherever `op` would trap.
pub fn untrapping(op: Prim, ty: ScalarType) -> String {
    let unsigned = if ty.bytes() == 4 { ScalarType::U32 } else { ScalarType::U64 };
    let dividing_by = |divisor: String| op.applied_to(&["($0)".to_owned(), divisor]);
    match op {
        _ if !op.may_trap(ty) => op.applied_to(&["$0".to_owned(), "$1".to_owned()]),
        Prim::Add | Prim::Sub | Prim::Mul => format!("(($0) as {unsigned} {op} ($1) as {unsigned}) as {ty}"),
        Prim::Neg => format!("(0{unsigned} - ($0) as {unsigned}) as {ty}"),
        Prim::Abs => format!("abs(max($0, -{ty}::MAX))"),
        _ if ty == unsigned => dividing_by(format!("max($1, 1{ty})")),
        _ => dividing_by(format!("(if ($1) == 0 || ($1) == -1 && ($0) == {ty}::MIN {{ 1{ty} }} else {{ $1 }})")),
    }
}

impl Flattener<'_> {
    pub(super) fn is_guessing(&self) -> bool {
        self.fuel.is_some()
    }

    /// The premise of whatever has no version that always gives a value.
    pub(super) fn not_guessing(&self) -> Flattened<()> {
        if self.is_guessing() { Err(Stop::Unfit) } else { Ok(()) }
    }

    /// The guess, and whether its fuel lasted.
    pub(super) fn guess(&mut self, function: &Val, arguments: &[Val]) -> Flattened<(Val, Atom)> {
        let in_thread = |this: &mut Self| {
            let fuel = this.pin("fuel", &Atom::count(FUEL).into())?;
            this.fuel = Some(fuel.clone());
            let value = this.call(function, arguments);
            this.fuel = None;
            Ok(Val::tuple(vec![value?, this.read(&fuel)?]))
        };
        let both = self.natively_or(Reductions::Loop, &in_thread, &|_| Err(Stop::Unfit))?;
        let has_lasted = Atom::formula(ScalarType::Bool, "$0 > 0", &[both.parts()[1].atom()]);
        Ok((both.parts()[0].clone(), has_lasted))
    }

    /// Goes at the start of a loop's body.
    pub(super) fn burn_fuel(&mut self) -> Flattened<()> {
        let Some(fuel) = self.fuel.clone() else { return Ok(()) };
        let left = self.read(&fuel)?;
        self.statement("if $0 == 0 { break; }", &[left.atom()])?;
        let less = self.define(ScalarType::I32, "$0 - 1", &[left.atom()], Effect::None)?;
        self.write(&fuel, &less.into())
    }

    /// `array[indices]`, or zeros and empty arrays if there is no such element.
    pub(super) fn guess_element(&mut self, array: &Array, indices: &[Val]) -> Flattened {
        let mut is_inside = Atom::truth(true);
        for (index, extent) in indices.iter().map(Val::atom).zip(array.extents()) {
            let test = "$0 && 0 <= $1 && $1 < $2";
            is_inside = self.define(ScalarType::Bool, test, &[&is_inside, index, extent], Effect::None)?;
        }
        let element = |this: &mut Self| this.index(array, indices);
        let zeros = |this: &mut Self| Ok(this.cell(&array.cells, &Atom::count(0))?.skeleton());
        self.branch(&is_inside, &[], [&element, &zeros])
    }
}

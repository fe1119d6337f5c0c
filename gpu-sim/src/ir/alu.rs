//! The operations that an instruction may name, whichever front end made it.

/// An operation that each lane does alone. Signed overflow and division by zero are faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Alu {
    /// A copy of the bits, between types of one size.
    Mov,
    /// Rust's `as`.
    Cvt,
    Add,
    /// An `S32` sum that stops at the ends of the type.
    AddSat,
    Sub,
    Mul,
    Div,
    /// An integer quotient, rounded up.
    DivUp,
    Rem,
    Neg,
    Abs,
    Min,
    Max,
    And,
    Or,
    Xor,
    Not,
    /// The count is a 32-bit integer, taken modulo the width.
    Shl,
    Shr,
    Popc,
    Clz,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Fma,
    Sqrt,
    Floor,
    Exp,
    Log,
    Sin,
    Cos,
    /// A float's bits, with one pattern for every NaN.
    Bits,
}

/// How an atomic changes its cell. Sums wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Update {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Exch,
    /// It takes the expected value, and then the new one.
    Cas,
    Load,
}

/// Which lane a shuffle reads. Out of range, `Index` wraps and the others give the lane's own value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Shuffle {
    Index,
    Down,
    Up,
    Xor,
}

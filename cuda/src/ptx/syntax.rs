//! PTX as it is written. Names and instructions get a meaning only when a kernel that reaches them is prepared.

use std::collections::{HashMap, HashSet};

use super::Place;

/// The modifiers that make a vector, with its length.
pub const VECTORS: [(&str, u32); 3] = [("v2", 2), ("v4", 4), ("v8", 8)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(u64),
    /// The bits of `0f...`.
    Single(u32),
    Double(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// With an offset, which only an address or an integer can have.
    Name(String, i64),
    Negated(String),
    Number(Number),
    /// In square brackets.
    Memory(Box<Operand>),
    /// Likewise, a texture or a surface and then its coordinates.
    Located(Vec<Operand>),
    /// The address of an array's element, as in `table[index + 1]`.
    Indexed(String, Box<Operand>),
    Vector(Vec<Operand>),
    /// The results or the arguments of a call.
    List(Vec<Operand>),
    Pair(Box<[Operand; 2]>),
}

#[derive(Debug)]
pub struct Instruction {
    pub guard: Option<Operand>,
    /// With its modifiers.
    pub opcode: String,
    pub operands: Vec<Operand>,
    /// On one line, without its semicolon.
    pub text: String,
    pub place: Place,
    /// Whether its source is a header of the toolkit's, which a caller's line should stand for.
    pub is_in_header: bool,
}

#[derive(Debug)]
pub enum Initial {
    Open,
    Close,
    Number(Number),
    /// An address, or with a mask one byte of it.
    Pointer {
        name: String,
        offset: i64,
        mask: Option<u64>,
    },
}

/// Which modules know a name. Of two symbols that are one, the greater stands for both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Linkage {
    Private,
    Extern,
    Weak,
    Visible,
}

impl Linkage {
    /// Given a test for each word of a declaration, without its dot.
    pub fn of(has: impl Fn(&str) -> bool) -> Self {
        let words =
            [("extern", Self::Extern), ("weak", Self::Weak), ("common", Self::Weak), ("visible", Self::Visible)];
        words.into_iter().find(|(word, _)| has(word)).map_or(Self::Private, |(_, linkage)| linkage)
    }
}

#[derive(Debug)]
pub struct Variable {
    pub name: String,
    /// Without their dots.
    pub qualifiers: Vec<String>,
    pub alignment: Option<u64>,
    /// For `%r<count>`.
    pub count: Option<u64>,
    pub extents: Vec<Option<u64>>,
    pub initialiser: Vec<Initial>,
    pub place: Place,
}

impl Variable {
    pub fn is(&self, qualifier: &str) -> bool {
        self.qualifiers.iter().any(|own| own == qualifier)
    }

    pub fn linkage(&self) -> Linkage {
        Linkage::of(|word| self.is(word))
    }

    /// How many elements it has, if its type is a vector.
    pub fn lanes(&self) -> Option<u64> {
        VECTORS.into_iter().find(|vector| self.is(vector.0)).map(|vector| vector.1.into())
    }
}

#[derive(Debug)]
pub enum Statement {
    Open,
    Close,
    Label(String),
    Targets(String, Vec<String>),
    Variable(Variable),
    Instruction(Instruction),
}

#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub is_entry: bool,
    pub linkage: Linkage,
    pub results: Vec<Variable>,
    pub parameters: Vec<Variable>,
    /// Each directive such as `.maxntid`, with its numbers.
    pub tuning: Vec<(String, Vec<u64>)>,
    /// From its opening brace to its closing one. Empty if it is only declared.
    pub body: Vec<Statement>,
    /// Each label, with the position in the body of the brace that opens its scope.
    pub labels: HashSet<(usize, String)>,
    pub place: Place,
}

impl Function {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.body.iter().filter_map(|statement| {
            if let Statement::Instruction(instruction) = statement { Some(instruction) } else { None }
        })
    }
}

#[derive(Debug, Default)]
pub struct Syntax {
    pub functions: Vec<Function>,
    /// By name, a position in `functions`.
    pub function_named: HashMap<String, usize>,
    pub variables: HashMap<String, Variable>,
    /// The number in its `.target`, as in 80 for `sm_80`.
    pub architecture: u32,
    /// Whether its `.target` has `debug`, with which `ptxas` optimises nothing.
    pub is_for_debugging: bool,
    /// Whether a constant expression has `WARP_SZ`, and so was folded for warps of 32 lanes.
    pub folds_warp_size: bool,
}

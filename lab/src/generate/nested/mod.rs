//! Programs with no kernels of their own, whose work is nested data parallelism in `on device` blocks.
//!
//! Terms are made by their type. Every float is a small whole number, so that the lowered program must give exactly the
//! source's value, whatever laws its operators break. The host's code is made by the same rules, and passes arrays from
//! block to block through variables, loops, functions and closures.

mod arrays;
mod statements;
mod terms;
mod trees;

use derive_more::Display;

use super::choices::Choices;
use super::text::block;

const NODE: &str = "struct Node { key: i32, kids: [i32] }";
/// The terms with parts in the statements of `main`, and again in its result.
const ROOM: u32 = 14;

#[derive(Clone, PartialEq, Display)]
enum Ty {
    #[display("i32")]
    Int,
    #[display("f64")]
    Float,
    #[display("bool")]
    Bool,
    #[display("({}, {})", _0[0], _0[1])]
    Pair(Box<[Ty; 2]>),
    Node,
    #[display("Tree<i32>")]
    Tree,
    #[display("[{_0}]")]
    Array(Box<Ty>),
}

impl Ty {
    fn array(&self) -> Self {
        Self::Array(Box::new(self.clone()))
    }

    /// Whether `sort` takes an array of it.
    fn has_order(&self) -> bool {
        match self {
            Self::Pair(parts) => parts.iter().all(Self::has_order),
            _ => matches!(self, Self::Int | Self::Float | Self::Bool),
        }
    }
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Ty,
    is_assignable: bool,
}

/// What a term may use and do.
#[derive(Clone, Default)]
struct Place {
    variables: Vec<Variable>,
    /// The closures in scope, each with the types that it takes and gives.
    closures: Vec<(String, [Ty; 2])>,
    is_on_device: bool,
    is_in_loop: bool,
    /// What `return` gives, where it may stand.
    returns: Option<Ty>,
}

struct Nested<'c, 't> {
    choices: &'c mut Choices<'t>,
    place: Place,
    items: Vec<String>,
    names: usize,
    /// How many more terms may have parts.
    room: u32,
}

pub fn program(choices: &mut Choices<'_>) -> String {
    let mut nested = Nested { choices, place: Place::default(), items: Vec::new(), names: 0, room: ROOM };
    let ty = nested.ty(2);
    let mut body = nested.statements(0, 3, 2);
    nested.room = ROOM;
    body.push(nested.on_device(&ty, 4).to_string());
    nested.items.push(format!("fn main() -> {ty} {}", block(&body)));
    let mut text = nested.items.join("\n\n") + "\n";
    for (name, definition) in [("Node", NODE), ("Tree", trees::TREE)] {
        if text.contains(name) {
            text = format!("{definition}\n\n{text}");
        }
    }
    text
}

impl Nested<'_, '_> {
    /// Makes something from a subtree of its own, and then forgets what that declared.
    fn part<T>(&mut self, kind: &'static str, make: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.place.clone();
        self.choices.open(kind);
        let made = make(self);
        self.choices.close();
        self.place = outer;
        made
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn declare(&mut self, ty: &Ty, is_assignable: bool) -> String {
        let name = self.fresh(if matches!(ty, Ty::Array(_)) { "xs" } else { "x" });
        self.place.variables.push(Variable { name: name.clone(), ty: ty.clone(), is_assignable });
        name
    }

    /// Keeps what follows from assigning the variables so far, and from leaving.
    fn seal(&mut self) {
        self.place.variables.iter_mut().for_each(|it| it.is_assignable = false);
        (self.place.is_in_loop, self.place.returns) = (false, None);
    }

    fn ty(&mut self, depth: u32) -> Ty {
        self.part("type", |this| match this.choices.weighted(&[12, 8 * depth, 2 * depth, 1, 1, depth, depth]) {
            0 => Ty::Int,
            1 => this.ty(depth - 1).array(),
            2 => Ty::Pair(Box::new([this.ty(depth - 1), this.ty(depth - 1)])),
            3 => Ty::Float,
            4 => Ty::Bool,
            5 => Ty::Node,
            _ => Ty::Tree,
        })
    }
}

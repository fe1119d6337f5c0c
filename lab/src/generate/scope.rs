//! The function being written: its place, its control and its variables. Whatever stands at its top is declared only
//! once it is used, so that a shrunk program has nothing left over.

use heddle_calculus::ScalarType;

use super::Generator;
use super::buffers::Handle;
use super::indices::Permutation;
use super::setting::{Fence, Level, Role};
use super::text::{Expr, atom, literal};

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: ScalarType,
    pub level: Level,
}

pub struct Loop {
    pub counter: String,
    /// The control of its body, which no exit may exceed.
    pub level: Level,
    pub fence: Fence,
}

#[derive(Default)]
pub struct Scope {
    pub role: Role,
    /// Whether it runs on the device, and whether this point is inside an `on device`.
    pub is_device: bool,
    pub is_on_device: bool,
    /// The level of the enclosing conditions, and that of the `return`s so far.
    pub branches: Level,
    pub returns: Level,
    pub exits: usize,
    pub nesting: usize,
    pub loops: Vec<Loop>,
    /// The `let`s, counters and parameters in scope, and the `var`s at its top.
    pub bindings: Vec<Variable>,
    pub vars: Vec<Variable>,
    pub declarations: Vec<String>,
    pub buffers: Vec<Handle>,
    pub uses_n: bool,
    /// What the variable `at` holds.
    pub cursor: Permutation,
}

impl Generator<'_> {
    pub fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("some function is being written")
    }

    pub fn control(&mut self) -> Level {
        self.scope().branches.max(self.scope().returns)
    }

    /// Writes the body of another function.
    pub fn inside<T>(&mut self, scope: Scope, write: impl FnOnce(&mut Self) -> T) -> (T, Scope) {
        self.scopes.push(scope);
        let written = write(self);
        (written, self.scopes.pop().expect("it was pushed"))
    }

    /// Writes something that runs under a condition, and whose bindings end with it.
    pub fn under<T>(&mut self, level: Level, write: impl FnOnce(&mut Self) -> T) -> T {
        let scope = self.scope();
        let outer = (scope.branches, scope.nesting, scope.bindings.len());
        (scope.branches, scope.nesting) = (scope.branches.max(level), scope.nesting + 1);
        let written = write(self);
        let scope = self.scope();
        (scope.branches, scope.nesting) = (outer.0, outer.1);
        scope.bindings.truncate(outer.2);
        written
    }

    pub fn bind(&mut self, stem: &str, ty: ScalarType, level: Level) -> String {
        let name = self.fresh(stem);
        self.scope().bindings.push(Variable { name: name.clone(), ty, level });
        name
    }

    pub fn declare(&mut self, declaration: String) {
        if !self.scope().declarations.contains(&declaration) {
            self.scope().declarations.push(declaration);
        }
    }

    pub fn named(&mut self, name: &str, value: Expr) -> Expr {
        self.declare(format!("let {name} = {value};"));
        atom(name)
    }

    /// The thread's number in its block.
    pub fn thread(&mut self) -> Expr {
        match self.geometry.height {
            None => atom("thread.x"),
            Some(_) => self.named("t", atom("thread.y").with("*", self.geometry.width).with("+", "thread.x")),
        }
    }

    /// The block's number in its grid, counted from the first or from the last.
    pub fn block(&mut self, is_mirrored: bool) -> Expr {
        let x = if is_mirrored { atom("blocks.x").with("-", 1).with("-", "block.x") } else { atom("block.x") };
        match self.geometry.height {
            None => x,
            Some(_) => atom("block.y").with("*", "blocks.x").infix("+", &x),
        }
    }

    /// Mostly one that differs between threads and changes sign, so that a wrong operation shows.
    fn first_value(&mut self, ty: ScalarType, level: Level) -> Expr {
        if !self.scope().is_device || !self.choices.chance(if self.recipe.slips { 1 + 30 * level as u32 } else { 80 }) {
            return literal(0, ty);
        }
        let id = if level == Level::Lane { self.thread() } else { atom(["block.x", "warp"][level as usize]) };
        match self.choices.pick(&[(1, 0), (1, 1), (3, 5), (37, 100), (1000, 1)]) {
            (1, 0) => id,
            (factor, offset) => id.with("*", factor).with("-", offset),
        }
        .cast(ScalarType::I32, ty)
    }

    /// A `var` of this type that varies no more than `most`. One that is in use is likelier than a new one.
    pub fn var(&mut self, ty: ScalarType, most: Level) -> Variable {
        let levels = [Level::Block, Level::Warp, Level::Lane];
        let weights = levels.map(|level| match self.scope().vars.iter().any(|it| (it.ty, it.level) == (ty, level)) {
            _ if level > most || level > Level::Block && !self.scope().is_device => 0,
            true => 12,
            false => [2, 1, 3][level as usize],
        });
        let level = levels[self.choices.weighted(&weights)];
        let stem = ["u", "w", "v"][level as usize];
        let name = if ty == ScalarType::I32 { stem.to_owned() } else { format!("{stem}_{ty}") };
        let var = Variable { name, ty, level };
        if self.scope().vars.iter().all(|it| it.name != var.name) {
            let first = self.part("first value", |this| this.first_value(ty, level));
            self.declare(format!("var {} = {first};", var.name));
            self.scope().vars.push(var.clone());
        }
        var
    }
}

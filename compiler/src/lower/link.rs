//! Adds to the source what lowering has built, and the part of the standard library that this uses.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use heddle_calculus::term::{Body, Form, Term};
use heddle_calculus::{Diagnostic, Function, Item, Kernel, Program, Scalar, Sources, Value, is_built_in, reachable};

use super::Alternative;
use super::build::{self, Builder};
use super::flatten::Flattener;
use super::host::{Added, Additions};

/// An item that built code may reach. They are added to the program in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Piece {
    /// A constant that the program has already.
    Source(Item),
    Built(Item),
    Library(Item),
}

struct Linker<'a> {
    built: &'a Builder,
    library: Program,
    /// Where each piece that is used goes.
    places: BTreeMap<Piece, Item>,
    linked: Program,
}

/// The lowered program, and those of its kernels between which the host chooses.
pub fn link(
    source: &Program,
    flattener: &Flattener<'_>,
    additions: Additions,
    sources: &mut Sources,
) -> Result<(Program, Vec<Alternative>), Diagnostic> {
    let built = &flattener.build;
    let called = built.functions.iter().filter_map(|function| match function {
        build::Function::Library(name) => Some(name.as_str()),
        build::Function::Built(..) => None,
    });
    let library = Program::of_library(sources, &built.modules, &Vec::from_iter(called), source.target)?;
    let mut linker = Linker { built, library, places: BTreeMap::new(), linked: source.clone() };
    linker.linked.lambdas.extend(additions.lambdas);
    linker.linked.main = additions.main;
    for added in additions.functions {
        match added {
            Added::Copy(function) => linker.linked.functions.push(*function),
            Added::Built(function) => linker.add(Piece::Built(Item::Function(function))),
        }
    }
    let used = reachable(linker.places.keys().copied(), |piece| linker.reached_from(piece));
    used.into_iter().for_each(|piece| linker.add(piece));
    for (piece, place) in linker.places.clone() {
        linker.refer_to_places(piece, place);
    }
    let alternatives = flattener.alternatives.iter().filter_map(|&(span, strategy, built)| {
        let &Item::Kernel(kernel) = linker.places.get(&Piece::Built(Item::Kernel(built)))? else { return None };
        Some(Alternative { span, strategy, kernel })
    });
    let alternatives = alternatives.collect();
    Ok((linker.linked, alternatives))
}

impl Linker<'_> {
    fn of_library(&self, name: &str) -> Item {
        let found = Item::all(&self.library).find(|item| item.name(&self.library) == name);
        found.expect("the modules that were asked for define it")
    }

    /// What a term of `user` means by `item`.
    fn meant(&self, user: Piece, item: Item) -> Piece {
        match (user, item) {
            (Piece::Library(_), Item::Constant(index)) if self.library.constants[index].body.is_none() => {
                Piece::Source(item)
            }
            (Piece::Library(_), _) => Piece::Library(item),
            (_, Item::Constant(index)) => match index.checked_sub(self.built.source_constants) {
                Some(position) => Piece::Library(self.of_library(self.built.library_constants[position])),
                None => Piece::Source(item),
            },
            (_, Item::Function(index)) if let build::Function::Library(name) = &self.built.functions[index] => {
                Piece::Library(self.of_library(name))
            }
            _ => Piece::Built(item),
        }
    }

    /// That of a function or a kernel. The library's constants are added as their values.
    fn body(&self, piece: Piece) -> Option<&Body> {
        match piece {
            Piece::Source(_) | Piece::Built(Item::Constant(_)) | Piece::Library(Item::Constant(_)) => None,
            Piece::Library(item) => item.body(&self.library),
            Piece::Built(Item::Kernel(index)) => self.built.kernels[index].finished.as_ref(),
            Piece::Built(Item::Function(index)) => match &self.built.functions[index] {
                build::Function::Built(_, body) => body.as_deref(),
                build::Function::Library(_) => None,
            },
        }
    }

    fn reached_from(&self, piece: Piece) -> Vec<Piece> {
        self.body(piece).into_iter().flat_map(Body::mentions).map(|item| self.meant(piece, item)).collect()
    }

    /// The size of the blocks of a built kernel.
    fn block_size(&self, kernel: &build::Kernel) -> u32 {
        let Item::Constant(index) = self.of_library("BLOCK_THREADS") else { unreachable!("it is a constant") };
        match self.library.constants[index].value {
            Value::Scalar(Scalar::I32(threads)) if !kernel.is_single() => threads as u32,
            _ => 1,
        }
    }

    /// Gives a piece its place, unless it has one.
    fn add(&mut self, piece: Piece) {
        if self.places.contains_key(&piece) {
            return;
        }
        let finished = || self.body(piece).cloned().expect("what is called or launched has been finished");
        let place = match piece {
            Piece::Source(item) | Piece::Built(item @ Item::Constant(_)) => item,
            Piece::Built(Item::Function(index)) => {
                let (build::Function::Built(name, _) | build::Function::Library(name)) = &self.built.functions[index];
                let function = Function::new(name.clone(), finished());
                Item::Function(pushed(&mut self.linked.functions, function))
            }
            Piece::Built(Item::Kernel(index)) => {
                let built = &self.built.kernels[index];
                let kernel = Kernel::new(built.name.clone(), built.span, self.block_size(built), finished());
                Item::Kernel(pushed(&mut self.linked.kernels, kernel))
            }
            Piece::Library(Item::Function(index)) => {
                Item::Function(pushed(&mut self.linked.functions, self.library.functions[index].clone()))
            }
            Piece::Library(Item::Kernel(index)) => {
                Item::Kernel(pushed(&mut self.linked.kernels, self.library.kernels[index].clone()))
            }
            // The library's constants size the kernels, whose sizes are printed as numbers.
            Piece::Library(Item::Constant(index)) => {
                let mut constant = self.library.constants[index].clone();
                if let Some(body) = &mut constant.body {
                    body.term = Term::value(body.term.span, constant.value.clone());
                }
                Item::Constant(pushed(&mut self.linked.constants, constant))
            }
        };
        self.places.insert(piece, place);
    }

    /// Makes the copy of a piece name items, and number its closures, as the linked program does.
    fn refer_to_places(&mut self, piece: Piece, place: Item) {
        let Some(mut body) = self.body(piece).cloned() else { return };
        each_body(&mut body, &mut |body| {
            body.term.change_upwards(&mut |term| {
                if let Some(item) = Item::named_by(term) {
                    self.places[&self.meant(piece, item)].put_in(term);
                }
                if let Form::Lambda(lambda) = &mut term.form {
                    Arc::make_mut(lambda).index = self.linked.lambdas.len();
                    self.linked.lambdas.push(lambda.clone());
                }
            });
        });
        match place {
            Item::Kernel(index) => self.linked.kernels[index].body = body,
            Item::Function(index) => self.linked.functions[index].body = body,
            Item::Constant(_) => {}
        }
    }
}

/// Changes a body and the body of each closure in it, the innermost first.
fn each_body(body: &mut Body, change: &mut dyn FnMut(&mut Body)) {
    body.term.change_upwards(&mut |term| {
        if let Form::Lambda(lambda) = &mut term.form {
            each_body(&mut Arc::make_mut(lambda).body, change);
        }
    });
    change(body);
}

fn pushed<T>(items: &mut Vec<T>, item: T) -> usize {
    items.push(item);
    items.len() - 1
}

/// Gives the items names of their own that hide no built-in. Those that come `first` have the first choice.
pub fn name_apart(program: &mut Program, first: impl IntoIterator<Item = Item>) {
    let mut named = BTreeSet::new();
    let mut taken = HashSet::new();
    let mut last_numbers = BTreeMap::new();
    for item in first.into_iter().chain(Item::all(program)).filter(|item| named.insert(*item)) {
        let name = item.name_mut(program);
        let last = last_numbers.entry(name.clone()).or_insert(1);
        let numbered = std::iter::repeat_with(|| {
            *last += 1;
            format!("{name}_{last}")
        });
        let is_free = |candidate: &String| !is_built_in(candidate) && !taken.contains(candidate);
        *name = [name.clone()].into_iter().chain(numbered).find(is_free).expect("there are more numbers than items");
        taken.insert(name.clone());
    }
}

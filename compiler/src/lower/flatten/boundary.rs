//! The function that a block becomes. It takes and gives values in their [resident form](crate::lower::transfer).

use heddle_calculus::term::{Form, Local, Slot, Term};
use heddle_calculus::{Diagnostic, ScalarType, Type};

use super::levels::Level;
use super::value::{Array, Atom, Head, Kind, Origin, ROOT, Val, extents_of};
use super::{Flattened, Flattener, Frame, Returns, Scope, Stop, reached};
use crate::lower::text::tuple;
use crate::lower::transfer::resident_type;

impl<'p> Flattener<'p> {
    /// Writes the function for `on device { ... }`, which takes the block's free variables, and gives its name.
    pub fn block(
        &mut self,
        term: &Term,
        variables: (&'p [Local], &'p [Type]),
        inputs: &[(Slot, Kind)],
        result: &Type,
    ) -> Result<String, Diagnostic> {
        self.write_block(term, variables, inputs, result).map_err(|stop| match stop {
            Stop::Rejected(failure) => failure,
            _ => crate::lower::fault(term.span, "its flattening stopped short"),
        })
    }

    fn write_block(
        &mut self,
        term: &Term,
        (locals, types): (&'p [Local], &'p [Type]),
        inputs: &[(Slot, Kind)],
        result: &Type,
    ) -> Flattened<String> {
        let Form::OnDevice(body) = &term.form else { unreachable!("it is a block") };
        let (slots, returns) = (Default::default(), Returns::Split(Vec::new()));
        self.frames = vec![Frame {
            origin: Origin::Source,
            call: None,
            locals,
            types,
            result: None,
            slots,
            returns,
            loops: Vec::new(),
        }];
        (self.host, self.space, self.span, self.terms_visited) = (vec![Scope::default()], ROOT, term.span, 0);
        self.text.uses("segments");
        // The kernels' sizes are printed as numbers, so the text is right for this warp size alone.
        self.emit(format!("assert(WARP == {});", self.program.target.warp))?;
        let mut params = Vec::new();
        for (slot, kind) in inputs {
            let name = self.text.name(&locals[slot.0].name);
            params.push(format!("{name}: {}", resident_type(kind)));
            let value = self.unpack(kind, &locals[slot.0].name, &name);
            let value = self.with_constants(value)?;
            self.set(*slot, &value);
        }
        let kind = Kind::of(result).ok_or_else(|| self.mismatch())?;
        let value = reached(self.term(body))?.unwrap_or_else(|| kind.filler());
        self.space = ROOT;
        let value = self.pack(&value.widened(&kind), &kind)?;
        self.close()?;
        self.emit(value)?;
        let (name, lines) = (self.text.name("on_device"), self.host.swap_remove(0).lines);
        self.text.function(format!("fn {name}({}) -> {}", params.join(", "), resident_type(&kind)), term.span, lines);
        Ok(name)
    }

    fn with_constants(&mut self, value: Val) -> Flattened {
        match value {
            Val::Group(Head::Constant(index), _) => self.constant(index),
            Val::Group(head, parts) => {
                Ok(Val::Group(head, parts.into_iter().map(|it| self.with_constants(it)).collect::<Flattened<_>>()?))
            }
            other => Ok(other),
        }
    }

    /// The value that the host expression `resident` holds.
    pub(super) fn unpack(&mut self, kind: &Kind, stem: &str, resident: &str) -> Val {
        let (outer, mut names) = (std::mem::replace(&mut self.space, ROOT), Vec::new());
        let (pattern, value) = self.pattern(kind, stem, &mut names);
        self.space = outer;
        let names: Vec<_> = names.into_iter().map(|it| it.0).collect();
        let line = self.line(format!("let {pattern} = {resident};"), &names);
        self.host_scope().lines.push(line);
        value
    }

    fn pattern(&mut self, kind: &Kind, stem: &str, names: &mut Vec<(String, String)>) -> (String, Val) {
        let first = names.len();
        match kind {
            Kind::Scalar(ty) => {
                let atom = self.import_atom(*ty, stem, names);
                (names[first].0.clone(), atom.into())
            }
            Kind::Group(head, parts) => {
                let each = parts.iter().enumerate().map(|(at, it)| self.pattern(it, &part_stem(stem, head, at), names));
                let (patterns, values): (Vec<_>, _) = each.unzip();
                (tuple(&patterns), Val::Group(head.clone(), values))
            }
            Kind::Array(element, rank) => {
                let count = self.import_count(&format!("{stem}_count"), names);
                let space = self.new_space(&count, None);
                let level =
                    Level { outer: ROOT, space, start: Atom::count(0), len: Atom::count(count), element: Val::unit() };
                let value = self.unpack_level(&level, element, *rank, stem, names);
                (tuple(&names[first..].iter().map(|it| &it.0).collect::<Vec<_>>()), value)
            }
        }
    }

    fn unpack_level(
        &mut self,
        level: &Level,
        element: &Kind,
        rank: usize,
        stem: &str,
        names: &mut Vec<(String, String)>,
    ) -> Val {
        let shape = (0..extents_of(rank))
            .map(|_| self.import_atom(ScalarType::I32, &format!("{stem}_extent"), names))
            .collect();
        self.space = level.space;
        let element = self.unpack_table(element, stem, names);
        self.space = level.outer;
        Array { shape, ..level.array(element) }.into()
    }

    fn unpack_table(&mut self, kind: &Kind, stem: &str, names: &mut Vec<(String, String)>) -> Val {
        match kind {
            Kind::Scalar(ty) => self.import_atom(*ty, stem, names).into(),
            Kind::Group(head, parts) => {
                let each =
                    parts.iter().enumerate().map(|(at, it)| self.unpack_table(it, &part_stem(stem, head, at), names));
                Val::Group(head.clone(), each.collect())
            }
            Kind::Array(element, rank) => {
                let offsets = self.text.host_name(&format!("{stem}_offsets"), "global [i32]");
                names.push((offsets.clone(), String::new()));
                let [longest, count] = ["longest", "cells"].map(|it| self.import_count(&format!("{stem}_{it}"), names));
                let level = self.segmented(&offsets, &count);
                self.spaces[level.space].longest = Some(longest);
                self.unpack_level(&level, element, *rank, stem, names)
            }
        }
    }

    /// The host expression for a value's resident form. An array that many elements share is copied for each.
    fn pack(&mut self, value: &Val, kind: &Kind) -> Flattened<String> {
        match (value, kind) {
            (Val::Atom(atom), Kind::Scalar(_)) => self.text_of(atom),
            (Val::Group(_, parts), Kind::Group(_, kinds)) => Ok(tuple(
                &parts.iter().zip(kinds).map(|(it, kind)| self.pack(it, kind)).collect::<Flattened<Vec<_>>>()?,
            )),
            _ => Ok(tuple(&self.pack_table(value, kind)?)),
        }
    }

    fn pack_table(&mut self, value: &Val, kind: &Kind) -> Flattened<Vec<String>> {
        match (value, kind) {
            _ if kind.is_never() => Ok(Vec::new()),
            (Val::Atom(atom), Kind::Scalar(ty)) if atom.ty == *ty => Ok(vec![self.column(atom)?]),
            (Val::Group(_, parts), Kind::Group(_, kinds)) if parts.len() == kinds.len() => Ok(parts
                .iter()
                .zip(kinds)
                .map(|(it, kind)| self.pack_table(it, kind))
                .collect::<Flattened<Vec<_>>>()?
                .concat()),
            (Val::Array(array), Kind::Array(element, _)) => {
                let level = self.enter(array)?;
                let cells = self.within(level.space, |this| this.pack_table(&level.element, element))?;
                let mut texts = Vec::new();
                if self.space != ROOT {
                    let is_own = self.spaces[level.space].parent.as_ref().is_some_and(|it| it.0 == self.space);
                    let longest = self.spaces[level.space].longest.clone().filter(|_| is_own);
                    texts.extend([self.boundaries(&level)?, longest.unwrap_or_else(|| "-1".to_owned())]);
                }
                texts.push(self.spaces[level.space].count.clone());
                texts.extend(self.export(&Val::tuple(array.shape.iter().map(|it| it.clone().into()).collect()))?);
                Ok([texts, cells].concat())
            }
            _ => Err(self.mismatch()),
        }
    }
}

fn part_stem(stem: &str, head: &Head, at: usize) -> String {
    match head {
        Head::Struct(ty) => format!("{stem}_{}", ty.fields[at].0),
        _ => format!("{stem}{at}"),
    }
}

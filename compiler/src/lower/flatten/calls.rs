//! Calls. A callee is inlined, unless it is running already: then it becomes a host function that takes a whole space,
//! so the calls of one level of the recursion run together.

use std::sync::LazyLock;

use heddle_calculus::term::{Body, Term};
use heddle_calculus::{Code, Prim, Program, Settings, Sources};

use super::emit::Effect;
use super::guess::untrapping;
use super::value::{Head, Kind, Origin, ROOT, Val};
use super::variables::returns;
use super::{Flattened, Flattener, Frame, Returns, Scope, Stop, reached};
use crate::lower::text::several;

/// How often a function may be inside itself with other closures each time.
const MOST_SPECIALISATIONS: usize = 24;

static PRELUDE: LazyLock<Program> = LazyLock::new(|| {
    let text = include_str!("prelude.hed");
    Program::from_text(&mut Sources::default(), text, &Settings::default()).expect("the prelude parses")
});

pub struct Outlined {
    call: (Head, Kind),
    is_root: bool,
    name: String,
}

/// The code of a function or a closure, and the program that it is in.
pub fn body_of<'p>(source: &'p Program, head: &Head) -> Option<(Origin, &'p Body)> {
    match *head {
        Head::Function(Origin::Prelude, index) => Some((Origin::Prelude, &PRELUDE.functions[index].body)),
        Head::Function(Origin::Source, index) => Some((Origin::Source, &source.functions[index].body)),
        Head::Lambda(index) => Some((Origin::Source, &source.lambdas[index].body)),
        _ => None,
    }
}

impl<'p> Flattener<'p> {
    pub(super) fn program_of(&self, origin: Origin) -> &'p Program {
        if origin == Origin::Source { self.program } else { &PRELUDE }
    }

    pub(super) fn call_prelude(&mut self, name: &str, arguments: &[Val]) -> Flattened {
        let index = PRELUDE.functions.iter().position(|it| it.name == name).expect("the prelude has it");
        self.call(&Val::Group(Head::Function(Origin::Prelude, index), Vec::new()), arguments)
    }

    pub(super) fn call(&mut self, callee: &Val, arguments: &[Val]) -> Flattened {
        let Val::Group(head, captured) = callee else { unreachable!("the checker saw a function") };
        let (origin, index) = match *head {
            Head::Accumulation(op) => return self.accumulate(op, arguments),
            Head::Guess => return Ok(self.guess(&captured[0], arguments)?.0),
            Head::Function(origin, index) => (origin, index),
            _ => return self.inline(head, captured, arguments),
        };
        let function = &self.program_of(origin).functions[index];
        match (origin, &*function.name) {
            (Origin::Prelude, "slice") => return self.slice(arguments),
            (Origin::Prelude, "scan_in_warps") => return self.scan_array_in_warps(arguments),
            _ => {}
        }
        let arguments = Val::tuple(arguments.to_vec());
        let call = (head.clone(), arguments.kind());
        // A function of the prelude calls only itself. It may also be met again inside an operator.
        let callers = &self.frames[if origin == Origin::Prelude { self.frames.len() - 1 } else { 0 }..];
        if callers.iter().all(|it| it.call.as_ref() != Some(&call)) {
            return self.inline(head, &[], arguments.parts());
        }
        self.unconfined()?;
        let result = match origin {
            Origin::Prelude => arguments.parts().last().map(Val::kind),
            Origin::Source => Kind::of(&function.signature.result),
        };
        let advice = "have it give data, and make the closure from that afterwards";
        let result = result
            .ok_or_else(|| self.refuse(Code::StaticCallee, "tell which function this recursion gives", advice))?;
        let is_root = self.space == ROOT;
        let name = match self.outlined.iter().find(|it| it.call == call && it.is_root == is_root) {
            Some(known) => known.name.clone(),
            None => {
                let name = self.text.name(&function.name);
                self.outlined.push(Outlined { call: call.clone(), is_root, name: name.clone() });
                let callers = std::mem::take(&mut self.frames);
                self.define_function(&name, &call.1, Some(&result), |this, it| this.inline(head, &[], it.parts()))?;
                self.frames = callers;
                name
            }
        };
        self.call_function(&name, &arguments, &result)
    }

    pub(super) fn accumulate(&mut self, op: Prim, arguments: &[Val]) -> Flattened {
        let operands = [arguments[0].atom(), arguments[1].atom()];
        if op == Prim::Add && operands[0].is("0") {
            return Ok(arguments[1].clone());
        }
        let ty = operands[0].ty;
        Ok(self.define(ty, &untrapping(op, ty), &operands, Effect::None)?.into())
    }

    fn inline(&mut self, head: &Head, captured: &[Val], arguments: &[Val]) -> Flattened {
        let (origin, body) = body_of(self.program, head).expect("the checker saw a function");
        let nested = self.frames.iter().filter(|it| it.call.as_ref().is_some_and(|it| it.0 == *head)).count();
        if nested.max(self.defining) > MOST_SPECIALISATIONS && origin == Origin::Source {
            let advice = "pass the same closure at each level, and what changes as data";
            return Err(self.refuse(
                Code::StaticCallee,
                "follow a recursion that makes new closures at each level",
                advice,
            ));
        }
        let call = Some((head.clone(), Val::tuple(arguments.to_vec()).kind()));
        let (slots, returns) = (Default::default(), Returns::Split(Vec::new()));
        let types: &[_] = match *head {
            Head::Function(Origin::Source, index) => &self.types.functions[index],
            Head::Lambda(index) => &self.types.lambdas[index],
            _ => &[],
        };
        let result = body.result.as_ref().filter(|_| origin == Origin::Source).and_then(Kind::of);
        self.frames.push(Frame {
            origin,
            call,
            locals: &body.locals,
            types,
            result,
            slots,
            returns,
            loops: Vec::new(),
        });
        if let Head::Lambda(index) = *head {
            self.program.lambdas[index].captures.iter().zip(captured).for_each(|(it, value)| self.set(it.1, value));
        }
        body.params.iter().zip(arguments).for_each(|(param, value)| self.bind(&param.pattern, value));
        let result = self.function_body(&body.term);
        self.frames.pop();
        result
    }

    /// The value at the end of a function's body.
    pub(super) fn last_value(&mut self, body: &Term) -> Flattened {
        self.term(body).map(|value| self.as_result(&value))
    }

    fn function_body(&mut self, body: &Term) -> Flattened {
        if !returns(body) {
            return self.last_value(body);
        }
        self.natively_or(self.branch_reductions(), &|this| this.native_body(body), &|this| this.split_body(body))
    }

    /// Writes a host function for a space like the current one, and gives the kind of its result.
    pub(super) fn define_function(
        &mut self,
        name: &str,
        takes: &Kind,
        gives: Option<&Kind>,
        body: impl FnOnce(&mut Self, Val) -> Flattened,
    ) -> Flattened<Kind> {
        self.close()?;
        let (caller, outer, span) = (std::mem::replace(&mut self.host, vec![Scope::default()]), self.space, self.span);
        let mut params = Vec::new();
        if outer != ROOT {
            let count = self.import_count("instances", &mut params);
            self.space = self.new_space(count, None);
        }
        let (space, (names, arguments)) = (self.space, self.import(takes, "given"));
        params.extend(names);
        self.defining += 1;
        let result = reached(body(self, arguments))?.or(gives.map(Kind::filler)).ok_or(Stop::Exited)?;
        (self.defining, self.space, self.span) = (self.defining - 1, space, span);
        let (kind, texts) = (result.kind(), self.export(&result)?);
        if gives.is_some_and(|it| *it != kind) {
            return Err(self.mismatch());
        }
        self.close()?;
        let types: Vec<_> = self.import(&kind, "result").0.into_iter().map(|it| it.1).collect();
        let nothing =
            types.iter().map(|ty| ty.strip_suffix(']').map_or("0".to_owned(), |ty| format!("alloc {ty}; 0]")));
        let nothing = format!("if {} == 0 {{ return {}; }}", self.count(), several(&nothing.collect::<Vec<_>>()));
        let mut lines = Vec::from_iter((outer != ROOT).then(|| self.line(nothing, &[])));
        lines.extend(std::mem::replace(&mut self.host, caller).swap_remove(0).lines);
        lines.push(self.line(several(&texts), &[]));
        let params: Vec<_> = params.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
        self.text.function(format!("fn {name}({}) -> {}", params.join(", "), several(&types)), span, lines);
        self.space = outer;
        Ok(kind)
    }

    pub(super) fn call_function(&mut self, name: &str, arguments: &Val, gives: &Kind) -> Flattened {
        let mut texts = Vec::from_iter((self.space != ROOT).then(|| self.count()));
        texts.extend(self.export(arguments)?);
        self.close()?;
        let (names, result) = self.import(gives, "result");
        let names: Vec<_> = names.into_iter().map(|it| it.0).collect();
        let line = self.line(format!("let {} = {name}({});", several(&names), texts.join(", ")), &[]);
        self.host_scope().lines.push(line);
        Ok(result)
    }
}

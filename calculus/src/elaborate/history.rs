//! A session as one program, which gives the values that its inputs gave.
//!
//! Definitions change between inputs, and a program has only one of each name. So each statement is kept with the
//! [versions](super::versions) of the definitions that it used. In the program the present versions have their own names,
//! and those that a statement still needs from earlier have numbered ones, such as `scale_1`. A constant of the machine
//! whose value was not the default is written out in the same way.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::input::VALUE;
use super::mentions::Namespace;
use super::versions::{Text, Version, Versions};
use super::words::{text, words};
use super::{Elaborated, Input, Prepared, Session, Settings, Variable, is_built_in};
use crate::term::{Form, Id, Scope};
use crate::{Program, Sources, Target, Type, reachable};

/// The statements of one input.
#[derive(Clone, Debug, Default)]
struct Entry {
    text: Text,
    /// The size of a warp, if they use an operation that depends on it.
    warp: Option<u32>,
    /// Whether they change nothing, or only `it`.
    is_query: bool,
    reads_value: bool,
    sets_value: bool,
    /// For each stream that they leave tasks in, the statement that waits for it, if it has a name.
    waits: Vec<Option<String>>,
}

/// What has run in a session.
#[derive(Clone, Debug, Default)]
pub struct History {
    versions: Versions,
    entries: Vec<Entry>,
    /// Each as `name: type`.
    parameters: Vec<Text>,
    /// The type of `it`, if `main` can give that.
    result: Option<Text>,
    /// Every word of the statements, and the variables that they have bound.
    words: HashSet<String>,
    variables: HashSet<String>,
    /// The names that no definition may have in the program: a statement used one as a built-in, or a variable would hide it.
    unavailable: HashSet<String>,
    /// Whether some input had streams. Otherwise no wait can matter.
    is_concurrent: bool,
}

/// A session as a program.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Script {
    /// Its source.
    pub text: String,
    /// The definitions that are only comments in it, since they would keep its statements from running.
    pub broken: Vec<String>,
    /// The sizes of warp that its statements assert. With more than one, it cannot run to its end.
    pub warps: BTreeSet<u32>,
    /// Whether it goes on from some input without waiting for a stream, as the session did.
    pub lacks_wait: bool,
}

impl Script {
    /// The comment above the definitions that have since been replaced.
    pub const EARLIER: &str = "// Definitions as they were when a statement used them.";
}

fn depends_on_warp(program: &Program) -> bool {
    let of_functions = program.functions.iter().map(|function| &function.body);
    let bodies = of_functions.chain(program.kernels.iter().map(|kernel| &kernel.body));
    let bodies = bodies.chain(program.lambdas.iter().map(|lambda| &lambda.body));
    let mut terms = bodies.flat_map(|body| body.term.descendants());
    terms.any(|term| matches!(term.form, Form::Exchange(..) | Form::Sync(Scope::Warp) | Form::Id(Id::Lane | Id::Warp)))
}

fn is_data(ty: &Type) -> bool {
    !ty.holds_buffer() && !ty.holds_function() && !ty.contains(&|part| matches!(part, Type::Stream | Type::Event))
}

fn commented(reason: &str, code: &str) -> String {
    format!("// {reason}:\n// {}", code.replace('\n', "\n// "))
}

/// `name_1`, or the first after it that is not taken. It then is.
fn numbered(name: &str, taken: &mut HashSet<String>) -> String {
    (1..).map(|number| format!("{name}_{number}")).find(|new| taken.insert(new.clone())).expect("numbers do not end")
}

impl History {
    /// Notes statements that have run to their end, and have `set` these variables.
    pub fn note_statements(&mut self, sources: &Sources, input: &Input, prepared: &Prepared, set: &[Variable]) {
        let (program, reach) = (prepared.program(), prepared.reach());
        let warp = depends_on_warp(program).then_some(program.target.warp);
        let defaults = Target::default().constants();
        let is_default = |name: &str, value: &str| {
            defaults.iter().any(|constant| constant.name == name && constant.value.to_string() == value)
        };
        // Where warps matter, `WARP` must stay their real size, which the program then asserts.
        let is_fixed =
            |(name, value): &(&String, &String)| !is_default(name, value) && (warp.is_none() || *name != "WARP");
        let fixed: Vec<_> = reach.machine.iter().filter(is_fixed).collect();
        let scope = self.versions.enter(program, reach, &fixed, sources);

        let value = set.iter().find(|variable| variable.name == VALUE);
        let (spans, gives_value) = input.statements();
        let mut entry = Entry { warp, sets_value: value.is_some(), ..Entry::default() };
        for (position, &span) in spans.iter().enumerate() {
            let is_last = position + 1 == spans.len();
            entry.text.push(if is_last && gives_value && value.is_some() { "let it = " } else { "" });
            entry.text.push_source(span, reach, sources);
            entry.text.push(if is_last { ";" } else { ";\n" });
            self.words.extend(words(text(sources, span)).map(|(word, _)| word.to_owned()));
        }
        entry.text.bind(&scope);
        let given = || prepared.given();
        entry.reads_value = given().any(|(name, _)| name == VALUE);
        entry.is_query = given().all(|(_, ty)| is_data(ty)) && set.iter().all(|variable| variable.name == VALUE);

        let used = entry.text.versions().map(|version| &self.versions.all[version]);
        let hidden = used.filter(|version| !version.namespace.has_types() && self.variables.contains(&version.name));
        self.unavailable.extend(hidden.map(|version| &version.name).chain(&reach.built_ins).cloned());
        self.variables.extend(set.iter().map(|variable| variable.name.clone()));
        if let Some(Variable { ty, .. }) = value {
            self.note_result(ty, &scope);
        }
        self.entries.push(entry);
    }

    /// Notes what the end of the last statements waited for.
    pub fn note_waits(&mut self, program: &Program, waits: impl Iterator<Item = Option<String>>) {
        self.entries.last_mut().expect("statements have been noted").waits.extend(waits);
        self.is_concurrent |= program.is_concurrent;
        if self.is_concurrent {
            self.unavailable.extend(["wait", "record"].map(str::to_owned));
        }
    }

    /// The waits that follow an entry. The end of `main` needs none.
    fn waits_after(&self, position: usize) -> &[Option<String>] {
        if self.is_concurrent && position + 1 < self.entries.len() { &self.entries[position].waits } else { &[] }
    }

    fn note_result(&mut self, ty: &Type, scope: &super::versions::Scope) {
        let mut result = Text::default();
        result.push_type(ty);
        result.bind(scope);
        self.result = (is_data(ty) && !ty.contains(&|part| *part == Type::Never)).then_some(result);
    }

    /// Notes a variable whose value came from outside the session. It becomes a parameter of `main`.
    pub fn note_parameter(
        &mut self,
        sources: &mut Sources,
        (session, settings): (&Session, &Settings),
        name: &str,
        ty: &Type,
    ) -> Elaborated<()> {
        let types: Vec<_> = words(&ty.to_string()).map(|(word, _)| word.to_owned()).collect();
        let (program, reach) = session.reach(sources, settings, &types)?;
        let scope = self.versions.enter(&program, &reach, &reach.machine.iter().collect::<Vec<_>>(), sources);

        // A parameter is there from the start, so it takes another name if an earlier statement had this one.
        let mut own = name.to_owned();
        while !self.words.insert(own.clone()) || own == VALUE {
            own.push('_');
        }
        let mut parameter = Text::default();
        parameter.push(&format!("{own}: "));
        parameter.push_type(ty);
        parameter.bind(&scope);
        self.parameters.push(parameter);

        let mut entry = Entry { sets_value: name == VALUE, ..Entry::default() };
        if own != name {
            entry.text.push(&format!("let {name} = {own};"));
        }
        if name == VALUE {
            self.note_result(ty, &scope);
        }
        self.entries.push(entry);
        self.variables.extend([name.to_owned(), own]);
        Ok(())
    }

    /// The session's definitions, and its statements as `main`. `is_sound` says whether the checker lets definitions run.
    pub fn script(
        &self,
        sources: &mut Sources,
        (session, settings): (&Session, &Settings),
        is_sound: impl Fn(&Program) -> bool,
    ) -> Script {
        let has_main = !self.entries.is_empty();
        let all: Vec<_> = session.definitions().map(|(name, _)| name.to_owned()).collect();
        let mut elaborate = |names: &[String]| {
            session.reach(sources, settings, names).ok().filter(|(program, _)| !has_main || is_sound(program))
        };
        let mut script = Script::default();
        let mut whole = elaborate(&all);
        if whole.is_none() {
            let sound: Vec<_>;
            (sound, script.broken) = all.into_iter().partition(|name| elaborate(std::slice::from_ref(name)).is_some());
            whole = session.reach(sources, settings, &sound).ok();
        }
        let mut versions = self.versions.clone();
        let scope = whole.map(|(program, reach)| versions.enter(&program, &reach, &[], sources)).unwrap_or_default();

        let mut present = Vec::new();
        let mut comments = Vec::new();
        for item in session.items() {
            match scope.get(&(item.name.text.clone(), Namespace::of(item))) {
                Some(&version) => present.push(version),
                None => comments.push(commented("This is left out, since it is in error", text(sources, item.span))),
            }
        }
        let is_kept = self.kept_entries();
        let kept = || self.entries.iter().zip(&is_kept).filter(|(_, is_kept)| **is_kept).map(|(entry, _)| entry);
        script.warps = kept().filter_map(|entry| entry.warp).collect();
        script.lacks_wait = (0..self.entries.len()).any(|position| self.waits_after(position).contains(&None));
        let of_main = kept().map(|entry| &entry.text).chain(&self.parameters).chain(&self.result);
        let earlier = needed(&versions, of_main.flat_map(Text::versions), &present);
        let names = self.names(&versions, &present, &earlier);

        let mut parts: Vec<_> = present.iter().map(|&version| versions.all[version].text.render(&names)).collect();
        parts.extend(comments);
        parts.extend((!earlier.is_empty()).then(|| Script::EARLIER.to_owned()));
        parts.extend(earlier.iter().map(|&version| versions.all[version].text.render(&names)));
        parts.extend(has_main.then(|| self.main(&is_kept, &names, &script.warps)));
        script.text = parts.iter().map(|part| format!("\n{part}\n")).collect();
        script
    }

    /// One run has one size of warp, which is the last that mattered. A query under another is left out, if nothing reads
    /// its value.
    fn kept_entries(&self) -> Vec<bool> {
        let last_warp = self.entries.iter().rev().find_map(|entry| entry.warp);
        let mut is_value_read = true;
        let mut is_kept = vec![true; self.entries.len()];
        for (entry, is_kept) in self.entries.iter().zip(&mut is_kept).rev() {
            let is_needed = !entry.is_query || entry.sets_value && is_value_read;
            *is_kept = is_needed || entry.warp.is_none() || entry.warp == last_warp;
            if *is_kept {
                is_value_read = entry.reads_value || is_value_read && !entry.sets_value;
            }
        }
        is_kept
    }

    /// The name of each version in the program.
    fn names(&self, versions: &Versions, present: &[usize], earlier: &[usize]) -> HashMap<usize, String> {
        let texts = present.iter().chain(earlier).map(|&version| versions.all[version].text.as_written());
        let mut taken = self.words.clone();
        taken.extend(texts.flat_map(words).map(|(word, _)| word.to_owned()));
        let mut names = HashMap::new();
        for &number in present {
            let version = &versions.all[number];
            let is_unavailable =
                self.unavailable.contains(&version.name) || version.name == "main" && !self.entries.is_empty();
            // In the program, the library's generic items are like any others.
            let is_rival = |other: &Version| {
                other.name == version.name
                    && other.namespace != version.namespace
                    && other.namespace.of_library() == version.namespace
            };
            let gives_way = version.namespace == Namespace::LibraryTerms && is_built_in(&version.name)
                || present.iter().any(|&other| is_rival(&versions.all[other]));
            if (version.namespace.has_types() || !is_unavailable) && !gives_way {
                names.insert(number, version.name.clone());
            }
        }
        for &number in earlier.iter().chain(present) {
            names.entry(number).or_insert_with(|| numbered(&versions.all[number].name, &mut taken));
        }
        names
    }

    fn main(&self, is_kept: &[bool], names: &HashMap<usize, String>, warps: &BTreeSet<u32>) -> String {
        let mut lines = Vec::new();
        let mut asserted = Some(Target::default().warp).filter(|_| warps.len() == 1);
        for (position, (entry, &is_kept)) in self.entries.iter().zip(is_kept).enumerate() {
            if let Some(warp) = entry.warp.filter(|_| !is_kept) {
                lines.push(commented(&format!("This ran with warps of {warp}"), entry.text.as_written()));
                continue;
            }
            if let Some(warp) = entry.warp.filter(|&warp| asserted != Some(warp)) {
                lines.push(format!("assert(WARP == {warp});"));
                asserted = Some(warp);
            }
            lines.extend(Some(entry.text.render(names)).filter(|line| !line.is_empty()));
            lines.extend(self.waits_after(position).iter().flatten().cloned());
        }
        lines.extend(self.result.as_ref().map(|_| VALUE.to_owned()));
        let parameters = crate::commas(self.parameters.iter().map(|parameter| parameter.render(names)));
        let result = self.result.as_ref().map_or(String::new(), |ty| format!(" -> {}", ty.render(names)));
        format!("fn main({parameters}){result} {{\n  {}\n}}", lines.join("\n").replace('\n', "\n  "))
    }
}

/// The versions that the `roots` and the `present` ones use, directly or not, but for the present ones. Oldest first.
fn needed(versions: &Versions, roots: impl Iterator<Item = usize>, present: &[usize]) -> Vec<usize> {
    let mut found = reachable(roots.chain(present.iter().copied()), |version| versions.all[version].text.versions());
    present.iter().for_each(|version| _ = found.remove(version));
    found.into_iter().collect()
}

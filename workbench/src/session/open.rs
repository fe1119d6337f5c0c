//! Terms that need something around them: open terms, under assumptions, and a thread's terms, in a small grid.

use heddle_calculus::{Program, Space, Type, Value, commas};

use super::commands::misuse;
use super::reply::Caller;
use super::{Done, Session, usage};
use crate::failure::Failure;
use crate::text::ELEMENTS_SHOWN;

/// The function or the kernel that is put around a term, and the variable that the term is bound to there.
pub const WRAPPER: &str = "a_term";
pub const VALUE: &str = "its_value";
const VALUES: &str = "its_values";

/// `[PLACE] [NAME: TYPE, ...] |- TERM`, or a term alone.
#[derive(Clone, Copy)]
pub struct Question<'t> {
    pub place: Option<&'t str>,
    /// `None` if there is no `|-`.
    pub assumptions: Option<&'t str>,
    pub term: &'t str,
}

/// The parts between the commas that are in no brackets.
fn parts(list: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut previous) = (0, ' ');
    let is_between = move |c: char| {
        let is_arrow = std::mem::replace(&mut previous, c) == '-';
        depth += i32::from("([<".contains(c)) - i32::from(")]>".contains(c) && !is_arrow);
        c == ',' && depth == 0
    };
    list.split(is_between).map(str::trim).filter(|part| !part.is_empty())
}

impl<'t> Question<'t> {
    pub fn parse(text: &'t str) -> Self {
        let plain = Self { place: None, assumptions: None, term: text };
        let Some((before, term)) = text.split_once('⊢').or_else(|| text.split_once("|-")) else { return plain };
        let (word, rest) = before.trim().split_once([' ', ';']).unwrap_or((before.trim(), ""));
        let (place, assumptions) = if matches!(word, "host" | "device") { (Some(word), rest) } else { (None, before) };
        // A closure may start with `|x|-`, and `a |-b` is a term too.
        let is_assumption =
            |part: &str| part.split_once(':').is_some_and(|(name, ty)| is_name(name.trim()) && !ty.starts_with(':'));
        if parts(assumptions).all(is_assumption) {
            Self { place, assumptions: Some(assumptions), term: term.trim() }
        } else {
            plain
        }
    }

    fn assumed(&self) -> impl Iterator<Item = (&'t str, &'t str)> {
        parts(self.assumptions.unwrap_or(""))
            .filter_map(|part| part.split_once(':'))
            .map(|(name, ty)| (name.trim(), ty.trim()))
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn is_scratch(written_type: &str) -> bool {
    written_type.split([' ', '[']).any(|word| matches!(word, "shared" | "local"))
}

/// Whether a kernel can be given a value of this type.
fn enters(ty: &Type) -> bool {
    match ty {
        Type::Buffer(buffer) => buffer.space != Space::Host,
        _ => heddle_calculus::CellType::of(ty).is_ok(),
    }
}

/// A thread's value, from a pair that says whether it came to the end of the term. One that returned has `_`.
fn given_back(pair: &Value) -> String {
    match pair {
        Value::Tuple(parts) if parts[0] == Value::from(true) => parts[1].to_string(),
        _ => "_".to_owned(),
    }
}

/// The arguments of `word(...)` at the start of a text, and what follows.
fn leading<'t>(text: &'t str, word: &str) -> Option<(&'t str, &'t str)> {
    let inside = text.strip_prefix(word)?.strip_prefix('(')?;
    let mut depth = 1;
    let end = inside.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    })?;
    Some((&inside[..end], inside[end + 1..].trim_start()))
}

impl Session {
    /// The session's variables that a question may use, and does not assume otherwise.
    fn given(&self, question: Question<'_>) -> Vec<(&str, &Type)> {
        let paths = question.term.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.');
        // What follows a single dot is a field.
        let words = Vec::from_iter(paths.flat_map(|path| path.split("..")).filter_map(|path| path.split('.').next()));
        let is_given = |name: &str| words.contains(&name) && question.assumed().all(|(own, _)| own != name);
        self.context.variables().iter().filter(|it| is_given(&it.name)).map(|it| (&it.name[..], &it.ty)).collect()
    }

    /// The program of the kernel around a question.
    pub(super) fn threads_program(&mut self, question: Question<'_>, threads: &str) -> Result<Program, Failure> {
        let program = self.program_around(&self.kernel_around(question, threads, ["", ""]));
        program.or_else(|failure| self.expect_a_threads(question).and(Err(failure)))
    }

    /// Says why no kernel can be put around a question, if that lies in its variables.
    fn expect_a_threads(&self, question: Question<'_>) -> Done {
        if let Some((name, ty)) = self.given(question).into_iter().find(|(_, ty)| !enters(ty)) {
            let advice = if ty.holds_function() { "define a `fn` instead" } else { "`upload` it" };
            return Err(usage(format!("a thread cannot be given `{name}`, which is a `{ty}`: {advice}")));
        }
        match question.assumed().find(|(_, ty)| is_scratch(ty) && !ty.contains(';')) {
            Some((name, _)) => Err(usage(format!("give the extents of `{name}`, as in `mut shared [f32; 64]`"))),
            None => Ok(()),
        }
    }

    /// A function that ends with the term.
    pub(super) fn function_around(&self, question: Question<'_>) -> String {
        let given = self.given(question).into_iter().map(|(name, ty)| format!("{name}: {ty}"));
        let params = commas(given.chain(question.assumed().map(|(name, ty)| format!("{name}: {ty}"))));
        format!("fn {WRAPPER}({params}) {{ var {VALUE} = {{\n{}\n}}; }}", question.term)
    }

    /// A kernel that ends with the term and then `last`. It allocates the `shared` and `local` buffers that are assumed.
    pub(super) fn kernel_around(&self, question: Question<'_>, threads: &str, [more, last]: [&str; 2]) -> String {
        let given = self.given(question).into_iter().filter(|(_, ty)| enters(ty));
        let mut params = Vec::from_iter(given.map(|(name, ty)| format!("{name}: {ty}")));
        let mut buffers = String::new();
        for (name, ty) in question.assumed() {
            if is_scratch(ty) {
                buffers += &format!("let {name}: {ty} = alloc {ty}; ");
            } else {
                params.push(format!("{name}: {ty}"));
            }
        }
        let params = commas(params.iter().map(String::as_str).chain(Some(more).filter(|it| !it.is_empty())));
        format!(
            "kernel {WRAPPER}({params}) threads({threads}) {{ {buffers}var {VALUE} = {{\n{}\n}};{last} }}",
            question.term
        )
    }

    /// The statements that run a term on a grid. They give the threads' values, and then the buffers with these names.
    fn on_grid(&mut self, term: &str, threads: &str, blocks: &str) -> Result<(String, Vec<String>), Failure> {
        let question = Question { place: None, assumptions: None, term };
        let program = self.threads_program(question, threads)?;
        let kernel = program.kernels.iter().find(|kernel| kernel.name == WRAPPER).expect("it has just been defined");
        let ty = &kernel.body.locals.iter().rfind(|local| local.name == VALUE).expect("it binds the term").ty;
        let given = Vec::from_iter(self.given(question).into_iter().filter(|(_, ty)| enters(ty)));
        let mut arguments = Vec::from_iter(given.iter().map(|(name, _)| name.to_string()));
        let is_written =
            |ty: &Type| matches!(ty, Type::Buffer(buffer) if buffer.permission != heddle_calculus::Permission::Read);
        let mut shown = Vec::from_iter(given.iter().filter(|(_, ty)| is_written(ty)).map(|(name, _)| name.to_string()));
        let [mut more, mut last, mut first] = [const { String::new() }; 3];
        if !ty.is_unit() && *ty != Type::Never {
            heddle_calculus::CellType::of(ty)
                .map_err(|_| usage(format!("a thread cannot hand back a `{ty}`: end the term with `;`")))?;
            let number = |id: &str, size: &str| format!("({id}.z * {size}.y + {id}.y) * {size}.x + {id}.x");
            more = format!("{VALUES}: checked global [(bool, {ty}); _, _]");
            last =
                format!(" {VALUES}[{}, {}] = (true, {VALUE});", number("block", "blocks"), number("thread", "threads"));
            let count = parts(blocks).map(|part| format!("({part})")).collect::<Vec<_>>().join(" * ");
            first = format!("let {VALUES} = alloc global [(bool, {ty}); {count}, {}]; ", kernel.block_size());
            arguments.push(VALUES.to_owned());
            shown.insert(0, VALUES.to_owned());
        }
        let downloads = String::from_iter(shown.iter().map(|name| format!("download({name}), ")));
        let kernel = self.kernel_around(question, threads, [&more, &last]);
        Ok((format!("{kernel}\n{first}launch {WRAPPER}({}) blocks({blocks}); ({downloads})", commas(arguments)), shown))
    }

    pub(super) fn grid(&mut self, argument: &str, caller: &mut Caller<'_>) -> Done {
        let (threads, rest) = leading(argument, "threads").unwrap_or(("4", argument));
        let ones = commas(parts(threads).map(|_| 1));
        let (blocks, term) = leading(rest, "blocks").unwrap_or((&ones, rest));
        if term.is_empty() {
            return Err(misuse("grid"));
        }
        let (statements, names) = self.on_grid(term, threads, blocks)?;
        let start = self.subject(&statements, self.settings.limits)?;
        self.note_rejection(&start, caller);
        let state = self.interpret(&start, caller)?;
        caller.quote(state.printed());
        let value = state.outcome().expect("the run has ended").as_ref().map_err(|error| self.failure(error))?;
        let Value::Tuple(values) = value else { return Ok(()) };
        for (name, value) in names.iter().zip(values.iter()) {
            match value {
                Value::Array(rows) if name == VALUES => {
                    let [blocks, threads] = [0, 1].map(|axis| rows.extents()[axis] as usize);
                    for block in 0..blocks.min(ELEMENTS_SHOWN) {
                        let own = (0..threads.min(ELEMENTS_SHOWN))
                            .map(|thread| given_back(&rows.get(block * threads + thread)));
                        let more = (threads > ELEMENTS_SHOWN).then(|| format!("... {} more", threads - ELEMENTS_SHOWN));
                        caller.say(format!("b{block}: [{}]", commas(own.chain(more))));
                    }
                    (blocks > ELEMENTS_SHOWN).then(|| caller.say(format!("and {} more", blocks - ELEMENTS_SHOWN)));
                }
                _ => caller.say(format!("{name} would be {value:.ELEMENTS_SHOWN$}")),
            }
        }
        Ok(())
    }
}

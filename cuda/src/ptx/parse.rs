//! From text to [`Syntax`].

use std::collections::HashMap;
use std::sync::Arc;

use pest::Parser;
use pest::iterators::Pair;

use super::constant::{Expression, Token, Value};
use super::syntax::{Function, Initial, Instruction, Linkage, Number, Operand, Statement, Syntax, Variable};
use super::{Error, ErrorKind, Place, SourceLine};

mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "ptx/ptx.pest"]
    pub struct Grammar;
}
use grammar::{Grammar, Rule};

type Node<'t> = Pair<'t, Rule>;
type Parsed<T> = Result<T, Error>;

/// A file's number, a line and a column.
type Spot = [u64; 3];

#[derive(Default)]
struct Reader {
    syntax: Syntax,
    line_starts: Vec<usize>,
    files: HashMap<u64, Arc<str>>,
    /// The function whose body is open or about to be, and the positions there of the open braces.
    function: Option<Function>,
    braces: Vec<usize>,
    /// The latest `.loc`, and for each that was inlined the one that stands for it.
    spot: Option<Spot>,
    inlined: HashMap<Spot, Spot>,
    /// The file of the first kernel.
    main_file: Option<u64>,
    /// Whether the open function is a kernel of CUB's or Thrust's.
    is_in_algorithm: bool,
    has_version: bool,
}

pub fn parse(text: &str) -> Parsed<Syntax> {
    let is_line_end = |&(at, separator): &(usize, &str)| separator == "\n" || !text[at + 1..].starts_with('\n');
    let line_ends = text.match_indices(['\n', '\r']).filter(is_line_end).map(|(at, _)| at + 1);
    let mut reader = Reader { line_starts: [0].into_iter().chain(line_ends).collect(), ..Reader::default() };
    let nodes = Grammar::parse(Rule::module, text).map_err(|error| {
        let (pest::error::InputLocation::Pos(at) | pest::error::InputLocation::Span((at, _))) = error.location;
        reader.unexpected(text, at)
    })?;
    // Files are named after the code that refers to them.
    for node in nodes.clone().filter(|node| node.as_rule() == Rule::file) {
        let path: Vec<_> = node.clone().into_inner().filter(|part| part.as_rule() == Rule::string).collect();
        let path =
            path.iter().map(|string| string.as_str().trim_matches('"').replace("\\\\", "\\")).collect::<Vec<_>>();
        reader.files.insert(reader.integers(node)?[0], path.join("/").into());
    }
    reader.syntax.folds_warp_size =
        text.contains("WARP_SZ") && nodes.clone().flatten().any(|node| node.as_rule() == Rule::warp_size);
    for node in nodes {
        reader.statement(node)?;
    }
    match reader.function.take() {
        Some(function) => Err(Error::at(ErrorKind::Syntax, &function.place, "this function's body is never closed")),
        None if reader.has_version => Ok(reader.syntax),
        None => Err(Error::new(ErrorKind::Syntax, "there is no `.version`, with which PTX starts")),
    }
}

fn number(text: &str) -> Option<Number> {
    let integer =
        |digits: &str, radix| u64::from_str_radix(digits.trim_end_matches('U'), radix).ok().map(Number::Integer);
    let bits = |length| {
        text.get(2..).filter(|digits| digits.len() == length).and_then(|digits| u64::from_str_radix(digits, 16).ok())
    };
    match text.get(..2).unwrap_or_default().to_ascii_lowercase().as_str() {
        "0f" => Some(Number::Single(bits(8)? as u32)),
        "0d" => Some(Number::Double(f64::from_bits(bits(16)?))),
        "0x" => integer(&text[2..], 16),
        "0b" => integer(&text[2..], 2),
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(Number::Double),
        _ => integer(text, if text.starts_with('0') { 8 } else { 10 }),
    }
}

/// The bits that a mask picks, moved to the lowest.
pub fn masked(bits: u64, mask: u64) -> u64 {
    (bits & mask).unbounded_shr(mask.trailing_zeros())
}

fn text_of(node: &Node<'_>, rule: Rule) -> String {
    node.clone()
        .into_inner()
        .find(|part| part.as_rule() == rule)
        .map(|part| part.as_str().to_owned())
        .unwrap_or_default()
}

impl Reader {
    fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    fn place(&self, node: &Node<'_>) -> Place {
        let source = self.spot.and_then(|[file, line, column]| {
            Some(SourceLine { file: self.files.get(&file)?.clone(), line: line as usize, column: column as usize })
        });
        Place { line: self.line_at(node.as_span().start()), source }
    }

    fn error(&self, node: &Node<'_>, message: impl Into<String>) -> Error {
        Error::at(ErrorKind::Syntax, &self.place(node), message)
    }

    fn unexpected(&self, text: &str, at: usize) -> Error {
        let at = at.min(text.trim_end().len());
        let start = self.line_starts[self.line_at(at) - 1];
        let line: String = text[start..].lines().next().unwrap_or_default().trim().chars().take(60).collect();
        let advice = match () {
            () if text.contains(".version") => "look for a missing `;` or bracket, here or just before",
            () if text.contains("__global__") => "this looks like CUDA, so give the file the extension `.cu`",
            () => "this does not look like PTX, which starts with `.version`",
        };
        let place = Place { line: self.line_at(at), source: None };
        Error::at(ErrorKind::Syntax, &place, format!("cannot read `{line}`; {advice}"))
    }

    /// The value of a literal or of a constant expression.
    fn number(&self, node: &Node<'_>) -> Parsed<Number> {
        let text = node.as_str().trim_end();
        if node.as_rule() == Rule::number {
            return number(text).ok_or_else(|| self.error(node, format!("`{text}` is no number of 64 bits")));
        }
        let refusal = |cause| self.error(node, format!("`{text:.60}` {cause}"));
        let mut expression = Expression::default();
        for token in node.clone().into_inner() {
            expression.push(self.token(&token)?).map_err(refusal)?;
        }
        expression.finish().map_err(refusal)
    }

    fn token<'t>(&self, node: &Node<'t>) -> Parsed<Token<'t>> {
        Ok(match node.as_rule() {
            Rule::opening => Token::Open,
            Rule::closing => Token::Close,
            Rule::prefix | Rule::cast_type => Token::Prefix(node.as_str()),
            Rule::infix => Token::Infix(node.as_str()),
            Rule::warp_size => Token::Value(Value::integer(32, false)),
            _ => {
                let number = self.number(node)?;
                let is_large = matches!(number, Number::Integer(bits) if i64::try_from(bits).is_err());
                Token::Value(Value { number, is_unsigned: is_large || node.as_str().ends_with('U') })
            }
        })
    }

    /// The numbers among a node's children.
    fn integers(&self, node: Node<'_>) -> Parsed<Vec<u64>> {
        let numbers = node.into_inner().filter(|part| matches!(part.as_rule(), Rule::number | Rule::constant));
        let each = numbers.map(|part| match self.number(&part)? {
            Number::Integer(value) => Ok(value),
            _ => Err(self.error(&part, format!("expected an integer, found `{}`", part.as_str()))),
        });
        each.collect()
    }

    fn offset(&self, node: Node<'_>) -> Parsed<i64> {
        Ok(self.integers(node)?.into_iter().fold(0, u64::wrapping_add) as i64)
    }

    fn statement(&mut self, node: Node<'_>) -> Parsed<()> {
        if self.braces.is_empty() && node.as_rule() != Rule::open && node.as_rule() != Rule::ignored {
            self.end_function(&node)?;
        }
        let statement = match node.as_rule() {
            Rule::open => Statement::Open,
            Rule::close => Statement::Close,
            Rule::label => Statement::Label(text_of(&node, Rule::name)),
            Rule::instruction => Statement::Instruction(self.instruction(&node)?),
            Rule::targets => {
                let names = node.clone().into_inner().skip(1).map(|label| label.as_str().to_owned());
                Statement::Targets(text_of(&node, Rule::name), names.collect())
            }
            Rule::declaration => return self.declaration(&node),
            Rule::location => return self.location(node),
            Rule::target => {
                for option in node.into_inner().map(|option| option.as_str()) {
                    self.syntax.is_for_debugging |= option == "debug";
                    let number =
                        option.strip_prefix("sm_").and_then(|rest| rest.trim_end_matches(['a', 'f']).parse().ok());
                    self.syntax.architecture = number.unwrap_or(self.syntax.architecture);
                }
                return Ok(());
            }
            Rule::function if self.function.is_some() => return Err(self.error(&node, "a function is inside another")),
            Rule::function => return self.header(&node),
            Rule::address_size if self.integers(node.clone())? != [64] => {
                return Err(Error::at(
                    ErrorKind::Unsupported,
                    &self.place(&node),
                    "only 64-bit addresses are supported",
                ));
            }
            rule => {
                self.has_version |= rule == Rule::version;
                return Ok(());
            }
        };
        let Some(function) = &mut self.function else { return Err(self.error(&node, "this is outside any function")) };
        match &statement {
            Statement::Open => self.braces.push(function.body.len()),
            Statement::Close => drop(self.braces.pop()),
            Statement::Label(name) if !function.labels.insert((self.braces[self.braces.len() - 1], name.clone())) => {
                return Err(self.error(&node, format!("the label `{name}` is defined twice")));
            }
            _ => {}
        }
        function.body.push(statement);
        if self.braces.is_empty() { self.end_function(&node) } else { Ok(()) }
    }

    /// A definition takes the place of a declaration.
    fn end_function(&mut self, node: &Node<'_>) -> Parsed<()> {
        let Some(function) = self.function.take() else { return Ok(()) };
        let Syntax { functions, function_named, .. } = &mut self.syntax;
        self.spot = None;
        self.is_in_algorithm = false;
        match function_named.get(&function.name) {
            Some(_) if function.body.is_empty() => {}
            Some(&known) if functions[known].body.is_empty() => functions[known] = function,
            Some(_) => return Err(self.error(node, format!("`{}` is defined twice", function.name))),
            None => {
                function_named.insert(function.name.clone(), functions.len());
                functions.push(function);
            }
        }
        Ok(())
    }

    fn header(&mut self, node: &Node<'_>) -> Parsed<()> {
        let name = text_of(node, Rule::name);
        let place = self.place(node);
        let mut function = Function {
            name,
            is_entry: false,
            linkage: Linkage::of(|word| node.as_str().split('.').take(3).any(|own| own.trim() == word)),
            results: Vec::new(),
            parameters: Vec::new(),
            tuning: Vec::new(),
            body: Vec::new(),
            labels: Default::default(),
            place,
        };
        for part in node.clone().into_inner() {
            let formals =
                || part.clone().into_inner().map(|formal| self.variables(&formal)).collect::<Parsed<Vec<_>>>();
            match part.as_rule() {
                Rule::entry => function.is_entry = true,
                Rule::results => function.results = formals()?.into_iter().flatten().collect(),
                Rule::parameters => function.parameters = formals()?.into_iter().flatten().collect(),
                Rule::tuning => function.tuning.push((text_of(&part, Rule::modifier), self.integers(part)?)),
                _ => {}
            }
        }
        self.function = Some(function);
        Ok(())
    }

    fn is_of_algorithms(&self, file: u64) -> bool {
        self.files.get(&file).is_some_and(|path| ["/cub/", "/thrust/"].iter().any(|folder| path.contains(folder)))
    }

    /// A kernel of CUB's or Thrust's has no caller, so it keeps its lines in those.
    fn is_header(&self, file: u64) -> bool {
        if self.is_in_algorithm && self.is_of_algorithms(file) {
            return false;
        }
        let is_toolkits = |path: &Arc<str>| {
            ["/include/", "\\include\\", "__nv_", "__clang_"].iter().any(|folder| path.contains(folder))
        };
        Some(file) != self.main_file && self.files.get(&file).is_some_and(is_toolkits)
    }

    /// Code that was inlined from the toolkit's headers is put at the line that called it. Line 0 is no line.
    fn location(&mut self, node: Node<'_>) -> Parsed<()> {
        let places = node.into_inner().filter(|part| part.as_rule() == Rule::place).map(|place| self.integers(place));
        let spots: Vec<Spot> =
            places.map(|place| place.map(|numbers| [numbers[0], numbers[1], numbers[2]])).collect::<Parsed<_>>()?;
        if self.function.as_ref().is_some_and(|function| function.is_entry) {
            self.main_file.get_or_insert(spots[0][0]);
            self.is_in_algorithm |= self.spot.is_none() && self.is_of_algorithms(spots[0][0]);
        }
        let spot = match spots[..] {
            [own, caller] if self.is_header(own[0]) => {
                let outer = self.inlined.get(&caller).copied().unwrap_or(caller);
                self.inlined.insert(own, outer);
                outer
            }
            // The compiler does not always repeat where such code was inlined.
            [own] if self.is_header(own[0]) => self.spot.filter(|last| !self.is_header(last[0])).unwrap_or(own),
            _ => spots[0],
        };
        self.spot = Some(spot).filter(|spot| spot[1] > 0).or(self.spot);
        Ok(())
    }

    fn declaration(&mut self, node: &Node<'_>) -> Parsed<()> {
        for variable in self.variables(node)? {
            match &mut self.function {
                Some(function) => function.body.push(Statement::Variable(variable)),
                None if variable.is("extern") && self.syntax.variables.contains_key(&variable.name) => {}
                None => drop(self.syntax.variables.insert(variable.name.clone(), variable)),
            }
        }
        Ok(())
    }

    fn variables(&self, node: &Node<'_>) -> Parsed<Vec<Variable>> {
        let mut qualifiers = Vec::new();
        let mut alignment = None;
        let mut variables = Vec::new();
        for part in node.clone().into_inner() {
            match part.as_rule() {
                Rule::modifier => qualifiers.push(part.as_str()[1..].to_owned()),
                // After `.ptr`, it is the alignment of what is pointed to.
                Rule::alignment if !qualifiers.iter().any(|qualifier| qualifier == "ptr") => {
                    alignment = self.integers(part)?.pop()
                }
                Rule::variable => variables.push(self.variable(&part, qualifiers.clone(), alignment)?),
                _ => {}
            }
        }
        Ok(variables)
    }

    fn variable(&self, node: &Node<'_>, qualifiers: Vec<String>, alignment: Option<u64>) -> Parsed<Variable> {
        let name = text_of(node, Rule::name);
        let place = self.place(node);
        let mut variable =
            Variable { name, qualifiers, alignment, count: None, extents: Vec::new(), initialiser: Vec::new(), place };
        for part in node.clone().into_inner() {
            match part.as_rule() {
                Rule::count => variable.count = self.integers(part)?.pop(),
                Rule::extent => variable.extents.push(self.integers(part)?.pop()),
                Rule::initialiser => {
                    variable.initialiser =
                        part.into_inner().map(|value| self.initial(value, None)).collect::<Parsed<_>>()?;
                }
                _ => {}
            }
        }
        Ok(variable)
    }

    fn initial(&self, node: Node<'_>, mask: Option<u64>) -> Parsed<Initial> {
        Ok(match (node.as_rule(), node.clone().into_inner().last()) {
            (Rule::open, _) => Initial::Open,
            (Rule::close, _) => Initial::Close,
            (Rule::masked, Some(inner)) => match self.integers(node)?[..] {
                [mask, bits] => Initial::Number(Number::Integer(masked(bits, mask))),
                ref mask => self.initial(inner, mask.first().copied())?,
            },
            (Rule::pointer, _) => {
                Initial::Pointer { name: text_of(&node, Rule::name), offset: self.offset(node)?, mask }
            }
            _ => Initial::Number(self.number(&node)?),
        })
    }

    fn instruction(&self, node: &Node<'_>) -> Parsed<Instruction> {
        let mut guard = None;
        let mut operands = Vec::new();
        for part in node.clone().into_inner() {
            match part.as_rule() {
                Rule::guard => guard = self.operands(part)?.pop(),
                Rule::dotted => {}
                _ => operands.push(self.operand(part)?),
            }
        }
        let words: Vec<_> = node.as_str().trim_end_matches(';').split_whitespace().collect();
        let opcode = text_of(node, Rule::dotted);
        let is_in_header = self.spot.is_some_and(|spot| self.is_header(spot[0]));
        Ok(Instruction { guard, opcode, operands, text: words.join(" "), place: self.place(node), is_in_header })
    }

    fn operands(&self, node: Node<'_>) -> Parsed<Vec<Operand>> {
        node.into_inner().map(|part| self.operand(part)).collect()
    }

    fn operand(&self, node: Node<'_>) -> Parsed<Operand> {
        Ok(match node.as_rule() {
            Rule::constant => Operand::Number(self.number(&node)?),
            Rule::indexed => {
                let index = node.clone().into_inner().last().expect("the grammar gives an index");
                Operand::Indexed(text_of(&node, Rule::name), Box::new(self.operand(index)?))
            }
            Rule::negated => Operand::Negated(text_of(&node, Rule::name)),
            Rule::symbol => Operand::Name(text_of(&node, Rule::dotted), self.offset(node)?),
            Rule::vector => Operand::Vector(self.operands(node)?),
            Rule::list => Operand::List(self.operands(node)?),
            Rule::memory if node.clone().into_inner().len() > 1 => Operand::Located(self.operands(node)?),
            Rule::memory => Operand::Memory(Box::new(self.operands(node)?.swap_remove(0))),
            _ => {
                let both = self.operands(node)?;
                Operand::Pair(Box::new([both[0].clone(), both[1].clone()]))
            }
        })
    }
}

//! Generated source text: its names, its lines and where each comes from, and the removal of what is not used.
//!
//! The text is parsed again and printed from the terms, so it need not be pretty. Every generated name ends in a number
//! of its own. So a kernel's parameters are just the host's names that it mentions.

use std::collections::{BTreeSet, HashMap, HashSet};

use heddle_calculus::{Permission, ScalarType, Span, Target};

/// The stem of a name that stands for nothing in the source.
pub const TEMPORARY: &str = "t";

/// The stem of a kernel that is named after what it makes.
pub const PLAIN_KERNEL: &str = "map";

#[derive(Clone)]
pub enum Line {
    /// If it `defines` names, it does nothing else, and goes unless one of them is used.
    Text { text: String, span: Span, defines: Vec<String> },
    /// The launch of a kernel, by its position, after the allocation of the buffers that its registers spill into.
    Launch(usize),
}

/// What takes one instance of a kernel's space.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mapping {
    Thread,
    Warp,
}

/// A register that a later kernel reads from a buffer.
pub struct Spill {
    pub register: String,
    pub buffer: String,
    pub ty: ScalarType,
}

/// A kernel that runs `body` for each instance of a space. Spills can be added after it is closed.
pub struct Kernel {
    pub name: String,
    pub span: Span,
    pub space: usize,
    pub count: String,
    pub index: String,
    pub mapping: Mapping,
    /// Every lane of a warp that has an instance runs these two, before and after the body.
    pub before: Vec<Line>,
    pub after: Vec<Line>,
    pub body: Vec<Line>,
    pub spills: Vec<Spill>,
    pub writes: Vec<(String, Permission)>,
}

impl Kernel {
    fn line(&self, text: String) -> Line {
        Line::Text { text, span: self.span, defines: Vec::new() }
    }

    /// Stores the registers whose buffers are `used`, and gives the host's lines that allocate those.
    fn spill(&mut self, used: &HashSet<String>) -> Vec<(String, Span)> {
        let (count, index, mut host) = (&self.count, &self.index, Vec::new());
        for Spill { register, buffer, ty } in self.spills.iter().filter(|it| used.contains(&it.buffer)) {
            host.push((format!("let {buffer} = alloc global [{ty}; {count}];"), self.span));
            self.writes.push((buffer.clone(), Permission::Mut));
            self.body.push(self.line(match self.mapping {
                Mapping::Thread => format!("{buffer}[{index}] = {register};"),
                Mapping::Warp => format!("if lane == WARP - 1 {{ {buffer}[{index}] = {register}; }}"),
            }));
        }
        host
    }

    /// Whether it only defines names.
    fn is_idle(&self) -> bool {
        self.after.is_empty()
            && self.body.iter().all(|it| matches!(it, Line::Text { defines, .. } if !defines.is_empty()))
    }

    /// Whether one thread does it all.
    fn is_single(&self) -> bool {
        self.count == "1" && self.mapping == Mapping::Thread && self.after.is_empty()
    }

    /// Its threads in a block, and its blocks.
    fn geometry(&self) -> (&'static str, String) {
        match self.mapping {
            _ if self.is_single() => ("1", "1".to_owned()),
            Mapping::Thread => ("BLOCK_THREADS", format!("ceil_div({}, BLOCK_THREADS)", self.count)),
            Mapping::Warp => ("BLOCK_THREADS", format!("ceil_div({}, BLOCK_WARPS)", self.count)),
        }
    }

    /// The body, among the lines that find a thread's instance and test that there is one. `block` is the text of its
    /// block's number.
    fn take_lines(&mut self, block: &str) -> Vec<Line> {
        let is_single = self.is_single();
        let [before, body, after] = [&mut self.before, &mut self.body, &mut self.after].map(std::mem::take);
        let Self { count, index, .. } = &*self;
        if is_single {
            return [self.line(format!("let {index} = block.x;"))].into_iter().chain(body).collect();
        }
        let own = match self.mapping {
            Mapping::Thread => format!("{block} * threads.x + thread.x"),
            Mapping::Warp => format!("{block} * BLOCK_WARPS + warp"),
        };
        let mut lines = Vec::new();
        if !after.is_empty() {
            lines.push(self.line(format!("if {block} * threads.x + warp * WARP >= {count} {{ return; }}")));
        }
        lines.push(self.line(format!("let {index} = {own};")));
        lines.extend(before);
        lines.push(self.line(format!("if {index} < {count} {{")));
        lines.extend(body);
        lines.push(self.line("}".to_owned()));
        lines.extend(after);
        lines
    }
}

#[derive(Default)]
pub struct Text {
    /// The finished items.
    pub lines: Vec<(String, Span)>,
    pub kernels: Vec<Kernel>,
    pub modules: BTreeSet<String>,
    /// What the source calls a temporary.
    pub hints: HashMap<String, String>,
    /// The most blocks of one launch, if the machine allows fewer than a kernel may need.
    most_blocks: Option<u32>,
    host_types: HashMap<String, String>,
    names: usize,
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| it.is_ascii() && !it.is_ascii_alphanumeric() && it != '_').filter(|it| !it.is_empty())
}

/// A generated name without its number.
pub fn stem(name: &str) -> &str {
    name.rsplit_once('_').filter(|(_, number)| number.parse::<usize>().is_ok()).map_or(name, |(stem, _)| stem)
}

pub fn tuple<T: AsRef<str>>(parts: &[T]) -> String {
    let parts: Vec<_> = parts.iter().map(AsRef::as_ref).collect();
    format!("({}{})", parts.join(", "), if parts.len() == 1 { "," } else { "" })
}

/// One value as itself, and any other number as a tuple.
pub fn several<T: AsRef<str>>(parts: &[T]) -> String {
    if let [part] = parts { part.as_ref().to_owned() } else { tuple(parts) }
}

pub fn buffer_type(ty: ScalarType) -> String {
    format!("global [{ty}]")
}

impl Text {
    pub fn for_target(target: &Target) -> Self {
        Self { most_blocks: Some(target.max_grid_extents[0]).filter(|&most| most < i32::MAX as u32), ..Self::default() }
    }

    pub fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}_{}", self.names)
    }

    /// A name that kernels may mention.
    pub fn host_name(&mut self, stem: &str, ty: impl ToString) -> String {
        let name = self.name(stem);
        self.host_types.insert(name.clone(), ty.to_string());
        name
    }

    pub fn uses(&mut self, module: impl AsRef<str>) {
        self.modules.insert(format!("std/{}", module.as_ref()));
    }

    /// Finishes a host function, and the kernels that it launches.
    pub fn function(&mut self, head: String, span: Span, body: Vec<Line>) {
        let body = self.live(body, &mut HashSet::new());
        self.lines.push((format!("{head} {{"), span));
        self.lines.extend(body);
        self.lines.push(("}".to_owned(), span));
    }

    /// The lines that are needed, given the names that are `used` after them.
    fn live(&mut self, lines: Vec<Line>, used: &mut HashSet<String>) -> Vec<(String, Span)> {
        let mut kept = Vec::new();
        for line in lines.into_iter().rev() {
            let texts = match line {
                Line::Text { defines, .. } if !defines.is_empty() && !defines.iter().any(|it| used.contains(it)) => {
                    continue;
                }
                Line::Text { text, span, .. } => vec![(text, span)],
                Line::Launch(kernel) => self.launch(kernel, used),
            };
            used.extend(texts.iter().flat_map(|(text, _)| words(text)).map(str::to_owned));
            kept.extend(texts.into_iter().rev());
        }
        kept.reverse();
        kept
    }

    /// Finishes a kernel, and gives the host's lines for it. One that does nothing has none.
    fn launch(&mut self, kernel: usize, used: &HashSet<String>) -> Vec<(String, Span)> {
        let it = &mut self.kernels[kernel];
        let mut host = it.spill(used);
        if it.is_idle() {
            return Vec::new();
        }
        let in_parts =
            self.most_blocks.filter(|_| !it.is_single()).map(|most| (most, self.host_name("first_block", "i32")));
        let it = &mut self.kernels[kernel];
        let (threads, blocks) = it.geometry();
        let lines =
            it.take_lines(&in_parts.as_ref().map_or("block.x".to_owned(), |(_, first)| format!("({first} + block.x)")));
        let (name, span, writes) = (it.name.clone(), it.span, std::mem::take(&mut it.writes));
        let lines = self.live(lines, &mut HashSet::new());

        let mut seen = HashSet::new();
        let mentioned = lines.iter().flat_map(|(text, _)| words(text)).filter(|it| seen.insert(*it));
        let (arguments, params): (Vec<_>, Vec<_>) = mentioned
            .filter_map(|name| {
                let permission = writes.iter().find(|it| it.0 == name).map_or(Permission::Read, |it| it.1);
                Some((name, format!("{name}: {}{}", permission.prefix(), self.host_types.get(name)?)))
            })
            .unzip();
        let made = writes.first().map(|it| stem(&it.0).trim_start_matches("all_"));
        let name =
            made.filter(|_| stem(&name) == PLAIN_KERNEL).map_or(name, |it| self.name(&format!("{PLAIN_KERNEL}_{it}")));
        self.kernels[kernel].name.clone_from(&name);
        let launch = format!("launch {name}({})", arguments.join(", "));
        let launches = match in_parts {
            Some((most, first)) => {
                format!(
                    "for {first} in 0..{blocks} step {most} {{ {launch} blocks(min({blocks} - {first}, {most})); }}"
                )
            }
            None => format!("{launch} blocks({blocks});"),
        };
        host.push((launches, span));
        self.lines.push((format!("kernel {name}({}) threads({threads}) {{", params.join(", ")), span));
        self.lines.extend(lines);
        self.lines.push(("}".to_owned(), span));
        host
    }
}

//! Programs whose buffers hold structs or tuples of three scalars, in every space.
//!
//! Each scalar of a buffer's cells has a *discipline* of its own: which cell a thread may touch there. So one thread may
//! write a field of a cell while another reads the next field. An access to several scalars needs one discipline for all. A
//! barrier lets the `shared` buffer change its disciplines, and a near miss now and then ignores them.

use std::ops::Range;

use heddle_calculus::ScalarType::{self, Bool, F16, F64, I32, U8};

use super::Geometry;
use super::choices::Choices;
use super::text::{block, commas};

/// They are few, since every type of cell lasts as long as the process.
const SCALARS: [ScalarType; 5] = [I32, F64, U8, F16, Bool];
const ALIGNMENTS: [u32; 5] = [16, 8, 1, 2, 32];

/// How the scalars `a`, `b` and `c` are grouped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Flat,
    Tuple,
    /// `b` and `c` are in an aligned struct.
    InnerAligned,
    /// They are in a tuple, and the whole is aligned.
    OuterAligned,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Discipline {
    Own,
    Next,
    Mirror,
    /// Any thread may accumulate into any cell.
    Summed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Buffer {
    Cells,
    Tile,
    Own,
    Fixed,
}

struct Writer<'c, 't> {
    choices: &'c mut Choices<'t>,
    slips: bool,
    threads: u32,
    shape: Shape,
    types: [ScalarType; 3],
    /// Those of the `global` buffer and of the `shared` one.
    disciplines: [[Discipline; 3]; 2],
    /// Whether the `global` buffer has a row for each block.
    has_rows: bool,
    /// Whether each thread stores what it made of the scalars that it read.
    shows_reads: bool,
    /// Only these buffers are declared, so that a counterexample shrinks to what it needs.
    used: Vec<Buffer>,
}

/// The source of one. If it `slips`, it may race.
pub fn program(choices: &mut Choices<'_>, geometry: &Geometry, slips: bool) -> String {
    let shape = choices.pick(&[Shape::Flat, Shape::Tuple, Shape::InnerAligned, Shape::OuterAligned]);
    let types = [(); 3].map(|()| choices.pick(&SCALARS));
    let has_rows = choices.chance(30);
    let disciplines = [[Discipline::Own; 3]; 2];
    let (shows_reads, used) = (choices.chance(95), Vec::new());
    let mut writer =
        Writer { choices, slips, threads: geometry.size(), shape, types, disciplines, has_rows, shows_reads, used };
    writer.disciplines[0] = writer.choose_disciplines(true);
    [writer.definitions(), writer.kernel(), writer.main(geometry.blocks[0])].join("\n\n") + "\n"
}

fn of_integer(integer: &str, ty: ScalarType) -> String {
    if ty == Bool { format!("({integer}) % 2 == 0") } else { format!("({integer}) as {ty}") }
}

/// The texts whose conditions hold.
fn wanted<const N: usize>(texts: [(bool, &str); N]) -> Vec<String> {
    texts.into_iter().filter(|(is_wanted, _)| *is_wanted).map(|(_, text)| text.to_owned()).collect()
}

impl Writer<'_, '_> {
    fn definitions(&mut self) -> String {
        let [a, b, c] = self.types;
        let repr = format!("#[repr(align({}))]", self.choices.pick(&ALIGNMENTS));
        let ty = match self.shape {
            Shape::Flat => format!("{repr} struct Cell {{ a: {a}, b: {b}, c: {c} }}"),
            Shape::Tuple => format!("type Cell = ({a}, {b}, {c});"),
            Shape::InnerAligned => {
                format!("{repr} struct Rest {{ b: {b}, c: {c} }}\nstruct Cell {{ a: {a}, rest: Rest }}")
            }
            Shape::OuterAligned => format!("{repr} struct Cell {{ a: {a}, rest: ({b}, {c}) }}"),
        };
        format!("{ty}\n\nfn cell(n: i32) -> Cell {{ {} }}", self.value(0..3, "n"))
    }

    /// The fields that lead to some of the scalars.
    fn path(&self, leaves: &Range<usize>) -> &'static str {
        match (leaves.len(), self.shape) {
            (3, _) => "",
            (2, _) => ".rest",
            (_, Shape::Flat) => [".a", ".b", ".c"][leaves.start],
            (_, Shape::Tuple) => [".0", ".1", ".2"][leaves.start],
            (_, Shape::InnerAligned) => [".a", ".rest.b", ".rest.c"][leaves.start],
            (_, Shape::OuterAligned) => [".a", ".rest.0", ".rest.1"][leaves.start],
        }
    }

    /// A value for those, made from an integer.
    fn value(&self, leaves: Range<usize>, from: &str) -> String {
        let scalar = |leaf: usize| of_integer(&format!("{from} + {leaf}"), self.types[leaf]);
        let [a, b, c] = [0, 1, 2].map(scalar);
        match (leaves.len(), self.shape) {
            (1, _) => scalar(leaves.start),
            (2, Shape::InnerAligned) => format!("Rest {{ b: {b}, c: {c} }}"),
            (2, _) => format!("({b}, {c})"),
            (_, Shape::Flat) => format!("Cell {{ a: {a}, b: {b}, c: {c} }}"),
            (_, Shape::Tuple) => format!("({a}, {b}, {c})"),
            _ => format!("Cell {{ a: {a}, rest: {} }}", self.value(1..3, from)),
        }
    }

    fn choose_disciplines(&mut self, may_sum: bool) -> [Discipline; 3] {
        let mut last = Discipline::Own;
        self.types.map(|ty| {
            let summed = 2 * u32::from(may_sum && ty.bytes() > 1);
            let options = [last, Discipline::Next, Discipline::Mirror, Discipline::Summed];
            let chosen = options[self.choices.weighted(&[8, 2, 1, summed])];
            if chosen != Discipline::Summed {
                last = chosen;
            }
            chosen
        })
    }

    fn kernel(&mut self) -> String {
        let [global, shared] = [(); 2].map(|()| self.choices.chance(25));
        let unroll = if self.choices.chance(50) { " unroll" } else { "" };
        // A scalar that is left out may be read before it is written, which traps.
        let filled = if self.choices.chance(4) { 0..1 } else { 0..3 };
        let statements = self.statements(8, true);
        let (checked, threads) = (if shared { "checked " } else { "" }, self.threads);
        let mut body = vec!["var h = thread.x + block.x;".to_owned()];
        body.extend(wanted([
            (self.uses(Buffer::Own), "let own = alloc local [Cell; 2];"),
            (self.uses(Buffer::Own), &format!("for i in 0..2{unroll} {{ own[i] = cell(h + i); }}")),
            (self.uses(Buffer::Tile), &format!("let tile = alloc {checked}shared [Cell; {threads}];")),
            (self.uses(Buffer::Tile), &format!("tile[thread.x]{0} = seed{0};", self.path(&filled))),
        ]));
        body.extend(statements);
        body.extend(wanted([(self.shows_reads, "seen[block.x * threads.x + thread.x] = h;")]));
        let permission = if global { "checked" } else { "mut" };
        let shape = if self.has_rows { "; _, _" } else { "" };
        let params = wanted([
            (self.uses(Buffer::Cells), &format!("cells: {permission} global [Cell{shape}]")),
            (self.uses(Buffer::Fixed), "fixed: constant [Cell]"),
            (self.uses(Buffer::Tile), "seed: Cell"),
            (self.shows_reads, "seen: mut global [i32]"),
        ]);
        format!("kernel k({}) threads({threads}) {}", commas(params), block(&body))
    }

    fn uses(&self, buffer: Buffer) -> bool {
        self.used.contains(&buffer)
    }

    fn statements(&mut self, most: u32, is_outermost: bool) -> Vec<String> {
        let count = self.choices.open_list("list", 1, most);
        let lines = (0..count).map(|_| {
            self.choices.open("record statement");
            let line = self.statement(is_outermost);
            self.choices.close();
            line
        });
        let lines = lines.collect();
        self.choices.close();
        lines
    }

    fn statement(&mut self, is_outermost: bool) -> String {
        match self.choices.weighted(&[12, 2 * u32::from(is_outermost), 3 * u32::from(is_outermost)]) {
            0 => self.access(),
            1 => format!("if h % 3 != 0 {}", block(&self.statements(3, false))),
            _ => {
                self.disciplines[1] = self.choose_disciplines(false);
                "sync;".to_owned()
            }
        }
    }

    fn access(&mut self) -> String {
        let buffer = [Buffer::Cells, Buffer::Tile, Buffer::Own, Buffer::Fixed][self.choices.weighted(&[5, 4, 2, 1])];
        self.used.push(buffer);
        let disciplines = self.disciplines.get(buffer as usize).copied().unwrap_or([Discipline::Own; 3]);
        let has_rest = matches!(self.shape, Shape::InnerAligned | Shape::OuterAligned);
        let parts = [0..1, 1..2, 2..3, 1..3, 0..3];
        let weights = parts.clone().map(|leaves| {
            let is_alike = |&other: &Discipline| other == disciplines[leaves.start] && other != Discipline::Summed;
            match leaves.len() {
                1 => 1,
                count => 3 * u32::from((count == 3 || has_rest) && disciplines[leaves.clone()].iter().all(is_alike)),
            }
        });
        let mut leaves = parts[self.choices.weighted(&weights)].clone();
        let mut discipline = disciplines[leaves.start];
        let is_summed = discipline == Discipline::Summed;
        match if self.slips { self.choices.weighted(&[8, 1, 1]) } else { 0 } {
            1 => discipline = self.choices.pick(&[Discipline::Own, Discipline::Next, Discipline::Mirror]),
            2 if !is_summed => leaves = 0..3,
            _ => {}
        }
        let place = self.cell(buffer, discipline) + self.path(&leaves);
        let value = self.value(leaves.clone(), "h");
        let ty = self.types[leaves.start];
        let writes = u32::from(buffer != Buffer::Fixed);
        let updates = writes * u32::from(leaves.len() == 1 && ty.bytes() > 1);
        let mix = |scalar: String| format!("h = (h * 7 + ({scalar} as i32 & 255)) % 1000;");
        match self.choices.weighted(&[4, 4 * writes, 2 * updates, updates]) {
            _ if is_summed => format!("accum_add({place}, {value});"),
            0 if leaves.len() == 1 => mix(place),
            0 => {
                let inner = |leaf: usize| &self.path(&(leaf..leaf + 1))[self.path(&leaves).len()..];
                let uses = leaves.clone().map(|leaf| mix(format!("whole{}", inner(leaf))));
                block(&Vec::from_iter([format!("let whole = {place};")].into_iter().chain(uses)))
            }
            1 => format!("{place} = {value};"),
            2 => format!("{place} += {value};"),
            _ => mix(format!("atomic_exch({place}, {value})")),
        }
    }

    fn cell(&mut self, buffer: Buffer, discipline: Discipline) -> String {
        let index = match discipline {
            Discipline::Own => "thread.x",
            Discipline::Next => "(thread.x + 1) % threads.x",
            Discipline::Mirror => "threads.x - 1 - thread.x",
            Discipline::Summed => "h % threads.x",
        };
        match buffer {
            Buffer::Cells if self.has_rows => format!("cells[block.x, {index}]"),
            Buffer::Cells => format!("cells[block.x * threads.x + {index}]"),
            Buffer::Tile => format!("tile[{index}]"),
            Buffer::Own => format!("own[{}]", self.choices.pick(&["1", "0", "h % 2"])),
            Buffer::Fixed => format!("fixed[{}]", self.choices.pick(&["1", "h % 3"])),
        }
    }

    /// The kernel gets a view, which may leave out the buffer's start.
    fn main(&mut self, blocks: u32) -> String {
        let threads = self.threads;
        let skipped = self.choices.pick(&[0, 1, 3]);
        let (rows, shape, array) = if self.has_rows {
            (blocks, "; _, _", format!("tabulate2({}, {threads}, |i, j| cell(i + j))", skipped + blocks))
        } else {
            (blocks * threads, "", format!("[cell(i) for i in 0..{}]", skipped + blocks * threads))
        };
        let arguments = wanted([
            (self.uses(Buffer::Cells), &format!("cells[{skipped}..{}]", skipped + rows)),
            (self.uses(Buffer::Fixed), "fixed"),
            (self.uses(Buffer::Tile), "cell(5)"),
            (self.shows_reads, "seen"),
        ]);
        let mut body = wanted([
            (self.uses(Buffer::Cells), &format!("let cells = upload({array});")),
            (self.uses(Buffer::Fixed), "let fixed = alloc constant [Cell; 3];"),
            (self.uses(Buffer::Fixed), "copy(fixed, [cell(7), cell(8), cell(9)]);"),
            (self.shows_reads, &format!("let seen = alloc global [i32; {}];", blocks * threads)),
        ]);
        let results = wanted([(self.uses(Buffer::Cells), "download(cells)"), (self.shows_reads, "download(seen)")]);
        let types = wanted([(self.uses(Buffer::Cells), &format!("[Cell{shape}]")), (self.shows_reads, "[i32]")]);
        body.extend([format!("launch k({}) blocks({blocks});", commas(arguments)), format!("({})", commas(results))]);
        format!("fn main() -> ({}) {}", commas(types), block(&body))
    }
}

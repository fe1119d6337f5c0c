//! Random programs.
//!
//! The generator keeps its own account of the type system: the level of control, the level of each variable, and the
//! accesses since each barrier. It makes only the moves that its account allows, so what it makes is well-typed.
//! A near miss comes from the same generator, when it *slips* and makes a move that its account forbids.
//! It never learns which premise an experiment has dropped.

mod arrays;
mod atomics;
mod buffers;
mod choices;
mod control;
mod host;
mod indices;
mod kernel;
pub(crate) mod litmus;
mod masks;
mod nested;
mod prints;
mod protocols;
mod records;
mod scalars;
mod scope;
mod setting;
mod shrink;
pub(crate) mod streams;
mod text;
mod warps;

use std::fmt;
use std::sync::LazyLock;

use heddle_calculus::{Diagnostic, Program, ScalarType, Sources, Value};
use heddle_gpu_sim::Machine;
use proptest::prelude::{Rng, Strategy};
use proptest::strategy::NewTree;
use proptest::test_runner::TestRunner;

pub use shrink::Shrinker;

use choices::{Choices, Tree};
use indices::Use;
use scope::Scope;

/// A program, and the machines that it was made for.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Case {
    /// Its `main` takes no arguments, unless it is [`concurrent`].
    pub source: String,
    /// A built-in machine, perhaps with another warp size.
    pub machine: Machine,
    /// Device 1, 2 and so on, likewise.
    pub devices: Vec<Machine>,
    /// The argument of `main`, if it has one.
    pub(crate) input: Option<Value>,
    /// What it was written from, if it has the shape of a litmus test.
    pub(crate) litmus: Option<litmus::Litmus>,
    /// What it was written from, if it is made of small tasks in several streams.
    pub(crate) plan: Option<streams::plan::Plan>,
}

impl Case {
    /// A program of your own, to test a property on.
    pub fn new(source: impl Into<String>, machine: Machine) -> Self {
        Self { source: source.into(), machine, devices: Vec::new(), input: None, litmus: None, plan: None }
    }

    /// Reads it for its machines.
    pub fn parse(&self) -> Result<Program, Diagnostic> {
        self.parse_into(&mut Sources::default())
    }

    pub(crate) fn parse_into(&self, sources: &mut Sources) -> Result<Program, Diagnostic> {
        let settings = heddle_compiler::settings_with_devices(&self.machine, &self.devices);
        Program::from_text(sources, &self.source, &settings)
    }

    /// The option that gives `main` its argument.
    pub(crate) fn argument(&self) -> Option<String> {
        self.input.as_ref().map(|input| format!("--arg input={}", input.to_string().replace(' ', "")))
    }

    /// The options that make the `heddle` command use its machines. `--set` would change them all.
    pub fn flags(&self) -> Vec<String> {
        if self.devices.is_empty() {
            let warp = (self.machine.warp != MACHINES[0].warp).then(|| format!("--set WARP={}", self.machine.warp));
            let name = (self.machine.name != MACHINES[0].name).then(|| format!("--machine {}", self.machine.name));
            return warp.into_iter().chain(name).collect();
        }
        let name = |machine: &Machine| {
            if MACHINES.contains(machine) {
                machine.name.clone()
            } else {
                format!("{},warp={}", machine.name, machine.warp)
            }
        };
        let first = (self.machine != MACHINES[0]).then(|| format!("--machine {}", name(&self.machine)));
        first.into_iter().chain(self.devices.iter().map(|device| format!("--device {}", name(device)))).collect()
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = Vec::from_iter(self.flags().into_iter().chain(self.argument()));
        write!(f, "\n//$ run {}\n{}", flags.join(" "), self.source)
    }
}

/// The built-in machines, with the default first.
static MACHINES: LazyLock<Vec<Machine>> = LazyLock::new(|| {
    let others = Machine::names().filter_map(Machine::built_in).filter(|it| *it != Machine::default());
    [Machine::default()].into_iter().chain(others).collect()
});

/// Which programs to make. It is a proptest [`Strategy`], and can also be drawn from by seed.
///
/// ```
/// use heddle_calculus::CheckOptions;
/// use heddle_lab::well_typed;
/// use proptest::prelude::*;
///
/// proptest!(ProptestConfig::with_cases(20), |(case in well_typed())| {
///     let checked = case.parse()?.check(&CheckOptions::default())?;
///     prop_assert!(checked.kernels.iter().all(|kernel| kernel.validate().is_ok()));
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recipe {
    slips: bool,
    is_first_order: bool,
    is_nested: bool,
    is_litmus: bool,
    is_concurrent: bool,
    warp: Option<u32>,
}

/// Programs that the checker accepts, and that stay so as they shrink.
pub fn well_typed() -> Recipe {
    Recipe { slips: false, is_first_order: false, is_nested: false, is_litmus: false, is_concurrent: false, warp: None }
}

/// Small programs that break a rule once or twice. Many are ill-typed, and some only just.
pub fn near_misses() -> Recipe {
    Recipe { slips: true, ..well_typed() }
}

/// Well-typed programs that have no kernels, and do their work on ragged arrays in `on device` blocks.
pub fn nested() -> Recipe {
    Recipe { is_nested: true, ..well_typed() }
}

/// Programs of two or three threads that each make a few accesses and fences, of every order and scope.
pub fn litmus_shaped() -> Recipe {
    Recipe { is_litmus: true, ..well_typed() }
}

/// Well-typed programs with streams, events, views, `managed` memory and up to three devices. Some break a loan or race.
pub fn concurrent() -> Recipe {
    well_typed().across_streams()
}

impl Recipe {
    /// Makes them [`concurrent`]. A litmus test then has threads in several launches and devices, and on the host.
    #[must_use]
    pub fn across_streams(self) -> Self {
        Self { is_concurrent: true, ..self }
    }

    /// Keeps the host to buffers, literal arrays, launches, `if` and `for`, and atomics to those of the Coq model.
    #[must_use]
    pub fn with_first_order_host(self) -> Self {
        Self { is_first_order: true, ..self }
    }

    /// Uses one warp size, from 1 to 64, and not a mix of mostly 2, 4 and 32.
    #[must_use]
    pub fn with_warp(self, warp: u32) -> Self {
        Self { warp: Some(warp.clamp(1, 64)), ..self }
    }

    /// The scalar types of its programs. The Coq model lacks the small ones, and a near miss has them only in its indices.
    fn scalar_types(self) -> Vec<ScalarType> {
        ScalarType::ALL.into_iter().filter(|ty| !ty.is_small() || !self.is_first_order && !self.slips).collect()
    }

    pub(crate) fn is_well_typed(self) -> bool {
        !self.slips
    }

    /// The program for a seed, ready to shrink. Another release may give another program.
    pub fn draw(self, seed: u64) -> Shrinker {
        let careless = self.slips.then(|| SLIPS[(mix(seed, u64::MAX) % SLIPS.len() as u64) as usize]);
        let mut attempts = (0..).map(|attempt| generate(self, careless, Choices::random(mix(seed, attempt))));
        let (case, tree, _) = attempts.find(|&(.., may_matter)| may_matter).expect("the attempts do not end");
        Shrinker::new(self, (case, tree))
    }
}

impl Strategy for Recipe {
    type Tree = Shrinker;
    type Value = Case;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        Ok(self.draw(runner.rng().next_u64()))
    }
}

/// A seed that is unrelated to those of other numbers.
pub(crate) fn mix(seed: u64, number: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&number.to_le_bytes(), seed)
}

/// A rule of the generator's that it may break.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slip {
    /// An operand varies more than it should.
    Level,
    /// A barrier, an exit or an assignment is under control that varies too much.
    Control,
    /// An access conflicts with an earlier one.
    Order,
    /// A thread's own index is not its alone.
    Index,
    /// A barrier is taken to order more than it does.
    Credit,
    /// Something is used at the wrong place, in the wrong space or without permission.
    Access,
    /// An atomic has an order that does not fit or too narrow a scope, or what it hands over is trusted too far.
    Strength,
}

/// How often each is the one that a near miss is careless of.
const SLIPS: [Slip; 16] = {
    use Slip::{Access, Control, Credit, Index, Level, Order, Strength};
    [
        Level, Level, Level, Level, Level, Control, Control, Control, Order, Order, Index, Credit, Credit, Credit,
        Access, Strength,
    ]
};

/// The launch that every kernel of a program is written for.
struct Geometry {
    warp: u32,
    /// The block's extents. A block of one dimension has no height.
    width: u32,
    height: Option<u32>,
    blocks: [u32; 2],
}

impl Geometry {
    /// A warp size and a block are one choice, so that shrinking can change both at once.
    fn choose(choices: &mut Choices<'_>, warp: Option<u32>) -> Self {
        let shapes = |warp: u32| {
            let whole = [(warp, None), (2 * warp, None), (warp, Some(2)), (2, Some(warp))];
            [(2, None), (3, None), (2, Some(2))].into_iter().chain(whole).map(move |shape| (warp, shape))
        };
        let unusual = [(1, (3, None)), (3, (6, None)), (16, (16, Some(3))), (64, (64, None))];
        let options: Vec<_> = match warp {
            Some(warp) => shapes(warp).collect(),
            None => [32, 2, 4].into_iter().flat_map(shapes).chain(unusual).collect(),
        };
        let weight = |&(warp, (width, height)): &(u32, (u32, Option<u32>))| match width * height.unwrap_or(1) {
            _ if ![2, 4, 32].contains(&warp) => 1,
            32.. => 2,
            size if size % warp == 0 => 12,
            _ => 4,
        };
        let (warp, (width, height)) = options[choices.weighted(&options.iter().map(weight).collect::<Vec<_>>())];
        let grid = [[1, 1], [2, 1], [3, 1], [2, 2]][choices.weighted(&[6, 8, 1, u32::from(height.is_some())])];
        Self { warp, width, height, blocks: grid }
    }

    fn size(&self) -> u32 {
        self.width * self.height.unwrap_or(1)
    }

    fn has_whole_warps(&self) -> bool {
        self.size().is_multiple_of(self.warp)
    }
}

struct Generator<'t> {
    choices: Choices<'t>,
    recipe: Recipe,
    /// The rule that this program is careless of, and how often it has been broken.
    careless: Option<Slip>,
    slips: u32,
    /// Whether it has a barrier or an exchange, and two accesses that would race with no barrier between.
    has_meeting: bool,
    has_conflict: bool,
    /// Whether the kernel being written may use fences, and orders other than `relaxed`.
    synchronises: bool,
    /// How many flags the program has raised.
    flags: usize,
    has_independent_threads: bool,
    geometry: Geometry,
    /// The widths of a shuffle that every machine takes, the simplest first.
    widths: Vec<u32>,
    /// The element type and the columns of the two-dimensional buffers.
    wide: (ScalarType, u32),
    /// The items so far, other than `main`.
    items: Vec<String>,
    /// The functions being written, innermost last: `main`, perhaps a kernel, and so on.
    scopes: Vec<Scope>,
    /// The accesses of the kernel being written.
    uses: Vec<Use>,
    kernels: Vec<kernel::Signature>,
    names: usize,
}

/// A program, the choices that made it, and whether it has slipped as it was meant to, where that can matter.
fn generate(mut recipe: Recipe, mut careless: Option<Slip>, mut choices: Choices<'_>) -> (Case, Tree, bool) {
    if recipe.is_litmus {
        let mut program = litmus::Litmus::choose(&mut choices, recipe.is_concurrent);
        let case = Case::new(program.write(), Machine::default());
        let devices = vec![Machine::default(); program.devices() - 1];
        return (Case { devices, litmus: Some(program), ..case }, choices.finish(), true);
    }
    if recipe.is_concurrent && !choices.chance(if recipe.slips { 50 } else { 12 }) {
        return (streams::program(recipe, &mut choices), choices.finish(), true);
    }
    let geometry = Geometry::choose(&mut choices, recipe.warp);
    let mut machine = choices.pick(&MACHINES.iter().collect::<Vec<_>>()).clone();
    machine.warp = geometry.warp;
    if recipe.is_nested {
        return (Case::new(nested::program(&mut choices), machine), choices.finish(), true);
    }
    if !recipe.is_first_order && !recipe.is_concurrent && choices.by_taste("records", 6) {
        return (Case::new(records::program(&mut choices, &geometry, recipe.slips), machine), choices.finish(), true);
    }
    // A concurrent program of large kernels runs whole on device 1. Its one slip is that they were written for device 0.
    // It may shrink to a program that has only device 1.
    let mut devices = Vec::new();
    if recipe.is_concurrent {
        let mut device = machine.clone();
        if recipe.slips && recipe.warp.is_none() {
            device.warp = choices.pick(&[32, 2, 4]);
        }
        if choices.chance(99) {
            devices.push(device)
        } else {
            machine = device
        }
        recipe = Recipe { slips: false, is_concurrent: !devices.is_empty(), ..recipe };
        careless = None;
    }
    let wide = (choices.pick(&recipe.scalar_types()[2..]), choices.pick(&[1, 2, 8, 33]));
    let fits = |&width: &u32| devices.iter().chain([&machine]).all(|each| each.warp.is_multiple_of(width));
    let widths = [2, 4, 8, 16, 1].into_iter().filter(fits).collect();
    let (items, scopes, uses, kernels, slips, has_meeting, has_conflict, names) = Default::default();
    let mut generator = Generator {
        choices,
        recipe,
        careless,
        slips,
        has_meeting,
        has_conflict,
        synchronises: false,
        flags: 0,
        has_independent_threads: machine.independent_threads(),
        geometry,
        widths,
        wide,
        items,
        scopes,
        uses,
        kernels,
        names,
    };
    generator.main();
    let may_matter = match careless {
        None => true,
        _ if generator.slips == 0 => false,
        Some(Slip::Level | Slip::Control) => generator.has_meeting,
        Some(Slip::Order | Slip::Credit) => generator.has_conflict,
        Some(Slip::Index | Slip::Access | Slip::Strength) => true,
    };
    let case = Case { devices, ..Case::new(generator.items.join("\n\n") + "\n", machine) };
    (case, generator.choices.finish(), may_matter)
}

impl Generator<'_> {
    /// Whether to break a rule here. One slip makes the nearest miss, so a second is rare.
    fn slips(&mut self, slip: Slip) -> bool {
        let odds = match self.slips {
            _ if !self.recipe.slips => return false,
            _ if Some(slip) != self.careless => [1000, 1],
            0 => [3, 2],
            _ => [12, 1],
        };
        let has_slipped = self.choices.weighted(&odds) == 1;
        self.slips += u32::from(has_slipped);
        has_slipped
    }

    /// A factor for the weight of a construct that these rules govern: a program dwells on what it is careless of.
    fn dwells(&self, slips: &[Slip]) -> u32 {
        if self.careless.is_some_and(|it| slips.contains(&it)) { 4 } else { 1 }
    }

    /// Makes something from a subtree of its own, so that shrinking it leaves the choices around it as they are.
    fn part<T>(&mut self, kind: &'static str, make: impl FnOnce(&mut Self) -> T) -> T {
        self.choices.open(kind);
        let made = make(self);
        self.choices.close();
        made
    }

    fn list(
        &mut self,
        kind: &'static str,
        least: u32,
        most: u32,
        make: impl Fn(&mut Self) -> Vec<String>,
    ) -> Vec<String> {
        let count = self.choices.open_list("list", least, most);
        let lines = (0..count).flat_map(|_| self.part(kind, &make)).collect();
        self.choices.close();
        lines
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Adds an item that is always the same, unless the program has it.
    fn require(&mut self, item: &str) {
        if self.items.iter().all(|it| it != item) {
            self.items.push(item.to_owned());
        }
    }
}

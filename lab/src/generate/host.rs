//! `main`: its buffers, its launches and its result.

use heddle_calculus::ScalarType::I32;
use heddle_calculus::Space;

use super::buffers::{BINS, CS, STAGE, XS};
use super::scope::Scope;
use super::setting::Level;
use super::text::{block, commas, returning};
use super::{Generator, Slip};

const MOST_KERNELS: usize = 2;

impl Generator<'_> {
    pub fn main(&mut self) {
        let rarity = if self.recipe.slips && self.careless != Some(Slip::Access) { 16 } else { 2 };
        let most = if self.choices.dice(rarity) == 0 { 4 } else { 1 };
        let (mut body, scope) = self.inside(Scope::default(), |this| this.list("phase", 1, most, Self::phase));
        let mut results = Vec::new();
        if self.part("result", |this| this.choices.chance(if this.recipe.slips { 50 } else { 99 })) {
            for handle in scope.buffers.iter().filter(|it| it.is_written) {
                let shape = if handle.buffer.size == super::buffers::Size::Wide { "; _, _" } else { "" };
                results.push((
                    format!("download({})", handle.name()),
                    format!("[{}{shape}]", self.element(handle.buffer)),
                ));
            }
            results.extend(scope.vars.iter().chain(&scope.bindings).map(|it| (it.name.clone(), it.ty.to_string())));
        }
        let (result, value) = returning(results);
        body.extend(value);
        let buffers = scope.buffers.iter().flat_map(|it| self.host_declaration(it.buffer)).collect();
        let mut body = block(&[buffers, scope.declarations, body].concat());
        if self.recipe.is_concurrent {
            body = block(&[format!("on stream(1) {body}")]);
        }
        self.items.push(format!("fn main(){result} {body}"));
    }

    fn phase(&mut self) -> Vec<String> {
        let is_first = self.kernels.is_empty();
        let nests = u32::from(self.scope().nesting == 0);
        let launches = if is_first { 300 / self.dwells(&[Slip::Access]) } else { 8 };
        let weights = [launches, 2 * nests, nests, 2, 2 * self.dwells(&[Slip::Access]), 2, 8, 2 * self.prints()];
        let line = match self.choices.weighted(&weights) {
            0 => self.launch(),
            1 => {
                let end = self.choices.pick(&[2, 0, 3]);
                self.under(Level::Block, |this| {
                    let counter = this.bind("i", I32, Level::Block);
                    format!("for {counter} in 0..{end} {}", block(&this.list("phase", 1, 2, Self::phase)))
                })
            }
            2 => {
                let condition = self.condition(Level::Block, 1).at_least(1).into_owned();
                format!(
                    "if {condition} {}",
                    block(&self.under(Level::Block, |this| this.list("phase", 1, 2, Self::phase)))
                )
            }
            3 => self.transfer(),
            4 => format!("{} = {};", self.host_cell(true), self.scalar(I32, Level::Block, 1)),
            5 => self.assignment(),
            6 => self.binding(),
            _ => self.print(),
        };
        vec![line]
    }

    fn transfer(&mut self) -> String {
        let [to, from] = [true, false].map(|is_written| {
            let buffer = self.choices.pick(&[XS, BINS, CS, STAGE]);
            self.handle(buffer, !is_written, is_written)
        });
        format!("copy({to}, {from});")
    }

    fn launch(&mut self) -> String {
        let is_new = self.kernels.is_empty() || self.kernels.len() < MOST_KERNELS && self.choices.chance(50);
        if is_new {
            let kernel = self.part("kernel", Self::kernel);
            self.kernels.push(kernel);
        }
        let kernel =
            if is_new { self.kernels[self.kernels.len() - 1].clone() } else { self.choices.pick(&self.kernels) };
        self.part("launch", |this| {
            let buffers = kernel.buffers.iter().filter(|it| it.buffer.space != Space::Host);
            let mut arguments: Vec<_> =
                buffers.map(|it| this.handle(it.buffer, it.is_read, it.is_written).to_string()).collect();
            arguments.extend(kernel.takes_n.then(|| this.choices.pick(&[0, 1, 2, 3]).to_string()));
            let mut grid = this.geometry.blocks;
            if this.choices.chance(1) {
                grid[0] = 0;
            }
            let rank = 1 + usize::from(this.geometry.height.is_some());
            format!("launch {}({}) blocks({});", kernel.name, commas(arguments), commas(&grid[..rank]))
        })
    }
}

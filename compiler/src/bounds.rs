//! Bounds on a program's costs, by a machine's rules for memory.

use heddle_calculus::costs::{Costed, KernelBounds, Prices, Spread, Transfer};
use heddle_calculus::term::Form;
use heddle_calculus::{Checked, Diagnostic, Item, Program, Space};
use heddle_gpu_sim::{Machine, Request, Requests, ir};

struct Rules<'m>(&'m Machine);

fn request(Transfer { space, writes, bytes }: Transfer, addresses: &[Option<u64>]) -> Request<'_> {
    let space = match space {
        Space::Shared => ir::Space::Shared,
        Space::Constant => ir::Space::Constant,
        _ => ir::Space::Global,
    };
    Request { space, writes, bytes, addresses }
}

impl Prices for Rules<'_> {
    fn most(&self, spread: &Spread) -> u64 {
        let (classes, distances): (Vec<_>, Vec<_>) = spread.lanes.iter().map(|lane| lane.unzip()).unzip();
        let relative = request(spread.transfer, &distances);
        self.0.most_passes(&Requests {
            relative,
            classes: &classes,
            alignments: &spread.alignments,
            reach: spread.reach,
        })
    }

    fn exactly(&self, transfer: Transfer, addresses: &[Option<u64>]) -> u64 {
        self.0.cost(&request(transfer, addresses)).passes
    }
}

/// The bounds of the kernel at this position, on the first device.
pub fn bounds(
    program: &Program,
    checked: &Checked,
    kernel: usize,
    machine: &Machine,
) -> Result<KernelBounds, Diagnostic> {
    let mut bodies = Item::all(program).filter_map(|item| item.body(program));
    let costed = Costed {
        kernel: &checked.kernels[kernel],
        rank: program.kernels[kernel].rank,
        warp: machine.warp,
        has_views: bodies.any(|body| body.terms().any(|term| matches!(term.form, Form::View))),
        prices: &Rules(machine),
    };
    costed.bounds()
}

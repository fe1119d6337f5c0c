//! Smaller arguments. Each is a little simpler than the last, so a search that takes one whenever it can must end.
//!
//! The boldest come first: a cut of all the arrays of one length together, which keeps those that must fit each other
//! fitting; then for each part in turn, a cut of it alone, a subtree in its place, or a number nearer to 0.

use std::collections::BTreeSet;
use std::ops::Range;

use heddle_calculus::{Scalar, ScalarType};

use super::draw::Drawn;

/// Whether some arguments fail, or `None` to stop the search.
type Fails<'f> = dyn FnMut(&Drawn) -> Option<bool> + 'f;

/// The whole, then its halves, its quarters and so on down to single places.
fn cuts(length: usize) -> impl Iterator<Item = Range<usize>> {
    let widths = std::iter::successors((length > 0).then_some(length), |&width| (width > 1).then(|| width.div_ceil(2)));
    widths.flat_map(move |width| (0..length).step_by(width).rev().map(move |start| start..length.min(start + width)))
}

fn nearer_to_zero(scalar: Scalar) -> Vec<Scalar> {
    let ty = scalar.ty();
    let mut nearer = vec![ty.zero()];
    if let Some(value) = scalar.integer().filter(|_| ty != ScalarType::Bool) {
        let steps = std::iter::successors(Some(value / 2), |step| Some(step / 2)).take_while(|&step| step != 0);
        let values = [value.signum(), value.abs()].into_iter().chain(steps.map(|step| value - step));
        nearer.extend(values.filter_map(|value| Scalar::from_integer(ty, value)));
    } else if let Some(value) = scalar.float().filter(|&value| value != 0.0 && value != 1.0) {
        let finite = [value.abs(), (value / 2.0).trunc(), value.trunc()].into_iter().filter(|_| value.is_finite());
        nearer.extend([1.0].into_iter().chain(finite).map(|value| Scalar::from_float(ty, value)));
    }
    nearer.retain(|other| other.bits() != scalar.bits());
    nearer
}

impl Drawn {
    fn parts(&self) -> &[Self] {
        match self {
            Self::Tuple(parts) | Self::Struct(.., parts) | Self::Array(.., parts) => parts,
            _ => &[],
        }
    }

    fn parts_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Tuple(parts) | Self::Struct(.., parts) | Self::Array(.., parts) => parts,
            _ => &mut [],
        }
    }

    /// Each axis that can be cut, with its length.
    fn axes(&self) -> Vec<(usize, usize)> {
        match self {
            Self::Array(stated, extents, _) => {
                extents.iter().copied().enumerate().filter(|&(axis, _)| stated.0[axis].is_none()).collect()
            }
            Self::Matrix(_, size, _) => size.iter().copied().enumerate().collect(),
            _ => Vec::new(),
        }
    }

    fn cut(&mut self, axis: usize, cut: &Range<usize>) {
        match self {
            Self::Array(_, extents, cells) => {
                let (stride, mut position) = (extents[axis + 1..].iter().product::<usize>(), 0..);
                cells.retain(|_| position.next().is_some_and(|own| !cut.contains(&(own / stride % extents[axis]))));
                extents[axis] -= cut.len();
            }
            Self::Matrix(_, size, entries) => {
                entries.retain(|(place, _)| !cut.contains(&place[axis]));
                entries
                    .iter_mut()
                    .filter(|(place, _)| place[axis] >= cut.end)
                    .for_each(|(place, _)| place[axis] -= cut.len());
                size[axis] -= cut.len();
            }
            _ => {}
        }
    }

    /// Visits it, and its parts that are in no array.
    fn each_outer(&mut self, visit: &mut dyn FnMut(&mut Self)) {
        visit(self);
        if !matches!(self, Self::Array(..)) {
            self.parts_mut().iter_mut().for_each(|part| part.each_outer(visit));
        }
    }

    /// With a cut from each outer axis of this length, and each outer integer that was the length lowered to match.
    fn cut_together(&self, length: usize, cut: &Range<usize>) -> Self {
        let mut smaller = self.clone();
        smaller.each_outer(&mut |part| match part {
            Self::Scalar(count) if count.ty().is_integer() && count.integer() == Some(length as i128) => {
                *count = Scalar::from_bits(count.ty(), (length - cut.len()) as u64);
            }
            _ => part.axes().into_iter().filter(|&(_, own)| own == length).for_each(|(axis, _)| part.cut(axis, cut)),
        });
        smaller
    }

    fn subtrees(&self) -> Vec<Self> {
        let Self::Struct(ty, ..) = self else { return Vec::new() };
        let (mut pending, mut found) = (Vec::from_iter(self.parts()), Vec::new());
        while let Some(part) = pending.pop() {
            match part {
                Self::Struct(own, ..) if own == ty => found.push(part.clone()),
                _ => pending.extend(part.parts()),
            }
        }
        found
    }

    /// What could stand in its place, with no change deeper inside.
    fn simpler(&self) -> Vec<Self> {
        let changed = |change: &dyn Fn(&mut Self)| {
            let mut copy = self.clone();
            change(&mut copy);
            copy
        };
        // A matrix with no `cols` stays square.
        let is_square = matches!(self, Self::Matrix(ty, ..) if ty.position("cols").is_none());
        let axes = self.axes().into_iter().filter(|_| !is_square);
        let each_cut = axes.flat_map(|(axis, length)| cuts(length).map(move |cut| (axis, cut)));
        let mut simpler = Vec::from_iter(each_cut.map(|(axis, cut)| changed(&|copy| copy.cut(axis, &cut))));
        simpler.extend(self.subtrees());
        match self {
            Self::Scalar(scalar) => simpler.extend(nearer_to_zero(*scalar).into_iter().map(Self::Scalar)),
            Self::Matrix(ty, size, entries) => {
                let with = |cut: Range<usize>, put: &[_]| {
                    Self::Matrix(ty.clone(), *size, [&entries[..cut.start], put, &entries[cut.end..]].concat())
                };
                simpler.extend(cuts(entries.len()).map(|cut| with(cut, &[])));
                for (position, &(place, value)) in entries.iter().enumerate() {
                    simpler.extend(
                        nearer_to_zero(value).into_iter().map(|value| with(position..position + 1, &[(place, value)])),
                    );
                }
            }
            _ => {}
        }
        simpler
    }

    /// The part that `skipped` others come before, with parents first.
    fn nth(&mut self, skipped: &mut usize) -> Option<&mut Self> {
        if *skipped == 0 {
            return Some(self);
        }
        *skipped -= 1;
        self.parts_mut().iter_mut().find_map(|part| part.nth(skipped))
    }

    /// The first of the candidates that fails, if any. `None` once `fails` gives up.
    fn first_failing(candidates: impl Iterator<Item = Self>, fails: &mut Fails<'_>) -> Option<Option<Self>> {
        for candidate in candidates {
            if fails(&candidate)? {
                return Some(Some(candidate));
            }
        }
        Some(None)
    }

    /// Makes it as small as it can while it fails. `None` if `fails` gave up before that.
    pub fn shrink(&mut self, fails: &mut Fails<'_>) -> Option<()> {
        loop {
            let mut lengths = BTreeSet::new();
            self.each_outer(&mut |part| lengths.extend(part.axes().into_iter().map(|(_, length)| length)));
            let each_cut = lengths.into_iter().rev().flat_map(|length| cuts(length).map(move |cut| (length, cut)));
            if let Some(smaller) =
                Self::first_failing(each_cut.map(|(length, cut)| self.cut_together(length, &cut)), fails)?
            {
                *self = smaller;
                continue;
            }
            let (mut position, mut has_gained) = (0, false);
            while let Some(simpler) = self.nth(&mut { position }).map(|part| part.simpler()) {
                let wholes = simpler.into_iter().map(|part| {
                    let mut whole = self.clone();
                    *whole.nth(&mut { position }).expect("it was just found") = part;
                    whole
                });
                match Self::first_failing(wholes, fails)? {
                    Some(smaller) => (*self, has_gained) = (smaller, true),
                    None => position += 1,
                }
            }
            if !has_gained {
                return Some(());
            }
        }
    }
}

//! Which barrier was the last, at the top of an iteration of a summarised loop.
//!
//! The ways from the top of the body back to it either pass a barrier or go *through* without one. So the last barrier
//! before iteration `k` is one from before the loop, if `k` is 0 or every iteration so far went through; or one of iteration
//! `k - 1`; or one of an unknown earlier iteration, if all since then went through. That covers every run. "All went
//! through" is no formula of the solver's, so the guard says it of the latest only, and a [`Gap`] keeps it for the one other
//! iteration that matters: the one that the other thread of a pair is in.

use std::rc::Rc;

use super::{ITERATIONS, Summary};
use crate::disjoint::{Formula, Substitution, Term, Terms};
use crate::typing::levels::Level;
use crate::typing::races::effects::Run;
use crate::typing::races::state::{Gap, Origin, united};
use crate::typing::races::symbols::{Blamed, Unknown};

/// The top of an iteration, in one of a way's lists of origins.
pub(super) struct Head {
    /// The number that stood for it while the body was run.
    pub stand_in: usize,
    pub origins: Rc<[Origin]>,
}

impl Head {
    /// The same origins, with the real ones in place of the stand-in.
    pub fn resolve(&self, terms: &mut Terms, origins: &[Origin]) -> Rc<[Origin]> {
        let (through, mut own): (Vec<_>, Vec<_>) = origins.iter().cloned().partition(|it| it.barrier == self.stand_in);
        for later in &through {
            own.extend(self.origins.iter().map(|it| it.followed_by(terms, later)));
        }
        united(terms, own)
    }
}

impl Run<'_, '_> {
    /// Until the end of the body is known, a barrier number of its own stands for whatever came before this iteration.
    pub(super) fn stand_in(&mut self, ordered: usize) -> usize {
        self.barriers[ordered] += 1;
        if let Some(state) = &mut self.state {
            state.way.origins[ordered] = [Origin::new(self.barriers[ordered], Vec::new())].into();
        }
        self.barriers[ordered]
    }

    /// The last barrier before iteration `k` is one from before the loop, or from the previous iteration, or, if an
    /// iteration can go by without one, from any earlier iteration.
    pub(super) fn origins_at_head(
        &mut self,
        summary: &mut Summary<'_>,
        head: usize,
        entry: &[Origin],
        back: Option<&[Origin]>,
    ) -> Rc<[Origin]> {
        let (through, passed): (Vec<_>, Vec<_>) = back.unwrap_or_default().iter().partition(|it| it.barrier == head);
        let blamed = Blamed::Other("which iterations of a loop have a barrier");
        let unknown = Unknown { span: summary.stmt.span, reason: "decides which iterations have a barrier", blamed };
        let earlier = self.unknown("iteration", ITERATIONS, Level::Lane, unknown, &[]);
        let terms = &mut self.prover.terms;
        let (k, is_later) = (summary.k, terms.positive(summary.k));
        let (skips, went_on) = (terms.any(through.iter().map(|it| it.guard)), terms.all([is_later, summary.went_on]));
        let skipped = summary.previous.formula(terms, skips);
        let (skipped, any) = (terms.all([went_on, skipped]), terms.symbol("any", ITERATIONS));
        let (after_any, after_earlier) = (terms.offset(any, 1), terms.offset(earlier, 1));
        let skips_any = Substitution::of(terms, k, after_any).formula(terms, skipped);
        // From `start` up to `k`, every iteration went by without a barrier.
        let since = |terms: &mut Terms, start: Term, guard: Formula| {
            let bounds = [terms.at_most(start, any), terms.less(any, k)];
            let is_between = terms.all(bounds);
            let gap = (skipped != Formula::FALSE).then(|| Gap {
                of_loop: k,
                any,
                holds: terms.implies(is_between, skips_any),
            });
            Origin { guard, gaps: gap.into_iter().collect(), ..Origin::new(head, Vec::new()) }
        };
        let is_earlier = terms.less(after_earlier, k);
        let (had_none, had_none_since) = (terms.any([summary.is_first, skipped]), terms.all([is_earlier, skipped]));
        let (since_entry, since_earlier) =
            (since(terms, Term::ZERO, had_none), since(terms, after_earlier, had_none_since));
        let mut origins: Vec<_> = entry.iter().map(|it| it.followed_by(terms, &since_entry)).collect();
        let mut at_earlier = Substitution::of(terms, k, earlier);
        for origin in passed {
            let origin = origin.guarded(terms, summary.goes_on);
            origins.push(origin.substituted(terms, &mut summary.previous).guarded(terms, is_later));
            origins.push(origin.substituted(terms, &mut at_earlier).followed_by(terms, &since_earlier));
        }
        united(terms, origins)
    }
}

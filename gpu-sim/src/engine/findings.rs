//! Gathers what the sanitizer finds, and which bytes a launch reaches, so that neither depends on the number of workers.

use std::collections::BTreeMap;
use std::ops::Range;

use super::access::Part;
use super::bitmap::Bitmap;
use super::context::Context;
use super::layout::Layout;
use crate::ir::{AccessKind, Site};
use crate::{Cause, Finding, Harm, Reach, Thread};

/// What makes a finding distinct: its instruction, any earlier one that it is with, and whether it is harmful.
type Key = (Site, Option<Site>, bool);

#[derive(Default)]
pub struct Findings {
    /// Each with how many its worker had found before it.
    found: BTreeMap<Key, (usize, Finding)>,
    /// By region and kind.
    reached: BTreeMap<(usize, usize), (Site, Bitmap)>,
}

impl Findings {
    /// Keeps a finding unless it has its like. Only then does it ask for the cause.
    pub fn add(&mut self, place: (Site, Thread), earlier: Option<Site>, harm: Harm, cause: impl FnOnce() -> Cause) {
        let count = self.found.len();
        let finding = || (count, Finding { cause: cause(), place, harm });
        self.found.entry((place.0, earlier, harm.is_harmful())).or_insert_with(finding);
    }

    /// Takes over what another worker has, as far as the blocks up to `last_block` found it.
    pub fn merge(&mut self, other: Self, last_block: u64) {
        let block = |(_, finding): &(usize, Finding)| finding.place.1.block;
        for (key, found) in other.found.into_iter().filter(|(_, found)| block(found) <= last_block) {
            if self.found.get(&key).is_none_or(|own| block(own) > block(&found)) {
                self.found.insert(key, found);
            }
        }
        for (key, (site, bytes)) in other.reached {
            let own = self.reached.entry(key).or_insert((site, Bitmap::default()));
            own.0 = own.0.min(site);
            own.1.include(&bytes);
        }
    }

    /// In the order of their blocks, and then of time.
    pub fn listed(&self) -> impl Iterator<Item = Finding> {
        let mut all: Vec<_> = self.found.values().collect();
        all.sort_by_key(|(count, finding)| (finding.place.1.block, *count));
        all.into_iter().map(|(_, finding)| finding.clone())
    }

    pub fn reaches<'a>(&'a self, layout: &'a Layout) -> impl Iterator<Item = Reach> + 'a {
        self.reached.iter().filter_map(|(&(region, kind), (site, bytes))| {
            let allocation = layout.regions[region].start?;
            let placed = |range: Range<u64>| allocation + range.start..allocation + range.end;
            let kind = [AccessKind::Read, AccessKind::Write, AccessKind::Update][kind];
            Some(Reach { allocation, kind, site: *site, ranges: bytes.ranges().into_iter().map(placed).collect() })
        })
    }
}

/// Notes the bytes of a request to global memory.
#[inline(never)]
pub fn reach<const W: usize>(context: &mut Context<'_, '_, W>, region: usize, part: &Part<'_, W>) {
    let route = &context.work.code.routes[part.access];
    let access = &route.access;
    let is_atomic = access.strength.is_some_and(|strength| !strength.is_legacy);
    let kind = if is_atomic { AccessKind::Update } else { access.kind() };
    let site = context.work.site(route.position);
    let (first, bytes) = context.findings.reached.entry((region, kind as usize)).or_insert((site, Bitmap::default()));
    *first = site.min(*first);
    bytes.add(part.at, access.bytes(), 0);
}

//! What the sanitizer has found in one launch or in many, each distinct finding once, and what status that makes.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Serialize, Serializer};

use crate::failure::{ErrorDetails, Failure};
use crate::text::counted;

/// Whether the sanitizer runs, and which of its findings are traps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sanitizing {
    /// It does not run.
    Off,
    /// Those that can change the result.
    #[default]
    Harmful,
    /// All of them.
    Strict,
}

/// A mistake that a run went on after. It serialises as an `error` does, with `harmful`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Whether it can change the result.
    pub is_harmful: bool,
    /// Its cause, its places and its fix.
    pub failure: Failure,
}

/// A file and a line there, as far as they are known.
type Line<'a> = (&'a Option<String>, Option<usize>);

impl Finding {
    pub(crate) fn new(is_harmful: bool, mut failure: Failure) -> Self {
        if !is_harmful {
            failure.set_heading("harmless");
        }
        Self { is_harmful, failure }
    }

    /// What makes it distinct: its kind and its lines. Of an undefined value, only the line that it arose at counts.
    /// One that has no line goes by its message.
    fn identity(&self) -> (&str, BTreeSet<Line<'_>>) {
        let ErrorDetails { kind, message, place, labels, .. } = &*self.failure.details;
        let others = labels.iter().filter(|_| *kind == "race").map(|label| &label.place);
        let name = if place.line.is_some() { kind } else { message.as_str() };
        (name, others.chain([place]).map(|place| (&place.file, place.line)).collect())
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            harmful: bool,
            #[serde(flatten)]
            details: &'a ErrorDetails,
        }
        Fields { harmful: self.is_harmful, details: &self.failure.details }.serialize(out)
    }
}

/// The distinct findings of a run, in the order in which they were found. It displays as all but the one that is the run's
/// failure, since that is shown apart.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct FindingList {
    all: Vec<Finding>,
    #[serde(skip)]
    blamed: Option<usize>,
}

impl FindingList {
    /// Each in turn.
    pub fn iter(&self) -> impl Iterator<Item = &Finding> {
        self.all.iter()
    }

    /// A harmful finding takes the place of a harmless one at the same lines.
    pub(crate) fn add(&mut self, finding: Finding) {
        match self.all.iter().position(|known| known.identity() == finding.identity()) {
            Some(known) if finding.is_harmful && !self.all[known].is_harmful => self.all[known] = finding,
            Some(_) => {}
            None => self.all.push(finding),
        }
    }

    /// The failure of a run that has no other: its first harmful finding, or else the first that it is strict about.
    pub(crate) fn blame(&mut self, sanitizing: Sanitizing) -> Option<Failure> {
        let first = (sanitizing == Sanitizing::Strict && !self.all.is_empty()).then_some(0);
        self.blamed = self.all.iter().position(|finding| finding.is_harmful).or(first);
        let mut failure = self.all[self.blamed?].failure.clone();
        failure.set_heading("trap");
        Some(failure)
    }

    /// As in `the sanitizer found 1 mistake, and 2 harmless ones`.
    pub(crate) fn summary(&self) -> String {
        let harmful = self.all.iter().filter(|finding| finding.is_harmful).count() as u64;
        let found = match (harmful, self.all.len() as u64 - harmful) {
            (0, 0) => "nothing".to_owned(),
            (0, harmless) => counted(harmless, "harmless mistake"),
            (_, 0) => counted(harmful, "mistake"),
            (_, harmless) => format!("{}, and {}", counted(harmful, "mistake"), counted(harmless, "harmless one")),
        };
        format!("the sanitizer found {found}")
    }
}

impl fmt::Display for FindingList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut others = self.all.iter().enumerate().filter(|&(position, _)| Some(position) != self.blamed);
        others.try_for_each(|(_, finding)| writeln!(f, "{}\n", finding.failure))
    }
}

//! Derivations: the tree of rules that shows why a program is accepted.

use std::fmt;

use crate::Diagnostic;
use crate::rulebook::latex_math;

/// A rule applied to the derivations of its premises.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Derivation {
    /// The rule's name, as `heddle rules` prints it.
    pub rule: &'static str,
    /// The judgement that it gives.
    pub conclusion: String,
    /// Those that it needs.
    pub premises: Vec<Derivation>,
}

/// A subtree with more rules than this gets a figure of its own, so that each fits a page.
const RULES_IN_FIGURE: usize = 6;

impl Derivation {
    /// The leaf for a premise that fails.
    #[doc(hidden)]
    pub fn of_failure(failure: &Diagnostic) -> Self {
        let conclusion = format!("premise `{}`: {}", failure.code.name(), failure.message);
        Self { rule: "FAILS", conclusion, premises: Vec::new() }
    }

    /// This derivation and all inside it, each with its depth, conclusions first.
    #[doc(hidden)]
    pub fn walk(&self) -> impl Iterator<Item = (usize, &Self)> {
        let mut pending = vec![(0, self)];
        std::iter::from_fn(move || {
            pending
                .pop()
                .inspect(|&(depth, it)| pending.extend(it.premises.iter().rev().map(|premise| (depth + 1, premise))))
        })
    }

    /// The tree as figures for LaTeX's `mathpartir` package. A large premise is named, and follows on its own.
    pub fn latex(&self) -> String {
        let mut figures = vec![self];
        let mut text = String::new();
        let mut next = 0;
        while let Some(&figure) = figures.get(next) {
            let tree = figure.figure(&mut figures);
            text += &format!("\\begin{{mathpar}}\n\\mathcal{{D}}_{{{next}}} = {tree}\n\\end{{mathpar}}\n");
            next += 1;
        }
        text
    }

    fn figure<'d>(&'d self, figures: &mut Vec<&'d Self>) -> String {
        let premises = self.premises.iter().map(|premise| {
            if premise.walk().nth(RULES_IN_FIGURE / self.premises.len().min(2)).is_none() {
                return premise.figure(figures);
            }
            figures.push(premise);
            format!("\\mathcal{{D}}_{{{}}}", figures.len() - 1)
        });
        let premises = premises.collect::<Vec<_>>().join(" \\\\ ");
        format!("\\inferrule*[right={}]{{{premises} }}{{{}}}", self.rule, latex_math(&self.conclusion))
    }
}

/// One line for each rule, with its premises indented below it.
impl fmt::Display for Derivation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.walk()
            .try_for_each(|(depth, it)| writeln!(f, "{:1$}{2}  {3}", "", 2 * depth.min(100), it.rule, it.conclusion))
    }
}

/// Collects the rules that a pass applies, and its derivation if that is wanted.
pub struct Recorder {
    pub rules: Vec<&'static str>,
    finished: Option<Vec<Derivation>>,
    /// Once a premise has failed, only the rules that were under way are concluded.
    has_failed: bool,
}

/// The mark of a rule that began after a failure.
const TOO_LATE: usize = usize::MAX;

impl Recorder {
    pub fn new(wanted: bool) -> Self {
        Self { rules: Vec::new(), finished: wanted.then(Vec::new), has_failed: false }
    }

    /// A mark from which what is concluded counts as the premises of one rule.
    pub fn mark(&self) -> usize {
        if self.has_failed { TOO_LATE } else { self.finished.as_ref().map_or(0, Vec::len) }
    }

    /// Makes the first failure a premise of the rule that is under way.
    pub fn fail(&mut self, failure: &Diagnostic) {
        if !std::mem::replace(&mut self.has_failed, true) {
            self.finished.iter_mut().for_each(|finished| finished.push(Derivation::of_failure(failure)));
        }
    }

    pub fn conclude(&mut self, mark: usize, rule: &'static str, conclusion: impl FnOnce() -> String) {
        self.rules.push(rule);
        if let Some(finished) = self.finished.as_mut().filter(|_| mark != TOO_LATE) {
            let premises = finished.split_off(mark);
            finished.push(Derivation { rule, conclusion: conclusion(), premises });
        }
    }

    pub fn finish(&mut self) -> Option<Derivation> {
        self.finished.as_mut()?.pop()
    }
}

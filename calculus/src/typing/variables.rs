//! The types that the checker gives to variables, for passes that rewrite a program.

use std::collections::HashMap;
use std::sync::Arc;

use super::CheckOptions;
use super::judge::{Item, Judge};
use crate::term::{Body, Form, Lambda, Term};
use crate::{Code, Diagnostic, Program, Span, Type};

/// The type of each variable of a well-typed program, and of some terms.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VariableTypes {
    /// By function, and then by slot. A variable that is never bound has type `!`.
    pub functions: Vec<Vec<Type>>,
    /// Likewise by closure.
    pub lambdas: Vec<Vec<Type>>,
    /// Each `on device` and each comprehension, by its span.
    pub terms: HashMap<Span, Type>,
}

/// What a judge keeps for [`VariableTypes`], if it is asked to.
#[derive(Default)]
pub struct Kept {
    pub by_region: HashMap<usize, Vec<Type>>,
    pub terms: HashMap<Span, Type>,
    pub by_address: HashMap<*const Term, Type>,
}

/// Copies the types that were kept for `judged` into `body`, which is a copy of it.
fn fill(judge: &Judge<'_>, region: usize, judged: &Body, body: &mut Body, lambdas: &mut [Arc<Lambda>]) {
    let Some(kept) = &judge.kept else { return };
    for (local, ty) in body.locals.iter_mut().zip(kept.by_region.get(&region).into_iter().flatten()) {
        local.ty = ty.clone();
    }
    let mut pending = vec![(&judged.term, &mut body.term)];
    while let Some((judged, term)) = pending.pop() {
        term.ty = kept.by_address.get(&std::ptr::from_ref(judged)).cloned().unwrap_or(Type::Unknown);
        if let (Form::Lambda(judged), Form::Lambda(lambda)) = (&judged.form, &mut term.form) {
            let region = judge.regions.of_lambda(lambda.index);
            crate::deeper(|| fill(judge, region, &judged.body, &mut Arc::make_mut(lambda).body, lambdas));
            lambdas[lambda.index] = lambda.clone();
        }
        pending.extend(judged.children().zip(term.children_mut()));
    }
}

impl Program {
    /// Gives every term and variable its type, whatever it had before, and makes [`Self::lambdas`] the closures that
    /// the items now hold. Where the program is ill-typed, some get [`Type::Unknown`].
    #[doc(hidden)]
    pub fn infer_types(&mut self) {
        let judged = self.clone();
        let options = CheckOptions::without(&Code::ALL[..]);
        for item in Item::all(&judged) {
            let mut judge = Judge::new(&judged, &options);
            judge.kept = Some(Kept::default());
            _ = judge.item(item, None);
            let bodies = match item {
                Item::Constant(n) => judged.constants[n].body.as_ref().zip(self.constants[n].body.as_mut()),
                Item::Function(n) => Some((&judged.functions[n].body, &mut self.functions[n].body)),
                Item::Kernel(n) => Some((&judged.kernels[n].body, &mut self.kernels[n].body)),
            };
            if let Some((judged, body)) = bodies {
                fill(&judge, judge.regions.of_item(item), judged, body, &mut self.lambdas);
            }
        }
    }

    /// Works out the types again, without the passes that follow that in [`Self::check`].
    #[doc(hidden)]
    pub fn variable_types(&self, options: &CheckOptions) -> Result<VariableTypes, Diagnostic> {
        let mut judge = Judge::new(self, options);
        judge.kept = Some(Kept::default());
        Item::all(self).try_for_each(|item| judge.item(item, None).map(drop))?;
        let Kept { mut by_region, terms, .. } = judge.kept.unwrap_or_default();
        let mut of = |region| by_region.remove(&region).unwrap_or_default();
        let functions = (0..self.functions.len()).map(|it| of(judge.regions.of_item(Item::Function(it)))).collect();
        let lambdas = (0..self.lambdas.len()).map(|it| of(judge.regions.of_lambda(it))).collect();
        Ok(VariableTypes { functions, lambdas, terms })
    }
}

//! The types of variables, gathered for the lowering.

use std::collections::HashMap;

use super::CheckOptions;
use crate::term::{Body, Form};
use crate::{Diagnostic, Program, Span, Type};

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

impl Program {
    /// Gathers them from the terms.
    #[doc(hidden)]
    pub fn variable_types(&self, _: &CheckOptions) -> Result<VariableTypes, Diagnostic> {
        let functions = self.functions.iter().map(|function| &function.body);
        let lambdas = self.lambdas.iter().map(|lambda| &lambda.body);
        let constants = self.constants.iter().flat_map(|constant| &constant.body);
        let terms = functions.clone().chain(lambdas.clone()).chain(constants).flat_map(|body| body.term.descendants());
        let terms = terms.filter(|term| matches!(term.form, Form::OnDevice(_) | Form::Comprehension(_)));
        let types = |body: &Body| body.locals.iter().map(|local| local.ty.clone()).collect();
        Ok(VariableTypes {
            functions: functions.map(types).collect(),
            lambdas: lambdas.map(types).collect(),
            terms: terms.map(|term| (term.span, term.ty.clone())).collect(),
        })
    }
}

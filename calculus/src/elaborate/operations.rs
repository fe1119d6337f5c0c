//! Operations as type arguments. A kernel takes no closure, so one that suits every accumulation is generic in an `Op`,
//! and calls `accum::<Op>(cell, value)`.

use std::sync::Arc;

use super::callable::Callable;
use super::mentions::Namespace;
use super::{Elaborated, Elaborator};
use crate::syntax::ast::Path;
use crate::{Code, Diagnostic, StructType, Type};

/// The type that stands for an accumulation, as `min` does for `accum_min`.
pub fn named(name: &str) -> Option<Type> {
    accumulation(name).map(|_| Type::Struct(Arc::new(StructType::new(name, Vec::new()))))
}

fn accumulation(operation: &str) -> Option<Callable> {
    Callable::named(&format!("accum_{operation}"))
}

impl Elaborator<'_> {
    /// The built-in that a path such as `accum::<min>` stands for.
    pub(super) fn accumulation(&mut self, path: &Path) -> Elaborated<Option<Callable>> {
        let ([operation], "accum", None) = (&path.arguments[..], &*path.name.text, &path.member) else {
            return Ok(None);
        };
        if self.own_generic("accum", Namespace::Terms).is_some() {
            return Ok(None);
        }
        let ty = self.ty(operation)?;
        accumulation(&ty.to_string()).map(Some).ok_or_else(|| {
            let error = Diagnostic::new(Code::TypeMatch, format!("`{ty}` is not an operation")).at(operation.span);
            error.advise("the operations are `add`, `min`, `max`, `and`, `or` and `xor`")
        })
    }
}

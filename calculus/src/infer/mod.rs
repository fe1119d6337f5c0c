//! Type inference: all that works types out is here. It never fails, so that an ill-typed program can still run, and
//! it proves nothing: the checker verifies what it writes.
//!
//! It has two stages.
//!
//! 1. [`literals`] decides what the text leaves open: the type of each number, and of each parameter of a closure. It
//!    works by unification, since what decides those may come later in the text. It runs as soon as a body is
//!    elaborated, because a constant may call that body.
//! 2. [`annotate`] writes the exact type of each term and variable, from the leaves up. By then nothing is open, so it
//!    needs only subtyping and its join. [`forms`] says what type each form has, for this stage and for the checker.
//!
//! # Adding a kind of type
//!
//! A *type parameter* is one more case of [`Type`](crate::Type), which passes only as itself. Both stages then treat
//! it as they treat a scalar, so a generic body is inferred once, where it is defined. A *nominal type with arguments*
//! is one more case too. It needs a `Node` in [`unify`] whose arguments unify pairwise, as a tuple's parts do.
//!
//! Type arguments are one more thing that the text leaves open. Where a term names a generic item or constructor, the
//! first stage imports its signature with a fresh unknown for each parameter, and leaves a `Hole` for each in the form.
//! [`forms`] then substitutes them into the signature, as it would into a field's type. A `match` binds patterns as
//! `let` does, and joins its arms as `if` does.

pub mod annotate;
pub mod forms;
pub mod literals;
mod unify;

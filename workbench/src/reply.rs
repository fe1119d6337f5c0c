//! How every request is answered: with what was found, and with why it failed if it did.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use heddle_interpreter::Printed;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::failure::{ErrorDetails, Failure, Status};

/// What a request found, as far as it got, and why it failed if it did.
///
/// It serialises as the command's `--json`: the fields of what was found, then `status`, then any `error`. It displays
/// as the command's standard output.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reply<T> {
    /// `None` if the request failed before it found anything.
    pub found: Option<T>,
    /// `None` if all went well.
    pub failure: Option<Failure>,
}

impl<T> Reply<T> {
    /// Does some work, which fills in what it finds as it goes, so that a failure keeps that.
    pub(crate) fn gather(work: impl FnOnce(&mut Option<T>) -> Result<(), Failure>) -> Self {
        let mut found = None;
        let failure = work(&mut found).err();
        Self { found, failure }
    }

    /// How it ended.
    pub fn status(&self) -> Status {
        self.failure.as_ref().map_or(Status::Ok, |failure| failure.status)
    }

    /// What was found, unless it failed.
    pub fn into_result(self) -> Result<T, Failure> {
        self.failure.map_or_else(|| Ok(self.found.expect("a request that ends well has found something")), Err)
    }
}

impl<T> From<Result<T, Failure>> for Reply<T> {
    fn from(result: Result<T, Failure>) -> Self {
        Self::gather(|found| result.map(|whole| *found = Some(whole)))
    }
}

impl<T: Serialize> Serialize for Reply<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a, T> {
            #[serde(flatten)]
            found: &'a Option<T>,
            status: Status,
            #[serde(skip_serializing_if = "Option::is_none")]
            error: Option<&'a ErrorDetails>,
        }
        let error = self.failure.as_ref().map(|failure| &*failure.details);
        Fields { found: &self.found, status: self.status(), error }.serialize(out)
    }
}

impl<T: Display> Display for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.found.as_ref().map_or(Ok(()), |found| found.fmt(f))
    }
}

/// For `serialize_with`: the text that a value displays as, or null.
pub fn as_text<S: Serializer>(value: &Option<impl Display>, out: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(ToString::to_string).serialize(out)
}

/// Likewise, of a path.
pub fn displayed<S: Serializer>(path: &Option<PathBuf>, out: S) -> Result<S::Ok, S::Error> {
    as_text(&path.as_deref().map(Path::display), out)
}

/// For `flatten` and `serialize_with`: the fields `printed` and `omitted_lines`, each unless it has nothing to say.
pub fn printed_fields<S: Serializer>(printed: &Printed, out: S) -> Result<S::Ok, S::Error> {
    let mut fields = out.serialize_map(None)?;
    if !printed.text.is_empty() {
        fields.serialize_entry("printed", &printed.text)?;
    }
    if printed.omitted > 0 {
        fields.serialize_entry("omitted_lines", &printed.omitted)?;
    }
    fields.end()
}

/// For `serialize_with`: with the keys of its objects in order of name. It builds a tree, so it is for small values.
pub fn sorted<S: Serializer>(value: &impl Serialize, out: S) -> Result<S::Ok, S::Error> {
    serde_json::to_value(value).map_err(serde::ser::Error::custom)?.serialize(out)
}

/// A list that is serialised as it is made, by a function that gives its elements.
pub struct Streamed<F>(pub F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Streamed<F> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0())
    }
}

//! Reads the JSON files that Heddle writes for itself: schedules, reports of campaigns and shards of sweeps.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::environment::Environment;
use crate::failure::Failure;

/// One kind of such a file.
pub struct Stored {
    /// The kind of its errors.
    pub kind: &'static str,
    pub plural: &'static str,
    /// The one that this release reads.
    pub version: u32,
    pub most_bytes: u64,
    /// What an error says was expected, if the file is JSON of another shape.
    pub expected: &'static str,
    /// What it says if the file is not JSON at all.
    pub format: &'static str,
}

/// A later version may have other fields, so its number is read first.
#[derive(Deserialize)]
#[serde(expecting = "EXPECTED")]
struct Header {
    version: u32,
}

impl Stored {
    pub fn read<T: DeserializeOwned>(&self, path: &Path, environment: &Environment) -> Result<T, Failure> {
        let text = environment.read_text(path, self.most_bytes).map_err(|error| Failure::of_data(self.kind, error))?;
        self.parse(path, &text)
    }

    pub fn parse<T: DeserializeOwned>(&self, path: &Path, text: &str) -> Result<T, Failure> {
        let Header { version } = serde_json::from_str(text).map_err(|error| self.malformed(path, &error))?;
        if version != self.version {
            let Self { plural, version: own, .. } = self;
            let cause = format!("this release reads {plural} of version {own}, and this one says {version}");
            return Err(self.failure(path, cause));
        }
        serde_json::from_str(text).map_err(|error| self.malformed(path, &error))
    }

    pub fn failure(&self, path: &Path, cause: impl ToString) -> Failure {
        Failure::in_file(self.kind, path, None, cause)
    }

    fn malformed(&self, path: &Path, error: &serde_json::Error) -> Failure {
        let whole = error.to_string().replace("expected EXPECTED", &format!("expected {}", self.expected));
        let cause = whole.rsplit_once(" at line ").map_or(&whole[..], |(cause, _)| cause);
        let message = if error.is_eof() {
            format!("it is empty or cut short, so whatever wrote it may not have finished; {}", self.format)
        } else if error.is_data() && !cause.starts_with("missing field") {
            cause.to_owned()
        } else {
            format!("{cause}; {}", self.format)
        };
        Failure::in_file(self.kind, path, Some(error.line()), message)
    }
}

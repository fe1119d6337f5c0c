//! Compiles a file of CUDA, and says a compiler's refusal as a [`Failure`].

use std::path::Path;

use heddle_cuda::compilers::{self, CompileError, Rejection, Source};

use crate::data::Temporary;
use crate::failure::{Failure, Place, Status};
use crate::source_files::{LONGEST_TEXT, read_bytes};

pub struct Compiled {
    pub ptx: String,
    /// For a kernel that was named as an instance of a template, its mangled name, or the error within that instance.
    pub instance: Option<Result<String, Failure>>,
}

pub fn compile(path: &Path, flags: &[String], kernel: Option<&str>) -> Result<Compiled, Failure> {
    let text = read_bytes(path, LONGEST_TEXT).map_err(|error| Failure::of_data("file", error))?;
    match compilers::compile(Source { path, text: &text, flags, kernel }, Temporary::folder) {
        Ok(compilers::Compiled { ptx, instance }) => {
            Ok(Compiled { ptx, instance: instance.map(|name| name.map_err(rejected)) })
        }
        Err(error) => Err(not_compiled(error, path)),
    }
}

pub fn not_compiled(error: CompileError, path: &Path) -> Failure {
    match error {
        CompileError::Rejected(rejection) => rejected(rejection),
        CompileError::NoCompiler(cause) => Failure::in_file("compiler", path, None, cause),
    }
}

fn rejected(Rejection { message, place }: Rejection) -> Failure {
    let mut failure = Failure::new(Status::Rejected, "cuda", message);
    let (file, line) = place.unzip();
    failure.set_place(Place { file, line, column: None });
    failure
}

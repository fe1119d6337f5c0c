//! Writing: chooses a format by extension, and checks that it can hold the type.

mod atomic;
mod csv;
mod grid;
mod json;
mod npy;
mod png;

use std::io::{self, Write};
use std::path::Path;

use heddle_calculus::{Type, Value};

pub use self::atomic::{destination, probe, write_atomically};
use self::grid::Grid;
pub use self::json::{Json, json_tree};
pub(super) use self::npy::header as npy_header;
use super::error::{DataError, Fault, Result, refuse};
use super::extension;
use super::layout::{GridType, RecordsType};

enum Format<'a> {
    Npy(GridType<'a>),
    Png(GridType<'a>),
    Csv,
    Json,
}

impl<'a> Format<'a> {
    fn choose(path: &Path, ty: &'a Type) -> Result<Self> {
        match (extension(path).as_str(), GridType::of(ty)) {
            ("json", _) => Ok(Self::Json),
            ("npy", Some(grid)) if grid.rank() <= npy::MOST_DIMENSIONS => Ok(Self::Npy(grid)),
            ("npy", _) => refuse!("`.npy` holds a scalar or arrays of scalars, not `{ty}`; write `.json` instead"),
            ("png", Some(grid)) if png::is_image(&grid) => Ok(Self::Png(grid)),
            ("png", _) => refuse!("`.png` holds `[T; height, width]` or `[T; height, width, 3 or 4]`, not `{ty}`"),
            ("csv", Some(grid)) if grid.rank() <= 2 => Ok(Self::Csv),
            ("csv", _) if RecordsType::of(ty).is_some() => Ok(Self::Csv),
            ("csv", _) => refuse!(
                "`.csv` holds a scalar, `[T]`, `[T; _, _]`, `[[T]]`, or an array of tuples or structs of scalars, \
                 not `{ty}`; write `.json` instead"
            ),
            ("", _) => refuse!("found no extension, expected `.npy`, `.csv`, `.json` or `.png`"),
            (other, _) => refuse!("found the extension `.{other}`, expected `.npy`, `.csv`, `.json` or `.png`"),
        }
    }
}

/// Checks, before there is a value, that [`write()`] knows the extension, that the format holds `ty`,
/// and that the file can be made. It changes no file.
pub fn check_writable(path: &Path, ty: &Type) -> Result<(), DataError> {
    Format::choose(path, ty).and_then(|_| probe(path).map_err(cannot_write)).map_err(|fault| fault.in_file(path))
}

/// Writes a value of type `ty` as `.npy`, `.csv`, `.json` or `.png`, whole or not at all.
pub fn write(path: &Path, value: &Value, ty: &Type) -> Result<(), DataError> {
    write_file(path, value, ty).map_err(|fault| fault.in_file(path))
}

fn write_file(path: &Path, value: &Value, ty: &Type) -> Result<()> {
    let save = |fill: &dyn Fn(&mut dyn Write) -> io::Result<()>| write_atomically(path, fill).map_err(cannot_write);
    match Format::choose(path, ty)? {
        Format::Npy(ty) => {
            let grid = Grid::of(value, &ty)?;
            save(&|out| npy::write(out, &grid))
        }
        Format::Png(ty) => {
            let image = png::Image::of(&Grid::of(value, &ty)?)?;
            save(&|out| image.write(out))
        }
        Format::Csv => save(&|out| csv::write(out, value, ty)),
        Format::Json => save(&|out| {
            serde_json::to_writer(&mut *out, &Json(value))?;
            writeln!(out)
        }),
    }
}

fn cannot_write(error: io::Error) -> Fault {
    Fault::from(error).within("cannot write the file")
}

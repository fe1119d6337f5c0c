//! The readers of data files, of literals and of machine files. The first byte picks a name and the second a type.
#![no_main]

use std::sync::LazyLock;

use heddle::calculus::{Program, Settings, Sources, Value};
use heddle::data;
use heddle::simulator::Machine;

/// The words before the path, and its extension.
const NAMES: [(&str, &str); 12] = [
    ("", "mtx"),
    ("", "npy"),
    ("", "json"),
    ("", "csv"),
    ("", "edges"),
    ("", "txt"),
    ("", "graph"),
    ("dimacs:", "txt"),
    ("octave:", "txt"),
    ("table:labels:header:", "txt"),
    ("edges:header:", "txt"),
    ("no-header:decimal-comma:", "csv"),
];
const TYPES: &str = "
    struct Csr { rows: i32, cols: i32, ptr: [i32], idx: [i32], val: [f64] }
    struct Point { x: f32, y: i64 }
    fn main(a: Csr, b: [[(i32, i32)]], c: [[i32]], d: [f32; _, _], e: [f64], f: [Point], g: [(bool, u32)],
            h: [u64; _, _, _], i: i64, j: [[f32]], k: [i32; 2, 2], l: (Point, [bool])) {}";

static PROGRAM: LazyLock<Program> =
    LazyLock::new(|| Program::from_text(&mut Sources::default(), TYPES, &Settings::default()).unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [name, ty, content @ ..] = bytes else { return };
    let (_, ty) = PROGRAM.parameters().nth(usize::from(*ty) % PROGRAM.parameters().count()).unwrap();
    let (words, extension) = NAMES[usize::from(*name) % NAMES.len()];
    let file = tempfile::NamedTempFile::with_suffix(format!(".{extension}")).unwrap();
    std::fs::write(&file, content).unwrap();
    _ = data::read_within(format!("{words}{}", file.path().display()).as_ref(), ty, 1 << 30);
    _ = data::read_raw(file.path(), 1 << 30);
    if let Ok(text) = str::from_utf8(content) {
        _ = Value::parse(text, ty);
        if let Ok(machine) = Machine::from_toml(text) {
            assert_eq!(Machine::from_toml(&machine.to_toml()).as_ref(), Ok(&machine));
        }
    }
});

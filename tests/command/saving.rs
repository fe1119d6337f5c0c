//! `--out`: a file is written whole or not at all.

use serde_json::{Value, json};

use crate::support::Folder;

/// `[[0, 1, 2], [10, 11, 12]]`, or a trap if `by` is 0.
const GRID: &str = "fn main(by: i32) -> [i32; _, _] { tabulate2(2, 3, |r, c| (10 * r + c) / by) }";

fn saved(name: &str) -> Vec<u8> {
    let folder = Folder::with(GRID);
    let reply = folder.json(&format!("run main.hed --arg by=1 --out {name}"), 0);
    assert_eq!(reply.get("result"), None);
    assert_eq!(folder.names(), ["main.hed", name]);
    folder.read(name)
}

#[test]
fn as_json() {
    assert_eq!(serde_json::from_slice::<Value>(&saved("out.json")).unwrap(), json!([[0, 1, 2], [10, 11, 12]]));
}

#[test]
fn as_csv() {
    assert_eq!(saved("out.csv"), b"+0,1,2\n10,11,12\n");
}

#[test]
fn as_npy() {
    let bytes = saved("out.npy");
    assert!(bytes.starts_with(b"\x93NUMPY\x01\x00"));
    let (header, cells) = bytes[10..].split_at(u16::from_le_bytes([bytes[8], bytes[9]]).into());
    let header = str::from_utf8(header).unwrap();
    assert!(["'<i4'", "'fortran_order': False", "(2, 3)"].iter().all(|part| header.contains(part)), "{header}");
    assert_eq!(cells, [0, 1, 2, 10, 11, 12].map(i32::to_le_bytes).as_flattened());
}

#[test]
fn as_png() {
    let mut reader = png::Decoder::new(std::io::Cursor::new(saved("out.png"))).read_info().unwrap();
    let mut pixels = [0; 6];
    let frame = reader.next_frame(&mut pixels).unwrap();
    assert_eq!((frame.width, frame.height, pixels), (3, 2, [0, 1, 2, 10, 11, 12]));
}

#[test]
fn a_failed_run_makes_no_file_and_keeps_an_old_one() {
    let folder = Folder::with(GRID);
    folder.write("old.csv", "old");
    for name in ["new.csv", "old.csv"] {
        for (options, exit_code) in [("--arg by=0", 3), ("--arg by=1 --max-steps 3", 5), ("--arg by=x", 2)] {
            folder.json(&format!("run main.hed {options} --out {name}"), exit_code);
        }
    }
    assert_eq!(folder.names(), ["main.hed", "old.csv"]);
    assert_eq!(folder.read("old.csv"), b"old");
    folder.json("run main.hed --arg by=1 --out old.csv", 0);
    assert_eq!(folder.read("old.csv"), b"+0,1,2\n10,11,12\n");
}

#[test]
fn a_result_that_the_format_cannot_hold_keeps_an_old_file() {
    let folder = Folder::with("fn main() -> [[i32]] { [[1], [2, 3]] }");
    folder.write("old.npy", "old");
    folder.refuses("run main.hed --out old.npy", "output", "old.npy");
    assert_eq!(folder.names(), ["main.hed", "old.npy"]);
    assert_eq!(folder.read("old.npy"), b"old");
}

/// The run would trap, so the refusal shows that it never started.
#[test]
fn an_unwritable_path_is_refused_before_the_run() {
    let folder = Folder::with(GRID);
    std::fs::create_dir(folder.path("folder.csv")).unwrap();
    for path in ["absent/out.csv", "main.hed/out.csv", "folder.csv"] {
        folder.refuses(&format!("run main.hed --arg by=0 --out {path}"), "output", path);
        folder.refuses(&format!("run main.hed --arg by=0 --record {path}"), "output", path);
    }
    folder.refuses("run main.hed --arg by=0 --out out.xlsx", "output", ".npy");
    assert_eq!(folder.names(), ["folder.csv", "main.hed"]);
}

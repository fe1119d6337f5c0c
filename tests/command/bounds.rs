//! `heddle cost` on whole programs. The corpus has its cases, and the property `bounds` holds it to runs.

use std::path::Path;

use crate::support::Folder;

#[test]
fn nine_in_ten_bounds_of_the_textbook_kernels_have_a_witness() {
    let folder = Folder::with("");
    let textbook = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/corpus/textbook");
    let mut accesses = Vec::new();
    // The checker refuses that one.
    for file in
        std::fs::read_dir(textbook).unwrap().map(|it| it.unwrap().path()).filter(|it| !it.ends_with("sort_rank.hed"))
    {
        folder.write("main.hed", std::fs::read(file).unwrap());
        accesses.extend(folder.json("cost main.hed", 0)["accesses"].as_array().unwrap().clone());
    }
    let witnesses = Vec::from_iter(accesses.iter().filter(|access| !access["witness"].is_null()));
    assert!(
        accesses.len() > 400 && 10 * witnesses.len() >= 9 * accesses.len(),
        "{} of {}",
        witnesses.len(),
        accesses.len()
    );
}

#[test]
fn the_kernels_of_a_block_and_of_the_library_are_listed() {
    let folder =
        Folder::with("use \"std/buffer\";\nfn main(n: i32) -> i32 { len(filled(n, 1)) + on device { sum(0..n) } }");
    let reply = folder.json("cost main.hed", 0);
    let names = Vec::from_iter(reply["kernels"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()));
    assert!(names.contains(&"buffer_fill_i32") && names.iter().any(|name| name.starts_with("sum")), "{names:?}");
    assert!(!names.iter().any(|name| name.starts_with("buffer_slice")), "{names:?}");
    assert_eq!(folder.json("cost main.hed --without race-free", 2)["error"]["kind"], "usage");
}

//! A rule has one name: in derivations, in errors, in traces and in `heddle rules`.

use std::collections::BTreeSet;

use heddle_calculus::{CheckOptions, typing_rules};
use heddle_interpreter::{Rule, reduction_rules};

use crate::support::{Folder, corpus};

#[test]
fn every_typing_rule_that_the_corpus_names_has_one_text() {
    let (options, mut named) = (CheckOptions::default().deriving(true), BTreeSet::new());
    for (_, program) in corpus() {
        match program.and_then(|program| program.check(&options)) {
            Ok(checked) => named.extend(checked.derivations.iter().flat_map(|it| it.walk()).map(|(_, it)| it.rule)),
            Err(failure) => named.extend(failure.rule),
        }
    }
    assert!(named.contains("T-Launch") && named.contains("U-Sync"));
    let texts = typing_rules();
    for name in named {
        assert_eq!(texts.iter().filter(|text| text.name == name).count(), 1, "{name}");
    }
}

#[test]
fn the_reduction_rules_and_their_texts_match() {
    let texts: Vec<_> = reduction_rules().iter().map(|text| text.name).collect();
    assert_eq!(Rule::ALL.iter().map(|rule| rule.name()).collect::<Vec<_>>(), texts);
}

const PROGRAMS: [&str; 5] = [
    "fn main() {
       let (staged, x) = (alloc host [i32; 2], alloc global [i32; 1]);
       let copied = on stream(devices() - 1) { copy_async(x, staged[0..1]); record() };
       after(copied);
       wait(record());
     }",
    "struct S { x: i32 } fn main() { let f = |x| (S { x }, 1); assert(f(1).0.x == 1 && true); print(\"\"); }",
    "fn main() { var n = 0; while true { break; } for i in 0..2 { n = i; if i == 0 { continue; } return; } }",
    "fn main() -> i32 { on device { let a = [1, 2]; reduce(max, a[0], [i for i in 0..len(a)]) } }",
    "kernel k(out: mut global [i32]) threads(2) {
       let own = alloc local [i32; 1];
       own[0] = lane; sync; sync warp;
       accum_add(out[0], shuffle(own[0], 0) + shuffle_sync(3, 0, 0));
     }
     fn main() -> [i32] {
       let out = alloc global [i32; 1];
       copy(out, upload([1]));
       launch k(out) blocks(1);
       download(out)
     }",
];

#[test]
fn every_reduction_rule_fires() {
    let mut unfired: BTreeSet<_> = Rule::ALL.iter().map(|rule| rule.name()).collect();
    for program in PROGRAMS {
        for step in Folder::with(program).json("trace main.hed --set WARP=2", 0)["trace"].as_array().unwrap() {
            unfired.remove(step["rule"].as_str().unwrap());
        }
    }
    // Only a schedule makes a promise.
    let folder = Folder::with(
        "kernel k(m: mut global [i32]) threads(1) { fence; atomic_store(m[0], atomic_load(m[1])); }
         fn main() { launch k(alloc global [i32; 2]) blocks(1); }",
    );
    folder.write("s.json", r#"{"version": 1, "steps": ["host*2", "queue*2", "b0.t0^0", "b0.t0*2", "b0.t0@1"]}"#);
    for step in folder.json("trace main.hed --schedule @s.json", 0)["trace"].as_array().unwrap() {
        unfired.remove(step["rule"].as_str().unwrap());
    }
    assert_eq!(unfired, BTreeSet::new());
}

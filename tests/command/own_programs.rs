//! `heddle falsify FILE`: its replays, `--against`, and its refusals. The corpus has what it draws and how that shrinks.

use serde_json::{Value, json};

use crate::support::Folder;

const PLAIN: &str = "fn main(xs: [f32]) -> f32 { var total = 0.0; for x in xs { total += x; } total }";
const BACKWARDS: &str = "const FIRST = 0;
fn main(xs: [f32]) -> f32 { var total = 0.0; for k in FIRST..len(xs) { total += xs[len(xs) - 1 - k]; } total }";

fn replay(folder: &Folder, command: &Value, code: i32) -> Value {
    folder.json(command.as_str().unwrap().strip_prefix("heddle ").unwrap(), code)
}

#[test]
fn the_command_replays_the_trap_whatever_the_arguments_are() {
    let folder = Folder::with(
        "enum Tree { Leaf(u8), Node { kids: [Tree] } }
        fn depth(tree: Tree) -> i32 {
          match tree { Tree::Leaf(_) => 0, Tree::Node { kids } => 1 + reduce(max, 0, [depth(kid) for kid in kids]) }
        }
        fn main(tree: Tree, grid: [i64; _, _], x: f32, none: [bool; _, _]) {
          assert(depth(tree) < 2 || dim(grid, 0) * dim(grid, 1) < 2 || x == x);
        }",
    );
    let reply = folder.json("falsify main.hed --tests 1e5", 4);
    let found = &reply["counterexample"];
    assert_eq!(found["arguments"]["tree"], json!({"Node": {"kids": [{"Node": {"kids": []}}]}}));
    assert_eq!(found["arguments"]["x"], "NaN");
    assert_eq!(replay(&folder, &found["command"], 3)["error"], reply["error"]);
}

#[test]
fn an_empty_grid_replays_too() {
    for (ty, condition) in [("[i32; _, 3]", "len(grid) > 0"), ("[i32; _, _]", "dim(grid, 0) == dim(grid, 1)")] {
        let folder = Folder::with(&format!("fn main(grid: {ty}) {{ assert({condition}); }}"));
        let reply = folder.json("falsify main.hed", 4);
        assert_eq!(replay(&folder, &reply["counterexample"]["command"], 3)["error"], reply["error"]);
    }
}

#[test]
fn workers_do_not_change_the_answer_and_a_seed_does() {
    let folder = Folder::with("fn main(xs: [u8]) { assert(len(xs) != 33); }");
    let [one, four, other] =
        ["--jobs 1", "--jobs 4", "--seed 1"].map(|it| folder.json(&format!("falsify main.hed {it}"), 4));
    assert_eq!(one, four);
    assert_ne!(one["tests"], other["tests"]);
    assert_eq!(one["counterexample"]["arguments"]["xs"], json!(vec![0; 33]));
}

#[test]
fn one_program_is_held_to_another() {
    let folder = Folder::with(BACKWARDS);
    folder.write("plain.hed", PLAIN);
    assert_eq!(folder.json("falsify main.hed --against plain.hed --tests 300", 0)["tests"], 300);
    let reply = folder.json("falsify main.hed --against plain.hed --set FIRST=1", 4);
    let found = &reply["counterexample"];
    assert_eq!(found["arguments"], json!({"xs": [1.0]}));
    assert_eq!(replay(&folder, &found["command"], 0)["result"], 0.0);
    assert_eq!(replay(&folder, &found["other_command"], 0)["result"], 1.0);
    // Any floats are drawn now, and their order shows.
    assert_eq!(folder.json("falsify main.hed --against plain.hed --tolerance 0", 4)["error"]["kind"], "disagree");
}

#[test]
fn what_cannot_be_tested_is_refused() {
    let folder = Folder::with(PLAIN);
    folder.write("other.hed", "fn main(xs: [f64]) -> f64 { 0.0 }");
    folder.write("huge.hed", "fn main(xs: [f32; 1000, 1000]) {}");
    folder.write("endless.hed", "fn main(n: u32) { var k = n; while true { k += 1; } }");
    folder.write("ab.hed", "enum E { A, B } fn main() -> E { E::A }");
    folder.write("ba.hed", "enum E { B, A } fn main() -> E { E::B }");
    let refusals = [
        ("ab.hed --against ba.hed", 2, "define the types of `main` differently"),
        ("main.hed --against other.hed", 2, "but other.hed has `fn main(xs: [f64]) -> f64`"),
        ("main.hed --arg ys=[]", 2, "there is no parameter `ys`"),
        ("huge.hed", 2, "too large to draw"),
        ("endless.hed --tests 20 --max-steps 1000", 5, "20 reached a limit"),
        ("--set N=1", 2, "expected WARP=N"),
    ];
    for (words, code, cause) in refusals {
        let reply = folder.json(&format!("falsify {words}"), code);
        assert!(reply["error"]["message"].as_str().unwrap().contains(cause), "{reply}");
    }
}

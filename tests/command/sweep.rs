//! `heddle sweep`.

use serde_json::{Value, json};

use crate::report::{HOSTILE, TRANSPOSE, between};
use crate::support::{Folder, snapshots};

const DIVIDE: &str = "fn main(a: i32, b: i32) -> i32 { a / b }";
const PADS: &str = "sweep main.hed --arg h=32 --arg w=32 --on sim --set PAD=0..3";

fn column(reply: &Value, pointer: &str) -> Value {
    reply["rows"].as_array().unwrap().iter().map(|row| row.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[track_caller]
fn saved(folder: &Folder, line: &str, name: &str) -> String {
    folder.json(&format!("{line} --out {name}"), 0);
    String::from_utf8(folder.read(name)).unwrap()
}

fn records(text: &str) -> Vec<Vec<String>> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(text.as_bytes())
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

snapshots! {
    table: "sweep main.hed --arg a=6,12 --arg b=0..3 --best max:result --per a", DIVIDE;
}

#[test]
fn each_row_is_what_run_gives_whatever_the_workers() {
    let (folder, line) =
        (Folder::with(TRANSPOSE), "sweep main.hed --arg h=8,33 --arg w=32 --set PAD=0,1 --machine g80,h100,banks=16");
    let reply = folder.json(&format!("{line} --jobs 3"), 0);
    assert_eq!(reply, folder.json(&format!("{line} --jobs 1"), 0));
    let mut rows = reply["rows"].as_array().unwrap().iter();
    for machine in ["g80", "h100,banks=16"] {
        for (pad, h) in [(0, 8), (0, 33), (1, 8), (1, 33)] {
            let run =
                folder.json(&format!("run main.hed --arg h={h} --arg w=32 --set PAD={pad} --machine {machine}"), 0);
            let row = rows.next().unwrap();
            ["status", "result", "agree", "steps", "totals"]
                .iter()
                .for_each(|&it| assert_eq!(row[it], run[it], "{row}"));
        }
    }
    assert!(rows.next().is_none());
}

#[test]
fn measures_follow_from_the_counters() {
    // Eight lanes, a sector apart, each store four bytes.
    let folder = Folder::with(
        "kernel k(out: mut global [i32]) threads(8) { out[64 * block.x + 8 * thread.x] = 1; }
         fn main() { for _ in 0..3 { launch k(alloc global [i32; 64]) blocks(1); } }",
    );
    let measures = json!({ "launches": 3, "active_lanes": 0.25, "global_transactions": 24, "global_bytes": 768,
                           "global_efficiency": 0.125, "shared_wavefronts": 0, "occupancy": 0.5 });
    let row = &folder.json("sweep main.hed", 0)["rows"][0];
    measures.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(&row["measures"][name], value, "{name}"));
}

#[test]
fn a_list_has_literals_ranges_and_repeats() {
    let folder = Folder::with("fn main(n: i32, p: ([i32], i32)) -> i32 { n + sum(p.0) + p.1 }");
    let reply =
        folder.json("sweep main.hed --arg 'n=-1, 0..2' --arg 'p=([10, 20], 0),([], 100)' --arg 'n=1..8 step 3'", 0);
    assert_eq!(column(&reply, "/result"), json!([29, 99, 30, 100, 31, 101, 34, 104, 37, 107]));
    for (list, words) in [
        ("1,,2", "--arg n: value 2 of the list is empty"),
        ("3..3", "has no values"),
        ("'0..9 step 0'", "is not a range"),
        ("0..9223372036854775807", "over 100000 values"),
        ("0..1000 --arg p=0..1000", "1000 of `n` by 1000 of `p`"),
        ("@*.npy", "no file matches `*.npy`"),
        ("1 --machine sms=8", "needs a machine before it"),
    ] {
        folder.refuses(&format!("sweep main.hed --arg n={list}"), "usage", words);
    }
}

#[test]
fn a_glob_gives_its_files_in_order_and_a_bad_one_fails_only_its_row() {
    let folder = Folder::with("fn main(xs: [i32]) -> i32 { sum(xs) }");
    for (name, text) in [("c.csv", "5\n6"), ("a,[1].csv", "1\n2"), ("b.csv", "1\nten\n"), (".hidden.csv", "0")] {
        folder.write(name, text);
    }
    let reply = folder.json("sweep main.hed --arg xs=@*.csv", 0);
    assert_eq!(column(&reply, "/arg/xs"), json!(["@a,[1].csv", "@b.csv", "@c.csv"]));
    assert_eq!(
        (column(&reply, "/result"), column(&reply, "/error/line")),
        (json!([3, null, 11]), json!([null, 2, null]))
    );
    assert_eq!(column(&folder.json("sweep main.hed --arg xs=@a,[1].csv", 0), "/result"), json!([3]));
    let printed = folder.run("sweep main.hed --arg xs=@*.csv --out rows.csv").stdout;
    assert!(printed.starts_with("row 2 (xs=b.csv): bad-input: b.csv:2: "), "{printed}");
    folder.refuses("sweep main.hed --arg xs=@*.csv --out ./c.csv", "output", "the sweep reads this file");
    assert_eq!(folder.read("c.csv"), b"5\n6");
}

#[test]
fn it_goes_on_after_every_kind_of_failure() {
    let folder = Folder::with("type T = i32; fn main(n: i32) -> T { while n == 2 {} 6 / n }");
    let line = "sweep main.hed --set T=bool,i32 --arg n=0,x,2,3 --max-steps 1000";
    let reply = folder.json(line, 0);
    let statuses = ["rejected", "rejected", "rejected", "rejected", "trap", "bad-input", "limit", "ok"];
    assert_eq!((column(&reply, "/status"), &reply["failed"]), (json!(statuses), &json!(7)));
    assert_eq!(folder.json(&format!("{line} --strict"), 1)["rows"], reply["rows"]);
    let message = &folder.json("sweep main.hed --arg n=0,x", 3)["error"]["message"];
    assert!(message.as_str().unwrap().starts_with("every row failed; row 1: main.hed:1: "), "{message}");
}

#[test]
fn the_best_row_is_the_first_with_the_lowest_or_the_highest_value() {
    let folder = Folder::with(TRANSPOSE);
    let reply = folder.json(&format!("{PADS} --best bank_conflicts"), 0);
    // A column of a tile with rows of 32 + p cells takes gcd(32, 32 + p) passes, in each of 32 requests.
    assert_eq!(column(&reply, "/totals/bank_conflicts"), json!([31 * 32, 0, 32]));
    assert_eq!(reply["best"]["set"], json!({ "PAD": "1" }));
    let winners = |options: &str| folder.json(&format!("{PADS} --machine g80,h100 {options}"), 0)["winners"].clone();
    assert_eq!(winners("--best bank_conflicts"), json!([2]));
    assert_eq!(winners("--best max:bank_conflicts"), json!([4]));
    assert_eq!(winners("--best bank_conflicts --per machine"), json!([2, 5]));
    folder.refuses(&format!("{PADS} --best steps"), "usage", "needs the interpreter");
    folder.refuses(&format!("{PADS} --best speed"), "usage", "the fields are");
    folder.refuses(&format!("{PADS} --best flops --per size"), "usage", "it has machine, PAD, h, w");

    let folder = Folder::with("fn main(n: u64) -> u64 { n }");
    assert_eq!(
        folder.json("sweep main.hed --arg n=9007199254740993,9007199254740992 --best result", 0)["best"]["row"],
        2
    );
}

#[test]
fn shards_merge_into_the_whole_and_strangers_are_refused() {
    let (folder, line) = (Folder::with(DIVIDE), "sweep main.hed --arg a=6,12 --arg b=0..4");
    for (shard, rows) in [(1, json!([1, 4, 7])), (2, json!([2, 5, 8])), (3, json!([3, 6]))] {
        assert_eq!(column(&folder.json(&format!("{line} --shard {shard}/3 --out {shard}.json"), 0), "/row"), rows);
    }
    folder.write("0.json", folder.run(&format!("{line} --shard 0/3 --json")).stdout);
    let whole = folder.json(&format!("{line} --best max:result"), 0);
    assert_eq!(folder.json("sweep --merge 0.json 2.json 1.json 3.json --best max:result", 0), whole);
    folder.refuses("sweep --merge 1.json 2.json", "shard", "a shard is missing: 2 of the 8 rows, such as row 3");

    folder.json(&format!("{line},9 --out longer.json"), 0);
    folder.refuses("sweep --merge 1.json longer.json", "shard", "the lists differ");
    folder.write("main.hed", DIVIDE.replace('/', "%"));
    folder.json(&format!("{line} --shard 2/3 --out edited.json"), 0);
    folder.refuses("sweep --merge 1.json edited.json", "shard", "the program or its options differ");
    folder.write("cut.json", &folder.read("1.json")[..300]);
    folder.refuses("sweep --merge cut.json", "shard", "cut.json:");
    folder.write("stray.json", String::from_utf8(folder.read("1.json")).unwrap().replace("\"row\":7", "\"row\":9"));
    folder.refuses("sweep --merge stray.json", "shard", "it has a row 9");
}

#[test]
fn a_saved_fingerprint_does_not_depend_on_the_build() {
    let line = "sweep main.hed --arg a=6 --arg b=2 --on sim --seed 7 --max-steps 1000";
    // Python's `xxhash.xxh3_64` of [["fn main…"],"sim","timing",false,[],"standard","lockstep",7,1000,null,null].
    assert_eq!(Folder::with(DIVIDE).json(line, 0)["plan"]["fingerprint"], "9c1daf06f7a7da67");
}

#[test]
fn csv_has_a_record_for_each_row_and_no_cell_is_a_formula() {
    let folder = Folder::with("fn main(xs: [i32]) -> i32 { -xs[0] }");
    ["=1+1.csv", "a\",\nb.csv"].iter().for_each(|name| folder.write(name, "7"));
    folder.write("@bad.csv", "[");
    let table = records(&saved(&folder, "sweep main.hed --arg xs=@*.csv --fields launches", "out.CSV"));
    assert_eq!(table[0], ["row", "machine", "arg.xs", "status", "launches", "result", "error"]);
    assert_eq!(table[1], ["1", "h100", "'=1+1.csv", "ok", "0", "-7", ""]);
    assert!(
        table[2][2..6] == ["'@bad.csv", "bad-input", "", ""] && table[2][6].starts_with("'@bad.csv:1"),
        "{table:?}"
    );
    assert_eq!((table.len(), &*table[3][2]), (4, "a\", b.csv"));
}

#[test]
fn a_plot_has_points_along_numbers_and_bars_along_names_in_proportion() {
    let (folder, number) = (Folder::with(DIVIDE), |text: &str| text.parse::<f64>().unwrap());
    let plot = saved(&folder, "sweep main.hed --arg a=12 --arg b=3,1,0,2 --fields result", "lines.svg");
    let heights: Vec<_> = between(&plot, " cy=\"", "\"").into_iter().map(number).collect();
    // The results are 12, 6 and 4.
    assert!(heights.len() == 3 && ((heights[1] - heights[0]) / (heights[2] - heights[1]) - 3.0).abs() < 0.1, "{plot}");
    assert_eq!(plot.matches("<path class=\"failed ").count(), 1);

    let plot = saved(&folder, "sweep main.hed --arg a=12 --arg b=1,4 --best result", "bars.svg");
    let bars = between(&plot, "<rect class=\"fill c0\"", ">");
    let lengths: Vec<_> = bars.iter().map(|it| number(between(it, "width=\"", "\"")[0])).collect();
    assert!(
        lengths.len() == 2 && (lengths[0] / lengths[1] - 4.0).abs() < 0.1 && plot.contains("class=\"best\""),
        "{plot}"
    );
}

#[test]
fn a_plot_has_a_panel_only_for_what_varies_unless_it_is_told() {
    let folder = Folder::with(TRANSPOSE);
    let plot = saved(&folder, PADS, "plot.svg");
    let panels = |plot: &str| plot.matches("<text class=\"strong\"").count();
    assert!(
        panels(&plot) == 1 && plot.contains(">bank_conflicts<") && plot.contains("active_lanes is 1.000"),
        "{plot}"
    );
    assert_eq!(panels(&saved(&folder, &format!("{PADS} --fields flops,bank_conflicts"), "plot.svg")), 2);
}

#[test]
fn names_stay_text_in_a_plot() {
    let folder = Folder::with("fn main(xs: [i32]) -> i32 { xs[0] }");
    folder.write(&format!("{HOSTILE}\u{1b}.csv"), "7");
    folder.write("<img>.csv", "<img>\n<img>");
    let plot = saved(&folder, "sweep main.hed --arg xs=@*.csv --fields result", "plot.svg");
    assert!(plot.contains("&lt;img src=x") && !plot.contains("<img") && !plot.contains('\u{1b}'), "{plot}");
}

#[test]
fn what_cannot_be_saved_is_refused_before_any_row_runs() {
    let folder = Folder::with("fn main(a: i32, b: i32) { while true {} }");
    for (options, kind, words) in [
        ("--out rows.xlsx", "output", "saved as .csv, .json, .svg or .txt"),
        ("--out absent/rows.csv", "output", "absent/rows.csv"),
        ("--out plot.svg", "usage", "at most 16 series"),
        ("--out plot.svg --along c", "usage", "no such list"),
    ] {
        let line = format!("sweep main.hed --arg a=0..20 --arg b=0..20 --max-steps 10 {options}");
        folder.refuses(&line, kind, words);
        assert!(folder.json(&line, 2).get("rows").is_none());
    }
    assert_eq!(folder.names(), ["main.hed"]);
}

#[test]
fn words_before_a_glob_hold_for_each_file() {
    let folder = Folder::with("fn main(xs: [i32]) -> i32 { len(xs) }");
    folder.write("a,1.csv", "0\n5\n");
    folder.write("b.csv", "0\n5\n6\n");
    let reply = folder.json("sweep main.hed --arg xs=@header:*.csv,@no-header:b.csv", 0);
    assert_eq!(column(&reply, "/arg/xs"), json!(["@header:a,1.csv", "@header:b.csv", "@no-header:b.csv"]));
    assert_eq!(column(&reply, "/result"), json!([1, 2, 3]));
    assert_eq!(column(&folder.json("sweep main.hed --arg xs=@header:a,1.csv", 0), "/result"), json!([1]));
    folder.refuses("sweep main.hed --arg xs=@header:*.csv --out b.csv", "output", "reads");
    folder.refuses("run main.hed --arg xs=@header:b.csv --out b.csv", "output", "reads");
    assert_eq!(folder.read("b.csv"), b"0\n5\n6\n");
}

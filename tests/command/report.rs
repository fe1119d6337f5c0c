//! `heddle report`: its advice, and what its page holds. `browser.rs` tests how the page behaves.

use serde_json::{Value, json};

use crate::support::Folder;

pub const TRANSPOSE: &str = include_str!("../../examples/transpose.hed");
pub const UNPADDED: &str = "main.hed --arg h=64 --arg w=64 --set PAD=0";
/// Markup of every kind, as a file's name or a comment may hold it.
pub const HOSTILE: &str = "<img src=x onerror=alert(1)>&amp;\"'{{ 7 * 7 }}]]>";

/// A program that launches one kernel on buffers `a` and `out` of 4,096 cells. The kernel's body starts at line 3.
fn kernel(threads: u32, blocks: u32, body: &str) -> Folder {
    Folder::with(&format!(
        "kernel k(a: global [i32], out: mut global [i32]) threads({threads}) {{
           let i = block.x * threads.x + thread.x;
           {body}
         }}
         fn main() {{ launch k(upload([j for j in 0..4096]), alloc global [i32; 4096]) blocks({blocks}); }}"
    ))
}

#[track_caller]
fn report(folder: &Folder, line: &str, exit_code: i32) -> (Value, String) {
    let reply = folder.json(&format!("report {line} --out page.html"), exit_code);
    (reply, String::from_utf8(folder.read("page.html")).unwrap())
}

/// Each piece as `KIND LINE: FINDING; REMEDY`.
#[track_caller]
fn advice(folder: &Folder, line: &str) -> Vec<String> {
    let said = |it: &Value| {
        let [kind, finding, remedy] = ["kind", "finding", "remedy"].map(|field| it[field].as_str().unwrap());
        format!("{kind} {}: {finding}; {remedy}", it["line"])
    };
    report(folder, line, 0).0["advice"].as_array().unwrap().iter().map(said).collect()
}

/// Each stretch of text between these two marks.
pub fn between<'t>(text: &'t str, start: &str, end: &str) -> Vec<&'t str> {
    text.split(start).skip(1).map(|rest| rest.split(end).next().unwrap()).collect()
}

#[track_caller]
fn section<'p>(page: &'p str, id: &str) -> &'p str {
    between(page, &format!("<section id=\"{id}\">"), "</section>").first().unwrap_or_else(|| panic!("no section {id}"))
}

fn attribute(element: &str, name: &str) -> i32 {
    between(element, &format!(" {name}=\""), "\"")[0].parse().unwrap()
}

/// The corners of the rectangles of a class.
fn corners(picture: &str, class: &str) -> Vec<(i32, i32)> {
    let each = between(picture, &format!("<rect class=\"{class}\""), ">").into_iter();
    each.map(|it| (attribute(it, "x"), attribute(it, "y"))).collect()
}

#[test]
fn the_heat_map_has_the_counters_of_run_beside_the_code_of_compile() {
    let folder = Folder::with(TRANSPOSE);
    let ((reply, page), run) = (report(&folder, UNPADDED, 0), folder.json(&format!("run {UNPADDED}"), 0));
    ["totals", "lines", "agree", "steps"].iter().for_each(|&field| assert_eq!(reply[field], run[field]));
    let (source, ir) = section(&page, "code").split_once("id=\"ir\"").unwrap();
    assert_eq!(source.matches("<tr data-line").count(), TRANSPOSE.lines().count());
    for line in run["lines"].as_array().unwrap() {
        let row = between(source, &format!("<tr data-line=\"0-{}\"", line["line"]), "class=\"text\"")[0];
        let cells = between(row, "<td class=\"cost\"", "<").into_iter().map(|it| it.split_once('>').unwrap().1);
        let shown: Vec<u64> = cells.map(|it| it.replace(',', "").parse().unwrap_or(0)).collect();
        let count = |name: &str| line["counters"][name].as_u64().unwrap();
        let transactions = count("global_load_transactions") + count("global_store_transactions");
        assert_eq!(shown, [count("warp_instructions"), transactions, count("bank_conflicts")], "{line}");
    }
    let listing = folder.run("compile main.hed --emit ir --set PAD=0").stdout;
    for opcode in ["ld.shared", "st.global", "bar.sync", "setp.", "bra "] {
        assert!(listing.contains(opcode) && ir.matches(opcode).count() == listing.matches(opcode).count(), "{opcode}");
    }
}

#[test]
fn a_column_of_a_tile_is_drawn_as_one_stack_and_padding_spreads_it() {
    let folder = Folder::with(TRANSPOSE);
    let figure = |line: &str| {
        let page = report(&folder, line, 0).1;
        between(&page, "<figure", "</figure>").into_iter().find(|it| it.contains("A shared load")).unwrap().to_owned()
    };
    let stacked = corners(&figure(UNPADDED), "used bad");
    assert!(stacked.len() == 32 && stacked.windows(2).all(|it| it[0].0 == it[1].0 && it[0].1 < it[1].1));
    let spread = corners(&figure("main.hed --arg h=64 --arg w=64"), "used good");
    assert!(spread.len() == 32 && spread.windows(2).all(|it| it[0].0 < it[1].0 && it[0].1 == it[1].1));
}

#[test]
fn a_global_access_is_drawn_with_a_box_for_each_transaction() {
    // Lanes two cells apart span 256 bytes, and want half of them.
    let folder = kernel(32, 1, "out[i] = a[2 * i];");
    for (machine, boxes, share) in [("h100", 8, "256 bytes moved, 50%"), ("fermi", 2, "256"), ("g80", 32, "1,024")] {
        let page = report(&folder, &format!("main.hed --machine {machine}"), 0).1;
        let figure = between(&page, "<figure", "</figure>")[0];
        assert_eq!((corners(figure, "unused framed").len(), figure.matches("class=\"wire").count()), (boxes, 32));
        assert!(figure.contains(&format!("Of the {share}")) && figure.contains("lane 31: a[62]"), "{figure}");
    }
}

#[test]
fn the_lanes_over_time_are_those_of_the_most_divergent_warp_or_of_the_chosen_one() {
    let folder = kernel(64, 3, "if i >= 96 && i < 104 {\n out[i] = 1; }");
    let page = report(&folder, "main.hed --warp b2.w0", 0).1;
    let pictures = between(section(&page, "lanes"), "<div class=\"card plain\">", "</svg>");
    let [chosen, divergent] = pictures[..] else { panic!("{} pictures", pictures.len()) };
    assert!(chosen.contains("launch 0, block 2, warp 0") && chosen.contains("100% of the lanes"), "{chosen}");
    assert!(divergent.contains("launch 0, block 1, warp 1"), "{divergent}");
    assert!(divergent.contains("line 4, B1: lanes 0–7") && divergent.contains("waiting at B2: lanes 8–31"));
    folder.refuses("report main.hed --out p.html --warp b3.w0", "usage", "3 blocks of 2 warps");
    folder.refuses("report main.hed --out p.html --warp 1:b0.w0", "usage", "1 launch");
    folder.refuses("report main.hed --out p.html --warp b0.w0 --on interp", "usage", "needs the simulator");
}

#[test]
fn following_the_advice_on_banks_removes_the_conflicts() {
    let folder = Folder::with(TRANSPOSE);
    let line = 1 + TRANSPOSE.lines().position(|it| it.contains("= tile[")).unwrap();
    let pad = format!("bank-conflict {line}: 32-way bank conflict on `tile`; pad its rows by 1 element, to 33");
    assert_eq!(advice(&folder, UNPADDED), [pad]);
    assert_eq!(advice(&folder, "main.hed --arg h=64 --arg w=64 --set PAD=1"), [""; 0]);

    let strided = |cells: u32, index: &str| {
        kernel(32, 1, &format!("let s = alloc shared [i32; {cells}]; let j = 4 * thread.x; s[{index}] = 1;"))
    };
    let skew =
        "bank-conflict 3: 4-way bank conflict on `s`; give it 131 cells, and use `i + i / 32` for each index `i`";
    assert_eq!(advice(&strided(128, "j"), "main.hed"), [skew]);
    assert_eq!(strided(131, "j + j / 32").json("run main.hed", 0)["totals"]["bank_conflicts"], 0);
}

#[test]
fn no_padding_is_advised_that_would_not_fit() {
    // The tile fills the 16 KiB of this machine.
    let folder = kernel(32, 1, "let s = alloc shared [i32; 128, 32]; s[thread.x, 0] = 1;");
    assert!(advice(&folder, "main.hed --machine gt200")[0].contains("16-way bank conflict on `s`; give neighbouring"));
    assert!(advice(&folder, "main.hed --machine fermi")[0].contains("pad its rows by 1"));
}

#[test]
fn each_kind_of_waste_draws_its_own_advice_and_no_other() {
    let cases = [
        (32, "out[i] = a[i];", None),
        (32, "out[i] = a[0];", None),
        (32, "out[i] = a[8 * i];", Some("uncoalesced 3: uncoalesced load from `a`, whose lanes are 8 cells apart")),
        (32, "out[i + 1] = 0;", Some("uncoalesced 3: uncoalesced store to `out`, whose lanes are in order but start")),
        (
            32,
            "out[i] = a[32 - i];",
            Some("uncoalesced 3: uncoalesced load from `a`, whose lanes are in order but start"),
        ),
        (
            32,
            "out[i] = a[i / 4 * 64 + i % 4];",
            Some("uncoalesced 3: uncoalesced load from `a`, whose lanes fall into"),
        ),
        (32, "atomic_cas(out[0], 0, 1);", Some("collision 3: up to 32 lanes take turns at one cell of `out`; let one")),
        (32, "out[i] = a[i * i];", Some("uncoalesced 3: uncoalesced load from `a`, whose lanes are scattered")),
        (32, "accum_add(out[i / 8], 1);", Some("collision 3: up to 8 lanes take turns at one cell of `out`")),
        (32, "let own = alloc local [i32; 32]; own[lane] = 1;", Some("uncoalesced 3: lanes use different indices")),
        (32, "var x = 0;\nfor j in 0..i { x += j; } out[i] = x;", Some("divergence 4: lanes leave this loop")),
        (32, "if i < 8 { var x = 0; for j in 0..9 { x += j; } out[i] = x; }", Some("divergence 3: this branch splits")),
        (8, "out[i] = 1;", Some("partial-warp 1: a block of 8 threads leaves 24 lanes idle")),
    ];
    for (threads, body, expected) in cases {
        let given = advice(&kernel(threads, 1, body), "main.hed");
        assert!(
            given.len() == expected.iter().len() && given.iter().zip(expected).all(|it| it.0.starts_with(it.1)),
            "{body}: {given:?}"
        );
    }
    let constant =
        "kernel k(c: constant [i32], out: mut global [i32]) threads(32) { out[32 * block.x + lane] = c[lane % 4]; }
                    fn main() { launch k(alloc constant [i32; 4], alloc global [i32; 32]) blocks(1); }";
    assert!(advice(&Folder::with(constant), "main.hed")[0].contains("of the constant `c`, in up to 4 passes"));
}

#[test]
fn advice_is_said_once_for_a_buffer_and_not_at_all_for_a_trifle() {
    let folder = kernel(32, 1, "var x = a[8 * i];\nx += a[8 * i + 1];\nfor _ in 0..40 { x += a[i]; }\nout[i + 1] = x;");
    // The store wastes one transaction of 32 + 32 + 160 + 5.
    let given = report(&folder, "main.hed", 0).0["advice"].clone();
    assert!(given[0]["evidence"].as_str().unwrap().ends_with("The same goes for line 4."), "{given}");
    assert_eq!((&given[0]["line"], &given[1]), (&json!(3), &Value::Null));
}

#[test]
fn advice_on_a_lowered_kernel_is_about_what_the_user_can_change() {
    let folder =
        Folder::with("fn main() -> i32 { on device { sum([sum([j * j for j in 0..i % 50]) for i in 0..99]) } }");
    let remedy = "try another strategy, or order the data so that neighbours are alike and near";
    let given = advice(&folder, "main.hed --strategy thread");
    assert!(given.contains(&format!("divergence 1: lanes leave this loop at different times; {remedy}")), "{given:?}");
    assert!(given.iter().all(|it| it.contains(" 1: ") && it.contains("; try another strategy")), "{given:?}");
}

#[test]
fn low_occupancy_draws_advice_only_if_blocks_must_wait() {
    // Two blocks of 100 KiB fit one multiprocessor, which is 2 of its 64 warps.
    let body = "let s = alloc shared [i32; 25600]; s[thread.x] = 1;";
    let given = advice(&kernel(32, 3, body), "main.hed --machine h100,sms=1");
    assert!(given.len() == 1 && given[0].starts_with("occupancy 1: occupancy is 3%, limited by shared"), "{given:?}");
    assert_eq!(advice(&kernel(32, 2, body), "main.hed --machine h100,sms=1"), [""; 0]);
}

#[test]
fn a_small_program_has_its_reduction_graph_and_the_derivation_of_check() {
    let folder = Folder::with(include_str!("../../examples/tickets.hed"));
    let page = report(&folder, "main.hed", 0).1;
    let graph = section(&page, "reductions");
    for order in ["0, 1, 2", "0, 2, 1", "1, 0, 2", "1, 2, 0", "2, 0, 1", "2, 1, 0"] {
        assert!(graph.contains(&format!(">ok: [{order}]<")), "{order}");
    }
    assert!(graph.contains(">b0.t2 E-Rmw<"));
    let derivation = folder.run("check main.hed --derivation text").stdout;
    let rules = derivation.lines().filter_map(|it| it.trim_start().split_once("  ")).map(|it| it.0);
    assert_eq!(between(section(&page, "derivation"), "<b>", "</b>"), rules.collect::<Vec<_>>());
}

#[test]
fn the_steps_to_an_outcome_are_those_of_trace() {
    let folder = Folder::with("fn main() -> i32 { var n = 1; while n < 5 { n *= 2; } n }");
    let (page, trace) = (report(&folder, "main.hed", 0).1, folder.json("trace main.hed", 0));
    let rules: Vec<_> = trace["trace"].as_array().unwrap().iter().map(|it| it["rule"].as_str().unwrap()).collect();
    assert_eq!(between(section(&page, "reductions"), "<b>", "</b>"), rules);
    assert!(page.contains(&format!("{} steps to <code>ok: 8</code>", rules.len())));
}

#[test]
fn a_run_that_fails_has_a_page_and_a_rejected_program_has_none() {
    let (reply, page) = report(&kernel(32, 2, "out[i] =\n a[4034 + i];"), "main.hed", 3);
    assert_eq!(reply["error"]["kind"], "bounds");
    assert!(page.contains("trap[T0101]") && page.contains("data-line=\"0-4\" class=\"blamed\""));
    let lanes = section(&page, "lanes");
    assert!(lanes.contains("failed (launch 0, block 1, warp 0)") && lanes.contains("lanes 30–31."), "{lanes}");

    let folder = Folder::with(include_str!("../../examples/race.hed"));
    folder.json("report main.hed --out page.html", 1);
    folder.refuses("report main.hed --untyped --out main.hed", "output", "saved as .html");
    folder.refuses("report main.hed --untyped --out main", "output", "saved as .html");
    folder.refuses("report main.hed --untyped --out absent/page.html", "output", "absent/page.html");
    assert_eq!(folder.names(), ["main.hed"]);
    assert!(section(&report(&folder, "main.hed --untyped", 4).1, "reductions").contains(">stuck (race)<"));
}

#[test]
fn a_page_does_not_grow_with_the_run_nor_change_with_the_workers() {
    let folder = Folder::with(
        "kernel k(out: mut global [i32], n: i32) threads(64) {
           let i = 64 * block.x + thread.x;
           if block.x == 0 { for j in 0..n + lane { out[2 * i] += j; } }
         }
         fn main(n: i32) -> [i32] {
           let out = alloc global [i32; 256 * n];
           for _ in 0..n { launch k(out, n) blocks(2 * n); }
           download(out)
         }",
    );
    let page = |options: &str| report(&folder, &format!("main.hed --on sim {options}"), 0).1;
    let (small, large) = (page("--arg n=2"), page("--arg n=34 --jobs 1"));
    assert!(large.len() < small.len() * 3 / 2, "{} and {}", small.len(), large.len());
    assert!(section(&large, "omitted").contains("not watched") && !small.contains("not watched"));
    assert!(large == page("--arg n=34 --jobs 3"));
}

#[test]
fn a_page_of_a_long_program_keeps_its_costly_lines_and_says_what_it_left_out() {
    let filler = format!("// {}\n", "<".repeat(300)).repeat(3000);
    let accesses: String = (0..100).map(|k| format!("x += a[i + {}];\n", 8 * k)).collect();
    let folder = kernel(32, 1, &format!("var x = 0;\n{filler}{accesses}{filler}out[i] = x + a[32 * i];"));
    let (reply, page) = report(&folder, "main.hed", 0);
    assert_eq!(reply["advice"][0]["line"], json!(6104));
    assert!(page.len() < 1 << 20 && page.contains("<tr data-line=\"0-6104\""), "{}", page.len());
    let omitted = section(&page, "omitted");
    assert!(omitted.contains("70 of the 102 accesses") && omitted.contains("of the 6,106 source lines"), "{omitted}");
}

#[test]
fn names_and_program_text_stay_text() {
    let (folder, name) = (Folder::with(""), format!("{HOSTILE}.hed"));
    let used =
        format!("kernel k(out: mut global [i32]) threads(32) {{ out[64 * (32 * block.x + lane)] = 1; }} // {HOSTILE}");
    folder.write("<img>.hed", used);
    let main = "fn main() { launch k(alloc global [i32; 2048]) blocks(1); assert(false); }";
    folder.write(&name, format!("use \"<img>\";\n{main} // </script>\u{1b}[2J\u{202e}{HOSTILE}"));
    let page = report(&folder, &shlex::try_quote(&name).unwrap(), 3).1;
    assert!(page.contains("&lt;img&gt;.hed:1") && page.matches("&lt;img src=x").count() >= 5);
    assert!(!page.contains("<img") && !page.contains(['\u{1b}', '\u{202e}']) && page.matches("</script>").count() == 1);
}

#[test]
fn a_field_of_each_struct_draws_advice_on_layout_and_a_wide_load_draws_none() {
    let folder = Folder::with(include_str!("../../examples/layouts.hed"));
    let advice = |layout| folder.run(&format!("report main.hed --arg layout=Layout::{layout} --out page.html")).stdout;
    assert!(advice("Structs").contains("whose lanes each take 4 bytes of a struct of 16; use a buffer for each field"));
    assert!(!advice("Aligned").contains("uncoalesced"));
}

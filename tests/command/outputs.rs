//! No output replaces an input or another output, and a folder of results holds those of one run.

use std::collections::BTreeMap;

use crate::support::Folder;

/// `N` tickets in any order, so as many outcomes as they have permutations.
const TICKETS: &str = "
use \"lib.txt\";
const N = 2;
kernel draw(next: mut global [i32], tickets: mut global [i32]) threads(N) {
  tickets[N * block.x + thread.x] = atomic_add(next[0], ONE);
}
fn main(xs: [i32]) -> [i32] {
  let tickets = alloc global [i32; N];
  launch draw(upload(xs), tickets) blocks(1);
  download(tickets)
}";
const START: &str = "main.hed --arg xs=@xs.csv --machine m.json,sms=2";
const TWO_BUFFERS: &str = ".version 8.0\n.target sm_80\n.address_size 64
.entry two(.param .u64 a, .param .u64 b) { ret; }\n.entry one(.param .u64 a) { ret; }\n";
const SIM: &str = "sim k.ptx --blocks 1 --threads 1";

fn folder() -> Folder {
    let folder = Folder::with(TICKETS);
    folder.write("lib.txt", "const ONE = 1;");
    folder.write("xs.csv", "0\n");
    folder.write("m.json", folder.run("machines g80").stdout);
    folder.write("s.json", r#"{"version": 1, "steps": []}"#);
    folder.write("k.ptx", TWO_BUFFERS);
    std::fs::create_dir(folder.path("found")).unwrap();
    folder
}

fn contents(folder: &Folder, within: &str) -> BTreeMap<String, Vec<u8>> {
    let entries = walkdir::WalkDir::new(folder.path(within)).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files
        .map(|file| (file.file_name().to_str().unwrap().to_owned(), std::fs::read(file.path()).unwrap_or_default()))
        .collect()
}

#[track_caller]
fn refuses_all(folder: &Folder, lines: &[String], words: &str) {
    let before = contents(folder, ".");
    for line in lines {
        folder.refuses(line, "output", words);
        assert!(contents(folder, ".") == before, "{line}");
    }
}

#[test]
fn no_command_writes_over_what_it_reads() {
    let folder = folder();
    let mut lines = Vec::new();
    for input in ["main.hed", "lib.txt", "xs.csv", "m.json", "found/../xs.csv"] {
        for call in ["run --record", "run --out", "trace --record", "explore --dot", "report --out p.html --record"] {
            lines.push(format!("{call} {input} {START}"));
        }
    }
    lines.extend(["lib.txt", "xs.csv", "m.json"].map(|input| format!("sweep {START} --out {input}")));
    lines.push(format!("trace {START} --schedule @s.json --record ./s.json"));
    folder.json(&format!("sweep {START} --out shard.json"), 0);
    lines.push("sweep --merge shard.json --out shard.json".to_owned());
    folder.json(&format!("{SIM} --kernel one --arg iota:i32:2 --out found"), 0);
    lines.push(format!("{SIM} --kernel two --arg zeros:i32:1 --arg @found/arg0.npy --out found"));
    folder.write("found/7.json", "[0]");
    lines.push("explore main.hed --arg xs=@found/7.json --schedules found".to_owned());
    refuses_all(&folder, &lines, "reads this file");
}

#[test]
#[cfg(unix)]
fn a_link_hides_nothing() {
    use std::os::unix::fs::symlink;
    let folder = folder();
    std::fs::hard_link(folder.path("xs.csv"), folder.path("hard.csv")).unwrap();
    for (target, link) in
        [("main.hed", "soft.html"), ("k.ptx", "k.html"), ("../lib.txt", "found/2.json"), ("new.json", "dangling")]
    {
        symlink(target, folder.path(link)).unwrap();
    }
    let lines = [
        format!("run {START} --out hard.csv"),
        format!("report {START} --out soft.html"),
        format!("explore {START} --schedules found"),
        "report k.ptx --blocks 1 --threads 1 --kernel one --arg zeros:i32:1 --out k.html".to_owned(),
    ];
    refuses_all(&folder, &lines, "reads this file, as ");
    refuses_all(&folder, &[format!("run {START} --out new.json --record dangling")], "another output");
    folder.json("run main.hed --arg xs=[0] --record /dev/null", 0);

    std::fs::create_dir(folder.path("study")).unwrap();
    folder.write(
        "study/study.toml",
        "version = 1\ntitle = 'T'\npage = ''\npictures.'a.png' = '../main.hed --arg xs=@../xs.csv'",
    );
    symlink("../xs.csv", folder.path("study/a.png")).unwrap();
    refuses_all(&folder, &["study study".to_owned()], "the study reads this file");
}

#[test]
fn two_outputs_are_two_files() {
    let folder = folder();
    let lines = [
        format!("run {START} --out new.json --record found/../new.json"),
        format!("report {START} --out p.html --record p.html"),
        format!("explore {START} --schedules found --dot found/1.json"),
        format!("explore {START} --schedules new --dot new/2.json"),
        format!("explore {START} --schedules new --dot new"),
    ];
    refuses_all(&folder, &lines, "another output");
    assert!(!folder.path("new").exists());
}

#[test]
fn a_repeat_that_would_drop_a_file_or_a_row_is_refused() {
    let folder = folder();
    for line in ["run --out a.csv --out b.csv", "explore --dot a --dot b", "sweep --model none --model timing"] {
        folder.refuses(&format!("{line} {START}"), "usage", "multiple times");
    }
    let reply = folder.json(&format!("run {START} --json --machine fermi --on interp --on sim"), 0);
    assert_eq!(reply["machine"], "fermi");
}

#[test]
fn schedules_replace_those_of_an_earlier_search_and_nothing_else() {
    let folder = folder();
    let explore = |threads: u32| format!("explore {START} --schedules found --set N={threads}");
    folder.json(&explore(3), 0);
    folder.write("found/mine.json", folder.read("found/6.json"));
    folder.write("found/5.json", "my notes");
    folder.write("found/9.json", folder.read("s.json"));
    folder.json(&explore(2), 0);
    assert_eq!(
        Vec::from_iter(contents(&folder, "found").keys()),
        ["1.json", "2.json", "5.json", "9.json", "mine.json"]
    );
    refuses_all(&folder, &[explore(3)], "did not write this file");
}

#[test]
fn buffers_replace_those_of_an_earlier_launch_and_nothing_else() {
    let folder = folder();
    let two = format!("{SIM} --kernel two --arg zeros:i32:1 --arg zeros:i32:1 --out found");
    folder.json(&two, 0);
    // This has a header like NumPy's.
    folder.json(&format!("run {START} --out found/arg5.npy"), 0);
    folder.json(&format!("{SIM} --kernel one --arg @found/arg1.npy --out found"), 0);
    assert_eq!(Vec::from_iter(contents(&folder, "found").keys()), ["arg0.npy", "arg1.npy", "arg5.npy"]);
    folder.json(&format!("{SIM} --kernel one --arg zeros:i32:1 --out found"), 0);
    assert_eq!(Vec::from_iter(contents(&folder, "found").keys()), ["arg0.npy", "arg5.npy"]);
}

#[test]
fn a_study_removes_the_plots_that_it_no_longer_shows() {
    let folder = folder();
    let study = |page: &str| {
        let sweep = "sweeps.runs.run = '../main.hed --arg xs=[0] --set N=1,2'";
        folder.write("found/study.toml", format!("version = 1\ntitle = 'T'\npage = '''{page}'''\n{sweep}"));
    };
    folder.json("sweep main.hed --arg xs=[0] --set N=1,2 --out found/swept.svg", 0);
    folder.write("found/drawn.svg", "<svg><title>Mine</title></svg>");
    study("{{ runs | plot('old.svg', x='N', y='cycles') }} ![](swept.svg) ![](drawn.svg)");
    folder.json("study found", 0);
    study("{{ runs | plot('new.svg', x='N', y='cycles') }}");
    folder.refuses("study found --check", "stale", "old.svg");
    assert!(folder.run("study found").stdout.contains("removed found/old.svg\n"));
    let left = ["README.md", "drawn.svg", "new.svg", "study.toml", "swept.svg"];
    assert_eq!(Vec::from_iter(contents(&folder, "found").keys()), left);
}

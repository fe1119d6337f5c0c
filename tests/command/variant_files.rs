//! Variants of the semantics in files.

use crate::repl::answers;
use crate::support::Folder;

fn kernel(body: &str) -> String {
    format!(
        "kernel k(out: mut global [i32]) threads(2) {{ let s = alloc shared [i32; 2]; let t = thread.x; {body} }}
         fn main() -> [i32] {{ let out = alloc global [i32; 2]; launch k(out) blocks(1); download(out) }}"
    )
}

/// Each key turns a run that ends in one way into one that ends in another.
#[test]
fn each_key_changes_its_rule() {
    let swap = |between: &str| kernel(&format!("s[t] = t; {between} out[t] = s[1 - t];"));
    let with_stream = "kernel k(out: mut global [i32]) threads(1) { out[0] = 1; }
        fn main() { let out = alloc global [i32; 1]; launch k(out) blocks(1); on stream(DEVICE) { launch k(out) blocks(1); } }";
    let cases = [
        ("lockstep = true", swap(""), [4, 0]),
        ("exchange.orders = true", swap("ballot(true);"), [4, 0]),
        ("sync.orders = false", swap("sync;"), [0, 4]),
        ("[sync_warp]\r\norders = false", swap("sync warp;"), [0, 4]),
        ("sync.excuses = ['ended']", kernel("if t == 0 { sync; }"), [4, 0]),
        ("sync_warp.excuses = ['ended']", kernel("if t == 0 { sync; }"), [4, 4]),
        ("sync.excuses = ['elsewhere']", kernel("if t == 0 { sync; } else { sync; }"), [4, 0]),
        ("\u{feff}version = 1\nzeroed = ['shared']", kernel("out[t] = s[t];"), [3, 0]),
        ("zeroed = ['local']", kernel("out[t] = s[t];"), [3, 3]),
        ("host_may_touch_global = true", "fn main() -> i32 { upload([1])[0] }".to_owned(), [4, 0]),
        ("loans = false", with_stream.replace("DEVICE", "0"), [3, 0]),
        ("peers = true", with_stream.replace("on stream(DEVICE)", "download(out); on stream(1)"), [3, 0]),
    ];
    for (file, program, codes) in cases {
        let folder = Folder::with(&program);
        folder.write("own.toml", file);
        let run = |variant| {
            folder.run(&format!("run main.hed --untyped --set WARP=2 --device h100 --variant {variant}")).code
        };
        assert_eq!(["standard", "own.toml"].map(run), codes, "{file}");
    }
}

#[test]
fn a_faulty_file_is_refused_at_its_line() {
    let folder = Folder::with("fn main() {}");
    let cases = [
        ("lockstep = true\nlock_step = true", "own.toml:2: unknown field `lock_step`"),
        ("sync.excuses = ['late']", "expected `ended` or `elsewhere`"),
        ("version = 2", "it has version 2"),
    ];
    for (file, cause) in cases {
        folder.write("own.toml", file);
        let reply = folder.run("run main.hed --variant own.toml");
        assert!(reply.code == 2 && reply.stderr.contains(cause), "{}", reply.stderr);
    }
    folder.write("own.toml", "peers = true");
    assert!(
        folder.run("run main.hed --variant own.toml --variant peer-access").stderr.contains("combines with no other")
    );
    assert_eq!(folder.run("run main.hed --variant own.toml --record own.toml").code, 2);
    assert_eq!(folder.read("own.toml"), b"peers = true");
}

#[test]
fn a_session_takes_one_and_shows_its_rules() {
    let folder = Folder::with("");
    folder.write("own.toml", "sync.orders = false");
    let said = answers(
        &folder,
        ":set variant own.toml\n:set seed 1\n:unset seed\n:rule E-Sync\n:unset own.toml\n:rule E-Sync\n",
    );
    assert_eq!([said.matches("it orders no access").count(), said.matches("H · barrier(block)").count()], [1, 1]);
}

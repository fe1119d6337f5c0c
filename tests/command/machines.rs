//! Machines by name, from files, and with fields overridden.

use serde_json::json;

use crate::support::Folder;

const CONSTANTS: &str = "fn main() -> [i32] { [WARP, SMS, MAX_THREADS, SHARED_BYTES] }";

#[test]
fn each_built_in_machine_reads_back_from_its_printed_file() {
    let folder = Folder::with(CONSTANTS);
    let machines = folder.json("machines", 0)["machines"].as_array().unwrap().clone();
    assert!(machines.len() >= 6);
    for machine in machines {
        folder.write("m.toml", folder.run(&format!("machines {}", machine["name"])).stdout);
        assert_eq!(folder.json("machines m.toml", 0)["machines"], json!([machine]));
    }
}

/// A G80 has 16 multiprocessors, and gives a block 512 threads and 16 KiB.
#[test]
fn the_program_sees_the_file_then_the_overrides_then_set() {
    let folder = Folder::with(CONSTANTS);
    folder.write("a,b.toml", folder.run("machines g80,warp=8").stdout);
    let cases = [
        ("g80", [32, 16, 512, 16384]),
        ("g80,sms=2,shared_bytes=100", [32, 2, 512, 100]),
        ("a,b.toml", [8, 16, 512, 16384]),
        ("a,b.toml,sms=3", [8, 3, 512, 16384]),
        ("a,b.toml,sms=3 --set SMS=5 --set WARP=2", [2, 5, 512, 16384]),
    ];
    for (machine, constants) in cases {
        assert_eq!(folder.json(&format!("run main.hed --machine {machine}"), 0)["result"], json!(constants));
    }
}

#[test]
fn a_bad_name_or_override_is_refused() {
    let folder = Folder::with(CONSTANTS);
    let cases = [
        ("h1000", "neither a file nor one of g80"),
        ("absent.toml", "absent.toml"),
        ("h100,sms", "expected FIELD=VALUE"),
        ("h100,cores=8", "no field `cores`"),
        ("h100,sms=many", "whole number"),
        ("h100,warp=65", "from 1 to 64"),
        ("h100,coalescing=loose", "`sectors`"),
    ];
    for (machine, words) in cases {
        folder.refuses(&format!("run main.hed --machine {machine}"), "machine", words);
    }
    folder.refuses("run main.hed --set WARP=0", "setting", "from 1 to 64");
}

#[test]
fn a_bad_file_is_refused_at_its_line() {
    let folder = Folder::with(CONSTANTS);
    let good = folder.run("machines h100").stdout;
    let cases = [
        ("version = 1", "version = 2", "this one says 2"),
        ("warp = 32", "warp = 0", "from 1 to 64"),
        ("warp = 32", "warp = \"wide\"", "wide"),
        ("warp = 32", "wrap = 32", "wrap"),
        ("warp = 32", "warp 32", "`=`"),
        ("registers = 65536", "registers = 65,536", "no thousands marks"),
    ];
    for (line, spoilt, words) in cases {
        folder.write("m.toml", good.replace(line, spoilt));
        let error = folder.refuses("run main.hed --machine m.toml", "machine", words);
        assert_eq!(error["line"], json!(1 + good.lines().position(|it| it == line).unwrap()), "{spoilt}");
    }
    folder.write("m.toml", good.replace("warp = 32", ""));
    folder.refuses("run main.hed --machine m.toml", "machine", "missing field `warp`");
}

/// A G80 has 16 multiprocessors, so a slice of four has a quarter of each bandwidth.
#[test]
fn a_slice_has_its_share_of_what_the_device_has_one_of() {
    let folder = Folder::with(CONSTANTS);
    let figures = "g80,dram_gbps=80,transfer_gbps=4,l2_bytes=4096,block_interval=3,launch_us=7";
    let slice = &folder.json(&format!("machines {figures},slice=4"), 0)["machines"][0];
    let time =
        ["dram_gbps", "transfer_gbps", "l2_bytes", "block_interval", "launch_us"].map(|it| slice["time"][it].as_f64());
    assert_eq!((&slice["sms"], time), (&json!(4), [20.0, 1.0, 1024.0, 12.0, 7.0].map(Some)));
    for sms in ["0", "17", "half"] {
        folder.refuses(&format!("machines g80,slice={sms}"), "machine", "from 1 to 16 multiprocessors");
    }
}

#[test]
fn letter_case_and_fortrans_exponent_change_nothing() {
    let folder = Folder::with(CONSTANTS);
    let (plain, description) = (folder.run("machines g80,clock_ghz=1.5").stdout, "Two lines:\nWARP = 1D0");
    let is_free_text = |line: &&str| line.starts_with("name") || line.starts_with("description");
    let fields: Vec<_> = plain.lines().filter(|line| !is_free_text(line)).collect();
    let upper = fields.join("\r\n").to_uppercase().replace("= 1.5", "=\t0.15D+01 # In GHz");
    folder.write("m.toml", format!("\u{feff}Name = \"Old\"\nDESCRIPTION = '''{description}'''\n{upper}\r\n\r\n"));
    let mut expected = folder.json("machines G80,Clock_GHz=1.5D0,Coalescing=STRICT,NAME=Old", 0)["machines"][0].take();
    assert_eq!(json!([expected["time"]["clock_ghz"], expected["name"]]), json!([1.5, "Old"]));
    expected["description"] = description.into();
    assert_eq!(folder.json("machines m.toml", 0)["machines"][0], expected);
}

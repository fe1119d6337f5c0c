//! `sim`, `report` on PTX, `compile --emit ptx` and `--on gpu`, as far as they need none of NVIDIA's tools.

use heddle::data::{RawArray, read_raw, write_raw};
use serde_json::json;

use crate::support::Folder;

/// `bytes[thread] += by`.
const BUMP: &str = ".version 8.0
.target sm_80
.address_size 64
.entry _Z4bumpPhs(.param .u64 bytes, .param .u16 by) {
  .reg .b16 %h<2>; .reg .b32 %t; .reg .b64 %at;
  .loc 1 1 0
  ld.param.u64 %at, [bytes];
  ld.param.u16 %h0, [by];
  .loc 1 3 3
  mov.u32 %t, %tid.x;
  mad.wide.u32 %at, %t, 1, %at;
  ld.u8 %h1, [%at];
  add.u16 %h1, %h1, %h0;
  st.u8 [%at], %h1;
}
.file 1 \"/elsewhere/bump.cu\"
";
const SOURCE: &str = "__global__ void bump(unsigned char *bytes, short by)\n{\n  bytes[threadIdx.x] += by;\n}\n";
const SIM: &str = "sim bump.ptx --blocks 1 --threads 4";

fn folder() -> Folder {
    let folder = Folder::with("");
    folder.write("bump.ptx", BUMP);
    folder
}

#[test]
fn a_buffer_keeps_its_type_and_shape() {
    let (folder, array) = (folder(), |bytes| RawArray { kind: 'u', size: 2, extents: vec![1, 3], bytes });
    write_raw(&folder.path("in.npy"), &array(vec![1, 2, 3, 0, 5, 6])).unwrap();
    folder.json(&format!("{SIM} --arg @in.npy --arg i16:-1 --out new/folder"), 0);
    assert_eq!(read_raw(&folder.path("new/folder/arg0.npy"), usize::MAX).unwrap(), array(vec![0, 1, 2, 255, 5, 6]));
    assert!(folder.run(&format!("{SIM} --arg iota:i8:5 --arg i16:-2")).stdout.starts_with("arg0: [-2, -1, 0, 1, 4]\n"));
    assert!(folder.run(&format!("{SIM} --arg iota:f16:3 --arg i16:0")).stdout.starts_with("arg0: [0.0, 1.0, 2.0]\n"));
}

#[test]
fn a_big_endian_file_in_column_order_is_read_by_rows() {
    let (folder, header) = (folder(), "{'descr': '>u2', 'fortran_order': True, 'shape': (2, 2), }\n");
    folder.write(
        "in.npy",
        [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), &[0, 1, 0, 3, 0, 2, 0, 4]].concat(),
    );
    assert!(folder.run(&format!("{SIM} --arg @in.npy --arg i16:0")).stdout.starts_with("arg0: [1, 2, 3, 4]\n"));
}

#[test]
fn costs_and_faults_point_at_the_cuda_if_there_is_line_information() {
    let (folder, short) = (folder(), format!("{SIM} --arg zeros:u8:3 --arg i16:1"));
    let lines = &folder.json(&format!("{SIM} --arg zeros:u8:4 --arg i16:1"), 0)["lines"];
    assert_eq!(
        [&lines[1]["file"], &lines[1]["line"], &lines[1]["counters"]["warp_instructions"]],
        [&json!("/elsewhere/bump.cu"), &json!(3), &json!(5)]
    );
    folder.write("bump.cu", SOURCE);
    let text = folder.run(&short).stderr;
    assert!(text.contains("thread 3 of block 0 reads 1 byte at offset 3 of `arg0`, which has 3 bytes"), "{text}");
    assert!(text.contains("3 |   bytes[threadIdx.x] += by;"), "{text}");
    folder.write("bump.ptx", BUMP.replace(".loc", "// .loc"));
    assert_eq!(folder.json(&short, 3)["error"]["line"], 12);
}

#[test]
fn a_report_shows_the_source_beside_the_ptx_even_if_the_launch_fails() {
    let (folder, report) = (folder(), "report bump.ptx --blocks 1 --threads 4 --out page.html");
    folder.write("bump.cu", SOURCE);
    for (size, code, words) in [(4, 0, "1 transaction, which is the fewest"), (3, 3, "The warp that failed")] {
        folder.json(&format!("{report} --arg zeros:u8:{size} --arg i16:1"), code);
        let page = String::from_utf8(folder.read("page.html")).unwrap();
        assert!(["threadIdx", "add.u16 %h1, %h1, %h0", words].iter().all(|it| page.contains(it)), "{size}");
    }
    folder.refuses(&format!("{report} --arg zeros:u8:4 --arg i16:1 --warp b0.w1"), "usage", "no such warp");
}

#[test]
fn a_kernel_that_is_given_to_run_is_sent_to_sim() {
    let reply = folder().json("run bump.ptx", 1);
    assert_eq!(reply["error"]["message"], "bump.ptx is not Heddle; for CUDA or PTX, use `heddle sim`");
}

#[test]
fn bad_input_is_named() {
    let folder = folder();
    let cases = [
        ("--arg zeros:u8:4 --arg i16:40000", "argument", "from -32768 to 32767"),
        ("--arg zeros:char:4 --arg i16:1", "argument", "`char` is no type"),
        ("--arg zeros:u8 --arg i16:1", "argument", "zeros:f32:1024"),
        ("--arg zeros:f64:1e9 --arg i16:1", "argument", "under 4 GiB"),
        ("--arg @bump.ptx --arg i16:1", "data", "NUMPY"),
        ("--arg zeros:u8:4 --arg i32:1", "launch", "is an integer of 16 bits, and is given an integer of 32 bits"),
        ("--arg zeros:u8:4 --arg i16:1 --set table=i32:1", "launch", "no variable `table`"),
        ("--arg zeros:u8:4 --arg i16:1 --threads 32,64", "launch", "2048 threads"),
        ("--arg zeros:u8:4 --arg i16:1 --shared 1M", "launch", "shared memory"),
        ("--arg zeros:u8:4 --arg i16:1 --out bump.ptx", "output", "cannot write"),
        ("--blocks 0", "usage", "from 1"),
    ];
    for (options, kind, words) in cases {
        folder.refuses(&format!("{SIM} {options}"), kind, words);
    }
    folder.write("bump.ptx", BUMP.replace("add.u16", "vadd.u16"));
    let error = &folder.json(&format!("{SIM} --arg zeros:u8:4 --arg i16:1"), 1)["error"];
    assert_eq!(
        [&error["kind"], &error["file"], &error["line"]],
        [&json!("unsupported"), &json!("bump.ptx"), &json!(13)]
    );
}

#[test]
fn emitted_ptx_traps_unless_it_is_unchecked() {
    let folder = Folder::with(
        "kernel add(by: i32, x: mut global [i32]) threads(32) { x[32 * block.x + thread.x] += by; }
         fn main() { launch add(1, alloc global [i32; 32]) blocks(1); }",
    );
    let sim = "sim add.ptx --blocks 1 --threads 32 --arg iota:i32:32 --arg i32:32 --arg i32:2147483646";
    folder.write("add.ptx", folder.run("compile main.hed --emit ptx").stdout);
    let error = &folder.json(sim, 3)["error"];
    assert_eq!([&error["message"], &error["file"]], ["thread 2 of block 0 traps", "main.hed"]);
    folder.write("add.ptx", folder.run("compile main.hed --emit ptx --unchecked").stdout);
    assert!(folder.run(sim).stdout.starts_with("arg0: [2147483646, 2147483647, -2147483648, "));
    folder.refuses("compile main.hed --emit ptx --machine mi210", "machine", "32 lanes");
    folder.refuses("compile main.hed --emit ir --unchecked", "usage", "--emit ptx");
}

/// With no device visible, a machine that has a driver refuses too.
#[test]
fn without_a_gpu_the_error_says_what_to_use() {
    let folder = Folder::with("fn main() -> i32 { 1 }");
    let done = folder.command("run main.hed --on gpu").env("CUDA_VISIBLE_DEVICES", "-1").output().unwrap();
    assert!(
        done.status.code() == Some(2) && String::from_utf8_lossy(&done.stderr).contains("`--on sim` simulates one")
    );
    folder.refuses("report main.hed --on gpu --out page.html", "usage", "interp, sim, both");
}

/// Each thread passes a value through three buffers. In block `careless` it leaves out one of the writes.
const FULL: &str = "
const CELLS = 8; const OWN = 1; const SKIPS_LOCAL = false;
kernel full(out: mut global [i32], careless: i32) threads(2) {
  let (odd, wide, own) = (alloc shared [bool; 8], alloc shared [i32; CELLS], alloc local [i32; OWN]);
  let is_careful = block.x != careless || thread.x == 0;
  odd[thread.x] = true;
  if is_careful || SKIPS_LOCAL { wide[CELLS - 1 - thread.x] = block.x + thread.x; }
  sync;
  if is_careful || !SKIPS_LOCAL { own[OWN - 1] = wide[CELLS - 2 + thread.x]; }
  if odd[0] { out[2 * block.x + thread.x] = own[OWN - 1]; }
}
fn main() { launch full(alloc global [i32; 2], 1) blocks(1); }";

#[test]
fn a_kernel_that_fills_its_machine_fits_with_its_checks_and_they_still_trap() {
    let folder = Folder::with(FULL);
    // The machine, the sizes that fill it to the byte, the dynamic shared memory, and more blocks than the pool has slots.
    let cases = [
        ("g80", "--set CELLS=4094 --set OWN=4096", 0, 3),
        ("fermi", "--set CELLS=12286", 0, 3),
        ("h100", "--set CELLS=58110", 232_448, 3),
        ("h100,shared_bytes=40,local_bytes=16", "--set OWN=4", 0, 1030),
    ];
    for (machine, sizes, shared, blocks) in cases {
        for skips_local in [false, true] {
            let options = format!("main.hed --machine {machine} {sizes} --set SKIPS_LOCAL={skips_local}");
            folder.json(&format!("run {options}"), 0);
            folder.write("full.ptx", folder.run(&format!("compile {options} --emit ptx")).stdout);
            let launch = format!("sim full.ptx --machine {machine} --blocks {blocks} --threads 2 --shared {shared}");
            let launch = format!("{launch} --model none --arg zeros:i32:{0} --arg i32:{0}", 2 * blocks);
            folder.json(&format!("{launch} --arg i32:-1 --sanitize --out out"), 0);
            let expected: Vec<_> =
                (0..blocks).flat_map(|block: i32| [block + 1, block]).flat_map(i32::to_le_bytes).collect();
            assert_eq!(read_raw(&folder.path("out/arg0.npy"), usize::MAX).unwrap().bytes, expected, "{options}");
            folder.json(&format!("{launch} --arg i32:{}", blocks - 1), 3);
        }
    }
}

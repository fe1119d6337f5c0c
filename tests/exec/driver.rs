//! The driver's functions, as a program of C++, Numba and Heddle's own `--on gpu` call them.

use serde_json::{Value, json};

use crate::support::*;

const SCALE: &str = "
    kernel scale(by: f32, x: global [f32; _, _], out: mut global [f32]) threads(32) {
      let all = alloc shared [f32; 20000];
      all[thread.x] = x[block.x, thread.x];
      sync;
      out[32 * block.x + thread.x] = by * all[31 - thread.x];
    }
    fn main(rows: i32, room: i32) -> f32 {
      let out = alloc global [f32; room];
      let x = alloc global [f32; rows, 32];
      launch fill(x) blocks(rows);
      launch scale(0.5, x, out) blocks(rows);
      download(out)[room - 1] + sum(download(out))
    }
    kernel fill(x: mut global [f32; _, _]) threads(32) { x[block.x, thread.x] = (block.x + thread.x) as f32; }";

/// The first launch waits for the host, and the second has its cells to itself.
const MEETING: &str = "
    kernel echo(cells: checked managed [i32]) threads(1) { while atomic_load(cells[0], acquire, system) == 0 {} }
    kernel add(cells: mut global [i32]) threads(1) { cells[block.x] += SMS; }
    fn main() -> [i32] {
      let cells = alloc checked managed [i32; 2];
      launch echo(cells) blocks(1);
      atomic_store(cells[0], 1, release, system);
      wait(record());
      on stream(1) { launch add(cells[1..2]) blocks(1); download(cells) }
    }";

/// A GPU with narrower warps than the program was compiled for gives another result.
const LANES: &str = "
    kernel number(out: mut global [i32]) threads(32) { out[32 * block.x + thread.x] = lane; }
    fn main() -> i32 {
      let out = alloc global [i32; 32];
      launch number(out) blocks(1);
      download(out)[31]
    }";

/// What `heddle run --on gpu` replies, on the GPU that `exec` makes with these options.
fn on_gpu(program: &str, words: &[&str], options: &[&str]) -> Value {
    let file = tempfile::Builder::new().suffix(".hed").tempfile().unwrap();
    std::fs::write(&file, program).unwrap();
    let run = ["--", "run", file.path().to_str().unwrap(), "--on", "gpu", "--json"];
    let outer = reply(&[&["exec", HEDDLE], options, &run, words].concat());
    serde_json::from_str(outer["printed"].as_str().unwrap()).unwrap_or_else(|_| panic!("{outer}"))
}

#[test]
fn a_gpu_gets_each_launch_and_its_answer_is_compared() {
    let scale = |room, options| on_gpu(SCALE, &["--arg", "rows=2", "--arg", room], options);
    let agreed = scale("room=64", &[]);
    let found = [&agreed["result"], &agreed["agree"], &agreed["gpu"]];
    assert_eq!(found, [&json!(0.5 + 512.0), &json!(true), &json!("Heddle h100")], "{agreed}");
    assert_fails(&scale("room=63", &[]), "trap", "bounds", "outside");
    assert_fails(&scale("room=300000", &["--max-memory=1M"]), "bad-input", "gpu", "cuMemAlloc_v2 fails with error 2");
    assert_fails(&on_gpu(LANES, &[], &["--machine=h100,warp=16"]), "disagree", "disagree", "but the GPU gives");
}

#[test]
fn a_launch_that_meets_the_host_stays_off_the_gpu() {
    let met = on_gpu(MEETING, &["--device", "v100"], &[]);
    assert_eq!([&met["result"], &met["kept_launches"]], [&json!([1, 80]), &json!(true)], "{met}");
    assert!(on_gpu(MEETING, &["--device", "mi210"], &[]).to_string().contains("device 1 has 64"));
}

#[test]
fn a_driver_that_cannot_start_says_so() {
    let script = "unset HEDDLE_EXEC_SOCKET; \"$0\" run ../../../examples/tickets.hed --on gpu --json";
    let printed = reply(&["exec", "sh", "--", "-c", script, HEDDLE])["printed"].to_string();
    assert!(printed.contains("cuInit fails with error 3"), "{printed}");
}

with_nvcc! {
    fn a_program_loads_ptx_and_launches_it() {
        assert_prints(&reply(&["exec", "driver.cpp"]), "1106 CUDA_ERROR_NOT_FOUND\n");
    }

    fn numba_runs_its_kernels() {
        assert_prints(&reply(&["exec", "python3", "--", "numba_program.py"]), "63.0 1.0 2016.0\n");
    }
}

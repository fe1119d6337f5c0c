//! How each kind of failure looks to a person.

crate::support::snapshots! {
    missing_semicolon: "check main.hed", "
fn main() -> i32 {
  let x = 1
  x + 1
}";

    unclosed_call: "check main.hed", "
fn main() -> i32 { max(1, 2 }";

    cuda_launch: "check main.hed", "
kernel k() threads(32) {}

fn main() { k<<<1, 32>>>(); }";

    misspelt_name: "check main.hed", "
fn main(length: i32) -> i32 { lenght + 1 }";

    defined_twice: "check main.hed", "
const N = 4;
fn N() {}";

    mixed_operands: "check main.hed", "
fn main(x: f32) -> f32 { x * 2 }";

    branches_differ: "check main.hed", "
fn main(c: bool) -> i32 {
  if c { 1 } else { false }
}";

    value_without_semicolon: "check main.hed", "
fn main() -> i32 {
  if true { 10 } else { 20 } - 1
}";

    forgotten_extent: "check main.hed", "
kernel k(rows: global [i32; _, 4]) threads(1) {}

fn main() { launch k(alloc global [i32; 2, 4]) blocks(1); }";

    host_reads_global: "check main.hed", "
fn first(xs: global [i32]) -> i32 { xs[0] }

fn main() -> i32 { first(upload([1, 2])) }";

    array_given_to_kernel: "check main.hed", "
kernel k(xs: global [i32]) threads(1) {}

fn main() { launch k([1, 2]) blocks(1); }";

    write_to_read_only: "check main.hed", "
kernel k(out: global [i32]) threads(32) {
  out[block.x * threads.x + thread.x] = 1;
}";

    sync_under_condition: "check main.hed", "
fn meet() { sync; }

kernel k(n: i32) threads(64) {
  let i = block.x * threads.x + thread.x;
  if i < n {
    meet();
  }
}";

    sync_after_return: "check main.hed", "
kernel k(n: i32) threads(64) {
  if thread.x >= n { return; }
  sync;
}";

    shuffle_in_first_warp: "check main.hed", "
kernel k() threads(64) {
  if thread.x < 16 {
    let above = shuffle_down(thread.x, 1);
  }
}";

    shuffle_in_first_row: "check main.hed", "
kernel k() threads(16, 4) {
  if thread.y < 1 {
    let above = shuffle_down(thread.x, 1);
  }
}";

    bounds_on_interpreter: "run main.hed --on interp", PAST_THE_END;

    bounds_on_simulator: "run main.hed --on sim", PAST_THE_END;

    overflow: "run main.hed --arg n=50000", "
fn main(n: i32) -> i32 { n * n }";

    uninitialised: "run main.hed", "
kernel k() threads(1) {
  let own = alloc local [i32; 2];
  own[0] = own[1];
}

fn main() { launch k() blocks(1); }";

    alias: "run main.hed", "
kernel k(from: global [i32], to: mut global [i32]) threads(1) {}

fn main() {
  let xs = upload([1]);
  launch k(xs, xs) blocks(1);
}";

    race_at_run_time: "run main.hed --untyped", "
kernel k() threads(2) {
  let pair = alloc shared [i32; 2];
  pair[thread.x] = 1;
  let other = pair[1 - thread.x];
}

fn main() { launch k() blocks(1); }";

    divergence_at_run_time: "run main.hed --untyped", "
kernel k() threads(2) {
  if thread.x == 0 {
    sync;
  } else {
    sync;
  }
}

fn main() { launch k() blocks(1); }";

    limit_of_steps: "run main.hed --max-steps 100", "
fn main() { while true {} }";

    limit_of_instructions: "run main.hed --on sim --max-steps 100", "
kernel k() threads(1) { while true {} }

fn main() { launch k() blocks(1); }";

    limit_of_depth: "run main.hed --max-depth 50", "
fn down(n: i32) -> i32 { 1 + down(n - 1) }

fn main() -> i32 { down(3) }";

    limit_of_memory: "run main.hed --max-memory 1M", "
fn main() { let big = alloc global [f64; 1000000]; }";

    missing_argument: "run main.hed --arg n=1", "
fn main(n: i32, xs: [f32]) {}";
}

const PAST_THE_END: &str = "
kernel k(out: mut global [i32]) threads(4) {
  out[block.x * threads.x + thread.x] = 1;
}

fn main() { launch k(alloc global [i32; 7]) blocks(2); }";

//! Someone who types CUDA or C is told Heddle's spelling.

use crate::support::{Folder, Reply};

const KERNEL: &str = "#include <cuda_runtime.h>
// It needs no atomicMax.
__global__ void total(const float *x, float *out, int n) {
  __shared__ float part[256];
  unsigned int i = blockIdx.x * blockDim.x + threadIdx.x;
  part[threadIdx.x] = i < n ? x[i] : 0.0f;
  __syncthreads();
  for(int s = 128; s > 0; s >>= 1) {
    if (threadIdx.x < s) part[threadIdx.x] += part[threadIdx.x + s];
    __syncthreads();
  }
  if (threadIdx.x == 0) atomicAdd(out, part[0]);
}
";

const SPELLINGS: [&str; 7] =
    ["`kernel name(", "alloc shared", "`block.x`", "`threads.x`", "`thread.x`", "`sync;`", "`accum_add(b[i], v)`"];

#[test]
fn a_pasted_kernel_gets_all_its_spellings_in_one_error() {
    let folder = Folder::with(KERNEL);
    let reply = folder.json("check main.hed", 1);
    let help = reply["error"]["help"].as_str().unwrap();
    assert!(SPELLINGS.iter().all(|it| help.matches(it).count() == 1), "{help}");
    assert!(help.contains("heddle sim") && !help.contains("atomic_max"), "{help}");
}

#[test]
fn so_does_one_pasted_into_the_repl() {
    let folder = Folder::with(KERNEL);
    let mut command = folder.command("repl");
    command.stdin(std::fs::File::open(folder.path("main.hed")).unwrap());
    let Reply { stderr, .. } = Reply::of(command);
    assert!(SPELLINGS.iter().all(|it| stderr.contains(it)), "{stderr}");
}

#[test]
fn each_habit_of_c_has_its_advice() {
    for (body, advice) in [
        ("let x = 1.5f;", "`1.5`"),
        ("let x = 1u;", "`1`"),
        ("let x = 1.0D+00;", "`1.0e+00`"),
        ("unsigned int i = 0;", "`let x = ...;`"),
        ("double x = 0.0;", "`let x = ...;`"),
        ("let x: float = 0.0;", "`f32`"),
        ("let x = (float)lane;", "`x as f32`"),
        ("let x = sqrtf(2.0);", "`sqrt(x)`"),
        ("if (lane < 2) return;", "braces"),
        ("for(int i = 0; i < 2; i++) {}", "`for i in 0..n"),
        ("#pragma unroll\n", "unroll {"),
        ("let x = __shfl_xor_sync(0xff, 1, 1);", "`shuffle_xor(v, m)`"),
        ("__threadfence();", "`fence;`"),
        ("__threadfence_block();", "`fence(sc, block);`"),
        ("fence(memory_order_acquire);", "`acquire`"),
        ("fence(cuda::memory_order_seq_cst);", "`sc`"),
        ("fence(sc, thread_scope_device);", "`device`"),
        ("fence(sc, gpu);", "`block`, `device` and `system`"),
        ("fence(seq_cst);", "`acq_rel` and `sc`"),
        ("fence(aquire);", "did you mean `acquire`?"),
        ("fence(block, release);", "write `release, block`"),
        ("fence(block);", "write `sc, block`"),
        ("fence(sc, block, block);", "only an order, and then a scope"),
        ("let b = alloc shared [i32; 1]; atomic_store(b[0], release);", "follows all the operands"),
        ("let b = alloc shared [i32; 1]; accum_add(b[0], 1, release);", "always `relaxed`"),
        ("LET x = 1;", "lower case"),
        ("} fn f(int n) {", "`n: i32`"),
        ("} fn f(const float *x) {", "`x: global [f32]`"),
        ("printf(\"%d\", 1);", "`print(\"x = {}\", x)`"),
        ("} void f() {", "`fn name("),
    ] {
        let reply = Folder::with(&format!("kernel k() threads(32) {{ {body} }}")).json("check main.hed", 1);
        assert!(reply["error"]["help"].as_str().unwrap().contains(advice), "{body}: {reply}");
    }
}

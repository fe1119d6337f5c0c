//! Heddle's spelling of CUDA's names.

use super::tokens::is_word;
use crate::Diagnostic;

/// Names that only CUDA has. Those of one row are parted by spaces.
const CUDA: &[(&str, &str)] = &[
    ("__global__", "kernel name(a: global [f32], out: mut global [f32]) threads(256) { ... }"),
    ("__device__ __host__ __forceinline__", "fn name(x: f32) -> f32 { ... }"),
    ("__launch_bounds__", "threads(256)"),
    ("__shared__", "let tile = alloc shared [f32; 256];"),
    ("__constant__", "alloc constant [f32; n]"),
    ("__restrict__", "global [f32]"),
    ("threadIdx", "thread.x"),
    ("blockIdx", "block.x"),
    ("blockDim", "threads.x"),
    ("gridDim", "blocks.x"),
    ("warpSize", "WARP"),
    ("__syncthreads", "sync;"),
    ("__syncwarp", "sync warp;"),
    ("__shfl_sync __shfl", "shuffle(v, from_lane)`, or in divergent code `shuffle_sync(mask, v, from_lane)"),
    ("__shfl_down_sync __shfl_down", "shuffle_down(v, d)`, or in divergent code `shuffle_down_sync(mask, v, d)"),
    ("__shfl_up_sync __shfl_up", "shuffle_up(v, d)`, or in divergent code `shuffle_up_sync(mask, v, d)"),
    ("__shfl_xor_sync __shfl_xor", "shuffle_xor(v, m)`, or in divergent code `shuffle_xor_sync(mask, v, m)"),
    ("__ballot_sync __ballot", "ballot(c)`, or in divergent code `ballot_sync(mask, c)"),
    ("__any_sync", "ballot(c) != 0`, or in divergent code `any_sync(mask, c)"),
    ("__all_sync", "ballot(!c) == 0`, or in divergent code `all_sync(mask, c)"),
    ("__activemask", "let mask = ballot(c);`, before the `if c { ... }"),
    ("__popc __popcll", "popcount(x)"),
    ("__clz __clzll", "leading_zeros(x)"),
    ("__float_as_uint", "to_bits(x)"),
    ("__uint_as_float", "from_bits(x)"),
    ("__ldg", "b[i]"),
    ("atomicAdd", "atomic_add(b[i], v)` for the old value, or `accum_add(b[i], v)"),
    ("atomicSub", "atomic_add(b[i], -v)"),
    ("atomicMin", "atomic_min(b[i], v)"),
    ("atomicMax", "atomic_max(b[i], v)"),
    ("atomicExch", "atomic_exch(b[i], v)"),
    ("atomicCAS", "atomic_cas(b[i], expected, v)"),
    ("atomicAnd", "atomic_and(b[i], v)"),
    ("atomicOr", "atomic_or(b[i], v)"),
    ("atomicXor", "atomic_xor(b[i], v)"),
    ("__threadfence", "fence;"),
    ("__threadfence_block", "fence(sc, block);"),
    ("__threadfence_system", "fence(sc, system);"),
    ("atomic_thread_fence", "fence(order, scope);"),
    ("memory_order_relaxed", "relaxed"),
    ("memory_order_acquire memory_order_consume", "acquire"),
    ("memory_order_release", "release"),
    ("memory_order_acq_rel", "acq_rel"),
    ("memory_order_seq_cst", "sc"),
    ("thread_scope_block", "block"),
    ("thread_scope_device", "device"),
    ("thread_scope_system", "system"),
    ("cudaMalloc cudaMallocAsync", "let b = alloc global [f32; n];"),
    ("cudaMallocManaged __managed__", "let b = alloc managed [f32; n];"),
    ("cudaMallocHost cudaHostAlloc", "let b = alloc host [f32; n];"),
    ("cudaMemcpy cudaMemcpyToSymbol", "upload(array)`, `download(buffer)` or `copy(to, from)"),
    ("cudaMemcpyAsync cudaMemcpyPeerAsync", "copy_async(to, from);"),
    ("cudaMemcpyPeer", "copy(to, from);"),
    ("cudaStream_t cudaStreamCreate cudaStreamCreateWithFlags", "let s = stream(0);`, and then `on s { ... }"),
    ("cudaEvent_t cudaEventRecord", "let done = on s { record() };"),
    ("cudaStreamWaitEvent", "on s { after(done); }"),
    ("cudaEventSynchronize", "wait(done);"),
    ("cudaStreamSynchronize", "wait(on s { record() });"),
    ("cudaDeviceSynchronize", "wait(record());`, in each stream, or the wait that is part of `download` and `copy"),
    ("cudaSetDevice", "on stream(d) { ... }"),
    ("cudaGetDeviceCount", "devices()"),
    ("atomicAdd_system", "atomic_add(b[i], v, relaxed, system)"),
    ("dim3", "threads(16, 16)` or `blocks(x, y)"),
];

/// Names that a Heddle program leaves out, with the reason.
const NEEDLESS: &[(&str, &str)] = &[
    ("cudaFree cudaFreeAsync cudaFreeHost", "a buffer lives while it can be reached"),
    ("cudaEventCreate cudaEventCreateWithFlags", "`record()` makes a new event"),
    ("cudaStreamDestroy cudaEventDestroy", "streams and events are plain values"),
    ("cudaEventElapsedTime", "`heddle run` gives the modelled time"),
    ("cudaDeviceEnablePeerAccess", "`copy_async` copies between any devices, and all may touch `managed` memory"),
];

/// Names from C, which a Heddle program may well give to something of its own.
const C: &[(&str, &str)] = &[
    ("int8_t", "i8"),
    ("uint8_t uchar", "u8"),
    ("int16_t", "i16"),
    ("uint16_t ushort", "u16"),
    ("int int32_t", "i32"),
    ("unsigned uint uint32_t", "u32"),
    ("long int64_t", "i64"),
    ("size_t uint64_t", "u64"),
    ("__half", "f16"),
    ("float", "f32"),
    ("double", "f64"),
    ("activemask", "let mask = ballot(c);`, before the `if c { ... }"),
    ("printf println", "print(\"x = {}\", x)"),
    ("sqrtf", "sqrt(x)"),
    ("rsqrtf rsqrt", "1.0 / sqrt(x)"),
    ("fabsf fabs", "abs(x)"),
    ("fminf fmin", "min(a, b)"),
    ("fmaxf fmax", "max(a, b)"),
    ("fmaf", "fma(a, b, c)"),
    ("floorf", "floor(x)"),
    ("expf __expf", "exp(x)"),
    ("logf __logf", "log(x)"),
    ("sinf __sinf", "sin(x)"),
    ("cosf __cosf", "cos(x)"),
];

fn find(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    table.iter().find(|(names, _)| names.split(' ').any(|it| it == name)).map(|&(_, meaning)| meaning)
}

fn spelling(name: &str) -> Option<&'static str> {
    find(CUDA, name).or_else(|| find(C, name))
}

/// What to write for a name of CUDA's or of C's that the program does not define.
pub fn advice(name: &str) -> Option<String> {
    let needless = || find(NEEDLESS, name).map(|reason| format!("Heddle has no such call: {reason}"));
    spelling(name).map(|it| format!("in Heddle this is `{it}`")).or_else(needless)
}

/// Adds the spelling of every such name in a text that has CUDA in it, so that a pasted kernel takes one error.
pub fn with_glossary(error: Diagnostic, text: &str) -> Diagnostic {
    let code = text.lines().map(|line| line.split_once("//").map_or(line, |(code, _comment)| code));
    let mut seen = rustc_hash::FxHashSet::default();
    let names: Vec<_> = code.flat_map(|line| line.split(|c| !is_word(c))).filter(|&name| seen.insert(name)).collect();
    if names.iter().all(|name| find(CUDA, name).or_else(|| find(NEEDLESS, name)).is_none()) {
        return error;
    }
    let entry = |name: &&str| {
        let needless = || find(NEEDLESS, name).map(|reason| format!("\n  `{name}` is left out: {reason}"));
        spelling(name).map(|it| format!("\n  `{name}` is `{it}`")).or_else(needless)
    };
    let (help, entries) = (error.help().to_owned(), names.iter().filter_map(entry).collect::<String>());
    error.advise(format!("{help}\nthis looks like CUDA, which `heddle sim` runs from a `.cu` file; in Heddle{entries}"))
}

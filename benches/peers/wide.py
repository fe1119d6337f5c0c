#!/usr/bin/env python3
"""Time `heddle sim` beside PoCL, which runs the same kernels natively and counts nothing. One thread each.

    wide.py [--heddle PATH] [--kernels FILE.py] [--none R] [--timed R] [--checked R]

A kernel is written once, and compiled as CUDA and as OpenCL. Every output must equal PoCL's.
The three columns are counters alone, counters with the default model of time, and those with the sanitizer too.
Exits 1 if an output differs, or if a column's geometric mean takes more than R times PoCL's time.
Needs Debian's pocl-opencl-icd, numpy, pyopencl and a CUDA compiler.
"""

import argparse
import os
import runpy
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from compare import HERE, reply

CUDA = """
#define KERNEL extern "C" __global__ void
#define GLOBAL
#define SHARED __shared__
#define ID ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define THREAD ((int)threadIdx.x)
#define THREADS ((int)(gridDim.x * blockDim.x))
#define SYNC __syncthreads()
#define atomic_add atomicAdd
#define atomic_min atomicMin
#define atomic_cmpxchg atomicCAS
typedef unsigned uint; typedef unsigned char uchar; typedef unsigned long long ulong64;
"""
OPENCL = """
#define KERNEL kernel void
#define GLOBAL global
#define SHARED local
#define ID ((int)get_global_id(0))
#define THREAD ((int)get_local_id(0))
#define THREADS ((int)get_global_size(0))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
typedef ulong ulong64;
"""
BLOCK = 256
COLUMNS = {"none": ["--model", "none", "--no-sanitize"], "timed": ["--no-sanitize"], "checked": ["--sanitize"]}


def native(source: str, name: str, threads: int, arguments: list[Any]) -> tuple[float, Any]:
    """The median seconds of a launch, and the last argument after it."""
    context = cl.Context([cl.get_platforms()[0].get_devices()[0]])
    queue = cl.CommandQueue(context)
    kernel = cl.Kernel(cl.Program(context, OPENCL + source).build(), name)
    flags, seconds = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, []
    for _ in range(9):
        given = [cl.Buffer(context, flags, hostbuf=a) if isinstance(a, np.ndarray) else a for a in arguments]
        kernel.set_args(*given)
        began = time.perf_counter()
        cl.enqueue_nd_range_kernel(queue, kernel, (threads,), (BLOCK,))
        queue.finish()
        seconds.append(time.perf_counter() - began)
    output = np.empty_like(arguments[-1])
    cl.enqueue_copy(queue, output, given[-1])
    return statistics.median(seconds[2:]), output


def simulated(command: list[object], output: Path, expected: Any) -> float:
    """The median seconds of three launches."""
    seconds: list[float] = []
    for _ in range(3):
        seconds.append(reply(*command)["launches"][0]["seconds"])
        if not np.array_equal(np.load(output), expected):
            sys.exit(f"the output differs from PoCL's: {command}")
    return statistics.median(seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--heddle", type=Path, default=Path("target/release/heddle"))
    parser.add_argument("--kernels", type=Path, default=HERE / "wide_kernels.py")
    for column in COLUMNS:
        parser.add_argument(f"--{column}", type=float, default=float("inf"), metavar="R")
    options = parser.parse_args()
    kernels = runpy.run_path(str(options.kernels))
    # PoCL reads this when it is first asked for a device.
    os.environ["POCL_MAX_PTHREAD_COUNT"] = "1"
    ratios: dict[str, list[float]] = {column: [] for column in COLUMNS}
    for make in kernels["CASES"]:
        name, (threads, arguments) = make.__name__, make(np.random.default_rng(2027))
        peer, expected = native(kernels["SOURCE"], name, threads, arguments)
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            (scratch / "kernels.cu").write_text(CUDA + kernels["SOURCE"])
            command: list[object] = [options.heddle, "sim", scratch / "kernels.cu", "--kernel", name, "--jobs", 1]
            command += ["--blocks", threads // BLOCK, "--threads", BLOCK, "--out", scratch / "out", "--json"]
            for number, argument in enumerate(arguments):
                if isinstance(argument, np.ndarray):
                    np.save(scratch / f"{number}.npy", argument)
                    command += ["--arg", f"@{scratch}/{number}.npy"]
                else:
                    command += ["--arg", f"i32:{argument}"]
            output = scratch / "out" / f"arg{len(arguments) - 1}.npy"
            for column, flags in COLUMNS.items():
                ratios[column].append(simulated([*command, *flags], output, expected) / peer)
        row = "  ".join(f"{column} {found[-1]:6.1f}" for column, found in ratios.items())
        print(f"{name:10} PoCL {peer * 1e3:6.2f} ms  {row}", flush=True)
    means = {column: statistics.geometric_mean(found) for column, found in ratios.items()}
    print("times PoCL's time:", ", ".join(f"{c} {means[c]:.1f} (most {max(r):.1f})" for c, r in ratios.items()))
    return any(mean > getattr(options, column) for column, mean in means.items())


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Time `heddle sim` on five CUDA kernels, one thread each: `--sanitize` beside `oclgrind --data-races`, and
the plain run beside plain Oclgrind and the same kernel in Heddle.

    sanitize.py [--heddle PATH] [--at-least RATIO] [KERNEL ...]

Needs Debian's oclgrind, NVRTC or nvcc, and numpy and pyopencl. Every time is the kernel's alone.
Exits 1 if an output is wrong or the geometric mean against Oclgrind is under RATIO.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from cases import CASES
from compare import HERE, reply, simulate

OPTIONS = {
    "plain": ["--model", "none", "--no-sanitize"],
    "timed": ["--model", "timing", "--no-sanitize"],
    "sanitized": ["--model", "none", "--sanitize"],
}


def time_cuda(heddle: Path, kernel: str, scratch: Path) -> dict[str, float]:
    """The median of seven runs with each of the options, which take turns."""
    case = CASES[kernel]()
    blocks = [whole // group for whole, group in zip(case.global_size, case.group_size, strict=True)]
    command: list[object] = [heddle, "sim", HERE / "kernels.cu", "--kernel", kernel, "--jobs", 1, "--json"]
    command += ["--blocks", ",".join(map(str, blocks)), "--threads", ",".join(map(str, case.group_size))]
    for position, value in enumerate(case.arguments):
        if isinstance(value, np.ndarray):
            np.save(scratch / f"in{position}.npy", value)
            command += ["--arg", f"@{scratch}/in{position}.npy"]
        else:
            command += ["--arg", f"{value.dtype.kind}32:{value}"]
    command += ["--arg", f"zeros:f32:{case.expected.size}", "--out", scratch]

    def seconds(options: list[str]) -> float:
        taken: float = reply(*command, *options)["launches"][0]["seconds"]
        if not np.array_equal(np.load(scratch / f"arg{len(case.arguments)}.npy"), case.expected.ravel()):
            sys.exit(f"{kernel}: the simulator's output is wrong")
        return taken

    rounds = [{name: seconds(options) for name, options in OPTIONS.items()} for _ in range(7)]
    return {name: statistics.median(it[name] for it in rounds) for name in OPTIONS}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--heddle", type=Path, default=Path("target/release/heddle"))
    parser.add_argument("--at-least", type=float, default=0)
    parser.add_argument("kernels", nargs="*", default=list(CASES), metavar="KERNEL")
    options = parser.parse_args()
    ahead, plainly_ahead, behind, modelled = [], [], [], []
    for kernel in options.kernels:
        with tempfile.TemporaryDirectory() as scratch:
            ours = time_cuda(options.heddle, kernel, Path(scratch))
            native, timed = (simulate(options.heddle, kernel, Path(scratch), it)[0] for it in ("none", "timing"))
        plain, checked = (
            reply("oclgrind", "--num-threads", 1, *flags, sys.executable, HERE / "opencl_peer.py", kernel)["seconds"]
            for flags in ([], ["--data-races"])
        )
        ahead.append(checked / ours["sanitized"])
        plainly_ahead.append(plain / ours["plain"])
        behind.append(ours["plain"] / native)
        modelled += [ours["timed"] / ours["plain"], timed / native]
        times = "  ".join(f"{name} {seconds:.4f} s" for name, seconds in ours.items())
        times += f"  in Heddle {native:.4f} s, timed {timed:.4f} s"
        print(f"{kernel:10} {times}  Oclgrind {plain:.2f} s, with races {checked:.2f} s", flush=True)
    ratio = statistics.geometric_mean(ahead)
    print(f"--sanitize has {ratio:.0f} times the speed of Oclgrind's race detector (least {min(ahead):.0f})")
    print(f"PTX has {statistics.geometric_mean(plainly_ahead):.0f} times Oclgrind's (least {min(plainly_ahead):.0f})")
    print(f"PTX takes {statistics.geometric_mean(behind):.2f} times as long as Heddle (most {max(behind):.2f})")
    print(f"timing takes {statistics.geometric_mean(modelled):.2f} times as long as none (most {max(modelled):.2f})")
    return 0 if ratio >= options.at_least else 1


if __name__ == "__main__":
    sys.exit(main())

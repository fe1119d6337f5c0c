#!/usr/bin/env python3
"""Measure how CPU time and peak memory grow when a program, a data file or a grid is ten times as large.

Every answer is checked. Needs GNU time (Debian's `time`). Exits 1 if an answer is wrong, or if a job grows much faster
than its size.
"""

import argparse
import json
import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

# Linear growth gives 10. Caches make a large job somewhat dearer for each element, and quadratic growth gives 100.
MOST_GROWTH = 25
# Each input goes through the names that the earlier ones defined.
QUADRATIC = ["repl_inputs"]


@dataclass(frozen=True)
class Job:
    """A call of the command on `main.hed`, and text that its output must have."""

    program: str
    answer: str
    call: str = "run main.hed"
    files: dict[str, str | bytes] = field(default_factory=dict)
    typed: str = ""


def lines(texts: Iterable[str]) -> str:
    return "\n".join(texts) + "\n"


def result(value: int) -> str:
    return f"result: {value}\n"


def functions(n: int) -> Job:
    items = lines(f"fn f{i + 1}(x: i32) -> i32 {{ f{i}(x) + 1 }}" for i in range(n))
    return Job(f"fn f0(x: i32) -> i32 {{ x }}\n{items}fn main() -> i32 {{ f{n}(0) }}", result(n))


def constants(n: int) -> Job:
    items = lines(f"const C{i + 1} = C{i} + 1; struct S{i} {{ x: i32 }}" for i in range(n))
    return Job(f"const C0 = 0;\n{items}fn main() -> i32 {{ C{n} }}", result(n))


def statements(n: int) -> Job:
    body = lines(f"var x{i + 1} = x{i}; if x{i} >= 0 {{ x{i + 1} += 1; }}" for i in range(n))
    return Job(f"fn main() -> i32 {{ let x0 = 0;\n{body} x{n} }}", result(n))


def statements_traced(n: int) -> Job:
    return replace(statements(n), call="trace main.hed")


def statements_derived(n: int) -> Job:
    return replace(statements(n), call="check main.hed --derivation text", answer="well-typed")


def functions_printed(n: int) -> Job:
    return replace(functions(n), call="compile main.hed --emit core", answer=f"f{n}(0)")


def functions_loaded(n: int) -> Job:
    return replace(functions(n), call="repl main.hed", typed="main()", answer=f"{n} : i32")


def used_files(n: int) -> Job:
    files: dict[str, str | bytes] = {f"m{i}.hed": f'use "m{(i + 1) % n}"; const C{i} = {i + 1};' for i in range(n)}
    return Job(f'use "m0"; fn main() -> i32 {{ C{n - 1} }}', result(n), files=files)


def kernels(n: int) -> Job:
    items = lines(f"kernel k{i}(b: mut global [i32]) threads(32) {{ b[32 * block.x + lane] += 1; }}" for i in range(n))
    launches = lines(f"launch k{i}(b) blocks(1);" for i in range(n))
    return Job(f"{items}fn main() -> i32 {{ let b = alloc global [i32; 32];\n{launches} download(b)[0] }}", result(n))


def one_kernel(body: str, blocks: int = 1) -> str:
    return f"""kernel k(b: mut global [i32]) threads(32) {{
      let s = alloc shared [i32; 32]; let i = 32 * block.x + thread.x; var x = 0;\n{body} b[i] = x; }}
    fn main() -> i32 {{ let b = alloc global [i32; {32 * blocks}]; launch k(b) blocks({blocks}); sum(download(b)) }}"""


def kernel_branches(n: int) -> Job:
    body = lines(f"let y{i} = x + 1; if y{i} > 0 {{ x = y{i}; }}" for i in range(n))
    return Job(one_kernel(body), result(32 * n))


def kernel_barriers(n: int) -> Job:
    return Job(one_kernel("s[thread.x] = x + 1; sync; x = s[31 - thread.x]; sync;\n" * n), result(32 * n))


def kernel_accesses(n: int) -> Job:
    return Job(one_kernel("b[i] = x + 1; x = b[i];\n" * n), result(32 * n))


def device_blocks(n: int) -> Job:
    body = "x += on device { sum([i + 1 for i in 0..1]) };\n" * n
    return Job(f"fn main() -> i32 {{ var x = 0;\n{body} x }}", result(n))


def ptx_instructions(n: int) -> Job:
    body = lines(f"add.s32 %r{i + 1}, %r{i}, 1;" for i in range(n))
    text = f""".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry k(.param .u64 out) {{
    .reg .b32 %r<{n + 1}>; .reg .b64 %p; ld.param.u64 %p, [out]; mov.u32 %r0, %tid.x;
    {body} st.global.u32 [%p], %r{n}; ret; }}"""
    return Job("", f"[{n}]", "sim k.ptx --blocks 1 --threads 1 --arg zeros:i32:1", {"k.ptx": text})


def repl_inputs(n: int) -> Job:
    inputs = lines(f"fn f{i}() -> i32 {{ 1 }}\nlet x{i + 1} = x{i} + f{i}();" for i in range(n))
    return Job("", f"x{n}: i32 = {n}\n", "repl", typed="let x0 = 0;\n" + inputs)


def repl_lines_of_an_input(n: int) -> Job:
    return Job("", f"x: i32 = {n}\n", "repl", typed="let x = sum([\n" + "1,\n" * n + "]);\n")


def reading(name: str, content: str | bytes, ty: str, measure: str, answer: int) -> Job:
    types = "struct Csr { ptr: [i32], idx: [i32], val: [f64] } struct Row { x: i32, y: f64 }"
    program = f"{types} fn main(a: {ty}) -> i32 {{ {measure} }}"
    return Job(program, result(answer), f"run main.hed --arg a=@{name} --on interp", {name: content})


def entries(n: int) -> str:
    """Distinct positions from 1, ten for each row, in no order."""
    return lines(f"{i * 7919 % (n // 10) + 1} {10 - i // (n // 10)} {i}.5" for i in range(n))


def matrix_market(n: int) -> Job:
    head = f"%%MatrixMarket matrix coordinate real general\n{n // 10} 10 {n}\n"
    return reading("a.mtx", head + entries(n), "Csr", "len(a.val)", n)


def edge_list(n: int) -> Job:
    return reading("a.edges", entries(n), "[[(i32, f64)]]", "len(flatten(a))", n)


def csv_rows(n: int) -> Job:
    return reading("a.csv", "x,y\n" + lines(f"{i},{i}.5" for i in range(n)), "[Row]", "a[len(a) - 1].x + 1", n)


def json_numbers(n: int) -> Job:
    return reading("a.json", json.dumps(list(range(1, n + 1))), "[i32]", "a[len(a) - 1]", n)


def npy_numbers(n: int) -> Job:
    header = f"{{'descr': '>i4', 'fortran_order': True, 'shape': (10, {n // 10}), }}".ljust(117) + "\n"
    content = b"\x93NUMPY\x01\x00\x76\x00" + header.encode() + struct.pack(">i", 1) * n
    return reading("a.npy", content, "[i32; _, _]", "sum(a)", n)


def grid(n: int, call: str) -> Job:
    return Job(one_kernel("s[thread.x] = 1; sync; x = s[31 - thread.x];", n), result(32 * n), call)


def blocks_interpreted(n: int) -> Job:
    return grid(n, "run main.hed --on interp")


def blocks_simulated(n: int) -> Job:
    return grid(n, "run main.hed --on sim --jobs 1")


def launches(n: int) -> Job:
    program = f"""kernel k(b: mut global [i32]) threads(32) {{ b[32 * block.x + lane] += 1; }}
    fn main() -> i32 {{ let b = alloc global [i32; 32];
    for _ in 0..{n} {{ launch k(b) blocks(1); }} download(b)[0] }}"""
    return Job(program, result(n))


def tasks(n: int, place: str) -> Job:
    """Each round is a launch, an `after` and a copy, on its own cell, in the next of 64 streams. One wait ends it."""
    rounds = n // 3
    program = f"""kernel k(x: mut global [i32], one: global [i32]) threads(1) {{ x[block.x] += one[0]; }}
    fn main() -> i32 {{ let streams = [stream(0) for _ in 0..64];
    let (x, back, one) = (alloc global [i32; {rounds}], alloc host [i32; {rounds}], upload([1]));
    var last = record();
    for i in 0..{rounds} {{ on streams[i % 64] {{
      launch k(x[i..i + 1], one) blocks(1); after(last); copy_async(back[i..i + 1], x[i..i + 1]); last = record(); }} }}
    wait(last); sum(download(back)) }}"""
    return Job(program, result(rounds), f"run main.hed --on {place} --jobs 1")


def tasks_interpreted(n: int) -> Job:
    return tasks(n, "interp")


def tasks_simulated(n: int) -> Job:
    return tasks(n, "sim")


# Each job, with the smaller of its two sizes.
JOBS: dict[Callable[[int], Job], int] = {
    functions: 5_000,
    constants: 5_000,
    statements: 2_000,
    statements_traced: 500,
    statements_derived: 500,
    functions_printed: 2_000,
    functions_loaded: 2_000,
    used_files: 1_000,
    kernels: 300,
    kernel_branches: 500,
    kernel_barriers: 500,
    kernel_accesses: 1_000,
    device_blocks: 100,
    ptx_instructions: 10_000,
    repl_inputs: 300,
    repl_lines_of_an_input: 5_000,
    matrix_market: 200_000,
    edge_list: 200_000,
    csv_rows: 200_000,
    json_numbers: 500_000,
    npy_numbers: 2_000_000,
    blocks_interpreted: 2_000,
    blocks_simulated: 50_000,
    launches: 1_000,
    tasks_interpreted: 10_000,
    tasks_simulated: 10_000,
}


def measure(heddle: Path, job: Job, rounds: int) -> tuple[float, float]:
    """The least CPU seconds and the least peak megabytes of some runs."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, runs = Path(scratch), []
        for name, content in {"main.hed": job.program, "typed": job.typed, **job.files}.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        # A child's peak starts at that of the process that forked it, so a small process has to be its parent.
        command = ["time", "--format", "%M", "--output", "peak", str(heddle), *job.call.split()]
        for _ in range(rounds):
            with (folder / "typed").open() as typed, (folder / "said").open("w") as said:
                process = subprocess.Popen(command, cwd=folder, stdin=typed, stdout=said, stderr=said)
                _, process.returncode, usage = os.wait4(process.pid, 0)
            output = (folder / "said").read_text()
            if process.returncode != 0 or job.answer not in output:
                sys.exit(f"`heddle {job.call}` did not give {job.answer!r}:\n{output[:2000]}")
            runs.append((usage.ru_utime + usage.ru_stime, 1024 * int((folder / "peak").read_text()) / 1e6))
    return min(seconds for seconds, _ in runs), min(peak for _, peak in runs)


def main() -> None:
    jobs = {job.__name__: job for job in JOBS}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="JOB", help=f"default: all of {', '.join(jobs)}")
    parser.add_argument("--heddle", type=Path, default=Path("target/release/heddle"), help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    options = parser.parse_args()
    if unknown := set(options.names) - set(jobs):
        parser.error(f"there is no job {', '.join(sorted(unknown))}")
    print("| job | size | CPU s | at ten times | growth | peak MB | at ten times | growth |\n" + "|---" * 8 + "|")
    steep = []
    for name in options.names or jobs:
        size = JOBS[jobs[name]]
        small, large = (measure(options.heddle.absolute(), jobs[name](n), options.rounds) for n in (size, 10 * size))
        time, memory = large[0] / small[0], large[1] / small[1]
        figures = f"{small[0]:.2f} | {large[0]:.2f} | {time:.1f} | {small[1]:.0f} | {large[1]:.0f} | {memory:.1f}"
        print(f"| {name.replace('_', ' ')} | {size:,} | {figures} |", flush=True)
        steep += [name] if max(time, memory) > MOST_GROWTH and name not in QUADRATIC else []
    if steep:
        sys.exit(f"these grow over {MOST_GROWTH} times: {', '.join(steep)}")


if __name__ == "__main__":
    main()

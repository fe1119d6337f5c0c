#!/usr/bin/env python3
"""Simulate what record.py ran on a card, and print the two side by side as Markdown. It needs no GPU.

    tables.py [--heddle PATH] [--machine NAME] RECORD

Exits 1 if the record is of other kernels or launches, or if a result is not the card's.
Needs numpy and NVRTC from benches/requirements.txt.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import instructions
import numpy as np
from card import HERE, Array, both, compiled
from launches import Case, Launch, cases, digest
from record import Record, output_of, read

Table = Iterator[list[object]]


@dataclass
class Compared:
    case: Case
    # The card's counters and times, and the simulator's report of the launch.
    counted: Record
    timed: Record
    launch: Record
    speeds: Record

    def measured(self) -> float:
        return float(self.counted["whole"]["ns"] / 1000)

    def modelled(self) -> float:
        return float(self.launch["cycles"] / self.speeds["clock_ghz"] / 1000)

    def error(self) -> float:
        return self.modelled() / self.measured() - 1

    def megabytes(self) -> list[float]:
        """To and from DRAM, measured and modelled."""
        cycles, whole = self.launch["bounds"].get("dram", 0), self.counted["whole"]
        return [
            (whole["read"] + whole["written"]) / 1e6,
            cycles / self.speeds["clock_ghz"] * self.speeds["dram_gbps"] / 1e6,
        ]


def simulate(heddle: Path, ptx: str, launch: Launch, machine: str) -> tuple[Record, Array]:
    """The launch's report and its result."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "kernel.ptx").write_text(ptx)
        command = [
            str(heddle),
            "sim",
            f"{folder}/kernel.ptx",
            "--no-sanitize",
            "--machine",
            machine,
            "--out",
            scratch,
            "--json",
            "--jobs=1",
        ]
        command += ["--blocks={},{}".format(*both(launch.blocks)), "--threads={},{}".format(*both(launch.threads))]
        for position, value in enumerate(launch.arguments):
            if isinstance(value, np.ndarray):
                np.save(folder / f"in{position}.npy", value)
            command += ["--arg", f"i32:{value}" if isinstance(value, int) else f"@{folder}/in{position}.npy"]
        return json.loads(output_of(*command))["launches"][0], np.load(folder / "arg0.npy")


def entry(kernel: str) -> str:
    """A module with only this kernel, which is quicker to read."""
    head, *entries = compiled("kernels.cu").split(".visible .entry ")
    return head + ".visible .entry " + next(it for it in entries if it.startswith(f"{kernel}("))


def percent(errors: Iterable[float]) -> str:
    return f"{100 * statistics.mean(map(abs, errors)):.0f} %"


def figure(value: float) -> str:
    return f"{value:.{(value < 100) + (value < 10)}f}"


def counters(compared: list[Compared]) -> Table:
    yield ["counter", "launches", "equal", "mean error", "farthest launch", "measured", "simulated"]
    for it in compared:
        it.counted["bank_conflicts"] = it.counted["load_conflicts"] + it.counted["store_conflicts"]
    for name in (it for it in compared[0].counted if it in compared[0].launch["counters"]):
        each = [(it.case.name, it.counted[name], it.launch["counters"][name]) for it in compared]
        each = [it for it in each if it[1] or it[2]]
        errors = [abs(ours - real) / max(ours, real) for _, real, ours in each]
        case, real, ours = each[errors.index(max(errors))]
        farthest = [case, f"{real:,}", f"{ours:,}"] if real != ours else [""] * 3
        yield [f"`{name}`", len(each), errors.count(0), percent(errors), *farthest]


def times(timed: list[Compared]) -> Table:
    yield ["launch", "measured, µs", "modelled", "error", "DRAM, MB", "modelled"]
    for it in timed:
        cells = [figure(it.measured()), figure(it.modelled()), f"{100 * it.error():+.0f} %"]
        yield [it.case.name, *cells, *(f"{size:.0f}" for size in it.megabytes())]


def summary(timed: list[Compared]) -> Table:
    yield ["kernels", "count", "mean error"]
    for group in dict.fromkeys(it.case.group for it in timed):
        errors = [it.error() for it in timed if it.case.group == group]
        yield [group, len(errors), percent(errors)]
    yield ["**all**", len(timed), percent(it.error() for it in timed)]


def figures(measured: dict[str, float], speeds: Record) -> Table:
    yield ["figure", "measured", "in the machine's file"]
    for field in dict.fromkeys(it.split(",")[0] for it in measured):
        each = [(name.partition(", ")[2], value) for name, value in measured.items() if name.split(",")[0] == field]
        cells = (f"{figure(value)} ({how})" if how else figure(value) for how, value in each)
        yield [f"`{field}`", "; ".join(cells), f"{speeds[field]:g}"]


def differences(measured: dict[str, str], simulated: dict[str, str]) -> Table:
    differing = [f"`{name}`" for name, it in simulated.items() if measured[name] != it]
    yield ["instructions", "with all of the card's results", "the others"]
    yield [len(simulated), len(simulated) - len(differing), ", ".join(differing)]


def markdown(table: Table) -> str:
    titles, *rows = table
    lines = [f"| {' | '.join(map(str, row))} |\n" for row in (titles, *rows)]
    return "".join([lines[0], "|---" * len(titles) + "|\n", *lines[1:]])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--heddle", type=Path, default=HERE.parents[1] / "target/release/heddle")
    parser.add_argument("--machine", default="h100")
    parser.add_argument("record", type=Path)
    options = parser.parse_args()
    record, problems = read(options.record), []
    speeds = json.loads(output_of(str(options.heddle), "machines", options.machine, "--json"))["machines"][0]["time"]
    if record["setting"]["ptx"] != digest(compiled("kernels.cu").encode()):
        sys.exit("the record is of other PTX: kernels.cu has changed, or NVRTC is not that of benches/requirements.txt")

    def compare(case: Case) -> Compared:
        launch, timed = case.launch(case.share or 0), record["times"].get(case.name, {})
        if timed.get("launch") != launch.digest():
            sys.exit(f"{case.name}: the record is not of this launch")
        machine = options.machine + (f",slice={case.share}" if case.share else "")
        report, result = simulate(options.heddle, entry(launch.kernel), launch, machine)
        if digest(result.tobytes()) != timed["result"]:
            problems.append(f"{case.name}: the result is not the card's")
        return Compared(case, record["counters"][case.name], timed, report, speeds)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        compared = list(pool.map(compare, cases()))
    timed = [it for it in compared if it.case.is_timed]
    tables = {"card counters": counters(compared), "card summary": summary(timed), "card times": times(timed)}
    _, results = simulate(options.heddle, instructions.ptx(), instructions.launch(), options.machine)
    tables["card instructions"] = differences(record["instructions"], instructions.digests(results))
    tables["card figures"] = figures(record["figures"], speeds)
    for name, table in tables.items():
        print(f"<!-- {name} -->\n{markdown(table)}")
    print(*problems, sep="\n", end="", file=sys.stderr)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Plant a random sample of bugs with `cargo mutants`, one at a time, and count those that the tests catch.

It needs cargo-mutants, cargo-nextest and Linux's prlimit. It works on a copy of the tree in target/mutation/.
"""

import argparse
import itertools
import json
import os
import random
import re
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target/mutation"
TREE = WORK / "tree"
CRATES = ["heddle-interpreter", "heddle-compiler", "heddle-gpu-sim", "heddle-cuda"]
WITH_UNIT_TESTS = {"heddle-gpu-sim", "heddle-cuda"}
ROUNDS = ["own", "unit", "others"]
# These test targets are about other crates.
UNRELATED_TESTS = {"races", "data"}
MEMORY_BYTES = 8 << 30
DEADLOCK_SECONDS = 900
VERDICTS = {"CaughtMutant": "caught", "Timeout": "timed out", "MissedMutant": "missed", "Unviable": "unviable"}


@dataclass(frozen=True, order=True)
class Mutant:
    name: str
    crate: str
    file: str


@dataclass(frozen=True)
class Round:
    packages: list[str]
    targets: list[str]
    # For each test. A limit on processor time, unlike one on the clock, does not blame a mutant for a busy machine.
    seconds: int


def output(*command: str, folder: Path = TREE) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def copy_tree() -> None:
    """Writes only what has changed, so that Cargo keeps the rest of its last build."""
    listed = output("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", folder=ROOT).split("\0")
    copies = {TREE / name: (ROOT / name).read_bytes() for name in listed if (ROOT / name).is_file()}
    for stale in [path for path in TREE.rglob("*") if path.is_file() and path not in copies]:
        stale.unlink()
    for path, content in copies.items():
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def limit_tests(seconds: int) -> None:
    host = output("rustc", "--print", "host-tuple").strip().upper().replace("-", "_")
    os.environ[f"CARGO_TARGET_{host}_RUNNER"] = f"prlimit --cpu={seconds}:{seconds + 5} --as={MEMORY_BYTES} --core=0"


def all_mutants() -> list[Mutant]:
    listed = json.loads(output("cargo", "mutants", "--list", "--json", *(f"--package={it}" for it in CRATES)))
    return sorted(Mutant(it["name"], it["package"], it["file"]) for it in listed)


def rounds(crate: str) -> dict[str, Round]:
    """Cheapest first. Only a round's survivors go on to the next."""
    packages = json.loads(output("cargo", "metadata", "--no-deps", "--format-version=1"))["packages"]
    tests = [(it["name"], target["name"]) for it in packages for target in it["targets"] if target["kind"] == ["test"]]
    own = [f"--test={name}" for package, name in tests if package == crate]
    others = [f"--test={name}" for package, name in tests if package != crate and name not in UNRELATED_TESTS]
    # Naming every package gives the dependencies one set of features, and so one build.
    workspace = [it["name"] for it in packages]
    unit = {"unit": Round([crate], ["--lib"], 60)} if crate in WITH_UNIT_TESTS else {}
    return {"own": Round(workspace, own, 8), **unit, "others": Round(workspace, others, 60)}


def require_passing(packages: list[str], targets: list[str]) -> None:
    """A test that fails already would seem to catch every mutant. The tool's own baseline tests other packages."""
    command = ["cargo", "nextest", "run", "--cargo-profile=mutants", "--cargo-quiet", "--status-level=fail"]
    subprocess.run([*command, *(f"--package={it}" for it in packages), *targets], cwd=TREE, check=True)


def run_round(mutants: list[Mutant], tests: Round, folder: Path) -> dict[Mutant, str]:
    command = ["cargo", "mutants", "--in-place", "--baseline=skip", "--caught", "--unviable"]
    command += [f"--timeout={DEADLOCK_SECONDS}", f"--output={folder}", f"--package={mutants[0].crate}"]
    command += [f"--test-package={it}" for it in tests.packages] + [f"--cargo-arg={it}" for it in tests.targets]
    command += [f"--file={it.file}" for it in mutants] + [f"--re=^{escaped(it.name)}$" for it in mutants]
    folder.mkdir(parents=True, exist_ok=True)
    status = subprocess.run(command, cwd=TREE, check=False).returncode
    # 2 and 3 say that a mutant was missed or timed out.
    if status not in (0, 2, 3):
        raise SystemExit(f"cargo mutants ended with status {status}")
    verdicts = {}
    for outcome in json.loads((folder / "mutants.out/outcomes.json").read_text())["outcomes"]:
        log = (folder / "mutants.out" / outcome["log_path"]).read_text(errors="replace")
        ran_away = re.search(r"SIGXCPU|SIG 24|signal 24", log) is not None
        verdicts[outcome["scenario"]["Mutant"]["name"]] = "timed out" if ran_away else VERDICTS[outcome["summary"]]
    # A mutant that deletes a field is run whether or not `--re` matches it.
    return {it: verdicts[it.name] for it in mutants}


def escaped(name: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", name)


def print_tally(verdicts: dict[Mutant, str]) -> None:
    for mutant in sorted(it for it in verdicts if verdicts[it] == "missed"):
        print("missed:", mutant.name)
    print(f"\n{'':18}", *(f"{it:>10}" for it in [*VERDICTS.values(), "killed"]))
    for row in [*CRATES, "all"]:
        counts = Counter(verdict for mutant, verdict in verdicts.items() if row in (mutant.crate, "all"))
        killed, viable = counts["caught"] + counts["timed out"], counts.total() - counts["unviable"]
        share = f"{killed / viable:.1%}" if viable else "-"
        print(f"{row:18}", *(f"{counts[it]:10}" for it in VERDICTS.values()), f"{share:>10}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--size", type=int, default=150, help="how many mutants to draw")
    parser.add_argument("--only", default="", metavar="REGEX", help="draw only from the mutants that match")
    parser.add_argument(
        "--rounds", nargs="+", choices=ROUNDS, default=ROUNDS, help="which tests to run; all by default"
    )
    options = parser.parse_args()
    began = time.monotonic()
    copy_tree()
    os.environ.update(CARGO_TARGET_DIR=str(WORK / "build"), CARGO_BUILD_JOBS="1", NEXTEST_TEST_THREADS="1")
    os.environ.update(RUST_BACKTRACE="0", INSTA_UPDATE="no")
    os.nice(19)
    population = [it for it in all_mutants() if re.search(options.only, it.name)]
    sample = random.Random(options.seed).sample(population, min(options.size, len(population)))
    verdicts = dict.fromkeys(sample, "missed")
    passing: set[str] = set()
    for name, crate in itertools.product(options.rounds, CRATES):
        alive = [it for it in sample if it.crate == crate and verdicts[it] == "missed"]
        if alive and (tests := rounds(crate).get(name)):
            limit_tests(tests.seconds)
            if untried := [it for it in tests.targets if it not in passing]:
                require_passing(tests.packages, untried)
                passing.update(untried)
            verdicts |= run_round(alive, tests, WORK / f"logs/{crate}-{name}")
    print_tally(verdicts)
    print(f"{len(sample)} of {len(population)} mutants, seed {options.seed}, {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()

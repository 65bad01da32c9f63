#!/usr/bin/env python3
"""Tries seeded one-byte accesses outside blocks, and prints a table of what each setting catches."""

from __future__ import annotations

import argparse
import itertools
import random
import re
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness

GIB = 1 << 30
NEAR_BYTES = 4096
# A write further from a pinned block could leave its padding and damage host memory.
PINNED_WRITE_BYTES = 256
# Each case takes one more stack frame than the one before it, and findings keep only so many.
CASES_PER_PROCESS = 24
KINDS = ("device", "pitched", "stream-ordered", "managed", "pinned")
ACCESSES = ("write", "read")
SIDES = ("before", "after")
SETTINGS = {
    "default": "",
    "`align=1`": "align=1",
    "`guard=front`": "guard=front",
    "`guard=canary`": "guard=canary",
}
# Most of the time goes on making contexts, and one with a single queue is made sooner.
QUICK_START = {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}
CATCHES = {"error[out-of-bounds]", "error[kernel-fault]"}


class Case(NamedTuple):
    kind: str
    access: str
    side: str
    size: int
    distance: int  # 1 is the first byte outside the block, and 0 the last one inside


class Outcome(NamedTuple):
    caught: dict[Case, bool]
    processes: int


def spread(choose: random.Random, low: int, high: int, count: int) -> list[int]:
    """One number from each of count equal steps of the logarithmic scale."""
    return [round(low * (high / low) ** ((step + choose.random()) / count)) for step in range(count)]


def distances(choose: random.Random, kind: str, access: str) -> list[int]:
    if (kind, access) == ("pinned", "write"):
        return [1, *spread(choose, 2, PINNED_WRITE_BYTES, 3), PINNED_WRITE_BYTES]
    far = spread(choose, NEAR_BYTES + 1, GIB, 2)
    return [1, *spread(choose, 2, NEAR_BYTES, 3), NEAR_BYTES, *far, *([GIB] if kind == "device" else [])]


def table_cases(seed: int) -> list[Case]:
    choose = random.Random(seed)
    cases = []
    for kind, access in itertools.product(KINDS, ACCESSES):
        places = [(side, distance) for side in SIDES for distance in distances(choose, kind, access)]
        sizes = [1, GIB, *spread(choose, 1, GIB, len(places) - 2)]
        choose.shuffle(sizes)
        cases += [Case(kind, access, side, size, distance) for (side, distance), size in zip(places, sizes)]
    return cases


def try_in_turn(cases: Sequence[Case], options: str) -> Outcome:
    """A fault ends its process, so the next process starts at the following case."""
    caught: dict[Case, bool] = {}
    done = processes = 0
    while done < len(cases):
        batch = cases[done : done + CASES_PER_PROCESS]
        command = [str(harness.BUILD / "kernels/sweep"), *(",".join(map(str, case)) for case in batch)]
        run = harness.run(command, f"instrument=off,dumps=0,log=off,{options}".rstrip(","), env=QUICK_START)
        outputs = re.split(r"^case \d+\n", run.stderr, flags=re.MULTILINE)[1:]
        if not outputs or run.status not in (0, harness.ERROR_STATUS):
            raise RuntimeError(f"the sweep's program failed{run}")
        for case, output in zip(batch, outputs):
            caught[case] = any(finding.label in CATCHES for finding in harness.parse_findings(output))
        done += len(outputs)
        processes += 1
    return Outcome(caught, processes)


def try_all(cases: Sequence[Case], options: str = "") -> Outcome:
    shares = [cases[first :: harness.PARALLEL_RUNS] for first in range(harness.PARALLEL_RUNS)]
    with ThreadPoolExecutor(harness.PARALLEL_RUNS) as pool:
        outcomes = list(pool.map(lambda share: try_in_turn(share, options), shares))
    caught = {case: hit for outcome in outcomes for case, hit in outcome.caught.items()}
    return Outcome(caught, sum(outcome.processes for outcome in outcomes))


def cell(cases: Sequence[Case], outcome: Outcome) -> str:
    hits = [[outcome.caught[case] for case in cases if case.side == side] for side in SIDES]
    return ", ".join(f"{sum(side)}/{len(side)}" for side in hits)


def print_table(cases: Sequence[Case], outcomes: Sequence[Outcome]) -> None:
    print("Each cell is caught/tried before the block, then after it.\n")
    print("| memory | access | distance |", " | ".join(SETTINGS), "|")
    print("|---" * (3 + len(SETTINGS)) + "|")
    for kind, access, near in itertools.product(KINDS, ACCESSES, (True, False)):
        row = [c for c in cases if (c.kind, c.access, c.distance <= NEAR_BYTES) == (kind, access, near)]
        if not row:
            continue
        reach = "to 4 KiB" if near else "4 KiB to 1 GiB"
        if (kind, access) == ("pinned", "write"):
            reach = f"to {PINNED_WRITE_BYTES} B"
        print(f"| {kind} | {access} | {reach} |", " | ".join(cell(row, each) for each in outcomes), "|")
    print("\nWrites beyond 4 KiB store the value that is already there, so only a fault catches them.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--misses", action="store_true", help="also list each write that was missed")
    arguments = parser.parse_args()
    if not harness.has_gpu():
        sys.exit("the sweep needs a GPU")
    cases = table_cases(arguments.seed)
    outcomes = [try_all(cases, options) for options in SETTINGS.values()]
    print_table(cases, outcomes)
    processes = sum(outcome.processes for outcome in outcomes)
    print(f"Seed {arguments.seed}: {len(cases)} cases a setting, {processes} processes.")
    if arguments.misses:
        for setting, outcome in zip(SETTINGS, outcomes):
            for case in cases:
                if case.access == "write" and not outcome.caught[case]:
                    print("missed:", setting, *case)


if __name__ == "__main__":
    main()

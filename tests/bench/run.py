#!/usr/bin/env python3
"""Times each workload natively and under each checker, and prints one Markdown table."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness

WORKLOADS = str(harness.BUILD / "bench/workloads")
SHARED_WORK = "tiny kernel, shared cudart"
SCAN_WORK = "scan of 1 GiB"
COPY_WORK = "device copy of 1 GiB"
TORCH_STEP = str(Path(__file__).with_name("torch_step.py"))
POOLED_WORK = "PyTorch step"
TENSORS_WORK = "PyTorch step, `tensors=1`"
MOST_CUDA_COPIES = 3
MOST_TORCH_PAIRS = 4
TORCH_ROUNDS = 30
TORCH_CORES = 4
SANITIZER = "compute-sanitizer"


@dataclass(frozen=True)
class Mode:
    title: str
    options: str | None = None  # CUDAGUARD_OPTIONS, or None to run without cudaguard
    env: dict[str, str] = field(default_factory=dict)
    prefix: tuple[str, ...] = ()
    copies: int = 3  # of each process: two alike can differ by several percent
    stride: int = 1  # a slow one takes a turn only in every so many rounds
    works: str = ""  # a pattern for the only workloads that it is timed on

    def times(self, name: str) -> bool:
        return bool(re.search(self.works, name))

    def settings(self, folder: str) -> dict[str, str]:
        if self.options is None:
            return self.env
        options = f"log_file={folder}/log-%p,{self.options}".format(folder=folder)
        return {**self.env, "LD_PRELOAD": str(harness.LIBRARY), "CUDAGUARD_OPTIONS": options}

    def for_tensors(self) -> Mode:
        if self.options is not None:
            return replace(self, options=f"tensors=1,{self.options}", copies=min(self.copies, 2))
        return replace(self, env={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}) if self.prefix else self


# One column each. Ratios are to the first.
MODES = [
    Mode("native", copies=5),
    Mode("blocking", env={"CUDA_LAUNCH_BLOCKING": "1"}, copies=2),
    Mode("cudaguard", ""),
    Mode("`instrument=all`", "instrument=all", works="saxpy|stencil|matmul"),
    Mode("`instrument=off`", "instrument=off", copies=1),
    Mode("`budget=0`", "budget=0", copies=5),  # as a long job runs, once the budget is spent
    Mode("`sync=on`", "sync=on", copies=1),
    Mode("`values=1`", "values=1", copies=1),
    Mode("`log=launches`", "log=launches", copies=1),
    Mode("`record`", "record={folder}/recording", copies=1, stride=4),
    Mode("memcheck", prefix=(SANITIZER, "--tool", "memcheck"), copies=1, stride=8),
    Mode("racecheck", prefix=(SANITIZER, "--tool", "racecheck"), copies=1, works="^short"),
]


class Timing(NamedTuple):
    """In microseconds."""

    median: float
    least: float
    most: float


def measure(mode: Mode, program: str, names: list[str], folder: str) -> dict[str, Timing]:
    names = list(filter(mode.times, names))
    if not names:
        return {}
    run = harness.run([*mode.prefix, program, *names], preload=False, env=mode.settings(folder), limit_s=40)
    if run.status != 0:
        print(run, file=sys.stderr)
    lines = (line.split("\t") for line in run.stdout.splitlines() if line.count("\t") == 3)
    return {name: Timing(*map(float, times)) for name, *times in lines}


def measure_cuda(modes: list[Mode], program: str, names: list[str], folder: str) -> list[dict[str, Timing]]:
    """The modes take turns, and each workload keeps the timing of its mode's middle process."""
    runs: list[list[dict[str, Timing]]] = [[] for _ in modes]
    for turn in range(MOST_CUDA_COPIES):
        for mode, done in zip(modes, runs):
            if turn < mode.copies:
                done.append(measure(mode, program, names, folder))
    return [
        {
            name: statistics.median_low(run[name] for run in done)
            for name in names
            if all(name in run for run in done)
        }
        for done in runs
    ]


def start_torch(mode: Mode, folder: str) -> subprocess.Popen[str]:
    command = [*mode.prefix, sys.executable, TORCH_STEP]
    env = {**os.environ, **mode.settings(folder)}
    return subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def read_until(process: subprocess.Popen[str], pattern: str) -> str:
    assert process.stdout
    for line in process.stdout:
        if re.fullmatch(pattern, line.strip()):
            return line
    sys.exit(f"{process.args!r} ended early")


def take_turn(process: subprocess.Popen[str]) -> float:
    print(file=process.stdin, flush=True)
    return float(read_until(process, r"[\d.]+"))


def time_pair(
    native: subprocess.Popen[str], other: subprocess.Popen[str], rounds: int
) -> list[tuple[float, float]]:
    """The step is bound by the host, whose speed drifts. So the two take short turns on the same cores."""
    cores = sorted(os.sched_getaffinity(0))[:TORCH_CORES]
    for process in (native, other):
        print(file=process.stdin, flush=True)
    for process in (native, other):
        read_until(process, "ready")
        for thread in Path(f"/proc/{process.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), cores)
    times = [(take_turn(native), take_turn(other)) for _ in range(2 * rounds)]
    for process in (native, other):
        assert process.stdin
        process.stdin.close()
    return times[rounds:]  # The first half spends what the budget has earned during the start.


def measure_torch(modes: list[Mode], folder: str) -> list[Timing]:
    """One pair uses CUDA at a time, since a process earns budget while it waits for its turn."""
    native, *others = modes
    pairs = [
        (mode, start_torch(native, folder), start_torch(mode, folder))
        for mode in others
        for _ in range(min(mode.copies, MOST_TORCH_PAIRS))
    ]
    for _, *processes in pairs:
        for process in processes:
            read_until(process, "imported")
    times = [(mode, *pair) for mode, a, b in pairs for pair in time_pair(a, b, TORCH_ROUNDS // mode.stride)]
    for _, *processes in pairs:
        for process in processes:
            process.wait()

    usual = statistics.median(first for _, first, _ in times)
    scaled = [(native, first) for _, first, _ in times]
    scaled += [(mode, second * usual / first) for mode, first, second in times]
    quartiles = (statistics.quantiles([time for each, time in scaled if each is mode]) for mode in modes)
    return [Timing(median, lower, upper) for lower, median, upper in quartiles]


def add_torch(modes: list[Mode], columns: list[dict[str, Timing]], names: list[str], folder: str) -> None:
    timed = [(column, mode) for column, mode in zip(columns, modes) if mode.times(POOLED_WORK)]
    cells = [(column, POOLED_WORK, mode) for column, mode in timed]
    if TENSORS_WORK in names:
        cells += [(column, TENSORS_WORK, mode.for_tensors()) for column, mode in timed]
    distinct = list({id(mode): mode for _, _, mode in cells}.values())
    timings = dict(zip(map(id, distinct), measure_torch(distinct, folder)))
    for column, name, mode in cells:
        column[name] = timings[id(mode)]


def figure(value: float) -> str:
    return f"{value:,.{3 if value < 1.2 else 2 if value < 10 else 1 if value < 100 else 0}f}"


def cell(timing: Timing | None, native: Timing | None) -> str:
    if not timing or not native:
        return "failed"
    spread = f"±{(timing.most - timing.least) / 2 / timing.median:.0%}"
    return (
        f"{figure(timing.median)} µs {spread}"
        if timing is native
        else f"{figure(timing.median / native.median)} {spread}"
    )


def print_table(modes: list[Mode], columns: list[dict[str, Timing]], names: list[str]) -> None:
    print("| work |", " | ".join(mode.title for mode in modes), "|")
    print("|---" + "|--:" * len(modes) + "|")
    for name in names:
        cells = (
            cell(times.get(name), columns[0].get(name)) if mode.times(name) else ""
            for mode, times in zip(modes, columns)
        )
        print(f"| {name} |", " | ".join(cells), "|")
    scans = [times.get(SCAN_WORK) for mode, times in zip(modes, columns) if mode.options == "values=1"]
    if scans and scans[0] and COPY_WORK in columns[0]:
        # Each moves 2 GiB: the scan reads its buffer twice, and the copy reads one and writes another.
        scan, copy = (2 * 2**30 / timing.median / 1e3 for timing in (scans[0], columns[0][COPY_WORK]))
        print(f"\nThe scan reads {scan:,.0f} GB/s: {scan / copy:.0%} of a native copy's {copy:,.0f} GB/s.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="only workloads whose name matches")
    parser.add_argument("--modes", default="", metavar="REGEX", help="only these columns, beside native")
    arguments = parser.parse_args()
    if not harness.has_gpu():
        sys.exit("the benchmark needs a GPU")
    if not Path(WORKLOADS).exists():
        sys.exit(f"{WORKLOADS} is missing: run make bench-programs")
    offered = harness.run([WORKLOADS], preload=False).stdout.splitlines()
    everything = [*offered, SHARED_WORK] + [POOLED_WORK, TENSORS_WORK] * harness.has_torch()
    names = [name for name in everything if re.search(arguments.only, name)]
    if not names:
        parser.error("no workload matches")
    modes = MODES[:1] + [mode for mode in MODES[1:] if re.search(arguments.modes, mode.title)]
    if not shutil.which(SANITIZER):
        print(f"{SANITIZER} is not on the PATH, so its columns are left out", file=sys.stderr)
        modes = [mode for mode in modes if not mode.prefix]

    with tempfile.TemporaryDirectory() as folder:
        columns = measure_cuda(modes, WORKLOADS, [name for name in names if name in offered], folder)
        shared = measure_cuda(modes, f"{WORKLOADS}.shared", ["tiny kernel"] * (SHARED_WORK in names), folder)
        for times, timings in zip(columns, shared):
            for timing in timings.values():
                times[SHARED_WORK] = timing
        if POOLED_WORK in names or TENSORS_WORK in names:
            add_torch(modes, columns, names, folder)
        findings = [
            found for log in Path(folder).glob("log-*") for found in harness.parse_findings(log.read_text())
        ]
    print_table(modes, columns, names)
    for finding in findings:
        print(finding.text, file=sys.stderr)
    failed = any(
        name not in times for mode, times in zip(modes, columns) for name in filter(mode.times, names)
    )
    return 1 if findings or failed else 0


if __name__ == "__main__":
    sys.exit(main())

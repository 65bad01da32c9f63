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
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness

WORKLOADS = str(harness.BUILD / "bench/workloads")
TORCH_STEP = str(Path(__file__).with_name("torch_step.py"))
TORCH_WORK = "PyTorch transformer step"
TORCH_TURNS = 11
TORCH_CORES = 4
SANITIZER = "compute-sanitizer"
SCAN_WORK = "scan of 1 GiB"
COPY_WORK = "device copy of 1 GiB"


@dataclass(frozen=True)
class Mode:
    title: str
    options: str | None = None  # CUDAGUARD_OPTIONS, or None to run without cudaguard
    env: dict[str, str] = field(default_factory=dict)
    prefix: tuple[str, ...] = ()


NATIVE = Mode("native")
VALUES = Mode("cudaguard values=1", options="values=1")
# One column each. Ratios are to the first.
MODES = [
    NATIVE,
    Mode("CUDA_LAUNCH_BLOCKING=1", env={"CUDA_LAUNCH_BLOCKING": "1"}),
    Mode("cudaguard", options=""),
    Mode("cudaguard sync=off", options="sync=off"),
    VALUES,
    Mode("compute-sanitizer memcheck", prefix=(SANITIZER, "--tool", "memcheck")),
]


def measure(mode: Mode, workloads: list[str]) -> tuple[dict[str, float], bool]:
    """Microseconds by workload, and whether the program ended cleanly."""
    if not workloads:
        return {}, True
    command = [*mode.prefix, WORKLOADS, *workloads]
    run = harness.run(command, mode.options or "", preload=mode.options is not None, env=mode.env)
    clean = run.status == 0 and not run.findings
    if not clean:
        print(run, file=sys.stderr)
    return {name: float(time) for name, time in re.findall(r"^(.+)\t([\d.]+)$", run.stdout, re.M)}, clean


def start_torch(mode: Mode) -> subprocess.Popen[str]:
    env = {**os.environ, **mode.env}
    if mode.options is not None:
        env |= {"LD_PRELOAD": str(harness.LIBRARY), "CUDAGUARD_OPTIONS": f"log=off,{mode.options}"}
    command = [*mode.prefix, sys.executable, TORCH_STEP]
    return subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def read_until(process: subprocess.Popen[str], pattern: str) -> str:
    assert process.stdout
    for line in process.stdout:
        if re.fullmatch(pattern, line.strip()):
            return line
    sys.exit(f"{process.args!r} ended early")


def measure_torch(modes: list[Mode]) -> list[float]:
    """The step is bound by the host, whose speed drifts, so the modes take turns on the same cores."""
    processes = [start_torch(mode) for mode in modes]
    for process in processes:
        read_until(process, "ready")
    cores = sorted(os.sched_getaffinity(0))[:TORCH_CORES]
    for process in processes:
        for thread in Path(f"/proc/{process.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), cores)
    turns: list[list[float]] = [[] for _ in modes]
    for _ in range(TORCH_TURNS):
        for process, times in zip(processes, turns):
            print(file=process.stdin, flush=True)
            times.append(float(read_until(process, r"[\d.]+")))
    for process in processes:
        process.communicate()
    return [statistics.median(times) for times in turns]


def figure(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def cell(name: str, times: dict[str, float], baseline: dict[str, float]) -> str:
    if name not in times:
        return "failed"
    ratio = (
        f" ({figure(times[name] / baseline[name])}x)" if times is not baseline and name in baseline else ""
    )
    return f"{figure(times[name])} µs{ratio}"


def print_scan_share(scan_us: float, copy_us: float) -> None:
    """Each moves 2 GiB: the scan reads its buffer twice, and the copy reads one and writes another."""
    scan, copy = (2 * 2**30 / microseconds / 1e3 for microseconds in (scan_us, copy_us))
    print(f"\nThe scan reads {scan:,.0f} GB/s: {scan / copy:.0%} of a native copy's {copy:,.0f} GB/s.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="only workloads whose name matches")
    parser.add_argument("--skip-sanitizer", action="store_true", help=f"leave out {SANITIZER}")
    arguments = parser.parse_args()
    if not harness.has_gpu():
        sys.exit("the benchmark needs a GPU")
    if not Path(WORKLOADS).exists():
        sys.exit(f"{WORKLOADS} is missing: run make bench-programs")
    offered = harness.run([WORKLOADS], preload=False).stdout.splitlines()
    names = [name for name in offered + [TORCH_WORK] * harness.has_torch() if re.search(arguments.only, name)]
    if not names:
        parser.error("no workload matches")
    if not arguments.skip_sanitizer and not shutil.which(SANITIZER):
        print(f"{SANITIZER} is not on the PATH, so its column is left out", file=sys.stderr)
        arguments.skip_sanitizer = True

    modes = [mode for mode in MODES if not (arguments.skip_sanitizer and SANITIZER in mode.prefix)]
    columns, clean = zip(*(measure(mode, [name for name in names if name in offered]) for mode in modes))
    if TORCH_WORK in names:
        for times, time in zip(columns, measure_torch(modes)):
            times[TORCH_WORK] = time
    print("| work |", " | ".join(mode.title for mode in modes), "|")
    print("|---" + "|--:" * len(modes) + "|")
    for name in names:
        print(f"| {name} |", " | ".join(cell(name, times, columns[0]) for times in columns), "|")
    scan, copy = columns[modes.index(VALUES)].get(SCAN_WORK), columns[modes.index(NATIVE)].get(COPY_WORK)
    if scan and copy:
        print_scan_share(scan, copy)
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Times each workload natively and under each checker, and prints one Markdown table."""

from __future__ import annotations

import argparse
import re
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness

WORKLOADS = str(harness.BUILD / "bench/workloads")
TORCH_STEP = str(Path(__file__).with_name("torch_step.py"))
SANITIZER = "compute-sanitizer"


@dataclass(frozen=True)
class Mode:
    title: str
    options: str | None = None  # CUDAGUARD_OPTIONS, or None to run without cudaguard
    env: dict[str, str] = field(default_factory=dict)
    prefix: tuple[str, ...] = ()


# One column each. Ratios are to the first.
MODES = [
    Mode("native"),
    Mode("CUDA_LAUNCH_BLOCKING=1", env={"CUDA_LAUNCH_BLOCKING": "1"}),
    Mode("cudaguard", options=""),
    Mode("cudaguard sync=off", options="sync=off"),
    Mode("compute-sanitizer memcheck", prefix=(SANITIZER, "--tool", "memcheck")),
]


@dataclass(frozen=True)
class Program:
    command: list[str]
    workloads: list[str]


def find_programs(only: str) -> list[Program]:
    programs = [Program([WORKLOADS], harness.run([WORKLOADS], preload=False).stdout.splitlines())]
    if harness.has_torch():
        programs.append(Program([sys.executable, TORCH_STEP], ["PyTorch transformer step"]))
    chosen = [Program(p.command, [name for name in p.workloads if re.search(only, name)]) for p in programs]
    return [program for program in chosen if program.workloads]


def measure(mode: Mode, programs: list[Program]) -> tuple[dict[str, float], bool]:
    """Microseconds by workload, and whether every program ended cleanly."""
    times: dict[str, float] = {}
    clean = True
    for program in programs:
        command = [*mode.prefix, *program.command, *program.workloads]
        run = harness.run(command, mode.options or "", preload=mode.options is not None, env=mode.env)
        times |= {
            name: float(time) for name, time in re.findall(r"^(.+)\t([\d.]+)$", run.stdout, re.MULTILINE)
        }
        if run.status != 0 or run.findings:
            print(run, file=sys.stderr)
            clean = False
    return times, clean


def figure(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def cell(name: str, times: dict[str, float], baseline: dict[str, float]) -> str:
    if name not in times:
        return "failed"
    ratio = (
        f" ({figure(times[name] / baseline[name])}x)" if times is not baseline and name in baseline else ""
    )
    return f"{figure(times[name])} µs{ratio}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="only workloads whose name matches")
    parser.add_argument("--skip-sanitizer", action="store_true", help=f"leave out {SANITIZER}")
    arguments = parser.parse_args()
    if not harness.has_gpu():
        sys.exit("the benchmark needs a GPU")
    if not Path(WORKLOADS).exists():
        sys.exit(f"{WORKLOADS} is missing: run make bench-programs")
    programs = find_programs(arguments.only)
    if not programs:
        parser.error("no workload matches")
    if not arguments.skip_sanitizer and not shutil.which(SANITIZER):
        print(f"{SANITIZER} is not on the PATH, so its column is left out", file=sys.stderr)
        arguments.skip_sanitizer = True

    modes = [mode for mode in MODES if not (arguments.skip_sanitizer and SANITIZER in mode.prefix)]
    columns, clean = zip(*(measure(mode, programs) for mode in modes))
    print("| work |", " | ".join(mode.title for mode in modes), "|")
    print("|---" + "|--:" * len(modes) + "|")
    for program in programs:
        for name in program.workloads:
            print(f"| {name} |", " | ".join(cell(name, times, columns[0]) for times in columns), "|")
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())

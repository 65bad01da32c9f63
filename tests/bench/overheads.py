#!/usr/bin/env python3
"""Prints a Markdown table of what cudaguard costs on the host: in calls, at start-up and in memory."""

from __future__ import annotations

import argparse
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness

OVERHEADS = str(harness.BUILD / "bench/overheads")
# A bad call from a process that has loaded several GB of libraries.
TORCH_REPORT = """
import ctypes, time, torch
tensor = torch.ones(1, device="cuda")
begun = time.perf_counter()
ctypes.CDLL("libcuda.so.1").cuMemsetD8_v2(ctypes.c_void_p(tensor.data_ptr()), 0, ctypes.c_size_t(1 << 30))
print("ms to the first report, with PyTorch loaded", (time.perf_counter() - begun) * 1e3, sep="\\t")
"""

Rows = dict[str, list[float]]


def printed(command: Sequence[str]) -> Rows:
    rows: Rows = {}
    for preload in (False, True):
        output = harness.run(command, "log=off", preload=preload, limit_s=300).stdout
        for name, figure in re.findall(r"^(.+)\t(-?[\d.]+)$", output, re.M):
            rows.setdefault(name, []).append(float(figure))
    return rows


def whole_run(name: str, command: Sequence[str], repeats: int, is_cold: bool = False) -> Rows:
    times: tuple[list[float], list[float]] = ([], [])
    for _ in range(repeats):
        for preload in (False, True):
            with tempfile.TemporaryDirectory() as empty:
                start = time.perf_counter()
                harness.run(command, f"cache_dir={empty}" if is_cold else "", preload=preload)
                times[preload].append((time.perf_counter() - start) * 1e3)
    return {f"ms to run {name}": [statistics.median(each) for each in times]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="of calls, launches, start and report")
    only = parser.parse_args().only
    if not harness.has_gpu():
        sys.exit("the benchmark needs a GPU")
    rows: Rows = {}
    for part in ("calls", "launches", "report"):
        rows |= printed([OVERHEADS, part]) if re.search(only, part) else {}
    if re.search(only, "report") and harness.has_torch():
        rows |= printed([sys.executable, "-c", TORCH_REPORT])
    if re.search(only, "start"):
        rows |= whole_run("a program without CUDA", ["true"], 101)
        rows |= whole_run("a program of one kernel", [OVERHEADS, "start"], 21)
        rows |= whole_run("the same with an empty cache", [OVERHEADS, "start"], 21, is_cold=True)
    if re.search(only, "start") and harness.has_torch():
        rows |= whole_run("`import torch`", [sys.executable, "-c", "import torch"], 3)
    print("| cost | native | cudaguard | difference |\n|---|--:|--:|--:|")
    for name, (native, guarded) in rows.items():
        print(f"| {name} | {native:,.2f} | {guarded:,.2f} | {guarded - native:,.2f} |")


if __name__ == "__main__":
    main()

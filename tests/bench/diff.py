#!/usr/bin/env python3
"""Times `cudaguard diff` on two generated recordings that part at their last launch. Needs no GPU."""

from __future__ import annotations

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness
import recordings


def write(path: Path, launches: int, last_output: int) -> None:
    with path.open("w") as file:
        file.write(recordings.HEADER)
        for number in range(1, launches):
            file.write(recordings.launch(number, f"kernel_{number % 50}", scalar=number))
        file.write(recordings.launch(launches, "last", writes=last_output))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launches", type=int, default=1_000_000)
    launches = parser.parse_args().launches
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in "ab"]
        for last_output, path in enumerate(paths, 1):
            write(path, launches, last_output)
        megabytes = paths[0].stat().st_size / 1e6
        start = time.perf_counter()
        run = harness.diff(*paths)
        seconds = time.perf_counter() - start
    if run.status != 1 or f"launch {launches} of last" not in run.stdout:
        sys.exit(f"diff missed the difference{run}")
    # A child's peak starts at that of the interpreter it was forked from.
    peak_mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"diff of two recordings of {launches:,} launches, {megabytes:,.0f} MB each: ", end="")
    print(f"{seconds:.1f} s, in at most {peak_mib:.0f} MiB")


if __name__ == "__main__":
    main()

"""Times the kernels of any CUDA programs, natively and with checks inside, and prints the ratios.

    python3 tests/bench/programs.py './matrixMul' './reduction -kernel=6'

CUPTI gives the GPU time of each launch. The nth launch of a kernel is compared with its nth native one, and
the kernel's ratio is the median. Kernels that take less than 10 µs natively are left out.
"""

import argparse
import collections
import os
import pathlib
import re
import shlex
import statistics
import subprocess
import sys
import tempfile

SHORTEST_NANOSECONDS = 10_000


def time_kernels(command: str, preloads: list[pathlib.Path], options: str) -> dict[str, list[int]]:
    """The duration of each launch, by kernel, in the order in which they began."""
    with tempfile.NamedTemporaryFile("r") as times:
        added = {
            "LD_PRELOAD": " ".join(str(path.resolve()) for path in preloads),
            "KERNEL_TIMES": times.name,
            "CUDAGUARD_OPTIONS": options,
        }
        run = subprocess.run(
            shlex.split(command),
            env=os.environ | added,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        rows = [line.split() for line in times]
    if run.returncode != 0:
        sys.exit(f"{command} ended with status {run.returncode}:\n{run.stderr}")
    if re.search("not checked inside", run.stderr):
        sys.exit(f"{command} had launches without checks, which would look fast:\n{run.stderr}")
    durations = collections.defaultdict(list)
    for _, duration, name in sorted(rows, key=lambda row: int(row[0])):
        durations[name].append(int(duration))
    return durations


def readable(name: str) -> str:
    demangled = subprocess.run(["c++filt", "-p", name], capture_output=True, text=True, check=True).stdout
    return re.sub(r"\w+::", "", demangled.strip())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("commands", nargs="+", help="a program and its arguments, as one word")
    parser.add_argument("--build", type=pathlib.Path, default="build", help="the build folder")
    parser.add_argument("--options", default="checks=bounds", help="for cudaguard (default: %(default)s)")
    arguments = parser.parse_args()
    timer = arguments.build / "bench/kernel_times.so"
    options = f"instrument=all,sync=off,log=off,exitcode=0,{arguments.options}"
    ratios = []
    print(f"{'native µs':>10} {'launches':>8} {'ratio':>6}  kernel")
    for command in arguments.commands:
        native = time_kernels(command, [timer], "")
        checked = time_kernels(command, [timer, arguments.build / "libcudaguard.so"], options)
        for name, durations in native.items():
            if statistics.median(durations) < SHORTEST_NANOSECONDS:
                continue
            ratios.append(statistics.median(slow / fast for fast, slow in zip(durations, checked[name])))
            print(
                f"{statistics.median(durations) / 1000:10.1f} {len(durations):8} {ratios[-1]:6.2f}  "
                f"{readable(name)[:90]}",
                flush=True,
            )
    if not ratios:
        sys.exit("no kernel ran for long enough")
    mean = statistics.geometric_mean(ratios)
    print(f"{len(ratios)} kernels: geometric mean {mean:.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()

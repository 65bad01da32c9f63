"""The programs in kernels/, and what their header comments expect. kernels/README.md lists the headers."""

from __future__ import annotations

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import harness

BINARIES = harness.BUILD / "kernels"
HUNT_LIMIT_S = 180
UNLESS: dict[str, Callable[[], bool]] = {
    "pageable-access": harness.gpu_reads_pageable_memory,
    "sm_100-or-later": lambda: harness.compute_capability_major() >= 10,
}


@dataclass(frozen=True)
class Program:
    source: Path
    variant: str  # faulty, fixed or clean, perhaps followed by .shared or .stripped
    options: tuple[str, ...] = ()  # added to those of its header

    @property
    def name(self) -> str:
        return f"{self.source.stem}.{self.variant}"

    def headers(self, key: str) -> list[str]:
        return re.findall(rf"^// {key}: *(.*)$", self.source.read_text(), re.MULTILINE)

    @property
    def hunted(self) -> bool:
        return self.headers("tool") == ["hunt"]

    def expected(self) -> list[str]:
        """The labels that its findings start with."""
        return self.headers("expect") + self.headers("then")

    def marked(self, mark: str) -> set[int]:
        """The lines that carry a mark. BUG takes in BUG-DEVICE too."""
        lines = self.source.read_text().splitlines()
        return {number for number, line in enumerate(lines, 1) if f"// {mark}" in line}

    def skip_reason(self) -> str | None:
        if self.variant.startswith("faulty"):
            for condition in self.headers("unless"):
                if UNLESS[condition]():
                    return f"no fault on this GPU: {condition}"
        return None

    def run(self, *extra_options: str) -> harness.Run:
        options = ",".join([*self.headers("options"), *self.options, *extra_options])
        stdin = "".join(f"{line}\n" for line in self.headers("input")) or None
        if not self.hunted:
            return harness.run([BINARIES / self.name], options, stdin=stdin)
        command: list[str | Path] = [harness.LAUNCHER, "hunt", "--", BINARIES / self.name]
        env = {"CUDAGUARD_OPTIONS": options}
        return harness.run(command, preload=False, env=env, stdin=stdin, limit_s=HUNT_LIMIT_S)

    def run_and_log(self) -> harness.Run:
        run = self.run()
        harness.keep_log(".".join([self.name, *self.options]), run)
        return run


def in_folder(folder: str, variant: str) -> list[Program]:
    return [Program(source, variant) for source in sorted((harness.ROOT / "kernels" / folder).glob("*.cu"))]


def founding_case(variant: str) -> Program:
    return Program(harness.ROOT / "kernels/faulty/sum.cu", variant)


def run_all(programs: Iterable[Program]) -> dict[Program, harness.Run]:
    """Runs several at once, and then one by one those that need the card to themselves."""
    runnable = [program for program in programs if not program.skip_reason()]
    together = [program for program in runnable if not program.headers("alone")]
    with ThreadPoolExecutor(harness.PARALLEL_RUNS) as pool:
        runs = dict(zip(together, pool.map(Program.run_and_log, together)))
    return runs | {program: program.run_and_log() for program in runnable if program not in runs}

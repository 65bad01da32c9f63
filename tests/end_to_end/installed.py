"""What the tests of installed copies share: running make, and the founding case."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

import harness
from end_to_end.support import FOUNDING_SOURCE, PROGRAMS, Case, place

FOUNDING_CASE = PROGRAMS / "sum.static"


def make(*words: str, folder: Path = harness.ROOT, build: Path = harness.BUILD) -> harness.Run:
    # Relative, as make's dependency files name it.
    command = ["make", "-s", "-C", str(folder), f"BUILD={os.path.relpath(build, folder)}", *words]
    return harness.run(command, preload=False, env={"MAKEFLAGS": ""}, limit_s=900)


def files_in(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


class InstalledCase(Case):
    def succeed(self, run: harness.Run) -> harness.Run:
        self.assertEqual(run.status, 0, run)
        return run

    def execute(self, *command: str | Path, env: Mapping[str, str] | None = None) -> harness.Run:
        return self.succeed(harness.run(command, preload=False, env=env))

    def expect_founding_case(self, *command: str | Path, env: Mapping[str, str] | None = None) -> harness.Run:
        """The source line shows that the library also found its helper."""
        run = harness.run(command, preload=False, env={"CUDA_VISIBLE_DEVICES": "", **(env or {})})
        self.expect(run, ["error[failed-call]", "error[bad-out-pointer]"])
        self.expect_at(run.findings[1], place(FOUNDING_SOURCE, "BUG"))
        self.assertIn("|     cudaMalloc((void **)ticks, sizeof(clock_t));", run.findings[1].text)
        return run

    def expect_working(self, prefix: Path) -> None:
        self.expect_founding_case(prefix / "bin/cudaguard", FOUNDING_CASE)
        self.expect_founding_case(FOUNDING_CASE, env={"LD_PRELOAD": str(prefix / "lib/libcudaguard.so")})

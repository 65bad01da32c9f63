"""Runs the programs of tests/stress/programs on the stand-in driver."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import harness
from end_to_end.support import STAND_IN, Case

OUT = harness.BUILD / "stress"
SCENARIOS = OUT / "scenarios"
MISTAKE = ["error[bad-free]"]
LIMIT_S = 20


def run(
    command: Sequence[str | Path], options: str = "", *, limit_s: float = LIMIT_S, **env: object
) -> harness.Run:
    """`env` is added to the environment."""
    settings = {**STAND_IN, **{name: str(value) for name, value in env.items()}}
    return harness.run(command, options, env=settings, limit_s=limit_s)


def stress(words: str, options: str = "", *, limit_s: float = LIMIT_S, **env: object) -> harness.Run:
    """`words` is a scenario's name, and perhaps "faulty"."""
    return run([SCENARIOS, *words.split()], options, limit_s=limit_s, **env)


class RepeatCase(Case):
    """For the scenarios of repeats.c."""

    def expect_flat_memory(self, run: harness.Run) -> None:
        early, late = (int(peak) for peak in re.findall(r"peak (\d+) KiB", run.stdout))
        self.assertLess(late - early, 1024, run)

    def expect_bounded_repeats(self, name: str, label: str, rounds: int) -> None:
        run = stress(name, ROUNDS=rounds, limit_s=LIMIT_S + rounds / 2000)
        self.expect(run, [label])
        self.assertIn(f"happened {rounds - 1} more times", run.stderr)
        self.assertLess(len(run.stderr), 4096)
        self.expect_flat_memory(run)

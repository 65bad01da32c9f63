"""Runs the end-to-end programs, and holds the assertions that their tests share."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import unittest
from collections.abc import Mapping
from pathlib import Path

import harness

PROGRAMS = harness.BUILD / "tests" / "programs"
SCENARIOS = PROGRAMS / "scenarios"
FOUNDING_SOURCE = harness.ROOT / "kernels/faulty/sum.cu"
LAUNCHER = harness.LAUNCHER
SOURCES = Path(__file__).parent / "programs"
LIMIT_S = 20


def stand_in(cuda: str = "") -> dict[str, str]:
    """The variables that put the stand-in in the driver's place. `cuda` names an older one, as "12020"."""
    return {"LD_LIBRARY_PATH": str(harness.BUILD / "tests" / f"stand_in_{cuda}".rstrip("_"))}


STAND_IN_CUDA = os.environ.get("STAND_IN_CUDA", "")
STAND_IN = stand_in(STAND_IN_CUDA)


def driver_is_before(cuda: int) -> bool:
    return bool(STAND_IN_CUDA) and int(STAND_IN_CUDA) < cuda


def scenario(
    words: str, options: str = "", *, preload: bool = True, env: Mapping[str, str] | None = None
) -> harness.Run:
    """Runs one of programs/scenarios on the stand-in driver. `words` is "NAME" or "NAME faulty"."""
    command = [str(SCENARIOS), *words.split()]
    return harness.run(command, options, preload=preload, env={**STAND_IN, **(env or {})}, limit_s=LIMIT_S)


def place(source: str | Path, comment: str, after: str = "") -> str:
    """The file:line of the first line that ends in `// comment`, from the first that holds `after`."""
    path = SOURCES / source
    text = path.read_text()
    line = text.count("\n", 0, text.index(f"// {comment}\n", text.index(after))) + 1
    return f"{path.name}:{line}"


def option_names() -> list[str]:
    table = (harness.ROOT / "common/options.def").read_text()
    return re.findall(r'^OPTION(?:\(|_AS\(\w+, ")(\w+)', table, re.MULTILINE)


def summary(run: harness.Run) -> str:
    """The last line of the report, without its prefix."""
    return run.stderr.rstrip("\n").rpartition("\n")[2].partition(": ")[2]


class Case(unittest.TestCase):
    def expect(self, run: harness.Run, labels: list[str], status: int = harness.ERROR_STATUS) -> None:
        self.assertFalse(run.timed_out, run)
        self.assertEqual((run.labels, run.status), (labels, status), run)

    def expect_clean(self, run: harness.Run) -> None:
        """Nothing was found, and the summary shows that cudaguard was there to look."""
        self.expect(run, [], 0)
        self.assertRegex(summary(run), "^0 errors, 0 warnings", run)

    def expect_at(self, finding: harness.Finding, where: str) -> None:
        self.assertRegex(finding.text, rf"\n  --> (\S*/)?{where}\b")

    def temporary_folder(self) -> Path:
        folder = tempfile.mkdtemp()
        # A worker may still be adding a kernel to a cache in it.
        self.addCleanup(shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

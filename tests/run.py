#!/usr/bin/env python3
"""Runs the test_*.py files in the given folders of tests/."""

from __future__ import annotations

import argparse
import sys
import unittest
from pathlib import Path
from typing import Any, cast

TESTS = Path(__file__).resolve().parent


def load(folders: list[str], filters: list[str]) -> unittest.TestSuite:
    loader = unittest.TestLoader()
    if filters:
        loader.testNamePatterns = [f"*{text}*" for text in filters]
    suite = unittest.TestSuite()
    for folder in folders:
        # Imported by full name, so that two folders may hold files of the same name.
        for path in sorted((TESTS / folder).rglob("test_*.py")):
            name = ".".join(path.relative_to(TESTS).with_suffix("").parts)
            suite.addTests(loader.loadTestsFromName(name))
    return suite


class Result(unittest.TextTestResult):
    """Counts passes itself, since testsRun treats skips and set-up errors differently across versions."""

    passed = 0

    def addSuccess(self, test: unittest.TestCase) -> None:
        super().addSuccess(test)
        self.passed += 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="for example: gpu end_to_end")
    parser.add_argument("-k", action="append", default=[], metavar="TEXT", help="only names that hold TEXT")
    parser.add_argument("-v", action="store_true", help="name each test as it runs")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        if not (TESTS / folder).is_dir():
            parser.error(f"no folder {TESTS / folder}")
    suite = load(arguments.folders, arguments.k)
    if suite.countTestCases() == 0:
        parser.error("no test matches")

    runner = unittest.TextTestRunner(sys.stdout, verbosity=1 + arguments.v)
    runner.resultclass = cast(Any, Result)
    result = runner.run(suite)
    assert isinstance(result, Result)
    failed = len(result.failures) + len(result.errors) + len(result.unexpectedSuccesses)
    print(f"{result.passed} passed, {failed} failed, {len(result.skipped)} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

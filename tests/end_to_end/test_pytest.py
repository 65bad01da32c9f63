"""The pytest plugin, on programs/pytest_suite.py."""

import importlib.util
import os
import re
import sys
import unittest

import harness
from end_to_end.support import SOURCES, STAND_IN, Case

FAULTY = {
    "FAILED test_free[faulty_8]",
    "FAILED test_free[faulty_16]",
    "FAILED test_faulty_and_expected_to_fail",
    "ERROR test_with_faulty_teardown",
}


@unittest.skipUnless(importlib.util.find_spec("xdist"), "needs pytest and pytest-xdist")
class Plugin(Case):
    def pytest(self, *flags, preload=True):
        path = os.pathsep.join([str(harness.ROOT / "packaging"), os.environ.get("PYTHONPATH", "")])
        plugins = ["-p", "pytest_cudaguard", "-p", "no:cacheprovider"]
        command = [sys.executable, "-m", "pytest", *plugins, *flags, SOURCES / "pytest_suite.py"]
        env = {"PYTHONPATH": path, "COLUMNS": "300", **({} if harness.has_gpu() else STAND_IN)}
        return harness.run(command, preload=preload, env=env)

    def check(self, *flags):
        run = self.pytest(*flags)
        failures = re.findall(r"^(FAILED|ERROR) \S+::(\S+)", run.stdout, re.MULTILINE)
        self.assertEqual(({" ".join(words) for words in failures}, run.status), (FAULTY, 1), run)
        for offset in (8, 16, 24, 32):
            self.assertRegex(run.stdout, rf"error\[bad-free\]: .* {offset} B inside.*\n.*pytest_suite.py:\d+")

    def test_exactly_the_tests_with_a_finding_fail_and_show_it(self):
        self.check()

    def test_the_same_in_workers(self):
        self.check("-n", "2")

    def test_it_does_nothing_without_the_library(self):
        run = self.pytest(preload=False)
        self.assertEqual(run.status, 0, run)

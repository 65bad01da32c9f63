"""An early read in Python is traced to its line."""

import importlib.util
import sys
import unittest
from pathlib import Path

import harness

SCRIPT = Path(__file__).parent / "torch_early_read.py"


@harness.needs_gpu
@unittest.skipUnless(importlib.util.find_spec("torch"), "needs torch")
class HostRacesInPython(unittest.TestCase):
    def test_an_early_read_of_a_download_names_its_line(self):
        run = harness.run([sys.executable, SCRIPT, "early"], limit_s=100)
        self.assertEqual(run.labels, ["warning[host-race]"], run)
        lines = SCRIPT.read_text().splitlines()
        read = next(number for number, line in enumerate(lines, 1) if line.endswith("# read"))
        self.assertIn(read, run.findings[0].lines_in(SCRIPT.name), run)

    def test_a_read_after_a_wait_is_no_race(self):
        run = harness.run([sys.executable, SCRIPT, "waited"], limit_s=100)
        self.assertEqual((run.labels, run.stdout.split()), ([], ["1.0", "2.0", "3.0"]), run)

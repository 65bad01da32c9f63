"""What instrumented kernels record, with no library in between."""

import re
import unittest

import harness

FOLDER = harness.BUILD / "tests" / "ptx"


@unittest.skipUnless(harness.compute_capability_major() >= 8, "needs a GPU with cp.async")
class Records(unittest.TestCase):
    def passes(self, *arguments: str) -> harness.Run:
        run = harness.run(
            [FOLDER / "cases", FOLDER / arguments[0], *arguments[1:]], preload=False, limit_s=120
        )
        self.assertEqual(run.status, 0, run)
        self.assertIn("result ok", run.stdout, run)
        return run

    def test_optimised_kernels_and_those_that_end_the_context(self):
        endings = re.findall(r"^ends the context: (\w+)", self.passes("cases.ptx").stdout, re.MULTILINE)
        self.assertTrue(endings)
        for name in endings:
            with self.subTest(name):
                self.passes("cases.ptx", name)

    def test_kernels_built_for_debugging(self):
        self.passes("cases.debug.ptx")

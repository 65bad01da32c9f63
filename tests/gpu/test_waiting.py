"""A missing wait is reported, or goes wrong as it does natively."""

import unittest

import harness
from gpu import programs

PROGRAM = programs.BINARIES / "unsynchronized"


@harness.needs_gpu
class NothingIsHidden(unittest.TestCase):
    def check(self, name):
        self.assertEqual(harness.run([PROGRAM, name], preload=False).stdout, "result WRONG\n")
        run = harness.run([PROGRAM, name])
        self.assertTrue(run.findings or run.stdout == "result WRONG\n", run)

    def test_two_streams(self):
        self.check("two_streams")

    def test_a_stream_that_is_made_after_the_launch(self):
        self.check("stream_made_late")

    def test_a_constant_that_changes_under_a_kernel(self):
        self.check("constant_changed")

    @unittest.skipUnless(harness.compute_capability_major() >= 9, "needs sm_90")
    def test_a_dependent_launch_with_no_grid_sync(self):
        self.check("dependent_launch")

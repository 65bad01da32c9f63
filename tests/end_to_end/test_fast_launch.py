"""What must still hold for a framework's repeated launches, which skip the rules and the probes."""

import re
import sys

import harness
from end_to_end.support import PROGRAMS, SOURCES, STAND_IN, Case, summary

KERNEL_NAMES = (harness.ROOT / "tests/stand_in/kernel_names.h").read_text()
(VENDOR_KERNEL,) = re.findall(r'VENDOR_KERNEL "(\w+)"', KERNEL_NAMES)
CUBIN = harness.BUILD / "generated/kernel_image.h.cubin"


def repeat(case):
    program = [SOURCES / "repeated_launches.py", case, VENDOR_KERNEL, PROGRAMS / "libc10_cuda.so", CUBIN]
    return harness.run([sys.executable, *program], "budget=0", env={**STAND_IN, "STAND_IN_DUMPS": "1"})


class RepeatedLaunches(Case):
    def test_each_is_counted(self):
        run = repeat("plain")
        self.expect_clean(run)
        self.assertIn("40 launches", summary(run))
        self.assertIn("in 0 of 40 launches", run.stderr)

    def test_one_still_orders_other_streams(self):
        self.expect_clean(repeat("ordered"))
        self.expect(repeat("unordered"), ["warning[stream-race]"], 0)

    def test_one_that_fails_is_reported(self):
        self.assertIn("launch 41 of cublas_peek did not run: its block has 2048", repeat("failed").stderr)

    def test_one_that_is_captured_is_not_counted(self):
        run = repeat("captured")
        self.expect_clean(run)
        self.assertIn("40 launches", summary(run))

    def test_a_destroyed_stream_is_noticed(self):
        self.assertEqual(repeat("destroyed stream").labels, ["error[bad-handle]"])

    def test_arguments_are_examined_again_once_the_program_has_blocks_of_its_own(self):
        run = repeat("own block")
        self.assertEqual([label.partition("[")[2] for label in run.labels[:1]], ["use-after-free]"], run)

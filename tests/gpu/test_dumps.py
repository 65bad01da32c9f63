"""The options that govern the driver's fault dump, on the founding case."""

import tempfile
import unittest
from pathlib import Path

import harness
from gpu import programs

SUM = programs.founding_case("faulty")
BOTH_ERRORS = ["error[bad-out-pointer]", "error[kernel-fault]"]


@harness.needs_gpu
class Dumps(unittest.TestCase):
    def test_crash_dir_keeps_the_dump_and_the_report(self):
        with tempfile.TemporaryDirectory() as folder:
            run = SUM.run(f"crash_dir={folder}")
            dumps = [path.read_bytes()[:4] for path in Path(folder).rglob("*.dump")]
            reports = "".join(path.read_text() for path in Path(folder).rglob("*.txt"))
        self.assertEqual(run.labels, BOTH_ERRORS, run)
        self.assertEqual(dumps, [b"\x7fELF"], run)
        self.assertIn("kernel-fault", reports, run)
        self.assertIn("sum_squares", reports, run)

    def test_a_fault_is_reported_without_dumps(self):
        run = SUM.run("dumps=0")
        self.assertEqual(run.labels, BOTH_ERRORS, run)
        self.assertIn("sum_squares", run.findings[1].text, run)
        self.assertEqual(run.status, harness.ERROR_STATUS, run)

    def test_a_large_grids_fault_is_reported_once_with_its_line(self):
        source = (harness.ROOT / "tests/gpu/large_grid_fault.cu").read_text().splitlines()
        for fault, rule, mark, status in (
            ("read", "kernel-fault", "access", "IllegalAddress"),
            ("misaligned", "misaligned-access", "access", "MisalignedAddress"),
            ("assert", "device-assert", "assert", "Assert"),
        ):
            # More blocks would take longer to dump, and a dump holds up the GPU's other processes.
            run = harness.run([programs.BINARIES / "large_grid_fault", fault, "32"], "instrument=off")
            line = next(number for number, text in enumerate(source, 1) if text.endswith(f"// {mark}"))
            self.assertEqual((run.labels, run.stdout), ([f"error[{rule}]"], f"cudaError{status}\n"), run)
            self.assertIn(line, run.findings[0].lines_in("large_grid_fault.cu"), run)
            self.assertRegex(run.stderr, r"block \(\d+,0,0\)", run)

    def test_a_run_that_is_stopped_before_its_fault_is_known_does_not_pass(self):
        run = harness.run([programs.BINARIES / "stopped_after_fault"], "sync=off,instrument=off")
        self.assertNotIn("0 errors", run.stderr, run)
        self.assertRegex(run.stderr, r"no verdict|error\[kernel-fault\]", run)

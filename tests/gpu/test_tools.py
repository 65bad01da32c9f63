"""cuda-gdb, ncu, the audit and the timeline, on a GPU."""

import json
import re
import shutil
import tempfile
import unittest
from pathlib import Path

import harness
from gpu import programs


@harness.needs_gpu
@unittest.skipUnless(shutil.which("cuda-gdb"), "needs cuda-gdb")
class CudaGdb(unittest.TestCase):
    def test_stops_at_the_bad_call(self):
        faulty = programs.founding_case("faulty")
        run = harness.debug("cuda-gdb", [programs.BINARIES / faulty.name], "break=1", "run", "backtrace")
        self.assertEqual(run.labels, ["error[bad-out-pointer]"], run)
        self.assertRegex(run.stdout, rf"(?s)SIGTRAP.* main .*sum.cu:{max(faulty.marked('BUG'))}", run)
        self.assertNotIn("cuCoredump", run.output, run)

    def test_a_breakpoint_in_a_kernel_is_hit(self):
        fixed = programs.founding_case("fixed")
        steps = (
            f"break sum.cu:{min(fixed.marked('BUG-DEVICE'))}",
            "run",
            "shell sleep 2",
            "delete",
            "continue",
        )
        run = harness.debug("cuda-gdb", [programs.BINARIES / fixed.name], "hang_timeout=1", *steps)
        harness.keep_log("cuda-gdb.fixed", run)
        self.assertRegex(run.stdout, r"(?s)CUDA thread hit Breakpoint.*result ok.*exited normally", run)
        self.assertIn("0 errors, 0 warnings", run.stderr, run)


@harness.needs_gpu
@unittest.skipUnless(shutil.which("ncu"), "needs Nsight Compute")
class Profiler(unittest.TestCase):
    def test_a_run_that_the_profiler_hides_does_not_pass(self):
        program = programs.BINARIES / "overrun_in_one_launch_of_many.faulty"
        run = harness.run(
            ["ncu", "--clock-control", "none", "--launch-count", "1", harness.LAUNCHER, program],
            preload=False,
        )
        self.assertNotIn("0 errors", run.stderr, run)
        self.assertRegex(run.stderr, r"no verdict|error\[out-of-bounds\]", run)


@harness.needs_gpu
class Pictures(unittest.TestCase):
    def test_the_audit_and_the_timeline_agree(self):
        for options in ("sync=on", "sync=off"):
            with self.subTest(options), tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "timeline.json")
                program = programs.BINARIES / "overrun_in_one_launch_of_many.faulty"
                run = harness.run([program], f"audit=1,timeline={path},{options}")
                harness.keep_log(f"audit.{options}", run)
                events = json.loads(path.read_text())
                events = events["traceEvents"] if isinstance(events, dict) else events
                kernels = [event for event in events if event["name"] == "store"]
                copy = next(event for event in events if event["name"] == "cudaMemcpy")
                self.assertEqual(len(kernels), 100, run)
                self.assertEqual([event["ts"] for event in kernels], sorted(event["ts"] for event in kernels))
                self.assertLess(kernels[0]["ts"], copy["ts"])
                self.assertLessEqual({"X", "C", "i"}, {event["ph"] for event in events})
                total_ms = float(re.search(r" 100 +([\d.]+)  store\(int\*, int, int\) <<<", run.stderr)[1])
                self.assertAlmostEqual(total_ms, sum(event["dur"] for event in kernels) / 1e3, delta=0.1)
                self.assertGreater(total_ms, 0)

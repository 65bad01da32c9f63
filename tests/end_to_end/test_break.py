"""The option `break`, in gdb."""

import shutil
import unittest

import harness
from end_to_end.support import PROGRAMS, STAND_IN, Case, place, scenario

STOP = "received signal SIGTRAP"


def debug(words, options, *steps):
    return harness.debug(
        "gdb", [PROGRAMS / "scenarios", *words.split()], options, "run", *steps, env=STAND_IN
    )


class WithoutDebugger(Case):
    def test_the_program_goes_on(self):
        run = scenario("free_twice faulty", "break=1")
        self.expect(run, ["error[double-free]"])
        self.assertIn("no debugger is attached", run.stderr)

    def test_a_wrong_value_is_refused(self):
        for value in ("kernel", "kernel:", "fill"):
            run = scenario("free_twice", f"break={value}")
            self.assertEqual(run.status, 2, run)
            self.assertIn("break must be 0, 1 or kernel:NAME", run.stderr)


@unittest.skipUnless(shutil.which("gdb"), "needs gdb")
class InGdb(Case):
    def test_stops_in_the_offending_call_and_can_go_on(self):
        run = debug("piece_overrun faulty", "break=1", "backtrace", "continue")
        self.assertEqual((run.stdout.count(STOP), run.labels), (1, ["error[out-of-bounds]"]), run)
        self.assertRegex(
            run.stdout, rf"(?s)#\d+ [^\n]*{place('scenarios/requests.c', 'piece filled')}.*finished"
        )

    def test_stops_at_a_failed_launch_before_it_is_judged(self):
        run = debug("failed_and_good_launches", "break=1", "backtrace", "continue")
        self.assertRegex(run.stdout, rf"(?s){STOP}.* in failed_and_good_launches .*exited normally", run)

    def test_stops_at_a_chosen_launch(self):
        run = debug("five_launches", "break = Kernel : fill, launches=3-4", "continue")
        self.assertEqual(run.stdout.count(STOP), 1, run)
        self.assertIn("stopping for launch 3 of fill", run.stderr)

    def test_a_correct_program_is_not_stopped(self):
        run = debug("piece_overrun", "break=1")
        self.assertNotIn("received signal", run.stdout)
        self.assertIn("0 errors, 0 warnings", run.stderr)

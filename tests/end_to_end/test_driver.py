"""The driver's way in, however a program finds its functions."""

import harness
from end_to_end.support import PROGRAMS, STAND_IN, Case, place, summary


def line(comment):
    return place("driver_calls.c", comment)


class WaysIn(Case):
    def check(self, program, way, stream="stream 0"):
        run = harness.run([PROGRAMS / program, way], env=STAND_IN)
        self.expect(run, ["error[double-free]"])
        self.expect_at(run.findings[0], line("second free"))
        self.assertRegex(run.findings[0].text, rf"allocated at \S*{line('allocation')}\b")
        self.assertRegex(run.findings[0].text, rf"freed at \S*{line('first free')}\b")
        self.assertRegex(run.stderr, rf"launch 1: fill\(int\*, int\) .* {stream}>>> at \S*{line('launch')} ")
        self.assertEqual(summary(run), "1 error, 0 warnings; 1 launch, 1 allocation")
        self.assertEqual(run.stdout, "result 7, second free 1\n")

    def test_linked(self):
        self.check("driver_calls.linked", "")

    def test_dlsym(self):
        self.check("driver_calls", "dlsym")

    def test_resolver(self):
        self.check("driver_calls", "resolver")

    def test_resolver_v2(self):
        self.check("driver_calls", "resolver_v2")

    def test_resolver_for_per_thread_streams(self):
        self.check("driver_calls", "per_thread", stream="per-thread stream")

    def test_a_program_that_looks_up_the_export_keeps_cudas_allocator(self):
        for way in ("dlsym", "resolver", "resolver_v2"):
            for arguments in ([way], ["exports", way]):
                run = harness.run([PROGRAMS / "driver_calls", *arguments], env=STAND_IN)
                self.assertEqual("can export IPC handles" in run.stderr, len(arguments) > 1, run)

"""Long runs on the stand-in driver."""

import signal

from end_to_end.support import Case
from stress.running import MISTAKE, RepeatCase, stress

LIMIT_S = 900


class FlatMemory(RepeatCase):
    def check(self, name, rounds, options=""):
        run = stress(name, options, ROUNDS=rounds, limit_s=LIMIT_S)
        self.expect_clean(run)
        self.expect_flat_memory(run)

    def test_ten_million_launches(self):
        self.check("launches", 10_000_000)

    def test_ten_million_launches_without_waits(self):
        self.check("launches", 10_000_000, "sync=off")

    def test_blocks(self):
        self.check("blocks", 300_000)

    def test_streams_and_graphs(self):
        self.check("whole_rounds", 100_000)


class MillionRepeats(RepeatCase):
    def test_of_an_overrun(self):
        self.expect_bounded_repeats("overruns", "error[out-of-bounds]", 1_000_000)

    def test_of_a_failure_that_is_never_read(self):
        self.expect_bounded_repeats("unread_failures", "error[bad-launch]", 1_000_000)


class ManyMoments(Case):
    def test_32_threads(self):
        self.expect_clean(stress("crowd", ROUNDS=300, limit_s=LIMIT_S))

    def test_children(self):
        self.expect_clean(stress("children_during_work", ROUNDS=1000, limit_s=LIMIT_S))

    def test_ctrl_c_that_the_program_handles(self):
        # Many short runs, as a process's first allocations make the most driver calls under our locks.
        for _ in range(40):
            self.expect_clean(stress("handles_interruptions_during_work", ROUNDS=30))

    def test_termination(self):
        for moment in range(300):
            run = stress("terminated_during_work", ROUNDS=moment % 40)
            self.expect(run, [], -signal.SIGTERM)
            # A launch that was still running may have faulted, and then the summary does not say "0 errors".
            self.assertRegex(run.stderr, "cudaguard: (0 errors|no verdict, .*), 0 warnings")

    def test_endings(self):
        for name in ("return_during_work", "exit_from_another_thread", "exit_at_once_during_work"):
            for moment in range(100):
                run = stress(f"{name} faulty", ROUNDS=moment)
                self.expect(run, MISTAKE)
                self.assertIn("cudaguard: 1 error, 0 warnings", run.stderr)

"""Races, hangs and sync=off, on the scenarios of programs/scenarios/races.c."""

import signal

from end_to_end.support import Case, place, scenario

SOURCE = "scenarios/races.c"
STREAM_RACES = (
    "copy_reads_slow_kernels_output",
    "copy_reads_kernels_output",
    "query_that_fails",
    "race_after_long_history",
)


class Races(Case):
    def check(self, names, label):
        for name in names:
            with self.subTest(name):
                run = scenario(f"{name} faulty")
                self.expect(run, [label], 0)
                self.expect_at(run.findings[0], place(SOURCE, "later", name))
                self.assertIn(place(SOURCE, "earlier", name), run.findings[0].text, run)
                self.expect_clean(scenario(name))

    def test_a_race_between_streams_names_both_lines(self):
        self.check(STREAM_RACES, "warning[stream-race]")

    def test_a_pointer_argument_is_no_proof_of_an_access(self):
        self.expect_clean(scenario("kernel_ignores_kernels_output"))


class Hangs(Case):
    def check(self, run, status):
        self.expect(run, ["warning[hang]"], status)
        self.expect_at(run.findings[0], place(SOURCE, "slow launch"))
        self.assertRegex(run.findings[0].text, r"(?s)launch 1 of wait_for.*with \(#2 4 B")

    def test_a_slow_kernel_is_named_once_and_runs_on(self):
        run = scenario("slow_kernel", "hang_timeout=1")
        self.check(run, 0)
        self.assertEqual(run.stdout, "finished\n")

    def test_a_timeout_of_0_is_never_reached(self):
        self.expect_clean(scenario("slow_kernel", "hang_timeout=0"))

    def test_a_signal_names_the_kernel_and_still_ends_the_program(self):
        for number, options in ((signal.SIGINT, ""), (signal.SIGTERM, "sync=off")):
            with self.subTest(number.name):
                run = scenario(
                    "slow_kernel", f"hang_timeout=1000,{options}", env={"SIGNAL": str(number.value)}
                )
                self.check(run, -number)


class WithoutWaiting(Case):
    def check(self, name, label):
        for options in ("", "sync=off"):
            run = scenario(f"{name} faulty", options)
            self.expect(run, [label])
            self.assertRegex(run.findings[0].text, "launch 37 of poke (wrote|made)", run)
            self.assertIn(place(SOURCE, "one of many"), run.findings[0].text, run)
            self.expect_clean(scenario(name, options))

    def test_our_kernels_leave_room_in_a_queue_that_waits_for_the_host(self):
        self.expect_clean(scenario("queue_filled_behind_gate"))

    def test_a_fault_there_admits_that_its_launch_is_not_certain(self):
        run = scenario("queue_filled_behind_gate faulty")
        self.expect(run, ["error[kernel-fault]"])
        self.assertRegex(run.findings[0].text, r"of poke, or one of \d+ later launches,")

    def test_an_overrun_is_tied_to_its_launch(self):
        self.check("overrun_among_many", "error[out-of-bounds]")

    def test_a_fault_is_tied_to_its_launch(self):
        self.check("fault_among_many", "error[kernel-fault]")

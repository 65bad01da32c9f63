"""The host-race rule, on the scenarios of host_races.c, system_calls.c and thread_waits.c."""

from end_to_end.support import Case, place, scenario

SOURCE = "scenarios/host_races.c"
HOST_RACES = (
    "host_reads_download",
    "host_overwrites_download",
    "host_changes_upload",
    "host_saves_download",
    "host_prints_kernels_output",
    "host_reads_part_of_block",
    "host_reads_download_in_a_loop",
    "host_reads_download_on_some_turns",
    "host_reads_kernels_output",
    "host_reads_beside_kernels_output",
    "host_reads_end_of_large_output",
    "host_tests_for_convergence",
    "host_reads_late_in_a_loop",
    "host_polls_one_stream",
    "host_races_beside_wait_for_value",
)
CORRECT = (
    "handler_uses_neighbours",
    "host_polls_kernels_flag",
    "time_polled",
)
SYSTEM_CALLS = (
    "system_calls_use_neighbours",
    "paths_lie_beside_kernels_output",
    "thread_receives_into_neighbours",
    "queries_fill_neighbours",
    "events_arrive_in_neighbours",
    "queues_and_timers_use_neighbours",
    "scheduling_uses_neighbours",
    "addresses_lie_beside_kernels_output",
    "device_requests_use_neighbours",
    "texts_lie_beside_kernels_output",
    "thread_polls_into_neighbours",
)
THREAD_WAITS = ("mutex", "reader", "writer", "semaphore", "once", "barrier", "condition", "timed_condition")


class HostRaces(Case):
    def test_a_race_names_both_lines(self):
        for name in HOST_RACES:
            with self.subTest(name):
                run = scenario(f"{name} faulty")
                self.expect(run, ["warning[host-race]"], 0)
                self.expect_at(run.findings[0], place(SOURCE, "later", name))
                self.assertIn(place(SOURCE, "earlier", name), run.findings[0].text, run)
                self.expect_clean(scenario(name))

    def test_host_races_can_be_left_out(self):
        self.expect_clean(scenario("host_reads_download faulty", "host_races=0"))

    def test_a_system_call_beside_a_kernels_output_succeeds(self):
        for name in SYSTEM_CALLS:
            with self.subTest(name):
                run = scenario(name)
                self.expect_clean(run)
                self.assertEqual(run.stdout, "finished\n", run)
                self.assertNotIn("not checked: races", run.stderr, run)

    def test_a_thread_may_wait_at_a_lock_beside_a_kernels_output(self):
        for name in THREAD_WAITS:
            for binding in ("", "1"):
                with self.subTest(name, bind_now=binding):
                    run = scenario(f"{name}_waits_beside_kernels_output", env={"LD_BIND_NOW": binding})
                    self.expect_clean(run)
                    self.assertEqual(run.stdout, "finished\n", run)

    def test_a_correct_program_runs_as_it_would(self):
        for name in CORRECT:
            with self.subTest(name):
                run = scenario(name)
                self.expect_clean(run)
                self.assertNotIn("not checked: races", run.stderr, run)

    def test_a_program_with_inline_system_calls_has_no_traps_for_kernels(self):
        run = scenario("inline_system_call_uses_neighbours")
        self.expect_clean(run)
        self.assertEqual(run.stdout, "finished\n", run)
        self.assertIn("inline system calls", run.stderr, run)

    def test_a_thread_that_blocks_signals_is_judged_and_lives(self):
        run = scenario("thread_without_signals_reads faulty")
        self.expect(run, ["warning[host-race]"], 0)
        self.expect_at(run.findings[0], place(SOURCE, "later", "read_without_signals"))
        self.expect_clean(scenario("thread_without_signals_reads"))

    def test_a_time_asked_too_early_is_found_although_it_was_ready(self):
        run = scenario("time_asked_early faulty")
        self.expect(run, ["warning[host-race]"], 0)
        self.expect_at(run.findings[0], place(SOURCE, "early"))
        self.expect_clean(scenario("time_asked_early"))

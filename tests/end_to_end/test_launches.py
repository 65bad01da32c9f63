"""The launch log, the filters, and the wait after each kernel."""

import re

from end_to_end.support import Case, place, scenario, summary

SOURCE = "scenarios/launches.c"


def logged(run):
    return [int(number) for number in re.findall(r"^cudaguard: launch (\d+):", run.stderr, re.MULTILINE)]


class Log(Case):
    def test_shape_stream_line_and_typed_arguments(self):
        head = (
            "cudaguard: launch 1: typed(float const*, int, unsigned int, float, double) "
            "<<<(2,3,4), (5,6,7), 128 B, stream 1>>> at "
        )
        tail = f"{place(SOURCE, 'typed launch')} with (#1+16 of 400 B, -3, 4000000000, 1.5, 0.25)\n"
        self.assertRegex(scenario("typed_arguments").stderr, rf"{re.escape(head)}\S*{re.escape(tail)}")

    def test_a_fault_does_not_leave_a_kernel_without_parameters(self):
        log = scenario("kernel_first_launched_after_a_fault", "log=launches").stderr
        self.assertNotIn("with ()", log)
        self.assertRegex(log, r"launch 3: poke.* with \(#2 400 B, 3\)")

    def test_each_distinct_launch_once_by_default(self):
        self.assertEqual(logged(scenario("five_launches")), [1, 4, 5])

    def test_distinct_launches_are_capped(self):
        run = scenario("many_shapes")
        self.assertEqual(logged(run), list(range(1, 21)))
        self.assertEqual(run.stderr.count("log=launches logs them all"), 1)

    def test_all_launches(self):
        self.assertEqual(logged(scenario("many_shapes", "log=launches")), list(range(1, 101)))

    def test_off_still_counts(self):
        run = scenario("five_launches", "log=off")
        self.assertEqual(logged(run), [])
        self.assertEqual(summary(run), "0 errors, 0 warnings; 5 launches, 1 allocation")

    def test_calls_show_arguments_results_and_small_values(self):
        log = scenario("five_launches", "log=calls").stderr
        self.assertRegex(log, r"cuMemAlloc\(.*size=400\) = CUDA_SUCCESS, giving #1 400 B at \S*main.c:\d+")
        self.assertRegex(log, r"cuMemcpyDtoH\(.*#1 400 B.*\) = CUDA_SUCCESS, bytes 07 00 00 00 at ")
        self.assertEqual(log.count("cuLaunchKernel("), 5)

    def test_a_kernel_name_cannot_drive_the_terminal_or_forge_a_finding(self):
        run = scenario("escape_codes_in_name")
        self.expect(run, ["error[bad-launch]"])
        self.assertNotRegex(run.stderr, r"[\x00-\x09\x0b-\x1f]")


class Filters(Case):
    def check(self, options, launches):
        self.assertEqual(logged(scenario("five_launches", f"log=launches,{options}")), launches)

    def test_by_name(self):
        self.check("kernel=poke", [4])

    def test_by_several_names(self):
        self.check("kernel=absent | fil", [1, 2, 3, 5])

    def test_skipping_by_name(self):
        self.check("skip_kernel=fill", [4])

    def test_by_number(self):
        self.check("launches=2-4", [2, 3, 4])

    def test_by_name_and_number(self):
        self.check("launches=3-,kernel=fill", [3, 5])

    def test_memory_is_still_tracked(self):
        self.expect(scenario("free_twice faulty", "kernel=absent"), ["error[double-free]"])

    def test_a_skipped_kernels_fault_is_not_hidden(self):
        run = scenario("kernel_given_null faulty", "skip_kernel=poke")
        self.expect(run, ["error[kernel-fault]"])
        self.assertEqual(run.stdout, "700\nfinished\n")


class Waiting(Case):
    def test_a_kernel_that_never_ends_holds_nothing_up(self):
        run = scenario("kernel_never_ends")
        self.expect_clean(run)
        self.assertEqual(run.stdout, "not ready\nfinished\n")
        self.assertIn("not checked: GPU work that was still running at exit", run.stderr)

    def test_a_kernel_may_wait_for_the_host(self):
        run = scenario("kernel_waits_for_host")
        self.expect_clean(run)
        self.assertEqual(run.stdout, "7\nfinished\n")
        self.assertNotIn("not checked:", run.stderr)

    def test_a_launch_that_was_not_waited_for_is_still_checked(self):
        run = scenario("kernel_waits_for_host faulty")
        self.expect(run, ["error[out-of-bounds]"])
        self.expect_at(run.findings[0], place(SOURCE, "queued launch"))

    def test_a_routine_launch_is_checked_however_the_program_ends(self):
        self.expect_clean(scenario("routine_overrun"))
        for ending, status in (("", 66), ("_then_exit", 66), ("_then_set", 66), ("_then_crash", -6)):
            run = scenario(f"routine_overrun{ending} faulty")
            self.expect(run, ["error[out-of-bounds]"], status)
            self.assertIn("launch 30 of fill", run.findings[0].text)

    def test_a_halt_comes_in_the_very_launch(self):
        run = scenario("routine_overrun faulty", "halt_on_error")
        self.assertEqual((run.labels, run.stdout), (["error[out-of-bounds]"], ""), run)

    def test_a_routine_kernel_may_wait_for_the_host(self):
        self.expect_clean(scenario("routine_kernel_waits_for_host"))


class Audit(Case):
    def test_lists_what_ran_and_what_never_did(self):
        run = scenario("failed_and_good_launches", "audit=1,log=off")
        self.expect_clean(run)
        shapes = " ".join(rf"<<<\(1,1,1\), \({threads},1,1\), 0 B>>>" for threads in (1, 2, 3))
        self.assertRegex(run.stderr, rf"\n[^\n]* 6 +[\d.]+  fill\(int\*, int\) {shapes} and other shapes\n")
        self.assertIn("never ran: poke(int*, long); 1 launch failed\n", run.stderr)

"""However a process ends, its errors are found and set its status, and an unchecked run does not pass."""

import signal
import unittest

import harness
from end_to_end.report_files import FilesCase, entries, sarif_run
from end_to_end.support import LAUNCHER, PROGRAMS, Case, driver_is_before, place, scenario, summary

OVERRUN = ["error[out-of-bounds]"]
EXECS = ["execl", "execle", "execlp", "execv", "execve", "execvp", "execvpe", "fexecve"]


class WithoutExitHandlers(Case):
    def test_the_last_sweep_runs_and_sets_the_status(self):
        for ending in ["underscore_exit", "quick_exit", *EXECS]:
            with self.subTest(ending):
                self.expect(scenario(f"ends_by_{ending} faulty"), OVERRUN)
                correct = scenario(f"ends_by_{ending}")
                self.expect_clean(correct)
                self.assertEqual(correct.stdout, "goodbye\n" if ending == "quick_exit" else "")

    def test_a_signal_handler_cannot_sweep_and_says_so(self):
        run = scenario("ends_in_a_signal_handler")
        self.expect(run, [], status=0)
        self.assertIn("not checked: the canaries", run.stderr)


class Exec(FilesCase):
    def test_the_status_passes_through_other_programs_but_not_to_their_children(self):
        run = scenario("ends_by_two_execs faulty", "exitcode=7")
        self.expect(run, OVERRUN, status=7)
        self.assertEqual(run.stdout, "child passed\n")

    def test_the_next_programs_failure_is_kept(self):
        self.expect(scenario("ends_by_exec_that_fails_later faulty"), OVERRUN, status=3)

    def test_the_next_program_adds_to_the_files_of_its_process(self):
        run = scenario("ends_by_exec_of_cuda_program faulty", f"json={self.folder}/%p.jsonl")
        self.expect(run, OVERRUN)
        self.assertEqual(summary(run), "the exit status is 66, for the errors before exec()")
        (path,) = self.folder.iterdir()
        kinds = [entry["type"] for entry in entries(path)]
        self.assertEqual(kinds, ["start", "finding", "summary", "start", "summary"])

    def test_checking_goes_on_after_a_failed_exec(self):
        for env, summaries in (({}, 1), ({"LATE_FAILURE": "1"}, 2)):
            run = scenario("goes_on_after_exec faulty", f"json={self.json}", env=env)
            self.expect(run, OVERRUN)
            self.assertRegex(summary(run), "^1 error")
            self.assertEqual(
                [len(entries(self.json, kind)) for kind in ("start", "summary")], [summaries] * 2
            )


@unittest.skipIf(driver_is_before(12050), "such a driver gives no dumps")
class Dumps(Case):
    def test_a_fault_is_reported_if_the_program_is_stopped_during_its_dump(self):
        run = scenario("stopped_during_a_dump faulty", "sync=off", env={"STAND_IN_DUMPS": "1"})
        self.expect(run, ["error[kernel-fault]"], -signal.SIGTERM)
        self.expect_at(run.findings[0], place("scenarios/endings.c", "stuck"))

    def test_before_any_dump_there_is_no_fault_and_no_pass(self):
        run = scenario("stopped_during_a_dump", "sync=off", env={"STAND_IN_DUMPS": "1"})
        self.expect(run, [], -signal.SIGTERM)
        self.assertRegex(summary(run), "^no verdict")

    def test_a_dump_that_begins_after_its_report_holds_nothing_up(self):
        for env, status in (({}, 700), ({"RESET": "1"}, 0)):
            run = scenario("dump_begins_late", env={"STAND_IN_DUMPS": "1", **env})
            self.expect(run, ["error[kernel-fault]"])
            self.assertEqual(run.stdout, f"{status}\nfinished\n", run)


@unittest.skipIf(driver_is_before(12050), "such a driver gives no dumps")
class SlowDumps(Case):
    def reported_meanwhile(self, name, status=harness.ERROR_STATUS, rule="kernel-fault", **env):
        """The run, and the findings that came before its dump had been collected."""
        run = scenario(name, "sync=off", env={"STAND_IN_DUMPS": "1", "STAND_IN_DELAYS": "1", **env})
        self.expect(run, [f"error[{rule}]"], status)
        return run, harness.parse_findings(run.stderr.partition("collected\n")[0])

    def test_the_fault_and_its_place_come_before_the_dump(self):
        run, (finding,) = self.reported_meanwhile("slow_dump")
        self.assertIn("launch 2 of poke made an illegal access", finding.text)
        self.assertIn("--> poke+0x30", finding.text)
        self.assertEqual(run.stdout, "700\nfinished\n", run)
        self.assertNotIn("coredump:", run.stderr)
        self.assertIn("another message of the driver's", run.stderr)

    def test_an_assertion_keeps_its_place_and_error_although_its_thread_runs_on_and_faults(self):
        run, (finding,) = self.reported_meanwhile("slow_dump", rule="device-assert", ASSERTS="1")
        self.assertIn("--> poke+0x20", finding.text)
        self.assertEqual(run.stdout, "710\nfinished\n", run)

    def test_a_fault_of_unknown_kind_is_not_held_back(self):
        _, (finding,) = self.reported_meanwhile("slow_dump_of_last_sm")
        self.assertIn("launch 1 of poke has faulted", finding.text)
        self.assertNotIn("help:", finding.text)

    def test_a_small_grid_waits_for_its_dump(self):
        self.assertEqual(self.reported_meanwhile("slow_dump_of_small_grid")[1], [])

    def test_a_signal_meanwhile_does_not_report_it_again(self):
        self.reported_meanwhile("slow_dump", -signal.SIGTERM, STOPPED="1")

    def test_a_user_who_asks_for_the_progress_sees_it(self):
        run, _ = self.reported_meanwhile("slow_dump", CUDA_COREDUMP_SHOW_PROGRESS="1")
        self.assertIn("coredump: SM 50/50", run.stderr)


class Destructors(Case):
    def test_a_free_that_comes_too_late_and_ends_the_program(self):
        for reaction, status in (("abort", -signal.SIGABRT), ("exit", 1)):
            run = scenario("frees_in_a_destructor", env={"REACTION": reaction})
            self.expect(run, ["error[bad-free]"], status)
            self.expect_at(run.findings[0], place("scenarios/endings.c", "too late"))

    def test_one_that_is_tolerated_is_no_fault_even_in_a_program_that_was_failing(self):
        self.expect_clean(scenario("frees_in_a_destructor"))
        self.expect(scenario("frees_in_a_destructor faulty"), [], status=3)


class AddressSpace(FilesCase):
    def test_a_small_limit_hides_no_fault(self):
        command = ["bash", "-c", 'ulimit -v 200000; exec "$0"', PROGRAMS / "sum.static"]
        run = harness.run(command, env={"CUDA_VISIBLE_DEVICES": ""})
        self.expect(run, ["error[failed-call]", "error[bad-out-pointer]"])

    def test_a_run_that_we_had_no_memory_to_check_does_not_pass(self):
        run = scenario("runs_out_of_address_space", self.options)
        self.expect(run, [], status=0)
        self.assertIn("cudaguard ran out of memory", run.stderr)
        self.assertRegex(summary(run), "^no verdict")
        self.assertFalse(sarif_run(self.sarif)["invocations"][0]["executionSuccessful"])
        report = harness.run([LAUNCHER, "report", self.json], preload=False)
        self.expect(report, [], status=1)
        self.assertRegex(summary(report), "^no verdict")

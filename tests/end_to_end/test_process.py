"""Exits, signals, threads and children."""

import re
import signal

import harness
from end_to_end.support import Case, scenario, summary

MISTAKE = ["error[bad-free]"]


class Endings(Case):
    def check(self, name, status):
        run = scenario(name)
        self.expect(run, MISTAKE, status)
        self.assertEqual(summary(run), "1 error, 0 warnings; 0 launches, 1 allocation")

    def test_a_failing_status_is_kept(self):
        self.check("exit_3", 3)

    def test_exit_without_handlers(self):
        self.check("exit_at_once", harness.ERROR_STATUS)

    def test_crash(self):
        self.check("exit_by_crash", -signal.SIGSEGV)

    def test_abort(self):
        self.check("exit_by_abort", -signal.SIGABRT)

    def test_termination(self):
        self.check("exit_by_termination", -signal.SIGTERM)


class OwnHandlers(Case):
    def test_recovers_from_a_crash_and_sees_only_its_own_handlers(self):
        run = scenario("own_crash_handler")
        self.expect_clean(run)
        self.assertEqual(run.stdout, "was default\nwas ours\nfinished\n")

    def test_a_one_shot_handler_runs_once(self):
        run = scenario("own_one_shot_handler")
        self.expect(run, [], -signal.SIGINT)
        self.assertEqual(run.stdout, "handled 1\n")

    def test_an_ignored_signal_stays_ignored(self):
        self.expect_clean(scenario("ignored_signal"))


class Threads(Case):
    def test_correct_work_is_counted_exactly(self):
        run = scenario("threads")
        self.expect_clean(run)
        self.assertEqual(summary(run), "0 errors, 0 warnings; 200 launches, 201 allocations")
        self.assertEqual(run.stdout, "350\n" * 4 + "finished\n")

    def test_one_mistake_in_every_thread_is_one_finding(self):
        run = scenario("threads faulty")
        self.expect(run, MISTAKE)
        self.assertIn("happened 3 more times", run.stderr)


class Children(Case):
    def check_child_reports(self, name, label, says):
        run = scenario(name)
        self.expect(run, [label], status=0)
        self.assertIn(says, run.findings[0].text)
        child, status = re.search(r"child (\d+) ended with (\d+)", run.stdout).groups()
        self.assertEqual(int(status), harness.ERROR_STATUS)
        self.assertIn(f"cudaguard[{child}]: {label}", run.stderr)
        self.assertIn(f"cudaguard[{child}]: 1 error,", run.stderr)
        self.assertIn("cudaguard: 0 errors,", run.stderr)

    def test_a_forked_child_reports_under_its_own_number(self):
        self.check_child_reports("failing_child", "error[failed-call]", "cannot be used in a forked child")

    def test_an_executed_child_reports_under_its_own_number(self):
        self.check_child_reports("executed_child", "error[double-free]", "already freed")

    def test_a_child_does_not_inherit_its_parents_errors(self):
        run = scenario("idle_child")
        self.expect(run, MISTAKE)
        self.assertIn("ended with 0\n", run.stdout)
        self.assertNotIn("cudaguard[", run.stderr)

    def test_a_rank_is_named(self):
        self.assertRegex(scenario("free_twice faulty", env={"RANK": "0"}).stderr, r"^cudaguard\[\d+\]: error")

    def test_the_helper_is_invisible(self):
        run = scenario("waits_for_any_child")
        self.expect(run, MISTAKE)
        self.expect_at(run.findings[0], r"process.c:\d+")
        self.assertEqual(run.stdout, "no children\nfinished\n")

"""Exits, signals, threads and children."""

import os
import re
import select
import signal
import socket
import subprocess
import time

import harness
from end_to_end.support import LIMIT_S, SCENARIOS, STAND_IN, Case, scenario, summary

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


class Reapers(Case):
    def expect_no_child(self, run):
        self.expect(run, MISTAKE)
        self.expect_at(run.findings[0], r"process.c:\d+")
        self.assertEqual(run.stdout, "reaped 0\nfinished\n")

    def test_a_subreaper_does_not_adopt_the_helper(self):
        self.expect_no_child(scenario("reaps_its_children faulty"))

    def test_nor_does_the_first_process_of_a_container(self):
        container = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
        if harness.run([*container, "true"], preload=False).status:
            self.skipTest("needs process namespaces")
        command = [*container, harness.LAUNCHER, SCENARIOS, "reaps_its_children"]
        self.expect_no_child(harness.run(command, preload=False, env=STAND_IN, limit_s=LIMIT_S))

    def test_nor_does_a_subreaper_above_the_process_that_uses_cuda(self):
        run = scenario("subreaper_above_the_work")
        self.expect(run, ["error[double-free]"], status=0)
        self.assertIn("reaped 1\n", run.stdout)


class StandardError(Case):
    def read_to_the_end(self, words, ends, delay_s=0.0):
        """What a program that is still running writes to `ends` before it closes it."""
        reading, writing = ends
        self.addCleanup(os.close, reading)
        env = {**os.environ, **STAND_IN, "LD_PRELOAD": str(harness.LIBRARY)}
        with subprocess.Popen(
            [SCENARIOS, *words.split()],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=writing,
        ):
            os.close(writing)
            time.sleep(delay_s)
            text = b""
            while select.select([reading], [], [], LIMIT_S)[0]:
                if not (part := os.read(reading, 4096)):
                    return text.decode()
                text += part
        self.fail(f"it stayed open after {text!r}")

    def kinds(self):
        return [os.pipe(), [end.detach() for end in socket.socketpair()]]

    def test_a_daemons_pipe_or_socket_closes(self):
        for words in ("daemon_closes_its_pipe", "daemon_closes_its_pipe faulty"):
            for ends in self.kinds():
                self.assertIn(MISTAKE[0], self.read_to_the_end(words, ends))

    def test_a_passing_redirection_loses_no_finding(self):
        for ends in self.kinds():
            self.assertIn(MISTAKE[0], self.read_to_the_end("silences_its_output_for_a_while", ends))

    def test_a_full_pipe_that_does_not_block_loses_no_finding(self):
        reading, writing = os.pipe()
        os.set_blocking(writing, False)
        os.write(writing, b"x" * (1 << 20))
        self.assertIn(MISTAKE[0], self.read_to_the_end("exit_3", (reading, writing), delay_s=0.2))

    def test_findings_follow_the_program_from_a_closed_pipe_to_its_log(self):
        log = self.temporary_folder() / "log"
        self.expect(scenario("moves_its_output_to_a_log", env={"OWN_FILE": str(log)}), [])
        self.assertIn(MISTAKE[0], log.read_text())

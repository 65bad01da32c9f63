"""How findings are folded, counted and shown, and the options that govern that."""

import os
import re
import shutil

import harness
from end_to_end.support import LAUNCHER, Case, option_names, place, scenario, summary

MISTAKES = ["error[bad-free]", "error[bad-size]"]
RED = "\033[1;31m"


class Folding(Case):
    def test_a_fault_points_back_to_its_cause(self):
        run = scenario("founding_case")
        self.expect(run, ["error[bad-out-pointer]", "error[kernel-fault]"])
        self.assertIn("probably because of the error above", run.findings[1].text)
        self.assertEqual(
            summary(run),
            "2 errors, 0 warnings; 1 launch, 1 allocation; 2 later calls failed because of these",
        )
        self.assertEqual(run.stdout, "700\n700\nfinished\n")

    def test_uses_of_a_pointer_that_was_never_set_are_folded(self):
        run = scenario("uses_of_missing_block")
        self.expect(run, ["error[bad-out-pointer]"])
        self.assertIn("2 later calls failed because of this", summary(run))

    def test_so_are_uses_of_a_pointer_that_a_fault_left_unset(self):
        run = scenario("uses_of_block_that_a_fault_denied")
        self.expect(run, ["error[kernel-fault]"])
        self.assertRegex(summary(run), "later calls failed because of this")

    def test_repeats_are_counted(self):
        run = scenario("mistake_in_loop")
        self.expect(run, ["error[bad-size]"])
        where = place("scenarios/reports.c", "repeated")
        self.assertRegex(run.stderr, rf"bad-size at \S*{where} happened 9 more times")

    def test_unrelated_mistakes_are_not_folded(self):
        self.expect(scenario("two_mistakes"), MISTAKES)


class Options(Case):
    def test_a_warning_fails_the_run_and_its_report_only_if_asked(self):
        racy, warned = "copy_reads_kernels_output", ["warning[stream-race]"]
        json = self.temporary_folder() / "out.jsonl"
        self.expect(scenario(f"{racy} faulty", f"json={json}"), warned, status=0)
        self.expect(scenario(f"{racy} faulty", "fail_on=Warning"), warned)
        self.expect_clean(scenario(racy, "fail_on=warning"))
        for flags, status in (([], 0), (["--fail_on=warning"], harness.ERROR_STATUS)):
            self.expect(
                harness.run([harness.LAUNCHER, "report", *flags, json], preload=False), warned, status
            )

    def test_exitcode(self):
        self.expect(scenario("two_mistakes", "exitcode=9"), MISTAKES, status=9)
        self.expect(scenario("two_mistakes", "exitcode=0"), MISTAKES, status=0)

    def test_halt_on_error(self):
        run = scenario("two_mistakes", "halt_on_error=1")
        self.expect(run, MISTAKES[:1])
        self.assertEqual(run.stdout, "started\n")
        self.assertRegex(summary(run), "^1 error,")

    def test_halt_on_error_passes_a_warning(self):
        run = scenario("copy_sizeof_pointer faulty", "halt_on_error=1")
        self.expect(run, ["warning[sizeof-pointer]"], status=0)
        self.assertEqual(run.stdout, "finished\n")

    def test_help_lists_every_option_and_does_not_run_the_program(self):
        run = scenario("two_mistakes", "help")
        self.assertEqual((run.status, run.stdout), (0, ""))
        self.assertEqual(re.findall(r"^  (\w+)=", run.stderr, re.MULTILINE), option_names())

    def test_a_wrong_option_stops_the_run(self):
        run = scenario("two_mistakes", "exitcod=1")
        self.assertEqual((run.status, run.stdout), (2, ""))
        self.assertIn('there is no option "exitcod"; did you mean "exitcode"?', run.stderr)


class LogFile(Case):
    def test_replaces_standard_error_and_old_contents(self):
        log = self.temporary_folder() / "log"
        log.write_text("stale\n")
        run = scenario("two_mistakes", f"log_file={log}")
        self.assertEqual((run.status, run.stderr), (harness.ERROR_STATUS, ""))
        self.assertEqual([finding.label for finding in harness.parse_findings(log.read_text())], MISTAKES)
        self.assertNotIn("stale", log.read_text())

    def test_one_for_each_process(self):
        folder = self.temporary_folder()
        run = scenario("executed_child", f"log_file={folder}/log.%p")
        childs_log = folder / f"log.{re.search(r'child ([0-9]+)', run.stdout)[1]}"
        (parents_log,) = set(folder.iterdir()) - {childs_log}
        self.assertIn("error[double-free]", childs_log.read_text())
        self.assertIn("cudaguard: 0 errors", parents_log.read_text())

    def test_unwritable_falls_back_to_standard_error(self):
        run = scenario("two_mistakes", f"log_file={self.temporary_folder()}/absent/log")
        self.expect(run, MISTAKES)
        self.assertIn("cannot write log_file", run.stderr)


class Colour(Case):
    def on_terminal(self, options="", no_color=""):
        screen, terminal = os.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        scenario(
            "free_twice faulty", f"log_file={os.ttyname(terminal)},{options}", env={"NO_COLOR": no_color}
        )
        os.write(terminal, b"END")
        shown = b""
        while not shown.endswith(b"END"):
            shown += os.read(screen, 4096)
        self.assertIn(b"error[double-free]", shown)
        return shown.decode()

    def test_on_a_terminal(self):
        self.assertIn(RED, self.on_terminal())

    def test_no_color(self):
        self.assertNotIn("\033", self.on_terminal(no_color="1"))

    def test_never(self):
        self.assertNotIn("\033", self.on_terminal("color=never"))

    def test_in_a_pipe_only_if_asked(self):
        self.assertNotIn("\033", scenario("two_mistakes").stderr)
        self.assertIn(RED, scenario("two_mistakes", "color=always").stderr)


class Helper(Case):
    def run_with_copy_of_library(self, folder):
        return scenario("two_mistakes", env={"LD_PRELOAD": shutil.copy(harness.LIBRARY, folder)})

    def test_without_it_places_are_addresses(self):
        run = self.run_with_copy_of_library(self.temporary_folder())
        self.expect(run, MISTAKES)
        self.expect_at(run.findings[0], "0x[0-9a-f]+")
        self.assertEqual(run.stderr.count("places are bare addresses"), 1)

    def test_is_found_in_an_installed_layout(self):
        prefix = self.temporary_folder()
        (prefix / "bin").mkdir()
        (prefix / "lib").mkdir()
        shutil.copy(LAUNCHER, prefix / "bin")
        run = self.run_with_copy_of_library(prefix / "lib")
        self.expect(run, MISTAKES)
        self.expect_at(run.findings[0], r"reports.c:\d+")

"""suppressions, gen_suppressions and require_cuda, and how hunt's verdicts meet them."""

import re
import sys

import harness
import recordings
from end_to_end.report_files import FilesCase, entries
from end_to_end.support import LAUNCHER, SCENARIOS, STAND_IN, scenario, summary

NO_CUDA = ["error[no-cuda]"]


def suggestions(run):
    return "".join(re.findall(r"^   = suppression: (.*\n)", run.stderr, re.MULTILINE))


class Suppressions(FilesCase):
    def test_each_key(self):
        hits = [
            "rule=out-of-*",
            "kernel=fill",
            "function=main",
            "file=scenarios/rules.c",
            "library=scenarios",
        ]
        misses = ["rule=leak", "kernel=fil", "function=fill", "file=ules.c", "library=scenarios; kernel=poke"]
        for line in hits + misses:
            with self.subTest(line):
                run = scenario("write_past_end faulty", self.suppressions(line))
                self.expect(run, *(([], 0) if line in hits else (["error[out-of-bounds]"],)))

    def test_it_is_counted_but_neither_shown_nor_fatal(self):
        run = scenario("two_mistakes", f"{self.options},halt_on_error,{self.suppressions('rule=bad-free')}")
        self.expect(run, ["error[bad-size]"])
        self.assertRegex(summary(run), "^1 error, 0 warnings, 1 suppressed;")
        self.assertNotIn("inside a block", run.stderr)
        self.expect_in_files(["bad-size"])

    def test_a_consequence_does_not_point_above_at_nothing(self):
        run = scenario("founding_case", self.suppressions("rule=bad-out-pointer"))
        self.expect(run, ["error[kernel-fault]"])
        self.assertIn("because of a finding that was suppressed", run.findings[0].text)

    def test_one_kernel_does_not_hide_another_at_the_same_line(self):
        run = scenario("one_site_two_kernels", self.suppressions("kernel=fill"))
        self.expect(run, ["error[out-of-bounds]"])
        self.assertIn("launch 3 of poke", run.findings[0].text)

    def test_a_million_repeats_ask_the_helper_once(self):
        run = scenario("million_mistakes", self.suppressions("rule=bad-free"))
        self.expect(run, [], 0)
        self.assertRegex(summary(run), "^0 errors, 0 warnings, 1 suppressed;")

    def test_suggestions_can_be_pasted(self):
        for name in ("founding_case", "mistake_in_moved_file", "escape_codes_in_name"):
            with self.subTest(name):
                option = self.suppressions(suggestions(scenario(name, "gen_suppressions")))
                run = scenario(name, option)
                self.expect(run, [], 0)
                self.assertNotIn("not used", run.stderr)
                self.expect(scenario("two_mistakes", option), ["error[bad-free]", "error[bad-size]"])

    def test_unused_ones_are_listed(self):
        run = scenario("two_mistakes", self.suppressions("rule=bad-*\n\nrule=leak # old\n"))
        self.assertEqual(re.findall("not used by this process, on (.*)", run.stderr), ["line 3: rule=leak"])

    def test_a_wrong_or_missing_file_stops_any_program_at_its_start(self):
        for option, message in (
            (self.suppressions("# fine\nrule=leek\n"), 'known.supp: line 2: "leek" is the name of no rule'),
            (f"suppressions={self.folder}/absent", "absent: No such file or directory"),
            (f"suppressions={self.folder}", "it is a folder"),
        ):
            run = harness.run(["echo", "ran"], option)
            self.assertEqual((run.status, run.stdout), (2, ""))
            self.assertIn(message, run.stderr)


class RequireCuda(FilesCase):
    def run_required(self, *command):
        return harness.run(command, f"{self.options},require_cuda", env=STAND_IN)

    def test_work_passes(self):
        self.expect_clean(self.run_required(SCENARIOS, "free_twice"))

    def test_a_program_that_never_loads_cuda_fails(self):
        self.expect(self.run_required("true"), NO_CUDA)
        self.expect_in_files(["no-cuda"])

    def test_starting_cuda_is_not_work(self):
        script = "import ctypes; assert ctypes.CDLL('libcuda.so.1').cuInit(0) == 0"
        run = self.run_required(sys.executable, "-c", script)
        self.expect(run, NO_CUDA)
        self.assertEqual(run.stderr.count("1 error, 0 warnings"), 1)

    def test_a_failing_status_is_kept(self):
        self.expect(self.run_required("false"), NO_CUDA, status=1)

    def test_only_the_first_process_is_judged_and_any_descendant_counts(self):
        for shell in ("sh", "bash"):
            for ending in ("exit", "exec /bin/true"):
                with self.subTest(shell=shell, ending=ending):
                    script = f"set -e; /bin/true; ({SCENARIOS} free_twice; :); {ending}"
                    self.expect(self.run_required(shell, "-c", script), [], 0)
                    self.expect(self.run_required(shell, "-c", f"set -e; /bin/true; {ending}"), NO_CUDA)

    def test_a_child_that_inherits_no_files_counts(self):
        script = f"import subprocess; subprocess.run(['{SCENARIOS}', 'free_twice'], close_fds=True)"
        self.expect(self.run_required(sys.executable, "-c", script), [], 0)


# The stand-in has no kernels that misbehave, so this script misbehaves according to the run that it is in:
# it faults only with align=1, and its recording differs only with disturb=schedule.
HUNTED = f"""
record=${{CUDAGUARD_OPTIONS##*record=}}; record=${{record%%,*}}
case $CUDAGUARD_OPTIONS in
    *align=1,*) {SCENARIOS} write_far_past_end faulty;;
    *) {SCENARIOS} copy_sizeof_pointer faulty; {SCENARIOS} write_far_past_end;;
esac
case $CUDAGUARD_OPTIONS in *record=/*) ;; *) exit 0;; esac
case $CUDAGUARD_OPTIONS in
    *=schedule*) cp other.recording "$record"; echo other;;
    *) cp usual.recording "$record";;
esac
"""


class Hunt(FilesCase):
    def hunt(self, options, **env):
        for name, step in (
            ("usual", recordings.launch(1, "scale")),
            ("other", recordings.launch(1, "scale", writes=5, total=7.0)),
        ):
            (self.folder / f"{name}.recording").write_text(recordings.HEADER + step)
        command = ["env", "-C", self.folder, LAUNCHER, "hunt", "--instrument=off", "sh", "-c", HUNTED]
        return harness.run(command, preload=False, env={**STAND_IN, "CUDAGUARD_OPTIONS": options, **env})

    def test_verdicts_reach_the_files_and_can_be_suppressed(self):
        run = self.hunt(f"{self.options},gen_suppressions")
        self.expect(run, ["warning[sizeof-pointer]", "error[kernel-fault]", "warning[kernel-race]"])
        self.expect_in_files(["sizeof-pointer", "kernel-fault", "kernel-race"])
        _, fault, race = entries(self.json, "finding")
        self.assertEqual(fault["notes"][-1], "found with CUDAGUARD_OPTIONS=align=1")
        self.assertEqual((race["kernel"], race["places"][0]["line"]), ("scale", 20))
        self.assertEqual(len(entries(self.json, "start")), 3)  # The first run's two processes, and hunt.

        self.expect(self.hunt(f"{self.options},{self.suppressions(suggestions(run))}"), [], 0)
        self.expect_in_files([])

    def test_in_a_rank_and_in_colour(self):
        run = self.hunt(f"json={self.json},color=always", RANK="1")
        self.assertEqual(run.status, harness.ERROR_STATUS, run)
        self.assertEqual(len(entries(self.folder / "out.rank1.jsonl", "finding")), 3)

    def test_later_runs_that_launch_nothing_clear_nothing(self):
        once = f"mkdir '{self.folder}/out' && {SCENARIOS} write_far_past_end"
        run = harness.run(
            [LAUNCHER, "hunt", "--instrument=off", "sh", "-c", once], preload=False, env=STAND_IN
        )
        self.expect(run, [], 0)
        self.assertIn("could not decide on: reads just outside a block", run.stderr)
        self.assertNotIn("no sign of", run.stderr)

    def test_progress_is_shown_on_a_terminal_only(self):
        script = f"{SCENARIOS} write_far_past_end; case $CUDAGUARD_OPTIONS in *=front*) sleep 1.2;; esac"
        command = [str(LAUNCHER), "hunt", "--instrument=off", "sh", "-c", script]
        on_terminal = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])", *command]
        self.assertIn(
            "hunt: 1 s so far", harness.run(on_terminal, preload=False, env=STAND_IN, stdin="").stdout
        )
        self.assertNotIn("so far", harness.run(command, preload=False, env=STAND_IN).output)

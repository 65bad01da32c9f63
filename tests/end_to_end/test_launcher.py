"""The cudaguard program, as people run it."""

import shutil
import signal

import harness
from end_to_end.support import LAUNCHER, PROGRAMS, STAND_IN, Case

FAULTY = [PROGRAMS / "scenarios", "free_twice", "faulty"]
FINDINGS = ["error[double-free]"]


def launch(*arguments, launcher=LAUNCHER, **env):
    return harness.run([launcher, *arguments], preload=False, env={**STAND_IN, **env})


class Launcher(Case):
    def expect_refusal(self, run, status, message):
        self.assertEqual((run.status, run.stdout), (status, ""), run)
        self.assertIn(message, run.stderr)

    def test_guards_the_program(self):
        self.expect(launch(*FAULTY), FINDINGS)

    def test_help(self):
        for flag in ("--help", "-h"):
            run = launch(flag)
            self.assertEqual((run.status, run.stderr), (0, ""))
            self.assertRegex(run.stdout, r"(?s)^usage: cudaguard .*--exitcode=66")

    def test_every_command_has_help_in_any_letter_case(self):
        for command in ("report", "doctor", "explain", "diff", "hunt", "record"):
            run = launch(command, "--HELP")
            self.assertEqual((run.status, run.stderr), (0, ""), command)
            self.assertIn("usage: cudaguard", run.stdout)

    def test_version(self):
        self.assertRegex(launch("--version").stdout, r"^cudaguard \d+\.\d+\.\d+\n$")

    def test_flags_are_options(self):
        run = launch("--exitcode=9", "--halt-on-error", *FAULTY)
        self.expect(run, FINDINGS, status=9)
        self.assertEqual(run.stdout, "")

    def test_flags_override_the_environment(self):
        self.expect(launch(*FAULTY, CUDAGUARD_OPTIONS="exitcode=8"), FINDINGS, status=8)
        self.expect(launch("--exitcode=9", *FAULTY, CUDAGUARD_OPTIONS="exitcode=8"), FINDINGS, status=9)

    def test_the_programs_flags_are_its_own(self):
        self.assertEqual(launch("--", "printf", "%s|", "--help", "a b").stdout, "--help|a b|")

    def test_keeps_other_preloads(self):
        other = str(PROGRAMS / "next_puts.so")
        run = launch("sh", "-c", 'printf %s "$LD_PRELOAD"', LD_PRELOAD=other)
        self.assertEqual(run.stdout, f"{harness.LIBRARY.resolve()}:{other}")

    def test_keeps_the_status_and_the_signal(self):
        self.assertEqual(launch("sh", "-c", "exit 7").status, 7)
        self.assertEqual(launch("sh", "-c", "kill $$").status, -signal.SIGTERM)

    def test_no_program(self):
        self.expect_refusal(launch(), 2, "usage: cudaguard")

    def test_wrong_flag(self):
        self.expect_refusal(launch("--colour=never", *FAULTY), 2, 'did you mean "color"?')

    def test_missing_program(self):
        self.expect_refusal(launch(self.temporary_folder() / "absent"), 127, "cannot run")

    def test_missing_library(self):
        alone = shutil.copy(LAUNCHER, self.temporary_folder())
        self.expect_refusal(launch(*FAULTY, launcher=alone), 126, "libcudaguard.so is not beside")

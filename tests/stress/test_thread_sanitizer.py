"""ThreadSanitizer, built into the library or only into the program, under many threads."""

import re
from pathlib import Path

import harness
from end_to_end.support import Case
from stress.running import MISTAKE, OUT, run

SUPPRESSIONS = Path(__file__).with_name("thread_sanitizer.txt")


class ThreadSanitizer(Case):
    def check(self, words, options="", labels=(), rounds=20):
        sanitized = run(
            [OUT / "scenarios.tsan", *words.split()],
            options,
            limit_s=600,
            ROUNDS=rounds,
            LD_PRELOAD=OUT / "libcudaguard.tsan.so",
            TSAN_OPTIONS=f"suppressions={SUPPRESSIONS} exitcode=1 report_thread_leaks=0",
        )
        races = set(re.findall(r"SUMMARY: ThreadSanitizer: (.*)", sanitized.stderr))
        self.assertFalse(races, sanitized.command + sanitized.stderr[:8000])
        self.expect(sanitized, list(labels), harness.ERROR_STATUS if labels else 0)
        self.assertIn(f"cudaguard: {len(labels)} error", sanitized.stderr)

    def test_32_threads(self):
        self.check("crowd")

    def test_without_waits(self):
        self.check("crowd", "sync=off")

    def test_with_canaries_alone_and_every_call_logged(self):
        self.check("crowd", "guard=canary,log=calls", rounds=5)

    def test_with_findings(self):
        self.check("crowd faulty", labels=MISTAKE, rounds=5)

    def test_exit_during_work(self):
        self.check("exit_from_another_thread", rounds=100)


class SanitizedProgram(Case):
    """The library as it is shipped, in a program with GCC's sanitizer, which is a shared library."""

    program = OUT / "scenarios.tsan"

    def test_a_correct_program_is_not_accused(self):
        for options in ("", "sync=off", "guard=canary,log=calls"):
            with self.subTest(options):
                correct = run([self.program, "crowd"], options, limit_s=600, ROUNDS=5)
                self.assertNotIn("ThreadSanitizer", correct.stderr)
                self.expect_clean(correct)

    def test_we_still_find_ours(self):
        faulty = run([self.program, "crowd", "faulty"], limit_s=600, ROUNDS=5)
        self.assertNotIn("ThreadSanitizer", faulty.stderr)
        self.expect(faulty, MISTAKE)

    def test_the_sanitizer_still_finds_its_own(self):
        for scenario, variable in [("races_on_the_host", "count"), ("races_in_a_system_call", "buffer")]:
            with self.subTest(scenario):
                racy = run([self.program, scenario], limit_s=600, ROUNDS=5)
                places = re.findall(r"Location is (.*)", racy.stderr)
                self.assertEqual({variable in place for place in places}, {True}, racy)


class StaticallySanitizedProgram(SanitizedProgram):
    """Clang links its sanitizer into the program."""

    program = OUT / "scenarios.static-tsan"

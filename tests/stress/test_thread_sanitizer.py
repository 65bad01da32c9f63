"""The library, built with ThreadSanitizer, under many threads."""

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

"""doctor's verdicts and explain's examples, against what a GPU does."""

import unittest
from concurrent.futures import ThreadPoolExecutor

import examples
import harness

PROGRAMS = harness.BUILD / "tests" / "programs"
# These take several runs of hunt each.
HUNTED = {"uninitialized-read", "stale-shared-memory", "missing-sync"}
OPTIONS = {"not-finite": "values=1", "hang": "hang_timeout=1"}


@harness.needs_gpu
class Doctor(unittest.TestCase):
    def test_names_the_gpu_and_the_driver(self):
        run = harness.run([harness.LAUNCHER, "doctor"], preload=False)
        sm = f"{harness.compute_capability_major()}{harness.gpu_attribute(76)}"
        self.assertRegex(
            run.stdout, rf"(?s)^GPU .*\(sm_{sm}\).*driver +\d+\.\d+.*for CUDA up to \d+\.\d", run
        )

    def test_says_that_a_program_runs_if_it_does(self):
        for kind in ("lines", "debug", "linked"):
            program = PROGRAMS / f"breakpoints.{kind}"
            verdict = harness.run([harness.LAUNCHER, "doctor", program], preload=False)
            self.assertEqual(verdict.status, harness.run([program], preload=False).status, verdict)


def run_example(example):
    limit_s = 5 if example.name == "hang_faulty" else 60
    return harness.run([PROGRAMS / "examples", example.name], OPTIONS.get(example.rule, ""), limit_s=limit_s)


@harness.needs_gpu
class Examples(unittest.TestCase):
    def test_the_faulty_one_fires_its_rule_and_the_fixed_one_none(self):
        chosen = [each for each in examples.read() if each.language == "cuda" and each.rule not in HUNTED]
        if not harness.gpu_attribute(75, device=1):
            chosen = [each for each in chosen if each.rule != "wrong-device"]
        with ThreadPoolExecutor(harness.PARALLEL_RUNS) as pool:
            runs = list(pool.map(run_example, chosen))
        for example, run in zip(chosen, runs):
            with self.subTest(example.name):
                rules = [finding.rule for finding in run.findings]
                if example.variant == "faulty":
                    self.assertEqual(rules[:1], [example.rule], run)
                else:
                    self.assertEqual((rules, run.status), ([], 0), run)

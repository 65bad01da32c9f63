"""record, diff and values=1 trace a planted change to its launch."""

import signal
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
from gpu import programs, test_frameworks


class Recorded(unittest.TestCase):
    """Records each of `changes` ahead, all at once. A change is the command's last argument."""

    env = None

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        with ThreadPoolExecutor(harness.PARALLEL_RUNS) as pool:
            cls.runs = dict(zip(cls.changes, pool.map(cls.record, cls.changes)))

    @classmethod
    def record(cls, change):
        command = [harness.LAUNCHER, "record", cls.folder / change, "--", *cls.command, change]
        return harness.run(command, preload=False, env=cls.env, limit_s=180)

    def launches(self, change):
        """The title of each launch in a recording."""
        steps = (line.split("\t") for line in (self.folder / change).read_text().splitlines())
        return [f"launch {step[1]} of {step[2]}" for step in steps if step[0] == "launch"]

    def diff(self, change, *flags):
        for run in (self.runs["nothing"], self.runs[change]):
            self.assertEqual((run.status, run.labels), (0, []), run)
        return harness.diff(*flags, self.folder / "nothing", self.folder / change)

    def expect_agreement(self, run):
        self.assertEqual(run.status, 0, run)
        self.assertRegex(run.stdout, r"agree in all [1-9]", run)

    def expect_parting(self, run, where, part):
        self.assertEqual(run.status, 1, run)
        self.assertIn(f"{where}, in its {part}", run.stdout, run)


@harness.needs_gpu
class Pipeline(Recorded):
    command = (programs.BINARIES / "pipeline",)
    changes = (
        "nothing",
        "addresses",
        "scalar",
        "configuration",
        "input",
        "inserted",
        "slightly",
        "greatly",
        "crash",
    )
    LAUNCHES = ("launch 1 of scale", "launch 2 of nudge_one", "launch 3 of square")

    def test_each_launch_is_recorded_and_the_result_is_unchanged(self):
        self.assertEqual(tuple(self.launches("nothing")), self.LAUNCHES)
        self.assertIn("first square 16\n", self.runs["nothing"].stdout)

    def test_runs_agree_although_their_addresses_differ(self):
        self.assertNotEqual(self.runs["nothing"].stdout, self.runs["addresses"].stdout)
        self.expect_agreement(self.diff("addresses"))

    def test_a_changed_scalar(self):
        self.expect_parting(self.diff("scalar"), "launch 1 of scale", "arguments")

    def test_a_changed_configuration(self):
        self.expect_parting(self.diff("configuration"), "launch 3 of square", "configuration")

    def test_a_changed_input_element_shows_at_its_upload(self):
        self.expect_parting(self.diff("input"), "cudaMemcpy after launch 0", "input")

    def test_a_changed_output_element(self):
        self.expect_parting(self.diff("slightly"), "launch 2 of nudge_one", "output")

    def test_an_inserted_launch_is_passed_over(self):
        run = self.diff("inserted")
        self.expect_agreement(run)
        self.assertIn("1 only in B", run.stdout, run)

    def test_a_tolerance_passes_small_differences_only(self):
        self.expect_agreement(self.diff("slightly", "--tolerance=1e-5"))
        self.expect_parting(self.diff("greatly", "--tolerance=1e-5"), "launch 2 of nudge_one", "output")

    def test_a_killed_program_leaves_a_usable_recording(self):
        self.assertEqual(self.runs["crash"].status, -signal.SIGKILL, self.runs["crash"])
        self.assertEqual(tuple(self.launches("crash")), self.LAUNCHES[:2])
        run = harness.diff(self.folder / "nothing", self.folder / "crash")
        self.assertEqual(run.status, 1, run)
        self.assertIn("A: launch 3 of square", run.stdout, run)
        self.assertIn("B: has ended", run.stdout, run)


@harness.needs_gpu
@harness.needs_torch
class PlantedInPyTorch(Recorded):
    command = (sys.executable, Path(__file__).with_name("torch_planted.py"))
    changes = ("nothing", "again", "difference", "nan")
    env = test_frameworks.ENV | {"CUDAGUARD_OPTIONS": "values=1,tensors=1"}

    def first_launch(self, change, word):
        titles = [title for title in self.launches(change) if word in title]
        self.assertTrue(titles, f"no launch of {word}{self.runs[change]}")
        return titles[0]

    def test_a_step_of_a_thousand_launches_agrees_with_itself(self):
        self.expect_agreement(self.diff("again"))
        self.assertGreaterEqual(len(self.launches("nothing")), 1000)

    def test_a_nan_is_traced_to_its_launch(self):
        run = self.runs["nan"]
        self.assertEqual((run.status, run.labels), (0, ["warning[not-finite]"]), run)
        for text in ("`layer_norm`", "64 NaN", "index 320"):
            self.assertIn(text, run.findings[0].text, run)

    def test_one_bit_of_one_element_is_traced_to_its_launch(self):
        self.expect_parting(self.diff("difference"), self.first_launch("nothing", "scatter"), "output")

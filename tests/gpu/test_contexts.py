"""Generated programs in several contexts: every GPU's, or on one GPU its own and green ones."""

import unittest

import harness
from stress import sequences


@harness.needs_gpu
class Contexts(unittest.TestCase):
    def test_agree_with_native_runs(self):
        problems, _ = sequences.check_correct(42, 16, 60, generator=sequences.CONTEXT_GENERATOR)
        self.assertFalse(problems, sequences.describe(problems))

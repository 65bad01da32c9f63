"""Generated programs, on many threads at once."""

import unittest

import harness
from stress import sequences


@harness.needs_gpu
class Threads(unittest.TestCase):
    def test_32_threads_allocate_launch_capture_and_free_as_they_do_natively(self):
        problems, account = sequences.check_correct(first=1, count=640, seconds=30, threads=32)
        self.assertFalse(len(problems), sequences.describe(problems) + account)

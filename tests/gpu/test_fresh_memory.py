"""Fresh memory holds what CUDA's own allocator would have left in it."""

import unittest

import harness
from gpu import programs


@harness.needs_gpu
class FreshMemory(unittest.TestCase):
    def test_holds_what_it_does_natively(self):
        for seed in ("1", "2"):
            command = [programs.BINARIES / "fresh_memory", seed]
            native = harness.run(command, preload=False)
            self.assertRegex(native.stdout, r"held [1-9a-f]", "no block held stale bytes")
            self.assertEqual(harness.run(command).stdout, native.stdout)

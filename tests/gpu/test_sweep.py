"""The part of the sweep that the default settings promise."""

import itertools
import random
import unittest

import harness
from gpu import sweep

PAGE = 2 << 20


@harness.needs_gpu
class Sweep(unittest.TestCase):
    def test_every_write_within_4_kib_of_a_device_block_is_caught(self):
        choose = random.Random(1)
        edges = itertools.product((1, 1000, PAGE - 1000, sweep.GIB), (1, sweep.NEAR_BYTES))
        distances = sweep.spread(choose, 1, sweep.NEAR_BYTES, 10)
        choose.shuffle(distances)
        places = [*edges, *zip(sweep.spread(choose, 1, sweep.GIB, 10), distances)]
        cases = [sweep.Case("device", "write", side, *place) for side in sweep.SIDES for place in places]
        caught = sweep.try_all(cases).caught
        self.assertEqual([case for case in cases if not caught[case]], [])

    def test_the_first_and_last_bytes_of_a_block_may_be_written(self):
        places = itertools.product(sweep.KINDS, sweep.SIDES, (1, 1000))
        cases = [sweep.Case(kind, "write", side, size, 0) for kind, side, size in places]
        self.assertEqual(sweep.try_in_turn(cases, ""), (dict.fromkeys(cases, False), 1))

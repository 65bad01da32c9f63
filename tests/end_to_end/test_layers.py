"""The check of the folders' order, which `make lint` runs."""

import unittest

import check_layers

ORDER = check_layers.folders_of("shim")


class Layers(unittest.TestCase):
    def test_a_folder_may_use_itself_and_earlier_ones(self):
        uses = {"shim/state/a.c": {"shim/state/b.c": "b", "shim/base/c.c": "c", "common/d.c": "d"}}
        self.assertEqual([*check_layers.uses_out_of_order(uses, ORDER), *check_layers.circles(uses)], [])

    def test_a_later_folder_the_other_binary_and_an_unlisted_folder_are_named(self):
        uses = {
            "shim/base/a.c": {"shim/state/b.c": "b"},
            "common/c.c": {"tool/base/d.c": "d"},
            "shim/new/e.c": {},
        }
        faults = check_layers.uses_out_of_order(uses, ORDER)
        self.assertEqual([fault.partition(":")[0] for fault in faults], list(uses))

    def test_a_circle_is_named_once(self):
        uses = {"a": {"b": "f"}, "b": {"c": "g"}, "c": {"a": "h"}, "d": {"a": "h"}}
        self.assertEqual(list(check_layers.circles(uses)), ["a: in a circle, through b (f), c (g), a (h)"])

    def test_symbols_are_read_from_the_objects(self):
        self.assertIn("common/text.c", check_layers.read_symbols("shim")["common/layout.c"])

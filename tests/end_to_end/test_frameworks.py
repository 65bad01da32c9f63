"""Python lines and tensors=1, as far as they can be seen without a GPU."""

import os
import shutil
import sys
import unittest

import harness
from end_to_end.support import PROGRAMS, SOURCES, STAND_IN, Case, driver_is_before, place, scenario

# PYTHONS names more interpreters to try, split by spaces.
PYTHONS = [sys.executable, *os.environ.get("PYTHONS", "").split()]
CALLER = SOURCES / "python_caller.py"
ROOMY = "tensors=1,guard_budget=16000"  # so that no block leaves the shelf for want of room
FAKE_CUPY = """
class cuda:
    allocator = "pool"
    def set_allocator(allocator): cuda.allocator = allocator
"""


class PythonLines(Case):
    def test_a_finding_names_the_users_innermost_line(self):
        lines = CALLER.read_text().splitlines()
        line = next(number for number, text in enumerate(lines, 1) if text.endswith("# the user's line"))
        for python in PYTHONS:
            for how in ("directly", "thread"):
                with self.subTest(python=python, how=how):
                    run = harness.run([python, CALLER, how], env=STAND_IN)
                    self.expect(run, ["error[bad-out-pointer]"])
                    self.expect_at(run.findings[0], f"python_caller.py:{line} in (größe|<listcomp)")
                    self.assertIn("# the user's line", run.findings[0].text)

    def test_an_extensions_own_line_comes_before_the_python_line(self):
        extension = shutil.copy(PROGRAMS / "libc10_cuda.so", self.temporary_folder() / "extension.so")
        script = """if True:
            import ctypes, sys
            extension, context = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
            extension.cuInit(0)
            extension.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
            extension.cuCtxSetCurrent(context)
            extension.tensor_new.restype = ctypes.c_uint64
            tensor = ctypes.c_uint64(extension.tensor_new(4))
            extension.tensor_free(tensor), extension.tensor_free(tensor)"""
        run = harness.run([sys.executable, "-c", script, extension], env=STAND_IN)
        self.expect(run, ["error[double-free]"])
        self.assertRegex(run.findings[0].text, r"(?s)--> \S*framework.c:\d+ in tensor_free.*--> <string>:9 ")
        self.assertRegex(run.findings[0].text, r"allocated at \S*framework.c:\d+ from <string>:8\n")


class Pools(Case):
    def test_they_are_turned_off_only_when_asked(self):
        folder = self.temporary_folder()
        (folder / "cupy.py").write_text(FAKE_CUPY)
        show = "import os, cupy; print(cupy.cuda.allocator, os.getenv('XLA_PYTHON_CLIENT_ALLOCATOR'))"
        for python in PYTHONS:
            for options, output in (("", "pool None\n"), ("tensors=1", "None cuda_async\n")):
                run = harness.run([python, "-c", show], options, env={"PYTHONPATH": str(folder)})
                self.assertEqual(run.output, output, run)

    def test_a_missing_framework_is_still_missing(self):
        run = harness.run([sys.executable, "-I", "-S", "-c", "import cupy"], "tensors=1")
        self.assertTrue(run.stderr.endswith("ModuleNotFoundError: No module named 'cupy'\n"), run)

    def test_the_summary_admits_to_a_pool(self):
        self.assertIn("PyTorch's pool; tensors=1 guards each", scenario("tensor_used_after_free").stderr)
        self.assertNotIn("pool", scenario("tensor_used_after_free", "tensors=1").stderr)


class InPool(Case):
    def twins(self, name, label, options=""):
        self.expect_clean(scenario(name, options))
        run = scenario(f"{name} faulty", options)
        self.assertEqual(run.labels, [label], run)
        return run.findings[0].text

    def test_the_rest_of_a_tensors_place_is_a_canary(self):
        text = self.twins("pooled_overrun", "error[out-of-bounds]")
        self.assertIn("launch 1 of fill wrote 4 B", text)
        self.assertIn("a tensor of 400 B", text)
        self.assertIn(place("scenarios/pools.c", "pooled launch"), text)

    def test_the_summary_admits_to_nothing(self):
        self.assertNotIn("tensors=1 guards each", scenario("pooled_overrun").stderr)

    def test_a_guarded_tensor_still_counts_in_the_pool(self):
        self.assertIn(
            "400 B of device memory", self.twins("pooled_overrun", "error[out-of-bounds]", "tensors=1")
        )
        self.assertEqual(scenario("pooled_overrun", "tensors=1").stdout, "1\n0\nfinished\n")

    def test_a_copy_into_the_next_tensor(self):
        self.twins("pooled_copy_into_the_next", "error[bad-size]")

    def test_the_frameworks_own_sets_are_held_to_each_tensor_within_the_budget(self):
        self.twins("framework_clears_past_its_tensor", "error[bad-size]")

    def test_past_the_budget_they_are_held_to_the_pool_and_to_the_order_of_streams(self):
        self.assertEqual(scenario("framework_clears_past_its_pool", "budget=0").stdout, "0\nfinished\n")
        self.twins("framework_clears_past_its_pool", "error[bad-size]", "budget=0")
        self.twins("framework_clears_under_a_copy", "warning[stream-race]", "budget=0")

    def test_a_freed_tensor(self):
        for options in ("", "tensors=1"):
            self.assertIn(
                "it was freed at", self.twins("pooled_used_after_free", "error[use-after-free]", options)
            )

    def test_freeing_the_pool_is_no_second_free(self):
        self.expect_clean(scenario("pool_freed_after_its_tensors"))

    def test_a_place_is_reused_while_another_stream_reads_it(self):
        self.assertIn("record_stream", self.twins("pooled_reused_under_a_copy", "warning[stream-race]"))

    def test_a_graphs_tensor_is_missed_even_once_its_place_is_reused(self):
        for options in ("", "tensors=1"):
            self.assertIn(
                "it was freed at", self.twins("pooled_in_graph", "warning[use-after-free]", options)
            )

    def test_nvtx_describes_a_pool(self):
        if "no memory annotations" in scenario("nvtx_regions").stdout:
            self.skipTest("needs nvToolsExtMem.h")
        self.assertIn('"scores", 40 B', self.twins("nvtx_regions", "error[bad-size]"))


class Tensors(Case):
    def test_an_overrun_of_a_reused_block_is_tied_to_its_launch(self):
        for options in ("tensors=1", "tensors=1,sync=off", "tensors=1,guard=canary"):
            with self.subTest(options):
                self.expect_clean(scenario("tensor_overrun", options))
                run = scenario("tensor_overrun faulty", options)
                self.expect(run, ["error[out-of-bounds]"])
                self.assertIn("launch 400 of fill wrote 4 B outside #401,", run.findings[0].text)
                self.expect_at(run.findings[0], place("scenarios/tensors.c", "tensor launch"))

    def test_a_freed_tensor_is_known_as_freed(self):
        self.expect(scenario("tensor_used_after_free faulty", "tensors=1"), ["error[use-after-free]"])

    def test_a_block_serves_again_only_once_the_gpu_has_finished(self):
        run = scenario("tensor_freed_under_kernel", ROOMY)
        self.expect_clean(run)
        self.assertEqual(run.stdout, "held\nreused\nfinished\n")

    @unittest.skipIf(driver_is_before(12050), "with streams, such a driver cannot say when a block is free")
    def test_a_graph_keeps_its_tensors_for_as_long_as_it_lives(self):
        run = scenario("tensor_in_graph", ROOMY)
        self.expect_clean(run)
        self.assertEqual(run.stdout, "held\nreused\nfinished\n")
        self.expect(scenario("tensor_in_graph faulty", "tensors=1"), ["error[out-of-bounds]"])

    def test_the_shelf_gives_way_to_other_sizes(self):
        self.expect_clean(scenario("tensors_of_changing_sizes", "tensors=1"))

    def test_the_shelf_ends_with_its_context(self):
        self.expect_clean(scenario("tensors_across_a_reset", "tensors=1"))

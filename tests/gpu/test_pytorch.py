"""PyTorch and cuDNN give their native results, with no finding."""

import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness

# Deterministic cuBLAS needs a fixed workspace.
CACHED = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
UNCACHED = {**CACHED, "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
LOOPBACK_ONLY = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "NCCL_NET_PLUGIN": "none"}


def run_work(name, env, preload=True, options=""):
    command = [sys.executable, Path(__file__).with_name("torch_work.py"), name]
    return harness.run(command, options, env=env, preload=preload, limit_s=120)


@harness.needs_gpu
@harness.needs_torch
class PyTorch(unittest.TestCase):
    def assert_clean(self, run):
        self.assertEqual((run.status, run.labels), (0, []), run)
        self.assertTrue("cudaguard" in run.stderr, f"cudaguard saw nothing{run}")

    def test_training_gives_the_native_losses(self):
        with ThreadPoolExecutor() as pool:
            pairs = [
                [pool.submit(run_work, "train", env, preload) for preload in (False, True)]
                for env in (CACHED, UNCACHED)
            ]
        for native, guarded in ([future.result() for future in pair] for pair in pairs):
            self.assertEqual((native.status, native.stdout.count("loss")), (0, 4), native)
            self.assert_clean(guarded)
            self.assertEqual(guarded.stdout, native.stdout, guarded)

    def test_convolutions_of_odd_shapes_survive_the_guards(self):
        run = run_work("convolve", UNCACHED)
        self.assert_clean(run)
        self.assertIn("result ok", run.stdout, run)

    def test_side_streams_pinned_copies_graphs_and_nccl_draw_no_finding(self):
        for options in ("", "sync=off"):
            with self.subTest(options):
                run = run_work("overlap", LOOPBACK_ONLY, options=options)
                self.assert_clean(run)
                self.assertIn("result ok", run.stdout, run)

"""Generated kernels on a GPU, against a brute-force checker. RACE_SEEDS says how many.

`python3 -m stress.test_kernel_races FIRST END`, from tests/, launches the kernels of those seeds.
"""

import ctypes
import os
import re
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

import harness
from stress import race_kernels

SEEDS = range(int(os.environ.get("RACE_SEEDS", "2000")))
KERNELS_IN_MODULE = 32
KERNELS_IN_PROCESS = 4 * KERNELS_IN_MODULE
PROCESSES = 4
BUFFER_BYTES = 4 * race_kernels.WORDS


def launch_all(seeds: range) -> None:
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        status = getattr(cuda, name)(*arguments)
        assert status == 0, f"{name} gave {status}"

    context, module, function = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    buffers = [ctypes.c_uint64() for _ in range(3)]
    for buffer in buffers:
        call("cuMemAlloc_v2", ctypes.byref(buffer), ctypes.c_size_t(BUFFER_BYTES))
    arguments = (ctypes.c_void_p * len(buffers))(*map(ctypes.addressof, buffers))
    for first in range(0, len(seeds), KERNELS_IN_MODULE):
        part = seeds[first : first + KERNELS_IN_MODULE]
        call("cuModuleLoadData", ctypes.byref(module), race_kernels.module_in_ptx(part).encode())
        for seed in part:
            for buffer in buffers:
                call("cuMemsetD8_v2", buffer, 0, ctypes.c_size_t(BUFFER_BYTES))
            call("cuModuleGetFunction", ctypes.byref(function), module, f"seed_{seed}".encode())
            shape = (race_kernels.BLOCKS, 1, 1, race_kernels.THREADS, 1, 1)
            call("cuLaunchKernel", function, *shape, 0, None, arguments, None)
            call("cuCtxSynchronize")


def run_under_cudaguard(first: int) -> harness.Run:
    end = min(first + KERNELS_IN_PROCESS, SEEDS.stop)
    command = [sys.executable, "-m", "stress.test_kernel_races", str(first), str(end)]
    return harness.run(
        command, "instrument=all", env={"PYTHONPATH": str(harness.ROOT / "tests")}, limit_s=900
    )


@unittest.skipUnless(harness.has_gpu(), "needs a GPU")
class GeneratedKernels(unittest.TestCase):
    def test_none_is_accused_falsely_and_nearly_every_race_is_found(self):
        accused = set()
        with ThreadPoolExecutor(PROCESSES) as pool:
            for run in pool.map(run_under_cudaguard, SEEDS[::KERNELS_IN_PROCESS]):
                self.assertEqual(run.status, 0, run)
                self.assertRegex(run.stderr, r"checked inside: (\d+) of \1 kernels")
                self.assertLessEqual(set(run.labels), {"warning[kernel-race]"}, run)
                accused |= {int(seed) for seed in re.findall(r"of seed_(\d+) has a race", run.stderr)}
                print(f"{run.command.split()[-1]} kernels run, {len(accused)} accused", flush=True)
        racy = {seed for seed in SEEDS if race_kernels.has_race(race_kernels.generate(seed).steps)}
        print(f"{len(racy & accused)} of {len(racy)} found. Missed: {sorted(racy - accused)}")
        self.assertEqual(accused - racy, set())
        self.assertGreaterEqual(len(racy & accused), 0.98 * len(racy))


if __name__ == "__main__":
    launch_all(range(int(sys.argv[1]), int(sys.argv[2])))

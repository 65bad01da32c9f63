"""Each library routine in the table is silent with exactly sized operands, and fires when one is short."""

import json
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

import harness
from end_to_end.test_libraries import sweep_mpi
from gpu.libraries import sweep
from gpu.libraries.common import path_of

ENV = {
    "PYTHONPATH": str(harness.ROOT / "tests"),
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
    "NCCL_NET_PLUGIN": "none",
}
SEED, TURNS = "1", "3"


def measure_and_try(part):
    def command(job):
        return [sys.executable, "-m", "gpu.libraries.sweep", job, part, SEED, TURNS]

    measured = harness.run(command("measure"), preload=False, env=ENV, limit_s=120)
    if measured.status:
        return measured
    return harness.run(command("try"), "log=off", env=ENV, stdin=measured.stdout, limit_s=120)


@harness.needs_gpu
class Libraries(unittest.TestCase):
    def test_the_sweep(self):
        parts = [part for part in sweep.PARTS if part != "nccl" or path_of("nccl")]
        for part, run in zip(parts, ThreadPoolExecutor().map(measure_and_try, parts)):
            with self.subTest(part):
                harness.keep_log(f"libraries_{part}", run)
                self.assertEqual(run.status, harness.ERROR_STATUS, run.stderr[-2000:])
                outcome = json.loads(run.stdout.splitlines()[-1])
                self.assertEqual(outcome["faults"], [])
                self.assertEqual(sweep.routines(part) - set(outcome["routines"]), set())
                self.assertEqual(set(run.labels), {"error[bad-size]"})

    def test_the_sweep_of_mpi(self):
        sweep_mpi(self, driver={})

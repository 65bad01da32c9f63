"""Frameworks give native results with no finding, and an overrun in one is traced to its Python line."""

import importlib.util
import shutil
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness

HERE = Path(__file__).parent
ENV = {
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # for deterministic cuBLAS
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # as other tests share the card
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
    "NCCL_NET_PLUGIN": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_btl": "^tcp,openib",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}
NATIVE = None
USUAL = (NATIVE, "", "tensors=1")
ALL = (*USUAL, "sync=off", "sync=off,tensors=1")
OVERRUN = ("", "tensors=1")

# For each test: the packages that it needs, its command, and the options to run that with.
CASES = {
    "transformer": ("torch", "torch_work.py train overlap graphed", ALL),
    "resnet": ("torchvision", "torch_work.py resnet convolve profiled", USUAL),
    "compiled": ("torch triton", "torch_work.py compiled", USUAL),
    "models": ("transformers peft", "torch_models.py flash scaled lora generate distributed", (NATIVE, "")),
    "sharded": ("torch", "torch_ranks.py", (NATIVE, "")),
    "pool": ("torch", "torch_pool.py", USUAL),
    "expandable": ("torch", "torch_work.py train overlap graphed", (NATIVE, "")),
    "stream_ordered": ("torch", "torch_work.py train overlap", (NATIVE, "")),
    "jax": ("jax", "array_work.py jax", USUAL),
    "cupy": ("cupy", "array_work.py cupy", USUAL),
    "ranks": ("cupy mpi4py", "array_work.py ranks", USUAL),
    "triton_kernel": ("torch triton", "row_kernels.py triton", (NATIVE, "tensors=1")),
    "triton_work": ("torch triton", "triton_work.py", (NATIVE, "instrument=all")),
    "extension_kernel": ("torch", "row_kernels.py extension", (NATIVE, "tensors=1")),
    "cupy_kernel": ("cupy", "row_kernels.py cupy", (NATIVE, "tensors=1")),
    "triton_overrun": ("torch triton", "row_kernels.py triton overrun", OVERRUN),
    "extension_overrun": ("torch", "row_kernels.py extension overrun", ("tensors=1",)),
    "extension_padding": ("torch", "row_kernels.py extension overrun padded", ("",)),
    "cupy_overrun": ("cupy", "row_kernels.py cupy overrun", OVERRUN),
}


ALLOCATORS = {"expandable": "expandable_segments:True", "stream_ordered": "backend:cudaMallocAsync"}


def lacks(name):
    missing = [package for package in CASES[name][0].split() if not importlib.util.find_spec(package)]
    return missing + ["mpirun"] * (name == "ranks" and not shutil.which("mpirun"))


def run_case(name, options):
    script, *words = CASES[name][1].split()
    command = ["mpirun", "-n", "2"] * (name == "ranks") + [sys.executable, HERE / script, *words]
    env = {**ENV, "PYTORCH_CUDA_ALLOC_CONF": ALLOCATORS[name]} if name in ALLOCATORS else ENV
    run = harness.run(command, options or "", preload=options is not NATIVE, env=env, limit_s=100)
    harness.keep_log(f"{name}.{options}", run)
    return run


@harness.needs_gpu
class Frameworks(unittest.TestCase):
    """The runs that the filter selects are made ahead, several at once: most of their time is the host's."""

    selected: dict = {}  # noqa: RUF012

    def __init__(self, name="runTest"):
        super().__init__(name)
        self.name = name.removeprefix("test_")
        if self.name in CASES:
            self.selected[self.name] = CASES[self.name][2]

    @classmethod
    def setUpClass(cls):
        names = [name for name in CASES if name in cls.selected and not lacks(name)]
        with ThreadPoolExecutor(2 * harness.PARALLEL_RUNS) as pool:
            cls.runs = {
                name: {o: pool.submit(run_case, name, o) for o in cls.selected[name]} for name in names
            }

    def check(self):
        if lacks(self.name):
            self.skipTest(f"needs {', '.join(lacks(self.name))}")
        runs = {options: future.result() for options, future in self.runs[self.name].items()}
        (self.check_like_native if NATIVE in runs else self.check_overrun)(runs)

    def check_like_native(self, runs):
        native = runs.pop(NATIVE)
        self.assertTrue(native.status == 0 and native.stdout and "WRONG" not in native.stdout, native)
        for options, run in runs.items():
            with self.subTest(options):
                self.assertEqual((run.status, run.labels, run.stdout), (0, [], native.stdout), run)
                self.assertIn("0 errors, 0 warnings", run.stderr, run)
                self.assertNotIn("Delay kernel timed out", run.stderr, run)
                is_opaque = self.name == "jax" and "tensors" not in options
                self.assertEqual("tensors=1 guards each" in run.stderr, is_opaque, run)

    def check_overrun(self, runs):
        lines = (HERE / "row_kernels.py").read_text().splitlines()
        mark = f"# {self.name.partition('_')[0]} launch"
        launch = next(number for number, line in enumerate(lines, 1) if line.endswith(mark))
        for run in runs.values():
            self.assertIn(run.labels[:1], (["error[kernel-fault]"], ["error[out-of-bounds]"]), run)
            self.assertIn("of double_rows", run.findings[0].text, run)
            self.assertIn(launch, run.findings[0].lines_in("row_kernels.py"), run)


for case in CASES:
    setattr(Frameworks, f"test_{case}", Frameworks.check)

"""Real UCX must take guarded blocks for what they are. $UCX_HOMES names installations that have CUDA support,
split by colons."""

import os
import tempfile
import unittest
from pathlib import Path

import harness

HOMES = [Path(home) for home in os.environ.get("UCX_HOMES", "").split(":") if home]
WAYS = {
    "default": ("", {}),
    "pages": ("align=256", {}),
    "relocation": ("", {"UCX_MEM_CUDA_HOOK_MODE": "reloc,bistro"}),
}


@harness.needs_gpu
@unittest.skipUnless(HOMES, "needs UCX_HOMES")
class Ucx(unittest.TestCase):
    def build(self) -> Path:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        program, source = Path(folder.name) / "ucx_blocks", Path(__file__).with_name("ucx_blocks.cu")
        flags = f"-arch=native -I{HOMES[0]}/include -L{HOMES[0]}/lib -lcuda -Xlinker"
        libraries = "-l:libucp.so.0,-l:libucs.so.0,--allow-shlib-undefined"
        built = harness.run(["nvcc", source, "-o", program, *flags.split(), libraries], preload=False)
        self.assertEqual(built.status, 0, built)
        return program

    def test_classifies_and_sends_as_it_does_natively(self):
        program = self.build()
        for home in HOMES:
            search = f"{home}/lib:{os.environ.get('LD_LIBRARY_PATH', '')}"
            env = {
                "LD_LIBRARY_PATH": search,
                "UCX_MODULE_DIR": f"{home}/lib/ucx",
                "UCX_TLS": "self,cuda_copy",
                "UCX_WARN_UNUSED_ENV_VARS": "n",
            }
            native = harness.run([program], preload=False, env=env)
            self.assertIn("kind 0 of 1000 B is cuda, sent 1, freed 0", native.stdout, native)
            for name, (options, settings) in WAYS.items():
                with self.subTest(f"{home.name}, {name}"):
                    run = harness.run([program], options, env={**env, **settings})
                    self.assertEqual((run.labels, run.status, run.stdout), ([], 0, native.stdout), run)

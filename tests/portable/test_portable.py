"""A fresh clone, the oldest CUDA and the oldest glibc. `make test-portable` fetches those two."""

import re
import sys

import harness
from end_to_end.installed import InstalledCase, make

OLDEST = harness.BUILD / "oldest"
SYSROOT = OLDEST / "x86_64-conda-linux-gnu" / "sysroot"
OLD_BUILD = harness.BUILD / "oldest-build"
OLD_CUDA = f"CUDA_HOME={OLDEST}"
STAND_IN_TESTS = ["test_driver", "test_launches", "test_process", "test_races", "test_rules"]


class MixedCase(InstalledCase):
    def expect_tests_pass(self, tests, *, binaries, programs, **env):
        """Runs end-to-end tests on the binaries of one build folder and the programs of another."""
        mixed = self.temporary_folder()
        for part in (binaries / "libcudaguard.so", binaries / "cudaguard", programs / "tests"):
            (mixed / part.name).symlink_to(part)
        chosen = [f"-k{name}." for name in tests]
        runner = [sys.executable, harness.ROOT / "tests/run.py", "end_to_end"]
        self.succeed(harness.run([*runner, *chosen], preload=False, env={"BUILD": mixed, **env}, limit_s=600))


class Clone(InstalledCase):
    def test_installs_and_outlives_its_checkout(self):
        clone, prefix = self.temporary_folder() / "clone", self.temporary_folder()
        self.execute("git", "clone", harness.ROOT.as_uri(), clone)
        self.succeed(make("-j2", "install", f"PREFIX={prefix}", folder=clone, build=clone / "build"))
        self.assertEqual(self.execute("git", "-C", clone, "status", "--short").stdout, "")
        self.execute("rm", "-rf", clone)
        self.expect_working(prefix)


class OldestCuda(MixedCase):
    def setUp(self):
        # Some programs in kernels/ need a later CUDA, and these tests use none of them.
        settings = ["STRICT=1", OLD_CUDA, "WITH_KERNELS="]
        self.succeed(make("-j2", *settings, "all", "end-to-end-programs", build=OLD_BUILD))

    def test_its_build_serves_our_programs(self):
        self.expect_tests_pass(["test_runtime", *STAND_IN_TESTS], binaries=OLD_BUILD, programs=harness.BUILD)

    def test_our_build_serves_its_programs(self):
        self.expect_tests_pass(["test_runtime", *STAND_IN_TESTS], binaries=harness.BUILD, programs=OLD_BUILD)

    def test_both_builds_have_the_same_table_of_calls(self):
        """If this fails with a new CUDA, run make versioned-calls."""
        old, ours = (build / "generated/other_calls.def" for build in (OLD_BUILD, harness.BUILD))
        self.assertEqual(set(old.read_text().splitlines()), set(ours.read_text().splitlines()))

    def test_supplied_types_match_our_headers(self):
        def layouts(*settings):
            program = self.temporary_folder() / "layouts"
            rule = f"--eval={program}: tests/portable/layouts.c; $(CC) $(C_FLAGS) -o $@ $<"
            self.succeed(make(*settings, rule, str(program)))
            return self.execute(program).stdout

        self.assertEqual(layouts(OLD_CUDA), layouts())


class OldestGlibc(MixedCase):
    # Such a program runs on the old loader, which takes the preload's libraries from the same place.
    LINK = (
        f"--sysroot={SYSROOT} -B{SYSROOT}/usr/lib64 -L{SYSROOT}/usr/lib64 -L{SYSROOT}/lib64 "
        f"-Wl,--dynamic-linker={SYSROOT}/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath={SYSROOT}/lib64"
    )

    def expect_old_glibc(self, program):
        tracing = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": str(harness.LIBRARY)}
        loaded = self.execute(program, env=tracing).stdout
        folders = re.findall(r"(\S+)/(?:libc|libdl|libpthread)\.so", loaded)
        self.assertEqual(folders, [f"{SYSROOT}/lib64"] * 3, loaded)

    def test_founding_case(self):
        program = self.temporary_folder() / "sum"
        compiled = program.with_suffix(".o")
        self.execute(OLDEST / "bin/nvcc", "-g", "-c", harness.ROOT / "kernels/faulty/sum.cu", "-o", compiled)
        libraries = [OLDEST / "lib/libcudart_static.a", "-ldl", "-lrt", "-pthread"]
        self.execute("cc", *self.LINK.split(), "-o", program, compiled, *libraries)
        self.expect_old_glibc(program)
        self.expect_founding_case(harness.LAUNCHER, program)

    def test_on_the_stand_in_driver(self):
        build = self.temporary_folder()
        names = ["scenarios", "driver_calls", "driver_calls.linked"]
        programs = [f"{build}/tests/programs/{name}" for name in names]
        self.succeed(make("-j2", f"BUILD={build}", f"CC=cc {self.LINK}", *programs))
        self.expect_old_glibc(programs[1])
        # Freed memory is wiped, or the stand-in's stale copies of pointers would hide a leak on this heap.
        self.expect_tests_pass(STAND_IN_TESTS, binaries=harness.BUILD, programs=build, MALLOC_PERTURB_="255")

"""The runtime's two ways in, on the real cudart. Any GPU is hidden, so every machine gives the same."""

import harness
from end_to_end.support import FOUNDING_SOURCE, PROGRAMS, Case, place

MISSING_AMPERSAND = "error[bad-out-pointer]"
FAILED_CALL = "error[failed-call]"


def run(program, *arguments, preload=True):
    return harness.run([PROGRAMS / program, *arguments], preload=preload, env={"CUDA_VISIBLE_DEVICES": ""})


class FoundingCase(Case):
    def check(self, build):
        guarded = run(f"sum.{build}")
        self.expect(guarded, [FAILED_CALL, MISSING_AMPERSAND])
        no_gpu, missing = guarded.findings
        self.assertIn("kernels need an NVIDIA GPU", no_gpu.text)
        self.expect_at(missing, place(FOUNDING_SOURCE, "BUG"))
        self.assertIn("cudaMalloc was given NULL as the place to store the new pointer", missing.text)
        self.assertIn("an & is probably missing: cudaMalloc((void **)&ticks, sizeof(clock_t))", missing.text)
        self.assertEqual(guarded.stdout, run(f"sum.{build}", preload=False).stdout)

    def test_static(self):
        self.check("static")

    def test_shared(self):
        self.check("shared")

    def test_optimized(self):
        self.check("optimized")

    def test_not_position_independent(self):
        self.check("no-pie")

    def test_per_thread_stream_static(self):
        self.check("per-thread")

    def test_per_thread_stream_shared(self):
        self.check("per-thread-shared")

    def test_fixed_twin_lacks_only_a_gpu(self):
        self.expect(run("sum.fixed"), [FAILED_CALL])


class Wrappers(Case):
    def test_the_callers_are_named_also_after_link_time_optimization(self):
        innermost, middle, outermost = (
            place("wrappers.cu", mark) for mark in ("innermost", "middle", "outermost")
        )
        for build in ("static", "lto"):
            with self.subTest(build):
                finding = run(f"wrappers.{build}").findings[0]
                self.expect_at(finding, innermost)
                chain = rf"allocate was called from \S*{middle} in set_up, from \S*{outermost} in main\n"
                self.assertRegex(finding.text + "\n", chain)


class Plugins(Case):
    def check(self, *linkings):
        plugins = [PROGRAMS / f"plugin.{linking}.so" for linking in linkings]
        guarded = run("load_plugins", *plugins)
        self.expect(guarded, [MISSING_AMPERSAND] * len(plugins))
        for finding in guarded.findings:
            self.expect_at(finding, place("plugin.cu", "missing &"))
        self.assertEqual(guarded.stdout, run("load_plugins", *plugins, preload=False).stdout)

    def test_static(self):
        self.check("static")

    def test_shared(self):
        self.check("shared")

    def test_static_then_shared(self):
        self.check("static", "shared")

    def test_shared_then_static(self):
        self.check("shared", "static")


class NoDeviceStatic(Case):
    program = "no_device.static"

    def expect_handled(self, behaviour):
        guarded = run(self.program, behaviour)
        self.expect_clean(guarded)
        self.assertEqual(guarded.stdout, "using the CPU\n")
        self.assertNotIn("not judged", guarded.stderr)

    def test_result_tested(self):
        self.expect_handled("tests_result")

    def test_last_error_read(self):
        self.expect_handled("reads_last_error")

    def test_devices_counted(self):
        self.expect_handled("counts_devices")

    def test_ignored(self):
        guarded = run(self.program, "ignores")
        self.expect(guarded, [FAILED_CALL])
        self.expect_at(guarded.findings[0], place("no_device.cu", "ignored"))
        self.assertIn("the program went on without checking", guarded.findings[0].text)

    def test_read_and_then_exit(self):
        guarded = run(self.program, "gives_up")
        self.expect(guarded, [FAILED_CALL], status=1)
        self.expect_at(guarded.findings[0], place("no_device.cu", "fatal"))
        self.assertIn("the program read this error, and then ended with a failure", guarded.findings[0].text)

    def test_statuses_and_last_error_are_native(self):
        native = run(self.program, "prints_statuses", preload=False)
        self.assertRegex(native.stdout, r"^[1-9]\d* ")
        self.assertEqual(run(self.program, "prints_statuses").stdout, native.stdout)

    def test_silent_until_cuda_is_used(self):
        guarded = run(self.program, "nothing")
        self.assertEqual((guarded.status, guarded.output), (0, ""))


class NoDeviceShared(NoDeviceStatic):
    program = "no_device.shared"


class NoDeviceOptimized(NoDeviceStatic):
    program = "no_device.optimized"


class Audit(Case):
    def test_knows_a_programs_kernels_before_any_launch(self):
        for linking in ("static", "shared"):
            run = harness.run([PROGRAMS / f"sum.{linking}"], "audit=1", env={"CUDA_VISIBLE_DEVICES": ""})
            self.assertIn("never launched: sum_squares(", run.stderr)

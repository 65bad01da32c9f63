"""Crowds of threads, and processes, libraries and contexts that come and go while CUDA is in use."""

import signal

import harness
from end_to_end.support import PROGRAMS, Case, summary
from stress.running import MISTAKE, OUT, RepeatCase, run, stress

OVERRUN = ["error[out-of-bounds]"]
MOMENTS = (0, 3, 8, 21, 55)


class Crowd(Case):
    def test_32_threads_allocate_launch_capture_and_free(self):
        crowd = stress("crowd", ROUNDS=10)
        self.expect_clean(crowd)
        self.assertEqual(summary(crowd), "0 errors, 0 warnings; 3400 launches, 961 allocations")

    def test_without_waits(self):
        self.expect_clean(stress("crowd", "sync=off", ROUNDS=10))

    def test_a_mistake_in_each_thread_is_one_finding(self):
        crowd = stress("crowd faulty", ROUNDS=2)
        self.expect(crowd, MISTAKE)
        self.assertIn("happened 31 more times", crowd.stderr)


class EndingsDuringWork(Case):
    def check(self, name, killed_by=0):
        for moment in MOMENTS:
            self.expect(stress(name, ROUNDS=moment), [], -killed_by)
        faulty = stress(f"{name} faulty", ROUNDS=MOMENTS[-1])
        self.expect(faulty, MISTAKE, -killed_by or harness.ERROR_STATUS)
        self.assertIn("cudaguard: 1 error, 0 warnings", faulty.stderr)

    def test_return_from_main(self):
        self.check("return_during_work")

    def test_exit_from_another_thread(self):
        self.check("exit_from_another_thread")

    def test_exit_without_handlers(self):
        self.check("exit_at_once_during_work")

    def test_termination(self):
        self.check("terminated_during_work", signal.SIGTERM)


class ForkAndExecDuringWork(Case):
    def test_children_that_spawn_exec_exit_or_try_cuda(self):
        self.expect_clean(stress("children_during_work", ROUNDS=50))

    def test_exec(self):
        for moment in MOMENTS[:3]:
            self.expect_clean(stress("exec_during_work", ROUNDS=moment))

    def test_an_error_before_exec_sets_the_status(self):
        self.expect(stress("exec_during_work faulty"), MISTAKE)


class ConstructorsAndDestructors(Case):
    def check(self, command, loads):
        correct = run(command)
        self.expect_clean(correct)
        self.assertEqual(correct.stdout, "constructor\ndestructor\n" * loads)
        self.assertIn(f"; {2 * loads} launches", summary(correct))
        for stage in ("constructor", "destructor"):
            faulty = run(command, FAULTY_IN=stage)
            self.assertEqual((set(faulty.labels), faulty.status), ({*OVERRUN}, harness.ERROR_STATUS), faulty)
            self.expect_at(faulty.findings[0], r"lifetime_library.c:\d+")

    def test_of_a_linked_library(self):
        self.check([OUT / "reload.linked"], loads=1)

    def test_of_a_library_that_is_loaded_again_and_again(self):
        self.check([OUT / "reload", "100", OUT / "lifetime_library.so"], loads=100)


class ReloadedRuntime(Case):
    def check(self, linking):
        command = [OUT / "reload", "100", PROGRAMS / f"plugin.{linking}.so"]
        guarded = harness.run(command, env={"CUDA_VISIBLE_DEVICES": ""})
        self.assertEqual(set(guarded.labels), {"error[bad-out-pointer]"}, guarded)
        self.assertNotIn("not checked", guarded.stderr)
        native = harness.run(command, env={"CUDA_VISIBLE_DEVICES": ""}, preload=False)
        self.assertEqual(guarded.stdout, native.stdout)

    def test_static(self):
        self.check("static")

    def test_shared(self):
        self.check("shared")


class Repeats(RepeatCase):
    def test_resets(self):
        self.expect_clean(stress("resets", ROUNDS=200))

    def test_guards_still_work_after_many_resets(self):
        self.expect(stress("resets faulty", ROUNDS=200), OVERRUN)

    def test_a_million_bad_copies(self):
        self.expect_bounded_repeats("long_copies", "error[bad-size]", 1_000_000)


class OtherAllocators(Case):
    def check(self, program, **env):
        correct = run([program, "copies_heap_blocks"], **env)
        self.expect_clean(correct)
        self.assertNotRegex(correct.stderr, "ASan|Sanitizer")
        self.expect(run([program, "copies_heap_blocks", "faulty"], **env), MISTAKE)
        self.expect_clean(run([program, "crowd"], **env))

    def test_address_sanitizer(self):
        self.check(OUT / "scenarios.asan")

    def test_address_sanitizer_still_finds_its_own(self):
        self.assertIn("heap-buffer-overflow", run([OUT / "scenarios.asan", "reads_past_heap_block"]).stderr)

    def test_leak_sanitizer_finds_no_leak_of_ours(self):
        for name in ("exit_from_another_thread", "return_during_work"):
            for _ in range(10):
                ended = run([OUT / "scenarios.asan", name], ROUNDS=5)
                self.expect(ended, [], 0)
                self.assertNotIn("Sanitizer", ended.stderr)

    def test_leak_sanitizer_still_finds_its_own(self):
        leaky = run([OUT / "scenarios.asan", "leaks_heap_blocks"], ROUNDS=5)
        self.assertIn("leaked in 5 allocation", leaky.stderr)

    def test_preloaded_before_us(self):
        self.check(OUT / "scenarios", LD_PRELOAD=f"{OUT / 'other_allocator.so'}:{harness.LIBRARY}")

    def test_preloaded_after_us(self):
        self.check(OUT / "scenarios", LD_PRELOAD=f"{harness.LIBRARY}:{OUT / 'other_allocator.so'}")

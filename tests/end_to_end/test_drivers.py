"""Older and newer drivers, small cards, and libraries that hand device memory on."""

import shutil

import harness
from end_to_end.support import PROGRAMS, STAND_IN, Case, scenario, stand_in, summary

OLDER = ["12000", "12020", "12040"]
NEWEST = stand_in()


class OlderDrivers(Case):
    def each_run(self, words, options=""):
        return [scenario(words, options, env=stand_in(cuda)) for cuda in OLDER]

    def test_names_and_arguments_come_from_the_module(self):
        for name in [
            "kernel_of_module",
            "kernel_of_library",
            "function_of_library_kernel",
            "function_of_library_module",
        ]:
            for run in self.each_run(f"{name} faulty", "instrument=off"):
                self.assertEqual(run.labels[0], "warning[use-after-free]", run)
                self.assertRegex(run.stderr, r"launch 1: poke\(int\*, long\) .* with \(#1 400 B freed, 3\)")

    def test_a_librarys_kernel_is_checked_inside(self):
        for run in self.each_run("function_of_library_kernel", "instrument=all,cache_dir=off"):
            self.expect_clean(run)
            self.assertIn("checked inside: 1 of 1 kernel", run.stderr, run)

    def test_a_vendors_kernel_may_read_past_its_operand(self):
        for run in self.each_run("vendor_kernel_reads_past_block"):
            self.expect_clean(run)
            self.assertNotIn("not checked: the arguments", run.stderr)

    def test_also_when_nothing_describes_its_arguments(self):
        run = scenario("vendor_kernel_reads_past_block faulty", env=stand_in("12020"))
        self.expect_clean(run)
        self.assertIn("not checked: the arguments of some kernels", run.stderr)

    def test_a_collective_is_no_hang(self):
        self.expect_clean(
            scenario("collective_waits_for_ranks faulty", "hang_timeout=1", env=stand_in("12000"))
        )

    def test_dumps_need_cuda_12_5(self):
        for cuda, reason in [
            ("12050", "the driver left no dump"),
            ("12040", "CUDA 12.5 and /proc are needed"),
        ]:
            run = scenario(
                "fault_without_a_dump", env={**stand_in(cuda), "STAND_IN_DUMPS": "1", "STATUS": "700"}
            )
            self.assertIn(reason, run.stderr)


class NewerDrivers(Case):
    def expect_twins(self, name, label):
        self.expect_clean(scenario(name, env=NEWEST))
        run = scenario(f"{name} faulty", env=NEWEST)
        self.assertEqual(run.labels, [label], run)

    def test_a_copy_with_attributes(self):
        self.expect_twins("copy_with_attributes", "error[bad-size]")

    def test_the_second_form_of_host_functions(self):
        self.expect_twins("second_host_function", "warning[stream-race]")

    def test_an_imported_event(self):
        self.expect_twins("imported_event", "warning[stream-race]")

    def test_a_detached_context(self):
        self.expect_twins("detached_context", "error[use-after-free]")

    def test_a_recapture_gets_no_kernel_of_ours(self):
        run = scenario("recapture", env=NEWEST)
        self.expect_clean(run)
        self.assertEqual(run.stdout, "1 nodes\nfinished\n")

    def test_an_unknown_call_that_is_only_looked_up_or_only_asks_changes_nothing(self):
        self.expect_clean(scenario("call_of_the_future"))

    def expect_not_checked(self, run):
        self.expect(run, [], 0)
        self.assertIn("not checked: all that followed the program's use of cuStreamFollowContext", run.stderr)
        self.assertNotIn("0 errors", summary(run))

    def test_an_unknown_call_ends_the_checks(self):
        run = scenario("call_of_the_future faulty")
        self.expect_not_checked(run)
        self.assertEqual(run.stdout, "0\nfinished\n")

    def test_also_when_it_is_linked(self):
        self.expect_not_checked(harness.run([PROGRAMS / "linked_to_the_future"], env=STAND_IN))

    def test_a_fault_is_still_reported(self):
        self.expect(scenario("call_of_the_future faulty", env={"FAULT": "1"}), ["error[kernel-fault]"])

    def test_the_build_fails_on_a_call_that_nobody_has_judged(self):
        api, folder = harness.ROOT / "shim/api", self.temporary_folder()
        (folder / "rows").write_text("cuInit\n")
        for name, status in [("cuInit", 0), ("cuCtxGetId", 0), ("cuMemScramble_ptsz", 1)]:
            (folder / "declared").write_text(f"/* cuda.h:1:NC */ extern CUresult {name} (CUstream);\n")
            command = ["awk", "-v", f"harmless={api}/harmless_calls.txt", "-f", api / "other_calls.awk"]
            run = harness.run([*command, folder / "rows", folder / "declared"], preload=False)
            self.assertEqual((run.status, f"{name} needs a row" in run.stderr), (status, bool(status)), run)


class NetworkCards(Case):
    def memory_with(self, library, options=""):
        run = scenario(
            "says_if_memory_is_virtual", options, env={"LD_PRELOAD": f"{harness.LIBRARY} {library}"}
        )
        return run.stdout.split()[0]

    def test_libraries_that_hand_memory_on_get_cudas_own(self):
        folder = self.temporary_folder()
        for name in ["libmpi.so.40", "libucp.so.0", "libcufile.so.0", "libnccl.so.2", "libother.so"]:
            shutil.copy(PROGRAMS / "libucm_cuda.so.PATCHES_MAP", folder / name)
            self.assertEqual(self.memory_with(folder / name), "virtual" if "other" in name else "plain", name)

    def test_an_old_ucx_gets_it_whatever_the_options(self):
        self.assertEqual(self.memory_with(PROGRAMS / "libucm_cuda.so.OVERLOOKS_MAP", "align=256"), "plain")
        self.assertEqual(self.memory_with(PROGRAMS / "libucm_cuda.so.PATCHES_MAP", "align=256"), "virtual")

    def test_sync_memops_waits_as_it_does_natively(self):
        for env in [{}, {"LATE": "1"}]:
            self.assertEqual(scenario("sync_memops", env=env, preload=False).stdout, "copied\nfinished\n")
            run = scenario("sync_memops", env=env)
            self.expect_clean(run)
            self.assertEqual(run.stdout, "copied\nfinished\n", run)


class Cards(Case):
    def test_guards_take_two_percent_of_a_small_card(self):
        thousandths = scenario("many_small_blocks", env={"STAND_IN_GIB": "4"}).stdout.split()[0]
        self.assertIn(int(thousandths), range(10, 21))

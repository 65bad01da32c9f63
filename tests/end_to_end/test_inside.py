"""Checking inside kernels: the real worker and rewriter, with a stand-in compiler and stand-in kernels."""

import os
import shutil
from pathlib import Path

import harness
from end_to_end.support import SCENARIOS, STAND_IN, Case, driver_is_before, place, scenario

SOURCE = "scenarios/inside.c"


class InsideCase(Case):
    def setUp(self):
        self.cache = self.temporary_folder() / "cache"

    def inside(self, words, options="", **more):
        return scenario(f"inside_{words}", f"budget=1000,cache_dir={self.cache},{options}", **more)


class Findings(InsideCase):
    def test_an_overrun_names_line_thread_element_and_launch(self):
        run = self.inside("overrun faulty")
        self.expect(run, ["error[out-of-bounds]"])
        text = run.findings[0].text
        self.assertIn("writes element 100 of 100 through argument 1: 4 B, just past the end of #1", text)
        self.assertIn(f"{place(SOURCE, 'fill stores')} in fill, block (3,0,0), thread (4,0,0)", text)
        self.assertIn("28 threads did so", text)
        self.assertIn(place(SOURCE, "too many threads"), text)
        self.assertEqual(run.stdout, "7\nfinished\n")

    def test_its_twin_is_silent_and_counted(self):
        run = self.inside("overrun")
        self.expect_clean(run)
        self.assertIn("checked inside: 1 of 1 kernel, in 1 of 1 launch\n", run.stderr)
        self.assertNotIn("not checked inside", run.stderr)

    def test_an_access_that_faults_natively_still_does(self):
        run = self.inside("far_overrun")
        self.expect(run, ["error[out-of-bounds]", "error[kernel-fault]"])
        self.assertIn("probably because of the error above", run.findings[1].text)
        self.assertEqual(run.stdout, scenario("inside_far_overrun", preload=False).stdout)

    def test_null_is_one_finding_with_the_thread_and_line(self):
        run = self.inside("null")
        self.expect(run, ["error[kernel-fault]"])
        self.expect_at(run.findings[0], place(SOURCE, "poke stores"))
        self.assertRegex(
            run.findings[0].text,
            rf"writes 4 B at 0xc through argument 1, at \S*{place(SOURCE, 'poke stores')}",
        )

    def test_a_grid_that_was_rounded_down(self):
        run = self.inside("short_grid faulty")
        self.expect(run, ["warning[never-written]"], 0)
        self.expect_at(run.findings[0], place(SOURCE, "rounded down"))
        self.assertIn("96 threads for the 100 elements", run.findings[0].text)
        for twin in (
            "short_grid",
            "partial_download",
            "rest_set_by_a_thread",
            "rest_written_later",
            "rest_set_later",
        ):
            self.expect_clean(self.inside(twin))

    def test_two_device_lines_are_two_findings_and_one_is_one(self):
        run = self.inside("two_kernels_from_one_line")
        self.expect(run, ["error[out-of-bounds]"] * 2)
        self.assertEqual(run.stderr.count("happened 2 more times"), 2, run)

    def test_records_are_reported_at_an_abrupt_end(self):
        run = self.inside("then_exit")
        self.expect(run, ["error[out-of-bounds]"])
        self.assertIn("element -1 of 100", run.findings[0].text)


class Modules(InsideCase):
    def test_the_program_may_let_go_of_the_image(self):
        self.expect_at(self.inside("image_is_let_go").findings[0], place(SOURCE, "poke stores"))

    def test_a_handle_that_comes_back_gets_its_own_copy(self):
        run = self.inside("reloaded")
        self.expect_clean(run)
        self.assertIn("in 2 of 3 launches", run.stderr)
        self.assertIn("could not compile it with checks: no such instruction\n", run.stderr)

    def test_damaged_ptx_runs_unchecked(self):
        run = self.inside("damaged")
        self.expect_clean(run)
        if driver_is_before(12040):
            self.assertIn("not checked: the arguments of some kernels", run.stderr)
        else:
            self.assertIn("not checked inside: fill, because its PTX is not understood", run.stderr)


class NoHarm(InsideCase):
    def test_a_wrong_launch_fails_as_it_does_natively(self):
        self.assertEqual(
            self.inside("bad_launch").stdout, scenario("inside_bad_launch", preload=False).stdout
        )

    def test_nothing_is_loaded_behind_a_kernel_that_waits_for_the_host(self):
        for options in ("", "instrument=all"):
            run = self.inside("behind_gate", options)
            self.expect_clean(run)
            self.assertIn("1 kernel (fill) and 1 launch, because other work was in flight", run.stderr)
            self.assertEqual("instrument=all waits for it" in run.stderr, not options)

    def test_it_is_loaded_once_the_context_is_idle(self):
        self.expect(self.inside("behind_gate faulty"), ["error[out-of-bounds]"])

    def test_our_own_tables_hide_no_leak(self):
        run = self.inside("leak", "instrument=all")
        self.expect(run, ["warning[leak]"], 0)
        self.expect_at(run.findings[0], place(SOURCE, "leaked"))

    def test_shadows_give_way_when_memory_runs_out(self):
        run = self.inside("out_of_memory")
        self.expect(run, ["error[out-of-bounds]"])
        self.assertEqual(run.stdout, "2\nfinished\n")
        self.assertIn("from when the program ran out of device memory", run.stderr)

    def test_without_the_compiler(self):
        folder = self.temporary_folder()
        shutil.copy(Path(STAND_IN["LD_LIBRARY_PATH"], "libcuda.so.1"), folder)
        (folder / "libnvidia-ptxjitcompiler.so.1").symlink_to(folder / "libcuda.so.1")
        run = self.inside("overrun", env={"LD_LIBRARY_PATH": str(folder)})
        self.expect_clean(run)
        self.assertIn("because the driver's PTX compiler could not be run", run.stderr)


class Choice(InsideCase):
    def test_off(self):
        self.assertNotIn("checked inside", self.inside("overrun", "instrument=off").stderr)

    def test_filters(self):
        for options in ("skip_kernel=fill", "kernel=poke", "launches=2-", "instrument=all,kernel=poke"):
            self.assertIn("because the filters", self.inside("overrun", options).stderr, options)

    def test_bounds_and_races_are_checked_while_the_other_checks_are_being_compiled(self):
        run = self.inside("slow_to_compile", "budget=4")
        self.expect(run, ["error[out-of-bounds]"])
        self.assertIn("in 2 of 2 launches", run.stderr)
        self.assertIn("for bounds but not for all else: 1 kernel (fill)", run.stderr)
        self.assertNotIn("not checked for races", run.stderr)

    def test_no_copy_runs_while_the_checks_for_races_are_being_compiled(self):
        run = self.inside("slow_to_compile_races", "budget=2")
        self.expect_clean(run)
        self.assertIn("in 0 of 2 launches", run.stderr)
        self.assertIn("because compiling the checks takes too long", run.stderr)

    def test_races_are_checked_on_a_gpu_that_others_keep_busy(self):
        # With a wait after the launch, its block's marks are cleared in its stream, which is then not idle.
        for options in ("", "sync=on"):
            run = self.inside("overrun", options, env={"STAND_IN_DELAYS": "1", "STAND_IN_BUSY_MS": "400"})
            self.assertIn("in 1 of 1 launch", run.stderr)
            self.assertNotIn("not checked for races", run.stderr)

    def test_a_long_compilation_shows_its_progress_on_a_terminal_only(self):
        screen, terminal = os.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        command = ["sh", "-c", f'exec "$0" inside_lengthy_to_compile 2>{os.ttyname(terminal)}', SCENARIOS]
        harness.run(command, f"instrument=all,cache_dir={self.temporary_folder()}", env=STAND_IN)
        self.assertIn(b"compiling the checks for fill, 2 s so far", os.read(screen, 4096))
        self.assertNotIn("compiling", self.inside("lengthy_to_compile", "instrument=all").stderr)

    def test_all_goes_on_when_the_budget_is_spent(self):
        self.assertIn("because the budget was spent", self.inside("overrun", "budget=0").stderr)
        self.assertIn("in 1 of 1 launch", self.inside("overrun", "budget=0,instrument=all").stderr)


class MarkingCopies(InsideCase):
    def test_a_kernel_in_a_hot_loop_marks_the_launch_before_it(self):
        run = self.inside("hot_loop", "budget=0")
        self.expect_clean(run)
        self.assertIn("0, marked", run.stdout)
        self.assertNotIn("still running", run.stderr)

    def test_a_fault_still_names_its_own_launch(self):
        run = self.inside("hot_loop faulty", "budget=0")
        self.assertIn("error[kernel-fault]", run.labels, run)
        self.assertIn(f"{run.stdout.splitlines()[0]} of poke ", run.findings[0].text, run)
        self.assertIn(", marked", run.stdout)

    def test_a_wrong_launch_fails_as_it_does_natively_and_holds_nothing_up(self):
        run = self.inside("hot_loop_with_bad_shape", "budget=0")
        self.assertEqual(run.stdout, "status 1\nfinished\n", run)
        self.assertNotIn("still running", run.stderr)

    def test_a_module_that_is_loaded_again_gets_new_copies(self):
        run = self.inside("hot_loop_after_reload", "budget=0")
        self.expect_clean(run)
        self.assertEqual(run.stdout, "0, marked\n0, marked\nfinished\n")

    def test_instrument_off_runs_only_the_programs_own_code(self):
        self.assertIn("0, unmarked", self.inside("hot_loop", "budget=0,instrument=off").stdout)


class Cache(InsideCase):
    def entries(self):
        return {path.name: path.read_bytes() for path in (self.cache / "kernels").iterdir()}

    def test_it_is_private_and_spares_the_compiler(self):
        self.inside("overrun")
        self.assertEqual(len(self.entries()), 2)
        self.assertEqual((self.cache / "kernels").stat().st_mode & 0o777, 0o700)
        folder = self.temporary_folder()
        shutil.copy(Path(STAND_IN["LD_LIBRARY_PATH"], "libcuda.so.1"), folder)
        run = self.inside("overrun", env={"LD_LIBRARY_PATH": str(folder)})
        self.assertIn("in 1 of 1 launch", run.stderr)

    def test_a_kernel_that_is_checked_at_every_launch_gets_a_second_copy(self):
        self.expect_clean(self.inside("long_loop"))
        self.assertEqual(len(self.entries()), 2)
        run = self.inside("long_loop faulty", "instrument=all")
        self.expect(run, ["error[out-of-bounds]"])
        self.assertIn("in 400 of 400 launches", run.stderr)
        self.assertEqual(len(self.entries()), 3)

    def test_a_damaged_entry_is_made_again(self):
        self.inside("overrun")
        sound = self.entries()
        for name, contents in sound.items():
            (self.cache / "kernels" / name).write_bytes(contents[:-9] + b"x" + contents[-8:])
        self.expect(self.inside("overrun faulty"), ["error[out-of-bounds]"])
        self.assertEqual(self.entries(), sound)

    def test_a_folder_that_others_can_write_is_not_used(self):
        (self.cache / "kernels").mkdir(parents=True)
        (self.cache / "kernels").chmod(0o777)
        self.assertIn("in 1 of 1 launch", self.inside("overrun").stderr)
        self.assertEqual(self.entries(), {})

"""Guards: what they find, whom they blame, and what they leave to the program."""

from end_to_end.support import Case, place, scenario

SOURCE = "scenarios/guards.c"
OVERRUN = ["error[out-of-bounds]"]


class Guards(Case):
    def finding_of(self, name, options="", labels=OVERRUN):
        """The last finding of the faulty twin. The correct one must have none."""
        self.expect_clean(scenario(name, options))
        run = scenario(f"{name} faulty", options)
        self.assertEqual(run.labels, labels, run)
        return run.findings[-1]

    def test_every_mapped_byte_before_a_block_is_canary(self):
        finding = self.finding_of("write_far_before_start")
        self.assertIn("launch 1 of poke wrote 4 B outside #1, reaching 400000 B before", finding.text)

    def test_unchecked_launches_that_could_reach_the_block_are_named_too(self):
        finding = self.finding_of("unchecked_launch_among_others", "skip_kernel=poke")
        self.assertIn("or another launch that could reach the block", finding.text)
        self.assertIn(place(SOURCE, "unchecked write"), finding.text)
        self.assertIn(place(SOURCE, "checked fill"), finding.text)
        self.assertNotIn(place(SOURCE, "innocent fill"), finding.text)

    def test_a_sweep_names_the_only_launch_that_could_have_done_it(self):
        finding = self.finding_of("overrun_found_at_free", "skip_kernel=poke")
        self.assertIn("launch 1 of poke wrote 4 B", finding.text)
        self.expect_at(finding, place(SOURCE, "swept write"))
        self.assertRegex(finding.text, rf"found at \S*{place(SOURCE, 'sweeping free')}")

    def test_a_sweep_reaches_the_last_of_many_blocks(self):
        finding = self.finding_of("overrun_found_late_in_sweep", "skip_kernel=poke,guard=canary")
        self.expect_at(finding, place(SOURCE, "write among many"))

    def test_the_hosts_overrun_is_not_blamed_on_a_kernel(self):
        self.assertIn("]: the host wrote 4 B", self.finding_of("host_overrun_within_page").text)

    def test_the_hosts_overrun_into_the_next_page_has_its_line(self):
        self.expect_at(self.finding_of("host_overrun_into_next_page"), place(SOURCE, "host write"))

    def test_a_reused_block_holds_only_zeros(self):
        self.assertEqual(scenario("reuse_after_many_frees", "budget=0").stdout, "reused, 0 stale\nfinished\n")

    def test_a_write_to_a_freed_block_that_is_still_mapped(self):
        run = scenario("reuse_after_many_frees faulty", "budget=0")
        self.expect_at(run.findings[0], place(SOURCE, "stale write"))
        # The argument draws the warning, and the changed bytes repeat it.
        self.assertIn("happened 1 more time", run.stderr)

    def expect_native_bytes(self, name, expected, **env):
        env["STAND_IN_STALE"] = "1"
        self.assertEqual(scenario(name, preload=False, env=env).stdout, f"{expected} finished\n")
        for options in ("", "budget=0"):
            run = scenario(name, options, env=env)
            self.expect_clean(run)
            self.assertEqual(run.stdout, f"{expected} finished\n", run)

    def test_fresh_bytes_are_cudas_although_untouched_blocks_are_not_copied(self):
        self.expect_native_bytes("fresh_bytes_among_untouched_blocks", "0 1010101 2020202 0")

    def test_fresh_bytes_are_cudas_while_other_processes_hold_the_gpu(self):
        self.expect_native_bytes("fresh_bytes_on_a_busy_gpu", "0 1010101", STAND_IN_DELAYS="1")

    def test_untouched_blocks_need_no_kernel(self):
        run = scenario("kernels_for_untouched_blocks", "budget=0", env={"STAND_IN_STALE": "1"})
        self.assertEqual(run.stdout, "few\nfinished\n", run)

    def test_untouched_blocks_keep_their_guards(self):
        env = {"STAND_IN_STALE": "1"}
        # One that has been unmapped faults instead.
        found = (["error[use-after-free]"], ["error[kernel-fault]"])
        self.assertIn(scenario("write_to_untouched_freed_block faulty", "budget=0", env=env).labels, found)
        self.expect_clean(scenario("write_to_untouched_freed_block", "budget=0", env=env))
        self.expect(scenario("overrun_of_untouched_block faulty", "budget=0", env=env), OVERRUN)
        self.expect_clean(scenario("overrun_of_untouched_block", "budget=0", env=env))

    def test_a_new_line_gets_guard_pages_although_mapping_is_slow(self):
        env = {"STAND_IN_MAP_MS": "5"}
        run = scenario("new_line_after_many_blocks", "guard_budget=4096", env=env)
        self.assertEqual(run.stdout, "padded\npaged\nfinished\n", run)
        self.assertIn("mapping pages was slow", run.stderr)

    def test_gaps_leave_the_address_space_to_the_program(self):
        self.assertEqual(scenario("blocks_under_an_address_limit").stdout, "room\nfinished\n")
        self.finding_of("blocks_under_an_address_limit")

    def test_a_name_does_not_excuse_a_count_in_elements(self):
        finding = self.finding_of("set_count_named_bytes", labels=["warning[count-in-elements]"])
        self.expect_at(finding, place(SOURCE, "short set"))

"""Several devices, on the stand-in driver. Its sources quote the rule that each case rests on."""

import harness
from end_to_end.support import PROGRAMS, STAND_IN, Case, place, scenario
from stress import sequences

SOURCE = "scenarios/devices.c"
TWO = {"STAND_IN_DEVICES": "2"}
WRONG_DEVICE = ["error[wrong-device]"]
OVERRUN = ["error[out-of-bounds]"]
PAGES = "align=256"  # With several devices, blocks have guard pages only on request.
ALLOCATORS = ["", PAGES]


def on_two(words, options="", **env):
    return scenario(words, options, env={**TWO, **env})


def natively(words, **env):
    return scenario(words, preload=False, env={**TWO, **env})


class DevicesCase(Case):
    def finding_of(self, name, labels, options=""):
        """The faulty twin's first finding. The correct one has none, and both print what they do natively."""
        correct, faulty = on_two(name, options), on_two(f"{name} faulty", options)
        self.expect_clean(correct)
        self.assertEqual(faulty.labels, labels, faulty)
        self.assertEqual(correct.stdout, natively(name).stdout, correct)
        self.assertEqual(faulty.stdout, natively(f"{name} faulty").stdout, faulty)
        return faulty.findings[0]


class PeerAccess(DevicesCase):
    def expect_missing(self, name, advice):
        for options in ALLOCATORS:
            with self.subTest(options):
                self.assertIn(advice, self.finding_of(name, WRONG_DEVICE, options).text)

    def test_a_copy_gives_kernels_no_access(self):
        self.expect_missing(
            "peer_access_missing", "cudaDeviceEnablePeerAccess(0, 0) while device 1 is current"
        )

    def test_the_finding_names_both_devices(self):
        finding = self.finding_of("peer_access_missing", WRONG_DEVICE)
        self.expect_at(finding, place(SOURCE, "without access"))
        self.assertIn("launch 1 of poke on device 1 made an illegal access", finding.text)
        self.assertIn("#1 (400 B of device memory on device 0)", finding.text)

    def test_in_a_struct(self):
        self.expect_missing(
            "peer_access_missing_for_member", "a pointer in argument 1 leads to memory of device 0"
        )

    def test_in_a_table(self):
        self.expect_missing("peer_access_missing_for_stored_pointer", "a pointer in argument 1 leads to")

    def test_access_is_one_way(self):
        self.expect_missing("peer_access_in_one_direction", "argument 1 is memory of device 0")

    def test_after_it_is_disabled(self):
        self.expect_missing("peer_access_disabled", "argument 1 is memory of device 0")

    def test_after_a_reset(self):
        self.expect_missing("peer_access_lost_in_reset", "argument 1 is memory of device 0")

    def test_pools_have_their_own(self):
        self.expect_missing("peer_access_does_not_cover_pools", "cudaMemPoolSetAccess")

    def test_a_fault_that_guard_pages_prevent_is_still_reported(self):
        self.expect_clean(on_two("peer_access_missing_during_copy", PAGES))
        run = on_two("peer_access_missing_during_copy faulty", PAGES)
        self.assertEqual(run.labels[0], "warning[wrong-device]", run)

    def test_our_kernels_keep_out_of_memory_that_they_cannot_reach(self):
        for options in ["", PAGES, "fill=nan", "values=1"]:
            run = on_two("pointers_without_access_go_unused", options)
            self.expect_clean(run)
            self.assertEqual(run.stdout, "wait 0\nfinished\n", run)

    def test_copy_nodes(self):
        for options in ALLOCATORS:
            run = on_two("copy_node_between_devices", options)
            self.expect_clean(run)
            self.assertEqual(run.stdout, "7\nfinished\n", run)

    def test_the_leak_search_reads_every_device(self):
        self.finding_of("pointers_kept_on_another_device", ["warning[leak]"], PAGES)

    def test_tensors(self):
        self.finding_of("tensors_on_two_devices", ["error[kernel-fault]"], "tensors=1")


class Handles(DevicesCase):
    def test_stream(self):
        finding = self.finding_of("stream_of_another_device", WRONG_DEVICE)
        self.assertIn("was given a stream of device 0 and a kernel of device 1", finding.text)
        self.expect_at(finding, place(SOURCE, "wrong stream"))

    def test_event(self):
        finding = self.finding_of("event_of_another_device", WRONG_DEVICE)
        self.assertIn("was given an event of device 0 and a stream of device 1", finding.text)
        self.assertRegex(finding.text, rf"created at \S*{place(SOURCE, 'creates the event')}")

    def test_two_events(self):
        self.assertIn(
            "an event of device 0 and an event of device 1",
            self.finding_of("events_of_two_devices", WRONG_DEVICE).text,
        )

    def test_kernel(self):
        finding = self.finding_of("kernel_of_another_device", WRONG_DEVICE)
        self.assertIn("a kernel of device 0 while device 1 was current", finding.text)

    def test_a_librarys_handle(self):
        for name in ["workspace", "event"]:
            command, env = [PROGRAMS / "vendor_handles", name], {**STAND_IN, **TWO}
            self.expect_clean(harness.run(command, env=env))
            run = harness.run([*command, "faulty"], env=env)
            self.expect(run, WRONG_DEVICE)
            self.assertIn("a library's handle belongs to the device that was current", run.stderr)


class Canaries(DevicesCase):
    def expect_overrun(self, name):
        for options in ALLOCATORS:
            with self.subTest(options):
                finding = self.finding_of(name, OVERRUN, options)
                self.assertRegex(finding.text, r"]: launch 1 of poke on device 1(, or the host,)? wrote 4 B")
                self.assertNotIn("found at", finding.text)
                self.expect_at(finding, place(SOURCE, "overruns"))

    def test_a_peers_kernel(self):
        self.expect_overrun("overrun_by_peer")

    def test_a_peers_kernel_that_loads_the_pointer(self):
        self.assertIn(
            "poke_stored on device 1", self.finding_of("overrun_by_peer_through_stored_pointer", OVERRUN).text
        )

    def test_managed_memory(self):
        self.expect_overrun("overrun_of_managed_memory")

    def test_pinned_memory(self):
        self.expect_overrun("overrun_of_pinned_memory")

    def test_a_pool_that_is_shared(self):
        self.expect_overrun("overrun_of_shared_pool")

    def test_a_block_allocated_in_another_devices_stream(self):
        self.expect_overrun("overrun_of_block_from_other_devices_stream")

    def test_a_busy_device_turns_no_check_off_on_another(self):
        self.assertIn(
            "]: launch 13 of poke on device 1 wrote",
            self.finding_of("overrun_beside_busy_device", OVERRUN).text,
        )

    def test_nor_the_last_sweep(self):
        self.finding_of("overrun_found_at_exit_beside_busy_device", OVERRUN, "skip_kernel=poke")

    def test_a_free_does_not_unmap_what_our_check_will_read(self):
        run = on_two("block_freed_before_peers_check")
        self.expect_clean(run)
        self.assertEqual(run.stdout, "wait 0\n0 in use\nfinished\n", run)


class Faults(DevicesCase):
    def test_blames_the_launch_and_not_the_newest_context(self):
        finding = self.finding_of("fault_on_the_older_device", ["error[kernel-fault]"])
        self.assertIn("launch 3 of poke on device 0 made", finding.text)
        self.expect_at(finding, place(SOURCE, "faults"))

    def test_errors_that_leave_no_dump(self):
        for status, words in {"226": "to another GPU", "810": "MPS server", "911": "external device"}.items():
            run = scenario("fault_without_a_dump", env={"STATUS": status, "STAND_IN_DUMPS": "1"})
            self.expect(run, ["error[kernel-fault]"])
            self.assertIn(words, run.findings[0].text)
            self.assertEqual(run.stdout, f"wait {status}\nfinished\n")

    def test_such_a_fault_is_no_hang(self):
        env = {"STATUS": "226", "STAND_IN_DUMPS": "1", "LINGER": "1"}
        self.expect(scenario("fault_without_a_dump", "hang_timeout=1", env=env), ["error[kernel-fault]"])


class Order(DevicesCase):
    def test_a_blocking_copy_is_ordered_on_both_devices(self):
        self.expect_clean(on_two("copy_between_devices"))
        self.assertEqual(on_two("copy_between_devices faulty").labels[:1], ["warning[stream-race]"])

    def test_one_thread_keeps_both_devices_running(self):
        run = on_two("one_thread_drives_two_devices")
        self.expect_clean(run)
        self.assertEqual(run.stdout, "running\nrunning\nfinished\n")


class Allocator(Case):
    PLAIN = "the program can use several GPUs"

    def test_guard_pages_stay_for_a_program_that_cannot_choose_a_device(self):
        for program, devices, is_plain in [
            ("STAYS", "4", False),
            ("CHOOSES", "4", True),
            ("CHOOSES", "1", False),
        ]:
            run = harness.run(
                [PROGRAMS / f"one_device.{program}"], env={**STAND_IN, "STAND_IN_DEVICES": devices}
            )
            self.expect_clean(run)
            self.assertEqual(self.PLAIN in run.stderr, is_plain, run)


class GeneratedPrograms(Case):
    def check(self, devices, options="", **env):
        env = {**STAND_IN, "STAND_IN_DEVICES": str(devices), "STAND_IN_DELAYS": str(devices), **env}
        problems, _ = sequences.check_correct(
            100 * devices, 60, 60, options=options, generator=sequences.CONTEXT_GENERATOR, env=env
        )
        self.assertFalse(problems, sequences.describe(problems))

    def test_agree_with_native_runs(self):
        for devices in range(1, 5):
            self.check(devices)

    def test_with_guard_pages(self):
        self.check(3, PAGES)

    def test_on_devices_that_cannot_be_peers(self):
        self.check(2, PAGES, STAND_IN_PEERS="0")

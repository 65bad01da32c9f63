"""Each scenario of programs/scenarios/rules.c is reported at its line, and its twin is not."""

import re
import signal

import harness
from end_to_end.support import SOURCES, Case, place, scenario

SOURCE = "scenarios/rules.c"

# Scenario: its one finding, and something that the finding says.
EXPECTED = {
    "out_pointer_null": ("error[bad-out-pointer]", "cuMemAlloc was given NULL as the place to store"),
    "out_pointer_read_only": ("error[bad-out-pointer]", "was given read-only memory"),
    "out_pointer_on_device": ("error[bad-out-pointer]", "was given device memory"),
    "out_pointer_writable": ("error[bad-out-pointer]", "an & is probably missing: cuMemAlloc(&values, ...)"),
    "out_pointer_for_handle": ("error[bad-out-pointer]", "to store the new handle"),
    "copy_to_address_of_pointer": ("error[extra-ampersand]", "the address of a pointer variable"),
    "free_address_of_pointer": ("error[extra-ampersand]", "the address of a pointer variable"),
    "copy_to_null": ("error[bad-pointer]", "NULL as its destination"),
    "copy_from_wild_pointer": ("error[bad-pointer]", "points nowhere (0x123456789000) as its source"),
    "set_host_memory": ("error[wrong-memory-space]", "needs device memory as its destination"),
    "copy_in_wrong_direction": ("error[wrong-direction]", "its source is on the device, but it is host"),
    "copy_past_device_block": ("error[bad-size]", "would write 401 B, but its destination"),
    "copy_past_end_from_offset": ("error[bad-size]", "has room for 3"),
    "copy_past_heap_block": ("error[bad-size]", "would read 400 B, but its source is a heap block"),
    "copy_negative_size": ("error[bad-size]", "a negative size (-4)"),
    "pitch_below_width": ("error[bad-pitch]", "rows of 40 B, but a destination pitch of only 39 B"),
    "copy_sizeof_pointer": ("warning[sizeof-pointer]", "sizeof(block) is the size of a pointer"),
    "copy_count_in_elements": ("warning[count-in-elements]", "use count * sizeof(element), which is 400"),
    "free_twice": ("error[double-free]", "already freed"),
    "free_interior": ("error[bad-free]", "16 B inside a block"),
    "free_by_wrong_function": ("error[bad-free]", "use cuMemFreeHost"),
    "free_host_memory": ("error[bad-free]", "which CUDA did not allocate"),
    "copy_after_free": ("error[use-after-free]", "freed device memory as its source"),
    "copy_after_reset": ("error[use-after-free]", "freed with its whole context"),
    "launch_on_destroyed_stream": ("error[bad-handle]", "a stream that no longer exists"),
    "wait_on_stream_after_reset": ("error[bad-handle]", "destroyed with its whole context"),
    "record_destroyed_event": ("error[bad-handle]", "an event that no longer exists"),
    "empty_grid": ("error[bad-launch]", "its grid has a dimension of 0"),
    "too_many_threads": ("error[bad-launch]", "1025 threads, and the limit is 1024"),
    "swapped_grid_and_block": ("error[bad-launch]", "look swapped"),
    "grid_too_tall": ("error[bad-launch]", "y = 65536, and the limit is 65535"),
    "too_much_shared_memory": (
        "error[bad-launch]",
        "49153 B of dynamic shared memory, and the limit is 49152",
    ),
    "trial_launch": ("error[bad-launch]", "the program went on without checking"),
    "out_of_memory": ("error[failed-call]", "the program went on to use the pointer"),
    "write_past_end": ("error[out-of-bounds]", "wrote 112 B outside #1, reaching 112 B past its end"),
    "write_before_start": ("error[out-of-bounds]", "reaching 4 B before its start"),
    "write_past_pinned_block": ("error[out-of-bounds]", "wrote 4 B outside #2"),
    "write_far_past_end": ("error[kernel-fault]", "launch 1 of poke made an illegal access"),
    "kernel_given_null": ("error[kernel-fault]", "argument 1 is NULL"),
    "kernel_given_host_memory": ("error[kernel-fault]", "argument 1 is host memory"),
    "kernel_given_misaligned_pointer": ("error[misaligned-access]", "aligned to only 2 B"),
    "host_reads_device_memory": ("error[host-access]", "host code read device memory, at offset 0 of #1"),
    "leak_in_loop": ("warning[leak]", "keeps allocating memory that is never freed"),
}
CRASHING = {"out_pointer_read_only", "out_pointer_on_device", "host_reads_device_memory"}


class Rules(Case):
    def expect_native_behaviour(self, run, words):
        self.assertEqual(run.stdout, scenario(words, preload=False).stdout, run)

    def check_faulty(self, name):
        label, says = EXPECTED[name]
        status = harness.ERROR_STATUS if label.startswith("error") else 0
        run = scenario(f"{name} faulty")
        self.expect(run, [label], -signal.SIGSEGV if name in CRASHING else status)
        self.expect_at(run.findings[0], place(SOURCE, "BUG", after=f"SCENARIO({name})"))
        self.assertIn(says, run.findings[0].text)
        self.expect_native_behaviour(run, f"{name} faulty")

    def test_without_waiting_each_finding_stays_the_same(self):
        for name, (label, _) in EXPECTED.items():
            with self.subTest(name):
                run = scenario(f"{name} faulty", "sync=off")
                self.assertEqual(run.labels, [label], run)
                self.expect_at(run.findings[0], place(SOURCE, "BUG", after=f"SCENARIO({name})"))
                self.expect_clean(scenario(name, "sync=off"))

    def check_twin(self, name):
        run = scenario(name)
        self.expect_clean(run)
        self.expect_native_behaviour(run, name)


for name in re.findall(r"^SCENARIO\((\w+)\)", (SOURCES / SOURCE).read_text(), re.MULTILINE):
    setattr(Rules, f"test_{name}", lambda self, name=name: self.check_faulty(name))
    setattr(Rules, f"test_{name}_twin", lambda self, name=name: self.check_twin(name))


class Guards(Case):
    def test_canary_without_guard_pages(self):
        self.expect(scenario("write_past_end faulty", "guard=canary"), ["error[out-of-bounds]"])
        self.expect_clean(scenario("write_past_end", "guard=canary"))

    def test_tight_alignment_turns_an_overrun_into_a_fault(self):
        self.expect(scenario("write_past_end faulty", "align=1"), ["error[kernel-fault]"])
        self.expect_clean(scenario("write_past_end", "align=1"))

    def test_front_guard_turns_an_underrun_into_a_fault(self):
        self.expect(scenario("write_before_start faulty", "guard=front"), ["error[kernel-fault]"])
        self.expect_clean(scenario("write_before_start", "guard=front"))

    def test_sizes_are_checked_without_guards(self):
        self.expect_clean(scenario("copy_past_device_block", "guard=off"))
        self.expect(scenario("copy_past_device_block faulty", "guard=off"), ["error[bad-size]"])

    def test_leaks_off(self):
        self.expect_clean(scenario("leak_in_loop faulty", "leaks=off"))

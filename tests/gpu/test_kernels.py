"""Every program in kernels/ against its header comments."""

import dataclasses
import re
import unittest

import harness
from gpu import programs

FAULTY = programs.in_folder("faulty", "faulty")
CORRECT = programs.in_folder("faulty", "fixed") + programs.in_folder("clean", "clean")
LINKINGS = [
    programs.founding_case(f"{variant}.{linking}")
    for variant in ("faulty", "fixed")
    for linking in ("shared", "stripped")
]
LINKINGS += [
    dataclasses.replace(program, variant="clean.stripped")
    for program in CORRECT
    if program.source.stem == "ipc_opener_not_checked"
]
KERNEL_FAULT_RULES = {
    "kernel-fault",
    "misaligned-access",
    "shared-memory",
    "device-assert",
    "kernel-trap",
    "stack-overflow",
}
RACE_RULES = {"stream-race", "host-race"}
# A test of FIXED, or a use of a macro from kernels/twins/choose.h.
DIFFERS_IN_TWIN = r"(?m)^\s*#\s*if.*\bFIXED\b|\b(FIX|CHOOSE)\("


def errors_among(labels):
    return [label for label in labels if label.startswith("error")]


UNWAITED = [
    dataclasses.replace(program, options=("sync=off",))
    for program in CORRECT + [faulty for faulty in FAULTY if errors_among(faulty.expected())]
    if not program.hunted
]


class ProgramCase(unittest.TestCase):
    """One test a program. Those that the filter selects run ahead in setUpClass, several at once."""

    def __init_subclass__(cls, cases):
        super().__init_subclass__()
        cls.by_test = {"test_" + program.name.replace(".", "_"): program for program in cases}
        cls.selected = []
        for name, program in cls.by_test.items():
            setattr(cls, name, lambda self, program=program: self.check(program))

    def __init__(self, name="runTest"):
        super().__init__(name)
        if name in self.by_test:
            self.selected.append(self.by_test[name])

    @classmethod
    def setUpClass(cls):
        cls.runs = programs.run_all(dict.fromkeys(cls.selected))

    def check(self, program):
        if reason := program.skip_reason():
            self.skipTest(reason)
        run = self.runs[program]
        self.assertFalse(run.timed_out, run)
        if program.variant.startswith("faulty"):
            self.check_findings(program, run)
            self.check_status(program, run)
        else:
            self.assertEqual(run.labels, [], run)
            self.assertEqual(run.status, 0, run)
            self.assertTrue("result ok" in run.stdout, run)
            self.assertTrue("cudaguard" in run.stderr, f"cudaguard saw nothing{run}")
            if program.hunted:
                self.assertIn("hunt: 0 more findings", run.stderr, run)
                self.assertEqual(run.stdout.count("result"), 1, run)

    def check_status(self, program, run):
        usual = harness.ERROR_STATUS if errors_among(program.expected()) else 0
        allowed = " ".join(program.headers("status")).split() or [str(usual)]
        self.assertIn("signal" if run.status < 0 else str(run.status), allowed, run)


@harness.needs_gpu
class Programs(ProgramCase, cases=FAULTY + CORRECT + LINKINGS):
    def check_findings(self, program, run):
        expected = program.expected()
        self.assertEqual(run.labels[: len(expected)], expected, run)
        for text in program.headers("says"):
            self.assertTrue(text in run.output, f"{text!r} is missing{run}")
        if program.variant.endswith("stripped"):
            return
        file_name = program.source.name
        marked, on_device = program.marked("BUG"), program.marked("BUG-DEVICE")
        self.assertTrue(run.findings[0].lines_in(file_name) & marked, f"none of {marked} is named{run}")
        if run.findings[0].rule in RACE_RULES:
            self.assertLessEqual(marked, run.findings[0].lines_in(file_name), run)
        for finding in run.findings[: len(expected)]:
            if on_device and finding.rule in KERNEL_FAULT_RULES:
                self.assertTrue(finding.lines_in(file_name) & on_device, f"{on_device} is not named{run}")


@harness.needs_gpu
class WithoutWaiting(ProgramCase, cases=UNWAITED):
    """With sync=off, each first error stays the same and correct programs stay free of findings."""

    def check_findings(self, program, run):
        self.assertEqual(errors_among(run.labels)[:1], errors_among(program.expected())[:1], run)
        for text in program.headers("says"):
            self.assertTrue(text in run.output or not text.startswith("launch "), f"{text!r} is missing{run}")


INSIDE = [
    dataclasses.replace(program, options=("instrument=all",))
    for program in FAULTY
    if program.headers("inside")
]


@harness.needs_gpu
class Inside(ProgramCase, cases=INSIDE):
    """Faults that the guards find are found inside the kernel too, with their thread."""

    def check_findings(self, program, run):
        self.assertEqual(run.labels[:1], program.headers("inside"), run)
        self.assertIn(", thread (", run.findings[0].text, run)
        if on_device := program.marked("BUG-DEVICE"):
            self.assertTrue(run.findings[0].lines_in(program.source.name) & on_device, run)


class Headers(unittest.TestCase):
    """These need no GPU."""

    def test_every_rule_has_a_program_and_every_program_a_rule(self):
        table = (harness.ROOT / "common/rules.def").read_text()
        rules = set(re.findall(r'^RULE\(\w+, "([\w-]+)"', table, re.MULTILINE))
        expected = {re.search(r"\[(.*)\]", label)[1] for p in FAULTY for label in p.headers("expect")}
        self.assertEqual(expected, rules - {"no-cuda"})  # which is about a run, and is tested end to end

    def test_no_header_was_joined_to_the_line_before_it(self):
        keys = "alone|expect|flags|input|inside|options|status|then|tool|unless"
        for program in FAULTY + CORRECT:
            with self.subTest(program.name):
                self.assertNotRegex(program.source.read_text(), rf"(?m)^// (?!says:).+ ({keys}): ")

    def test_every_faulty_program_states_and_marks_its_fault(self):
        for program in FAULTY:
            with self.subTest(program.name):
                self.assertEqual(len(program.headers("fault")), 1)
                self.assertEqual(len(program.headers("expect")), 1)
                self.assertTrue(program.marked("BUG"))
                self.assertRegex(program.source.read_text(), DIFFERS_IN_TWIN)
                self.assertLessEqual(set(program.headers("unless")), set(programs.UNLESS))
                self.assertIn(program.headers("tool"), ([], ["hunt"]))

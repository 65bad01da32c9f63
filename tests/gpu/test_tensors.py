"""Faults in PyTorch and CuPy programs, with default options, as the pytest plugin shows them."""

import ast
import importlib.util
import os
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import harness

HERE = Path(__file__).parent
SUITES = (HERE / "tensor_suite.py", HERE / "cupy_suite.py")
PACKAGES = ("torch", "triton", "cupy", "pytest")
BAD_INDEX = "import torch; torch.ones(10, 4).cuda()[torch.tensor([3, -10, 12]).cuda()].cpu()"

# By step 50 its launches take the fast path.
LATE_BAD_INDEX = """import torch
table, rows = torch.ones(50, 4).cuda(), torch.arange(60).cuda()
for step in range(60):
    picked = table[rows[step : step + 1]]
    (picked + 1).sum().item()"""


def marked_lines():
    """For each test of the suites: its file, and the rule that each of its lines names in a comment."""
    tests = {}
    for suite in SUITES:
        lines = suite.read_text().splitlines()
        for function in ast.parse(suite.read_text()).body:
            if isinstance(function, ast.FunctionDef):
                numbers = range(function.lineno, function.end_lineno + 1)
                rules = {number: lines[number - 1].partition("  # ")[2] for number in numbers}
                tests[function.name] = suite.name, {number: rule for number, rule in rules.items() if rule}
    return tests


def run_suites():
    path = os.pathsep.join([str(harness.ROOT / "packaging"), os.environ.get("PYTHONPATH", "")])
    with tempfile.NamedTemporaryFile() as results:
        flags = ["-p", "pytest_cudaguard", "-p", "no:cacheprovider", f"--junitxml={results.name}"]
        run = harness.run([sys.executable, "-m", "pytest", *flags, *SUITES], env={"PYTHONPATH": path})
        return run, list(ElementTree.parse(results.name).iter("testcase"))


@harness.needs_gpu
@unittest.skipUnless(all(map(importlib.util.find_spec, PACKAGES)), f"needs {', '.join(PACKAGES)}")
class Tensors(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        with ThreadPoolExecutor() as pool:
            cls.suites = pool.submit(run_suites)
            cls.bad_index = pool.submit(harness.run, [sys.executable, "-c", BAD_INDEX])
            cls.late_index = pool.submit(harness.run, [sys.executable, "-c", LATE_BAD_INDEX], "budget=0")
            cls.overflow = pool.submit(harness.run, [sys.executable, HERE / "torch_overflow.py"], "values=1")

    def test_exactly_the_faulty_tests_fail_and_name_their_lines(self):
        run, cases = self.suites.result()
        self.assertGreater(len(cases), 30, run)
        marks = marked_lines()
        for case in cases:
            name, _, twin = case.get("name").partition("[")
            report = "\n".join(failure.text for failure in case if failure.tag in ("failure", "error"))
            with self.subTest(case.get("name")):
                if twin != "faulty]":
                    self.assertEqual(report, "")
                    continue
                file_name, rules = marks[name]
                findings = harness.parse_findings(report)
                self.assertEqual({finding.rule for finding in findings}, set(rules.values()), report)
                self.assertLessEqual(set(rules), findings[0].lines_in(file_name), report)

    def test_a_bad_index_is_told_in_pythons_terms(self):
        run = self.bad_index.result()
        self.assertEqual(run.labels, ["error[device-assert]"], run)
        for text in ("`index`", "--> <string>:1", "element 2 of the indices is 12", "less than 10"):
            self.assertIn(text, run.findings[0].text)
        self.assertNotIn("-lineinfo", run.stderr)

    def test_a_fault_names_its_line_once_the_budget_is_spent(self):
        run = self.late_index.result()
        self.assertEqual(run.labels, ["error[device-assert]"], run)
        self.assertIn("--> <string>:4", run.findings[0].text)
        self.assertNotIn("later launch", run.findings[0].text)

    def test_values_finds_an_overflow_after_healthy_attention(self):
        run = self.overflow.result()
        self.assertEqual(run.labels, ["warning[not-finite]"], run)
        self.assertRegex(run.findings[0].text, r"(?s)`matmul` .* made 4096 Inf.*# overflows")

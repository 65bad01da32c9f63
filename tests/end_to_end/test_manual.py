"""cudaguard explain, the man page, and the VS Code files in docs/debugging.md."""

import json
import re
import shutil
import unittest
from pathlib import Path

import examples
import harness
from end_to_end.support import FOUNDING_SOURCE, LAUNCHER, PROGRAMS, STAND_IN, Case, option_names, place


def names_in(table, pattern):
    return re.findall(pattern, (harness.ROOT / table).read_text(), re.MULTILINE)


RULES = names_in("common/rules.def", r'^RULE\(\w+, "(.+)"')


def cudaguard(*arguments):
    return harness.run([LAUNCHER, *arguments], preload=False)


class Explain(Case):
    def test_the_page_has_every_rule_and_no_other(self):
        self.assertCountEqual([example.rule for example in examples.read()[::2]], RULES)

    def test_prints_both_examples_of_each_rule(self):
        both = examples.read()
        for faulty, fixed in zip(both[::2], both[1::2]):
            run = cudaguard("explain", faulty.rule)
            self.assertRegex(run.stdout, rf"^(error|warning)\[{faulty.rule}\]: \S")
            self.assertNotEqual(faulty.code, fixed.code)
            shown = re.sub(r"(?m)^  [ >] ", "", run.stdout.partition("Faulty:\n\n")[2])
            self.assertEqual(shown, f"{faulty.code}\nFixed:\n\n{fixed.code}", run)

    def test_marks_the_lines_that_differ(self):
        marked = re.findall(r"(?m)^  > (.*)", cudaguard("explain", "bad-pointer").stdout)
        self.assertEqual(marked, ["cudaMalloc(&copy, bytes);"])

    def test_nvcc_compiled_every_example(self):
        built = harness.run([PROGRAMS / "examples"], preload=False).stdout.split()
        self.assertEqual(built, [example.name for example in examples.read() if example.language == "cuda"])

    def test_lists_the_rules(self):
        self.assertEqual(
            re.findall(r"(?m)^(\S+) +(?:error|warning) +[A-Z`]", cudaguard("explain").stdout), RULES
        )

    def test_names_as_people_type_them(self):
        expected = cudaguard("explain", "bad-size").stdout
        for typed in (
            "BAD_SIZE",
            "error[bad-size]",
            " Bad-Size\r\n",
            "cudaguard[12]: error[bad-size]: a copy",
        ):
            self.assertEqual(cudaguard("explain", typed).stdout, expected, typed)
        self.assertEqual(cudaguard("explain", "bad", "size").stdout, expected)

    def test_a_wrong_name_gets_the_nearest(self):
        for typed, meant in {"leek": "leak", "bad-sise": "bad-size", "assert": "device-assert"}.items():
            run = cudaguard("explain", typed)
            self.assertEqual((run.status, run.stdout), (2, ""))
            self.assertIn(f'did you mean "{meant}"?', run.stderr)
        self.assertIn(r"no rule \x1bz: `cudaguard explain` lists", cudaguard("explain", "\033z").stderr)


class ManPage(Case):
    PAGE = harness.BUILD / "cudaguard.1"

    def test_has_every_option_and_command(self):
        page = self.PAGE.read_text()
        self.assertEqual(re.findall(r"(?m)^\\fB\\&\\-\\-(\w+)", page), option_names())
        commands = names_in("tool/commands/main.c", r'strcmp\(command, "(\w+)"\)')
        self.assertIn("doctor", commands)
        for command in commands:
            self.assertIn(f".B cudaguard\n\\&{command} ", page)
            self.assertIn(f".TP\n.B {command}\n", page)

    @unittest.skipUnless(shutil.which("groff"), "needs groff")
    def test_formats_without_a_warning(self):
        run = harness.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", self.PAGE], preload=False)
        self.assertEqual((run.status, run.stderr), (0, ""))
        self.assertRegex(run.stdout, r"--exitcode=0\.\.255\s+The exit status[^-]*Default: 66")


class VsCode(Case):
    def setUp(self):
        page = (harness.ROOT / "docs/debugging.md").read_text()
        self.tasks, self.launch = (json.loads(block) for block in re.findall(r"(?s)```json\n(.*?)```", page))
        self.task = self.tasks["tasks"][-1]

    def problems_in(self, output):
        """As VS Code matches several patterns: each on the line after the last."""
        patterns = self.task["problemMatcher"]["pattern"]
        lines = output.splitlines()
        problems = []
        for window in zip(lines, lines[1:]):
            matches = [re.search(pattern["regexp"], text) for pattern, text in zip(patterns, window)]
            if all(matches):
                fields = zip(patterns, matches)
                problems.append(
                    {key: m[group] for p, m in fields for key, group in p.items() if key != "regexp"}
                )
        return problems

    def run_task(self, *command, **env):
        flags = self.task["args"][:-1]
        return harness.run(
            [LAUNCHER, *flags, *command], preload=False, env={"CUDAGUARD_OPTIONS": "color=always", **env}
        )

    def test_the_matcher_finds_the_founding_case(self):
        problems = self.problems_in(self.run_task(PROGRAMS / "sum.static").stderr)
        (problem,) = (problem for problem in problems if problem["code"] == "bad-out-pointer")
        self.assertEqual(problem["severity"], "error")
        self.assertTrue(problem["message"].startswith("cudaMalloc was given NULL"), problem)
        self.assertTrue(FOUNDING_SOURCE.samefile(problem["file"]))
        self.assertEqual(f"sum.cu:{problem['line']}", place(FOUNDING_SOURCE, "BUG"))

    def test_the_matcher_finds_each_finding_of_a_rank(self):
        for scenario in ("free_twice", "copy_sizeof_pointer"):
            run = self.run_task(
                PROGRAMS / "scenarios", scenario, "faulty", OMPI_COMM_WORLD_RANK="3", **STAND_IN
            )
            problems = self.problems_in(run.stderr)
            self.assertRegex(run.stderr, r"cudaguard\[")
            self.assertEqual(
                [f"{problem['severity']}[{problem['code']}]" for problem in problems], run.labels, run
            )
            self.assertTrue(Path(problems[0]["file"]).is_file(), run)

    @unittest.skipUnless(shutil.which("gdb"), "needs gdb")
    def test_the_debuggers_commands_preload_the_library(self):
        for_gdb, for_cuda_gdb = self.launch["configurations"]
        commands = [command["text"] for command in for_gdb["setupCommands"]]
        self.assertEqual(commands, for_cuda_gdb["initCommands"])
        preload = re.sub(r"\S+libcudaguard.so", str(harness.LIBRARY), commands[0])
        run = harness.run(
            ["gdb", "-nx", "-batch", "-ex", preload, "-ex", "run", PROGRAMS / "sum.static"], preload=False
        )
        self.assertIn("error[bad-out-pointer]", run.labels, run)

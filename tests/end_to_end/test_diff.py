"""cudaguard diff, on recordings written here."""

from pathlib import Path

import harness
from end_to_end.support import Case
from recordings import HEADER, launch

VERSION_1 = Path(__file__).with_name("version_1.recording")
NAMES = ("load", "scale", "reduce", "store")


def recording(names=NAMES, **second):
    """The keywords change the launch of scale."""
    lines = (launch(n, name, **(second if name == "scale" else {})) for n, name in enumerate(names, 1))
    return HEADER + "".join(lines)


PLAIN = recording()


class Diff(Case):
    def diff(self, b, *flags, a=PLAIN):
        folder = self.temporary_folder()
        (folder / "a").write_bytes(a.encode())
        (folder / "b").write_bytes(b.encode())
        return harness.diff(*flags, folder / "a", folder / "b")

    def expect_verdict(self, run, status, *texts):
        self.assertEqual((run.status, run.stderr), (status, ""), run)
        for text in texts:
            self.assertIn(text, run.stdout, run)

    def expect_trouble(self, run, message):
        self.assertEqual((run.status, run.stdout), (2, ""), run)
        self.assertIn(message, run.stderr, run)

    def test_equal_recordings_agree(self):
        self.expect_verdict(self.diff(PLAIN), 0, "agree in all 4 steps")

    def test_names_the_launch_and_what_differs(self):
        changes = {"configuration": "blocks", "arguments": "scalar", "input": "reads", "output": "writes"}
        for part, keyword in changes.items():
            with self.subTest(part):
                run = self.diff(recording(**{keyword: 7}))
                self.expect_verdict(run, 1, f"launch 2 of scale, in its {part}", "app.cu:20")

    def test_says_by_how_much(self):
        self.expect_verdict(self.diff(recording(writes=7, total=1250.0)), 1, "differ by 250, or 0.2 ")

    def test_tolerance(self):
        close = recording(writes=7, total=1000.001)
        self.expect_verdict(self.diff(close, "--tolerance=1e-5"), 0, "agree in all 4")
        self.expect_verdict(self.diff(close, "--tolerance=1e-7"), 1, "launch 2 of scale")

    def test_inserted_launches_are_passed_over_on_either_side(self):
        longer = recording(("load", "print", "print", *NAMES[1:]))
        self.expect_verdict(self.diff(longer), 0, "agree in all 4", "0 steps only in A, and 2 only in B")
        self.expect_verdict(self.diff(PLAIN, a=longer), 0, "2 steps only in A, and 0 only in B")

    def test_a_difference_is_found_right_after_an_inserted_launch(self):
        run = self.diff(recording(("load", "print", *NAMES[1:]), writes=7))
        self.expect_verdict(run, 1, "launch 2 of scale, in its output", "B: launch 3 of scale")

    def test_a_difference_is_found_in_a_loop_of_one_kernel(self):
        lines = [launch(number, "step") for number in range(1, 1001)]
        changed = [*lines[:699], launch(700, "step", writes=7), *lines[700:]]
        run = self.diff(HEADER + "".join(changed), a=HEADER + "".join(lines))
        self.expect_verdict(run, 1, "launch 700 of step, in its output")

    def test_what_an_editor_may_do_changes_nothing(self):
        for edited in (PLAIN.replace("\n", "\r\n"), PLAIN.replace("\n", "\n\n \t\n"), "\ufeff" + PLAIN):
            with self.subTest(edited[:30]):
                self.expect_verdict(self.diff(edited), 0, "agree in all 4")

    def test_a_last_line_that_was_cut_off_is_left_out(self):
        for lost in (1, 40, len(launch(4, "store")) - 1):
            with self.subTest(lost):
                self.expect_verdict(
                    self.diff(PLAIN[:-lost]), 1, "A: launch 4 of store", "B: has ended", "left out"
                )

    def test_trailing_spaces_change_nothing(self):
        self.expect_verdict(self.diff(PLAIN.replace("\n", "  \n")), 0, "agree in all")

    def test_version_1_always_opens(self):
        self.expect_verdict(harness.diff(VERSION_1, VERSION_1), 0, "agree in all 5 steps")
        text = VERSION_1.read_text()
        run = self.diff(text.replace("510e527f", "510e5270"), a=text)
        self.expect_verdict(run, 1, "launch 1 of scale<float, 4>, in its output", "sum -2500", "2 NaN, 1 Inf")

    def test_names_cannot_steer_the_terminal(self):
        run = self.diff(recording(("wipe\033[2J",)), a=HEADER)
        self.expect_verdict(run, 1, "wipe?[2J")

    def test_unknown_version(self):
        self.expect_trouble(self.diff(PLAIN.replace("recording 1", "recording 99")), "version is 99")

    def test_not_a_recording(self):
        for text in ("", "hello\n", PLAIN[len(HEADER) :]):
            with self.subTest(text[:10]):
                self.expect_trouble(self.diff(text), "not a cudaguard recording")

    def test_a_damaged_line_is_named(self):
        for damage in ("scale\t", "sca\0le", "s" * 100_000):
            with self.subTest(damage[:10]):
                self.expect_trouble(self.diff(PLAIN.replace("scale", damage)), "line 3 ")

    def test_unreadable_files(self):
        folder = self.temporary_folder()
        self.expect_trouble(harness.diff(VERSION_1, folder / "absent"), "No such file")
        self.expect_trouble(harness.diff(folder, VERSION_1), "Is a directory")

    def test_wrong_usage(self):
        for count in (0, 1, 3):
            self.expect_trouble(harness.diff(*[VERSION_1] * count), "usage: cudaguard diff")
        for tolerance in ("", "-1", "nan", "1%"):
            self.expect_trouble(self.diff(PLAIN, f"--tolerance={tolerance}"), "tolerance must be a number")

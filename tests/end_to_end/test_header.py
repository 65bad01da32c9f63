"""What a program can tell cudaguard through include/cudaguard.h."""

import subprocess

import harness
from end_to_end.support import Case, place, scenario

SOURCE = "scenarios/requests.c"


class Header(Case):
    def test_compiles_as_old_c_and_as_cpp(self):
        for language, standard in (("c", "c99"), ("c++", "c++11")):
            flags = ["-x", language, f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror"]
            done = subprocess.run(
                ["cc", *flags, "-fsyntax-only", "-I", harness.ROOT / "include", "-"],
                input=b"#include <cudaguard.h>\nint main(void) { return cudaguard_check(); }\n",
                capture_output=True,
            )
            self.assertEqual((done.returncode, done.stderr), (0, b""))

    def test_does_nothing_without_the_library(self):
        for name, output in (("piece_overrun", ""), ("named_block", ""), ("check_now", "0\n")):
            run = scenario(name, preload=False)
            self.assertEqual((run.status, run.output), (0, f"{output}finished\n"), run)

    def test_a_name_shows_in_findings_as_text(self):
        self.assertIn('#1 ("weights\\x1b[2J", 400 B of device', scenario("named_block faulty").stderr)

    def test_a_kernels_overrun_of_a_piece(self):
        for options in ("", "sync=off"):
            self.expect_clean(scenario("piece_overrun", options))
            run = scenario("piece_overrun faulty", options)
            self.expect(run, ["error[out-of-bounds]"])
            self.expect_at(run.findings[0], place(SOURCE, "piece filled"))
            self.assertRegex(run.findings[0].text, rf"40 B of device .* at \S*{place(SOURCE, 'piece taken')}")

    def test_a_copy_past_a_piece(self):
        self.expect_clean(scenario("copy_past_piece"))
        self.expect(scenario("copy_past_piece faulty"), ["error[bad-size]"])

    def test_a_piece_outside_any_block_is_admitted(self):
        self.assertIn("does not lie in one CUDA block", scenario("piece_outside_block").stderr)

    def test_a_pause_silences_calls_which_still_fail(self):
        run = scenario("paused_mistake")
        self.expect_clean(run)
        self.assertEqual(run.stdout, "1\nfinished\n")
        self.assertIn("had paused checking", run.stderr)
        self.expect(scenario("paused_mistake faulty"), ["error[bad-size]"])

    def test_a_check_finds_damage_at_once(self):
        self.assertEqual(scenario("check_now").stdout, "0\nfinished\n")
        run = scenario("check_now faulty")
        self.assertEqual((run.labels, run.stdout), (["error[out-of-bounds]"], "1\nfinished\n"), run)
        self.assertIn(place(SOURCE, "checked here"), run.findings[0].text)

"""Full disks, closed files, a lost helper, stale sources, and the files that cudaguard makes."""

import os
import shutil
import signal
import stat
import subprocess

import harness
from end_to_end.support import LAUNCHER, STAND_IN, Case, summary
from stress.running import MISTAKE, SCENARIOS, run, stress

SECOND_MISTAKE = ["error[bad-size]"]
MISTAKES = MISTAKE + SECOND_MISTAKE
FAULT = ["error[kernel-fault]"]


class UnharmedCase(Case):
    def setUp(self):
        self.folder = self.temporary_folder()

    def expect_unharmed(self, finished, labels, says=""):
        self.expect(finished, labels)
        self.assertEqual(finished.stdout, "finished\n")
        self.assertIn(says, finished.stderr)

    def without_helper(self):
        return {"LD_PRELOAD": shutil.copy(harness.LIBRARY, self.folder)}


class FullDisk(UnharmedCase):
    def test_findings_go_to_standard_error_instead(self):
        for env in ({}, self.without_helper()):
            full = stress("mistakes_amid_work", "log_file=/dev/full", **env)
            self.expect_unharmed(full, MISTAKES, "/dev/full: No space left on device")
            self.assertRegex(summary(full), "^2 errors")

    def test_a_log_that_fills_up_loses_no_finding(self):
        for env in ({}, self.without_helper()):
            log = self.folder / "log"
            filled = stress("files_cannot_grow", f"log=off,log_file={log}", **env)
            labels = [
                finding.label for finding in harness.parse_findings(f"{log.read_text()}\n{filled.stderr}")
            ]
            self.assertEqual((set(labels), filled.status), (set(MISTAKES), harness.ERROR_STATUS), filled)

    def test_a_recording_that_fills_up(self):
        filled = stress("files_cannot_grow", f"record={self.folder}/recording")
        self.expect_unharmed(filled, MISTAKES, "the recording ends here")


class MissingFolders(UnharmedCase):
    def test_recording(self):
        lost = stress("mistakes_amid_work", f"record={self.folder}/absent/recording")
        self.expect_unharmed(lost, MISTAKES, "cannot create the recording: No such file")

    def test_crash_dir(self):
        lost = stress("kernel_fault", f"crash_dir={self.folder}/absent/crashes")
        self.expect_unharmed(lost, FAULT, "cannot write to crash_dir: No such file")

    def test_the_library_needs_no_temporary_folder(self):
        self.expect_unharmed(stress("kernel_fault", TMPDIR=self.folder / "absent"), FAULT)

    def test_hunt_says_that_it_needs_one(self):
        env = {**STAND_IN, "TMPDIR": str(self.folder / "absent")}
        hunt = harness.run([LAUNCHER, "hunt", "--", SCENARIOS, "crowd"], preload=False, env=env)
        self.assertNotEqual(hunt.status, 0)
        self.assertRegex(hunt.stderr, r"cannot create \S*absent\S*: No such file")


class StandardError(UnharmedCase):
    def redirected(self, redirection, name="mistakes_amid_work", **env):
        return run(["bash", "-c", f'exec "$0" {name} {redirection}', SCENARIOS], **env)

    def test_closed(self):
        self.expect_unharmed(self.redirected("2>&-"), [])

    def test_full(self):
        self.expect_unharmed(self.redirected("2>/dev/full"), [])

    def test_a_pipe_that_nobody_reads(self):
        for env in ({}, self.without_helper()):
            self.expect_unharmed(self.redirected("2> >(:)", **env), [])

    def test_closed_by_the_program_but_not_by_its_shell(self):
        own = self.folder / "own"
        finished = run(["bash", "-c", '"$0" opens_own_file; exit $?', SCENARIOS], OWN_FILE=own)
        self.expect_unharmed(finished, SECOND_MISTAKE)
        self.assertEqual(own.read_text(), "mine")

    def test_the_file_that_takes_its_number_is_left_alone(self):
        for redirection, labels in (("2>&-", []), ("9>&2", SECOND_MISTAKE)):
            own = self.folder / f"own{len(labels)}"
            self.expect_unharmed(self.redirected(redirection, "opens_own_file", OWN_FILE=own), labels)
            self.assertEqual(own.read_text(), "mine")


class FileNumbers(UnharmedCase):
    def test_files_that_take_our_numbers_are_left_alone(self):
        own, log = self.folder / "own", self.folder / "log"
        self.expect_unharmed(stress("reuses_every_file_number", f"log_file={log}", MANY_TIMES_OPEN=own), [])
        self.assertIn(SECOND_MISTAKE[0], log.read_text())
        self.assertEqual(own.read_bytes(), b"mine")

    def test_none_are_left(self):
        self.expect_unharmed(stress("out_of_file_numbers"), MISTAKES)


class Kills(UnharmedCase):
    def test_of_the_helper(self):
        self.expect_unharmed(stress("helper_killed"), MISTAKES, "places are bare addresses")

    def test_of_the_program(self):
        killed = stress("killed")
        self.expect(killed, MISTAKE, -signal.SIGKILL)
        self.expect_at(killed.findings[0], r"work.c:\d+")

    def test_of_a_program_with_a_log_file(self):
        stress("killed", f"log_file={self.folder}/log")
        self.assertIn(MISTAKE[0], (self.folder / "log").read_text())


class Sources(UnharmedCase):
    LINE = 'int main(void) { cuInit(0); cuMemAlloc_v2(0, 1); puts("finished"); }'
    FINDING = ("error[bad-out-pointer]",)

    def build(self, name="program", comment=""):
        """Returns the source, and a function that runs the program and gives its finding."""
        source, program = self.folder / f"{name}.c", self.folder / name
        source.write_text(
            f"int cuInit(int), cuMemAlloc_v2(void *, long), puts(const char *);\n{self.LINE}{comment}\n"
        )
        driver = f"{STAND_IN['LD_LIBRARY_PATH']}/libcuda.so.1"
        subprocess.run(["cc", "-g", "-o", program, source, driver], check=True)

        def report():
            finished = run(["env", "-C", self.folder, program])
            self.expect_unharmed(finished, [*self.FINDING])
            return finished.stderr

        return source, report

    def test_missing_short_or_no_plain_file(self):
        source, report = self.build()
        self.assertIn(self.LINE, report())
        for replace in (lambda: None, source.touch, lambda: os.mkfifo(source)):
            source.unlink(missing_ok=True)
            replace()
            self.assertRegex(report(), r"--> program.c:2 in main.*\n   = ")

    def test_changed_since_the_build(self):
        source, report = self.build()
        self.assertNotIn("newer", report())
        source.write_text("\nint something_else;\n")
        later = source.stat().st_mtime + 60
        os.utime(source, (later, later))
        self.assertIn("program.c:2 in main (this file is newer than the program)", report())

    def test_escape_codes_in_names_and_lines_are_spelled_out(self):
        _, report = self.build("wipe\033[2J", comment=" // \033]0;title\007 \u009b2J")
        text = report()
        self.assertNotRegex(text, "[\033\007\u009b]")
        self.assertIn("wipe\\x1b[2J.c:2", text)
        self.assertIn("\\x1b]0;title\\x07", text)

    def test_names_reach_no_shell(self):
        _, report = self.build("a;touch ran;$(touch ran)`touch ran`")
        self.assertIn(self.LINE, report())
        self.assertFalse((self.folder / "ran").exists())


class OurFiles(UnharmedCase):
    def test_are_private_whatever_the_umask(self):
        self.addCleanup(os.umask, os.umask(0))
        options = f"log_file={self.folder}/log,record={self.folder}/recording,crash_dir={self.folder}/crashes"
        stress("kernel_fault", options)
        modes = [stat.S_IMODE(path.stat().st_mode) for path in self.folder.rglob("*")]
        self.assertEqual(sorted(modes), [0o600, 0o600, 0o600, 0o700])

    def test_a_planted_link_is_not_followed(self):
        precious, absent, link = (self.folder / name for name in ("precious", "absent", "link"))
        precious.write_text("precious")
        for target in (precious, absent):
            link.unlink(missing_ok=True)
            link.symlink_to(target)
            self.expect_unharmed(stress("kernel_fault", f"log_file={link}"), FAULT, "it is a symbolic link")
            self.expect_unharmed(stress("kernel_fault", f"record={link}"), FAULT, "name is taken")
        self.assertEqual(precious.read_text(), "precious")
        self.assertFalse(absent.exists())

    def test_nor_is_one_in_crash_dir(self):
        precious = self.folder / "precious"
        precious.write_text("precious")
        plant = (
            'for end in txt dump; do ln -s precious "$1/cudaguard-$$-1.$end"; done; exec "$0" kernel_fault'
        )
        planted = run(["bash", "-c", plant, SCENARIOS, self.folder], f"crash_dir={self.folder}")
        self.expect_unharmed(planted, FAULT, "cannot write to crash_dir: File exists")
        self.assertEqual(precious.read_text(), "precious")

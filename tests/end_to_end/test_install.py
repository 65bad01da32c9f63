"""Copies outside the checkout: from make install, the tarball and the wheel."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import harness
from end_to_end.installed import FOUNDING_CASE, InstalledCase, files_in, make

FILES = {"bin/cudaguard", "lib/libcudaguard.so", "lib/pkgconfig/cudaguard.pc", "include/cudaguard.h"}
if (harness.BUILD / "cudaguard.1").exists():
    FILES.add("share/man/man1/cudaguard.1")


class MakeInstall(InstalledCase):
    def setUp(self):
        self.prefix = self.temporary_folder()

    def test_the_printed_settings_make_the_bare_names_work(self):
        advice = self.succeed(make("install", f"PREFIX={self.prefix}", "SUDO_USER=")).stdout
        settings = "\n".join(re.findall(r"^ +export .*", advice, re.MULTILINE))
        for way in ("LD_PRELOAD=libcudaguard.so", "cudaguard"):
            self.expect_founding_case("sh", "-c", f'{settings}\n{way} "$0"', FOUNDING_CASE)

    def test_the_default_prefix_needs_no_settings(self):
        private = ["unshare", "--mount", "--map-root-user", "sh", "-ec"]
        # Every folder that make install and ldconfig write to is replaced, for these processes alone.
        mounts = """
            mount -t tmpfs none "$0"; mkdir "$0/etc"; cp -a /etc/ld.so.* /etc/alternatives "$0/etc"
            mount --bind "$0/etc" /etc
            for folder in /usr/local/bin /usr/local/lib /usr/local/include /usr/local/share /var/cache; do
                mount -t tmpfs none $folder
            done"""
        if harness.run([*private, mounts, self.prefix], preload=False).status != 0:
            self.skipTest("needs a private mount namespace")
        script = f"""{mounts}
            export BUILD="$1" PREFIX=/usr/local DESTDIR= PATH=/usr/local/bin:$PATH:/sbin; cd "$2"
            packaging/install.sh install
            LD_PRELOAD=libcudaguard.so "$3" > /dev/null || status=$?
            packaging/install.sh uninstall
            ldconfig -p | grep cudaguard || exit $status"""
        arguments = [self.prefix, harness.BUILD, harness.ROOT, FOUNDING_CASE]
        self.assertEqual(self.expect_founding_case(*private, script, *arguments).stdout, "")

    def test_a_staged_tree_is_removed_but_not_its_neighbours(self):
        stage = self.prefix / "it's staged"
        place = [f"DESTDIR={stage}", "PREFIX=/opt/tools/"]
        self.assertEqual(self.succeed(make("install", *place)).output, "")
        self.assertEqual(files_in(stage), {f"opt/tools/{name}" for name in FILES})
        (stage / "opt/tools/lib/libother.so").touch()
        self.succeed(make("uninstall", *place))
        self.assertEqual(files_in(stage), {"opt/tools/lib/libother.so"})

    def test_pkg_config_finds_the_header_and_the_library(self):
        self.succeed(make("install", f"PREFIX={self.prefix}"))

        def ask(question):
            search = {"PKG_CONFIG_PATH": str(self.prefix / "lib/pkgconfig")}
            return self.execute("pkg-config", question, "cudaguard", env=search).stdout.strip()

        self.execute("cc", *shlex.split(ask("--cflags")), "-fsyntax-only", "-includecudaguard.h", "-xc", "-")
        self.assertTrue(Path(ask("--variable=preload")).samefile(self.prefix / "lib/libcudaguard.so"))
        self.assertEqual(self.execute(harness.LAUNCHER, "--version").stdout.split()[1], ask("--modversion"))

    def test_bad_prefixes_are_refused(self):
        causes = {"/my tools": "has a space", "/a:b": "or a colon", "tools": "not an absolute path"}
        for prefix, cause in causes.items():
            run = make("install", f"PREFIX={prefix}", f"DESTDIR={self.prefix}/")
            self.assertNotEqual(run.status, 0, run)
            self.assertRegex(run.stderr, f'PREFIX "{prefix}" .*{cause}')
        self.assertEqual(files_in(self.prefix), set())

    def test_a_prefix_that_cannot_be_written_is_named(self):
        (self.prefix / "file").touch()
        run = make("install", f"PREFIX={self.prefix}/file")
        self.assertNotEqual(run.status, 0, run)
        self.assertIn(f"cannot install in {self.prefix}/file", run.stderr)


@unittest.skipIf(os.environ.get("PORTABLE") == "no", "a release needs PORTABLE=yes")
class Release(InstalledCase):
    @classmethod
    def setUpClass(cls):
        folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, folder)
        run = make("release", f"RELEASE={folder}")
        assert run.status == 0, run
        (cls.tarball,) = folder.glob("*.tar.gz")
        (cls.wheel,) = folder.glob("*.whl")

    def unpacked(self):
        folder = self.temporary_folder()
        self.execute("tar", "-C", folder, "-xf", self.tarball)
        (tree,) = folder.iterdir()
        return tree.rename(folder / "moved")

    def pip(self, python, *words, env=None):
        if subprocess.call([python, "-c", "import pip"], stderr=subprocess.DEVNULL):
            self.skipTest("needs pip")
        offline = {"PIP_NO_INDEX": "1", "PIP_BREAK_SYSTEM_PACKAGES": "1", "PIP_REQUIRE_VIRTUALENV": "0"}
        self.execute(python, "-m", "pip", *words, env={**offline, **(env or {})})

    def venv(self):
        folder = self.temporary_folder()
        # Borrowing pip is seconds quicker than installing it.
        self.execute(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", folder)
        return folder

    def test_tarball(self):
        tree = self.unpacked()
        licences = tree / "share/doc/cudaguard/licences"
        self.assertEqual(
            files_in(tree) - {f"{licences.relative_to(tree)}/{name}" for name in files_in(licences)}, FILES
        )
        self.assertLessEqual({"libdw-dev.txt", "libc6-dev.txt", "LGPL-2.1", "RELINKING"}, files_in(licences))
        self.assertRegex((licences / "SOURCES").read_text(), r"(?m)^elfutils \d")
        self.expect_working(tree)

    def test_wheel_in_a_venv(self):
        venv, tree = self.venv(), self.unpacked()
        self.pip(venv / "bin/python", "install", "--ignore-installed", self.wheel)
        self.expect_working(venv)
        plugins = "from importlib import metadata; print(*metadata.distribution('cudaguard').entry_points)"
        self.assertRegex(
            self.execute(venv / "bin/python", "-c", plugins).stdout, "pytest_cudaguard.*pytest11"
        )
        self.assertTrue(list(venv.glob("lib/*/site-packages/pytest_cudaguard.py")))
        for name in FILES:
            self.assertEqual((venv / name).read_bytes(), (tree / name).read_bytes(), name)
        self.pip(venv / "bin/python", "uninstall", "--yes", "cudaguard")
        self.assertEqual(files_in(venv) & FILES, set())

    def test_wheel_for_a_user(self):
        python, home = self.venv() / "bin/python", self.temporary_folder()
        self.pip(python, "install", "--ignore-installed", "--user", self.wheel, env={"PYTHONUSERBASE": home})
        self.expect_working(home)

    def test_needs_only_the_glibc_that_the_wheel_names(self):
        tree = self.unpacked()
        self.assertNotRegex(self.execute("objdump", "-p", tree / "bin/cudaguard").stdout, "NEEDED|INTERP")
        needs = self.execute("objdump", "-p", tree / "lib/libcudaguard.so").stdout
        self.assertEqual(set(re.findall(r"NEEDED\s+lib(\w+)", needs)), {"c", "dl", "pthread"})
        newest = max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", needs))
        self.assertLessEqual(newest, int(re.search(r"manylinux_2_(\d+)_", self.wheel.name)[1]))
        self.assertNotRegex(needs, r"GLIBC_\D")

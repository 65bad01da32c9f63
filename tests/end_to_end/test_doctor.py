"""cudaguard doctor, on programs that nvcc built and machines that a mock nvidia-smi describes."""

import os
import re
import shutil
import struct
import subprocess
import unittest

import harness
from end_to_end.support import LAUNCHER, PROGRAMS, SOURCES, Case, place

CONTAINER_MAGIC = bytes.fromhex("50ed55ba")
SOURCE = SOURCES / "breakpoints.cu"
LINES, DEBUG, PTX, LINKED = (PROGRAMS / f"breakpoints.{kind}" for kind in ("lines", "debug", "ptx", "linked"))


def line(comment):
    return place(SOURCE, comment)


class DoctorCase(Case):
    def setUp(self):
        self.folder = self.temporary_folder()

    def mock_nvidia_smi(self, script):
        path = self.folder / "nvidia-smi"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def machine(self, *capabilities, cuda="13.0"):
        rows = "".join(f"{capability}, 580.95.05, Model {capability}\\n" for capability in capabilities)
        heading = f"| NVIDIA-SMI 580.95.05   Driver Version: 580.95.05   CUDA Version: {cuda}   |"
        self.mock_nvidia_smi(f"if [ $# = 0 ]; then echo '{heading}'; else printf '{rows}'; fi")

    def doctor(self, *arguments, **env):
        return harness.run(
            [LAUNCHER, "doctor", *arguments], preload=False, env={"PATH": str(self.folder), **env}
        )

    def expect_rows(self, run, status, *rows):
        """Each row is a label, then a colon, then a part of its text."""
        self.assertEqual((run.status, run.stderr), (status, ""), run)
        for row in rows:
            label, _, text = row.partition(": ")
            self.assertRegex(run.stdout, rf"(?m)^{label} +.*{re.escape(text)}", run)

    def expect_refusal(self, run, message):
        self.assertEqual((run.status, run.stdout), (2, ""), run)
        self.assertIn(message, run.stderr)

    def file_holding(self, name, contents):
        (self.folder / name).write_bytes(contents)
        return self.folder / name


class Machines(DoctorCase):
    def test_gpus_and_driver(self):
        self.machine("9.0", "8.6", "9.0")
        rows = (
            "GPU: 2 x Model 9.0 (sm_90)",
            "GPU: Model 8.6 (sm_86)",
            "driver: 580.95.05, for CUDA up to 13.0",
        )
        self.expect_rows(self.doctor(), 0, *rows)
        self.assertIn("hides every GPU", self.doctor(CUDA_VISIBLE_DEVICES="").stdout)

    def test_no_driver(self):
        self.expect_rows(self.doctor(), 1, "GPU: nvidia-smi is not in PATH")
        self.expect_rows(self.doctor(DEBUG), 0, "runs here: unknown")

    def test_what_nvidia_smi_says_is_passed_on_as_text(self):
        self.mock_nvidia_smi(r"printf 'Failed to initialize NVML\033[2J\nmore\n'; exit 18")
        self.expect_rows(self.doctor(), 1, r"GPU: nvidia-smi says: Failed to initialize NVML\x1b[2J")

    def test_whether_it_runs(self):
        for program, capability, status, verdict in [
            (LINES, "8.6", 0, "yes, on sm_86"),
            (LINES, "9.0", 0, "yes, on sm_90"),
            (LINES, "10.0", 1, "no: it has no code for sm_100"),
            (DEBUG, "8.9", 1, "no: it has no code for sm_89"),
            (DEBUG, "12.0", 0, "yes, on sm_120, once the driver has compiled its PTX"),
            (LINKED, "9.0", 0, "yes, on sm_90, once the driver"),
            (PTX, "7.5", 0, "yes, on sm_75, once the driver"),
        ]:
            with self.subTest(program=program.name, capability=capability):
                self.machine(capability)
                self.expect_rows(self.doctor(program), status, f"runs here: {verdict}")

    def test_whether_kernels_can_be_checked_inside(self):
        self.machine("9.0")
        for program in (LINES, DEBUG, PTX, LINKED):
            with self.subTest(program.name):
                self.assertRegex(
                    self.doctor(program).stdout, r"(?m)^checks inside ([1-9]) of \1 kernels? with PTX$"
                )
        rows = ("checks inside: not in 1 module with no PTX", "change: -lineinfo")
        self.expect_rows(self.doctor(PROGRAMS / "breakpoints.bare"), 0, *rows)

    def test_each_model_is_judged(self):
        self.machine("8.0", "7.5")
        rows = (
            "runs here: yes, on sm_80",
            "runs here: no code for sm_75",
            "change: arch=compute_75,code=sm_75",
        )
        self.expect_rows(self.doctor(LINES), 1, *rows)

    def test_modules_that_differ(self):
        sections = b""
        for program in (LINES, DEBUG):
            command = ["objcopy", "-Obinary", "-j.nv_fatbin", program, self.folder / "section"]
            subprocess.run(command, check=True)
            sections += (self.folder / "section").read_bytes()
        added = f"--add-section=.nv_fatbin={self.file_holding('section', sections)}"
        subprocess.run(["objcopy", added, PROGRAMS / "scenarios", self.folder / "app"], check=True)
        self.machine("8.0")
        rows = (
            "runs here: in part: 1 of 2 modules lack",
            "device debug: variables) in 1 of 2 modules; -lineinfo",
        )
        self.expect_rows(self.doctor(self.folder / "app"), 1, *rows)

    def test_ptx_newer_than_the_driver(self):
        image = bytearray(PTX.read_bytes())
        first_entry = re.search(CONTAINER_MAGIC + rb"(?s:\x01\0\x10\0.{8})(?=\x01\0)", image).end()
        struct.pack_into("<HH", image, first_entry + 24, 1, 9)  # PTX 9.1
        library = self.file_holding("new.so", image)
        self.machine("9.0", cuda="13.0")
        self.expect_rows(self.doctor(library), 1, "runs here: the PTX is too new for the driver")
        self.machine("9.0", cuda="13.1")
        self.expect_rows(self.doctor(library), 0, "runs here: yes")

    def test_old_driver(self):
        self.machine("9.0", cuda="11.4")
        for program in (DEBUG, PTX):
            rows = "runs here: no: it needs a driver for CUDA 1", "change: build with CUDA 11.4 or older"
            self.expect_rows(self.doctor(program), 1, *rows)


class Programs(DoctorCase):
    def test_static_with_lines_packed_by_lz4(self):
        self.expect_rows(
            self.doctor(LINES),
            0,
            "cudart: static",
            "device code: machine code: sm_80, sm_90a; PTX: none",
            "host debug: -g in 1 source file, optimized",
            "device debug: -lineinfo",
        )

    def test_shared_with_everything_needs_no_change(self):
        self.machine("9.0")
        run = self.doctor(DEBUG)
        self.expect_rows(
            run, 0, "cudart: shared (libcudart.so.", "device code: sm_90; PTX: compute_90", "device debug: -G"
        )
        self.assertNotRegex(run.stdout, "change|optimized")

    def test_library_of_ptx(self):
        rows = "device code: machine code: none; PTX: compute_75", "device debug: -lineinfo"
        self.expect_rows(self.doctor(PTX), 0, *rows, "host debug: none", "change: add -g")

    def test_relocatable_ptx_that_only_the_driver_links(self):
        run = self.doctor(PROGRAMS / "breakpoints.unlinked", line("device"))
        self.expect_rows(run, 0, "device code: none; PTX: compute_80;", "line: is device code")
        self.assertNotIn("modules", run.stdout)

    def test_stripped(self):
        subprocess.run(["strip", "-o", self.folder / "app", LINKED], check=True)
        rows = (
            "cudart: static and stripped",
            "host debug: none",
            "device debug: none",
            "change: add -lineinfo",
        )
        self.expect_rows(self.doctor(self.folder / "app"), 0, *rows)

    def test_debug_information_in_a_file_of_its_own(self):
        debug, app = self.folder / "app.debug", self.folder / "app"
        subprocess.run(["objcopy", "--only-keep-debug", DEBUG, debug], check=True)
        subprocess.run(["objcopy", "-g", f"--add-gnu-debuglink={debug}", DEBUG, app], check=True)
        self.expect_rows(self.doctor(app, line("host")), 0, "line: is host code")

    def test_no_kernels(self):
        self.expect_rows(
            self.doctor(PROGRAMS / "scenarios"), 0, "cudart: calls the driver", "device code: none"
        )

    def test_found_through_path(self):
        (self.folder / "my-app").symlink_to(DEBUG)
        self.expect_rows(self.doctor("my-app"), 0, f"program: {self.folder}/my-app")

    def test_damaged_device_code(self):
        damaged = DEBUG.read_bytes().replace(CONTAINER_MAGIC, b"oops")
        self.expect_rows(self.doctor(self.file_holding("app", damaged)), 1, "device code: damaged")

    def test_files_that_are_no_programs(self):
        os.mkfifo(self.folder / "pipe")
        for path, reason in [
            (self.folder / "absent\033", r"absent\x1b: No such file"),
            (self.folder, "it is a folder"),
            (self.folder / "pipe", "not a regular file"),
            (self.file_holding("empty", b""), "it is empty"),
            (self.file_holding("job", b"#!/bin/sh\n"), "it is a script"),
            (self.file_holding("train.py", b"import torch\n"), "it is a script"),
            (self.file_holding("notes", b"hello"), "not a program"),
            (self.file_holding("half", DEBUG.read_bytes()[:5000]), "cut short"),
            (SOURCE, "it is source code"),
            (harness.BUILD / "objects/common/text.c.o", "it is an object file"),
        ]:
            with self.subTest(path=path):
                self.expect_refusal(self.doctor(path), reason)


class Lines(DoctorCase):
    def test_what_each_line_is(self):
        for program, comment, status, *rows in [
            (DEBUG, "host", 0, "line: is host code", "gdb: stops there"),
            (DEBUG, "device", 0, "line: is device code", "gdb: cannot stop", "cuda-gdb: stops there"),
            (DEBUG, "both", 0, "line: is both host and device code"),
            (DEBUG, "heading", 0, "line: is device code", "gdb: only in the host's stub"),
            (DEBUG, "dead on the device", 0, "line: is device code"),
            (DEBUG, "declaration", 1, "line: is in host code, but has no instructions"),
            (DEBUG, "comment", 1, "line: a comment", "cuda-gdb: the next line with device code is 13"),
            (DEBUG, "by value", 1, "line: no instructions even with -G"),
            (DEBUG, "outside", 1, "line: outside any function"),
            (LINES, "device", 0, "cuda-gdb: cannot show variables", "change: -G"),
            (LINES, "dead on the device", 1, "line: device code, but was optimized away", "change: -G"),
            (LINES, "dead on the host", 1, "line: host code, but was optimized away", "change: -O0"),
            (PTX, "device", 0, "line: is device code"),
            (PTX, "dead on the device", 1, "line: optimized away"),
            (PTX, "host", 1, "line: looks like host code, and was built without -g"),
            (LINKED, "device", 1, "line: is device code, and was built without -G", "cuda-gdb: cannot stop"),
        ]:
            with self.subTest(program=program.name, line=comment):
                where = f"{SOURCES}/{line(comment)}"
                self.expect_rows(self.doctor(program, where), status, *rows)

    @unittest.skipUnless(shutil.which("gdb"), "needs gdb")
    def test_gdb_agrees(self):
        """For each line of a body, gdb puts a breakpoint where doctor says that it will."""
        lines = enumerate(SOURCE.read_text().splitlines(), 1)
        numbers = [number for number, text in lines if text.startswith((" ", "__global__"))]
        commands = [word for number in numbers for word in ("-ex", f"break {SOURCE.name}:{number}")]
        gdb = harness.run(["gdb", "-nx", "-batch", *commands, DEBUG], preload=False)
        expected = []
        for number in numbers:
            row = re.search(r"(?m)^gdb .*?(\d*)$", self.doctor(DEBUG, f"{SOURCE.name}:{number}").stdout)
            expected.append(row[1] or str(number))
        self.assertEqual(re.findall(r"line (\d+)\.", gdb.stdout), expected, gdb)

    def test_places_as_people_type_them(self):
        number = line("device").partition(":")[2]
        for typed in ("breakpoints.cu:{}", " ./breakpoints.cu : {}\r\n", "programs/breakpoints.cu:{}:5:"):
            run = self.doctor(DEBUG, typed.format(number))
            self.expect_rows(run, 0, f"line: breakpoints.cu:{number} is device code")

    def test_no_such_file_or_line(self):
        self.expect_rows(self.doctor(DEBUG, "points.cu:3"), 1, "line: no such file")
        self.expect_rows(self.doctor(DEBUG, "breakpoints.cu:999"), 1, "line: past the end")
        self.expect_rows(self.doctor(DEBUG, SOURCES / "plugin.cu:5"), 1, "line: has no code from")
        self.assertIn(f"did you mean {SOURCE.resolve()}?", self.doctor(DEBUG, "BreakPoints.cu:3").stdout)

    def test_source_newer_than_the_program(self):
        app = shutil.copy(DEBUG, self.folder)
        os.utime(app, (0, 0))
        self.expect_rows(self.doctor(app, line("host")), 0, "change: build again")

    def test_two_files_of_one_name(self):
        sources = []
        for name in ("a", "b"):
            (self.folder / name).mkdir()
            sources.append(self.file_holding(f"{name}/util.c", f"int {name}(void) {{ return 1; }}".encode()))
        library = self.folder / "both.so"
        subprocess.run(["cc", "-g", "-shared", "-o", library, *sources], check=True)
        self.expect_refusal(self.doctor(library, "util.c:1"), "b/util.c; add its folder")
        self.expect_rows(self.doctor(library, "b/util.c:1"), 0, "line: is host code")

    def test_wrong_places(self):
        for typed in ("a.cu", "a.cu:0", "a.cu:-1", "a.cu:3x", ":3", "a.cu:99999999999999999999", "24"):
            self.expect_refusal(self.doctor(DEBUG, typed), "a place is written as file.cu:24")
        self.expect_refusal(self.doctor(DEBUG, "a.cu", "24"), "usage: cudaguard doctor")

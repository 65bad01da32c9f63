"""Runs programs under cudaguard and reads what it reports."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib.util
import os
import re
import signal
import subprocess
import unittest
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("BUILD", "build")
LIBRARY = BUILD / "libcudaguard.so"
LAUNCHER = BUILD / "cudaguard"
ERROR_STATUS = 66
PARALLEL_RUNS = 8

# A finding's first line, and the indented or numbered lines under it.
FINDING = re.compile(r"^cudaguard(?:\[\d+\])?: (error|warning)\[([\w-]+)\]:.*(?:\n[ \d].*)*", re.MULTILINE)


@dataclass(frozen=True)
class Finding:
    severity: str
    rule: str
    text: str

    @property
    def label(self) -> str:
        return f"{self.severity}[{self.rule}]"

    def lines_in(self, file_name: str) -> set[int]:
        """The lines of one source file that this finding names as file:line."""
        return {int(line) for line in re.findall(rf"\b{re.escape(file_name)}:(\d+)", self.text)}


def parse_findings(output: str) -> list[Finding]:
    return [Finding(match[1], match[2], match[0]) for match in FINDING.finditer(output)]


@dataclass(frozen=True)
class Run:
    """A finished command. Its str() is the whole transcript, for use as an assertion's message."""

    command: str
    status: int  # minus the signal's number, if a signal ended it
    stdout: str
    stderr: str
    timed_out: bool

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    @property
    def findings(self) -> list[Finding]:
        return parse_findings(self.stderr)

    @property
    def labels(self) -> list[str]:
        return [finding.label for finding in self.findings]

    def __str__(self) -> str:
        ending = "stopped at the time limit" if self.timed_out else f"exit status {self.status}"
        return f"\n$ {self.command}\n{self.output}[{ending}]\n"


def run(
    command: Sequence[str | Path],
    options: str = "",
    *,
    preload: bool = True,
    env: Mapping[str, str] | None = None,
    limit_s: float = 60,
    stdin: str | None = None,
) -> Run:
    """Runs a command under cudaguard, or natively. The time limit ends its children too."""
    settings = dict(env or {})
    if preload:
        if not LIBRARY.exists():
            raise FileNotFoundError(f"{LIBRARY} is missing: run make")
        settings = {"LD_PRELOAD": str(LIBRARY), "CUDAGUARD_OPTIONS": options, **settings}
    words = [str(word) for word in command]
    timed_out = False
    with subprocess.Popen(
        words,
        env={**os.environ, "XDG_CACHE_HOME": str(BUILD / "cache"), **settings},
        stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(stdin, timeout=limit_s)
        except subprocess.TimeoutExpired:
            timed_out = True
            stdout, stderr = kill_and_read(process)
        except KeyboardInterrupt:
            kill_and_read(process)
            raise
    shown = " ".join([*(f"{name}={value}" for name, value in settings.items()), *words])
    return Run(shown, process.returncode, stdout, stderr, timed_out)


def debug(
    debugger: str,
    command: Sequence[str | Path],
    options: str,
    *steps: str,
    env: Mapping[str, str] | None = None,
) -> Run:
    """Runs a command under cudaguard in gdb or cuda-gdb, which takes `steps` in turn."""
    settings = {"LD_PRELOAD": str(LIBRARY), "CUDAGUARD_OPTIONS": options, **(env or {})}
    setup = [f"set environment {name} {value}" for name, value in settings.items()]
    flags = [word for step in [*setup, *steps] for word in ("-ex", step)]
    return run([debugger, "-batch", "-nx", *flags, "--args", *command], preload=False)


def keep_log(name: str, finished: Run) -> None:
    folder = BUILD / "kernel-logs"
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.log").write_text(str(finished))


def diff(*arguments: str | Path) -> Run:
    return run([LAUNCHER, "diff", *arguments], preload=False)


def kill_and_read(process: subprocess.Popen[str]) -> tuple[str, str]:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    try:
        return process.communicate(timeout=5)
    except subprocess.TimeoutExpired as late:  # a child that left the group still holds the pipes
        return (late.stdout or b"").decode(errors="replace"), (late.stderr or b"").decode(errors="replace")


@functools.cache
def gpu_attribute(attribute: int, device: int = 0) -> int | None:
    """One CUdevice_attribute of a GPU, or None without that GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    value = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, device):
        return None
    return value.value


def compute_capability_major() -> int:
    return gpu_attribute(75) or 0


def gpu_reads_pageable_memory() -> bool:
    return bool(gpu_attribute(88))


def has_gpu() -> bool:
    return compute_capability_major() > 0


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


needs_gpu = unittest.skipUnless(has_gpu(), "needs a GPU")
needs_torch = unittest.skipUnless(has_torch(), "needs PyTorch")

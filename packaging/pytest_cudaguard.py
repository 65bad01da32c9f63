"""A pytest plugin: under cudaguard, a test that draws a finding fails, and shows the report.

Without the library in the process, it does nothing.
"""

from __future__ import annotations

import ctypes
import os
import tempfile
from collections.abc import Generator
from typing import Any

import pytest

# From enum cudaguard_verb in cudaguard.h.
BEGIN_TEST, END_TEST = 7, 8


class Plugin:
    def __init__(self, listen: Any) -> None:
        listen.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_char_p]
        self.listen = listen
        self.folder = tempfile.TemporaryDirectory(prefix="cudaguard-")
        self.reports = os.path.join(self.folder.name, "reports")

    def begin(self) -> None:
        open(self.reports, "w").close()
        self.listen(BEGIN_TEST, None, 0, 0, os.fsencode(self.reports))

    def end(self) -> str:
        """What cudaguard has printed since begin(), if that holds a finding."""
        if not self.listen(END_TEST, None, 0, 0, None):
            return ""
        with open(self.reports, errors="replace") as reports:
            return reports.read() or "cudaguard has reported a finding; see its log"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self.begin()

    # Outermost, so that a test that is expected to fail still fails for its finding.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        findings = self.end()
        if findings and report.failed:
            report.sections.append(("cudaguard", findings))
        elif findings:
            report.outcome, report.longrepr = "failed", findings
            vars(report).pop("wasxfail", None)
        if report.when != "teardown":
            self.begin()

    def pytest_unconfigure(self) -> None:
        self.folder.cleanup()


def pytest_configure(config: pytest.Config) -> None:
    listen = getattr(ctypes.CDLL(None), "cudaguard_listen", None)
    if listen:
        config.pluginmanager.register(Plugin(listen))

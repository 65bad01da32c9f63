"""Files that cudaguard 0.2.1 wrote still open whole. Only a path in them was changed."""

import re
from pathlib import Path

import harness
from end_to_end.report_files import FilesCase, entries, sarif_run
from end_to_end.support import LAUNCHER, scenario, summary

STORED = Path(__file__).with_name("stored_by_0.2.1")


class StoredFiles(FilesCase):
    def test_json_lines_give_the_report_that_they_gave_then(self):
        findings = STORED / "findings.jsonl"
        run = harness.run([LAUNCHER, "report", f"--sarif={self.sarif}", findings], preload=False)
        self.assertEqual(run.status, harness.ERROR_STATUS, run)
        self.assertEqual(run.output, (STORED / "report.txt").read_text())
        self.assertCountEqual(
            [result["ruleId"] for result in sarif_run(self.sarif)["results"]],
            [finding["rule"] for finding in entries(findings, "finding")],
        )

    def test_each_suppression_still_fits_its_finding(self):
        path = STORED / "known.supp"
        names = re.findall(r"function=(\w+)", path.read_text())
        self.assertEqual(len(names), 5)
        for name in names:
            with self.subTest(name):
                run = scenario(f"{name} faulty", f"suppressions={path}")
                self.expect(run, [], 0)
                self.assertIn("1 suppressed", summary(run))

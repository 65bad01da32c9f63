"""Ranks, `cudaguard report` and source_map."""

import json
import re

import harness
from end_to_end.report_files import FilesCase, entries, sarif_run
from end_to_end.support import LAUNCHER, PROGRAMS, SOURCES, STAND_IN, scenario, summary

LAUNCHERS = {
    "torchrun": {"RANK": "3", "LOCAL_RANK": "1", "SLURM_STEP_ID": "0", "SLURM_PROCID": "1"},
    "Open MPI": {"OMPI_COMM_WORLD_RANK": "3", "RANK": "0"},
    "MPICH": {"PMI_RANK": "3"},
    "srun": {"SLURM_STEP_ID": "0", "SLURM_PROCID": "3"},
}


class Ranks(FilesCase):
    def names(self):
        return sorted(path.name for path in self.folder.iterdir())

    def test_every_line_of_ours_carries_the_rank(self):
        for launcher, env in LAUNCHERS.items():
            with self.subTest(launcher):
                run = scenario("founding_case", env=env)
                self.expect(run, ["error[bad-out-pointer]", "error[kernel-fault]"])
                for line in re.findall("^cudaguard.*", run.stderr, re.MULTILINE):
                    self.assertRegex(line, r"^cudaguard\[\d+\]: (error\[[\w-]+\]: )?rank 3: ")

    def test_a_batch_script_or_a_job_of_one_keeps_its_names(self):
        for env in ({"SLURM_PROCID": "0"}, {"RANK": "0", "WORLD_SIZE": "1"}):
            self.assertNotIn("rank 0", scenario("two_mistakes", f"json={self.json}", env=env).stderr)
            self.assertEqual(self.names(), ["out.jsonl"])

    def test_every_file_gets_the_rank(self):
        options = f"{self.options},log_file={self.folder}/log.%p,record={self.folder}/%r.rec"
        scenario("five_launches", options, env={"RANK": "3"})
        process = entries(self.folder / "out.rank3.jsonl")[0]["pid"]
        self.assertEqual(
            self.names(),
            ["3.rec", f"log.{process}.rank3", "out.rank3.jsonl", "out.rank3.sarif", "out.rank3.trace"],
        )

    def test_a_ranks_wrapper_script_does_not_lose_earlier_findings(self):
        wrapper = f"{PROGRAMS}/scenarios free_twice faulty; {PROGRAMS}/scenarios two_mistakes; :"
        harness.run(["env", "RANK=1", "bash", "-c", wrapper], f"json={self.json}", env=STAND_IN)
        self.assertEqual(len(entries(self.folder / "out.rank1.jsonl", "finding")), 3)

    def test_only_a_restarted_rank_keeps_its_old_file(self):
        for restarts, findings in (("0", 1), ("1", 2), ("0", 1)):
            env = {"RANK": "1", "TORCHELASTIC_RESTART_COUNT": restarts}
            scenario("free_twice faulty", f"json={self.json}", env=env)
            self.assertEqual(len(entries(self.folder / "out.rank1.jsonl", "finding")), findings)

    def test_lines_do_not_interleave(self):
        script = (
            f"for i in 0 1 2 3; do RANK=$i {PROGRAMS}/scenarios threads & done 2>&1 >/dev/null | cat; wait"
        )
        lines = harness.run(["sh", "-c", script], "log=launches", env=STAND_IN).stdout.splitlines()
        whole_line = re.compile(r"cudaguard\[\d+\]: rank \d: launch \d+: fill[^[]* with \([^[]*\)")
        self.assertEqual(sum(bool(whole_line.fullmatch(line)) for line in lines), 800)


class Report(FilesCase):
    def run_ranks(self, size, scenarios, options=""):
        for rank, words in scenarios.items():
            scenario(
                words, f"json={self.json},exitcode=0,{options}", env={"RANK": str(rank), "WORLD_SIZE": size}
            )

    def report(self, *flags):
        command = [LAUNCHER, "report", *flags, *sorted(self.folder.glob("*.jsonl"))]
        return harness.run(command, preload=False, env={"CUDAGUARD_OPTIONS": "exitcode=0", "RANK": "5"})

    def test_each_finding_once_with_its_ranks(self):
        faulty = "free_twice faulty"
        self.run_ranks("5", {0: faulty, 1: faulty, 2: faulty, 3: "write_past_end faulty", 4: faulty})
        run = self.report(f"--sarif={self.sarif}")
        self.expect(run, ["error[double-free]", "error[out-of-bounds]"])
        self.assertRegex(run.findings[0].text, r"(?s)-->.*the call returned.*seen in ranks 0-2, 4$")
        self.assertRegex(run.findings[1].text, "seen in rank 3$")
        self.assertEqual(summary(run), "2 errors, 0 warnings; 1 launch, 5 allocations; 5 processes")
        results = sarif_run(self.sarif)["results"]
        self.assertEqual([result["properties"]["ranks"] for result in results], [[0, 1, 2, 4], [3]])

    def test_warnings_pass(self):
        self.run_ranks("2", {0: "free_twice", 1: "copy_sizeof_pointer faulty"})
        self.expect(self.report(), ["warning[sizeof-pointer]"], status=0)

    def test_missing_ranks_fail(self):
        self.run_ranks("4", {1: "free_twice"})
        run = self.report()
        self.expect(run, [], status=1)
        self.assertIn("ranks 0, 2-3 missing", run.stderr)

    def test_the_count_of_ranks_can_be_given(self):
        self.run_ranks("", {0: "free_twice"})
        self.expect(self.report(), [], status=0)
        self.assertIn("rank 1 missing", self.report("--ranks=2").stderr)

    def test_a_killed_rank_and_a_line_cut_short(self):
        self.run_ranks("2", {0: "free_twice", 1: "killed_with_helper"})
        with (self.folder / "out.rank1.jsonl").open("a") as file:
            file.write('{"version":1,"ty')
        run = self.report()
        self.expect(run, ["error[bad-free]"])
        self.assertIn("rank 1 ended without a summary", run.stderr)
        self.assertEqual(self.report("--exitcode=0").status, 1)

    def test_a_line_cut_short_is_no_pass(self):
        scenario("free_twice", f"json={self.json}")
        with self.json.open("a") as file:
            file.write('{"version":1,"type":"finding","sever')
        run = self.report()
        self.expect(run, [], status=1)
        self.assertIn(f"line 3 of {self.json} is cut short", run.stderr)

    def test_processes_that_had_one_number_are_judged_apart(self):
        scenario("free_twice", f"json={self.json}")
        start, end = self.json.read_text().splitlines(keepends=True)
        for lines, status in (([start, start, end], 1), ([start, end, start], 1), ([start, end] * 2, 0)):
            self.json.write_text("".join(lines))
            run = self.report()
            self.expect(run, [], status)
            self.assertEqual("ended without a summary" in run.stderr, status == 1, run)
            self.assertIn("; 2 processes", summary(run))

    def test_an_empty_file_is_no_pass(self):
        self.json.touch()
        self.expect(self.report(), [], status=1)

    def test_lists_suppressions_that_no_rank_used(self):
        option = self.suppressions("rule=double-free\nrule=leak\n")
        self.run_ranks("2", {0: "free_twice", 1: "free_twice faulty"}, option)
        self.assertEqual(re.findall("by any process, on (.*)", self.report().stderr), ["line 2: rule=leak"])

    def test_a_files_text_stays_text(self):
        nasty = "\033[2J\x9b"
        common = {"version": 1, "host": nasty, "places": [3, {"file": 4}], "caveats": [nasty, 5], "help": [6]}
        lines = [
            {**common, "type": kind, "rule": nasty, "title": nasty, "text": nasty, "note": nasty}
            for kind in ("start", "finding", "note", "summary", "later-addition")
        ]
        self.json.write_text("".join(json.dumps(line) + "\r\n\r\n" for line in lines))
        run = self.report(f"--sarif={self.sarif}")
        self.assertEqual(run.status, 0, run)
        self.assertNotRegex(run.stderr, "[\033\x9b]")

    def test_bad_input(self):
        for text, flags, message in (
            ("cudaguard: 0 errors\n", [], "line 1 is not from cudaguard's json option"),
            ('\n{"version":2,"type":"start"}\n', [], "line 2 is from a newer cudaguard"),
            ('{"version":1,"type":"start","rank":-1}\n', [], "line 1 has a rank out of range"),
            ("", ["absent"], "cannot read absent: No such file"),
            ("", ["--guard=off"], "report has no option --guard=off"),
            ("", ["--ranks=many"], "it must be a whole number"),
            ("", [f"--sarif={self.folder}/absent/out"], "cannot write sarif"),
        ):
            with self.subTest(message):
                self.json.write_text(text)
                run = self.report(*flags)
                self.assertEqual(run.status, 2, run)
                self.assertIn(message, run.stderr)


class SourceMap(FilesCase):
    def test_quotes_and_advice_come_from_the_new_place(self):
        old = (SOURCES / "scenarios").resolve()
        moved = (old / "reports.c").read_text().replace("ticks", "moved_ticks")
        (self.folder / "reports.c").write_text(moved)
        pairs = f"{str(old)[:-1]}=/wrong | {old}/ = {self.folder}"
        finding = scenario("founding_case", f"json={self.json},source_map={pairs}").findings[0]
        self.assertIn(f"--> {self.folder}/reports.c:", finding.text)
        self.assertIn("cuMemAlloc(&moved_ticks", finding.text)
        self.assertEqual(entries(self.json, "finding")[0]["places"][0]["file"], f"{self.folder}/reports.c")

    def test_a_wrong_map_stops_the_run(self):
        for pairs in ("/old", "=/new", "/old=", "/a=/b|/c"):
            run = scenario("two_mistakes", f"source_map={pairs}")
            self.assertEqual(run.status, 2)
            self.assertIn("source_map must be OLD=NEW", run.stderr)

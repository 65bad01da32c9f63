"""The host-race rule, on the scenarios of programs/scenarios/host_races.c."""

from end_to_end.support import Case, place, scenario

SOURCE = "scenarios/host_races.c"
HOST_RACES = (
    "host_reads_download",
    "host_overwrites_download",
    "host_changes_upload",
    "host_saves_download",
    "host_reads_part_of_block",
)


class HostRaces(Case):
    def test_a_race_names_both_lines(self):
        for name in HOST_RACES:
            with self.subTest(name):
                run = scenario(f"{name} faulty")
                self.expect(run, ["warning[host-race]"], 0)
                self.expect_at(run.findings[0], place(SOURCE, "later", name))
                self.assertIn(place(SOURCE, "earlier", name), run.findings[0].text, run)
                self.expect_clean(scenario(name))

    def test_host_races_can_be_left_out(self):
        self.expect_clean(scenario("host_reads_download faulty", "host_races=0"))

    def test_polling_is_no_race_and_the_summary_admits_the_gap(self):
        run = scenario("host_polls_download")
        self.expect(run, [], 0)
        self.assertIn("not checked: races", run.stderr, run)

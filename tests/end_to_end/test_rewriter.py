"""Every kernel of the test programs goes through the rewriter and ptxas."""

import os
import re
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness

FOLDER = harness.BUILD / "tests" / "ptx"
EVERY_CHECK = "0xffbf"
EVERY_CHECK_NARROWLY = "0xffff"
# Library kernels built with -G are a few megabytes each, and ptxas takes minutes over them.
LONGEST_ASSEMBLED = 1 << 20
KNOWN_REFUSALS = re.compile(
    r"it (calls a function through a pointer|takes the address of a function|is recursive)"
)


def rewrite(module: Path, scratch: Path, checks: str = EVERY_CHECK) -> list[tuple[str, str, Path]]:
    """The name, the outcome and the copy of each kernel."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    run = harness.run([FOLDER / "rewrite_module", module, checks, folder], preload=False)
    assert run.status == 0, run
    rows = [line.split(" ", 2) for line in run.stdout.splitlines()]
    return [(f"{module.stem}: {name}", outcome, folder / f"{number}.ptx") for number, name, outcome in rows]


def complaint_about(copy: Path, architecture: str = "sm_90") -> str:
    command: list[str | Path] = [
        FOLDER / "ptxas",
        f"-arch={architecture}",
        "-O1",
        copy,
        "-o",
        copy.with_suffix(f".{architecture}"),
    ]
    run = harness.run(command, preload=False, limit_s=300)
    return str(run) if run.status else ""


class Rewriter(unittest.TestCase):
    def test_every_kernel_is_rewritten_and_assembles(self):
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
            modules = pool.map(lambda module: rewrite(module, Path(scratch)), sorted(FOLDER.rglob("*.ptx")))
            kernels = [kernel for module in modules for kernel in module]
            refused = {name: outcome for name, outcome, _ in kernels if outcome != "ok"}
            self.assertEqual(
                {name: why for name, why in refused.items() if not KNOWN_REFUSALS.match(why)}, {}
            )
            self.assertGreater(len(kernels), 200)
            self.assertLess(len(refused), len(kernels) / 20, refused)

            # Many programs share a kernel.
            copies = {copy.read_bytes(): (name, copy) for name, outcome, copy in kernels if outcome == "ok"}
            chosen = [kernel for text, kernel in copies.items() if len(text) <= LONGEST_ASSEMBLED]
            for (name, _), complaint in zip(chosen, pool.map(complaint_about, [copy for _, copy in chosen])):
                with self.subTest(name):
                    self.assertEqual(complaint, "")

    def test_marking_copies_assemble_and_add_one_store(self):
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
            modules = pool.map(lambda module: rewrite(module, Path(scratch), "0"), FOLDER.rglob("*.ptx"))
            copies = {
                copy.read_text(): copy for module in modules for _, outcome, copy in module if outcome == "ok"
            }
            self.assertGreater(len(copies), 100)
            for text in copies:
                self.assertEqual(len(re.findall(r"(?m)^\t@%cgp\d+ st", text)), 1, text)
                self.assertNotIn(".func", text)
            self.assertEqual(set(pool.map(complaint_about, copies.values())), {""})

    def test_copies_for_narrow_launches_assemble(self):
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
            modules = pool.map(
                lambda module: rewrite(module, Path(scratch), EVERY_CHECK_NARROWLY), FOLDER.rglob("*.ptx")
            )
            kernels = [kernel for module in modules for kernel in module]
            copies = {copy.read_text(): copy for _, outcome, copy in kernels if outcome == "ok"}
            self.assertGreater(len(copies), 50)
            self.assertIn("it has loops or calls, or is long", {outcome for _, outcome, _ in kernels})
            self.assertEqual(set(pool.map(complaint_about, list(copies.values())[::4])), {""})

    def test_each_check_assembles_for_each_card(self):
        offered = set(
            re.findall(r"'(sm_\d+)'", harness.run([FOLDER / "ptxas", "--help"], preload=False).stdout)
        )
        cards = sorted(offered & {"sm_75", "sm_80", "sm_86", "sm_89", "sm_100", "sm_120"})
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
            [(_, outcome, copy)] = rewrite(FOLDER / "oldest_card.ptx", Path(scratch))
            self.assertEqual((outcome, "sm_75" in cards), ("ok", True))
            complaints = pool.map(lambda card: complaint_about(copy, card), cards)
            self.assertEqual(dict(zip(cards, complaints)), dict.fromkeys(cards, ""))


SCALAR_READER = """
.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 out) {
    .reg .pred %p<4>;
    .reg .b32 %r<3>;
    .reg .b64 %rd<2>;
    .shared .align 4 .u32 total;
    ld.param.u64 %rd1, [out];
    mov.u32 %r1, %tid.x;
    setp.eq.s32 %p1, %r1, 0;
    @%p1 bra OWNER;
    ld.shared.u32 %r2, [total];
    bra.uni JOIN;
OWNER:
    mov.u32 %r2, %ctaid.x;
    st.shared.u32 [total], %r2;
JOIN:
    setp.ne.s32 %p2, %r2, 7;
    CONDITION
    @%p3 st.global.u32 [%rd1], %r1;
    ret;
}
"""


class SpeculativeReads(unittest.TestCase):
    def race_checks(self, condition):
        with tempfile.TemporaryDirectory() as scratch:
            module = Path(scratch, "reader.ptx")
            module.write_text(SCALAR_READER.replace("CONDITION", condition))
            [(_, outcome, copy)] = rewrite(module, Path(scratch))
            self.assertEqual(outcome, "ok")
            return len(re.findall(r"call.*\bcudaguard_race_in_shared\b", copy.read_text()))

    def test_a_read_that_another_condition_can_overrule_is_not_checked(self):
        decisive = self.race_checks("not.pred %p3, %p2;")
        for operation in ("and", "or"):
            with self.subTest(operation):
                self.assertEqual(self.race_checks(f"{operation}.pred %p3, %p1, %p2;"), decisive - 1)

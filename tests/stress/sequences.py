#!/usr/bin/env python3
"""Runs generated CUDA programs on a GPU: correct ones must behave as they do natively, with no finding;
a planted fault must fire its rule first; and a latent fault must be reported, or come out as it does
natively."""

from __future__ import annotations

import argparse
import collections
import re
import sys
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness

GENERATOR = harness.BUILD / "stress" / "generator"
MARKER = re.compile(r"^@ (\d+)(?: (\S+) (\S+))?\n", re.MULTILINE)
CONTEXT_GENERATOR = harness.BUILD / "stress" / "context_generator"
SEEDS_FOR_EACH_PLANTING = 100
# For starting CUDA and for a fault's dump, beyond the time that the sequences may take.
GRACE_S = 20
SHOWN_OF_EACH_KIND = 3


@dataclass(frozen=True)
class Problem:
    kind: str
    details: str


@dataclass(frozen=True)
class Section:
    """What was written to standard error from one marker to the next."""

    seed: int
    rule: str | None
    fault: str | None
    text: str


def transcripts(run: harness.Run) -> dict[int, str]:
    return {int(seed): text for seed, text in re.findall(r"^(\d+): (.*)\n", run.stdout, re.MULTILINE)}


def sections(run: harness.Run) -> list[Section]:
    parts = MARKER.split(run.stderr)
    return [Section(int(parts[i]), *parts[i + 1 : i + 4]) for i in range(1, len(parts), 4)]


def last_lines(run: harness.Run) -> str:
    return "\n".join(MARKER.sub("", run.stderr).splitlines()[-12:])


def bad_ending(run: harness.Run, status: int, known: dict[int, str]) -> list[Problem]:
    if run.status == status and not run.timed_out:
        return []
    seed = max((section.seed for section in sections(run)), default=0)
    ending = "a hang" if run.timed_out else f"exit status {run.status}"
    return [Problem(ending, f"{run.command}\nseed {seed}: {known.get(seed, '')}\n{last_lines(run)}")]


def false_alarms(section: Section, transcript: str) -> list[Problem]:
    return [
        Problem(f"false {finding.label}", f"seed {section.seed}: {transcript}\n{finding.text}")
        for finding in harness.parse_findings(section.text)
    ]


def call_name(step: str) -> str:
    return re.sub(r"^(\d+\*|[bs]\d+=)|[(=].*", "", step)


def difference(seed: int, native: str, guarded: str) -> Problem:
    steps = zip([*native.split("; "), "nothing"], [*guarded.split("; "), "nothing"])
    index, (expected, seen) = next((i, pair) for i, pair in enumerate(steps) if pair[0] != pair[1])
    return Problem(
        f"{call_name(expected)} differs",
        f"seed {seed}: {native}\nstep {index + 1} is {expected} natively, and {seen} under cudaguard",
    )


def compare_correct(native: harness.Run, guarded: harness.Run) -> tuple[list[Problem], int]:
    """Returns the problems, and how many sequences both runs finished."""
    expected, seen = transcripts(native), transcripts(guarded)
    problems = bad_ending(native, 0, seen) + bad_ending(guarded, 0, expected)
    for section in sections(guarded):
        problems += false_alarms(section, expected.get(section.seed, ""))
    for seed, transcript in expected.items():
        failed = next((step for step in transcript.split("; ") if " FAILED " in step), None)
        if failed:
            problems.append(Problem(f"{call_name(failed)} fails natively", f"seed {seed}: {transcript}"))
        if seen.get(seed, transcript) != transcript:
            problems.append(difference(seed, transcript, seen[seed]))
    return problems, len(expected.keys() & seen.keys())


def check_correct(
    first: int,
    count: int,
    seconds: float,
    threads: int = 1,
    options: str = "",
    processes: int = 1,
    *,
    generator: Path = GENERATOR,
    env: Mapping[str, str] | None = None,
) -> tuple[list[Problem], str]:
    """Returns the problems, and an account of the runs. The runs under cudaguard get `seconds` in all.
    No two overlap, since processes take turns on a GPU, and that makes each several times slower."""
    taken = {True: 0.0, False: 0.0}

    def generate(start: int, count: int, preload: bool) -> harness.Run:
        started = time.monotonic()
        left = max(seconds - taken[preload], 0)
        command = [str(word) for word in (generator, "run", start, count, left, threads)]
        run = harness.run(command, f"log=off,{options}", preload=preload, env=env, limit_s=left + GRACE_S)
        taken[preload] += time.monotonic() - started
        return run

    problems = []
    compared = 0
    for share in range(processes):
        start, end = (first + count * bound // processes for bound in (share, share + 1))
        guarded = generate(start, end - start, preload=True)
        begun = len({section.seed for section in sections(guarded)})
        found, finished = compare_correct(generate(start, begun, preload=False), guarded)
        problems += found
        compared += finished
    if compared < count:
        problems.append(Problem("too few sequences", f"only {compared} of {count} were compared"))
    account = f"{compared} sequences: {taken[False]:.1f} s natively, {taken[True]:.1f} s under cudaguard"
    return problems, f"{account}\n{last_lines(guarded)}"


def judge_planted(section: Section, transcript: str) -> list[Problem]:
    findings = harness.parse_findings(section.text)
    says = re.search(r"says\((.*?)\)(?:;|$)", transcript)
    # A wild access that is checked inside its kernel is named before it faults.
    rules = {section.rule, "out-of-bounds"} if section.rule == "kernel-fault" else {section.rule}
    if not findings or findings[0].rule not in rules:
        kind = f"{section.fault} did not give {section.rule} first"
    elif says and says[1] not in findings[0].text:
        kind = f"{section.fault} was blamed on another launch"
    else:
        return []
    return [Problem(kind, f"seed {section.seed}: {transcript}\n{section.text}")]


def check_planted(first: int, options: str = "") -> tuple[list[Problem], str]:
    """A process plants each fault that it can survive, and then one that it cannot."""

    def generate(index: int, last_fault: str) -> harness.Run:
        command = [str(GENERATOR), "plant", str(first + index * SEEDS_FOR_EACH_PLANTING), last_fault]
        return harness.run(command, f"log=off,{options}", limit_s=GRACE_S)

    started = time.monotonic()
    last_faults = harness.run([GENERATOR, "last-faults"], preload=False).stdout.split()
    with ThreadPoolExecutor(harness.PARALLEL_RUNS) as pool:
        runs = list(pool.map(generate, range(len(last_faults)), last_faults))
    problems = []
    planted = []
    for run in runs:
        known = transcripts(run)
        problems += bad_ending(run, harness.ERROR_STATUS, known)
        for section in sections(run):
            problems += (judge_planted if section.fault else false_alarms)(
                section, known.get(section.seed, "")
            )
            planted += [section.fault] if section.fault else []
    return problems, f"{len(planted)} faults of {len(set(planted))} kinds: {time.monotonic() - started:.1f} s"


def outcome(transcript: str) -> str:
    found = re.search(r"outcome=(\w+)", transcript)
    return found[1] if found else "missing"


def judge_latent(section: Section, transcript: str, native_outcomes: set[str]) -> str:
    if harness.parse_findings(section.text):
        return "reported"
    if len(native_outcomes) > 1:
        return "varies natively"
    return "as native" if native_outcomes == {outcome(transcript)} else "hidden"


def check_latent(first: int, options: str = "", rounds: int = 2) -> tuple[list[Problem], str]:
    """Each round runs twice natively, to tell an outcome that cudaguard changed from one that varies."""

    def generate(seed: int, preload: bool) -> harness.Run:
        command = [str(GENERATOR), "latent", str(seed)]
        return harness.run(command, f"log=off,{options}", preload=preload, limit_s=GRACE_S)

    started = time.monotonic()
    seeds = [first + index * SEEDS_FOR_EACH_PLANTING for index in range(rounds)]
    with ThreadPoolExecutor(harness.PARALLEL_RUNS) as pool:
        jobs = [[pool.submit(generate, seed, preload) for preload in (True, False, False)] for seed in seeds]
    problems = []
    verdicts: collections.Counter[str] = collections.Counter()
    for guarded, *natives in ([job.result() for job in each] for each in jobs):
        seen, expected = transcripts(guarded), [transcripts(native) for native in natives]
        for native, known in zip(natives, expected):
            problems += bad_ending(native, 0, known)
        problems += bad_ending(guarded, harness.ERROR_STATUS if guarded.status else 0, seen)
        if seen.keys() != expected[0].keys():
            problems.append(Problem("a run ended early", f"{guarded.command}\n{last_lines(guarded)}"))
        for section in sections(guarded):
            transcript = seen.get(section.seed, "")
            if not section.fault:
                problems += false_alarms(section, transcript)
                continue
            natively = {outcome(known.get(section.seed, "")) for known in expected}
            verdict = judge_latent(section, transcript, natively)
            verdicts[verdict] += 1
            if verdict == "hidden":
                details = f"seed {section.seed}, natively {natively.pop()}: {transcript}"
                problems.append(Problem(f"{section.fault} changed its outcome unreported", details))
    return problems, f"{dict(verdicts)}: {time.monotonic() - started:.1f} s"


def describe(problems: list[Problem]) -> str:
    """Counts each kind of problem, and shows its shortest cases."""
    by_kind = collections.defaultdict(list)
    for problem in problems:
        by_kind[problem.kind].append(problem.details)
    return "".join(
        f"\n== {kind}, {len(cases)} in all\n"
        + "\n\n".join(sorted(cases, key=len)[:SHOWN_OF_EACH_KIND])
        + "\n"
        for kind, cases in by_kind.items()
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--count", type=int, default=10_000, help="how many correct sequences to run")
    parser.add_argument(
        "--seconds", type=float, default=50, help="the most that they may take with cudaguard"
    )
    parser.add_argument("--processes", type=int, default=1, help="how many processes run them in turn")
    parser.add_argument("--threads", type=int, default=1, help="how many threads each process has")
    parser.add_argument("--options", default="", help="CUDAGUARD_OPTIONS")
    parser.add_argument("--only", choices=["correct", "contexts", "planted", "latent"])
    given = parser.parse_args()
    if not harness.has_gpu():
        print("skipped: needs a GPU")
        return 0
    checks = {
        "correct": lambda: check_correct(
            given.first, given.count, given.seconds, given.threads, given.options, given.processes
        ),
        "contexts": lambda: check_correct(
            given.first,
            given.count // 10,
            given.seconds,
            1,
            given.options,
            given.processes,
            generator=CONTEXT_GENERATOR,
        ),
        "planted": lambda: check_planted(given.first, given.options),
        "latent": lambda: check_latent(given.first, given.options),
    }
    verdicts = []
    for name in [given.only] if given.only else checks:
        problems, account = checks[name]()
        print(describe(problems), flush=True)
        counts = collections.Counter(problem.kind for problem in problems)
        verdicts.append(
            (not problems, f"{name}: {f'FAILED {dict(counts)}' if problems else 'ok'}; {account}")
        )
    print("\n".join(text for _, text in verdicts))
    return 0 if all(passed for passed, _ in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

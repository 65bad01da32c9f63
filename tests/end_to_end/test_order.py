"""Random programs of streams, events, copies and sets: each step's verdict against a search of the graph."""

from __future__ import annotations

import random
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import harness
from end_to_end.support import Case, scenario

PROGRAMS = 300
# Few enough that cudaguard keeps each step's whole call stack, and every access of a stream.
STEPS = 32

# As in programs/scenarios/script.c.
STREAMS = ("legacy", "per-thread", "blocking", "blocking", "non-blocking", "non-blocking")
EVENTS = 3
BUFFERS = ("device", "device", "pinned", "pageable")
BUFFER_BYTES = 4096
FLAG_BYTES = 64

WEIGHTS = {
    "copy": 3,
    "copy_async": 14,
    "set": 2,
    "set_async": 5,
    "record": 6,
    "wait": 6,
    "host_function": 1,
    "stream_synchronize": 1,
    "stream_query": 1,
    "event_synchronize": 1,
    "event_query": 1,
    "device_synchronize": 0.3,
    "free": 0.3,
}


def home(place):
    return BUFFERS[place // BUFFER_BYTES]


class Step(NamedTuple):
    name: str
    stream: int
    event: int
    to: int
    source: int
    size: int

    @property
    def is_copy(self):
        return self.name.startswith("copy")

    @property
    def is_set(self):
        return self.name.startswith("set")

    def accesses(self):
        """Where each starts, and whether it writes. Pageable memory is not followed."""
        places = [(self.to, True)] * (self.is_copy or self.is_set) + [(self.source, False)] * self.is_copy
        return [(start, writes) for start, writes in places if home(start) != "pageable"]


def random_program(seed):
    choose = random.Random(seed)
    # With few streams, long chains of order are likelier.
    streams = choose.sample(range(len(STREAMS)), choose.randint(2, len(STREAMS)))
    steps = []
    for name in choose.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
        to = choose.choices(range(len(BUFFERS)), (5, 5, 3, 0 if name.startswith("set") else 1))[0]
        source = choose.choice([buffer for buffer in (0, 0, 1, 1, 2, 3) if buffer != to])
        size = choose.choice([FLAG_BYTES, FLAG_BYTES + 1, 1024, 1025, 2048, BUFFER_BYTES])
        places = [
            buffer * BUFFER_BYTES + choose.randrange(0, BUFFER_BYTES - size + 1, 1024)
            for buffer in (to, source)
        ]
        stream = 0 if name in ("copy", "set") else choose.choice(streams)
        steps.append(Step(name, stream, choose.randrange(EVENTS), *places, size))
    return steps


def streams_are_ordered(a, b):
    kinds = {STREAMS[a], STREAMS[b]}
    return a == b or ("legacy" in kinds and "non-blocking" not in kinds)


def holds_the_host(step):
    """Whether the host may take the step itself as done once the call returns."""
    to, source = home(step.to), home(step.source)
    if step.is_set:
        return step.name == "set" and to == "pinned"
    if step.is_copy:
        if to == "pageable" or "device" not in (to, source):
            return True
        return step.name == "copy" and "pinned" in (to, source)
    return step.name in ("host_function", "stream_synchronize", "stream_query")


def waits_for_its_stream(step):
    """Whether the host may take all that the step follows as done."""
    if step.name == "copy":
        return home(step.source) == "pageable"
    # The host may be polling such a word.
    return step.name in ("copy_async", "set_async") and home(step.to) == "pinned" and step.size <= FLAG_BYTES


def order_graph(steps):
    """For each step in a stream, the steps that it directly follows."""
    follows = {}
    host = set()
    recorded = {}
    for number, step in enumerate(steps):
        if step.name in ("device_synchronize", "free"):
            host |= set(follows)
        elif step.name in ("event_synchronize", "event_query"):
            host |= recorded.get(step.event, set())
        else:
            before = host | {n for n in follows if streams_are_ordered(steps[n].stream, step.stream)}
            follows[number] = before | (recorded.get(step.event, set()) if step.name == "wait" else set())
            if step.name == "record":
                recorded[step.event] = {number}
            if holds_the_host(step):
                host.add(number)
            elif waits_for_its_stream(step):
                host |= before
    return follows


def reachable(follows, start):
    seen, pending = set(), [start]
    while pending:
        new = follows.get(pending.pop(), set()) - seen
        seen |= new
        pending += new
    return seen


def conflict(a, b):
    return not (a.is_set and b.is_set) and any(
        (a_writes or b_writes) and a_start < b_start + b.size and b_start < a_start + a.size
        for a_start, a_writes in a.accesses()
        for b_start, b_writes in b.accesses()
    )


def racing_steps(steps):
    follows = order_graph(steps)
    return [
        later
        for later, step in enumerate(steps)
        if any(conflict(steps[earlier], step) for earlier in set(range(later)) - reachable(follows, later))
    ]


def run_program(steps, options):
    script = "\n".join(" ".join(map(str, step)) for step in steps)
    # Without the fill, copying back a block that nothing wrote draws no finding.
    return scenario("script", options, env={"SCRIPT": script})


class RandomPrograms(Case):
    def check(self, seeds, options):
        programs = [random_program(seed) for seed in seeds]
        with ThreadPoolExecutor(harness.PARALLEL_RUNS) as pool:
            runs = list(pool.map(lambda steps: run_program(steps, options), programs))
        races = 0
        for seed, steps, run in zip(seeds, programs, runs):
            expected = racing_steps(steps)
            outputs = run.stderr.split("step\n")[1:]
            reported = [number for number, output in enumerate(outputs) if harness.parse_findings(output)]
            self.assertEqual((len(outputs), reported), (STEPS, expected), f"seed {seed}{run}")
            self.expect(run, ["warning[stream-race]"] * len(expected), 0)
            races += len(expected)
        # Agreement would mean little if either verdict were rare.
        transfers = sum(step.is_copy or step.is_set for steps in programs for step in steps)
        self.assertTrue(0.1 < races / transfers < 0.9, f"{races} of {transfers} transfers race")

    def test_verdicts_agree_with_reachability(self):
        self.check(range(PROGRAMS), "")

    def test_verdicts_agree_without_waiting(self):
        self.check(range(PROGRAMS, PROGRAMS + PROGRAMS // 10), "sync=off")

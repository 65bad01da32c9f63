"""Makes small kernels from a seed, and decides by brute force whether each has a race.

A kernel is a list of steps that every thread goes through in order. Some threads take part in each.
"""

from __future__ import annotations

import random
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Union

BLOCKS, THREADS, WARP = 2, 64, 32
WINDOW, WINDOWS = 128, 3
WORDS = WINDOW * WINDOWS
EVERY_THREAD = range(BLOCKS * THREADS)
FULL_MASK = (1 << WARP) - 1
MASKS = (0xFFFF, 0xFFFF0000, 0x55555555, 0x00FFFF00, 0xFF, 0x0F0F0F0F, 0x3)


@dataclass(frozen=True)
class Access:
    """Made by each thread t, counted through the grid, with t & mask == match."""

    kind: str  # read, write, atomic or block_atomic
    space: str  # shared or global
    mask: int
    match: int
    window: int
    stride: int
    shift: int
    flip: int

    def word(self, thread: int) -> int:
        return self.window * WINDOW + ((thread ^ self.flip) * self.stride + self.shift) % WINDOW


@dataclass(frozen=True)
class Barrier:
    pass


@dataclass(frozen=True)
class WarpSync:
    mask: int


@dataclass(frozen=True)
class Fence:
    """Run by every thread."""

    scope: str


@dataclass(frozen=True)
class HandOver:
    """One thread sets a flag, for which a thread of the other block waits. A fence is "gl", "cta" or ""."""

    sender: int
    receiver: int
    release: str
    acquire: str


Step = Union[Access, Barrier, WarpSync, Fence, HandOver]


@dataclass(frozen=True)
class Kernel:
    steps: tuple[Step, ...]
    has_roles: bool  # Each block runs its own copy of the code.

    @property
    def has_hand_over(self) -> bool:
        return any(isinstance(step, HandOver) for step in self.steps)


def conflict(first: str, second: str, in_one_block: bool) -> bool:
    if "atomic" in first and "atomic" in second:
        return not in_one_block and "block_atomic" in (first, second)
    return (first, second) != ("read", "read")


def groups_that_meet(step: Step) -> list[list[int]]:
    if isinstance(step, Barrier):
        return [list(range(first, first + THREADS)) for first in EVERY_THREAD[::THREADS]]
    lanes = [lane for lane in range(WARP) if isinstance(step, WarpSync) and step.mask >> lane & 1]
    return [[first + lane for lane in lanes] for first in EVERY_THREAD[::WARP]]


def has_race(steps: tuple[Step, ...]) -> bool:
    """Compares every pair of accesses to each word. Each access has a bit, and each thread a set of those
    that happen before it. Every write stores a value of its own. As docs/kernel-races.md says, a sync after
    the flag counts as the reader's fence."""
    known = [0] * len(EVERY_THREAD)
    history: dict[tuple[str, int, int], list[tuple[int, str, int]]] = defaultdict(list)
    bit = 1
    heard = [0] * len(EVERY_THREAD)  # What a thread will know after its next fence or sync.
    fenced = list(known)  # What it knew at its last fence.
    for step in steps:
        if isinstance(step, HandOver):
            sent = known[step.sender] if step.release == "gl" else fenced[step.sender]
            (known if step.acquire == "gl" else heard)[step.receiver] |= sent
        if step == Fence("gl"):
            fenced = known
            known = [own | more for own, more in zip(known, heard)]
        for group in groups_that_meet(step):
            joined = 0
            for thread in group:
                joined |= known[thread] | heard[thread]
            for thread in group:
                known[thread] = joined
        if not isinstance(step, Access):
            continue
        for thread in EVERY_THREAD:
            if thread & step.mask != step.match:
                continue
            block = thread // THREADS
            earlier = history[step.space, block if step.space == "shared" else 0, step.word(thread)]
            for other_bit, kind, other_block in earlier:
                if not known[thread] & other_bit and conflict(kind, step.kind, other_block == block):
                    return True
            earlier.append((bit, step.kind, block))
            known[thread] |= bit
            bit <<= 1
    return False


def random_access(chance: random.Random) -> Access:
    space = chance.choice(("shared", "global"))
    kinds = ("read", "read", "write", "write", "atomic", "block_atomic" if space == "global" else "write")
    mask = chance.choice((0, 0, 1, 16, 32, 63, 64, 64, 96, 127))
    return Access(
        chance.choice(kinds),
        space,
        mask,
        chance.getrandbits(7) & mask,
        window=chance.randrange(WINDOWS),
        stride=chance.choice((1, 1, 1, 1, 0, 2, 3)),
        shift=chance.choice((0, 0, 0, 1, 32, 64)),
        flip=chance.choice((0, 0, 1, 2, 8, 16, 31, 32, 63, 64)),
    )


def random_step(chance: random.Random) -> Step:
    others = (Barrier(), Barrier(), WarpSync(FULL_MASK), WarpSync(chance.choice(MASKS)))
    fence = Fence(chance.choice(("gl", "cta")))
    return random_access(chance) if chance.random() < 0.7 else chance.choice((*others, fence))


def hand_over_of_data(chance: random.Random) -> tuple[Step, ...]:
    """One block writes, or one thread does, and the other block reads."""
    sender = chance.choice(EVERY_THREAD)
    receiver = (sender & THREADS ^ THREADS) + chance.randrange(THREADS)
    mask = chance.choice((THREADS, len(EVERY_THREAD) - 1))
    barrier = (Barrier(),) if mask == THREADS else ()
    write = Access("write", "global", mask, sender & mask, chance.randrange(WINDOWS), 1, 0, 0)
    read = replace(write, kind="read", match=receiver & mask, flip=sender ^ receiver)
    return (write, *barrier, HandOver(sender, receiver, "gl", "gl"), *barrier, read)


def weakenings(step: Step) -> list[tuple[Step, ...]]:
    if isinstance(step, Barrier):
        return [(), (WarpSync(FULL_MASK),), (Fence("gl"),)]
    if isinstance(step, WarpSync):
        return [(), (WarpSync(step.mask & 0xFFFF or 0xFF0000),)]
    if isinstance(step, HandOver):
        scopes = (("", "gl"), ("cta", "gl"), ("gl", ""), ("gl", "cta"))
        return [(replace(step, release=release, acquire=acquire),) for release, acquire in scopes]
    if isinstance(step, Access) and step.kind == "atomic":
        return [(replace(step, kind="write"),)]
    return []


def with_one_fault(steps: tuple[Step, ...], chance: random.Random) -> tuple[Step, ...]:
    """Drops or weakens one synchronization, or adds one access, so that there is a race."""
    changed = [
        steps[:i] + weaker + steps[i + 1 :] for i, step in enumerate(steps) for weaker in weakenings(step)
    ]
    chance.shuffle(changed)
    if chance.random() < 0.3:
        changed.clear()
    while True:
        at = chance.randrange(len(steps) + 1)
        faulty = changed.pop() if changed else (*steps[:at], random_access(chance), *steps[at:])
        if has_race(faulty):
            return faulty


def generate(seed: int) -> Kernel:
    """Odd seeds give a race."""
    chance = random.Random(seed)
    steps = hand_over_of_data(chance) if chance.random() < 0.15 else ()
    for _ in range(chance.randrange(8, 24)):
        at = chance.randrange(len(steps) + 1)
        longer = (*steps[:at], random_step(chance), *steps[at:])
        if not has_race(longer):
            steps = longer
    return Kernel(with_one_fault(steps, chance) if seed % 2 else steps, chance.random() < 0.3)


HEADER = ".version 7.0\n.target sm_75\n.address_size 64\n"
BEGINNING = f"""
.reg .pred %p; .reg .b32 %t, %lane, %x, %sum, %block; .reg .b64 %data, %flag, %out, %at;
.shared .align 4 .b32 words[{WORDS}];
ld.param.u64 %data, [data]; ld.param.u64 %flag, [flag]; ld.param.u64 %out, [out];
mov.u32 %t, %tid.x; mov.u32 %lane, %laneid; mov.u32 %block, %ctaid.x; mov.u32 %sum, 0;
.reg .b32 %own; mov.u32 %x, words; mad.lo.u32 %own, %t, 4, %x;
{" ".join(f"st.shared.u32 [%own+{4 * first}], 0;" for first in range(0, WORDS, THREADS))}
bar.sync 0;
mad.lo.u32 %t, %block, {THREADS}, %t;
"""
ENDING = "mad.wide.u32 %at, %t, 4, %out; st.global.u32 [%at], %sum; ret;"


def only_if(value: str, mask: int, match: int, code: str) -> str:
    return f"{{ and.b32 %x, {value}, {mask}; setp.ne.u32 %p, %x, {match}; @%p bra SKIP;\n{code}\nSKIP: }}"


def access_in_ptx(step: Access, number: int) -> str:
    address = {
        "shared": ".reg .b32 %a, %base; mov.u32 %base, words; mad.lo.u32 %a, %word, 4, %base;",
        "global": ".reg .b64 %a; mad.wide.u32 %a, %word, 4, %data;",
    }[step.space]
    place = f"[%a+{4 * WINDOW * step.window}]"
    action = {
        "read": f"ld.{step.space}.u32 %value, {place}; add.u32 %sum, %sum, %value;",
        "write": f"add.u32 %value, %t, {(number + 1) << 16}; st.{step.space}.u32 {place}, %value;",
        "atomic": f"red.{step.space}.add.u32 {place}, 1000;",
        "block_atomic": f"red.{step.space}.cta.add.u32 {place}, 1000;",
    }[step.kind]
    word = f"xor.b32 %word, %t, {step.flip}; mad.lo.u32 %word, %word, {step.stride}, {step.shift};"
    code = f".reg .b32 %word, %value; {word} and.b32 %word, %word, {WINDOW - 1}; {address}\n{action}"
    return only_if("%t", step.mask, step.match, code)


def step_in_ptx(step: Step, number: int, block: int | None) -> str:
    """For one block, or with None for all."""

    def by(thread: int, code: str) -> str:
        return (
            only_if("%t", len(EVERY_THREAD) - 1, thread, code) if block in (None, thread // THREADS) else ""
        )

    def fence(scope: str) -> str:
        return f"membar.{scope};" if scope else ""

    if isinstance(step, Access):
        return access_in_ptx(step, number)
    if isinstance(step, WarpSync):
        in_mask = f"shr.u32 %x, {step.mask}, %lane;"
        return in_mask + only_if("%x", 1, 1, f"bar.warp.sync {step.mask};")
    if isinstance(step, HandOver):
        send = ".reg .b32 %old; atom.global.exch.b32 %old, [%flag], 1;"
        wait = ".reg .b32 %v; POLL: ld.volatile.global.u32 %v, [%flag]; setp.eq.u32 %p, %v, 0; @%p bra POLL;"
        return by(step.sender, fence(step.release) + send) + by(step.receiver, wait + fence(step.acquire))
    return fence(step.scope) if isinstance(step, Fence) else "bar.sync 0;"


def kernel_in_ptx(name: str, kernel: Kernel) -> str:
    def code(block: int | None) -> str:
        return "\n".join([*(step_in_ptx(step, i, block) for i, step in enumerate(kernel.steps)), ENDING])

    body = only_if("%block", 1, 0, code(0)) + code(1) if kernel.has_roles else code(None)
    parameters = ".param .u64 data, .param .u64 flag, .param .u64 out"
    return f".visible .entry {name}({parameters}) {{{BEGINNING}{body}\n}}\n"


def module_in_ptx(seeds: range) -> str:
    return HEADER + "".join(kernel_in_ptx(f"seed_{seed}", generate(seed)) for seed in seeds)

"""Tries each routine of shim/api/libraries.def on seeded shapes.

    python3 -m gpu.libraries.sweep measure PART SEED TURNS > extents.json   natively
    python3 -m gpu.libraries.sweep try PART SEED TURNS < extents.json       under cudaguard

The first learns from the real library how many bytes of each operand it uses: up to the last that it
changes, or whose change shows in a result. The second gives each operand a guarded block of just that size,
and then makes each in turn one element short. It prints what went wrong, and the routines that it tried.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import json
import random
import re
import subprocess
import sys
from collections.abc import Callable, Iterator

import harness
from gpu.libraries import blas, others, sparse
from gpu.libraries.common import SLOT, Buffer, Case, driver, upload

PARTS = {"blas": "cublas[^L]", "others": "cublasLt|cufft|curand|cusparse", "nccl": "nccl"}
POOL_TAKE, POOL_GIVE_BACK, BEGIN_TEST, END_TEST = 2, 3, 7, 8


def routines(part: str) -> set[str]:
    """Those in the table that have operands."""
    definitions = [
        "ALL(...)=__VA_ARGS__",
        "ROUTINE(name,forms,...)=forms",
        "FORM(name,type,width)=width(name)",
        "NARROW(name)=name",
        "WIDE(name)=name name##_64",
        "H(name)=WIDE(name)",
    ]
    flags = [f"-D{each}" for each in definitions]
    text = subprocess.check_output(
        ["cc", "-E", "-P", "-xc", *flags, harness.ROOT / "shim/api/libraries.def"], text=True
    )
    bookkeeping = "cufft(?!Exec|XtExec)|curand(?!Generate)|ncclGroup|.*_(bufferSize|destroyDescr)"
    return {
        name
        for name in re.findall(r"\w+", text)
        if re.match(PARTS[part], name) and not re.match(bookkeeping, name)
    }


def cases(part: str, seed: int, turns: int) -> Iterator[Case]:
    choose = random.Random(seed)
    driver()
    if part == "blas":
        return blas.blas_cases(routines(part), turns, choose)
    if part == "nccl":
        return others.nccl_cases(routines(part), turns, choose)
    makers = (blas.matmul_cases, others.fft_cases, others.random_cases, sparse.sparse_cases)
    return itertools.chain.from_iterable(make(turns, choose) for make in makers)


class Meter:
    """Runs a case on buffers that lie side by side in one block, and reads them all back."""

    def __init__(self) -> None:
        self.block = upload(bytes(1 << 22))

    def run(self, case: Case, contents: list[bytes]) -> list[bytes] | None:
        padded = [data.ljust(-(-len(data) // SLOT) * SLOT, b"\0") for data in contents]
        starts = [0, *itertools.accumulate(map(len, padded))]
        driver()("cuMemcpyHtoD_v2", self.block, b"".join(padded), starts[-1])
        if case.call({each.name: self.block + start for each, start in zip(case.buffers, starts)}, False):
            return None
        after = ctypes.create_string_buffer(starts[-1])
        driver()("cuMemcpyDtoH_v2", after, self.block, starts[-1])
        whole = after.raw
        return [whole[start : start + len(data)] for start, data in zip(starts, contents)]

    def tail_matters(self, case: Case, index: int, start: int, usual: list[bytes]) -> bool:
        """Whether a result changes if the buffer holds huge numbers, or zeros, from `start` on."""
        for byte in (b"\x7b", b"\0"):
            contents = [buffer.data for buffer in case.buffers]
            contents[index] = contents[index][:start].ljust(SLOT, byte)
            after = self.run(case, contents)
            assert after
            after[index] = after[index][:start] + usual[index][start:]
            if any(
                new != old
                for new, old, buffer in zip(after, usual, case.buffers)
                if "work" not in buffer.name
            ):
                return True
        return False

    def extent(self, case: Case, index: int, usual: list[bytes]) -> int:
        buffer = case.buffers[index]
        if buffer.exact:
            return len(buffer.data)
        changed = (
            int.from_bytes(buffer.data, "little") ^ int.from_bytes(usual[index], "little")
        ).bit_length()
        low, high = -(-changed // (8 * buffer.element)), SLOT // buffer.element
        is_random = case.symbols[0].startswith("curand")
        # A change to all of a vector may leave the place of its largest element as it was.
        starts = [low * buffer.element, *[buffer.element] * (low == 0)]
        if is_random or not any(self.tail_matters(case, index, start, usual) for start in starts):
            return low * buffer.element
        while high - low > 1:
            middle = min((low + high) // 2, 8 * low + 1)  # Most operands are far smaller than a slot.
            low, high = (
                (middle, high)
                if self.tail_matters(case, index, middle * buffer.element, usual)
                else (low, middle)
            )
        return high * buffer.element

    def extents(self, case: Case) -> list[int] | None:
        """None if the library refuses the case."""
        usual = self.run(case, [buffer.data for buffer in case.buffers])
        return [self.extent(case, index, usual) for index in range(len(case.buffers))] if usual else None


@functools.cache
def listener() -> Callable[..., int]:
    return ctypes.CDLL(None).cudaguard_listen


def tell(verb: int, address: int = 0, size: int = 0) -> int:
    """As include/cudaguard.h does."""
    return listener()(verb, ctypes.c_int64(address), ctypes.c_int64(size), ctypes.c_int64(0), None)


def bytes_for(case: Case, buffer: Buffer, extent: int) -> bytes:
    """An output that happens to stay as it is, as in a product with a unit matrix, must still be there."""
    may_hide = case.is_degenerate and (buffer.is_output or buffer.is_scalar)
    return buffer.data[: SLOT if may_hide else max(extent, 1)]


def faults_of(case: Case, extents: list[int]) -> Iterator[str]:
    contents = {each.name: bytes_for(case, each, extent) for each, extent in zip(case.buffers, extents)}
    on_host = {
        each.name: ctypes.create_string_buffer(contents[each.name])
        for each in case.buffers
        if each.is_scalar and case.scalars_on_host
    }
    blocks = {name: upload(data) for name, data in contents.items() if name not in on_host}
    addresses = {name: blocks.get(name) or ctypes.addressof(on_host[name]) for name in contents}

    def findings() -> int:
        tell(BEGIN_TEST)
        case.call(addresses, case.scalars_on_host)
        return tell(END_TEST)

    if findings():
        yield f"a finding with exact sizes {extents}"
    for buffer, extent in zip(case.buffers, extents):
        if buffer.name in blocks and extent > 1 and not case.is_degenerate:
            # A piece of the block stands for a shorter one, so that the library does no harm.
            tell(POOL_TAKE, blocks[buffer.name], extent - buffer.element or extent - 1)
            if (count := findings()) != 1:
                yield f"{count} findings with {buffer.name} short of {extent} B"
            tell(POOL_GIVE_BACK, blocks[buffer.name])
    for block in blocks.values():
        driver()("cuMemFree_v2", block)


def main() -> None:
    job, part, seed, turns = sys.argv[1:]
    all_cases = cases(part, int(seed), int(turns))
    if job == "measure":
        meter = Meter()
        print(json.dumps([meter.extents(case) for case in all_cases]))
        return
    faults, tried, count = [], set(), 0
    for case, extents in zip(all_cases, json.loads(sys.stdin.read().splitlines()[-1])):
        if extents is not None:
            faults += [f"{case.symbols[0]} {case.shape}: {fault}" for fault in faults_of(case, extents)]
            tried |= set() if case.is_degenerate else set(case.symbols)
            count += 1
    print(json.dumps({"faults": faults, "routines": sorted(tried), "cases": count}))


if __name__ == "__main__":
    main()

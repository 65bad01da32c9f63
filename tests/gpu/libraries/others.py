"""Cases for cuFFT, cuRAND and NCCL."""

from __future__ import annotations

import ctypes
import itertools
import random
from collections.abc import Iterator, Mapping, Sequence

from gpu.libraries.common import (
    COMPLEX,
    DOUBLE,
    DOUBLE_COMPLEX,
    FLOAT,
    HALF,
    INT,
    LONG,
    Buffer,
    Case,
    Library,
    Type,
    measured,
)

TRANSFORMS = {
    "C2C": (0x29, COMPLEX, COMPLEX),
    "R2C": (0x2A, FLOAT, COMPLEX),
    "C2R": (0x2C, COMPLEX, FLOAT),
    "Z2Z": (0x69, DOUBLE_COMPLEX, DOUBLE_COMPLEX),
    "D2Z": (0x6A, DOUBLE, DOUBLE_COMPLEX),
    "Z2D": (0x6C, DOUBLE_COMPLEX, DOUBLE),
}
PLANNERS = [f"{verb}{shape}" for verb in ("Plan", "MakePlan") for shape in ("1d", "2d", "3d", "Many")]
PLANNERS += ["MakePlanMany64", "XtMakePlanMany"]


def fft_case(fft: Library, planner: str, transform: str, choose: random.Random) -> Case:
    code, source, result = TRANSFORMS[transform]
    rank = choose.randint(1, 2) if "Many" in planner else int(planner[-2])
    sizes, batch = [choose.randint(3, 6) for _ in range(rank)], choose.randint(1, 2)
    has_layout = "Many" in planner and choose.random() < 0.7
    in_place = not has_layout and choose.random() < 0.3
    index = LONG if planner in ("MakePlanMany64", "XtMakePlanMany") else INT
    layouts = [
        (
            index.pack(*(size + choose.randint(0, 2) for size in sizes)) if has_layout else None,
            choose.randint(1, 2),
            choose.choice([128, 132]),
        )
        for _ in range(2)
    ]
    arguments: list[object] = [*sizes, code, *[batch] * (rank == 1)]
    if "Many" in planner:
        arguments = [rank, index.pack(*sizes), *layouts[0], *layouts[1], code, batch]
    work = ctypes.c_int64()
    if planner.startswith("Plan"):
        plan = fft.made(f"cufft{planner}", *arguments)
    else:
        plan = fft.made("cufftCreate")
        fft("cufftSetAutoAllocation", plan, 0)
        if planner.startswith("Xt"):
            arguments = [
                *arguments[:5],
                source.code,
                *layouts[1],
                result.code,
                batch,
                ctypes.byref(work),
                max(source.code, result.code),
            ]
        fft(f"cufft{planner}", plan, *arguments, ctypes.byref(work))
    symbol = "cufftXtExec" if planner.startswith("Xt") else f"cufftExec{transform}"
    buffers = [
        measured("input", source, choose, True),
        *[measured("output", result, choose, True)] * (not in_place),
    ]
    if in_place:
        buffers[0].element = max(source.size, result.size)
    if work.value:
        buffers.append(Buffer("work", 1, bytes(work.value), exact=True))

    def call(at: Mapping[str, int], _: bool) -> int:
        if work.value:
            fft("cufftSetWorkArea", plan, at["work"])
        return fft.status(symbol, plan, at["input"], at.get("output", at["input"]), -1)

    return Case(
        [symbol], buffers, call, shape={"planner": planner, "arguments": arguments, "in_place": in_place}
    )


def fft_cases(turns: int, choose: random.Random) -> Iterator[Case]:
    fft = Library("cufft")
    transforms = itertools.cycle([*TRANSFORMS, "R2C"])
    yield from (fft_case(fft, planner, next(transforms), choose) for planner in PLANNERS * turns)


def random_cases(turns: int, choose: random.Random) -> Iterator[Case]:
    rand = Library("curand")
    philox, sobol_64 = (rand.made("curandCreateGenerator", kind) for kind in (161, 203))
    singles, doubles = [ctypes.c_float(1)] * 2, [ctypes.c_double(1)] * 2
    routines: dict[str, tuple[Type, Sequence[object]]] = {
        "": (INT, []),
        "LongLong": (LONG, []),
        "Uniform": (FLOAT, []),
        "UniformDouble": (DOUBLE, []),
        "Normal": (FLOAT, singles),
        "NormalDouble": (DOUBLE, doubles),
        "LogNormal": (FLOAT, singles),
        "LogNormalDouble": (DOUBLE, doubles),
        "Poisson": (INT, doubles[:1]),
    }

    def case(name: str, count: int) -> Case:
        kind, more = routines[name]
        symbol, generator = f"curandGenerate{name}", sobol_64 if kind == LONG else philox
        return Case(
            [symbol],
            [measured("output", kind, choose, True)],
            lambda at, _: rand.status(symbol, generator, at["output"], count, *more),
        )

    yield from (case(name, 2 * choose.randint(1, 200)) for name in [*routines] * turns)


def nccl_cases(symbols: set[str], turns: int, choose: random.Random) -> Iterator[Case]:
    """With one rank, which is its own peer."""
    nccl = Library("nccl")
    communicator = nccl.made("ncclCommInitAll", 1, 0)
    sum_, root = [0], [0]
    routines = {
        "AllReduce": sum_,
        "Reduce": sum_ + root,
        "Broadcast": root,
        "AllGather": [],
        "ReduceScatter": sum_,
        "AlltoAll": [],
        "Gather": root,
        "Scatter": root,
        "Send": root,
        "Bcast": root,
    }

    def case(name: str, count: int) -> Case:
        code, kind = choose.choice([(6, HALF), (7, FLOAT), (8, DOUBLE)])
        rest = (count, code, *routines[name], communicator, 0)

        def call(at: Mapping[str, int], _: bool) -> int:
            if name != "Send":
                return nccl.status(f"nccl{name}", *at.values(), *rest)
            nccl("ncclGroupStart")
            nccl("ncclSend", at["send"], *rest)
            nccl("ncclRecv", at["receive"], *rest)
            return nccl.status("ncclGroupEnd")

        buffers = [measured("send", kind, choose), measured("receive", kind, choose, True)]
        if name == "Bcast":
            buffers = [Buffer("both", kind.size, bytes(count * kind.size), exact=True)]
        return Case([f"nccl{name}", *["ncclRecv"] * (name == "Send")], buffers, call)

    yield from (
        case(name, choose.randint(2, 500)) for name in [*routines] * turns if f"nccl{name}" in symbols
    )

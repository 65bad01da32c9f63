"""What the sweep's cases are made of, and the CUDA that they need. Python's own library is enough."""

from __future__ import annotations

import ctypes
import functools
import itertools
import os
import random
import shutil
import struct
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

TOOLKIT = Path(
    os.environ.get("CUDA_HOME")
    or Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parents[1]
)
SLOT = 8192  # No operand whose extent is measured is larger.


@dataclass(frozen=True)
class Type:
    code: int  # as a cudaDataType
    letter: str  # for the struct module
    parts: int = 1

    @property
    def size(self) -> int:
        return struct.calcsize(self.letter) * self.parts

    def pack(self, *values: float) -> bytes:
        return struct.pack(f"{len(values)}{self.letter}", *values)


HALF, FLOAT, DOUBLE = Type(2, "e"), Type(0, "f"), Type(1, "d")
HALF_COMPLEX, COMPLEX, DOUBLE_COMPLEX = Type(6, "e", 2), Type(4, "f", 2), Type(5, "d", 2)
INT, LONG = Type(10, "i"), Type(24, "q")


@functools.cache
def numbers(kind: Type) -> bytes:
    """Twice a slot of them. None is 0 or 1, so each shows in a result."""
    choose = random.Random(0)
    count = 2 * SLOT // struct.calcsize(kind.letter)
    if kind in (INT, LONG):
        return kind.pack(*[0x55555555] * count)
    return kind.pack(*(choose.uniform(1.1, 1.9) for _ in range(count)))


@dataclass
class Buffer:
    """Without `exact`, the library shows how many of these bytes it uses."""

    name: str
    element: int
    data: bytes
    exact: bool = False
    is_output: bool = False
    is_scalar: bool = False


def measured(name: str, kind: Type, choose: random.Random, is_output: bool = False) -> Buffer:
    start = 16 * choose.randrange(SLOT // 16)
    return Buffer(name, kind.size, numbers(kind)[start : start + SLOT], is_output=is_output)


def holding(name: str, kind: Type, *values: float) -> Buffer:
    return Buffer(name, kind.size, kind.pack(*values), exact=True)


@dataclass
class Case:
    """`call` takes each buffer's address, and whether the scalars among them are on the host."""

    symbols: list[str]
    buffers: list[Buffer]
    call: Callable[[Mapping[str, int], bool], int]
    scalars_on_host: bool = False
    is_degenerate: bool = False  # Some operand may have no effect, so none is tried too short.
    shape: Mapping[str, object] = field(default_factory=dict)


def path_of(name: str) -> Path | None:
    """In the toolkit, or else where NCCL often is."""
    wheels = (path for folder in sys.path for path in Path(folder).glob(f"nvidia/*/lib/lib{name}.so*"))
    return next(
        itertools.chain(
            TOOLKIT.glob(f"lib64/lib{name}.so"), Path("/usr/lib").glob(f"*/lib{name}.so"), wheels
        ),
        None,
    )


class Library:
    """Passes each Python int as a whole word, which suits every integer and pointer parameter."""

    def __init__(self, name: str) -> None:
        self.handle = ctypes.CDLL(name if ".so" in name else str(path_of(name)))

    def status(self, symbol: str, *arguments: object) -> int:
        words = (ctypes.c_int64(each) if isinstance(each, int) else each for each in arguments)
        return int(getattr(self.handle, symbol)(*words))

    def __call__(self, symbol: str, *arguments: object) -> None:
        status = self.status(symbol, *arguments)
        if status:
            raise RuntimeError(f"{symbol}{arguments} failed with {status}")

    def made(self, symbol: str, *arguments: object) -> int:
        """For the calls that hand out their result through their first parameter."""
        result = ctypes.c_int64()
        self(symbol, ctypes.byref(result), *arguments)
        return result.value

    def size(self, symbol: str, *arguments: object) -> int:
        """For those that do so through their last."""
        result = ctypes.c_int64()
        self(symbol, *arguments, ctypes.byref(result))
        return result.value


@functools.cache
def driver() -> Library:
    cuda = Library("libcuda.so.1")
    cuda("cuInit", 0)
    cuda("cuCtxSetCurrent", cuda.made("cuDevicePrimaryCtxRetain", 0))
    return cuda


def upload(data: bytes) -> int:
    block = driver().made("cuMemAlloc_v2", len(data))
    driver()("cuMemcpyHtoD_v2", block, data, len(data))
    return block


@functools.cache
def scratch() -> int:
    """For what no rule looks at, such as the matrices behind an array of pointers."""
    return upload(numbers(FLOAT) * 64)

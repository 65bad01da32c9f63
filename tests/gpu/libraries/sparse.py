"""Cases for cuSPARSE. A changed index could fault, so sparse arrays are as long as their contents."""

from __future__ import annotations

import ctypes
import random
from collections.abc import Callable, Iterator, Mapping

from gpu.libraries.common import DOUBLE, FLOAT, INT, LONG, Buffer, Case, Library, holding, measured, scratch

Addresses = Mapping[str, int]
Argument = Callable[[Addresses], int]


class Operands:
    """Collects one case's buffers. Each method returns what makes its argument from their addresses."""

    def __init__(self, sparse: Library, choose: random.Random, wide_indices: bool) -> None:
        self.sparse, self.choose = sparse, choose
        self.kind = choose.choice([FLOAT, DOUBLE])
        self.index, self.index_code = (LONG, 3) if wide_indices else (INT, 2)
        self.order = choose.randint(1, 2)
        self.buffers: list[Buffer] = []

    def scalar(self, name: str) -> Argument:
        self.buffers.append(Buffer(name, self.kind.size, self.kind.pack(1.5), exact=True, is_scalar=True))
        return lambda at: at[name]

    def vector(self, name: str, size: int) -> Argument:
        self.buffers.append(holding(name, self.kind, *range(2, size + 2)))
        return lambda at: self.sparse.made("cusparseCreateDnVec", size, at[name], self.kind.code)

    def matrix(self, name: str, rows: int, columns: int, is_output: bool = False) -> Argument:
        self.buffers.append(measured(name, self.kind, self.choose, is_output))
        pitch = self.choose.randint(6, 9)
        return lambda at: self.sparse.made(
            "cusparseCreateDnMat", rows, columns, pitch, at[name], self.kind.code, self.order
        )

    def sparse_vector(self, name: str, size: int) -> Argument:
        indices = range(0, size, 2)
        self.buffers += [
            holding(f"{name}.indices", self.index, *indices),
            holding(name, self.kind, *[2] * len(indices)),
        ]
        return lambda at: self.sparse.made(
            "cusparseCreateSpVec",
            size,
            len(indices),
            at[f"{name}.indices"],
            at[name],
            self.index_code,
            0,
            self.kind.code,
        )

    def sparse_matrix(self, name: str, rows: int, columns: int, form: str = "Csr") -> Argument:
        """It stores every element, so that every element of a dense operand counts."""
        lines, length = (columns, rows) if form == "Csc" else (rows, columns)
        count = rows * columns
        first = [i // length for i in range(count)] if form == "Coo" else range(0, count + 1, length)
        self.buffers += [
            holding(f"{name}.first", self.index, *first),
            holding(f"{name}.indices", self.index, *[*range(length)] * lines),
            holding(name, self.kind, *range(2, count + 2)),
        ]
        types = [self.index_code] * (1 if form == "Coo" else 2)
        return lambda at: self.sparse.made(
            f"cusparseCreate{form}",
            rows,
            columns,
            count,
            at[f"{name}.first"],
            at[f"{name}.indices"],
            at[name],
            *types,
            0,
            self.kind.code,
        )


def arguments_of(name: str, new: Operands, choose: random.Random) -> list[Argument | int]:
    m, n, k = (choose.randint(2, 6) for _ in "mnk")
    form, how = choose.choice(["Csr", "Csc", "Coo"]), [new.kind.code, 0]
    recipes: dict[str, Callable[[], list[Argument | int]]] = {
        "Axpby": lambda: [scratch_scalar, new.sparse_vector("x", n), scratch_scalar, new.vector("y", n)],
        "Gather": lambda: [new.vector("y", n), new.sparse_vector("x", n)],
        "Scatter": lambda: [new.sparse_vector("x", n), new.vector("y", n)],
        "Rot": lambda: [scratch_scalar, scratch_scalar, new.sparse_vector("x", n), new.vector("y", n)],
        "SpVV": lambda: [
            0,
            new.sparse_vector("x", n),
            new.vector("y", n),
            new.scalar("result"),
            new.kind.code,
        ],
        "SpMV": lambda: [
            0,
            new.scalar("alpha"),
            new.sparse_matrix("A", m, n, form),
            new.vector("x", n),
            new.scalar("beta"),
            new.vector("y", m),
            *how,
        ],
        "SpMM": lambda: [
            0,
            0,
            new.scalar("alpha"),
            new.sparse_matrix("A", m, k, form),
            new.matrix("B", k, n),
            new.scalar("beta"),
            new.matrix("C", m, n, True),
            *how,
        ],
        "SDDMM": lambda: [
            0,
            0,
            new.scalar("alpha"),
            new.matrix("A", m, k),
            new.matrix("B", k, n),
            new.scalar("beta"),
            new.sparse_matrix("C", m, n),
            *how,
        ],
        "SpSV": lambda: [
            0,
            new.scalar("alpha"),
            new.sparse_matrix("A", n, n),
            new.vector("x", n),
            new.vector("y", n),
            *how,
        ],
        "SpSM": lambda: [
            0,
            0,
            new.scalar("alpha"),
            new.sparse_matrix("A", m, m),
            new.matrix("B", m, n),
            new.matrix("C", m, n, True),
            *how,
        ],
        "SparseToDense": lambda: [new.sparse_matrix("A", m, n, form), new.matrix("B", m, n, True), 0],
        "DenseToSparse": lambda: [new.matrix("A", m, n), new.sparse_matrix("B", m, n), 0],
        "SpGEMM": lambda: [
            0,
            0,
            scratch_scalar,
            new.sparse_matrix("A", m, k),
            new.sparse_matrix("B", k, n),
            scratch_scalar,
            new.sparse_matrix("C", m, n),
            *how,
        ],
    }
    return recipes[name]()


def scratch_scalar(_: Addresses) -> int:
    return scratch()


STEPS = {
    "SpSV": ["_analysis", "_solve"],
    "SpSM": ["_analysis", "_solve"],
    "DenseToSparse": ["_analysis", "_convert"],
    "SpGEMM": ["_workEstimation", "_compute", "_copy"],
}
WITH_WORKSPACE = ["SpVV", "SpMV", "SpMM", "SDDMM", "SpSV", "SpSM", "SparseToDense", "DenseToSparse"]


def sparse_case(sparse: Library, handle: int, name: str, choose: random.Random) -> Case:
    new = Operands(sparse, choose, wide_indices=name != "SpGEMM" and choose.random() < 0.5)
    arguments = arguments_of(name, new, choose)
    symbols = [f"cusparse{name}{step}" for step in STEPS.get(name, [""])]

    def given(at: Addresses, on_host: bool) -> list[int]:
        sparse("cusparseSetPointerMode", handle, int(not on_host))
        own = [sparse.made(f"cusparse{name}_createDescr")] if name in ("SpSV", "SpSM", "SpGEMM") else []
        return [handle, *(each if isinstance(each, int) else each(at) for each in arguments), *own]

    if name in WITH_WORKSPACE:
        anywhere = {buffer.name: scratch() for buffer in new.buffers}
        size = sparse.size(f"cusparse{name}_bufferSize", *given(anywhere, False))
        new.buffers += [Buffer("workspace", 1, bytes(size), exact=True)] * (size > 0)

    def call(at: Addresses, on_host: bool) -> int:
        words, workspace = given(at, on_host), at.get("workspace", scratch() + 4096)
        if name in ("SpSV", "SpSM"):
            sparse.size(f"cusparse{name}_bufferSize", *words)
        if name != "SpGEMM":
            return next(
                (status for symbol in symbols if (status := sparse.status(symbol, *words, workspace))), 0
            )
        for step, symbol in enumerate(symbols[:2]):
            size = ctypes.c_int64()
            for buffer in (0, workspace + step * 2**19):
                sparse(symbol, *words, ctypes.byref(size), buffer)
        return sparse.status(symbols[2], *words)

    has_scalars = any(buffer.is_scalar for buffer in new.buffers)
    return Case(symbols, new.buffers, call, has_scalars and choose.random() < 0.5)


def sparse_cases(turns: int, choose: random.Random) -> Iterator[Case]:
    sparse = Library("cusparse")
    handle = sparse.made("cusparseCreate")
    names = dict.fromkeys(["Axpby", "Gather", "Scatter", "Rot", *WITH_WORKSPACE, *STEPS])
    yield from (sparse_case(sparse, handle, name, choose) for name in [*names] * turns)

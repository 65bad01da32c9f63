"""Cases for cuBLAS, from the declarations in its header, and for cuBLASLt."""

from __future__ import annotations

import ctypes
import random
import re
from collections.abc import Iterator, Mapping

from gpu.libraries.common import (
    COMPLEX,
    DOUBLE,
    DOUBLE_COMPLEX,
    FLOAT,
    HALF,
    INT,
    LONG,
    SLOT,
    TOOLKIT,
    Buffer,
    Case,
    Library,
    Type,
    holding,
    measured,
    scratch,
)

TYPES = {
    "float": FLOAT,
    "double": DOUBLE,
    "cuComplex": COMPLEX,
    "cuDoubleComplex": DOUBLE_COMPLEX,
    "__half": HALF,
    "__nv_bfloat16": HALF,
    "int": INT,
    "int64_t": LONG,
}
SCALARS = {"alpha", "beta", "result", "c", "s", "a", "b", "d1", "d2", "x1", "y1", "param"}
COMPUTE_32F, COMPUTE_64F = 68, 70


def declarations() -> dict[str, dict[str, str]]:
    """For each function, each parameter's type."""
    header = (TOOLKIT / "include/cublas_api.h").read_text()
    header = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)
    found = re.findall(r"cublasStatus_t\s+CUBLASWINAPI\s+(cublas\w+)\s*\(([^)]*)\)", header)
    return {
        symbol: {
            name: kind + "*" * bool(array)
            for kind, name, array in re.findall(r"\s*([^,]*?)\s*(\w+)(\[\])?\s*(?:,|$)", text)
        }
        for symbol, text in found
    }


def integers(symbol: str, choose: random.Random, degenerate: bool) -> dict[str, int]:
    """A legal value for each integer that some routine takes."""
    m, n, k = (choose.choice([0, 1, 1, 3]) if degenerate else choose.randint(2, 6) for _ in "mnk")
    if re.search("ama|amin", symbol) and n == 1:  # The answer would not depend on the element.
        n = 2
    steps = [1, 2, 3, -1, -2]
    if re.search("nrm2|asum|amax|amin|scal|Vector|Batched", symbol, re.IGNORECASE) and not degenerate:
        steps = [1, 2, 3]
    values = {"m": m, "n": n, "k": k, "nrhs": 2, "rows": m, "cols": n, "algo": -1}
    if "gels" in symbol:
        values["m"] = max(m, n)
    if re.search("[sht]bmv|tbsv", symbol):
        values["k"] = choose.randint(1, max(n - 1, 1))
    # A band that left out a whole row or column would hide an element of x.
    values |= {"kl": max(m - n, 0) + choose.randint(0, 1), "ku": max(n - m, 0) + choose.randint(0, 1)}
    values |= {
        name: choose.randint(0, 1) for name in ("uplo", "side", "mode", "diag", "transa", "transb", "trans")
    }
    if re.search("her2?k", symbol):
        values["trans"] *= 2
    if "gels" in symbol:
        values["trans"] = 0
    values |= {name: choose.choice(steps) for name in ("incx", "incy")}
    values |= {name: choose.randint(7, 9) for name in ("lda", "ldb", "ldc", "lda_inv")}
    values |= {name: choose.choice([0, 56, 61]) for name in ("strideA", "strideB", "stridex")}
    values |= {name: choose.randint(56, 64) for name in ("strideC", "stridey")}
    return values | dict.fromkeys(("batchCount", "batchSize"), choose.randint(2, 3))


def untyped(symbol: str, turn: int) -> tuple[Type, Type]:
    """The data's type and the arithmetic's, for a routine that is told them."""
    if symbol.startswith("cublasC") and not symbol.startswith("cublasCopy"):
        return COMPLEX, COMPLEX
    if symbol.startswith("cublasSgemm"):
        return (FLOAT, HALF)[turn % 2], FLOAT
    return [(FLOAT, FLOAT), (DOUBLE, DOUBLE), (HALF, FLOAT), (COMPLEX, COMPLEX)][turn % 4]


def buffer_for(
    symbol: str, name: str, declared: str, kind: Type, values: Mapping[str, int], choose: random.Random
) -> Buffer:
    batch = values["batchCount"]
    if declared.count("*") == 2:
        first = scratch() + choose.randrange(0, 96, 4) * SLOT
        return holding(name, LONG, *range(first, first + batch * SLOT, SLOT))
    if name in ("P", "devIpiv"):
        return holding(name, INT, *[*range(1, values["n"] + 1)] * batch or [1])
    buffer = measured(name, kind, choose, is_output="const" not in declared)
    if name == "param":
        buffer = holding(name, kind, -1, 2, 3, 4, 5)
    buffer.is_scalar = name in SCALARS
    return buffer


def blas_case(
    blas: Library, handle: int, symbol: str, declared: Mapping[str, str], turn: int, choose: random.Random
) -> Case:
    degenerate = turn % 3 == 2
    values = integers(symbol, choose, degenerate)
    data, arithmetic = untyped(symbol, turn - turn // 3)
    values |= {name: data.code for name in declared if name.lower().endswith("type")}
    values |= dict.fromkeys(("alphaType", "executionType", "executiontype"), arithmetic.code)
    values |= {
        "computeType": COMPUTE_64F if data == DOUBLE else COMPUTE_32F,
        "handle": handle,
        "stream": 0,
        "elemSize": data.size,
    }
    result = FLOAT if data == COMPLEX and "Dot" not in symbol else data
    values["resultType"] = result.code
    host_side = (
        {"x", "hostPtr", "A"} if "Set" in symbol else {"y", "hostPtr", "B"} if "Get" in symbol else set()
    )
    if re.search("getrs|geqrf|gels", symbol):
        host_side = {"info"}

    buffers = []
    for name, text in declared.items():
        if name in values and "*" not in text:
            continue
        default = {
            "alpha": arithmetic,
            "beta": arithmetic,
            "result": result,
            "c": FLOAT if data == COMPLEX else data,
        }.get(name, data)
        kind = TYPES.get(re.sub(r"const|\*|\s", "", text), default)
        if name not in host_side:
            buffers.append(buffer_for(symbol, name, text, kind, values, choose))
        if (
            name in ("alpha", "beta", "info")
            and name not in host_side
            and "* const" in " ".join(declared.values())
        ):
            count = values["batchCount"] if name == "info" else 1  # The results are out of sight.
            buffers[-1] = Buffer(
                name, kind.size, buffers[-1].data[: count * kind.size], exact=True, is_scalar=name != "info"
            )
        if name in ("alpha", "beta") and degenerate and choose.random() < 0.5:
            buffers[-1] = Buffer(name, kind.size, bytes(kind.size), exact=True, is_scalar=True)
    host = ctypes.create_string_buffer(SLOT)
    if host_side - {"info"}:  # Nothing on the device shows what a copy has read.
        vector = "Vector" in symbol
        step = values[
            ("incy" if "Set" in symbol else "incx") if vector else ("ldb" if "Set" in symbol else "lda")
        ]
        count = (values["n"] - 1) * abs(step) + (1 if vector else values["m"])
        buffers = [Buffer(buffers[0].name, data.size, bytes(max(count, 1) * data.size), exact=True)]

    def call(addresses: Mapping[str, int], on_host: bool) -> int:
        blas("cublasSetPointerMode_v2", handle, int(not on_host))
        given = {**dict.fromkeys(host_side, ctypes.addressof(host)), **values, **addresses}
        return blas.status(symbol, *(given[name] for name in declared))

    shape = {name: values[name] for name in declared if name in values}
    return Case([symbol], buffers, call, degenerate or choose.random() < 0.5, degenerate, shape)


def blas_cases(symbols: set[str], turns: int, choose: random.Random) -> Iterator[Case]:
    blas = Library("cublas")
    handle = blas.made("cublasCreate_v2")
    for symbol, declared in declarations().items():
        if symbol in symbols and "Workspace" not in symbol:
            yield from (blas_case(blas, handle, symbol, declared, turn, choose) for turn in range(turns))
    spare = blas.made("cublasCreate_v2")
    yield Case(
        ["cublasSetWorkspace_v2"],
        [Buffer("workspace", 1, bytes(4096), exact=True)],
        lambda addresses, _: blas.status("cublasSetWorkspace_v2", spare, addresses["workspace"], 4096),
    )


def matmul_case(lt: Library, handle: int, choose: random.Random) -> Case:
    kind, scale = choose.choice([(FLOAT, FLOAT), (HALF, FLOAT), (DOUBLE, DOUBLE)])
    m, n, k = (choose.randint(2, 6) for _ in "mnk")
    row_major, batch = choose.randint(0, 1), choose.randint(1, 3)
    has_bias = not row_major and batch == 1 and kind != DOUBLE

    def set_attribute(what: str, of: int, attribute: int, value: bytes) -> None:
        lt(f"cublasLt{what}SetAttribute", of, attribute, value, len(value))

    def layout(rows: int, columns: int, pitch: int, stride: int) -> int:
        made = lt.made("cublasLtMatrixLayoutCreate", kind.code, rows, columns, pitch)
        for attribute, value in {1: INT.pack(row_major), 5: INT.pack(batch), 6: LONG.pack(stride)}.items():
            set_attribute("MatrixLayout", made, attribute, value)
        return made

    a, b = (layout(*sides, choose.randint(6, 9), choose.choice([0, 60])) for sides in ((m, k), (k, n)))
    c = layout(m, n, choose.randint(6, 9), 64)
    description = lt.made(
        "cublasLtMatmulDescCreate", COMPUTE_64F if kind == DOUBLE else COMPUTE_32F, scale.code
    )
    buffers = [
        measured(name, kind, choose, name == "D") for name in ("A", "B", "C", "D", *["bias"] * has_bias)
    ]
    buffers += [
        Buffer(name, scale.size, scale.pack(1.5), exact=True, is_scalar=True) for name in ("alpha", "beta")
    ]
    buffers += [Buffer("workspace", 1, bytes(4096), exact=True)]

    def call(at: Mapping[str, int], on_host: bool) -> int:
        set_attribute("MatmulDesc", description, 2, INT.pack(int(not on_host)))
        if has_bias:
            set_attribute("MatmulDesc", description, 7, INT.pack(4))
            set_attribute("MatmulDesc", description, 8, LONG.pack(at["bias"]))
        inputs = (at["alpha"], at["A"], a, at["B"], b, at["beta"], at["C"], c)
        return lt.status(
            "cublasLtMatmul", handle, description, *inputs, at["D"], c, 0, at["workspace"], 4096, 0
        )

    shape = {"m": m, "n": n, "k": k, "row_major": row_major, "batch": batch, "type": kind}
    return Case(["cublasLtMatmul"], buffers, call, choose.random() < 0.5, shape=shape)


def matmul_cases(turns: int, choose: random.Random) -> Iterator[Case]:
    lt = Library("cublasLt")
    handle = lt.made("cublasLtCreate")
    yield from (matmul_case(lt, handle, choose) for _ in range(8 * turns))

#!/usr/bin/env python3
"""Prints shim/api/library_calls.def from the libraries' headers. Its arguments are the compiler's flags,
which must find cuDNN's, NCCL's and MPICH 4's headers besides the toolkit's."""

from __future__ import annotations

import re
import subprocess
import sys

import harness

HEADERS = "cublas_v2 cublasLt cufftXt curand cusparse cusolverDn cusolverSp cudnn nccl mpi"
STATUS_TYPES = {
    "cublasStatus_t": "CUBLAS",
    "cufftResult": "CUFFT",
    "curandStatus_t": "CURAND",
    "cusparseStatus_t": "CUSPARSE",
    "cusolverStatus_t": "CUSOLVER",
    "cudnnStatus_t": "CUDNN",
    "ncclResult_t": "NCCL",
}
REGISTERS = 6
UNIQUE_ID_WORDS = 16


def declarations(flags: list[str]) -> str:
    """As C++, since cuBLAS hides its half-precision calls from C."""
    source = "".join(f"#include <{name}.h>\n" for name in HEADERS.split())
    text = subprocess.check_output(["c++", "-E", "-P", "-xc++", *flags, "-"], input=source, text=True)
    return " ".join(re.sub(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)", "", text).split())


def letter(parameter: str, narrow: set[str]) -> str:
    """As in enum value_type. Floating-point values, which have registers of their own, get none."""
    kind = next(word for word in re.findall(r"\w+", parameter) if word != "const")
    if "*" in parameter or "[" in parameter:
        return "p"
    if kind in ("float", "double", "cuComplex", "cuDoubleComplex", "ncclUniqueId", "void"):
        return ""
    if kind == "cudaStream_t":
        return "s"
    if kind in ("int64_t", "MPI_Count") or (kind == "long" and "unsigned" not in parameter):
        return "l"
    if kind in ("size_t", "uint64_t") or " long " in parameter:
        return "u"
    return "i" if kind in narrow else "p"


def main() -> None:
    text = declarations(sys.argv[1:])
    enums = {name: body for body, name in re.findall(r"typedef enum[^{;]*\{([^}]*)\} ?(\w+)", text)}
    enums |= {f"{name}_t": body for name, body in re.findall(r"enum (curand\w+) ?\{([^}]*)\}", text)}
    narrow = {*enums, "int", "unsigned", "int32_t", "uint32_t", "cufftHandle", "cusolver_int_t"}
    narrow |= {"cudaDataType_t"}
    table = (harness.ROOT / "shim/api/libraries.def").read_text()
    print(
        "// The libraries' calls that return a status, sorted, and the names of the statuses. For MPI, only"
    )
    print("// the calls in libraries.def. Written by `make library-calls`.")
    print("//   CALL(library, symbol, a value_type for each integer or pointer, words passed on the stack)")
    calls = {}
    for result, name, parameters in re.findall(r"(\w+) ((?:cu|nccl|MPI_)\w+) ?\(([^()]*)\) ?;", text):
        library = "CUBLASLT" if name.startswith("cublasLt") else STATUS_TYPES.get(result)
        if name.startswith("MPI_") and re.search(rf"\b{name.removesuffix('_c')}\b", table):
            library = "MPI"
        if library and (library == "MPI" or result in STATUS_TYPES):
            types = "".join(letter(each, narrow) for each in parameters.split(",") if each.strip())
            by_value = UNIQUE_ID_WORDS if re.search(r"ncclUniqueId \w", parameters) else 0
            calls[name] = f'CALL({library}, {name}, "{types}", {max(len(types) - REGISTERS, 0) + by_value})'
    print(*(calls[name] for name in sorted(calls)), sep="\n")
    for status_type, library in STATUS_TYPES.items():
        for name, value in re.findall(r"(\w+) ?= ?(0x\w+|\d+)", enums[status_type]):
            print(f"STATUS({library}, {name}, {int(value, 0)})")


if __name__ == "__main__":
    main()

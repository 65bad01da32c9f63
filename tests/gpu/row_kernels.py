"""Doubles a matrix with a kernel of one's own: row_kernels.py triton|extension|cupy [overrun] [padded].

With `overrun`, the launch covers one row too many. The output's size is such that a pool would hide that,
unless it is `padded`, when the pool leaves room for that row.
"""

import sys
from typing import Any

ROWS, COLUMNS = 99 if "padded" in sys.argv else 100, 96

KERNEL = """
extern "C" __global__ void double_rows(const float *in, float *out) {
    out[blockIdx.x * blockDim.x + threadIdx.x] = 2 * in[threadIdx.x];
}
"""
LAUNCHER = """
void launch(const float *in, float *out, int rows, int columns) { double_rows<<<rows, columns>>>(in, out); }
"""
OPERATOR = """
#include <ATen/core/Tensor.h>
#include <torch/library.h>
void launch(const float *in, float *out, int rows, int columns);
static void double_rows(const at::Tensor &in, at::Tensor out, int64_t rows) {
    launch(in.data_ptr<float>(), out.data_ptr<float>(), rows, out.size(1));
}
TORCH_LIBRARY(rows, library) { library.def("double_rows", double_rows); }
"""


def with_triton(rows: int) -> Any:
    import torch
    from triton_rows import double_rows  # type: ignore[import-not-found]

    values, doubled = torch.ones(COLUMNS, device="cuda"), torch.zeros(ROWS, COLUMNS, device="cuda")
    double_rows[(rows,)](values, doubled, COLUMNS, 128)  # triton launch
    return doubled


def with_extension(rows: int) -> Any:
    import torch
    from torch.utils.cpp_extension import load_inline

    load_inline("rows", OPERATOR, KERNEL + LAUNCHER, is_python_module=False, no_implicit_headers=True)
    values, doubled = torch.ones(COLUMNS, device="cuda"), torch.zeros(ROWS, COLUMNS, device="cuda")
    torch.ops.rows.double_rows(values, doubled, rows)  # extension launch
    return doubled


def with_cupy(rows: int) -> Any:
    import cupy

    doubled, values = cupy.zeros((ROWS, COLUMNS), "float32"), cupy.ones(COLUMNS, "float32")
    cupy.RawKernel(KERNEL, "double_rows")((rows,), (COLUMNS,), (values, doubled))  # cupy launch
    return doubled


if __name__ == "__main__":
    work = {"triton": with_triton, "extension": with_extension, "cupy": with_cupy}[sys.argv[1]]
    result = work(ROWS + ("overrun" in sys.argv))
    print("result ok" if (result == 2).all() else "result WRONG")

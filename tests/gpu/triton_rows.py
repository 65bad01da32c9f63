"""The Triton kernel of row_kernels.py."""

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def double_rows(values: tl.tensor, doubled: tl.tensor, columns: tl.constexpr, width: tl.constexpr) -> None:
    column = tl.arange(0, width)
    row = 2 * tl.load(values + column, mask=column < columns)
    tl.store(doubled + tl.program_id(0) * columns + column, row, mask=column < columns)  # device line

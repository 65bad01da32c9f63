"""Correct Triton kernels whose threads share elements, reuse shared memory and pipeline their loads."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def add_in_place(values: tl.tensor, width: tl.constexpr) -> None:
    """With fewer elements than threads, several threads load each one."""
    at = values + tl.program_id(0) * width + tl.arange(0, width)
    tl.store(at, tl.load(at) + 1)


@triton.jit  # type: ignore[untyped-decorator]
def softmax_then_scan(values: tl.tensor, total: tl.tensor, columns: int, width: tl.constexpr) -> None:
    column = tl.arange(0, width)
    at = values + tl.program_id(0) * columns + column
    row = tl.load(at, mask=column < columns, other=-1e9)
    row = tl.exp(row - tl.max(row))
    row /= tl.sum(row)
    tl.store(at, tl.cumsum(row), mask=column < columns)
    tl.atomic_add(total, tl.sum(row), sem="relaxed")


@triton.jit  # type: ignore[untyped-decorator]
def multiply(left: tl.tensor, right: tl.tensor, out: tl.tensor, side: tl.constexpr) -> None:
    rows = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None]
    columns = tl.program_id(1) * 32 + tl.arange(0, 32)[None, :]
    inner = tl.arange(0, 32)
    total = tl.zeros((32, 32), tl.float32)
    for first in range(0, side, 32):
        a = tl.load(left + rows * side + first + inner[None, :])
        b = tl.load(right + (first + inner[:, None]) * side + columns)
        total = tl.dot(a, b, total)
    tl.store(out + columns * side + rows, total)


def main() -> None:
    torch.manual_seed(0)
    ok = True
    for width in (1, 16, 1024):
        values = torch.zeros(8 * width, device="cuda")
        add_in_place[(8,)](values, width)
        ok &= bool((values.cpu() == 1).all())

    rows = torch.randn(64, 1000)
    values, total = rows.cuda(), torch.zeros(1, device="cuda")
    softmax_then_scan[(64,)](values, total, 1000, 1024)
    ok &= torch.allclose(values.cpu(), rows.softmax(1).cumsum(1), atol=1e-4)

    left, right = (torch.randint(4, (256, 256)).float() for _ in range(2))
    out = torch.empty(256, 256, device="cuda")
    multiply[(8, 8)](left.half().cuda(), right.half().cuda(), out, 256, num_stages=3)
    ok &= torch.equal(out.cpu(), (left @ right).T)
    print("result ok" if ok else "result WRONG")


if __name__ == "__main__":
    main()

"""A user's pytest suite. Each test draws a finding if it is `faulty`, and otherwise none.

A comment names the rule on each line that the finding must quote or mention.
"""

from types import SimpleNamespace
from typing import Any

import pytest
import torch
import triton
import triton.language as tl

twins = pytest.mark.parametrize("faulty", [False, True], ids=["fixed", "faulty"])
SIZE = 1 << 18


@pytest.fixture
def side() -> Any:
    torch.cuda.synchronize()
    yield torch.cuda.Stream()
    torch.cuda.synchronize()


def ones(*shape: int) -> Any:
    made = torch.ones(*shape or (SIZE,), device="cuda")
    torch.cuda.synchronize()
    return made


def join(side: Any, skip: bool = False) -> None:
    if not skip:
        side.wait_stream(torch.cuda.current_stream())


@triton.jit  # type: ignore[untyped-decorator]
def copy(source, target, count, block: tl.constexpr):  # type: ignore[no-untyped-def]
    at = tl.arange(0, block)
    tl.store(target + at, tl.load(source + at, mask=at < count), mask=at < count)


@twins
def test_triton_reads_into_the_padding(faulty: bool) -> None:
    source, target = ones(100), ones(128)
    copy[(1,)](source, target, 100 + faulty, 128)  # out-of-bounds


@twins
def test_triton_writes_into_the_next_tensor(faulty: bool) -> None:
    tensors = [ones(128) for _ in range(8)]
    copy[(1,)](ones(256), tensors[3], 128 + faulty, 256)  # out-of-bounds


@twins
def test_triton_is_given_a_freed_tensor(faulty: bool) -> None:
    class Pointer:
        dtype = torch.float32

        def data_ptr(self) -> int:
            return address

    target = ones(100)
    source = torch.ones(100, device="cuda")  # use-after-free
    address: int = source.data_ptr()
    if faulty:
        del source  # use-after-free
    copy[(1,)](Pointer(), target, 100, 128)  # use-after-free


@twins
def test_operator_is_given_a_dangling_tensor(faulty: bool) -> None:
    owner = ones(100)
    borrowed = torch.as_tensor(
        SimpleNamespace(__cuda_array_interface__=owner.__cuda_array_interface__), device="cuda"
    )
    total = ones(100)
    if faulty:
        del owner  # use-after-free
    total += borrowed  # use-after-free


@twins
def test_graph_input_is_rebound(faulty: bool) -> None:
    graph = torch.cuda.CUDAGraph()
    inputs = torch.ones(64, 64, device="cuda")  # use-after-free
    inputs.t() + 1
    with torch.cuda.graph(graph):
        inputs.t() + 1  # use-after-free
    graph.replay()
    if faulty:
        inputs = inputs * 5  # use-after-free
    others = [ones(64, 64) for _ in range(4)]
    graph.replay()  # use-after-free
    del others


@twins
def test_side_stream_reads_a_product(faulty: bool, side: Any) -> None:
    matrix = ones(512, 512)
    product = matrix @ matrix  # stream-race
    join(side, skip=faulty)
    with torch.cuda.stream(side):
        product[:, 7].sum()  # stream-race
    torch.cuda.synchronize()


@twins
def test_side_stream_overwrites_an_input(faulty: bool, side: Any) -> None:
    weights, total = ones(), ones()
    total.add_(weights)  # stream-race
    for _ in range(40):
        total.neg_()
    join(side, skip=faulty)
    with torch.cuda.stream(side):
        torch._foreach_mul_([weights], 0.5)  # stream-race


@twins
def test_prefetch_is_used_early(faulty: bool, side: Any) -> None:
    pinned = torch.ones(SIZE).pin_memory()
    with torch.cuda.stream(side):
        batch = pinned.to("cuda", non_blocking=True)  # stream-race
    if not faulty:
        torch.cuda.current_stream().wait_stream(side)
    batch.relu()  # stream-race
    torch.cuda.synchronize()


@twins
def test_record_stream_is_missing(faulty: bool, side: Any) -> None:
    torch.cuda.empty_cache()
    batch = torch.ones(1 << 23, device="cuda")  # stream-race
    join(side)
    with torch.cuda.stream(side):
        batch.exp()  # stream-race
    if not faulty:
        batch.record_stream(side)
    del batch  # stream-race
    torch.zeros(1 << 23, device="cuda").cos_()


@twins
def test_table_is_rewritten_under_a_lookup(faulty: bool, side: Any) -> None:
    table, tokens = ones(100, 64), ones(30).long()
    torch.nn.functional.embedding(tokens, table)  # stream-race
    join(side, skip=faulty)
    with torch.cuda.stream(side):
        table.mul_(2)  # stream-race


@twins
def test_gradient_is_read_early(faulty: bool, side: Any) -> None:
    weights = ones().requires_grad_()
    (weights / 3).sum().backward()  # stream-race
    join(side, skip=faulty)
    with torch.cuda.stream(side):
        weights.grad.norm()  # stream-race


@twins
def test_race_late_in_a_loop(faulty: bool, side: Any) -> None:
    values = ones()
    for step in range(300):
        values.add_(1)  # stream-race
        join(side, skip=faulty and step == 250)
        with torch.cuda.stream(side):
            values.max()  # stream-race
        torch.cuda.current_stream().wait_stream(side)


@twins
def test_download_is_read_early(faulty: bool) -> None:
    values = ones()
    torch.cuda._sleep(40_000_000)
    downloaded = values.to("cpu", non_blocking=True)  # host-race
    if not faulty:
        torch.cuda.synchronize()
    downloaded[5000].item()  # host-race
    torch.cuda.synchronize()


def test_disjoint_parts(side: Any) -> None:
    rows, columns, cubes, picked = (ones(64, 64) for _ in range(4))
    shared, indices = ones(), torch.arange(64, device="cuda").view(2, 32)
    join(side)
    for half, stream in enumerate((torch.cuda.current_stream(), side)):
        with torch.cuda.stream(stream):
            rows.chunk(2)[half].add_(1)
            columns[:, half::2].mul_(2)
            cubes.view(16, 16, 16)[:, 8 * half : 8 * half + 8, :5].neg_()
            picked.index_fill_(0, indices[half], 3)
            torch.zeros_like(shared) + shared.sum()
    torch.cuda.synchronize()

"""PyTorch work for the tests and the benchmark: torch_work.py NAME... prints the results."""

from __future__ import annotations

import random
import sys
import tempfile
from typing import Any, Callable

import torch


def training_step() -> Callable[[], Any]:
    """Builds a small transformer, and returns a function that trains it one step and gives the loss."""
    torch.manual_seed(1)
    words, width = 1000, 256
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    model = torch.nn.Sequential(
        torch.nn.Embedding(words, width), torch.nn.TransformerEncoder(layer, 4), torch.nn.Linear(width, words)
    ).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    tokens, targets = torch.randint(words, (2, 16, 128), device="cuda")

    def step() -> Any:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(tokens).flatten(0, 1), targets.flatten())
        loss.backward()
        optimizer.step()
        return loss

    return step


def train() -> None:
    torch.use_deterministic_algorithms(True)
    step = training_step()
    for _ in range(12):
        print("loss", step().item().hex())
    torch.use_deterministic_algorithms(False)


def convolve() -> None:
    """Forward and backward through cuDNN, in three types and both layouts."""
    assert torch.backends.cudnn.is_available()
    choose = random.Random(1)
    for _ in range(60):
        dtype = choose.choice([torch.float32, torch.float16, torch.bfloat16])
        layout = choose.choice([torch.contiguous_format, torch.channels_last])
        inputs, outputs = (choose.choice([1, 3, 5, 8, 17, 24, 64]) for _ in range(2))
        side = choose.choice([1, 3, 5])
        shapes = (
            (choose.randint(1, 5), inputs, choose.randint(5, 41), choose.randint(5, 41)),
            (outputs, inputs, side, side),
        )
        image, weights = (
            torch.ones(shape, dtype=dtype, device="cuda").contiguous(memory_format=layout).requires_grad_()
            for shape in shapes
        )
        result = torch.nn.functional.conv2d(image, weights, stride=choose.randint(1, 2))
        result.backward(torch.ones_like(result))
        error = (result.float() / (inputs * side * side) - 1).abs().max().item()
        assert error < 0.02, (shapes, dtype, layout, error)
    torch.cuda.synchronize()
    print("result ok")


def prefetch_on_side_stream() -> None:
    """The allocators hand the same pinned and device memory out again, batch after batch."""
    side, main = torch.cuda.Stream(), torch.cuda.current_stream()
    result = torch.empty(1 << 18).pin_memory()
    for number in range(8):
        with torch.cuda.stream(side):
            batch = torch.full_like(result, number).pin_memory().to("cuda", non_blocking=True).add_(1)
        main.wait_stream(side)
        batch.record_stream(main)
        result.copy_(batch * 2, non_blocking=True)
        main.record_event().synchronize()
        assert result.eq(2 * number + 2).all()


def replay_graph() -> None:
    matrix = torch.ones(64, 64, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.mm(matrix, matrix)  # cuBLAS cannot set itself up during a capture.
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        square = torch.mm(matrix, matrix).relu()
    for number in range(4):
        matrix.fill_(number)
        graph.replay()
        assert square.eq(64 * number * number).all()


def reduce_on_one_rank() -> None:
    with tempfile.TemporaryDirectory() as folder:
        torch.distributed.init_process_group("nccl", f"file://{folder}/store", rank=0, world_size=1)
        for number in range(4):
            values = torch.full((1 << 18,), float(number), device="cuda")
            gathered = torch.empty_like(values)
            torch.distributed.all_reduce(values, async_op=True).wait()
            torch.distributed.all_gather_into_tensor(gathered, values)
            assert gathered.eq(number).all()
        torch.distributed.destroy_process_group()


def overlap() -> None:
    prefetch_on_side_stream()
    replay_graph()
    reduce_on_one_rank()
    print("result ok")


def descend(model: Any, loss: Any) -> Any:
    loss.backward()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter -= 0.01 * parameter.grad
    return loss


def resnet() -> None:
    """Fed by DataLoader workers, which are forked after CUDA has started."""
    import torchvision

    torch.manual_seed(1)
    torch.backends.cudnn.deterministic = True
    model = torchvision.models.resnet18(num_classes=10).cuda()
    data = torch.utils.data.TensorDataset(torch.randn(96, 3, 64, 64), torch.randint(10, (96,)))
    for images, labels in torch.utils.data.DataLoader(data, 8, num_workers=2, pin_memory=True):
        model.zero_grad()
        scores = model(images.cuda(non_blocking=True))
        print("resnet", descend(model, torch.nn.functional.cross_entropy(scores, labels.cuda())).item().hex())


def perceptron() -> tuple[Any, Any]:
    torch.manual_seed(1)
    layers = torch.nn.Linear(100, 300), torch.nn.GELU(), torch.nn.LayerNorm(300), torch.nn.Linear(300, 7)
    return torch.nn.Sequential(*layers).cuda(), torch.randn(33, 100).cuda()


def graphed() -> None:
    """Whole training steps, captured twice over, with other tensors coming and going between the replays."""
    model, inputs = perceptron()
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        descend(model, model(inputs).square().mean())
    torch.cuda.current_stream().wait_stream(side)
    for _ in range(2):
        model.zero_grad()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            loss = descend(model, model(inputs).square().mean()).detach()
        for _ in range(20):
            graph.replay()
            bystanders = [torch.ones(33, 300, device="cuda") for _ in range(20)]
            graph.replay()
            assert torch.stack(bystanders).eq(1).all()
        print("graphed", loss.item().hex())


def compiled() -> None:
    """Inductor picks its kernels by timing them, so the last digits may differ from run to run."""
    for mode in ("default", "reduce-overhead"):
        model, inputs = perceptron()
        forward = torch.compile(model, mode=mode)
        for _ in range(12):
            model.zero_grad()
            loss = descend(model, forward(inputs).square().mean()).item()
        print("compiled", mode, f"{loss:.4g}")


def profiled() -> None:
    model, inputs = perceptron()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        total = model(inputs).sum().item()
    print("profiled", total.hex(), any("layer_norm" in event.key for event in profile.key_averages()))


if __name__ == "__main__":
    works = {work.__name__: work for work in (train, convolve, overlap, resnet, graphed, compiled, profiled)}
    for name in sys.argv[1:]:
        works[name]()

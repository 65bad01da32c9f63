"""One training step of a deep, narrow model: torch_planted.py nothing|nan|difference plants a fault in it."""

from __future__ import annotations

import sys
from typing import Any

import torch

LAYERS, ROWS, WIDTH = 200, 8, 64
BLANK_ROW = 5


def halfway(values: Any, planted: str) -> Any:
    """The only scatter and the only layer norm of the forward pass."""
    element = 0.5 + 2**-24 * (planted == "difference")  # the next float
    values = values.scatter(1, torch.tensor([[17]]).cuda(), element)
    kept = torch.ones(ROWS, 1)
    kept[BLANK_ROW] = 0
    # A blank row has no variance, so without an epsilon it becomes 0 / 0.
    return torch.nn.functional.layer_norm(values * kept.cuda(), (WIDTH,), eps=0 if planted == "nan" else 1e-5)


def main(planted: str) -> None:
    torch.manual_seed(1)
    layers = torch.nn.ModuleList(torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS)).cuda()
    values = torch.randn(ROWS, WIDTH).cuda()
    for number, layer in enumerate(layers):
        if number == LAYERS // 2:
            values = halfway(values, planted)
        values = values.add(layer(values).tanh(), alpha=0.1)
    loss = values.square().mean()
    loss.backward()
    print("loss", loss.item())


if __name__ == "__main__":
    main(sys.argv[1])

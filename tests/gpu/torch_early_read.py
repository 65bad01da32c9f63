"""Reads a non-blocking download: torch_early_read.py early|waited."""

import sys

import torch

level = torch.zeros(1 << 20, device="cuda")
for _ in range(3):
    level += 1
    copy = level.to("cpu", non_blocking=True)
    if sys.argv[1] == "waited":
        torch.cuda.synchronize()
    print(copy[5000].item())  # read
    torch.cuda.synchronize()

"""Times a PyTorch training step, printing "NAME<tab>MICROSECONDS" for the name given as its argument."""

import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from gpu import torch_work

BUDGET_S = 0.3


def main() -> None:
    step = torch_work.training_step()
    for _ in range(2):
        step().item()
    times: list[float] = []
    while len(times) < 3 or sum(times) < BUDGET_S:
        start = time.perf_counter()
        step().item()
        times.append(time.perf_counter() - start)
    print(f"{sys.argv[1]}\t{statistics.median(times) * 1e6}")


if __name__ == "__main__":
    main()

"""Times a PyTorch training step once for each line of its input, printing microseconds."""

import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from gpu import torch_work

BUDGET_S = 0.1


def main() -> None:
    step = torch_work.training_step()
    for _ in range(3):
        step().item()
    print("ready", flush=True)
    for _ in sys.stdin:
        times: list[float] = []
        while sum(times) < BUDGET_S:
            start = time.perf_counter()
            step().item()
            times.append(time.perf_counter() - start)
        print(statistics.median(times) * 1e6, flush=True)


if __name__ == "__main__":
    main()

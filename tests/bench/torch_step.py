"""Times a PyTorch training step once for each line of its input, printing microseconds."""

import statistics
import sys
import time
from pathlib import Path
from typing import Any, Callable

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from gpu import torch_work

WARM_UP_S = 0.25
BUDGET_S = 0.06


def time_steps(step: Callable[[], Any], budget_s: float) -> float:
    times: list[float] = []
    while sum(times) < budget_s:
        start = time.perf_counter()
        step().item()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    step = torch_work.training_step()
    step().item()
    print("ready", flush=True)
    for turn, _ in enumerate(sys.stdin):
        print(time_steps(step, BUDGET_S if turn else WARM_UP_S) * 1e6, flush=True)


if __name__ == "__main__":
    main()

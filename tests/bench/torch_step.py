"""Times a PyTorch training step once for each line of its input after the first, printing microseconds."""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from gpu import torch_work


def main() -> None:
    print("imported", flush=True)
    sys.stdin.readline()
    step = torch_work.training_step()
    step().item()
    print("ready", flush=True)
    for _ in sys.stdin:
        step().item()  # Brings this process back into the caches.
        start = time.perf_counter()
        step().item()
        print((time.perf_counter() - start) * 1e6, flush=True)


if __name__ == "__main__":
    main()

"""What a program can see of PyTorch's pool: its errors, statistics and limit, and sharing with a child."""

from typing import Any

import torch


def add_one(shared: Any) -> None:
    shared.add_(1)
    torch.cuda.synchronize()


def fits(size: int) -> bool:
    try:
        torch.empty(size, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        return False
    return True


if __name__ == "__main__":
    print(fits(1 << 40), fits(1 << 28), torch.cuda.max_memory_allocated())
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((1 << 27) / torch.cuda.mem_get_info()[1])
    print(fits(1 << 28), fits(1 << 26))
    counts = torch.zeros(1000, device="cuda")
    child = torch.multiprocessing.get_context("spawn").Process(target=add_one, args=(counts[500:],))
    child.start()
    child.join()
    print(counts.sum().item(), torch.cuda.memory_allocated())

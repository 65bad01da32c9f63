"""DDP and both kinds of FSDP, with two ranks on one GPU. NCCL refuses that, so they talk through Gloo."""

import tempfile

import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, MixedPrecision, fully_shard
from torch.distributed.fsdp.wrap import ModuleWrapPolicy


def rank_main(rank: int, folder: str) -> None:
    torch.cuda.set_device(0)
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    for name in ("ddp", "fsdp", "fully_shard"):
        torch.manual_seed(1)
        layers = [torch.nn.Sequential(torch.nn.Linear(200, 200), torch.nn.GELU()) for _ in range(4)]
        model = torch.nn.Sequential(*layers).cuda()
        if name == "ddp":
            model = torch.nn.parallel.DistributedDataParallel(model, bucket_cap_mb=0.2)
        elif name == "fsdp":
            policy, precision = (
                ModuleWrapPolicy([torch.nn.Linear]),
                MixedPrecision(torch.bfloat16, torch.float32),
            )
            model = FullyShardedDataParallel(
                model, auto_wrap_policy=policy, mixed_precision=precision, device_id=0
            )
        else:
            mesh = init_device_mesh("cuda", (2,))
            for part in (*layers, model):
                fully_shard(part, mesh=mesh)
        optimizer = torch.optim.AdamW(model.parameters())
        for _ in range(5):
            loss = model(torch.randn(32, 200, device="cuda") + rank).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        if rank == 0:
            print(name, loss.item().hex(), flush=True)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as shared:
        torch.multiprocessing.start_processes(rank_main, (shared,), 2, start_method="fork")

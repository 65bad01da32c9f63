"""Hugging Face models built from their configs: torch_models.py NAME... prints the results."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel

WORDS = 500


def llama() -> Any:
    torch.manual_seed(1)
    config = transformers.LlamaConfig(
        vocab_size=WORDS,
        hidden_size=128,
        intermediate_size=344,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    return transformers.LlamaForCausalLM(config).cuda()


def tokens() -> Any:
    return torch.randint(3, WORDS, (3, 37), device="cuda")


def train(name: str, model: Any) -> None:
    optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], 1e-3)
    for _ in range(4):
        batch = tokens()
        loss = model(input_ids=batch, labels=batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    print(name, loss.item().hex())


def flash() -> None:
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        train("flash", llama().bfloat16())


def scaled() -> None:
    torch.manual_seed(1)
    config = transformers.BertConfig(
        vocab_size=WORDS, hidden_size=96, num_hidden_layers=2, num_attention_heads=4, intermediate_size=200
    )
    model = transformers.BertForMaskedLM(config).cuda()
    optimizer, scaler = torch.optim.AdamW(model.parameters(), fused=True), torch.amp.GradScaler()
    for _ in range(4):
        batch = tokens()
        with torch.autocast("cuda", torch.float16):
            loss = model(batch, attention_mask=batch > 50, labels=batch).loss
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    print("scaled", loss.item().hex())


def lora() -> None:
    import peft

    train("lora", peft.get_peft_model(llama(), peft.LoraConfig(r=4, target_modules=["q_proj", "v_proj"])))


def generate() -> None:
    model = llama().bfloat16().eval()
    for how in ({"do_sample": True, "top_p": 0.9}, {"num_beams": 2}):
        print("generate", model.generate(tokens(), max_new_tokens=6, pad_token_id=0, **how)[0, -6:].tolist())


@contextlib.contextmanager
def one_rank() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        torch.distributed.init_process_group("nccl", f"file://{folder}/store", rank=0, world_size=1)
        yield
        torch.distributed.destroy_process_group()


def distributed() -> None:
    from torch.distributed.fsdp import FullyShardedDataParallel, MixedPrecision, fully_shard

    with one_rank():
        train("ddp", torch.nn.parallel.DistributedDataParallel(llama(), bucket_cap_mb=1))
        precision = MixedPrecision(torch.bfloat16, torch.bfloat16)
        train("fsdp", FullyShardedDataParallel(llama(), mixed_precision=precision))
        model = llama()
        for part in (*model.model.layers, model):
            fully_shard(part)
        train("fully_shard", model)


if __name__ == "__main__":
    torch.use_deterministic_algorithms(True)
    works = {work.__name__: work for work in (flash, scaled, lora, generate, distributed)}
    for name in sys.argv[1:]:
        works[name]()

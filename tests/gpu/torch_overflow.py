"""Healthy attention, and then a product that overflows fp16."""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as attend

torch.manual_seed(0)
heads = torch.randn(2, 4, 50, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True)
with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
    attend(heads, heads, heads, is_causal=True).sum().backward()
attend(heads, heads, heads, torch.ones(50, 50, device="cuda").tril().bool()).sum().backward()
weights = torch.full((64, 64), 40, device="cuda", dtype=torch.float16)
product = weights @ weights  # overflows
print(product.max().item())

// Sees each tensor that PyTorch's caching allocator hands out and takes back.
#pragma once

// PyTorch's CUDA allocator has been loaded and set up.
void pytorch_pool_hook(void);

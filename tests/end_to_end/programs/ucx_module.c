// The one thing that cudaguard asks of UCX's CUDA module: whether it has a replacement for cuMemMap().
#ifdef PATCHES_MAP
const char ucm_cuMemMap = 0;
#endif
const char ucm_cuMemAlloc_v2 = 0;

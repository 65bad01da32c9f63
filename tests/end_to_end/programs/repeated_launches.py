"""Launches a library's kernel from one line many times, as a framework does: `CASE KERNEL POOL CUBIN`."""

import ctypes
import sys
from ctypes import byref, c_long, c_size_t, c_uint64, c_void_p
from pathlib import Path

REPEATS = 40
BYTES = 400
CAPTURE_GLOBALLY = 0

case, kernel_name, pool_path, cubin_path = sys.argv[1:]
driver, pool = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(pool_path)


def handle_from(function: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    assert getattr(driver, function)(byref(handle), *arguments) == 0, function
    return handle


def launch(values: c_uint64, stream: "c_void_p | None" = None, threads: int = 1) -> int:
    index = c_long(0)
    arguments = (c_void_p * 2)(ctypes.addressof(values), ctypes.addressof(index))
    return int(driver.cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, stream, arguments, None))


driver.cuInit(0)
driver.cuCtxSetCurrent(handle_from("cuDevicePrimaryCtxRetain", 0))
module = handle_from("cuModuleLoadData", Path(cubin_path).read_bytes())
kernel = handle_from("cuModuleGetFunction", module, kernel_name.encode())
pool.tensor_new.restype = c_uint64
tensor, other_tensor = (c_uint64(pool.tensor_new(c_size_t(BYTES))) for _ in range(2))
first, second = handle_from("cuStreamCreate", 0), handle_from("cuStreamCreate", 0)
stream = first if case in ("captured", "destroyed stream") else None
for _ in range(REPEATS):
    launch(tensor, stream)

if case in ("ordered", "unordered"):
    driver.cuMemsetD8Async(tensor, 1, c_size_t(BYTES), first)
    if case == "ordered":
        launch(tensor)  # Stream 0 waits for the first stream, and the second waits for it.
    driver.cuMemcpyAsync(other_tensor, tensor, c_size_t(BYTES), second)
elif case == "failed":
    launch(tensor, threads=2048)
elif case == "captured":
    driver.cuStreamBeginCapture_v2(stream, CAPTURE_GLOBALLY)
    launch(tensor, stream)
    driver.cuStreamEndCapture(stream, byref(c_void_p()))
elif case == "destroyed stream":
    driver.cuStreamDestroy_v2(stream)
    launch(tensor, stream)
elif case == "own block":
    kept, freed = (handle_from("cuMemAlloc_v2", c_size_t(BYTES)) for _ in range(2))
    driver.cuMemFree_v2(freed)
    launch(c_uint64(freed.value or 0))
driver.cuCtxSynchronize()

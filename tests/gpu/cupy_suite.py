"""The same as tensor_suite.py, for CuPy."""

from concurrent.futures import ThreadPoolExecutor

import cupy
import pytest

twins = pytest.mark.parametrize("faulty", [False, True], ids=["fixed", "faulty"])
fill = cupy.RawKernel('extern "C" __global__ void fill(float *out) { out[threadIdx.x] = 1; }', "fill")


@twins
def test_kernel_writes_into_the_next_array(faulty: bool) -> None:
    arrays = [cupy.zeros(128, "float32") for _ in range(8)]
    fill((1,), (128 + faulty,), (arrays[3],))  # out-of-bounds


@twins
def test_array_from_another_thread(faulty: bool) -> None:
    with ThreadPoolExecutor() as threads:
        array = threads.submit(cupy.zeros, 100, "float32").result()
    fill((1,), (100 + faulty,), (array,))  # out-of-bounds


@twins
def test_kernel_is_given_a_freed_array(faulty: bool) -> None:
    array = cupy.zeros(100, "float32")  # use-after-free
    address = array.data.ptr
    if faulty:
        del array  # use-after-free
    fill((1,), (100,), (cupy.uint64(address),))  # use-after-free

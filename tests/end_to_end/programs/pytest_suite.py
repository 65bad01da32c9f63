"""A user's suite, for the pytest plugin. The names say which tests draw a finding."""

import ctypes
from collections.abc import Iterator

import pytest

driver = ctypes.CDLL("libcuda.so.1")


def free_at(offset: int) -> None:
    context, block = ctypes.c_void_p(), ctypes.c_uint64()
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    assert driver.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(64)) == 0
    driver.cuMemFree_v2(ctypes.c_uint64(block.value + offset))


@pytest.fixture
def faulty_teardown() -> Iterator[None]:
    yield
    free_at(24)


def test_clean_before_cuda() -> None:
    assert driver


@pytest.mark.parametrize("offset", [8, 0, 16], ids=["faulty_8", "clean", "faulty_16"])
def test_free(offset: int) -> None:
    free_at(offset)


@pytest.mark.xfail
def test_faulty_and_expected_to_fail() -> None:
    free_at(32)
    raise AssertionError


def test_with_faulty_teardown(faulty_teardown: None) -> None:
    free_at(0)


def test_clean_afterwards() -> None:
    free_at(0)

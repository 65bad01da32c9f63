"""Work for the other frameworks: array_work.py jax|cupy|ranks prints the results."""

import sys
from typing import Any


def with_jax() -> None:
    import jax
    import jax.numpy as jnp

    def loss(weights: Any, inputs: Any) -> Any:
        hidden = jax.lax.scan(lambda state, layer: (jnp.tanh(state @ layer), None), inputs, weights)[0]
        return jnp.mean((jnp.sort(hidden) - 0.5) ** 2)

    assert jax.default_backend() == "gpu"
    weights = jax.random.normal(jax.random.key(1), (3, 70, 70)) / 8
    inputs = jax.random.normal(jax.random.key(2), (33, 70))
    gradient = jax.jit(jax.value_and_grad(loss))
    for _ in range(30):
        value, slope = gradient(weights, inputs)
        weights -= 0.1 * slope
    print("jax", f"{float(value):.3g}")  # XLA picks its kernels by timing them.
    images = jnp.ones((1, 5, 64, 64))  # cuDNN captures this convolution with made-up addresses.
    print("jax convolution", float(jax.lax.conv(images, images[..., :3, :3], (1, 1), "SAME").max()))


def with_cupy() -> None:
    import cupy

    matrix = cupy.random.default_rng(1).standard_normal((61, 61))
    for _ in range(20):
        matrix = cupy.linalg.solve(matrix @ matrix.T + cupy.eye(61), cupy.fft.fft(matrix).real)
    print("cupy", float(cupy.sort(matrix.ravel()).cumsum()[1000]).hex())
    with cupy.cuda.Stream(non_blocking=True) as stream:
        cupy.cuda.Device().synchronize()
        cupy.tanh(matrix + 1) * 2  # Compiles the kernels.
        stream.begin_capture()
        result = cupy.tanh(matrix + 1) * 2
        stream.end_capture().launch()
        print("cupy graph", float(result.max()).hex())


def between_ranks() -> None:
    """Each of two ranks reads the other's device buffer by IPC, and by MPI too if that is CUDA-aware."""
    import ctypes

    import cupy
    from mpi4py import MPI

    world, runtime = MPI.COMM_WORLD, cupy.cuda.runtime
    other = 1 - world.rank
    own, theirs = cupy.full(100_000, world.rank + 1), cupy.zeros(100_000, int)
    runtime.deviceSynchronize()
    handle, offset = world.sendrecv(
        (runtime.ipcGetMemHandle(own.data.ptr), own.data.ptr - own.data.mem.ptr), other
    )
    shared = runtime.ipcOpenMemHandle(handle)
    runtime.memcpy(theirs.data.ptr, shared + offset, theirs.nbytes, runtime.memcpyDefault)
    agree = bool((theirs == other + 1).all())
    runtime.ipcCloseMemHandle(shared)
    takes_device_memory = getattr(ctypes.CDLL(None), "MPIX_Query_cuda_support", bool)()
    if takes_device_memory:
        world.Sendrecv(theirs, other, recvbuf=own)
        agree &= bool((own == world.rank + 1).all())
    if world.allreduce(agree, MPI.LAND) and world.rank == 0:
        print("ranks agree; by MPI too:", bool(takes_device_memory))


if __name__ == "__main__":
    {"jax": with_jax, "cupy": with_cupy, "ranks": between_ranks}[sys.argv[1]]()

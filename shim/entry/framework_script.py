"""Adjusts each framework as it is imported. The library runs this; see python_frameworks.c.

It may come before `site`, so at first it imports nothing but `sys`.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

    # The library has set these. All but the first are the addresses of its functions.
    GUARDS_TENSORS = ARRAY_MADE = ARRAY_FREED = LEAVE_GUARD = 0


def library_function(address: int, argument_count: int) -> "Any":
    import ctypes

    return ctypes.PYFUNCTYPE(ctypes.c_bool, *[ctypes.c_size_t] * argument_count)(address)


def follow_cupys_pools(module: "Any", execute: "Any") -> None:
    """CuPy keeps its memory hooks in a threading.local. It gets one that adds our hook in each thread."""
    import threading

    made, freed, usual_local = (
        library_function(ARRAY_MADE, 3),
        library_function(ARRAY_FREED, 1),
        threading.local,
    )
    hooks: Any = []

    class LocalWithHook(threading.local):
        def __init__(self) -> None:
            for hook in hooks:
                hook.__enter__()

    vars(threading)["local"] = LocalWithHook
    try:
        execute(module)
    finally:
        vars(threading)["local"] = usual_local

    class Hook(module.MemoryHook):  # type: ignore[misc]
        name = "cudaguard"

        def malloc_postprocess(self, size: int, mem_size: int, mem_ptr: int, **_: int) -> None:
            made(mem_ptr, size, mem_size - size)

        def free_preprocess(self, mem_ptr: int, **_: int) -> None:
            freed(mem_ptr)

    hooks.append(Hook().__enter__())


def drop_cupys_pool(cupy: "Any", execute: "Any") -> None:
    execute(cupy)
    cupy.cuda.set_allocator(None)


def keep_graphs_apart(inductor_config: "Any", execute: "Any") -> None:
    """Graph trees share one pool, and check that their tensors are in it."""
    execute(inductor_config)
    inductor_config.triton.cudagraph_trees = False


def share_from_the_pool(storages: "Any", execute: "Any") -> None:
    """PyTorch can give another process only what is in its pool. Resizing moves a guarded tensor there."""
    execute(storages)
    leave_guard, share = library_function(LEAVE_GUARD, 1), storages.UntypedStorage._share_cuda_

    def move_and_share(storage: "Any") -> "Any":
        if leave_guard(storage.data_ptr()):
            storage.resize_(storage.nbytes())
        return share(storage)

    storages.UntypedStorage._share_cuda_ = move_and_share


ADJUSTMENTS: "Any" = {"cupy.cuda.memory_hook": follow_cupys_pools}
if GUARDS_TENSORS:
    ADJUSTMENTS["cupy"] = drop_cupys_pool
    ADJUSTMENTS["torch._inductor.config"] = keep_graphs_apart
    ADJUSTMENTS["torch.storage"] = share_from_the_pool


class AdjustOnImport:
    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "ModuleSpec | None":
        if name not in ADJUSTMENTS:
            return None
        others = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if spec and spec.origin:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_adjust(module: "Any") -> None:
                if module.__name__ == name:
                    ADJUSTMENTS[name](module, execute)
                else:
                    execute(module)

            loader.exec_module = execute_and_adjust
        return spec


sys.meta_path.insert(0, AdjustOnImport())

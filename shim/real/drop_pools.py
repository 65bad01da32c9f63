"""Run by the library as Python starts, with tensors=1. Adjusts each framework just after its import.

This comes before `site`, so it imports nothing but `sys`.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


def drop_cupys_pool(cupy: "Any") -> None:
    cupy.cuda.set_allocator(None)


def keep_graphs_apart(inductor_config: "Any") -> None:
    """Graph trees share one pool, and check that their tensors are in it."""
    inductor_config.triton.cudagraph_trees = False


ADJUSTMENTS = {"cupy": drop_cupys_pool, "torch._inductor.config": keep_graphs_apart}


class AdjustAfterImport:
    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "ModuleSpec | None":
        if name not in ADJUSTMENTS:
            return None
        others = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if spec and spec.origin:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_adjust(module: "Any") -> None:
                execute(module)
                if module.__name__ == name:
                    ADJUSTMENTS[name](module)

            loader.exec_module = execute_and_adjust
        return spec


sys.meta_path.insert(0, AdjustAfterImport())

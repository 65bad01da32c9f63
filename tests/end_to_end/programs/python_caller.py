"""Makes a bad driver call through a package, or from a thread."""

import ctypes
import sys
import threading
from typing import Any

driver = ctypes.CDLL("libcuda.so.1")
package = compile(
    "def allocate(): driver.cuMemAlloc_v2(None, 4)", "/lib/site-packages/torch/memory.py", "exec"
)
names: "dict[str, Any]" = {"driver": driver}
exec(package, names)


def größe() -> None:
    [names["allocate"]() for _ in range(1)]  # the user's line


driver.cuInit(0)
if "thread" in sys.argv:
    threading.Thread(target=größe).start()
else:
    größe()

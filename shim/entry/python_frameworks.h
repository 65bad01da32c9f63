// What has to be done in Python, by framework_script.py: following CuPy's pools, and part of tensors=1.
#pragma once

// As the process starts.
void python_frameworks_start(void);
// One of CuPy's libraries is being loaded.
void python_frameworks_cupy_loads(void);

// The worker that makes instrumented copies of kernels for the library.
#pragma once

// Serves the one request on HELPER_SOCKET. Returns the exit status.
int instrument_module(void);

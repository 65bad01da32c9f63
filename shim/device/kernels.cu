// All of our kernels, as one module.
#include "device/disturb.cu"
#include "device/exchange.cu"
#include "device/patterns.cu"
#include "device/scan.cu"

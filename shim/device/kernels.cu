// All of our kernels, as one module.
#include "device/bands.cu"
#include "device/disturb.cu"
#include "device/scan.cu"

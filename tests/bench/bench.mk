# The benchmark's program. The including Makefile defines NVCC and BUILD.

GPU_ARCH ?= -arch=native

.PHONY: bench-programs
bench-programs: $(BUILD)/bench/workloads

$(BUILD)/bench/workloads: tests/bench/workloads.cu kernels/check.h
	@mkdir -p $(@D)
	$(NVCC) -std=c++17 -O2 -g -lineinfo $(GPU_ARCH) -Ikernels $< -o $@

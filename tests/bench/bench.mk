# The benchmark's programs. The including Makefile defines NVCC, CUDA_HOME and BUILD.

GPU_ARCH ?= -arch=native

.PHONY: bench-programs
bench-programs: $(addprefix $(BUILD)/bench/,workloads workloads.shared overheads)

define build_bench_program
@mkdir -p $(@D)
$(NVCC) -std=c++17 -O2 -g -lineinfo $(GPU_ARCH) -Ikernels $< -o $@ $(1) -lcuda \
    -L$(CUDA_HOME)/lib64/stubs -Xlinker -rpath=$(CUDA_HOME)/lib64
endef

$(BUILD)/bench/%: tests/bench/%.cu tests/bench/measure.h kernels/check.h
	$(call build_bench_program)

$(BUILD)/bench/%.shared: tests/bench/%.cu tests/bench/measure.h kernels/check.h
	$(call build_bench_program,-cudart shared)

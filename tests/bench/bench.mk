# The benchmark's programs. The including Makefile defines NVCC, CUDA_HOME and BUILD.

GPU_ARCH ?= -arch=native

.PHONY: bench-programs
bench-programs: $(addprefix $(BUILD)/bench/,workloads workloads.shared overheads library_calls)

$(BUILD)/bench/library_calls: BENCH_LIBRARIES := -lcublas -lcublasLt -lcusparse

define build_bench_program
@mkdir -p $(@D)
$(NVCC) -std=c++17 -O2 -g -lineinfo $(GPU_ARCH) -Ikernels $< -o $@ $(1) $(BENCH_LIBRARIES) -lcuda \
    -L$(CUDA_HOME)/lib64/stubs -Xlinker -rpath=$(CUDA_HOME)/lib64
endef

$(BUILD)/bench/%: tests/bench/%.cu tests/bench/measure.h kernels/check.h
	$(call build_bench_program)

$(BUILD)/bench/%.shared: tests/bench/%.cu tests/bench/measure.h kernels/check.h
	$(call build_bench_program,-cudart shared)

# For programs.py. The toolkit keeps CUPTI in one of two places.
CUPTI_HOME := $(firstword $(wildcard $(CUDA_HOME)/extras/CUPTI) $(CUDA_HOME))
$(BUILD)/bench/kernel_times.so: tests/bench/kernel_times.c
	$(call build_c_program,-O2 -shared -fPIC -isystem $(CUPTI_HOME)/include -L$(CUPTI_HOME)/lib64 \
	    -Xlinker -rpath=$(CUPTI_HOME)/lib64 -l:$(notdir $(firstword $(wildcard $(CUPTI_HOME)/lib64/libcupti.so*))))

.PHONY: bench-outside
bench-outside: all $(BUILD)/bench/kernel_times.so
	python3 tests/bench/programs.py --build $(BUILD) $(PROGRAMS)

# The rewriter's tests. The including Makefile defines NVCC, BUILD and the C flags.

PTX_OUT := $(TEST_OUT)/ptx
REWRITER_OBJECTS := $(call objects,$(wildcard tool/ptx/*.c) common/text.c)

$(PTX_OUT)/rewrite_module: tests/ptx/rewrite_module.c $(REWRITER_OBJECTS)
	$(call build_c_program,-O2 $(REWRITER_OBJECTS))

# These two launch instrumented copies of their own kernels, which they read as PTX.
COPIES_FLAGS = -std=c++17 -O2 -I. -Ikernels
COPIES_HEADERS := tests/ptx/copies.h common/instrumentation.h common/ptx_facts.h tool/ptx/rewrite.h
$(PTX_OUT)/cases $(PTX_OUT)/cases.ptx $(PTX_OUT)/cases.debug.ptx: tests/ptx/cases.cu $(COPIES_HEADERS)
$(BUILD)/bench/instrumented $(BUILD)/bench/instrumented.ptx: tests/bench/instrumented.cu $(COPIES_HEADERS)

$(PTX_OUT)/cases $(BUILD)/bench/instrumented: $(REWRITER_OBJECTS)
	@mkdir -p $(@D)
	$(NVCC) $(COPIES_FLAGS) $(GPU_ARCH) -o $@ $(filter %.cu %.o,$^) -lcuda -L$(CUDA_HOME)/lib64/stubs

$(PTX_OUT)/cases.ptx $(PTX_OUT)/cases.debug.ptx $(BUILD)/bench/instrumented.ptx:
	@mkdir -p $(@D)
	$(NVCC) $(COPIES_FLAGS) $(if $(findstring debug,$(@F)),-G) -arch=compute_80 -ptx -o $@ $(filter %.cu,$^)

# The PTX of each program in kernels/ that has device code.
WITH_KERNELS := $(shell grep -l -e __global__ -e '<thrust/' -e '<cub/' kernels/*/*.cu)
$(PTX_OUT)/kernels/%.ptx: kernels/%.cu $(KERNEL_HEADERS) | setup
	@mkdir -p $(@D)
	$(NVCC) -w -std=c++17 -Ikernels -Iinclude -arch=compute_90 -ptx -o $@ $< $(filter-out -arch% -l%,$(kernel_own_flags))

$(PTX_OUT)/oldest_card.ptx: tests/ptx/oldest_card.cu | setup
	@mkdir -p $(@D)
	$(NVCC) -w -arch=compute_75 -ptx -o $@ $<

$(PTX_OUT)/ptxas: | setup
	@mkdir -p $(@D)
	ln -sf $(CUDA_HOME)/bin/ptxas $@

.PHONY: rewriter-programs
rewriter-programs: $(addprefix $(PTX_OUT)/,rewrite_module ptxas oldest_card.ptx cases.ptx cases.debug.ptx) $(WITH_KERNELS:%.cu=$(PTX_OUT)/%.ptx)
end-to-end-programs: rewriter-programs
kernels: $(addprefix $(PTX_OUT)/,cases cases.ptx cases.debug.ptx)

.PHONY: bench-instrumented
bench: bench-instrumented
bench-instrumented: $(BUILD)/bench/instrumented $(BUILD)/bench/instrumented.ptx
	$^

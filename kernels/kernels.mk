# The test programs. The including Makefile defines NVCC, BUILD and CUDA_HOME.

GPU_ARCH ?= -arch=native
KERNEL_OUT := $(BUILD)/kernels
KERNEL_HEADERS := $(wildcard kernels/*.h)
FAULTY_NAMES := $(basename $(notdir $(wildcard kernels/faulty/*.cu)))
CLEAN_NAMES := $(basename $(notdir $(wildcard kernels/clean/*.cu)))
KERNEL_PROGRAMS := $(addprefix $(KERNEL_OUT)/, \
    $(FAULTY_NAMES:=.faulty) $(FAULTY_NAMES:=.fixed) $(CLEAN_NAMES:=.clean) \
    sum.faulty.shared sum.fixed.shared sum.faulty.stripped sum.fixed.stripped ipc_opener_not_checked.clean.stripped \
    sweep pipeline stopped_after_fault unsynchronized fresh_memory large_grid_fault)

# A program's own -arch replaces GPU_ARCH, and its own -G replaces -lineinfo.
kernel_own_flags = $(shell sed -n 's|^// flags:||p' $<)
kernel_flags = -g $(if $(filter -G,$(1)),,-lineinfo) $(if $(filter -arch%,$(1)),,$(GPU_ARCH)) $(1)

# Compiler warnings are off, since many of these programs are wrong on purpose.
define build_kernel_program
@mkdir -p $(@D)
$(NVCC) -w -std=c++17 -Ikernels -Iinclude $< -o $@ $(call kernel_flags,$(kernel_own_flags)) $(1) \
    -L$(CUDA_HOME)/lib64/stubs -Xlinker -rpath=$(CUDA_HOME)/lib64
endef

.PHONY: kernels
kernels: $(KERNEL_PROGRAMS)

$(KERNEL_OUT)/%.faulty: kernels/faulty/%.cu $(KERNEL_HEADERS)
	$(call build_kernel_program)

$(KERNEL_OUT)/%.fixed: kernels/faulty/%.cu $(KERNEL_HEADERS)
	$(call build_kernel_program,-DFIXED)

$(KERNEL_OUT)/%.clean: kernels/clean/%.cu $(KERNEL_HEADERS)
	$(call build_kernel_program)

$(KERNEL_OUT)/%.faulty.shared: kernels/faulty/%.cu $(KERNEL_HEADERS)
	$(call build_kernel_program,-cudart shared)

$(KERNEL_OUT)/%.fixed.shared: kernels/faulty/%.cu $(KERNEL_HEADERS)
	$(call build_kernel_program,-cudart shared -DFIXED)

$(KERNEL_OUT)/%.stripped: $(KERNEL_OUT)/%
	strip -o $@ $<

$(KERNEL_OUT)/stopped_after_fault $(KERNEL_OUT)/large_grid_fault \
$(KERNEL_OUT)/sweep $(KERNEL_OUT)/pipeline $(KERNEL_OUT)/fresh_memory $(KERNEL_OUT)/unsynchronized: $(KERNEL_OUT)/%: tests/gpu/%.cu $(KERNEL_HEADERS)
	$(call build_kernel_program)

$(KERNEL_OUT)/failures_handled_by_return_value_O2.clean: kernels/clean/failures_handled_by_return_value.cu
$(KERNEL_OUT)/hunt_padding.clean: kernels/clean/padding_and_partial_output.cu
$(KERNEL_OUT)/hunt_stored_clock.clean: kernels/faulty/sum.cu
$(KERNEL_OUT)/host_polls_in_many_ways_O2.clean: kernels/clean/host_polls_in_many_ways.cu

CHOOSING := $(patsubst kernels/faulty/%.cu,$(KERNEL_OUT)/%,$(shell grep -l twins/choose.h kernels/faulty/*.cu))
$(CHOOSING:=.faulty) $(CHOOSING:=.fixed): kernels/twins/choose.h

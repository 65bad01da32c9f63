# The tests. The including Makefile defines BUILD, NVCC, CUDA_HOME and the C flags.

TEST_OUT := $(BUILD)/tests
E2E_SOURCE := tests/end_to_end/programs
E2E_OUT := $(TEST_OUT)/programs
STAND_IN := $(TEST_OUT)/stand_in/libcuda.so.1
STAND_IN_FLAGS := -O2 -fPIC -shared -Xlinker -soname=libcuda.so.1 -Xlinker -Bsymbolic -z defs
KERNEL_IMAGE := $(BUILD)/generated/kernel_image.h
KERNEL_PTX := $(BUILD)/generated/kernel_ptx.h
TEST_FLAGS := $(C_FLAGS) -Itests
HAS_GPU := PYTHONPATH=tests python3 -c 'import harness, sys; sys.exit(not harness.has_gpu())'

.PHONY: test test-setup unit-programs end-to-end-programs
test: test-setup
	$(MAKE) all unit-programs end-to-end-programs
	if $(HAS_GPU); then $(MAKE) kernels; fi
	$(TEST_OUT)/unit
	$(TEST_OUT)/unit-sanitized
	$(TEST_OUT)/rules
	BUILD=$(BUILD) python3 tests/run.py end_to_end gpu

test-setup:
	@CUDA_HOME=$(CUDA_HOME) tests/setup.sh test

# Unit tests

UNIT_SOURCES := $(wildcard tests/unit/*.c) $(filter-out %/main.c,$(PROGRAM_SOURCES)) $(addprefix shim/, \
    base/arena.c base/heap.c base/host_memory.c base/lock.c base/python.c base/stack.c base/x86.c \
    api/transfer.c entry/symbol_table.c real/inline_system_calls.c)
UNIT_LIBRARIES = $(shell pkg-config --libs check) $(DWARF_LIBRARIES) -ldl $(LDFLAGS)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# tests/unit/hunt.c invents the runs that hunt judges.
INVENTED := trials_begin trial_run trials_end evidence_between evidence_at_launch behaves_differently last_launch_of
$(TEST_OUT)/unit $(TEST_OUT)/unit-sanitized: LDFLAGS += $(INVENTED:%=-Wl,--wrap=%)

unit-programs: $(TEST_OUT)/unit $(TEST_OUT)/unit-sanitized

$(TEST_OUT)/unit: $(UNIT_SOURCES:%=$(TEST_OUT)/plain/%.o)
	$(CC) $(CFLAGS) -o $@ $^ $(UNIT_LIBRARIES)

$(TEST_OUT)/unit-sanitized: $(UNIT_SOURCES:%=$(TEST_OUT)/sanitized/%.o)
	$(CC) $(CFLAGS) $(SANITIZERS) -o $@ $^ $(UNIT_LIBRARIES)

define compile_unit_object
@mkdir -p $(@D)
$(CC) $(TEST_FLAGS) $(CFLAGS) $(1) -MMD -MP -c -o $@ $<
endef

$(TEST_OUT)/plain/%.o: % | test-setup
	$(call compile_unit_object)

$(TEST_OUT)/sanitized/%.o: % | test-setup
	$(call compile_unit_object,-O1 $(SANITIZERS))

-include $(wildcard $(TEST_OUT)/*/*/*.d $(TEST_OUT)/*/*/*/*.d)

# End-to-end tests: programs for the stand-in driver

# Unoptimised, so that every call keeps its own line and frame.
define build_c_program
@mkdir -p $(@D)
$(CC) $(TEST_FLAGS) -g -o $@ $(filter %.c,$^) $(1) -ldl -pthread
endef

$(STAND_IN): $(wildcard tests/stand_in/*) $(KERNEL_IMAGE) shim/device/patterns.h | setup
	$(call build_c_program,$(STAND_IN_FLAGS))

FRAMEWORK := $(E2E_OUT)/libc10_cuda.so
$(FRAMEWORK): $(E2E_SOURCE)/framework.c $(STAND_IN) $(E2E_OUT)/libtorch_cuda.so
	$(call build_c_program,-fPIC -shared -Xlinker -soname=$(@F) -Xlinker -rpath=$(abspath $(E2E_OUT)) $(STAND_IN))

$(E2E_OUT)/scenarios: $(wildcard $(E2E_SOURCE)/scenarios/*) include/cudaguard.h $(STAND_IN) $(FRAMEWORK)
	$(call build_c_program,$(STAND_IN) $(FRAMEWORK) -lrt -Xlinker -rpath=$(abspath $(E2E_OUT)))

$(E2E_OUT)/driver_calls.linked: $(E2E_SOURCE)/driver_calls.c $(STAND_IN)
	$(call build_c_program,-DLINKED $(STAND_IN))

$(E2E_OUT)/driver_calls: $(KERNEL_IMAGE)

$(E2E_OUT)/%.so: $(E2E_SOURCE)/%.c | setup
	$(call build_c_program,-fPIC -shared)

$(E2E_OUT)/%: $(E2E_SOURCE)/%.c | setup
	$(call build_c_program)

# End-to-end tests: programs for the real cudart. Their kernels never run, so any architecture will do.

FLAGS_static :=
FLAGS_shared := -cudart shared
FLAGS_optimized := -O2
FLAGS_no-pie := -Xcompiler -fno-pie,-no-pie
FLAGS_per-thread := --default-stream per-thread
FLAGS_per-thread-shared := $(FLAGS_per-thread) $(FLAGS_shared)
FLAGS_fixed := -DFIXED

define build_cuda_program
@mkdir -p $(@D)
$(NVCC) -w -g $(FLAGS_$*) $(1) -o $@ $< -Xlinker -rpath=$(CUDA_HOME)/lib64
endef

$(E2E_OUT)/sum.%: kernels/faulty/sum.cu | setup
	$(call build_cuda_program)

$(E2E_OUT)/no_device.%: $(E2E_SOURCE)/no_device.cu | setup
	$(call build_cuda_program)

$(E2E_OUT)/wrappers.static: $(E2E_SOURCE)/wrappers.cu | setup
	$(call build_cuda_program)

# nvcc's own link step cannot take link-time optimization.
$(E2E_OUT)/wrappers.lto: $(E2E_SOURCE)/wrappers.cu | setup
	$(call build_cuda_program,-c -O2 -Xcompiler -flto)
	mv $@ $@.o && $(CXX) -O2 -flto -o $@ $@.o -L$(CUDA_HOME)/lib64 -lcudart_static -ldl -lrt -pthread

$(E2E_OUT)/plugin.%.so: $(E2E_SOURCE)/plugin.cu | setup
	$(call build_cuda_program,-shared -Xcompiler -fPIC)

end-to-end-programs: $(STAND_IN) $(addprefix $(E2E_OUT)/, \
    scenarios driver_calls driver_calls.linked load_plugins without_cuda next_puts.so inline_write.so libcudadebugger.so \
    $(addprefix sum.,static shared optimized no-pie per-thread per-thread-shared fixed) \
    $(addprefix no_device.,static shared optimized) plugin.static.so plugin.shared.so \
    wrappers.static wrappers.lto)

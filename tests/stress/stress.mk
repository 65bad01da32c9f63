# `make stress`: the tests that are too slow for `make test`. docs/testing.md describes them.

STRESS_OUT := $(BUILD)/stress
STRESS_SOURCE := tests/stress/programs
GENERATOR := $(STRESS_OUT)/generator

.PHONY: stress stress-programs stress-gpu-programs
stress: all stress-programs $(addprefix $(STRESS_OUT)/,scenarios.tsan scenarios.static-tsan libcudaguard.tsan.so)
	BUILD=$(BUILD) python3 tests/run.py stress
	$(MAKE) fuzz
	if $(HAS_GPU); then $(MAKE) stress-gpu-programs; fi
	BUILD=$(BUILD) python3 tests/stress/sequences.py

# Programs for the stand-in driver. The end-to-end tests run them briefly.

end-to-end-programs: stress-programs
stress-programs: $(addprefix $(STRESS_OUT)/, \
    scenarios scenarios.asan reload reload.linked lifetime_library.so other_allocator.so)

STRESS_SCENARIOS := $(wildcard $(STRESS_SOURCE)/scenarios/*) $(STAND_IN) \
    $(addprefix $(E2E_SOURCE)/scenarios/,main.c scenario.h)
SANITIZE.asan := -fsanitize=address
SANITIZE.tsan := -fsanitize=thread
SANITIZE.static-tsan := -fsanitize=thread -w
$(STRESS_OUT)/scenarios.static-tsan: private override CC = clang

$(addprefix $(STRESS_OUT)/scenarios,.asan .tsan .static-tsan) $(STRESS_OUT)/scenarios: $(STRESS_SCENARIOS)
	$(call build_c_program,$(SANITIZE$(suffix $(@F))) $(STAND_IN))

$(STRESS_OUT)/reload: $(STRESS_SOURCE)/reload.c
	$(call build_c_program)

$(STRESS_OUT)/reload.linked: $(STRESS_SOURCE)/reload.c $(STRESS_OUT)/lifetime_library.so
	$(call build_c_program,-Xlinker --no-as-needed $(abspath $(STRESS_OUT))/lifetime_library.so $(STAND_IN))

$(STRESS_OUT)/lifetime_library.so: $(STRESS_SOURCE)/lifetime_library.c $(STAND_IN)
	$(call build_c_program,-fPIC -shared $(STAND_IN))

$(STRESS_OUT)/other_allocator.so: $(STRESS_SOURCE)/other_allocator.c
	$(call build_c_program,-fPIC -shared -fno-builtin)

# The library under ThreadSanitizer. It has no dlsym hook, which would run before the sanitizer is ready.
# It finds no helper in this folder either, whose start the sanitizer would take for a fork.

TSAN_SOURCES := $(filter %.c,$(LIBRARY_SOURCES))

# The sanitizer calls getrlimit() and setrlimit() before it is ready, too.
$(addprefix $(STRESS_OUT)/tsan/shim/entry/,repeatable_calls.c.o system_call_memory.c.o): SANITIZE.tsan :=

$(STRESS_OUT)/tsan/%.o: % | $(GENERATED)
	$(call compile_unit_object,-O1 -fPIC -fvisibility=hidden -fno-omit-frame-pointer $(SANITIZE.tsan) -w)

$(STRESS_OUT)/libcudaguard.tsan.so: $(TSAN_SOURCES:%=$(STRESS_OUT)/tsan/%.o) \
    $(call objects,$(filter-out %.c %/dlsym.S,$(LIBRARY_SOURCES)))
	$(CC) $(SANITIZE.tsan) -shared -o $@ $^ -liberty -Wl,-Bsymbolic-functions,--exclude-libs,ALL

-include $(wildcard $(STRESS_OUT)/*/common/*.d $(STRESS_OUT)/*/shim/*/*.d)

# The generator of programs for a GPU. tests/gpu/test_threads.py runs it too.

kernels stress-gpu-programs: $(GENERATOR)

# -O1 keeps every frame.
$(GENERATOR): $(wildcard tests/stress/generator/*) | setup
	@mkdir -p $(@D)
	$(NVCC) -std=c++17 -O1 -g -lineinfo $(GPU_ARCH) -o $@ $(filter %.cu,$^) -ldl

# The generator of programs for several devices or contexts, which runs on the stand-in too.

stress-programs kernels stress-gpu-programs: $(STRESS_OUT)/context_generator
$(STRESS_OUT)/context_generator: tests/stress/context_generator.c $(KERNEL_PTX) $(STAND_IN)
	$(call build_c_program,$(STAND_IN))

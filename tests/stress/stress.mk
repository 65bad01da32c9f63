# `make stress`: the tests that are too slow for `make test`. docs/testing.md describes them.

STRESS_OUT := $(BUILD)/stress
GENERATOR := $(STRESS_OUT)/generator

.PHONY: stress stress-gpu-programs
stress: all
	if $(HAS_GPU); then $(MAKE) stress-gpu-programs; fi
	BUILD=$(BUILD) python3 tests/stress/sequences.py

# tests/gpu/test_threads.py runs it too.
kernels stress-gpu-programs: $(GENERATOR)

# -O1 keeps every frame.
$(GENERATOR): $(wildcard tests/stress/generator/*) | setup
	@mkdir -p $(@D)
	$(NVCC) -std=c++17 -O1 -g -lineinfo $(GPU_ARCH) -o $@ $(filter %.cu,$^)

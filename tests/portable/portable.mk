# `make test-portable`: the slow tests of installation. micromamba fetches the oldest supported CUDA and glibc.

OLDEST_CUDA := 12.0
OLDEST := $(abspath $(BUILD))/oldest

.PHONY: test-portable
test-portable: test-setup $(OLDEST)/lib64
	$(MAKE) all end-to-end-programs
	BUILD=$(BUILD) python3 tests/run.py portable

# The tests' programs look for cudart in lib64.
$(OLDEST)/lib64:
	@command -v micromamba > /dev/null || { echo "make test-portable needs micromamba in PATH" >&2; exit 1; }
	micromamba create -y -q -p $(OLDEST) -c conda-forge cuda-nvcc-impl cuda-version=$(OLDEST_CUDA) sysroot_linux-64=$(GLIBC_FLOOR)
	ln -s lib $@

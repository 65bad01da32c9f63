# `make` builds, `make demo` shows the idea, `make test` tests, `make bench` measures.
VERSION := 0.1.0
BUILD ?= build
CUDA_HOME ?= $(or $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc))),/usr/local/cuda)
NVCC := $(CUDA_HOME)/bin/nvcc

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
            -Wno-format-nonliteral -Wno-missing-field-initializers $(if $(STRICT),-Werror)
C_FLAGS := -std=gnu11 -D_GNU_SOURCE -DCUDAGUARD_VERSION='"$(VERSION)"' -Ishim -Iinclude -I$(BUILD)/generated \
           -isystem $(CUDA_HOME)/include $(WARNINGS)
DWARF_LIBRARIES := -Wl,-Bstatic -ljansson -ldw -lelf -liberty -lz -llzma -lbz2 -lzstd -Wl,-Bdynamic

LIBRARY_SOURCES := $(filter-out shim/launcher/%,$(wildcard shim/*/*.c shim/*/*.S))
PROGRAM_SOURCES := $(wildcard shim/launcher/*.c) shim/base/text.c shim/base/range_map.c \
                   shim/options/options.c shim/report/wire.c shim/state/signature.c
objects = $(patsubst %,$(BUILD)/objects/%.o,$(1))
GENERATED := $(BUILD)/generated/other_calls.def

.PHONY: all setup demo bench lint clean
.DELETE_ON_ERROR:
all: $(BUILD)/libcudaguard.so $(BUILD)/cudaguard

setup:
	@CUDA_HOME=$(CUDA_HOME) tests/setup.sh build

$(BUILD)/libcudaguard.so: $(call objects,$(LIBRARY_SOURCES))
	$(CC) $(CFLAGS) -shared -static-libgcc -o $@ $^ -liberty -ldl -pthread $(LDFLAGS) \
	    -Wl,-soname,libcudaguard.so,-Bsymbolic-functions,--exclude-libs,ALL,-z,defs,-z,now,-z,nodelete

$(BUILD)/cudaguard: $(call objects,$(PROGRAM_SOURCES))
	$(CC) $(CFLAGS) -o $@ $^ $(DWARF_LIBRARIES) -lm -ldl -pthread $(LDFLAGS)

$(BUILD)/objects/%.o: % | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(C_FLAGS) $(CFLAGS) -fPIC -fvisibility=hidden -MMD -MP -Wa,-I$(BUILD)/generated -c -o $@ $<

$(call objects,shim/device/image.S): $(BUILD)/generated/kernels.fatbin

$(BUILD)/generated/kernels.fatbin: shim/device/kernels.cu $(wildcard shim/device/*.h shim/device/*.cu) | setup
	@mkdir -p $(@D)
	$(NVCC) -Ishim -Iinclude $(foreach sm,75 80 90 100 120,-gencode arch=compute_$(sm),code=sm_$(sm)) \
	    -gencode arch=compute_75,code=compute_75 --threads 0 -Wno-deprecated-gpu-targets -fatbin -o $@ $<

# The calls that CUDA's headers declare, in both default-stream modes, less those that have rows.
$(GENERATED): shim/api/calls.def shim/api/rows.h shim/api/other_calls.awk | setup
	@mkdir -p $(@D)
	$(CC) -E -P -Ishim '-DROW(layer, symbol, ...)=symbol' shim/api/rows.h -o $@.rows
	$(CC) $(C_FLAGS) -fsyntax-only -aux-info $@.legacy shim/api/cuda_types.h -w
	$(CC) $(C_FLAGS) -fsyntax-only -aux-info $@.per-thread -DCUDA_API_PER_THREAD_DEFAULT_STREAM shim/api/cuda_types.h -w
	awk -f shim/api/other_calls.awk $@.rows $@.legacy $@.per-thread > $@

# With no GPU to ask, nvcc builds for its default architecture.
DEMO := $(BUILD)/kernels/sum
demo: all
	@$(MAKE) --no-print-directory $(DEMO).faulty $(DEMO).fixed
	@echo; echo "== kernels/faulty/sum.cu, with its missing &"
	@LD_PRELOAD=$(abspath $(BUILD))/libcudaguard.so $(DEMO).faulty; echo "(exit status $$?)"
	@echo; echo "== The same program, fixed"
	@LD_PRELOAD=$(abspath $(BUILD))/libcudaguard.so $(DEMO).fixed; echo "(exit status $$?)"

bench: all bench-programs
	BUILD=$(BUILD) python3 tests/bench/run.py

C_FILES = $(shell find shim include kernels tests -name '*.[ch]' -o -name '*.cu' 2> /dev/null)
lint: $(GENERATED)
	@CUDA_HOME=$(CUDA_HOME) tests/setup.sh lint
	clang-format --dry-run -Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $$(nproc) -I{} clang-tidy --quiet {} -- $(TEST_FLAGS) -Werror
	ruff check .
	ruff format --check .
	mypy

clean:
	rm -rf $(BUILD)

-include kernels/kernels.mk tests/tests.mk $(wildcard docs/*.mk shim/*/*.mk tests/*/*.mk)
-include $(wildcard $(BUILD)/objects/shim/*/*.d)

# `make` builds, `make demo` shows the idea, `make test` tests, `make bench` measures.
# packaging/package.mk has `make install` and `make release`.
VERSION := 0.3.0
BUILD ?= build
CUDA_HOME ?= $(or $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc))),/usr/local/cuda)
NVCC := $(CUDA_HOME)/bin/nvcc
# A conda environment keeps a toolkit's headers under targets/ alone.
cuda_headers = $(firstword $(wildcard $(1)/targets/x86_64-linux/include) $(1)/include)

CFLAGS ?= -O2 -g
# gcc would clear and copy our small records with `rep`, which is slow to start.
SMALL_IN_LINE := vector_loop:512:noalign,libcall:-1:noalign
# A call passes through many small functions in other files, and joining them saves a tenth of its cost.
WHOLE_PROGRAM := -flto=auto -fno-plt $(foreach job,memset memcpy,-m$(job)-strategy=$(SMALL_IN_LINE))
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
            -Wno-format-nonliteral -Wno-missing-field-initializers $(if $(STRICT),-Werror)
C_FLAGS := -std=gnu11 -D_GNU_SOURCE -DCUDAGUARD_VERSION='"$(VERSION)"' -I. -Ishim -Iinclude -I$(BUILD)/generated \
           -isystem $(call cuda_headers,$(CUDA_HOME)) $(WARNINGS)
DWARF_LIBRARIES := -Wl,--push-state,-Bstatic -ljansson -ldw -lelf -liberty -lz -llzma -lbz2 -lzstd -llz4 -Wl,--pop-state

COMMON_SOURCES := $(wildcard common/*.c)
LIBRARY_SOURCES := $(wildcard shim/*/*.c shim/*/*.S) $(COMMON_SOURCES)
PROGRAM_SOURCES := $(wildcard tool/*/*.c) $(COMMON_SOURCES)
objects = $(patsubst %,$(BUILD)/objects/%.o,$(1))
GENERATED := $(BUILD)/generated/other_calls.def
HARMLESS_CALLS := shim/api/harmless_calls.txt

.PHONY: all setup versioned-calls library-calls demo bench lint clean
.DELETE_ON_ERROR:
all: $(BUILD)/libcudaguard.so $(BUILD)/cudaguard

# Once, so that `sudo make install` need not find the toolkit again.
setup: $(BUILD)/setup.done
$(BUILD)/setup.done: tests/setup.sh
	@CUDA_HOME=$(CUDA_HOME) tests/setup.sh build
	@mkdir -p $(@D) && touch $@

# Sorting by alignment packs the small variables, which each call reads, apart from the large tables.
$(BUILD)/libcudaguard.so: $(call objects,$(LIBRARY_SOURCES))
	$(CC) $(CFLAGS) $(WHOLE_PROGRAM) -fdata-sections -shared -static-libgcc -o $@ $(filter %.o,$^) -liberty $(LIBRARY_LIBC) $(LDFLAGS) \
	    -Wl,-soname,libcudaguard.so,-Bsymbolic-functions,--sort-section=alignment,--exclude-libs,ALL,-z,defs,-z,now,-z,nodelete

$(BUILD)/cudaguard: $(call objects,$(PROGRAM_SOURCES))
	$(CC) $(CFLAGS) $(WHOLE_PROGRAM) -o $@ $^ $(DWARF_LIBRARIES) $(PROGRAM_LIBC) -lm -ldl -pthread $(LDFLAGS)

$(BUILD)/objects/%.o: % | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(C_FLAGS) $(CFLAGS) $(WHOLE_PROGRAM) -fPIC -fvisibility=hidden -MMD -MP -Wa,-I$(BUILD)/generated -c -o $@ $<

$(call objects,$(shell grep -l CUDAGUARD_VERSION $(LIBRARY_SOURCES) $(PROGRAM_SOURCES))): Makefile

# What .incbin embeds, the compiler's dependency files leave out.
$(call objects,shim/device/image.S): $(BUILD)/generated/kernels.fatbin
$(call objects,$(wildcard shim/*/*.S)): $(wildcard shim/*/*.py)

# Code for each family of GPUs that this nvcc knows. The driver compiles the PTX for later ones.
ARCHITECTURES = $(filter 60 70 75 80 90 100 120,$(subst sm_,,$(shell $(NVCC) --list-gpu-code)))
$(BUILD)/generated/kernels.fatbin: shim/device/kernels.cu $(wildcard shim/device/*.h shim/device/*.cu) | setup
	@mkdir -p $(@D)
	$(NVCC) -I. -Ishim -Iinclude $(foreach sm,$(ARCHITECTURES),-gencode arch=compute_$(sm),code=sm_$(sm)) \
	    -gencode arch=compute_75,code=compute_75 --threads 0 -Wno-deprecated-gpu-targets -fatbin -o $@ $<

# Writes to $(2) what the headers of the toolkit in $(1) declare, in both default-stream modes.
declare = $(CC) -I. -Ishim -isystem $(call cuda_headers,$(1)) -w -fsyntax-only shim/api/cuda_types.h -aux-info
list_declarations = $(declare) $(2) && $(declare) $(2).more -DCUDA_API_PER_THREAD_DEFAULT_STREAM && \
    cat $(2).more >> $(2) && rm $(2).more

$(GENERATED).rows: shim/api/calls.def shim/api/rows.h | setup
	@mkdir -p $(@D)
	$(CC) -E -P -I. -Ishim '-DROW(layer, symbol, ...)=symbol' shim/api/rows.h -o $@

# The calls that any supported CUDA declares, less those that have rows.
$(GENERATED): $(GENERATED).rows shim/api/other_calls.awk shim/api/versioned_calls.txt $(HARMLESS_CALLS)
	$(call list_declarations,$(CUDA_HOME),$@.declared)
	awk -v harmless=$(HARMLESS_CALLS) -f shim/api/other_calls.awk $< $@.declared shim/api/versioned_calls.txt > $@

versioned-calls: $(GENERATED).rows
	$(if $(word 2,$(TOOLKITS)),,$(error set TOOLKITS to the folders of all supported CUDA versions))
	rm -f $(GENERATED).toolkit*
	$(foreach home,$(TOOLKITS),$(call list_declarations,$(home),$(GENERATED).toolkit$(subst /,-,$(home))) &&) true
	{ echo '# Calls that only some CUDA versions have, or whose parameters differ. Written by `make versioned-calls`.'; \
	  awk -v versioned=1 -v harmless=$(HARMLESS_CALLS) -f shim/api/other_calls.awk $< $(GENERATED).toolkit* | LC_ALL=C sort; } > shim/api/versioned_calls.txt

library-calls:
	python3 tests/list_library_calls.py -I$(call cuda_headers,$(CUDA_HOME)) $$(pkg-config --cflags mpich) > $(BUILD)/library_calls.def
	mv $(BUILD)/library_calls.def shim/api/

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
	BUILD=$(BUILD) python3 tests/bench/overheads.py

C_FILES = $(shell find common shim tool packaging include kernels tests -name '*.[ch]' -o -name '*.cu' 2> /dev/null)
lint: all
	@CUDA_HOME=$(CUDA_HOME) tests/setup.sh lint
	clang-format --dry-run -Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $$(nproc) -I{} clang-tidy --quiet {} -- $(TEST_FLAGS) -Werror
	BUILD=$(BUILD) python3 tests/check_layers.py
	ruff check .
	ruff format --check .
	mypy

clean:
	rm -rf $(BUILD)

-include kernels/kernels.mk tests/tests.mk $(wildcard docs/*.mk tool/*.mk packaging/*.mk tests/*/*.mk)
-include $(wildcard $(BUILD)/objects/*/*.d $(BUILD)/objects/*/*/*.d)

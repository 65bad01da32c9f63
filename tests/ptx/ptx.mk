# The rewriter's tests. The including Makefile defines NVCC, BUILD and the C flags.

PTX_OUT := $(TEST_OUT)/ptx
REWRITER_OBJECTS := $(call objects,$(wildcard tool/ptx/*.c) common/text.c)

$(PTX_OUT)/rewrite_module: tests/ptx/rewrite_module.c $(REWRITER_OBJECTS)
	$(call build_c_program,-O2 $(REWRITER_OBJECTS))

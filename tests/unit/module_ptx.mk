# Device code for module_ptx.c.
MODULE_FLAGS.cubin := -cubin -lineinfo -arch=sm_90
MODULE_FLAGS.lines := -fatbin -lineinfo -gencode arch=compute_90,code=sm_90
MODULE_FLAGS.both := -fatbin -lineinfo -arch=sm_90
MODULE_FLAGS.older := -fatbin -gencode arch=compute_90,code=sm_90 -gencode arch=compute_75,code=compute_75

$(TEST_OUT)/unit $(TEST_OUT)/unit-sanitized: | $(addprefix $(TEST_OUT)/inlined_calls.,cubin lines both older)

$(TEST_OUT)/inlined_calls.%: tests/unit/inlined_calls.cu | setup
	@mkdir -p $(@D)
	$(NVCC) $(MODULE_FLAGS.$*) -o $@ $<

# Device code for module_ptx.c.
MODULE_FLAGS.cubin := -cubin -lineinfo -arch=sm_90
MODULE_FLAGS.lines := -fatbin -lineinfo -gencode arch=compute_90,code=sm_90
MODULE_FLAGS.both := -fatbin -lineinfo -arch=sm_90
MODULE_FLAGS.older := -fatbin -gencode arch=compute_90,code=sm_90 -gencode arch=compute_75,code=compute_75

$(TEST_OUT)/unit $(TEST_OUT)/unit-sanitized: | $(addprefix $(TEST_OUT)/inlined_calls.,cubin lines both older)

$(TEST_OUT)/inlined_calls.%: tests/unit/inlined_calls.cu | setup
	@mkdir -p $(@D)
	$(NVCC) $(MODULE_FLAGS.$*) -o $@ $<

# And for parameters.c.
MODULE_FLAGS.packed := -fatbin -gencode arch=compute_80,code=sm_80 -Xfatbin -compress-all
MODULE_FLAGS.ptx_alone := -fatbin -arch=compute_75

$(TEST_OUT)/unit $(TEST_OUT)/unit-sanitized: | $(addprefix $(TEST_OUT)/parameters.,cubin packed ptx_alone)

$(TEST_OUT)/parameters.%: tests/unit/parameters.cu | setup
	@mkdir -p $(@D)
	$(NVCC) $(MODULE_FLAGS.$*) -o $@ $<

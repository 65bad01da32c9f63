# Programs for the tests of `cudaguard doctor` and `cudaguard explain`.

# Between them, these have each kind of debug information, target, packing and linking.
FLAGS_lines := -lineinfo -O2 -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=sm_90a \
    $(if $(shell $(NVCC) --help | grep -e --compress-mode),--compress-mode=speed) -Xfatbin -compress-all
FLAGS_debug := -G -arch=sm_90 -cudart shared
FLAGS_ptx := -lineinfo -arch=compute_75 -shared -Xcompiler -fPIC -Xlinker --strip-debug
FLAGS_linked := -rdc=true -arch=sm_75
FLAGS_bare := -gencode arch=compute_90,code=sm_90 -gencode arch=compute_75,code=compute_75
FLAGS_unlinked := -rdc=true -arch=compute_80 -lineinfo

$(E2E_OUT)/breakpoints.%: $(E2E_SOURCE)/breakpoints.cu | setup
	$(call build_cuda_program)

$(E2E_OUT)/examples.cu: docs/explain.md tests/examples.py
	@mkdir -p $(@D)
	python3 tests/examples.py > $@

$(E2E_OUT)/examples: $(E2E_OUT)/examples.cu | setup
	$(call build_cuda_program,-lineinfo $(GPU_ARCH))

end-to-end-programs: $(addprefix $(E2E_OUT)/breakpoints.,lines debug ptx linked unlinked bare) $(E2E_OUT)/examples
$(TEST_OUT)/plain/tool/commands/explain_rule.c.o $(TEST_OUT)/sanitized/tool/commands/explain_rule.c.o: docs/explain.md

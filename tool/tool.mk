# The compiler's own list of dependencies misses what the assembler includes.
$(call objects,tool/commands/explain_rule.c): docs/explain.md

# The runtime of instrumented kernels, as the bytes of its PTX. It may be joined to code for any later GPU.
PTX_RUNTIME := $(BUILD)/generated/ptx_runtime.inc
$(PTX_RUNTIME): $(wildcard tool/ptx/device/*) common/instrumentation.h common/race_records.h | setup
	@mkdir -p $(@D)
	$(NVCC) -I. -std=c++17 -arch=compute_75 -rdc=true -ptx -o $@.ptx tool/ptx/device/runtime.cu
	od -An -v -tu1 $@.ptx | sed 's/[0-9][0-9]*/&,/g' > $@

lint $(addsuffix /tool/ptx/output.c.o,$(addprefix $(BUILD)/,objects tests/plain tests/sanitized stress/fuzz/objects)): \
    $(PTX_RUNTIME)

# `make fuzz` runs each target in tests/stress/fuzz for a while, and `make fuzz-NAME` runs one.

FUZZ_SECONDS ?= 20
FUZZ_CC ?= clang
FUZZ_OUT := $(BUILD)/stress/fuzz
FUZZ_RUNS := $(addprefix fuzz-,$(filter-out entry,$(basename $(notdir $(wildcard tests/stress/fuzz/*.c)))))
# A target may call the cudaguard program, whatever has unit tests, and the builders of their inputs.
FUZZ_SOURCES := $(filter common/% shim/% tool/% %_image.c,$(UNIT_SOURCES))

.PHONY: fuzz $(FUZZ_RUNS)
fuzz: $(FUZZ_RUNS)

$(FUZZ_RUNS): fuzz-%: $(FUZZ_OUT)/%.fuzzer
	@mkdir -p $(FUZZ_OUT)/$*.corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_final_stats=1 \
	    -artifact_prefix=$(FUZZ_OUT)/$*. $(FUZZ_OUT)/$*.corpus

fuzz-fatbin: $(addprefix $(FUZZ_OUT)/fatbin.corpus/packed-for-,none speed size)

$(FUZZ_OUT)/fatbin.corpus/packed-for-%: | setup
	@mkdir -p $(@D)
	echo '__global__ void one(int *a) { *a = 1; }' > $(FUZZ_OUT)/$*.cu
	$(NVCC) -fatbin -arch=compute_90 --compress-mode=$* -o $@ $(FUZZ_OUT)/$*.cu

.PRECIOUS: $(FUZZ_OUT)/objects/%.o
$(FUZZ_OUT)/objects/%.o: override CC = $(FUZZ_CC)
$(FUZZ_OUT)/objects/%.o: % | $(GENERATED)
	$(call compile_unit_object,-O1 $(SANITIZERS) -fsanitize=fuzzer-no-link)

$(FUZZ_OUT)/parsers.a: $(FUZZ_SOURCES:%=$(FUZZ_OUT)/objects/%.o)
	rm -f $@ && ar rcs $@ $^

$(FUZZ_OUT)/%.fuzzer: $(addprefix $(FUZZ_OUT)/objects/tests/stress/fuzz/,%.c.o entry.c.o) $(FUZZ_OUT)/parsers.a
	$(FUZZ_CC) $(SANITIZERS) -fsanitize=fuzzer -o $@ $^ $(UNIT_LIBRARIES)

-include $(wildcard $(FUZZ_OUT)/objects/*/*/*.d $(FUZZ_OUT)/objects/*/*/*/*.d)

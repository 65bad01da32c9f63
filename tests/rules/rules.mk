# Unit tests of the rules and the launch path: the library without its ways in, on invented facts.

RULES_SOURCES := $(wildcard tests/rules/*.c) tests/unit/main.c shim/base/call_on_stack.S \
    $(filter-out shim/entry/% %.S,$(LIBRARY_SOURCES))

unit-programs: $(TEST_OUT)/rules

# Sections let the linker drop what no test reaches, such as the code that needs our kernels' image.
$(TEST_OUT)/rules: $(RULES_SOURCES:%=$(TEST_OUT)/sectioned/%.o)
	$(CC) $(CFLAGS) $(SANITIZERS) -o $@ $^ -Wl,--gc-sections,--wrap=output_ask_source $(UNIT_LIBRARIES)

$(TEST_OUT)/sectioned/%.o: % | test-setup $(GENERATED)
	$(call compile_unit_object,-O1 $(SANITIZERS) --param=asan-globals=0 -ffunction-sections -fdata-sections)

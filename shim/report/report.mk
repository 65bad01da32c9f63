# The parts of this folder that the cudaguard program shares with the library, beside wire.c.
REPORT_SHARED := shim/report/job.c shim/report/layout.c

$(BUILD)/cudaguard: $(call objects,$(REPORT_SHARED))
$(TEST_OUT)/unit: $(REPORT_SHARED:%=$(TEST_OUT)/plain/%.o)
$(TEST_OUT)/unit-sanitized: $(REPORT_SHARED:%=$(TEST_OUT)/sanitized/%.o)

# For test_inside.py. The worker finds this compiler beside the stand-in driver.
STAND_IN_COMPILER := $(dir $(STAND_IN))libnvidia-ptxjitcompiler.so.1
end-to-end-programs: $(STAND_IN_COMPILER)

$(STAND_IN_COMPILER): $(E2E_SOURCE)/ptx_compiler.c tests/stand_in/kernel_names.h | setup
	$(call build_c_program,-fPIC -shared)
$(STAND_IN): common/instrumentation.h common/race_records.h shim/device/exchange.h

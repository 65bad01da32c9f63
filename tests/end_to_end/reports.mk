# It sits beside the cudaguard program, which is where the library's code looks for its helper.
end-to-end-programs: $(BUILD)/timeline_events

$(BUILD)/timeline_events: $(E2E_SOURCE)/timeline_events.c $(BUILD)/tests/library.a
	$(call build_c_program,$(BUILD)/tests/library.a)

$(BUILD)/tests/library.a: $(call objects,$(wildcard shim/base/*.c common/*.c shim/report/*.c))
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rc $@ $^

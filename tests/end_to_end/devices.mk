# For test_devices.py and test_drivers.py.

$(E2E_OUT)/scenarios: $(KERNEL_PTX)
FINDS_LIBRARIES_HERE := -Xlinker -rpath=$(abspath $(E2E_OUT))

$(E2E_OUT)/libcurand_stand_in.so: $(E2E_SOURCE)/vendor.c $(E2E_SOURCE)/vendor.h $(STAND_IN)
	$(call build_c_program,-fPIC -shared -Xlinker -soname=$(@F) $(STAND_IN))

$(E2E_OUT)/vendor_handles: $(E2E_SOURCE)/vendor_handles.c $(E2E_SOURCE)/scenarios/main.c $(E2E_OUT)/libcurand_stand_in.so
	$(call build_c_program,$(filter %.so,$^) $(STAND_IN) $(FINDS_LIBRARIES_HERE))

$(E2E_OUT)/libcudart_stand_in.so: $(E2E_SOURCE)/runtime.c $(STAND_IN)
	$(call build_c_program,-fPIC -shared -Xlinker -soname=$(@F) $(STAND_IN))

$(E2E_OUT)/one_device.%: $(E2E_SOURCE)/one_device.c $(E2E_OUT)/libcudart_stand_in.so
	$(call build_c_program,-D$* $(filter %.so,$^) -Xlinker -rpath-link=$(dir $(STAND_IN)) $(FINDS_LIBRARIES_HERE))

$(E2E_OUT)/linked_to_the_future: $(E2E_SOURCE)/linked_to_the_future.c $(STAND_IN)
	$(call build_c_program,$(STAND_IN))

$(E2E_OUT)/libucm_cuda.so.%: $(E2E_SOURCE)/ucx_module.c | setup
	$(call build_c_program,-D$* -fPIC -shared)

end-to-end-programs: $(addprefix $(E2E_OUT)/,vendor_handles one_device.STAYS one_device.CHOOSES \
    linked_to_the_future libucm_cuda.so.PATCHES_MAP libucm_cuda.so.OVERLOOKS_MAP)

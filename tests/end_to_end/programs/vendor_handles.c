// Scenarios of a program that is linked with vendor.c.
#include "scenarios/scenario.h"
#include "vendor.h"

static struct vendor_handle handle_for_device_1(void) {
    use_device(!faulty);
    struct vendor_handle handle = vendor_create();
    use_device(1);
    return handle;
}

SCENARIO(workspace) {
    struct vendor_handle handle = handle_for_device_1();
    vendor_compute(&handle, kernel(POKE_KERNEL));
    cuCtxSynchronize();
}

SCENARIO(event) {
    struct vendor_handle handle = handle_for_device_1();
    vendor_record(&handle);
}

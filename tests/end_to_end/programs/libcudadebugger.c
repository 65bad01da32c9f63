// Stands for the driver's libcudadebugger.so.1, and prints what that does as it collects a dump.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void collect_dump(int sms, int faulting_sm, int exception, unsigned long pc);

#define SAY(format, ...) (void)fprintf(stderr, "[20:34:31.539063] coredump: " format "\n", ##__VA_ARGS__)

void collect_dump(int sms, int faulting_sm, int exception, unsigned long pc) {
    if (!getenv("CUDA_COREDUMP_SHOW_PROGRESS")) abort();
    (void)fputs("another message of the driver's\n", stderr);
    SAY("Starting GPU coredump generation");
    for (int sm = 0; sm < sms; sm++) {
        if (sm == faulting_sm) {
            SAY("Detected an exception of type CUDBG_EXCEPTION_WARP (%d)", exception);
            SAY("  - PC 0x%lx", pc);
            SAY("Stack trace (lane masks: active 0xFFFFFFFF, valid 0xFFFFFFFF):");
            SAY("  #0\t0x%lx\tkernel", pc + 0x20);
        }
        usleep(50000);
        SAY("SM %d/%d has finished state collection", sm + 1, sms);
    }
}

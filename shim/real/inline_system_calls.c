#include "real/inline_system_calls.h"

#include "base/x86.h"
#include "common/text.h"

#include <sys/syscall.h>

// Decoding that starts in the middle of an instruction falls into step within a few more.
enum { RUN_UP = 96 };

static bool takes_no_buffer(int64_t number) {
    return number == SYS_futex || number == SYS_gettid || number == SYS_getpid || number == SYS_sched_yield ||
           number == SYS_rt_sigreturn || number == SYS_exit || number == SYS_exit_group;
}

// The two bytes at `found` may also be part of an address, a constant or a table. A real call has its number
// put in rax just before.
static bool is_call_with_buffer(const uint8_t *at, const uint8_t *found) {
    enum { TWO_BYTE_OPCODE = 0x0f, MOVE_TO_EAX = 0xb8, MOVE_CONSTANT = 0xc7 };
    bool has_number = false;
    bool is_harmless = false;
    while (at < found) {
        struct x86_instruction step;
        bool decodes = x86_decode(at, &step);
        at += decodes ? step.length : *at == TWO_BYTE_OPCODE ? 2 : 1;
        if (!decodes || step.flow == X86_CALL) {
            has_number = false;
        } else if (step.overwrites_result) {
            has_number = true;
            is_harmless = (step.opcode == MOVE_TO_EAX || step.opcode == MOVE_CONSTANT) &&
                          takes_no_buffer(step.immediate);
        }
    }
    return at == found && has_number && !is_harmless;
}

bool code_enters_kernel(struct range code) {
    const uint8_t *start = (const uint8_t *)code.start;
    const uint8_t *end = start + code.size;
    for (const uint8_t *at = start; (at = memmem(at, (size_t)(end - at), "\x0f\x05", 2)); at++) {
        uint8_t before[RUN_UP + X86_LONGEST_INSTRUCTION] = {0};
        size_t length = smaller((size_t)(at - start), RUN_UP);
        memcpy(before, at - length, length);
        if (is_call_with_buffer(before, before + length)) return true;
    }
    return false;
}

// These use the instruction for libc's own calls, or for locks and reports.
static bool is_systems(const char *path) {
    static const char *const names[] = {"ld-",     "linux-vdso", "libc.",   "libc-",   "libpthread", "librt",
                                        "libgomp", "libasan",    "libtsan", "liblsan", "libubsan"};
    FOR_EACH_ITEM (name, names) {
        if (starts_with(base_name(path), *name)) return true;
    }
    return false;
}

bool object_enters_kernel(const struct dl_phdr_info *info) {
    if (is_systems(info->dlpi_name)) return false;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && (segment->p_flags & PF_R) &&
            code_enters_kernel((struct range){info->dlpi_addr + segment->p_vaddr, segment->p_filesz}))
            return true;
    return false;
}

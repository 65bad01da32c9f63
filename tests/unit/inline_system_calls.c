#include "real/inline_system_calls.h"

#include "unit.h"

#define ENTERS_KERNEL(bytes) code_enters_kernel((struct range){(uintptr_t)(bytes), sizeof(bytes) - 1})

TEST(a_system_call_that_may_take_a_buffer_is_found) {
    ck_assert(ENTERS_KERNEL("\xb8\x01\x00\x00\x00\x0f\x05"));                 // mov $SYS_write,%eax
    ck_assert(ENTERS_KERNEL("\x48\xc7\xc0\x01\x00\x00\x00\x0f\x05"));         // mov $SYS_write,%rax
    ck_assert(ENTERS_KERNEL("\x31\xc0\x48\x89\xde\x0f\x05"));                 // xor %eax,%eax; mov %rbx,%rsi
    ck_assert(ENTERS_KERNEL("\x48\x89\xf8\x48\x89\xf7\x0f\x05"));             // mov %rdi,%rax; mov %rsi,%rdi
    ck_assert(ENTERS_KERNEL("\xb8\xca\x00\x00\x00\x0f\x05\x31\xc0\x0f\x05")); // futex, then read
}

TEST(other_code_with_the_same_bytes_is_not) {
    ck_assert(!ENTERS_KERNEL("\xb8\xca\x00\x00\x00\x0f\x05"));     // futex
    ck_assert(!ENTERS_KERNEL("\x31\xc0\xe8\x0f\x05\x00\x00"));     // call
    ck_assert(!ENTERS_KERNEL("\x31\xc0\x0f\x82\x0f\x05\x00\x00")); // jb
    ck_assert(!ENTERS_KERNEL("\x31\xc0\x06\x07\x0f\x05"));         // a table
    ck_assert(!ENTERS_KERNEL("\x31\xc0\x0f"));
}

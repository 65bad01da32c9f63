// A library that writes without libc.
#include <sys/syscall.h>

long inline_write(long file, const void *buffer, long bytes);

long inline_write(long file, const void *buffer, long bytes) {
    long result = SYS_write;
    __asm__ volatile("syscall" : "+a"(result) : "D"(file), "S"(buffer), "d"(bytes) : "rcx", "r11", "memory");
    return result;
}

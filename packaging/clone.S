// int clone(int (*work)(void *), void *stack, int flags, void *argument), hidden like newer_libc.c's.
// Old glibc keeps the process and thread ids in memory, and its clone() overwrites them in the child.
// With CLONE_VM that memory is also the parent's, whose raise() and abort() then stop working.
// This one takes none of the flags that need further arguments, and does not set errno.
#include <sys/syscall.h>

    .text
    .globl clone
    .hidden clone
    .type clone, @function
clone:
    .cfi_startproc
    mov %rdi, %r9 // The child inherits these two, which the kernel ignores without those flags.
    mov %rcx, %r8
    movslq %edx, %rdi
    and $-16, %rsi
    mov $SYS_clone, %eax
    syscall
    test %eax, %eax
    jz .Lchild
    jns .Lreturn
    mov $-1, %eax
.Lreturn:
    ret
.Lchild:
    .cfi_undefined rip
    mov %r8, %rdi
    call *%r9
    mov %eax, %edi
    mov $SYS_exit, %eax
    syscall
    .cfi_endproc
    .size clone, . - clone

    .section .note.GNU-stack, "", @progbits

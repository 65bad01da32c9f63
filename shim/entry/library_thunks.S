// One small function for each binding. It tells library_wrapper() which binding was called.
#include "entry/library_thunks.h"

    .text
    .globl library_thunks
    .hidden library_thunks
    .type library_thunks, @function
    .balign THUNK_BYTES
library_thunks:
    .cfi_startproc
    .set number, 0
    .rept MOST_BINDINGS
    endbr64
    mov $number, %r11d
    jmp 1f
    .balign THUNK_BYTES
    .set number, number + 1
    .endr
1:  mov entered_binding@gottpoff(%rip), %r10
    mov %r11d, %fs:(%r10)
    jmp library_wrapper
    .cfi_endproc
    .size library_thunks, . - library_thunks

    .section .note.GNU-stack, "", @progbits

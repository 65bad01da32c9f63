// Our dlsym(). glibc finds the caller by its return address, for RTLD_NEXT and RTLD_DEFAULT, so a
// look-up that is none of our business must reach it by a jump. C cannot promise one.
    .text
    .globl dlsym
    .type dlsym, @function
dlsym:
    .cfi_startproc
    endbr64
    push %rdi
    .cfi_adjust_cfa_offset 8
    push %rsi
    .cfi_adjust_cfa_offset 8
    push %rax               // Aligns the stack.
    .cfi_adjust_cfa_offset 8
    mov 24(%rsp), %rdx      // The caller.
    call resolver_answer    // Returns the answer in rax, or in rdx the function to go on to.
    pop %rcx
    .cfi_adjust_cfa_offset -8
    pop %rsi
    .cfi_adjust_cfa_offset -8
    pop %rdi
    .cfi_adjust_cfa_offset -8
    test %rdx, %rdx
    jz 1f
    jmp *%rdx
1:  ret
    .cfi_endproc
    .size dlsym, . - dlsym

    .section .note.GNU-stack, "", @progbits

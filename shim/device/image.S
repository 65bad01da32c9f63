// Our kernels, compiled for every GPU generation, as read-only data.
    .section .rodata
    .globl device_image
    .hidden device_image
    .balign 16
device_image:
    .incbin "kernels.fatbin"

    .section .note.GNU-stack, "", @progbits

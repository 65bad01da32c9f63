// drop_pools.py, as a C string.
    .section .rodata
    .globl drop_pools_source
    .hidden drop_pools_source
drop_pools_source:
    .incbin "shim/real/drop_pools.py"
    .byte 0

    .section .note.GNU-stack, "", @progbits

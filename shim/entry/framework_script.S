// framework_script.py, as a C string.
    .section .rodata
    .globl framework_script_source
    .hidden framework_script_source
framework_script_source:
    .incbin "shim/entry/framework_script.py"
    .byte 0

    .section .note.GNU-stack, "", @progbits

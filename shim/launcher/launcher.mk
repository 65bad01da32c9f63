# nvcc packs device code with zstd or LZ4.
DWARF_LIBRARIES += -l:liblz4.a

# The compiler's own list of dependencies misses what the assembler includes.
$(call objects,shim/launcher/explain_rule.c): docs/explain.md

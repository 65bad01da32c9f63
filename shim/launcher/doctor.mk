# nvcc packs device code with zstd or LZ4.
DWARF_LIBRARIES += -l:liblz4.a

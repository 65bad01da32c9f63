# The small program that runs the driver's PTX compiler. tool/helper/compiler.c carries its bytes.
PTX_COMPILER := $(BUILD)/generated/ptx_compiler

$(PTX_COMPILER): tool/helper/compiler/main.c tool/helper/compiler.h | setup
	@mkdir -p $(@D)
	$(CC) $(C_FLAGS) -O2 -s -o $@ $< $(LIBRARY_LIBC)

$(PTX_COMPILER).inc: $(PTX_COMPILER)
	od -An -v -tu1 $< | sed 's/[0-9]\+/&,/g' > $@

$(GENERATED): | $(PTX_COMPILER).inc

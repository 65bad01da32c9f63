# Makes both binaries run on an older glibc than the one they are built with.
# PORTABLE=no links them in the ordinary way, as sanitizers and coverage need.

GLIBC_FLOOR := 2.17
PORTABLE ?= yes

ifeq ($(PORTABLE),no)
LIBRARY_LIBC := -ldl -pthread
else ifeq ($(PORTABLE),yes)
OLD_GLIBC := $(BUILD)/generated/old_glibc
GLIBC_PARTS := libdl.so.2 libpthread.so.0
LIBRARY_LIBC := -L$(OLD_GLIBC) -l:libc_nonshared.a -Wl,--push-state,--no-as-needed $(GLIBC_PARTS:%=-l:%) -Wl,--pop-state
# The linker warns of each function that would load parts of this machine's glibc as it runs.
PROGRAM_LIBC := -static -Wl,--wrap=dlopen,--fatal-warnings

$(BUILD)/libcudaguard.so: $(call objects,packaging/newer_libc.c packaging/clone.S) $(OLD_GLIBC)/libc.so
$(PTX_COMPILER): $(OLD_GLIBC)/libc.so
$(BUILD)/cudaguard: $(call objects,packaging/no_dlopen.c)

# The stand-ins for the other parts are empty: the library only has to load them.
$(OLD_GLIBC)/libc.so: packaging/old_glibc.awk packaging/portable.mk | setup
	@mkdir -p $(@D)
	objdump -T $(foreach part,libc.so.6 $(GLIBC_PARTS),$$($(CC) -print-file-name=$(part))) > $@.symbols
	awk -v floor=$(GLIBC_FLOOR) -v script=$@.versions -f $< $@.symbols > $@.s
	$(foreach part,$(GLIBC_PARTS),$(CC) -shared -nostdlib -Wl,-soname,$(part) -o $(@D)/$(part) -xc /dev/null &&) true
	$(CC) -shared -nostdlib -Wl,-soname,libc.so.6,--version-script,$@.versions -o $@ $@.s
else
$(error PORTABLE must be yes or no, not "$(PORTABLE)")
endif

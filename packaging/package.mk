# `make install`, `make uninstall`, and `make release`, which packs the same files as a tarball and a wheel.

PREFIX ?= /usr/local
SUMMARY := Tells you what is wrong with a CUDA program, where, and how to fix it
RELEASE := $(BUILD)/release
TREE := cudaguard-$(VERSION)
WHEEL_TAG = py3-none-manylinux_$(subst .,_,$(GLIBC_FLOOR))_x86_64
fill_in = sed 's/@VERSION@/$(VERSION)/; s/@SUMMARY@/$(SUMMARY)/; s/@WHEEL_TAG@/$(WHEEL_TAG)/' packaging/$(1).in
BUNDLED = $(patsubst -l%,%,$(filter -l%,$(DWARF_LIBRARIES))) c gcc

.PHONY: install uninstall release
all: $(BUILD)/cudaguard.pc

$(BUILD)/cudaguard.pc: packaging/cudaguard.pc.in Makefile | setup
	$(call fill_in,cudaguard.pc) > $@

# These go by the environment, where no character needs quoting.
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)
install: all
install uninstall:
	@BUILD=$(BUILD) packaging/install.sh $@

# pip puts a wheel's scripts in PREFIX/bin and its data in PREFIX, which gives the layout of `make install`.
release: STAGE = $(RELEASE)/stage/$(TREE)
release: all
	$(if $(filter no,$(PORTABLE)),$(error a release needs PORTABLE=yes))
	rm -rf $(RELEASE)/stage
	BUILD=$(BUILD) DESTDIR=$(RELEASE)/stage PREFIX=/$(TREE) packaging/install.sh install
	CC='$(CC)' packaging/licences.sh $(STAGE)/share/doc/cudaguard/licences $(BUNDLED)
	strip --strip-debug $(STAGE)/bin/cudaguard $(STAGE)/lib/libcudaguard.so
	tar -C $(RELEASE)/stage --sort=name --owner=0 --group=0 -czf $(RELEASE)/$(TREE)-linux-x86_64.tar.gz $(TREE)
	mkdir $(STAGE).data $(STAGE).dist-info
	mv $(STAGE)/bin $(STAGE).data/scripts
	mv $(STAGE) $(STAGE).data/data
	$(call fill_in,METADATA) | cat - README.md > $(STAGE).dist-info/METADATA
	$(call fill_in,WHEEL) > $(STAGE).dist-info/WHEEL
	cp packaging/entry_points.txt $(STAGE).dist-info
	cp packaging/pytest_cudaguard.py $(RELEASE)/stage
	packaging/wheel.sh pack --dest-dir $(RELEASE) $(RELEASE)/stage
	rm -rf $(RELEASE)/stage

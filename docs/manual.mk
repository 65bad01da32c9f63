# The man page. Its synopsis and options come from --help, and so from the table of options.
all: $(BUILD)/cudaguard.1

$(BUILD)/cudaguard.1: docs/cudaguard.1.in docs/manual.awk $(BUILD)/cudaguard
	$(BUILD)/cudaguard --help | awk -v version=$(VERSION) -f docs/manual.awk - $< > $@

# The compiler's own list of dependencies misses what the assembler includes.
$(call objects,tool/commands/explain_rule.c): docs/explain.md

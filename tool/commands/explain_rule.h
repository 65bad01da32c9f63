// `cudaguard explain [RULE]`: prints a section of docs/explain.md, or lists the rules.
#pragma once

int explain_rule(char **arguments);

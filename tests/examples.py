"""Reads the examples in docs/explain.md. Run as a script, it prints a program that holds them all."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs" / "explain.md"
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# With a name it runs that example, and without one it lists them.
MAIN = """
int main(int count, char **arguments) {
    for (auto &example : examples) {
        if (count == 1) puts(example.name);
        if (count == 1 || strcmp(arguments[1], example.name) != 0) continue;
        host = (float *)calloc(n, sizeof(float));
        cudaMalloc(&device, bytes);
        cudaMemset(device, 0, bytes);
        example.run();
        cudaDeviceSynchronize();
        return 0;
    }
    return count != 1;
}
"""


@dataclass(frozen=True)
class Example:
    rule: str
    variant: str
    language: str
    code: str

    @property
    def name(self) -> str:
        return f"{self.rule}_{self.variant}".replace("-", "_")


def read() -> list[Example]:
    examples = []
    for section in PAGE.read_text().split("\n## ")[1:]:
        rule = section.partition("\n")[0]
        faulty, fixed = BLOCK.findall(section)
        examples += [Example(rule, "faulty", *faulty), Example(rule, "fixed", *fixed)]
    return examples


def program() -> str:
    parts = [f"#include <{header}.h>" for header in ("assert", "stdio", "stdlib", "string")]
    parts.append(BLOCK.findall(PAGE.read_text())[0][1])
    examples = [example for example in read() if example.language == "cuda"]
    for example in examples:
        declarations, _, statements = example.code.rpartition("\n\n")
        parts.append(f"namespace {example.name} {{\n{declarations}\nvoid run() {{\n{statements}}}\n}}")
    rows = "".join(f'    {{"{example.name}", {example.name}::run}},\n' for example in examples)
    parts.append(f"const struct {{ const char *name; void (*run)(); }} examples[] = {{\n{rows}}};")
    return "\n".join(parts) + MAIN


if __name__ == "__main__":
    print(program(), end="")

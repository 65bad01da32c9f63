#!/usr/bin/env python3
"""Fails if a folder uses one that comes after it in LAYERS, or if files use each other in a circle.
It reads the includes, and the symbols of the objects that `make` has built."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

import harness

# For each binary, its folders. Each may use only those before it.
LAYERS = {
    "shim": [
        *["base", "api", "real", "report", "state", "device", "guard"],
        *["check", "probes", "launch", "hooks", "entry"],
    ],
    "tool": ["base", "binary", "ptx", "formats", "helper", "commands"],
}
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)

# For each file, the files that it uses, each with one example of how.
Uses = dict[str, dict[str, str]]


def folder_of(file: str) -> str:
    parts = PurePosixPath(file).parts
    return "/".join(parts[:2]) if parts[0] in LAYERS else parts[0]


def folders_of(binary: str) -> list[str]:
    return ["include", "common", *(f"{binary}/{folder}" for folder in LAYERS[binary])]


def sources_of(binary: str, suffixes: set[str]) -> list[str]:
    paths = [path for top in ("common", binary) for path in (harness.ROOT / top).rglob("*")]
    return sorted(str(path.relative_to(harness.ROOT)) for path in paths if path.suffix in suffixes)


def read_includes(binary: str) -> Uses:
    uses: Uses = {}
    for file in sources_of(binary, {".c", ".h", ".cu", ".def", ".S"}):
        uses[file] = {}
        for name in INCLUDE.findall((harness.ROOT / file).read_text()):
            for folder in (Path(file).parent, ".", "shim", "include"):
                if (harness.ROOT / folder / name).is_file():
                    uses[file][str(Path(folder, name))] = "#include"
                    break
    return uses


def symbols(path: Path, *flags: str) -> set[str]:
    listing = subprocess.check_output(
        ["nm", "--portability", *flags, path], text=True, stderr=subprocess.PIPE
    )
    return {line.split()[0] for line in listing.splitlines()}


def read_symbols(binary: str) -> Uses:
    # A C file in a deeper folder is a program of its own.
    sources = [file for file in sources_of(binary, {".c", ".S"}) if file.count("/") <= 2]
    objects = {file: harness.BUILD / "objects" / f"{file}.o" for file in sources}
    # A call of write() is meant for libc, though the library wraps it.
    wrapped = symbols(harness.LIBRARY, "--dynamic", "--defined-only")
    owners = {
        name: file
        for file, path in objects.items()
        for name in symbols(path, "--extern-only", "--defined-only") - wrapped
    }
    return {
        file: {owners[name]: name for name in sorted(symbols(path, "--undefined-only") & owners.keys())}
        for file, path in objects.items()
    }


def uses_out_of_order(uses: Uses, order: list[str]) -> Iterator[str]:
    for file, used in uses.items():
        if folder_of(file) not in order:
            yield f"{file}: its folder is not in LAYERS, in tests/check_layers.py"
            continue
        allowed = order[: order.index(folder_of(file)) + 1]
        for other, how in used.items():
            if folder_of(other) not in allowed:
                yield f"{file}: uses {other} ({how}), but {folder_of(other)} does not come before it"


def shortest_circle(uses: Mapping[str, Mapping[str, str]], start: str) -> list[str]:
    paths, seen = [[start]], set()
    for path in paths:
        for other in uses.get(path[-1], {}):
            if other == start:
                return [*path, start]
            if other not in seen:
                seen.add(other)
                paths.append([*path, other])
    return []


def circles(uses: Uses) -> Iterator[str]:
    named: set[str] = set()
    for circle in sorted(filter(None, (shortest_circle(uses, file) for file in uses)), key=len):
        if named.isdisjoint(circle):
            named.update(circle)
            steps = (f"{other} ({uses[file][other]})" for file, other in zip(circle, circle[1:]))
            yield f"{circle[0]}: in a circle, through {', '.join(steps)}"


def main() -> int:
    faults = {
        fault
        for binary in LAYERS
        for uses in (read_includes(binary), read_symbols(binary))
        for fault in (*uses_out_of_order(uses, folders_of(binary)), *circles(uses))
    }
    for fault in sorted(faults):
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

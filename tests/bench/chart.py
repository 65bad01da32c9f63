#!/usr/bin/env python3
"""Draws docs/speed.svg from the table of times in docs/results.md."""

from __future__ import annotations

import math
from pathlib import Path
from xml.sax.saxutils import escape

DOCS = Path(__file__).resolve().parents[2] / "docs"
WORKS = ("saxpy", "stencil", "tiled matmul", "Thrust", "graph of 20 tiny", "tiny kernel")
BARS = {"cudaguard": "#1f6fb2", "memcheck": "#c8641e"}
LEFT, DECADE, ROW, BAR, TOP = 270, 170, 40, 14, 36


def read_ratios() -> dict[str, dict[str, float]]:
    lines = (DOCS / "results.md").read_text().splitlines()
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines if line.startswith("|")]
    columns = next(row for row in rows if row[0] == "work")
    chosen = (dict(zip(columns, next(row for row in rows if row[0].startswith(work)))) for work in WORKS)
    # Of a range, the chart shows the upper end.
    return {
        f"{row['work'].split(',')[0]}, {row['launches']}": {
            tool: float(row[tool].split()[-1]) for tool in BARS
        }
        for row in chosen
    }


def draw(ratios: dict[str, dict[str, float]]) -> str:
    parts = [f'<text x="{LEFT}" y="20">Time against native, on a logarithmic scale</text>']
    for row, (work, by_tool) in enumerate(ratios.items()):
        y = TOP + row * ROW
        parts.append(f'<text x="{LEFT - 8}" y="{y + BAR + 4}" text-anchor="end">{escape(work)}</text>')
        for bar, (tool, ratio) in enumerate(by_tool.items()):
            top, width = y + bar * (BAR + 1), max(2, round(DECADE * math.log10(ratio)))
            parts.append(f'<rect x="{LEFT}" y="{top}" width="{width}" height="{BAR}" fill="{BARS[tool]}"/>')
            parts.append(f'<text x="{LEFT + width + 5}" y="{top + BAR - 3}">{ratio:g}x {tool}</text>')
    size = f'width="{LEFT + 3 * DECADE}" height="{TOP + len(ratios) * ROW}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "speed.svg").write_text(draw(read_ratios()))

"""Writes recordings without a GPU, in the format that tool/formats/recording.h describes."""

from __future__ import annotations

HEADER = "cudaguard recording 1\n"


def buffer(argument: int, role: str, before: int, after: int, total: float = 1000.0) -> str:
    """A block of 1,000 positive floats, with these fingerprints and this sum."""
    contents = f"{before:x} 0 {after:x} {after:x} {after:x} 0 0 {total.hex()} {total.hex()}"
    return f"{argument} {role} {argument} 4000 3 4 {contents} app.cu:{argument}"


def launch(
    number: int,
    name: str,
    *,
    blocks: int = 4,
    scalar: int = 1000,
    reads: int = 0x9E3779B97F4A7C15,
    writes: int = 0xC2B2AE3D27D4EB4F,
    total: float = 1000.0,
) -> str:
    """The line of a kernel with one input, one output and one scalar."""
    call = f"<<<({blocks},1,1), (256,1,1), 0 B, default stream>>>\t+0, +0, {scalar}"
    buffers = f"{buffer(1, 'r', reads, reads)}\t{buffer(2, 'w', 0, writes, total)}"
    return f"launch\t{number}\t{name}\tapp.cu:20\t{call}\t{buffers}\n"

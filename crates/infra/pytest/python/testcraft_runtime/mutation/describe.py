"""Puts mutants into words."""

from __future__ import annotations

import ast
from importlib.util import decode_source

from testcraft_runtime.job import Json
from testcraft_runtime.mutation.chart import Chart, Swap

_LONGEST_TEXT = 120


def describe(path: str, chart: Chart) -> list[Json]:
    with open(path, "rb") as handle:
        lines = decode_source(handle.read()).encode().split(b"\n")  # columns count bytes
    return [
        {
            "line": swap.original.lineno,
            "before": _short(_original(swap, lines)),
            "after": _short(_mutated(swap)),
            "is_counted": mutant.is_counted,
        }
        for mutant, swap in zip(chart.mutants, chart.swaps)
    ]


def _original(swap: Swap, lines: list[bytes]) -> str:
    node = swap.original
    spanned = lines[node.lineno - 1 : node.end_lineno] or [b""]
    spanned[-1] = spanned[-1][: node.end_col_offset]
    return b" ".join(spanned)[node.col_offset :].decode(errors="replace")


def _mutated(swap: Swap) -> str:
    result = getattr(swap.mutated, "value", None) if isinstance(swap.mutated, ast.Return) else None
    if isinstance(result, ast.Subscript):  # it does the work, and then drops the result
        return "return None"
    try:
        return ast.unparse(swap.mutated)
    except (RecursionError, ValueError):
        return "something else"


def _short(text: str) -> str:
    flat = " ".join(text.split())
    return flat if len(flat) <= _LONGEST_TEXT else flat[:_LONGEST_TEXT] + "..."

"""Puts mutants into words."""

from __future__ import annotations

import ast
from importlib.util import decode_source

from testcraft_runtime.mutation.inventory import Inventory, Replacement
from testcraft_runtime.protocol import MutantText

_LONGEST_TEXT = 120


def describe(path: str, inventory: Inventory) -> list[MutantText]:
    with open(path, "rb") as handle:
        lines = decode_source(handle.read()).encode().split(b"\n")  # columns count bytes
    return [
        {
            "line": replacement.original.lineno,
            "before": _short(_original(replacement, lines)),
            "after": _short(_mutated(replacement)),
            "is_counted": mutant.is_counted,
        }
        for mutant, replacement in zip(inventory.mutants, inventory.replacements)
    ]


def _original(replacement: Replacement, lines: list[bytes]) -> str:
    node = replacement.original
    spanned = lines[node.lineno - 1 : node.end_lineno] or [b""]
    spanned[-1] = spanned[-1][: node.end_col_offset]
    return b" ".join(spanned)[node.col_offset :].decode(errors="replace")


def _mutated(replacement: Replacement) -> str:
    result = getattr(replacement.mutated, "value", None) if isinstance(replacement.mutated, ast.Return) else None
    if isinstance(result, ast.Subscript):  # it does the work, and then drops the result
        return "return None"
    try:
        return ast.unparse(replacement.mutated)
    except (RecursionError, ValueError):
        return "something else"


def _short(text: str) -> str:
    flat = " ".join(text.split())
    return flat if len(flat) <= _LONGEST_TEXT else flat[:_LONGEST_TEXT] + "..."

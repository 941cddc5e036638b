"""Puts mutants into words."""

from __future__ import annotations

import ast
from importlib.util import decode_source

from testcraft_runtime.mutation.inventory import Inventory, Located, Mutant
from testcraft_runtime.protocol import MutantText

_LONGEST_TEXT = 120


def describe(path: str, inventory: Inventory) -> list[MutantText]:
    with open(path, "rb") as handle:
        lines = decode_source(handle.read()).encode().split(b"\n")  # columns count bytes
    return [_text_of(mutant, lines) for mutant in inventory.mutants]


def _text_of(mutant: Mutant, lines: list[bytes]) -> MutantText:
    before, after = _short(_original(mutant.original, lines)), _short(_mutated(mutant.mutated))
    return {"line": mutant.original.lineno, "before": before, "after": after, "is_counted": mutant.is_counted}


def _original(node: Located, lines: list[bytes]) -> str:
    spanned = lines[node.lineno - 1 : node.end_lineno] or [b""]
    spanned[-1] = spanned[-1][: node.end_col_offset]
    return b" ".join(spanned)[node.col_offset :].decode(errors="replace")


def _mutated(node: ast.AST) -> str:
    result = getattr(node, "value", None) if isinstance(node, ast.Return) else None
    if isinstance(result, ast.Subscript):  # it does the work, and then drops the result
        return "return None"
    try:
        return ast.unparse(node)
    except (RecursionError, ValueError):
        return "something else"


def _short(text: str) -> str:
    flat = " ".join(text.split())
    return flat if len(flat) <= _LONGEST_TEXT else flat[:_LONGEST_TEXT] + "..."
